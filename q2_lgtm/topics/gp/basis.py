"""The Hilbert-space approximation of a stationary kernel (Eq. 1 and 2).

K(x, x') ≈ Σ s(ω_m) φ_m(x) φ_m(x'), with φ_m(x) = sin(ω_m (x + J)) / √J and ω_m = π m / 2J.
"""

import math
from typing import Any

import numpy as np

from q2_lgtm.results.topics.additive_gp import Basis, Kernel

# The data span ±√3 whatever their unit, so evenly spread values have a standard deviation of 1.
HALF_RANGE = math.sqrt(3)
BOUNDARY = 1.5 * HALF_RANGE  # J
SD_FLOOR = 1e-4  # keeps the finest sines of a smooth kernel from underflowing

_RANK_KNOTS = 33
_MATERN_ORDERS = {"matern32": 1.5, "matern52": 2.5}


def choose_basis(values: np.ndarray, max_size: int) -> Basis:
    """About one sine for each typical gap between the values, which may be missing.

    A far outlying value, such as one late follow-up, would squeeze the others into less than a
    wavelength, so very long gaps are shortened.
    """
    distinct = np.unique(values[np.isfinite(values)])
    if len(distinct) < 2:
        return Basis(distinct if len(distinct) else np.zeros(1), np.zeros(1), 0)
    gaps = np.diff(distinct)
    typical_gap = np.median(gaps)
    longest = max(4 * typical_gap, np.ptp(np.quantile(distinct, [0.25, 0.75])) / 2)
    axis = np.concatenate([[0], np.minimum(gaps, longest).cumsum()])
    # The axis is straight everywhere but at the ends of shortened gaps.
    is_cut = gaps > longest
    is_knot = np.concatenate([[True], is_cut]) | np.concatenate([is_cut, [True]])
    size = min(max_size, 1 + int(axis[-1] / typical_gap + 0.499))
    return Basis(distinct[is_knot], HALF_RANGE * (2 * axis[is_knot] / axis[-1] - 1), size)


def choose_ranked_basis(values: np.ndarray, max_size: int) -> Basis:
    """For a quantity, on an axis halfway between its values and their ranks.

    Concentrations and scores are often so skewed that most would share one end of a plain axis.
    """
    plain, recorded = choose_basis(values, max_size), np.sort(values[np.isfinite(values)])
    if not plain.size:
        return plain
    knots = np.unique(np.quantile(recorded, np.linspace(0, 1, _RANK_KNOTS), method="nearest"))
    ranks = np.searchsorted(recorded, knots, "left") + np.searchsorted(recorded, knots, "right")
    ranked = HALF_RANGE * (2 * (ranks - ranks[0]) / np.ptp(ranks) - 1)
    return Basis(knots, (positions(plain, knots) + ranked) / 2, plain.size)


def positions(basis: Basis, values: np.ndarray) -> np.ndarray:
    """Values beyond the data stay at its edge, so curves level off and never mirror."""
    return np.interp(values, basis.knots, basis.positions)


def frequencies(size: int) -> np.ndarray:
    return np.pi * np.arange(1, size + 1) / (2 * BOUNDARY)


def sines(at: np.ndarray, size: int) -> np.ndarray:
    """(positions, size)"""
    distinct, which = np.unique(at, return_inverse=True)
    return (np.sin(np.outer(distinct + BOUNDARY, frequencies(size))) / math.sqrt(BOUNDARY))[which]


def spectral_sd(kernel: Kernel, frequency: Any, amplitude: Any, length_scale: Any) -> Any:
    """√s(ω), the prior standard deviation of a sine's weight, for arrays or tensors."""
    reach = (length_scale * frequency) ** 2
    if kernel == "squared-exponential":
        scale, decay = math.sqrt(2 * math.pi), math.e ** (reach / -4)
    else:
        nu = _MATERN_ORDERS[kernel]
        scale = 2 * math.sqrt(math.pi) * math.gamma(nu + 0.5) / math.gamma(nu) * (2 * nu) ** nu
        decay = (2 * nu + reach) ** (-(nu + 0.5) / 2)
    return amplitude * (scale * length_scale) ** 0.5 * decay + SD_FLOOR


def length_elasticity(kernel: Kernel, frequency: Any, length_scale: Any) -> Any:
    """The derivative of log √s(ω) by log ℓ."""
    reach = (length_scale * frequency) ** 2
    if kernel == "squared-exponential":
        return reach * -0.5 + 0.5
    nu = _MATERN_ORDERS[kernel]
    return 0.5 - (nu + 0.5) * reach / (2 * nu + reach)
