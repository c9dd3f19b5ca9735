"""Mean topic shares over time, had every subject had a chosen value of one covariate.

This is regression standardisation, or the g-formula (Robins 1986), without its causal reading.
"""

from functools import reduce
from operator import iadd

import numpy as np
import pandas as pd

from q2_lgtm.results.topics.additive_gp import AdditiveGP
from q2_lgtm.study import Visits
from q2_lgtm.topics.effects.bootstrap import Replicates
from q2_lgtm.topics.effects.unexposed import carrying_weights
from q2_lgtm.topics.gp.components import Inputs, encode_inputs, stratify, time_since
from q2_lgtm.topics.gp.mixing import (
    contribution,
    evenly_spaced,
    expected_shares,
    mix,
    representative,
    softmax,
)

# Curves are given at the study's own times if it has few, and else at a grid of them, which is
# still finer than the GP's finest sine.
_MAX_TIMES, _GRID_TIMES = 60, 40
# At one time, which bounds memory. Every level is averaged over the same subjects.
_MAX_SAMPLES, _MIN_SUBJECTS = 300, 50
_N_VALUES = 25  # quantiles of a number, or of the time since an event: enough to draw a curve
# A level's curve reaches two typical gaps from its samples, which bridges a few missed visits, and
# a hair more against rounding. Dense samples would break it up, so it also reaches a fraction of
# the study's length.
_SUPPORT_GAPS, _SUPPORT_FRACTION = 2.01, 0.03


class StandardisedShares:
    """Every subject counts at every time, with all the samples of its nearest visit.

    Methods return (1 + replicates, topics, positions).
    """

    def __init__(self, replicates: Replicates, visits: Visits) -> None:
        self.replicates, self.visits = replicates, visits
        self.inputs = encode_inputs(visits, visits)
        self.times = _time_grid(visits.times)
        rows, is_sample = _nearest_visits(
            visits, _averaged_subjects(replicates.gp, visits), self.times
        )
        self._grid_inputs = {name: values[rows.ravel()] for name, values in self.inputs.items()}
        self._grid_inputs[visits.columns.state] = self.times.repeat(rows.shape[1])
        total = _grid_total(replicates, self._grid_inputs)
        self._total = total.reshape(*total.shape[:2], *rows.shape)
        self._shares = self._mixed(self._total)
        weights = replicates.subject_weights[:, visits.subjects[rows]] * is_sample
        self._weights = (weights / weights.sum(axis=2, keepdims=True)).astype(np.float32)

    def as_observed(self) -> np.ndarray:
        """Over `times`, with no covariate changed."""
        return self._mean(self._shares)

    def over_time(self, column: str, values: list) -> list[np.ndarray]:
        """A curve over `times` for each value of the column. A value may differ at each time."""
        gp, weights, time = self.replicates.gp, self.replicates.weights, self.visits.columns.state
        strata, distinct = stratify({name: self._grid_inputs[name] for name in (time, column)})
        strata = strata.reshape(len(self.times), -1)
        own = contribution(gp, column, distinct, weights)
        inputs = {
            time: np.tile(self.times, len(values)),
            column: np.concatenate([np.broadcast_to(value, self.times.shape) for value in values]),
        }
        added = contribution(gp, column, inputs, weights)
        by_value = (*added.shape[:2], len(values), len(self.times))
        if gp.mixing == "average":
            others = self._total - own.take(strata, axis=-1)
            return [
                self._mean(self._mixed(others + x[..., None]))
                for x in np.moveaxis(added.reshape(by_value), 2, 0)
            ]
        # softmax(a + b) is softmax(a) softmax(b) over its sum, so products of matrices give every
        # value's mean. A replicate at a time stays in the processor's cache.
        means = softmax(added).reshape(by_value).swapaxes(1, 3).copy()
        for of_values, shares, undoing, sample_weights in zip(
            means, self._shares, softmax(-own), self._weights, strict=True
        ):
            # Each is (times, rows, columns), and `of_values` is values x topics.
            of_samples = (shares * undoing.take(strata, axis=-1)).swapaxes(0, 1)  # topics x samples
            weighted = sample_weights[:, None] / (of_values @ of_samples)  # values x samples
            of_values *= weighted @ of_samples.swapaxes(1, 2)
        return list(means.transpose(2, 0, 3, 1).astype(np.float64))

    def along(self, column: str, positions: np.ndarray) -> np.ndarray:
        """At values of a number, or at times since an event, averaged over the study's times.

        On a shared schedule, each is taken at the times when it occurred.
        """
        is_event = self.replicates.gp.kinds[column] == "event"
        curves = self.over_time(column, [self.times - at if is_event else at for at in positions])
        means = [
            self.mean_at(curve, self._times_of(column, at))
            for curve, at in zip(curves, positions, strict=True)
        ]
        return np.stack(means, axis=-1)

    def mean_at(self, curve: np.ndarray, times: np.ndarray) -> np.ndarray:
        """(1 + replicates, topics): the mean of a curve over `self.times` at these `times`."""
        return curve @ self._counts(times) / len(times)

    def carried_over(self, curve: np.ndarray, seen: np.ndarray, times: np.ndarray) -> np.ndarray:
        """At `times`, a curve that is known only at the times `seen`."""
        counts, places = self._counts(seen), _nearest(self.times, times)
        carried = (curve @ carrying_weights(self.times, counts, times)).clip(0, 1)
        return np.where(counts[places] > 0, curve[..., places], carried)

    def without_event(self, column: str, positions: np.ndarray) -> np.ndarray:
        """What `along` is compared with, at these times since the event."""
        gp, times = self.replicates.gp, self.visits.times
        (curve,) = self.over_time(column, [np.nan])
        is_before = ~(self.inputs[column] <= times)
        if column not in gp.schedules or not is_before.any():
            return self.mean_at(curve, times)[..., None].repeat(len(positions), axis=-1)
        onsets = {
            x: each.positions[0] for x, each in gp.schedules.items() if gp.kinds[x] == "event"
        }
        seen = times[is_before]
        if earlier := [onset for onset in onsets.values() if onset < onsets[column]]:
            # The first half of the time since the last event is left to the response to that.
            seen = seen[seen >= min((max(earlier) + onsets[column]) / 2, seen.max())]
        return self.carried_over(curve, seen, onsets[column] + positions)

    def positions(self, column: str) -> np.ndarray:
        """Where a numeric covariate or the time since an event was seen, up to the next event on a
        shared schedule."""
        values, gp = self.inputs[column], self.replicates.gp
        if gp.kinds[column] == "event":
            values = time_since(values, self.visits.times)
            last = next(part for part in gp.components if part.column == column).basis.knots[-1]
            values = values[values <= last] if (values <= last).any() else values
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

    def _mixed(self, total: np.ndarray) -> np.ndarray:
        return mix(self.replicates.gp, total.reshape(*total.shape[:2], -1)).reshape(total.shape)

    def _mean(self, shares: np.ndarray) -> np.ndarray:
        return np.einsum("rkts,rts->rkt", shares, self._weights).astype(np.float64)

    def _counts(self, times: np.ndarray) -> np.ndarray:
        return np.bincount(_nearest(self.times, times), minlength=len(self.times))

    def _times_of(self, column: str, position: float) -> np.ndarray:
        gp, times = self.replicates.gp, self.visits.times
        if column not in gp.schedules:
            return times
        if gp.kinds[column] == "event":
            return gp.schedules[column].positions + position
        return times[self.inputs[column] == position]


def _grid_total(replicates: Replicates, inputs: Inputs) -> np.ndarray:
    """The summed contributions. What subjects have in common is computed once for them all."""
    gp, weights = replicates.gp, replicates.weights
    *shared, subject = gp.kinds
    strata, distinct = stratify({name: inputs[name] for name in shared})
    common = reduce(iadd, (contribution(gp, name, distinct, weights) for name in shared))
    total = common.take(strata, axis=-1)
    total += contribution(gp, subject, inputs, weights)
    return total


def _averaged_subjects(gp: AdditiveGP, visits: Visits) -> np.ndarray:
    """All subjects or, in a large study, as many as have `_MAX_SAMPLES` at a time."""
    n_visits = 1 + np.count_nonzero((np.diff(visits.subjects) > 0) | (np.diff(visits.times) > 0))
    most = max(_MAX_SAMPLES * int(n_visits) // len(visits), _MIN_SUBJECTS)
    if len(visits.subject_ids) <= most:
        return np.arange(len(visits.subject_ids))
    fitted = pd.DataFrame(expected_shares(gp, visits, visits)).groupby(visits.subjects).mean()
    return representative(fitted.to_numpy().T, most)


def _nearest_visits(
    visits: Visits, subjects: np.ndarray, times: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(times, samples): the rows of each subject's nearest visit, and False for the padding."""
    bounds, all_times = np.searchsorted(visits.subjects, [subjects, subjects + 1]).T, visits.times
    starts, sizes = np.empty((2, len(times), len(subjects)), np.intp)
    for place, (first, stop) in enumerate(bounds):
        own, offsets, counts = np.unique(
            all_times[first:stop], return_index=True, return_counts=True
        )
        nearest = _nearest(own, times)
        starts[:, place], sizes[:, place] = first + offsets[nearest], counts[nearest]
    is_sample = np.arange(sizes.sum(axis=1).max()) < sizes.sum(axis=1, keepdims=True)
    starts, sizes = starts.ravel(), sizes.ravel()
    rows = np.zeros(is_sample.shape, np.intp)
    rows[is_sample] = (starts + sizes - sizes.cumsum()).repeat(sizes) + np.arange(sizes.sum())
    return rows, is_sample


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
