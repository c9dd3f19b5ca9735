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
