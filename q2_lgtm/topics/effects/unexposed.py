"""What a perturbation is compared with, at the times when nobody is free of it."""

import numpy as np
import pandas as pd

from q2_lgtm.study import Visits
from q2_lgtm.topics.gp.schedules import explained_by_time, time_points

# Of a covariate's variation, explained by the time point. Below it, episodes come at all sorts of
# times, and those who are recovering are a like part of every time's reference.
_BUNCHED = 0.15
# With more of a time's reference samples still recovering, they would hide a part of the effect.
_MAX_RECOVERING = 0.25
_BANDWIDTH = 0.2  # of the trend, in lengths of the study: too slow to follow a recovery


def settled_samples(visits: Visits, column: str, is_reference: np.ndarray) -> np.ndarray:
    """The reference's samples, without the times at which many are still recovering.

    A subject that returns from an episode at other levels is given as long again to recover.
    """
    points = time_points(visits)
    if explained_by_time(visits, column, points) < _BUNCHED:
        return is_reference
    times, is_other = (
        pd.Series(visits.times),
        visits.frame[column].notna().to_numpy() & ~is_reference,
    )

    def latest(values: pd.Series) -> pd.Series:
        return values.groupby(visits.subjects).ffill()

    end = latest(times.where(is_other))
    start = latest(latest(times.where(is_reference)).where(is_other))
    has_episode, returns = (
        len(np.unique(visits.subjects[rows])) for rows in (is_other, is_reference & start.notna())
    )
    if 2 * returns <= has_episode:  # as with weaning, where a few relapses make no episodes
        return is_reference
    is_recovering = (times - end <= end - start)[is_reference]
    recovering = is_recovering.groupby(points[is_reference]).transform("mean")
    is_settled = is_reference.copy()
    is_settled[is_reference] = recovering <= _MAX_RECOVERING
    return is_settled if is_settled.any() else is_reference


def carrying_weights(grid: np.ndarray, counts: np.ndarray, times: np.ndarray) -> np.ndarray:
    """(grid, times): weights that carry a curve to `times` from the points of its `grid` at which
    it has samples, `counts` of them.

    Between samples it is a slow trend, by local linear regression (Cleveland 1979). Before the
    first and after the last, where no trend can be checked, it is their mean.
    """
    seen = grid[counts > 0]
    weights = np.repeat(counts[:, None] / counts.sum(), len(times), axis=1)
    for place in np.flatnonzero((seen[0] < times) & (times < seen[-1])):
        distance = (grid - times[place]) / (_BANDWIDTH * np.ptp(grid))
        root = np.sqrt(counts * np.exp(-(distance**2) / 2))
        weights[:, place] = np.linalg.pinv(np.column_stack([root, root * distance]))[0] * root
    return weights
