import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import expit, logit
from scipy.stats import entropy, norm

from q2_lgtm.results.topics.personal import N_BASE_FORECASTS, N_PREDICTORS
from q2_lgtm.study.simulate import SimulationSettings, simulate_study
from q2_lgtm.topics.evaluation.fold_scores import sample_scores
from q2_lgtm.topics.prediction import stacking
from q2_lgtm.topics.prediction.base_forecasts import BaseForecaster, KnownSamples
from q2_lgtm.topics.prediction.calibration import calibrate, covered, interval_bounds
from q2_lgtm.topics.prediction.kernel_weights import TimeWarp, VisitPoints, own_weights
from q2_lgtm.topics.prediction.stacking import StackingInputs
from q2_lgtm.validation.baselines import with_floor


def test_stacking_finds_the_minimum_that_scipy_does(monkeypatch):
    monkeypatch.setattr(stacking, "N_STEPS", 30)
    monkeypatch.setattr(stacking, "N_CELLS", 10**9)
    rng = np.random.default_rng(0)
    base_forecasts = rng.gamma(0.5, size=(N_BASE_FORECASTS, 200, 5)).astype(np.float32)
    predictors = rng.normal(size=(N_PREDICTORS, 200, 5)).astype(np.float32)
    weights = np.array([1.0, 1, 1, 2, 5])

    def mean(coefficients):
        logs = np.einsum(
            "sc,cij->sij", coefficients.reshape(N_BASE_FORECASTS, N_PREDICTORS), predictors
        )
        return (base_forecasts * np.exp(logs)).sum(axis=0)

    observed = rng.poisson(mean(rng.normal(0, 0.1, N_BASE_FORECASTS * N_PREDICTORS))).astype(
        np.float32
    )

    def loss(coefficients):
        misfit = (mean(coefficients) - observed * np.log(mean(coefficients))) @ weights
        return misfit.sum() + stacking.PRIOR_PRECISION / 2 * coefficients @ coefficients

    best = minimize(loss, np.zeros(N_BASE_FORECASTS * N_PREDICTORS), method="L-BFGS-B").x
    learnt = stacking.fit_stacking(
        StackingInputs(base_forecasts, predictors), observed, weights, rng
    )
    np.testing.assert_allclose(learnt.coefficients.ravel(), best, atol=5e-3)
    np.testing.assert_allclose(
        stacking.stacked_forecast(learnt, StackingInputs(base_forecasts, predictors)),
        mean(best),
        0.05,
    )


def test_predictors_are_clipped_to_the_limits_given(model):
    visits = model.study.visits
    points = VisitPoints(visits.subjects, visits.times, np.full(model.shares.shape, 0.25))
    warp, rows = TimeWarp(points.subjects, points.times), np.arange(len(points))
    known = KnownSamples(points, model.study.profiles, model.shares, rows, warp)
    forecaster = BaseForecaster(points, own_weights(points, points, warp, rows, rows + 1), known)
    free = forecaster.of_topics().predictors
    limits = np.quantile(free, [0.25, 0.75], axis=(1, 2))
    expected = free.clip(*limits[:, :, None, None])
    np.testing.assert_allclose(forecaster.of_topics(limits).predictors, expected, atol=1e-6)


def test_calibration_recovers_known_quantiles():
    rng = np.random.default_rng(0)
    predicted = rng.uniform(0.01, 0.6, 50_000)
    observed = expit(logit(predicted) + rng.normal(-0.2, 0.8, len(predicted)))
    wanted = np.array([[0.05, 0.3]])
    found = interval_bounds(
        calibrate(predicted, observed), wanted, np.array([0.2]), one_sided_at_zero=False
    )
    expected = logit(wanted) + norm.ppf([0.1, 0.9], -0.2, 0.8)[:, None, None]
    np.testing.assert_allclose(logit(found), expected, atol=0.06)


@pytest.mark.parametrize(("one_sided_at_zero", "coverage"), [(True, 0.90), (False, 0.95)])
def test_values_that_are_often_absent_have_a_lower_bound_of_zero(one_sided_at_zero, coverage):
    rng = np.random.default_rng(0)
    predicted = rng.uniform(0.001, 0.05, (20_000, 1))
    observed = predicted * rng.exponential(size=predicted.shape) * rng.integers(0, 2, (20_000, 1))
    found = interval_bounds(
        calibrate(predicted, observed),
        predicted,
        np.full(20_000, 0.1),
        one_sided_at_zero=one_sided_at_zero,
    )
    assert not found[0].any()
    assert covered(observed, found).mean() == pytest.approx(coverage, abs=0.005)


def test_the_base_forecasts_of_a_visit_hold_nothing_of_its_hidden_samples(model):
    study = model.study
    points = VisitPoints(
        study.visits.subjects, study.visits.times, np.full(model.shares.shape, 0.25)
    )
    warp, first = TimeWarp(points.subjects, points.times), np.flatnonzero(points.subjects == 30)
    own = own_weights(points[first[-1:]], points, warp, first[3:4], first[-1:] + 1)
    assert own.uniform.indices.tolist() == first[:3].tolist()

    def base_forecasts(profiles):
        known = KnownSamples(points, profiles, model.shares, np.arange(len(points)), warp)
        forecaster = BaseForecaster(points[first[-1:]], own, known)
        return forecaster.of_features(slice(None)).base_forecasts.sum(axis=0)

    def change(rows):
        swapped = np.arange(len(points))
        swapped[rows] = 0
        return np.abs(
            base_forecasts(study.profiles[swapped]) - base_forecasts(study.profiles)
        ).sum()

    # Hidden samples still touch the trend by which subjects are matched, and nothing else.
    assert change(first[3:]) < 0.01 < 0.3 < change(first[:3])


def test_sample_scores_equal_scipys():
    study = simulate_study(SimulationSettings(4, 3, 50, 2, depth=30)).study()
    observed = study.profiles.toarray()
    predicted = np.random.default_rng(0).dirichlet(np.ones(observed.shape[1]), len(observed))
    scores = sample_scores(study.profiles, predicted, study)
    floored = with_floor(predicted, study)
    np.testing.assert_allclose(
        scores["nll"], entropy(observed, axis=1) + entropy(observed, floored, axis=1)
    )
    for name, metric, scale in (
        ("mse", "sqeuclidean", observed.shape[1]),
        ("bray_curtis", "braycurtis", 1),
    ):
        np.testing.assert_allclose(
            scores[name] * scale, cdist(observed, predicted, metric).diagonal()
        )
