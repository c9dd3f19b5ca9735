"""A p-value from a statistic's values under rearrangements of the covariate."""

import numpy as np
from scipy.stats import false_discovery_control

_COUNTED = 200  # a p-value above 1 in this many is a plain count
# The tail is fitted to this share of the rearrangements, within these numbers. Reaching further
# in gave too many p-values near 0.0001 on real cohorts.
_TAIL, _FEWEST_IN_TAIL, _MOST_IN_TAIL = 0.05, 5, 50


def randomisation_p_values(statistics: np.ndarray) -> np.ndarray:
    """(tests,) from (arrangements, tests) statistics, of which the first row is the real one.

    The p-value is the share of arrangements that reach the real statistic. Thousands of features,
    or a dozen subjects, need p-values too small to count. Those come from an exponential tail
    fitted to the largest statistics (Knijnenburg et al. 2009), which is how a squared score falls
    off. The tail's scale is integrated out, so a fit to few values extrapolates cautiously.
    """
    observed = statistics[0].astype(float)
    observed -= 1e-4 * (1 + np.abs(observed))  # ties count, whatever the rounding
    n_reaching = (statistics >= observed).sum(axis=0)

    n_others = len(statistics) - 1
    n_tail = int(np.clip(_TAIL * n_others, _FEWEST_IN_TAIL, _MOST_IN_TAIL))
    largest = np.partition(statistics[1:], -n_tail - 1, axis=0)[-n_tail - 1 :]
    largest = np.sort(largest, axis=0)[::-1].astype(float)
    total_excess = (largest - largest[-1]).sum(axis=0)
    place = n_others // _COUNTED
    excess = observed - largest[place]
    is_beyond = (excess > 0) & (total_excess > 0)
    survival = (1 + excess.clip(min=0) / np.where(is_beyond, total_excess, 1)) ** -n_tail
    # The fit never claims less than the share of other arrangements that were seen to reach it.
    fitted = np.maximum((place + 1) * survival, n_reaching - 1) / len(statistics)
    return np.where(is_beyond, fitted, n_reaching / len(statistics))


def q_values(p_values: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's (1995), over the p-values that aren't blank."""
    adjusted = np.array(p_values, dtype=float)
    is_tested = ~np.isnan(adjusted)
    adjusted[is_tested] = false_discovery_control(adjusted[is_tested])
    return adjusted
