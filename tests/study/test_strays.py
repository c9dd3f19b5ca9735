import numpy as np
import pandas as pd
import pytest

from q2_lgtm.study import Columns, read_visits


def arms(n_visits=6):
    subjects = np.arange(24).repeat(n_visits)
    weeks = np.tile(np.arange(n_visits), 24)
    cells = np.where(subjects % 2, "drug", "placebo").astype(object)
    frame = pd.DataFrame({"subject": subjects, "week": weeks, "arm": cells})
    return frame.rename(index="s{:03}".format)


def read(metadata):
    return read_visits(metadata, Columns("week", "subject", ("arm",)), metadata.index)


def test_a_few_wrong_labels_are_named_and_keep_their_values():
    metadata, wrong = arms(), ["s000", "s009", "s050"]
    metadata.loc[wrong, "arm"] = ["drug", "placebo", "placbo"]
    visits = read(metadata)
    assert list(visits.sample_ids[visits.stray_cells("arm")]) == wrong
    assert list(visits.frame["arm"]) == list(metadata["arm"])
    assert "but for 3 samples: 's000', 's009', 's050'" in visits.notes[0]


def test_of_two_visits_that_disagree_both_are_stray_unless_one_is_misspelt():
    metadata = arms(2)
    metadata.loc[["s000", "s005"], "arm"] = ["drug", "placbo"]
    assert list(np.flatnonzero(read(metadata).stray_cells("arm"))) == [0, 1, 5]


@pytest.mark.parametrize(
    "is_exposed",
    [
        lambda m: m["subject"] % 2 == 1,
        lambda m: (m["subject"] % 2 == 1) & (m["week"] > 0),
        lambda m: (m["subject"] % 2 == 1) & (m["week"] < 11),
        lambda m: np.arange(len(m)) % 29 == 0,
        lambda m: (np.arange(len(m)) % 29 == 0) | (m["subject"] == 3),
        lambda m: (m["subject"] % 2 == 1) == (m["week"] < 6),
    ],
    ids=["fixed", "after baseline", "withdrawn", "rare", "rare and one chronic", "crossover"],
)
def test_designs_have_no_stray_cells(is_exposed):
    metadata = arms(12)
    visits = read(metadata.assign(arm=np.where(is_exposed(metadata), "on", "off")))
    assert not visits.stray_cells("arm").any()
    assert visits.notes == ()


@pytest.mark.parametrize("term", ["NA", "#N/A", "N/A", "NULL"])
@pytest.mark.parametrize("rows", [slice(0, None, 13), slice(1, None, 2)])
def test_na_in_a_fixed_group_is_a_blank(term, rows):
    metadata = arms()
    metadata.iloc[rows, 2] = term
    pd.testing.assert_frame_equal(read(metadata).frame, read(arms()).frame)


def test_a_group_recorded_at_the_first_visit_only_is_filled_over_na():
    metadata = arms()
    metadata.loc[metadata["week"] > 0, "arm"] = "NA"
    pd.testing.assert_frame_equal(read(metadata).frame, read(arms()).frame)


def test_a_subject_that_is_all_na_has_no_group():
    metadata = arms()
    metadata.iloc[:6, 2] = "NA"
    assert list(read(metadata).frame["arm"].isna()) == [True] * 6 + [False] * 138


@pytest.mark.parametrize(
    "cells",
    [
        lambda m: np.array(["NA", "EU", "AS"])[m["subject"] % 3],
        lambda m: np.where(m["week"] == 3, "amoxicillin", "NA"),
        lambda m: m["arm"].where(m["week"] == 3, "NA"),
    ],
    ids=["North America", "one drug", "two drugs"],
)
def test_na_can_be_a_group(cells):
    visits = read(arms().assign(arm=cells))
    assert list(visits.frame["arm"]) == list(cells(arms()))
    assert "'NA' in column 'arm' as a group" in visits.notes[0]
