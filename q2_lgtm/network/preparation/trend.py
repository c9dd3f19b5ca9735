"""The network's one basis for a trend over time: a linear spline, flat beyond its outer knots.

Features' trends, groups' own trends and the nuisance terms of the tests all use it. It differs from
the Legendre polynomials of `evidence` because it is stored, and evaluated at new subjects' times
and at future ones: ranks of time exist only within one study, and polynomials diverge outside it.
The sines of the topics' Gaussian processes need a prior and a length scale for each response, where
this is one least-squares fit for all features.

Pooled dynamics remove no trend. As published, they make time a node, whose edges are linear like
any other's.
"""

import numpy as np

from q2_lgtm.study.grouping import centred

# A knot is a coefficient, and the usual rule of thumb is 10 to 20 rows for each. Twelve follow a
# trend, and leave the changes from one visit to the next for the edges to explain.
_MOST_KNOTS, _SAMPLES_PER_KNOT = 12, 15
# Each level of each fixed variable has a trend of its own, so it can afford fewer.
_COARSE_KNOTS = 5


def trend_knots(times: np.ndarray) -> np.ndarray:
    """The samples' distinct times or, if those are too many, evenly spaced quantiles of them."""
    knots = np.unique(times)
    n_knots = np.clip(len(times) // _SAMPLES_PER_KNOT, 2, _MOST_KNOTS)
    if len(knots) <= n_knots:
        return knots
    return np.unique(np.quantile(times, np.linspace(0, 1, n_knots), method="nearest"))


def coarse_knots(knots: np.ndarray) -> np.ndarray:
    """Some of the knots, so that a trend on them is also a trend on all."""
    return knots[np.unique(np.linspace(0, len(knots) - 1, _COARSE_KNOTS).round().astype(int))]


def trend_basis(times: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """(times, knots) weights that interpolate linearly."""
    return np.column_stack([np.interp(times, knots, unit) for unit in np.eye(len(knots))])


def fit_trend(values: np.ndarray, basis: np.ndarray, subjects: np.ndarray) -> np.ndarray:
    """(knots, features) heights, from (samples, features) `values` and their `trend_basis`. It
    is the fixed-effects estimate: only changes within subjects shape it, and not who was sampled
    when."""
    # Centring leaves the basis collinear, but for rounding: `rcond` drops that direction.
    trend = np.linalg.lstsq(centred(basis, subjects), centred(values, subjects), rcond=1e-8)[0]
    return trend + (values - basis @ trend).mean(axis=0)
