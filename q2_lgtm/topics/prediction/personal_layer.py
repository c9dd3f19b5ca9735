"""Fits the personal layer and its intervals to out-of-fold predictions of the training samples.

Each such prediction hides a sample's whole visit, or all of its subject's later visits too, and
uses what is left. The work is bounded, whatever the size of the study.
"""

from dataclasses import dataclass

import numpy as np

from q2_lgtm.results.topics.additive_gp import AdditiveGP
from q2_lgtm.results.topics.personal import PersonalLayer, Stacking, Target
from q2_lgtm.study import Study
from q2_lgtm.topics.prediction.base_forecasts import BaseForecaster, KnownSamples
from q2_lgtm.topics.prediction.calibration import calibrate
from q2_lgtm.topics.prediction.kernel_weights import OwnWeights, TimeWarp, VisitPoints, own_weights
from q2_lgtm.topics.prediction.stacking import fit_stacking, stacked_forecast
from q2_lgtm.topics.prediction.subject_effects import best_shrinkage, with_subject_effect

# These four bound the time. All features share the coefficients, so a sample of them is enough.
_N_HELD_OUT = 400  # of each kind: imputations and forecasts
_N_FEATURES = 112  # about how many features are learnt from
_N_CALIBRATED = 28  # how many of those calibrate the intervals
_N_REFERENCES = 4096
_REFERENCE_RUN = 8  # consecutive samples are kept together, to show how long a feature persists
_N_LEADING = 8  # of the calibrated features, about this many are simply the most abundant
_N_ABUNDANT = 12  # features that are common enough for the loadings not to have memorised them
# Never 0 or 1, since each of the two predictions guards against the other's worst errors.
_COVARIATE_WEIGHTS = (0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.9)
# Each class of difficulty has its own intervals, so a class is added only with enough predictions.
_MAX_CLASSES, _PREDICTIONS_PER_CLASS = 4, 100
_N_RESCALINGS = 10  # each gives the rest the probability that capped features could not take


@dataclass(frozen=True, eq=False)
class _OutOfFold:
    """(held-out visits, columns) for one kind of value: what was hidden, and four predictions."""

    observed: np.ndarray
    population: np.ndarray
    covariates: np.ndarray
    stacked: np.ndarray
    like_gp: np.ndarray  # as `covariates`, but with the subject's effect shrunk as the GP's is
    is_forecast: np.ndarray  # (held-out visits,)


def fit_personal_layer(
    study: Study,
    loadings: np.ndarray,
    shares: np.ndarray,
    gp: AdditiveGP,
    expected: np.ndarray,
    seed: int,
) -> PersonalLayer:
    """Stacked generalisation (Wolpert 1992), once for topic shares and once for features.

    `shares` are the samples' own (samples, topics), and `expected` are the population's under their
    covariates. The fitted subject effects aren't used, since they have seen the hidden samples.
    """
    rng = np.random.default_rng(seed)
    points = VisitPoints(study.visits.subjects, study.visits.times, expected)
    warp = TimeWarp(points.subjects, points.times)
    known = KnownSamples(points, study.profiles, shares, _reference_rows(len(points), rng), warp)
    rows, own, is_forecast = _held_out_visits(known, rng)
    forecaster = BaseForecaster(points[rows], own, known)
    population, observed = expected[rows].astype(np.float32), shares[rows].astype(np.float32)
    shrinkage = best_shrinkage(population, own, known, observed)
    covariates = with_subject_effect(population, own, known, shrinkage).astype(np.float32)
    # Under `average`, a subject's effect is one part in several. It shows only in part between the
    # subject's samples, and hardly at all beyond them.
    like_gp = np.where(is_forecast[:, None], population, (population + covariates) / 2)
    if gp.mixing == "additive":
        gp_shrinkage = gp.dispersion / gp.components[-1].offset_sd ** 2
        like_gp = with_subject_effect(population, own, known, gp_shrinkage).astype(np.float32)

    inputs, weights = forecaster.of_topics(), np.ones(len(loadings))
    stacking = fit_stacking(inputs, observed, weights, rng)
    stacked = stacked_forecast(stacking, inputs)
    stacked /= stacked.sum(axis=1, keepdims=True)
    predictors = forecaster.difficulty_predictors()
    difficulty_coefficients = _fit_difficulty(predictors, observed, stacked)
    difficulty = predictors @ difficulty_coefficients
    n_classes = min(_MAX_CLASSES, 1 + len(rows) // _PREDICTIONS_PER_CLASS)
    classes = np.array_split(np.argsort(difficulty), n_classes)
    out_of_fold = _OutOfFold(observed, population, covariates, stacked, like_gp, is_forecast)
    topics = _fit_target(stacking, out_of_fold, weights, classes)

    columns, weights = _sampled_features(known, rng)
    inputs = forecaster.of_features(columns)
    observed = study.profiles[rows][:, columns].toarray().astype(np.float32)
    stacking = fit_stacking(inputs, observed, weights, rng)
    their_loadings = loadings[:, columns].astype(np.float32)
    out_of_fold = _OutOfFold(
        observed,
        population @ their_loadings,
        covariates @ their_loadings,
        stacked_forecast(stacking, inputs),
        like_gp @ their_loadings,
        is_forecast,
    )
    features = _fit_target(stacking, out_of_fold, weights, classes)
    centres = np.sort([difficulty[members].mean() for members in classes])
    return PersonalLayer(
        topics, features, known.references, shrinkage, difficulty_coefficients, centres
    )


def _reference_rows(n_samples: int, rng: np.random.Generator) -> np.ndarray:
    """All samples or, in a large study, random runs of consecutive ones."""
    runs = np.arange(n_samples) // _REFERENCE_RUN
    return np.flatnonzero(rng.permutation(runs[-1] + 1)[runs] < _N_REFERENCES // _REFERENCE_RUN)


def _held_out_visits(
    known: KnownSamples, rng: np.random.Generator
) -> tuple[np.ndarray, OwnWeights, np.ndarray]:
    """The rows to predict, the weights of the samples each may use, and which are forecasts."""
    points = known.points
    # For each sample, its subject's rows are first:stop, and its visit's are before:after.
    first, stop = (points.subjects.searchsorted(points.subjects, s) for s in ("left", "right"))
    before, after = points.searchsorted(points, "left"), points.searchsorted(points, "right")
    has_others = (first < before) | (after < stop)
    # A fold of a tiny study may follow no subject. Its population's intervals are still needed.
    imputed = rng.permutation(np.flatnonzero(has_others | ~has_others.any()))[:_N_HELD_OUT]
    forecast = rng.permutation(np.flatnonzero(first < before))[:_N_HELD_OUT]
    last_seen = rng.integers(first[forecast], before[forecast])
    rows = np.r_[imputed, forecast]
    hidden_from = np.r_[before[imputed], after[last_seen]]
    hidden_until = np.r_[after[imputed], stop[forecast]]
    own = own_weights(points[rows], points, known.warp, hidden_from, hidden_until)
    return rows, own, np.arange(len(rows)) >= len(imputed)


def _fit_difficulty(
    predictors: np.ndarray, observed: np.ndarray, predicted: np.ndarray
) -> np.ndarray:
    """A ridge regression of each held-out sample's Hellinger distance from its prediction."""
    errors = np.linalg.norm(np.sqrt(observed) - np.sqrt(predicted), axis=1)
    centred = predictors - predictors.mean(axis=0)
    return np.linalg.solve(centred.T @ centred + np.eye(predictors.shape[1]), centred.T @ errors)


def _sampled_features(
    known: KnownSamples, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Columns drawn by abundance, the largest first, and how many features each stands for."""
    totals = np.asarray(known.profiles.sum(axis=0)).ravel()
    order = np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)]
    inclusion = np.minimum(_N_FEATURES * totals[order] / totals.sum(), 1)
    for _ in range(_N_RESCALINGS):
        inclusion = np.minimum(inclusion * _N_FEATURES / inclusion.sum(), 1)
    # Systematic sampling: a column is drawn where the running total passes a whole number.
    is_drawn = np.diff(np.floor(rng.random() + np.r_[0, inclusion.cumsum()])) > 0
    return order[is_drawn], 1 / inclusion[is_drawn]


def _fit_target(
    stacking: Stacking,
    out_of_fold: _OutOfFold,
    column_weights: np.ndarray,
    classes: list[np.ndarray],
) -> Target:
    """For each class of difficulty, the covariate model's weight and the calibration."""
    columns = _calibrated_columns(len(column_weights))
    observed = out_of_fold.observed[:, columns]
    weights, calibrations = [], []
    for rows in classes:
        stacked = out_of_fold.stacked[rows]
        change = out_of_fold.covariates[rows] - stacked
        weight = _covariate_weight(stacked, change, out_of_fold.observed[rows], column_weights)
        weights.append(weight)
        calibrations.append(calibrate((stacked + weight * change)[:, columns], observed[rows]))
    like_gp, is_forecast = out_of_fold.like_gp[:, columns], out_of_fold.is_forecast
    return Target(
        stacking,
        np.array(weights),
        calibrate(out_of_fold.population[:, columns], observed),
        calibrate(like_gp[~is_forecast], observed[~is_forecast]),
        tuple(calibrations),
        calibrate(like_gp[is_forecast], observed[is_forecast]) if is_forecast.any() else None,
    )


def _calibrated_columns(n_columns: int) -> np.ndarray:
    """Of columns in falling abundance: the first ones, and ever fewer of the rest."""
    if n_columns <= _N_CALIBRATED:
        return np.arange(n_columns)
    places = np.geomspace(_N_LEADING, _N_LEADING + n_columns - 1, _N_CALIBRATED)
    return np.unique(places.round().astype(int) - _N_LEADING)


def _covariate_weight(
    stacked: np.ndarray, change: np.ndarray, observed: np.ndarray, column_weights: np.ndarray
) -> float:
    """How much of the `change` towards the covariate model's prediction is best.

    The loadings have memorised the samples that hold a rare feature, which flatters that model.
    So it must earn its weight on the abundant features too. ECAM's predictions need this.
    """
    mixtures = (stacked + weight * change for weight in _COVARIATE_WEIGHTS)
    losses = np.array([(each - observed * np.log(each + 1e-12)).sum(axis=0) for each in mixtures])
    best = min((losses @ column_weights).argmin(), losses[:, :_N_ABUNDANT].sum(axis=1).argmin())
    return _COVARIATE_WEIGHTS[best]
