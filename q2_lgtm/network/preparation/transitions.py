"""Transitions: the pairs of consecutive samples from which lagged edges are learnt."""

import numpy as np

from q2_lgtm.results.network.parts import NetworkSettings
from q2_lgtm.study import InputError, Layer, Visits

# Behind any edge, beyond the rows that subject intercepts use up: twice the five parameters of a
# default family.
MIN_ROWS = 10
_DEFAULT_MAX_GAP = 2  # median gaps, so that one missed visit doesn't break a series


def find_transitions(
    visits: Visits, layer: Layer, settings: NetworkSettings
) -> tuple[np.ndarray, dict[str, float]]:
    """For each visit, the one that the layer's transition starts from, or -1. Also the layer's
    `n_transitions`, `n_long_gaps`, `typical_gap` and `max_gap`."""
    rows = np.flatnonzero(layer.assayed)
    follows = np.diff(visits.subjects[rows]) == 0
    before, after = rows[:-1][follows], rows[1:][follows]
    gaps = visits.times[after] - visits.times[before]
    max_gap = settings.max_gap or _DEFAULT_MAX_GAP * np.median(gaps)
    kept = within_gap(gaps, max_gap)
    n_intercepts = len(np.unique(visits.subjects[after[kept]])) * (settings.dynamics == "within")
    if kept.sum() - n_intercepts < MIN_ROWS:
        spent = f", and {n_intercepts} go to subjects' intercepts" if n_intercepts else ""
        raise InputError(
            f"Too few transitions in the {layer.name} table: {kept.sum()} of {len(gaps)} pairs of "
            f"consecutive samples are at most {max_gap:g} apart (the median is "
            f"{np.median(gaps):g}){spent}. At least {MIN_ROWS} must remain. Raise `max_gap`, add "
            "visits, or with two visits a subject use `dynamics=pooled`."
        )
    previous = np.full(len(visits), -1)
    previous[after[kept]] = before[kept]
    counts = {"n_transitions": kept.sum(), "n_long_gaps": (~kept).sum()}
    return previous, counts | {"typical_gap": np.median(gaps[kept]), "max_gap": max_gap}


def within_gap(gaps: np.ndarray | float, max_gap: np.ndarray | float) -> np.ndarray:
    # The margin keeps a gap of exactly the limit in, whatever the unit of time.
    return np.less_equal(gaps, max_gap * (1 + 1e-6))
