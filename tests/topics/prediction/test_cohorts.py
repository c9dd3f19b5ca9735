import numpy as np
import pytest

# DGBFGP's NLL on each cohort's test split, from its authors' code.
DGBFGP = {
    ("diabimmune", "impute"): 2.445,
    ("diabimmune", "forecast"): 2.366,
    ("hmp2", "impute"): 2.849,
    ("hmp2", "forecast"): 2.941,
    ("ecam_taxa", "impute"): 3.078,
    ("ecam_taxa", "forecast"): 3.585,
}


@pytest.fixture(scope="module")
def measured(cohorts):
    from benchmarks.prediction import measure

    return {(name, task): measure(cohorts[name], task) for name, task in DGBFGP}


@pytest.mark.parametrize("case", DGBFGP, ids="-".join)
def test_predictions_and_intervals_hold_up_on_real_cohorts(measured, case):
    scores = measured[case]
    assert scores["personalised"] < min(DGBFGP[case], scores["covariates"])
    assert 0.85 <= scores["topic_coverage"] <= 0.95
    assert scores["feature_coverage"] >= 0.85
    assert scores["interval_score"] < scores["quantiles_score"]


def test_the_mean_gain_over_the_mean_profile(measured):
    assert np.mean([scores["gain"] for scores in measured.values()]) > 0.59
