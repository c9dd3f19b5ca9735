"""Mean topic shares over time, had every subject had a chosen value of one covariate.

This is regression standardisation, or the g-formula (Robins 1986), without its causal reading.
"""

import numpy as np

from q2_lgtm.study import Visits
from q2_lgtm.topics.effects.bootstrap import Replicates
from q2_lgtm.topics.gp.components import encode_inputs, time_since
from q2_lgtm.topics.gp.mixing import contribution, evenly_spaced, mix, summed_contributions

# Curves are given at the study's own times if it has few, and else at a grid of them, which is
# still finer than the GP's finest sine.
_MAX_TIMES, _GRID_TIMES = 60, 40
_MAX_SUBJECTS = 300  # bounds memory; every level is averaged over the same subjects
_N_VALUES = 25  # quantiles of a number, or of the time since an event: enough to draw a curve
# A level's curve reaches two typical gaps from its samples, which bridges a few missed visits, and
# a hair more against rounding. Dense samples would break it up, so it also reaches a fraction of
# the study's length.
_SUPPORT_GAPS, _SUPPORT_FRACTION = 2.01, 0.03


class StandardisedShares:
    """Every subject counts at every time, with the other covariates of its nearest sample.

    Methods return (1 + replicates, topics, positions).
    """

    def __init__(self, replicates: Replicates, visits: Visits) -> None:
        self.replicates, self.visits = replicates, visits
        self.inputs = encode_inputs(visits, visits)
        self.times = _time_grid(visits.times)
        starts = np.searchsorted(visits.subjects, np.arange(len(visits.subject_ids) + 1))
        subjects = evenly_spaced(len(visits.subject_ids), _MAX_SUBJECTS)
        rows = np.column_stack(
            [
                starts[each] + _nearest(visits.times[starts[each] : starts[each + 1]], self.times)
                for each in subjects
            ]
        )
        self._grid_inputs = {name: values[rows.ravel()] for name, values in self.inputs.items()}
        self._grid_inputs[visits.columns.state] = self.times.repeat(len(subjects))
        total = summed_contributions(replicates.gp, self._grid_inputs, replicates.weights)
        self._total = total.reshape(*total.shape[:2], *rows.shape)
        weights = replicates.subject_weights[:, None, subjects, None].astype(np.float32)
        self._weights = weights / weights.sum(axis=2, keepdims=True)
        counts = np.bincount(_nearest(self.times, visits.times), minlength=len(self.times))
        self._time_weights = counts / counts.sum()

    def as_observed(self) -> np.ndarray:
        """Over `times`, with no covariate changed."""
        return self._mean(self._total)

    def over_time(self, column: str, values: list) -> list[np.ndarray]:
        """A curve over `times` for each value of the column. A value may differ at each time."""
        gp, weights = self.replicates.gp, self.replicates.weights
        own = contribution(gp, column, self._grid_inputs, weights)
        others = self._total - own.reshape(self._total.shape)
        curves = []
        for value in values:
            inputs = {
                self.visits.columns.state: self.times,
                column: np.broadcast_to(value, self.times.shape),
            }
            curves.append(self._mean(others + contribution(gp, column, inputs, weights)[..., None]))
        return curves

    def along(self, column: str, positions: np.ndarray) -> np.ndarray:
        """At values of a number, or at times since an event, averaged over the study's times."""
        is_event = self.replicates.gp.kinds[column] == "event"
        curves = self.over_time(column, [self.times - at if is_event else at for at in positions])
        return np.stack([curve @ self._time_weights for curve in curves], axis=-1)

    def positions(self, column: str) -> np.ndarray:
        """Where a numeric covariate or the time since an event was seen."""
        values = self.inputs[column]
        if self.replicates.gp.kinds[column] == "event":
            values = time_since(values, self.visits.times)
        return np.unique(np.nanquantile(values, np.linspace(0, 1, _N_VALUES), method="nearest"))

    def supported_times(self, samples: np.ndarray) -> np.ndarray:
        """Which of `times` are near enough to those of the `samples` (a mask) to be shown."""
        seen = np.unique(self.visits.times[samples])
        typical_gap = np.median(np.diff(seen)) if len(seen) > 1 else 0
        reach = max(_SUPPORT_FRACTION * np.ptp(self.times), _SUPPORT_GAPS * typical_gap)
        is_near = np.abs(seen[_nearest(seen, self.times)] - self.times) <= reach
        is_near &= (self.times >= seen[0]) & (self.times <= seen[-1])
        is_near[_nearest(self.times, seen)] = True
        return is_near

    def _mean(self, total: np.ndarray) -> np.ndarray:
        shares = mix(self.replicates.gp, total.reshape(*total.shape[:2], -1)).reshape(total.shape)
        return (shares @ self._weights)[..., 0].astype(np.float64)


def _time_grid(times: np.ndarray) -> np.ndarray:
    distinct = np.unique(times)
    if len(distinct) <= _MAX_TIMES:
        return distinct
    return distinct[evenly_spaced(len(distinct), _GRID_TIMES)]


def _nearest(ascending: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The place in `ascending` of the value nearest to each target."""
    # Rounding makes ties fall the same way in any unit of time.
    place = np.interp(targets, ascending, np.arange(len(ascending))).round(6)
    return np.floor(place + 0.5).astype(np.intp)
