"""On `validation` samples. No test reads the `test` samples, which are kept for reporting."""

import pytest


@pytest.mark.parametrize("task", ["impute", "forecast"])
@pytest.mark.parametrize("name", ["diabimmune", "hmp2", "ecam_taxa"])
def test_predictions_and_intervals_hold_up_on_real_cohorts(cohorts, name, task):
    from benchmarks.prediction import measure

    scores = measure(cohorts[name], task, "validation")
    assert scores["personalised"] < scores["covariates"] < scores["mean"]
    assert scores["topic_coverage"] >= 0.85
    assert scores["feature_coverage"] >= 0.85
    assert scores["interval_score"] < scores["quantiles_score"]
