"""What is compared with what: decided from the design alone, and here alone.

| The covariate | Is compared | By |
| --- | --- | --- |
| is fixed for each cluster | between clusters | permuting their values |
| comes and goes, or is an event | within subjects, less what time did | flipping clusters' signs |
| the same, in few subjects | the same | shifting it along each series |
| follows one schedule in all | with the same window at other times | shifting the schedule |
| the same, with few other times | before and after, as a change | flipping clusters' signs |
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from q2_lgtm.evidence.comparison import Comparison, UntestableError
from q2_lgtm.evidence.levels import Pair
from q2_lgtm.evidence.linear_algebra import ROUNDING, orthonormal, residuals, share_between
from q2_lgtm.evidence.series import Series, as_codes
from q2_lgtm.evidence.terms import Term, covariate_terms, interaction_term, products, time_term
from q2_lgtm.results.conventions import FALSE_DISCOVERY_RATE, Test
from q2_lgtm.study import Visits
from q2_lgtm.study.grouping import sum_by

FEWEST_ARRANGEMENTS = round(1 / FALSE_DISCOVERY_RATE)  # with fewer, no p-value reaches 0.05
TOO_FEW = "too few subjects for any p-value to reach 0.05"
INSEPARABLE = "can't be separated from time and the other covariates"

FEWEST_TO_FLIP = 6  # five clusters have 16 patterns of signs
# Shares of a covariate's variance that the time point explains. Past the first, little is left to
# compare between subjects at one time. Past the second, what is left is a stray visit or two.
NEARLY_SHARED, SHARED = 0.7, 0.95
_COMMON_FIRST_VISIT = 0.8  # of the subjects: a trial loses a few baseline samples
_LEAST_CHANGE = 0.1  # within subjects, as a fraction of the variance between them
_MOST_TIME_STEPS = 50
_SAMPLES_PER_DEGREE = 40  # of the trend over time, which has degree 3 to 8


class Design:
    def __init__(self, visits: Visits) -> None:
        self.visits, self.series = visits, Series.of(visits)
        self.terms = covariate_terms(visits)
        # A covariate's change starts from its effect, which was asked for just before. Comparisons
        # are too large to keep them all.
        self._last_effect: dict[tuple[str, Pair | None], Comparison] = {}

    @property
    def names(self) -> list[str]:
        """All that can be tested: time, the covariates, the events and the interactions."""
        return [self.visits.columns.state, *self.terms, *self.visits.columns.interacting]

    @cached_property
    def baseline(self) -> np.ndarray | None:
        """A mask of the samples from before treatment, if the study has such a time."""
        times, until = self.series.times, self.visits.columns.baseline_until
        if until is not None:
            return times <= until
        first = times == times.min()
        starting = len(np.unique(self.series.subjects[first])) / len(self.series.lengths)
        return first if starting >= _COMMON_FIRST_VISIT else None

    @cached_property
    def nuisance(self) -> np.ndarray:
        """(samples, columns): time and all covariates, to take out of what is asked of neither."""
        terms = self.terms.values()
        columns = [_smooth_trend(self.series), *(term.values for term in terms)]
        curves = [products(t.values, self.series.trend(3)[:, 1:]) for t in terms if t.has_curves]
        has_room = 2 * sum(part.shape[1] for part in curves) <= len(self.series)
        return np.hstack(columns + curves if has_room else columns)

    def explained_by_time(self, name: str) -> float:
        """The share of a covariate's or event's variation that the time point accounts for."""
        term = self.terms[name]
        return _explained_by_time(term.subset(term.recorded), self.series.subset(term.recorded))

    def is_scheduled(self, name: str) -> bool:
        """Whether all subjects have the covariate or event at the same times."""
        term = self.terms[name]
        return _is_scheduled(term.subset(term.recorded), self.series.subset(term.recorded))

    def effect(self, name: str, pair: Pair | None = None) -> Comparison:
        """Of all of a covariate's levels at once, or of one pair."""
        if (name, pair) not in self._last_effect:
            self._last_effect = {(name, pair): self._effect(name, pair)}
        return self._last_effect[name, pair]

    def _effect(self, name: str, pair: Pair | None) -> Comparison:
        if name == self.visits.columns.state:
            return self._time(pair)
        rows, series, term, others = self._taking_part(name, pair)
        if _is_scheduled(term, series):
            return _scheduled(rows, series, term, others)
        curves = (
            np.hstack([series.trend(0), series.bumps()]) if term.has_curves else series.trend(0)
        )
        # Who gets a treatment or an event is seldom chance, so subjects are their own controls.
        own_controls = not term.is_fixed and _changes_within_subjects(term, series, series.trend(3))
        own_trend = _carriers_trend(series, term) if own_controls else np.zeros((len(rows), 0))
        time_course = np.hstack([_time_course(series, term), own_trend])
        # Without their own trend, carriers' changes are held against the other subjects'.
        against_others = own_controls and not own_trend.size and not _carries(series, term).all()
        return Comparison(
            rows,
            series,
            term,
            curves,
            time_course,
            others,
            own_controls,
            compares_differences=against_others or term.name in self.visits.columns.interacting,
        )

    def change(self, name: str, pair: Pair | None = None) -> Comparison | None:
        """For a fixed covariate: whether groups differ after baseline by more or less than at it.

        For one on a shared schedule: whether subjects changed at those times, for whatever reason.
        For one that starts and lasts: whether its carriers moved away from the other subjects,
        though they may have been on that course anyway.
        """
        if name == self.visits.columns.state:
            return None
        effect = self.effect(name, pair)
        if effect.test in (Test.SCHEDULE_SHIFT, Test.PAIRED_SIGN_FLIP):
            return _paired_change(effect.rows, effect.series, effect.term, effect.others)
        if not effect.term.is_fixed:
            return self._divergence(effect)
        if self.baseline is None:
            return None
        share_before = self.series.subject_means(self.baseline[:, None].astype(float))[:, 0]
        followed = (share_before > 0) & (share_before < 1)
        rows, series, term, others = self._taking_part(name, pair, followed)
        after = ~self.baseline[rows, None]
        bumps = np.zeros((len(rows), 0))
        if term.has_curves and after.any():
            later = series.subset(after[:, 0]).bumps()
            bumps = np.zeros((len(rows), later.shape[1]))
            bumps[after[:, 0]] = later
        others_changes = [other.values * after for other in others if other.is_fixed]
        time_course = np.hstack([_time_course(series, term), after, *others_changes])
        return Comparison(
            rows,
            series,
            term,
            np.hstack([after, bumps]),
            time_course,
            others,
            own_controls=True,
            compares_differences=True,
        )

    def at_baseline(self, name: str, pair: Pair | None = None) -> Comparison | None:
        """For a fixed covariate: whether groups differed before treatment."""
        is_time = name == self.visits.columns.state
        if is_time or self.baseline is None or not self._term(name, pair).is_fixed:
            return None
        rows, series, term, others = self._taking_part(name, pair, self.baseline)
        return Comparison(rows, series, term, series.trend(0), series.trend(1), others, False)

    @staticmethod
    def _divergence(effect: Comparison) -> Comparison | None:
        """The effect without the carriers' own trend, which takes up most of a lasting step."""
        series, term = effect.series, effect.term
        steps = np.diff(term.main, axis=0)[np.diff(series.subjects) == 0]
        is_lasting = ((steps > 0).any(axis=0) != (steps < 0).any(axis=0)).all()
        carries = _carries(series, term)
        if not (effect.own_controls and is_lasting) or term.is_quantity or carries.all():
            return None
        return replace(effect, time_course=_time_course(series, term), compares_differences=True)

    def _time(self, pair: Pair | None) -> Comparison:
        """A covariate on a shared schedule is part of time's effect, not a rival to it."""
        rows = np.arange(len(self.series)) if pair is None else np.flatnonzero(pair.rows)
        series = self.series.subset(rows)
        term = time_term(self.visits.columns.state, series)
        rivals = tuple(
            _rival_of_time(other.subset(rows), series)
            for name, other in self.terms.items()
            if self.explained_by_time(name) <= SHARED
        )
        own_controls = _changes_within_subjects(term, series, series.trend(0))
        steady = series.trend(0)
        return Comparison(rows, series, term, steady, steady, rivals, own_controls, Test.TREND)

    def _term(self, name: str, pair: Pair | None) -> Term:
        if pair is not None and pair.tested is not None:
            name = pair.tested
        if name in self.visits.columns.interacting:
            first, second = (self.terms[part] for part in self.visits.columns.interacting[name])
            term = interaction_term(name, first, second)
        else:
            term = self.terms[name]
        if pair is None or term.n_main == 1:
            return term.commonest()
        values = pair.exposure * (1 if pair.modifier is None else pair.modifier)
        values = np.where(term.recorded, values, np.nan)
        return Term.of(name, values[:, None], is_fixed=term.is_fixed, has_curves=term.has_curves)

    def _taking_part(
        self, name: str, pair: Pair | None, allowed: np.ndarray | bool = True
    ) -> tuple[np.ndarray, Series, Term, tuple[Term, ...]]:
        term = self._term(name, pair)
        usable = (self._usable[term] if term in self._usable else self._usable_for(term)) & allowed
        rows = np.flatnonzero(usable if pair is None else usable & pair.rows)
        if not len(rows) or not np.ptp(term.main[rows], axis=0).any():
            raise UntestableError("one side has no samples with values")
        kept = tuple(other.subset(rows) for other in self._others(term))
        return rows, self.series.subset(rows), term.subset(rows), kept

    def _others(self, term: Term) -> list[Term]:
        return [other for other in self.terms.values() if other.name != term.name]

    def _usable_for(self, term: Term) -> np.ndarray:
        return _usable_rows(self.series.subjects, term, self._others(term))

    @cached_property
    def _usable(self) -> dict[Term, np.ndarray]:
        """Of the design's own terms. A pair of levels or an interaction makes a new one."""
        return {term: self._usable_for(term) for term in self.terms.values()}


def with_test(comparison: Comparison) -> Comparison:
    """The comparison with permutations or shifts in place of sign flips, where it needs them."""
    series, term, information = comparison.series, comparison.term, comparison.information
    if comparison.test == Test.SCHEDULE_SHIFT:
        return comparison
    if not information.any():
        raise UntestableError(_inseparable(comparison))
    if comparison.test == Test.TREND:
        if np.count_nonzero(information) < FEWEST_TO_FLIP:
            raise UntestableError("too few subjects to tell a shared trend from their own drifts")
        return comparison
    if term.is_fixed and series.is_fixed_for_clusters(term.values):
        _, sizes = np.unique(series.cluster_means(term.main).round(9), axis=0, return_counts=True)
        if len(sizes) == 2 and sizes.min() == 1:
            raise UntestableError("one side is a single subject")
        return replace(comparison, test=Test.PERMUTATION)
    lengths = series.lengths[np.unique(series.subjects[series.within_subjects(term.main).any(1)])]
    # Cage mates' shifts would not be independent.
    is_independent = series.clusters.max() == series.subjects.max()
    can_shift = is_independent and np.log(lengths).sum() >= np.log(FEWEST_ARRANGEMENTS)
    # Long series have many shifts, where six or seven subjects have few patterns of signs.
    is_long = can_shift and np.median(lengths) >= FEWEST_ARRANGEMENTS
    if _is_widespread(information, FEWEST_TO_FLIP + 2 if is_long else FEWEST_TO_FLIP):
        return comparison
    if not can_shift:
        raise UntestableError(TOO_FEW)
    is_paired = comparison.test == Test.PAIRED_SIGN_FLIP
    return replace(comparison, test=Test.PAIRED_SHIFT if is_paired else Test.SHIFT)


def _inseparable(comparison: Comparison) -> str:
    """Names the covariate that leaves nothing of this one, if one does by itself."""
    for other in comparison.others:
        if not replace(comparison, others=(other,)).information.any():
            is_time_enough = not replace(comparison, others=()).information.any()
            return f"can't be separated from {'time' if is_time_enough else repr(other.name)}"
    return INSEPARABLE


def _rival_of_time(term: Term, series: Series) -> Term:
    """What changes within subjects only as time does, such as age, counts by its subject's mean."""
    if not _changes_within_subjects(term, series, series.trend(3)):
        term = replace(term, values=series.subject_means(term.values))
    return replace(term, has_curves=False)


def _explained_by_time(term: Term, series: Series) -> float:
    return share_between(term.main, series.time_points) if len(series) else 0.0


def _is_scheduled(term: Term, series: Series) -> bool:
    """A few subjects who stray from a schedule are no controls for one another."""
    has_few = series.clusters.max(initial=0) + 1 < FEWEST_TO_FLIP
    least = NEARLY_SHARED if has_few else SHARED
    return not term.is_fixed and _explained_by_time(term, series) > least


def _scheduled(
    rows: np.ndarray, series: Series, term: Term, others: tuple[Term, ...]
) -> Comparison:
    """Nobody is unexposed, so the only controls are other times, if there are enough."""
    schedule = sum_by(series.time_points, term.main) / np.bincount(series.time_points)[:, None]
    if len(schedule) < FEWEST_ARRANGEMENTS or not _comes_and_goes(schedule):
        return _paired_change(rows, series, term, others)
    others = tuple(replace(other, has_curves=False) for other in others)
    steady, trend = series.trend(0), series.trend(3)
    return Comparison(rows, series, term, steady, trend, others, True, Test.SCHEDULE_SHIFT)


def _paired_change(
    rows: np.ndarray, series: Series, term: Term, others: tuple[Term, ...]
) -> Comparison:
    if term.is_quantity and np.corrcoef(term.main[:, 0], series.progress)[0, 1] ** 2 > SHARED:
        raise UntestableError("fixed by time, so its effect is part of time's")
    others = tuple(replace(other, has_curves=False) for other in others)
    steady = series.trend(0)
    return Comparison(rows, series, term, steady, steady, others, True, Test.PAIRED_SIGN_FLIP)


def _comes_and_goes(schedule: np.ndarray) -> bool:
    """Whether some column of (time points, columns) ends nearer its start than it has been."""
    return bool((2 * np.abs(schedule[-1] - schedule[0]) < np.ptp(schedule, axis=0)).any())


def _smooth_trend(series: Series) -> np.ndarray:
    return series.trend(int(np.clip(len(series) // _SAMPLES_PER_DEGREE, 3, 8)))


def _time_course(series: Series, term: Term) -> np.ndarray:
    """A smooth trend, and a step for each time point if the term follows them more closely.

    What happens to all subjects at one time would otherwise pass for the term's effect.
    """
    trend = _smooth_trend(series)
    if term.is_fixed:
        return trend
    points = series.time_points
    points = points if points.max() < _MOST_TIME_STEPS else series.periods(_MOST_TIME_STEPS)
    steps = points[:, None] == np.arange(points.max() + 1)
    rough = residuals(series.within_subjects(term.values), trend)
    # The steps are worth their cost if they explain half as much again as chance would.
    if share_between(rough, points) * len(series) < 0.5 * steps.shape[1]:
        return trend
    return np.hstack([trend, steps])


def _changes_within_subjects(term: Term, series: Series, trend: np.ndarray) -> bool:
    """Apart from what the trend does to all alike, as time does to age."""
    change = series.within_subjects(term.values)
    own = residuals(change, series.within_subjects(trend))
    between = term.values - change
    between -= between.mean(axis=0)
    return bool(np.square(own).sum() > _LEAST_CHANGE * np.square(between).sum() + ROUNDING)


def _carriers_trend(series: Series, term: Term) -> np.ndarray:
    """A trend for the subjects in whom the term changes, who may be on another course anyway.

    There is none if they all change at once: then the rest are their only comparison.
    """
    carries = _carries(series, term)
    change = series.within_subjects(term.main)[carries]
    if (
        not carries.any()
        or share_between(change, as_codes(series.time_points[carries])) > NEARLY_SHARED
    ):
        return np.zeros((len(series), 0))
    return products(carries[:, None], series.trend(3))


def _carries(series: Series, term: Term) -> np.ndarray:
    """A mask of the samples of subjects in whom the term changes."""
    return series.subject_means(np.abs(series.within_subjects(term.main))).sum(axis=1) > 0


def _is_widespread(information: np.ndarray, n_clusters: int) -> bool:
    """Whether this many clusters each hold a fair part of it, or the many lesser ones together.

    Flipping a cluster with a tenth of the largest's information still changes a score visibly. So
    does a crowd of small ones that hold 15% of it all, not counting the two that just fell short.
    """
    falling = np.sort(information)[::-1]
    rest = falling[n_clusters - 1 :]
    return bool((rest > 0.1 * falling[0]).any() or rest[2:].sum() > 0.15 * falling.sum())


def _usable_rows(subjects: np.ndarray, term: Term, others: list[Term]) -> np.ndarray:
    """Where a related covariate is blank, its effect would pass for this one's."""
    rows = term.recorded.copy()
    for other in others:
        both = term.recorded & other.recorded
        if both.any() and not other.recorded[rows].all():
            mine, theirs = (
                orthonormal(part.values[both] - part.values[both].mean(axis=0))
                for part in (term, other)
            )
            by_subject = term.is_fixed or other.is_fixed
            n_units = len(np.unique(subjects[both])) if by_subject else both.sum()
            overlap = mine.T @ theirs  # its squares sum to the squared canonical correlations
            # Related: a correlation above 0.2, and above chance. By chance, n_units times the sum
            # is a chi-squared with `overlap.size` degrees of freedom; for one, 5% of those pass 4.
            if np.square(overlap).sum() > max(0.2**2, (overlap.size + 3) / n_units):
                rows &= other.recorded
    return rows
