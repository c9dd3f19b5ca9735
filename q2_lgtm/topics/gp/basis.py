"""The Hilbert-space approximation of a stationary kernel (Eq. 1 and 2; Solin and Särkkä 2020).

K(x, x') ≈ Σ s(ω_m) φ_m(x) φ_m(x'), with φ_m(x) = sin(ω_m (x + J)) / √J and ω_m = π m / 2J.

The tests of covariates use another basis for time: a few polynomials of its rank. A test has no
prior, so each function costs it power, and it needs the curve only at the sampled times. Here the
kernel's spectral density s shrinks the fine sines, so there can be many, and the curve is drawn
and predicted between visits, so its axis keeps the real distances between them.
"""

import math
from typing import Any

import numpy as np

from q2_lgtm.results.topics.additive_gp import Basis, Kernel

# The data span ±√3 whatever their unit, so evenly spread values have a standard deviation of 1.
HALF_RANGE = math.sqrt(3)
# J. Every sine is zero there, so it lies well outside the data, where that pins no curve.
BOUNDARY = 1.5 * HALF_RANGE
SD_FLOOR = 1e-4  # keeps the finest sines of a smooth kernel from underflowing

_LONG_GAP = 4  # in typical gaps: a few missed visits in a row are not yet a long gap
_RANK_KNOTS = 33  # a model stores the ranks as a line through every 32nd part of the values
_MATERN_ORDERS = {"matern32": 1.5, "matern52": 2.5}


def choose_basis(values: np.ndarray, max_size: int) -> Basis:
    """An axis for the values, which may be missing, with about one sine for each typical gap.

    A far outlying value, such as one late follow-up, would squeeze the others into less than a
    wavelength, so very long gaps are shortened.
    """
    distinct = np.unique(values[np.isfinite(values)])
    if len(distinct) < 2:
        return Basis(distinct if len(distinct) else np.zeros(1), np.zeros(1), 0)
    gaps = np.diff(distinct)
    typical_gap = np.median(gaps)
    # Where values are dense, many typical gaps may still be a small part of their spread.
    interquartile_range = np.ptp(np.quantile(distinct, [0.25, 0.75]))
    longest = max(_LONG_GAP * typical_gap, interquartile_range / 2)
    axis = np.concatenate([[0], np.minimum(gaps, longest).cumsum()])
    # The axis is straight everywhere but at the ends of shortened gaps.
    is_cut = gaps > longest
    is_knot = np.concatenate([[True], is_cut]) | np.concatenate([is_cut, [True]])
    # Rounds an exact half down in any unit of time, whatever the floating-point error.
    n_gaps = int(axis[-1] / typical_gap + 0.499)
    knot_positions = HALF_RANGE * (2 * axis[is_knot] / axis[-1] - 1)
    return Basis(distinct[is_knot], knot_positions, min(max_size, 1 + n_gaps))


def choose_ranked_basis(values: np.ndarray, max_size: int) -> Basis:
    """The same for a numeric covariate, on an axis halfway between its values and their ranks.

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
    """Where values lie on the basis's axis. Beyond the data they stay at its edge, so that curves
    level off and never mirror."""
    return np.interp(values, basis.knots, basis.positions)


def frequencies(size: int) -> np.ndarray:
    """ω of the first `size` sines."""
    return np.pi * np.arange(1, size + 1) / (2 * BOUNDARY)


def sines(at: np.ndarray, size: int) -> np.ndarray:
    """(positions, size): the basis functions φ, which are the Laplacian's eigenfunctions."""
    distinct, which = np.unique(at, return_inverse=True)
    return (np.sin(np.outer(distinct + BOUNDARY, frequencies(size))) / math.sqrt(BOUNDARY))[which]


def spectral_sd(kernel: Kernel, frequency: Any, amplitude: Any, length_scale: Any) -> Any:
    """√s(ω), the prior standard deviation of a sine's weight, for arrays or tensors.

    s is the kernel's spectral density in one dimension (Rasmussen and Williams 2006, section 4.2).
    """
    scaled_square = (length_scale * frequency) ** 2
    if kernel == "squared-exponential":
        scale, decay = math.sqrt(2 * math.pi), math.e ** (scaled_square / -4)
    else:
        nu = _MATERN_ORDERS[kernel]
        scale = 2 * math.sqrt(math.pi) * math.gamma(nu + 0.5) / math.gamma(nu) * (2 * nu) ** nu
        decay = (2 * nu + scaled_square) ** (-(nu + 0.5) / 2)
    return amplitude * (scale * length_scale) ** 0.5 * decay + SD_FLOOR


def length_elasticity(kernel: Kernel, frequency: Any, length_scale: Any) -> Any:
    """The derivative of log √s(ω) with respect to log ℓ, for arrays or tensors."""
    scaled_square = (length_scale * frequency) ** 2
    if kernel == "squared-exponential":
        return scaled_square * -0.5 + 0.5
    nu = _MATERN_ORDERS[kernel]
    return 0.5 - (nu + 0.5) * scaled_square / (2 * nu + scaled_square)
