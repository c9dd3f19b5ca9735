"""Mean topic shares over time, had every subject had a chosen value of one covariate."""

import numpy as np

from q2_lgtm.study import Visits
from q2_lgtm.topics.effects.bootstrap import Draws
from q2_lgtm.topics.gp.components import encode_inputs, time_since
from q2_lgtm.topics.gp.mixing import contribution, evenly_spaced, mix, summed_contributions

_MAX_TIMES, _GRID_TIMES = 60, 40
_MAX_SUBJECTS = 300
_N_VALUES = 25
# A level's curve reaches two typical gaps from its samples, or this much of the study's length.
_REACH = 0.03


class StandardisedShares:
    """Every subject counts at every time, with the other covariates of its nearest sample.

    Methods return (1 + draws, topics, positions).
    """

    def __init__(self, draws: Draws, visits: Visits) -> None:
        self.draws, self.visits = draws, visits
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
        self._everyone = {name: values[rows.ravel()] for name, values in self.inputs.items()}
        self._everyone[visits.columns.state] = self.times.repeat(len(subjects))
        total = summed_contributions(draws.gp, self._everyone, draws.weights)
        self._total = total.reshape(*total.shape[:2], *rows.shape)
        weights = draws.subject_weights[:, None, subjects, None].astype(np.float32)
        self._weights = weights / weights.sum(axis=2, keepdims=True)
        counts = np.bincount(_nearest(self.times, visits.times), minlength=len(self.times))
        self._time_weights = counts / counts.sum()

    def as_observed(self) -> np.ndarray:
        return self._mean(self._total)

    def over_time(self, column: str, values: list) -> list[np.ndarray]:
        """For each value of the column, which may also be an array over `times`."""
        gp, weights = self.draws.gp, self.draws.weights
        own = contribution(gp, column, self._everyone, weights)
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
        is_event = self.draws.gp.kinds[column] == "event"
        curves = self.over_time(column, [self.times - at if is_event else at for at in positions])
        return np.stack([curve @ self._time_weights for curve in curves], axis=-1)

    def positions(self, column: str) -> np.ndarray:
        """Where a numeric covariate or the time since an event was seen."""
        values = self.inputs[column]
        if self.draws.gp.kinds[column] == "event":
            values = time_since(values, self.visits.times)
        return np.unique(np.nanquantile(values, np.linspace(0, 1, _N_VALUES), method="nearest"))

    def near(self, samples: np.ndarray) -> np.ndarray:
        """Which of `times` lie among those of the samples (a mask)."""
        seen = np.unique(self.visits.times[samples])
        typical_gap = np.median(np.diff(seen)) if len(seen) > 1 else 0
        reach = max(_REACH * np.ptp(self.times), 2.01 * typical_gap)
        is_near = np.abs(seen[_nearest(seen, self.times)] - self.times) <= reach
        is_near &= (self.times >= seen[0]) & (self.times <= seen[-1])
        is_near[_nearest(self.times, seen)] = True
        return is_near

    def _mean(self, total: np.ndarray) -> np.ndarray:
        shares = mix(self.draws.gp, total.reshape(*total.shape[:2], -1)).reshape(total.shape)
        return (shares @ self._weights)[..., 0].astype(np.float64)


def _time_grid(times: np.ndarray) -> np.ndarray:
    distinct = np.unique(times)
    return (
        distinct
        if len(distinct) <= _MAX_TIMES
        else distinct[evenly_spaced(len(distinct), _GRID_TIMES)]
    )


def _nearest(ascending: np.ndarray, targets: np.ndarray) -> np.ndarray:
    # Rounding makes ties fall the same way in any unit of time.
    place = np.interp(targets, ascending, np.arange(len(ascending))).round(6)
    return np.floor(place + 0.5).astype(np.intp)
