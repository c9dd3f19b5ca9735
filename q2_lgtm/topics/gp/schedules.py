"""Columns that a curve over time could stand in for, and which therefore go before that curve.

A drug that all subjects take on the same days is a function of time. In a crossover, the treatment
is a function of the sequence and time. The data fit equally well whichever takes the effect, so it
is the model's structure that gives it to the treatment.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from q2_lgtm.results.topics.additive_gp import Basis
from q2_lgtm.study import Visits

# Of a column's variation, explained by the time point. Past it, most exposed samples are from times
# at which no subject is unexposed.
_ONE_SCHEDULE = 0.7


def shared_schedules(visits: Visits) -> dict[str, Basis]:
    """The covariates and events that follow one schedule, each with its usual value at each time:
    the code of a level, a number, or the time of an event. The first value is *unexposed*."""
    schedules, points = {}, time_points(visits)
    for name in (*visits.columns.covariates, *visits.columns.events):
        if explained_by_time(visits, name, points) > _ONE_SCHEDULE:
            schedule = _usual_values(visits, name)
            if name in visits.columns.events or _is_treatment(visits, name, schedule):
                schedules[name] = schedule
    return schedules


def time_points(visits: Visits) -> np.ndarray:
    """A code for each sample's time. Where subjects don't share times, they are pooled into as many
    rounds as the longest series has samples."""
    distinct, points = np.unique(visits.times, return_inverse=True)
    n_rounds = np.bincount(visits.subjects).max()
    if len(distinct) <= min(3 * n_rounds, len(points) / 2):
        return points
    return np.searchsorted(np.sort(points), points) * n_rounds // len(points)


def explained_by_time(visits: Visits, name: str, points: np.ndarray) -> float:
    """The share of a column's variation that its `time_points` explain, beyond chance."""
    return _explained(_Exposure.of(visits, name), points, np.zeros_like(points))


def usual_value(schedule: Basis, times: np.ndarray) -> np.ndarray:
    """The schedule's value at the nearest of its times."""
    midpoints = (schedule.knots[1:] + schedule.knots[:-1]) / 2
    return schedule.positions[np.searchsorted(midpoints, times)]


def times_with_unexposed(visits: Visits, schedules: dict[str, Basis]) -> Basis:
    """1 at the times when some subject is exposed to none of the `schedules`, and 0 at the rest."""
    is_unexposed = np.ones(len(visits), bool)
    for name, schedule in schedules.items():
        unexposed = 0 if name in visits.columns.events else schedule.positions[0]
        is_unexposed &= _Exposure.of(visits, name).values == unexposed
    has_unexposed = pd.Series(is_unexposed).groupby(time_points(visits)).transform("any")
    times, rows = np.unique(visits.times, return_index=True)
    return Basis(times, has_unexposed.to_numpy(float)[rows], 0)


def before_next_event(visits: Visits, name: str, schedules: dict[str, Basis]) -> np.ndarray:
    """A mask of the samples that precede the subject's next event on a shared schedule."""
    is_before = np.ones(len(visits), bool)
    for other in schedules.keys() & visits.columns.events:
        onsets = visits.frame[other].to_numpy()
        is_before &= ~((visits.frame[name].to_numpy() < onsets) & (onsets <= visits.times))
    return is_before


def groups_that_fix_an_exposure(visits: Visits, schedules: dict[str, Basis]) -> set[str]:
    """The subjects' fixed covariates within whose levels another column follows one schedule."""
    columns, points = visits.columns, time_points(visits)
    names = [x for x in (*columns.covariates, *columns.events) if x not in schedules]
    exposures = {name: _Exposure.of(visits, name) for name in names}
    changing = {
        name for name, each in exposures.items() if each.variance_within(visits.subjects) > 1e-9
    }
    # A clock such as age follows time within any group, and is no reason to flatten its curve.
    courses = [
        exposures[name]
        for name in changing
        if explained_by_time(visits, name, points) <= _ONE_SCHEDULE
    ]
    found = set()
    for name in exposures.keys() - changing - set(columns.events):
        groups = 1 + pd.factorize(exposures[name].values)[0]
        cells = pd.factorize(groups * (points.max() + 1) + points)[0]
        if any(_explained(course, cells, groups) > _ONE_SCHEDULE for course in courses):
            found.add(name)
    return found


@dataclass(frozen=True)
class _Exposure:
    values: np.ndarray  # NaN where blank; an event is 0 before it and 1 from then on
    has_levels: bool = False

    @classmethod
    def of(cls, visits: Visits, name: str) -> "_Exposure":
        cells = visits.frame[name].array
        if name in visits.columns.events:
            return cls((np.asarray(cells) <= visits.times).astype(float))
        if visits.is_categorical(name):
            return cls(np.where(cells.codes < 0, np.nan, cells.codes), has_levels=True)
        return cls(np.asarray(cells))

    def variance_within(self, cells: np.ndarray) -> float:
        """Pooled over the cells, and Gini's for levels. NaN if no cell has two recorded values."""
        is_recorded = np.isfinite(self.values)
        values, cells = self.values[is_recorded], cells[is_recorded]
        sizes = np.bincount(cells)
        if not (degrees_of_freedom := len(values) - np.count_nonzero(sizes)):
            return np.nan
        if self.has_levels:
            pairs = pd.factorize(cells * (values.max() + 1) + values)[0]
            return (1 - np.bincount(pairs)[pairs] / sizes[cells]).sum() / degrees_of_freedom
        values = (values - values[0]) / (np.ptp(values) or 1)
        means = np.bincount(cells, values)[cells] / sizes[cells]
        return np.square(values - means).sum() / degrees_of_freedom


def _explained(exposure: _Exposure, cells: np.ndarray, groups: np.ndarray) -> float:
    """The share of the variance within `groups` that lies between their `cells`."""
    total = exposure.variance_within(groups)
    if not total > 0:
        return 0
    # In a single series, every cell is one sample, and so time explains all.
    within = exposure.variance_within(cells)
    return float(not groups.any()) if np.isnan(within) else 1 - within / total


def _usual_values(visits: Visits, name: str) -> Basis:
    if name in visits.columns.events:
        return Basis(visits.times[:1], np.array([visits.frame[name].median()]), 0)
    recorded = pd.DataFrame(
        {"time": visits.times, "value": _Exposure.of(visits, name).values}
    ).dropna()
    commonest = recorded.value_counts().index.to_frame(index=False).drop_duplicates("time")
    times, values = commonest.sort_values("time").to_numpy(float).T
    return Basis(times, values, 0)


def _is_treatment(visits: Visits, name: str, schedule: Basis) -> bool:
    """A number that never comes back to a value, such as age, is only another clock."""
    if visits.is_subject_constant(name):
        return False
    if visits.is_categorical(name) or visits.frame[name].nunique() == 2:
        return True
    unexposed = schedule.positions[0]
    is_held = (schedule.positions == unexposed).sum() > 1
    return bool(
        is_held and (visits.frame[name].groupby(visits.subjects).first() == unexposed).all()
    )
