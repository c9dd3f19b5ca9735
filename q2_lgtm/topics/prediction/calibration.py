"""Prediction intervals from the errors that like predictions made on held-out samples.

This is conformal prediction within bins of the predicted value (Mondrian conformal prediction; Vovk
et al. 2005). The same held-out samples fitted the stacking, so coverage is not guaranteed.
"""

import numpy as np
from scipy.ndimage import map_coordinates

from q2_lgtm.results.topics.personal import N_QUANTILES, Calibration

_ABSENT = 1e-6  # smaller proportions count as zero: less than one read in a million
_LEAST_BIN = 150  # enough cells to place a 5% tail
_PROBABILITIES = np.linspace(0, 1, N_QUANTILES)


def calibrate(predicted: np.ndarray, observed: np.ndarray) -> Calibration:
    """Quantiles of the errors in log odds, from arrays of proportions of one shape.

    Bins are narrowest among the largest predictions, where an error costs the most. After the
    first few, each holds half as many cells as all before it.
    """
    predicted = _log_odds(predicted.ravel())
    order = np.argsort(-predicted)
    predicted, errors = predicted[order], (_log_odds(observed.ravel()) - predicted)[order]
    edges = [0]
    while (edge := edges[-1] + max(_LEAST_BIN, edges[-1] // 2)) + _LEAST_BIN <= len(order):
        edges.append(edge)
    starts, sizes = np.array(edges), np.diff([*edges, len(order)])
    for start, size in zip(starts, sizes, strict=True):
        errors[start : start + size].sort()
    # The k-th smallest of n errors exceeds a new error with probability k / (n + 1).
    ranks = np.clip(np.outer(sizes + 1, _PROBABILITIES), 1, sizes[:, None])
    quantiles = np.interp(starts[:, None] + ranks - 1, np.arange(len(errors)), errors)
    centres = np.add.reduceat(predicted, starts, dtype=float) / sizes
    return Calibration(np.sort(centres), quantiles[::-1])


def interval_bounds(
    calibration: Calibration, predicted: np.ndarray, alpha: np.ndarray, *, one_sided_at_zero: bool
) -> np.ndarray:
    """(2, visits, columns): bounds that a value falls outside with probability `alpha` (visits,).

    The two tails are equal. But nothing falls below a lower bound of zero, so there the interval
    covers more than was asked unless `one_sided_at_zero` gives the upper tail all of `alpha`.
    """
    tail = np.broadcast_to(alpha[:, None] / 2, predicted.shape)
    lower = _quantile(calibration, predicted, tail)
    upper = _quantile(
        calibration, predicted, 1 - np.where(one_sided_at_zero & (lower == 0), 2 * tail, tail)
    )
    return np.array([lower, upper])


def _quantile(
    calibration: Calibration, predicted: np.ndarray, probability: np.ndarray
) -> np.ndarray:
    log_odds = _log_odds(predicted)
    bins = np.interp(log_odds, calibration.predicted, np.arange(len(calibration.predicted)))
    position = [bins, probability * (N_QUANTILES - 1)]
    error = map_coordinates(calibration.errors, position, order=1, mode="nearest")
    value = 1 / (1 + np.exp(-log_odds - error))
    return np.where(value < _ABSENT, 0, np.where(value > 1 - _ABSENT, 1, value))


def _log_odds(proportions: np.ndarray) -> np.ndarray:
    # Far below _ABSENT, so that an error learnt from a zero gives a zero throughout its bin.
    floor = np.float32(1e-10)
    return np.log((proportions + floor) / (np.maximum(1 - proportions, 0) + floor))


def covered(observed: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Whether each value lies within its `bounds` (2, ...)."""
    return (bounds[0] <= observed) & (observed <= bounds[1])
