import numpy as np
import pandas as pd
import pytest

from q2_lgtm.results.encoding import from_json, to_json
from q2_lgtm.study import InputError, Visits, read_new_visits

DAYS = pd.to_datetime(["2023-12-01", "2023-12-25", "2024-02-14"])


def labelled(metadata, labels):
    return metadata.assign(week=list(labels) * 4)


def stored(visits):
    arrays = {}
    return from_json(Visits, to_json(visits, arrays), arrays)


@pytest.mark.parametrize(
    ("labels", "times"),
    [
        (["T1", "T2", "T10"], [1, 2, 10]),
        (["Day -7", "day0", "Day_+6"], [-7, 0, 6]),
        (["0.5 weeks", "1 week", "12 weeks"], [0.5, 1, 12]),
        ([202311.0, 202312.0, 202401.0], [0, 30, 61]),
        ([991201.0, 991225.0, 991231.0], [0, 24, 30]),
        (DAYS.strftime("%d%m%Y").astype(float), [0, 24, 75]),
        (DAYS.strftime("%m%d%Y").astype(float), [0, 24, 75]),
        (DAYS.strftime("%d/%m/%Y"), [0, 24, 75]),
        (["12/1/2023", "12/25/2023", "2/14/2024"], [0, 24, 75]),
    ],
)
def test_labels_and_dates_become_times_for_new_metadata_too(read, metadata, labels, times):
    metadata = labelled(metadata, labels)
    study = read(metadata)
    assert list(study.visits.times) == times * 4
    assert "in column 'week'" in study.notes[0]
    assert list(read_new_visits(metadata.iloc[[2]], stored(study.visits)).times) == times[2:]


@pytest.mark.parametrize(
    "times", [[42005, 42019, 42033], [86400, 172800, 604800], [2019, 2020, 2021], [0, 10101, 10201]]
)
def test_large_numbers_that_are_no_dates_stay_numbers(read, metadata, times):
    assert list(read(labelled(metadata, map(float, times))).visits.times) == times * 4


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["Day-7", "Day-14", "Day-21"], "`state_order`"),
        (["Day-7", "Day0", "Day7"], "`state_order`"),
        (["Day 1", "Week 1", "Week 2"], "`state_order`"),
        (["pre", "mid", "post"], "`state_order`"),
        (["1 Aug 2024", "9 Aug 2024", "2 Sep 2024"], "YYYY-MM-DD.*`state_order`"),
        (DAYS.strftime("%y%m%d").astype(float), "YYMMDD or DDMMYY.*`state_order`"),
        (["01/02/2024", "01/03/2024", "01/04/2024"], "DD/MM/YYYY or MM/DD/YYYY"),
    ],
)
def test_ambiguous_times_need_state_order(read, metadata, labels, message):
    metadata = labelled(metadata, labels)
    with pytest.raises(InputError, match=message):
        read(metadata)
    names = [str(label).removesuffix(".0") for label in labels]
    assert list(read(metadata, state_order=tuple(names)).visits.times) == [0, 1, 2] * 4


def test_one_impossible_date_does_not_make_the_rest_numbers(read, metadata):
    with pytest.raises(InputError, match="has '20240230'"):
        read(metadata.assign(week=[*np.arange(20240201.0, 20240212), 20240230]))


def test_ordered_labels_with_times_serve_events_and_new_metadata(read, metadata):
    metadata = labelled(metadata, ["pre", "mid", "post"]).assign(flare=["mid"] * 9 + ["3"] * 3)
    order = ("pre::-1", "mid::7", "post::28", "late::90")
    visits = read(metadata, state_order=order, events=("flare",)).visits
    assert list(visits.times) == [-1, 7, 28] * 4
    assert list(visits.frame["flare"]) == [7] * 9 + [3] * 3
    new = metadata.iloc[:2].assign(week=["14", "late"])
    assert list(read_new_visits(new, stored(visits)).times) == [14, 90]


@pytest.mark.parametrize(
    ("order", "message"),
    [
        ("pre mid", "'post', which `state_order` does not list"),
        ("pre mid::1 post::2", "every label a numeric time"),
        ("pre mid pre post", "each label once"),
        ("pre::0 mid::9 post::2", "earliest to the latest"),
    ],
)
def test_a_wrong_state_order_is_refused(read, metadata, order, message):
    with pytest.raises(InputError, match=message):
        read(labelled(metadata, ["pre", "mid", "post"]), state_order=tuple(order.split()))


def test_rolling_enrolment_takes_a_time_origin(read, metadata):
    days = metadata["week"] * 7 + np.repeat([0, 100, 200, 300], 3)
    dates = (DAYS[0] + pd.to_timedelta(days, "D")).dt.strftime("%Y-%m-%d")
    metadata = metadata.assign(week=dates, flare=dates.iloc[1::3].repeat(3).to_numpy())
    with pytest.raises(InputError, match="`time_origin`"):
        read(metadata)
    assert list(read(metadata, time_origin="study").visits.times) == list(days)
    visits = read(metadata, time_origin="subject", events=("flare",)).visits
    assert list(visits.times) == [0, 14, 42] * 4
    assert set(visits.frame["flare"]) == {14}
    new = read_new_visits(metadata.iloc[[5, 10, 11]].assign(subject=list("bzz")), stored(visits))
    assert list(new.times) == [42, 0, 28]
    assert "earliest sample given here: 'z'" in new.notes[0]


def test_a_subjects_clock_starts_at_its_failed_library(read, metadata, counts):
    counts["s03"] = 0
    visits = read(metadata.assign(week=metadata["week"] + 5), time_origin="subject").visits
    assert list(visits.times[:5]) == [0, 2, 6, 2, 6]
