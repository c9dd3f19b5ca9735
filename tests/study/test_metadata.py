import numpy as np
import pandas as pd
import pytest

from q2_lgtm.study import InputError, covariates, read_labels, read_new_visits

WEEKS = [0, 2, 6] * 4


def with_cells(metadata, column, *cells):
    """The column as text, which is how QIIME 2 reads it once any cell isn't a number."""
    text = metadata[column].astype(str)
    text.iloc[: len(cells)] = cells
    return metadata.assign(**{column: text})


def dates(weeks, start="2019-12-20", style="%Y-%m-%d"):
    return list((pd.Timestamp(start) + pd.to_timedelta(np.array(weeks) * 7, "D")).strftime(style))


def test_other_rows_and_columns_are_ignored(read, metadata):
    metadata.loc["control"] = [np.nan, np.nan, "PLANTS", np.nan]
    frame = read(metadata, covariates=("diet",)).visits.frame
    assert list(frame) == ["week", "subject", "diet"]
    assert list(frame["diet"].cat.categories) == ["meat", "plants"]


@pytest.mark.parametrize("ids", [[10.0, 2.0, 1.0, 30.0], ["10", "2", "1", "30"]])
def test_numbered_subjects_are_labels_in_numeric_order(read, metadata, ids):
    visits = read(metadata.assign(subject=np.repeat(ids, 3))).visits
    assert list(visits.subject_ids) == ["1", "2", "10", "30"]
    assert list(visits.sample_ids[:3]) == ["s06", "s07", "s08"]


@pytest.mark.parametrize(
    ("ids", "message"),
    [
        ([1.1, 2.0, 3.0, 4.0], r"fractional numbers \('1.1'\).*#q2:types"),
        ([1e16, 2.0, 3.0, 4.0], "too long to tell apart.*#q2:types"),
        (["p1", "P1", "p2", "p3"], "only in case.*'P1', 'p1'"),
        ([np.nan] * 4, "blank for every sample"),
    ],
)
def test_doubtful_subjects_are_refused(read, metadata, ids, message):
    with pytest.raises(InputError, match=message):
        read(metadata.assign(subject=np.repeat(ids, 3)))


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"individual_id": "sample-id"}, "'sample-id' is the metadata's ID column"),
        ({"individual_id": "copy"}, "different value for every sample"),
        ({"state": "Week"}, "no column 'Week'. Did you mean 'week'"),
        ({"state": "year"}, "'year' is the same for every sample"),
        ({"covariates": ("colour",)}, "no column 'colour'. Its columns are 'subject', 'week'"),
        ({"covariates": ("diet,dose",)}, "no commas"),
        ({"covariates": ("week",)}, "more than once: 'week'"),
        ({"categorical": ("dose",)}, "'dose' are not among the covariates"),
        ({"covariates": tuple(map(str, range(201)))}, "201 covariates, and the limit is 200"),
    ],
)
def test_wrong_columns_are_refused(read, metadata, columns, message):
    with pytest.raises(InputError, match=message):
        read(metadata.assign(copy=metadata.index, year=2020.0), **columns)


@pytest.mark.parametrize("times", [[-14, 0, 0.25], [1.6e18, 1.7e18, 1.8e18], [0, 0, 1]])
def test_any_numbers_are_times(read, metadata, times):
    visits = read(metadata.assign(week=np.tile(times, 4).astype(float))).visits
    assert list(visits.times) == times * 4
    assert visits.time_origin is None


def test_times_marked_as_categorical_are_still_numbers(read, metadata):
    assert list(read(with_cells(metadata, "week")).visits.times) == WEEKS


@pytest.mark.parametrize(
    "cells",
    [
        dates(WEEKS),
        dates(WEEKS, style="%Y-%m-%d 00:00"),
        dates(WEEKS, style="%Y-%m-%dT01:00:00+01:00"),
        [float(day) for day in dates(WEEKS, style="%Y%m%d")],
    ],
)
def test_iso_dates_are_days(read, metadata, cells):
    study = read(metadata.assign(week=cells))
    assert list(study.visits.times) == [7 * week for week in WEEKS]
    assert study.notes == ("Read the dates in column 'week' as days since 2019-12-20.",)


def test_events_and_new_visits_share_the_origin_of_dates(read, metadata):
    dated = metadata.assign(week=dates(WEEKS), flare=[*dates([3] * 9), *["not applicable"] * 3])
    fitted = read(dated, events=("flare",)).visits
    np.testing.assert_array_equal(fitted.frame["flare"], [21] * 9 + [np.nan] * 3)
    later = dated.iloc[:1].assign(week=dates([10]))
    assert list(read_new_visits(later, fitted).times) == [70]
    with pytest.raises(InputError, match="times are dates, but column 'week' has '10"):
        read_new_visits(later.assign(week=10.0), fitted)


def test_dates_of_subjects_who_start_apart_are_ambiguous(read, metadata):
    with pytest.raises(InputError, match=r"2019-12-20 to 2020-07-17.*calendar or each subject's"):
        read(metadata.assign(week=dates(WEEKS + np.repeat([0, 10, 20, 30], 3))))


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["baseline", "week 2"], r"'baseline', 'week 2' \(2 samples\).*`state_order`"),
        (["1,5"], "'1,5'.*decimal point"),
        (["inf"], "must hold numbers, but has 'inf'"),
        (dates(WEEKS, style="%d-%b-%Y"), "'03-Jan-2020'.*YYYY-MM-DD"),
        ([*dates(WEEKS)[:11], "2020-02-30"], "'2020-02-30'.*YYYY-MM-DD"),
    ],
)
def test_text_in_the_time_column_is_refused(read, metadata, cells, message):
    with pytest.raises(InputError, match=message):
        read(with_cells(metadata, "week", *cells))


@pytest.mark.parametrize(
    "term", ["not applicable", "Not provided", "missing: control sample", "NA", "#N/A", "Unknown"]
)
def test_missing_value_terms_among_numbers_are_blanks(read, metadata, term):
    study = read(with_cells(metadata, "dose", term), covariates=("dose",))
    np.testing.assert_array_equal(study.visits.frame["dose"], [np.nan, *metadata["dose"][1:]])
    assert study.notes == (f"Read {term!r} in column 'dose' as blank (1 sample).",)


def test_among_words_only_unrecorded_values_are_blanks(read, metadata):
    cells = ["unknown", "None", "not applicable", "not provided", np.nan]
    diet = read(with_cells(metadata, "diet", *cells), covariates=("diet",)).visits.frame["diet"]
    assert list(diet[:3]) == cells[:3]
    assert diet[3:5].isna().all()


@pytest.mark.parametrize("cells", [["<0.5"], ["#DIV/0!"], ["ND"], ["0,5", "1,5", "2,5", "3,5"] * 3])
def test_a_quantity_with_stray_text_is_not_taken_for_groups(read, metadata, cells):
    untidy = with_cells(metadata, "dose", *cells)
    with pytest.raises(
        InputError, match=f"'dose' must hold numbers.*'{cells[0]}'.*blank.*`categorical`"
    ):
        read(untidy, covariates=("dose",))
    assert read(untidy, covariates=("dose",), categorical=("dose",)).visits.is_categorical("dose")


@pytest.mark.parametrize("recorded_at", [[0], [2, 6]])
def test_blanks_of_a_constant_covariate_take_the_subjects_value(read, metadata, recorded_at):
    metadata["age"] = np.repeat([30.5, 41, np.nan, 52], 3)
    sparse = metadata.copy()
    sparse.loc[~sparse["week"].isin(recorded_at), ["diet", "age"]] = np.nan
    filled, full = (read(m, covariates=("diet", "age")).visits.frame for m in (sparse, metadata))
    pd.testing.assert_frame_equal(filled, full)


@pytest.mark.parametrize("recorded_at", [[2], [0, 6]])
def test_blanks_of_a_measurement_stay_blank(read, metadata, recorded_at):
    metadata["dose"] = metadata["dose"].where(metadata["week"].isin(recorded_at))
    dose = read(metadata, covariates=("dose",)).visits.frame["dose"]
    np.testing.assert_array_equal(dose, metadata["dose"])


def test_groups_coded_as_numbers(read, metadata):
    coded = metadata.assign(arm=np.tile([2.0, 10.0, np.nan, 1.0], 3))
    assert "only 3 whole numbers" in read(coded, covariates=("arm",)).notes[0]
    study = read(coded, covariates=("arm",), categorical=("arm",))
    assert list(study.visits.frame["arm"].cat.categories) == ["1", "2", "10"]
    assert list(study.visits.frame["arm"].cat.codes[:4]) == [1, 2, -1, 0]
    assert study.notes == ()


@pytest.mark.parametrize("cells", [["Meat"], ["no meat", "no\xa0meat"]])
def test_two_spellings_of_a_level_are_refused(read, metadata, cells):
    with pytest.raises(InputError, match=f"'diet' has values that differ only.*{cells[0]}"):
        read(with_cells(metadata, "diet", *cells), covariates=("diet",))


def test_two_encodings_of_an_accent_are_one_level(read, metadata):
    study = read(with_cells(metadata, "diet", "café", "cafe\u0301"), covariates=("diet",))
    assert list(study.visits.frame["diet"][:2]) == ["café", "café"]


def test_too_many_levels_are_refused(read, monkeypatch):
    monkeypatch.setattr(covariates, "MAX_LEVELS", 1)
    with pytest.raises(InputError, match="'diet' has 2 levels, and the limit is 1"):
        read(covariates=("diet",))


@pytest.mark.parametrize("name", ["diet (g.day) [x]", 'it\'s "this"', "飲食", "index", "level_0"])
def test_any_column_name_works(read, metadata, name):
    frame = read(metadata.rename(columns={"diet": name}), covariates=(name,)).visits.frame
    assert list(frame[name]) == list(metadata["diet"])


@pytest.mark.parametrize(
    ("fitted_ids", "new_ids", "expected"),
    [
        (["007", "12b", "3", "4"], [7.0, 9.0], {"007", "9"}),
        ([7.0, 2.0, 3.0, 4.0], ["007", "12b"], {"7", "12b"}),
        (["007", "12b", "3", "4"], ["07", "12b"], {"07", "12b"}),
    ],
)
def test_new_subjects_match_by_value_where_either_side_was_numbers(
    read, metadata, fitted_ids, new_ids, expected
):
    fitted = read(metadata.assign(subject=np.repeat(fitted_ids, 3))).visits
    new = read_new_visits(metadata.iloc[:2].assign(subject=new_ids), fitted)
    assert set(new.subject_ids) == expected


def test_a_number_that_could_be_two_subjects_is_refused(read, metadata):
    fitted = read(metadata.assign(subject=np.repeat(["007", "7", "a", "b"], 3))).visits
    with pytest.raises(InputError, match="its 7 could be any of '007', '7'"):
        read_new_visits(metadata.iloc[:1].assign(subject=7.0), fitted)


def test_new_visits_keep_the_fitted_kinds_and_levels(read, metadata):
    metadata["arm"] = np.tile(["01", "02", "none"], 4)
    fitted = read(metadata, covariates=("diet", "dose", "arm")).visits
    new = metadata.iloc[:2].assign(diet=["plants", "not provided"], dose=["NA", "3"], arm=2.0)
    new[fitted.columns.individual_id] = "newcomer"  # a known subject's blanks may be filled
    frame = read_new_visits(new, fitted).frame
    assert list(frame["diet"].cat.codes) == [1, -1]
    np.testing.assert_array_equal(frame["dose"], [np.nan, 3])
    assert list(frame["arm"]) == ["02", "02"]
    assert read_new_visits(new.assign(diet=np.nan), fitted).frame["diet"].isna().all()
    with pytest.raises(InputError, match=r"never saw: 'fish'. Use one of 'meat', 'plants'"):
        read_new_visits(new.assign(diet="fish"), fitted)


def test_one_column_reads_as_labels(metadata):
    labels = read_labels(metadata, "week", pd.Index(["s02", "s00"]))
    assert labels.to_dict() == {"s02": "6", "s00": "0"}
