"""From scores to probabilities or numbers, learnt on scores that were themselves held out.

Groups get Platt scaling, each level against the rest. With two scores it is also their stacking.
"""

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression, Ridge

from q2_lgtm.results.outcomes.model import Calibration, Outcome

# In standard errors: the posterior mean of a slope that seems to be 0 and can't be negative. With
# no slope, all that ordered the predictions would be each fold's base rate, which is lowest where
# most cases are held out, and the AUC would fall below a half.
_LEAST_SLOPE = 0.8
# With few subjects that is a strong effect, so no more than this correlation is taken on trust.
# Without a signal it costs about its square in squared error. Chosen on planted studies.
_MOST_ASSUMED_CORRELATION = 0.14
_CHANCE_SLOPE = 2  # in standard errors: a slope up to this is often luck


def fit_calibration(
    scores: np.ndarray, targets: np.ndarray, outcome: Outcome, n_clusters: int
) -> Calibration:
    """`scores` is (scores, histories, targets)."""
    fit = _platt_scaling if outcome.levels else _linear_scaling
    slopes, intercepts = [], []
    for inputs, target in zip(scores.T.astype(float), targets.T, strict=True):
        centres = inputs.mean(axis=0)
        sds = np.where(np.ptp(inputs, axis=0) > 0, inputs.std(axis=0), np.inf)
        slope, intercept = fit((inputs - centres) / sds, target, n_clusters)
        slopes.append(slope / sds)
        intercepts.append(intercept - centres @ slopes[-1])
    return Calibration(np.array(slopes).T, np.array(intercepts))


def calibrated(scores: np.ndarray, calibration: Calibration, outcome: Outcome) -> np.ndarray:
    """(histories, targets): probabilities, or the number."""
    linear = (scores * calibration.slopes[:, None]).sum(axis=0) + calibration.intercepts
    if not outcome.levels:
        return linear
    chances = expit(linear)
    return chances if outcome.n_targets == 1 else chances / chances.sum(axis=1, keepdims=True)


def _platt_scaling(
    inputs: np.ndarray, target: np.ndarray, n_clusters: int
) -> tuple[np.ndarray, float]:
    fitted = LogisticRegression(solver="newton-cholesky").fit(inputs, target)
    slopes = _shrunk(fitted.coef_[0], 1 / target.std(), n_clusters)
    # The intercept that keeps the base rate, now that slopes have changed.
    linear, rate = inputs @ slopes, target.mean()
    reach = np.abs(linear).max() + 1
    shift = brentq(lambda x: expit(linear + logit(rate) + x).mean() - rate, -reach, reach)
    return slopes, logit(rate) + shift


def _linear_scaling(
    inputs: np.ndarray, target: np.ndarray, n_clusters: int
) -> tuple[np.ndarray, float]:
    slopes = Ridge().fit(inputs, target).coef_
    return _shrunk(slopes, target.std(), n_clusters), target.mean()


def _shrunk(slopes: np.ndarray, perfect_slope: float, n_clusters: int) -> np.ndarray:
    """The non-negative garrote: it leaves a clear slope as it is, and takes luck out of others.

    `perfect_slope` stands for a correlation of 1.
    """
    error = perfect_slope / np.sqrt(n_clusters)
    least = min(_LEAST_SLOPE * error, _MOST_ASSUMED_CORRELATION * perfect_slope)
    z_scores = np.maximum(slopes / error, _CHANCE_SLOPE)
    return np.maximum(error * (z_scores - _CHANCE_SLOPE**2 / z_scores), least)
