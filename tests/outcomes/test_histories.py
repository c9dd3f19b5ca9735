import numpy as np
import pytest

from q2_lgtm.study import InputError
from tests.outcomes.made_up import analysed, histories, study

COUNTS, METADATA = study()


@pytest.mark.parametrize("horizon", [0, 2])
def test_a_horizon_takes_the_first_recorded_value_that_is_late_enough(horizon):
    expected = []
    for _, rows in METADATA.groupby("subject"):
        for time in rows["time"][rows["time"] <= 2]:
            later = rows[(rows["time"] >= time + max(horizon, 1)) & rows["exposure"].notna()]
            expected += [(time, row.time, row.exposure == "yes") for row in later[:1].itertuples()]
    found = histories(COUNTS, METADATA, outcome_column="exposure", horizon=horizon, until=2)
    assert list(zip(found.times, found.outcome_times, found.values, strict=True)) == expected


def test_an_outcome_may_be_recorded_once_after_until_and_blank_subjects_are_named():
    is_last = ~METADATA["subject"].duplicated(keep="last") & (METADATA["subject"] != "S07")
    found = histories(COUNTS, METADATA.assign(group=METADATA["group"][is_last]), until=1)
    expected = METADATA[is_last]["group"] == "treated"
    np.testing.assert_array_equal(found.values, expected)
    assert found.study.visits.times[found.rows()].max() == 1
    assert "Left out 1 subject with no value of 'group': 'S07'." in found.study.notes


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"outcome_column": "exposure"}, "changes over time.*`horizon`"),
        ({"horizon": 1}, "never changes.*`until`"),
        ({"outcome_column": "exposure", "horizon": 9}, "0 values.*`horizon`"),
        ({"until": -1}, "earliest sample has 'time' 0"),
        ({"covariates": ("group",)}, "another role"),
        ({"outcome_column": "Group"}, "Did you mean 'group'"),
        ({"outcome_column": "rare"}, "at least 3 subjects.*'True: 2'"),
        ({"fold_column": "time"}, "several values"),
        ({"fold_column": "group"}, "Without fold 1"),
    ],
)
def test_a_question_that_has_no_answer_is_refused_with_the_remedy(changes, message):
    rare = METADATA["subject"].isin(["S01", "S02"]).astype(str)
    with pytest.raises(InputError, match=message):
        analysed(COUNTS, METADATA.assign(rare=rare), **changes)
