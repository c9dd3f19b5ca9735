import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_matrix

from q2_lgtm.validation.baselines import (
    OWN_SAMPLE_BASELINES,
    baseline_weights,
    best_smoothing,
    rolling_baselines,
    smoothed,
)


def by_pandas(method, own, time):
    visits = own.groupby("time")["value"].mean()
    if own.empty:
        return 0
    if method == "subject_mean":
        return own["value"].mean()
    if method == "last_observation":
        return visits.asof(max(time, visits.index[0]))
    return np.interp(time, visits.index, visits)


@pytest.mark.parametrize("method", OWN_SAMPLE_BASELINES)
def test_baselines_agree_with_pandas(method):
    rng = np.random.default_rng(0)
    subjects, times = rng.integers(0, 25, 120), rng.integers(-4, 6, 120).astype(float)
    samples = pd.DataFrame({"subject": subjects, "time": times, "value": rng.random(120)})
    known = samples[:70]
    expected = [
        by_pandas(method, known[known["subject"] == row.subject], row.time)
        for row in samples[70:].itertuples()
    ]
    weights = baseline_weights(method, subjects, times, np.arange(70), np.arange(70, 120))
    assert 0 in expected
    np.testing.assert_allclose(weights @ samples["value"], expected)


def test_smoothing_recovers_the_true_mixture_and_fills_empty_rows():
    own, mean = csr_matrix([[1.0, 0, 0], [0, 0, 0]]), np.array([0.2, 0.3, 0.5])
    observed = csr_matrix([[0.76, 0.09, 0.15], mean])
    assert best_smoothing(own[:1], mean, observed[:1]) == 0.3
    np.testing.assert_allclose(smoothed(own, mean, 0.3), observed.toarray())


def test_rolling_baselines_are_the_same_baselines_given_the_earlier_visits():
    subjects, times = np.repeat([0, 1, 2], [4, 1, 3]), np.arange(8.0)
    values, wanted = np.random.default_rng(0).normal(size=(8, 2)), np.array([1, 3, 6, 7])
    for method, forecasts in rolling_baselines(values, subjects, wanted).items():
        for row, forecast in zip(wanted, forecasts, strict=True):
            weights = baseline_weights(method, subjects, times, np.arange(row), np.array([row]))
            np.testing.assert_allclose(forecast, (weights @ values)[0])
