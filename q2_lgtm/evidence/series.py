"""Subjects' series of responses, prepared for the tests of covariates."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from q2_lgtm.evidence.randomisation import NullFit
from q2_lgtm.evidence.terms import FIXED_BY_TIME, Term, share_explained, time_curves, time_slots
from q2_lgtm.evidence.working_covariance import WorkingCovariance
from q2_lgtm.study import Visits
from q2_lgtm.study.grouping import places_within, sum_by

_MOST_TIME_SLOTS = 50
_LEAST_CHANGE = 0.1  # within subjects, as a fraction of the variance between them


@dataclass(frozen=True)
class ResponseSeries:
    responses: np.ndarray  # (samples, responses)
    subjects: np.ndarray  # (samples,) sorted, counting from 0 without gaps
    times: np.ndarray
    time_points: np.ndarray  # codes of the times, or of the rounds, that subjects share
    slots: np.ndarray  # the same, pooled where there are very many
    covariance: WorkingCovariance

    @classmethod
    def of(cls, responses: np.ndarray, visits: Visits) -> "ResponseSeries":
        # The weights must not depend on a covariate, or its permutations would not be exact.
        detrended = NullFit.of(responses, time_curves(visits.times, 3)).residuals
        return cls(
            responses,
            visits.subjects,
            visits.times,
            time_slots(visits),
            time_slots(visits, _MOST_TIME_SLOTS),
            WorkingCovariance.of(detrended, visits.subjects),
        )

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.subjects)

    @cached_property
    def positions(self) -> np.ndarray:
        """Each sample's place in its subject's series."""
        return places_within(self.subjects)

    def trend(self, degree: int) -> np.ndarray:
        return time_curves(self.times, degree)

    def time_course(self, term: Term | None = None) -> np.ndarray:
        """A smooth trend, and a step for each time point if the term follows them more closely.

        What happens to all subjects at one time would otherwise pass for the term's effect.
        """
        trend = self.trend(int(np.clip(len(self.times) // 40, 3, 8)))
        if term is None or term.is_subject_constant:
            return trend
        steps = self.slots[:, None] == np.unique(self.slots)
        rough = NullFit.of(self.within_subjects(term.values), trend).residuals
        if share_explained(rough, self.slots) * len(steps) < 0.5 * steps.shape[1]:
            return trend
        return np.hstack([trend, steps])

    def changes_within_subjects(self, term: Term) -> bool:
        """Apart from what time does to all alike, as it does to age."""
        change = self.within_subjects(term.values)
        own = NullFit.of(change, self.within_subjects(self.trend(3))).leftover(change)
        between = term.values - change
        return bool(np.square(own).sum() > _LEAST_CHANGE * np.square(between).sum())

    def carriers_trend(self, term: Term) -> np.ndarray:
        """A trend for the subjects in whom the term changes, who may be on another course anyway.

        There is none if they all change at once: then the rest are their only comparison.
        """
        carries = (sum_by(self.subjects, np.abs(term.values)).sum(axis=1) > 0)[self.subjects]
        timed = share_explained(term.values[carries], self.time_points[carries])
        return self.trend(3) * (carries[:, None] & (timed <= FIXED_BY_TIME))

    def with_fixed_levels(self) -> "ResponseSeries":
        return replace(self, covariance=replace(self.covariance, level_variance=np.inf))

    def subset(self, rows: np.ndarray) -> "ResponseSeries":
        subjects = np.unique(self.subjects[rows], return_inverse=True)[1]
        times = (self.times[rows], self.time_points[rows], self.slots[rows])
        return ResponseSeries(self.responses[rows], subjects, *times, self.covariance)

    def without_autocorrelation(self) -> "ResponseSeries":
        return replace(self, covariance=replace(self.covariance, correlation=0.0))

    def whiten(self, values: np.ndarray) -> np.ndarray:
        return self.covariance.whiten(values, self.subjects)

    def subject_means(self, values: np.ndarray) -> np.ndarray:
        return sum_by(self.subjects, values) / self.counts[:, None]

    def within_subjects(self, values: np.ndarray) -> np.ndarray:
        within = values - self.subject_means(values)[self.subjects]
        return np.where(np.abs(within) > 1e-9, within, 0.0)

    def without_drift(self, values: np.ndarray) -> np.ndarray:
        """Less each subject's straight line, which would wrap round as a jump when slid."""
        line = self.within_subjects(self.positions[:, None])
        slopes = sum_by(self.subjects, values * line) / sum_by(self.subjects, line**2).clip(1e-9)
        return self.within_subjects(values - line * slopes[self.subjects])

    def slid(self, values: np.ndarray, fraction: float) -> np.ndarray:
        """Each subject's rows, rolled round its series by a fraction of its length."""
        counts = self.counts[self.subjects]
        steps = np.floor(fraction * counts + 1e-9).astype(int)
        starts = np.arange(len(values)) - self.positions
        return values[starts + (self.positions - steps) % counts]

    def null_fit(self, time: np.ndarray, others: list[Term]) -> NullFit:
        return NullFit.of(self.whiten(self.responses), self.whiten(nuisance(time, others)))

    def information(self, fit: NullFit, term: Term) -> np.ndarray:
        """Each subject's share of the term's variation that the nuisance leaves unexplained."""
        values = self.whiten(term.values)
        left = np.bincount(self.subjects, np.square(fit.leftover(values)).sum(axis=1))
        left = left / max(np.square(values).sum(), 1e-12)
        return np.where(left > 1e-9, left, 0.0)


def nuisance(time: np.ndarray, others: list[Term]) -> np.ndarray:
    """Where samples are too few for the others' curves, their steady effects."""
    if 2 * sum(len(other.weights) for other in others) > len(time):
        others = [other.steady() for other in others]
    return np.hstack([time, *(other.regressors for other in others)])
