"""Whether time, the subject, each covariate and each event move the responses, given the others.

The subject is the unit of evidence. docs/evidence.md describes the tests and measures them.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control

from q2_lgtm.evidence.association import (
    FEWEST_SUBJECTS_TO_FLIP,
    LONG_SERIES,
    explained_by_time,
    has_few_long_series,
)
from q2_lgtm.evidence.clustered_tests import (
    MOST_SHIFTS,
    ClusteredTest,
    arrangements,
    resemblance_p_values,
)
from q2_lgtm.evidence.randomisation import NullFit, orthonormal
from q2_lgtm.evidence.series import ResponseSeries, nuisance
from q2_lgtm.evidence.terms import (
    FIXED_BY_TIME,
    SHARED_SCHEDULE,
    Term,
    covariate_terms,
    time_term,
)
from q2_lgtm.results.conventions import ALL, FALSE_DISCOVERY_RATE
from q2_lgtm.study import Visits
from q2_lgtm.study.grouping import sum_by

PERMUTATION = "permutation between subjects"
SIGN_FLIP = "sign flips of subjects"
SHIFT = "shifts within subjects"
RESEMBLANCE = "permutation of subjects' later samples"
AGAINST_TREND = ", against a smooth trend (the schedule is shared)"

_FEWEST_COPIES = 1 / FALSE_DISCOVERY_RATE
_TOO_FEW = "too few subjects for any p-value to reach 0.05"
_INSEPARABLE = "can't be separated from time and the other covariates"


def covariate_p_values(responses: pd.DataFrame, visits: Visits, seed: int) -> pd.DataFrame:
    """`covariate`, `response`, `p_value`, `q_value` and `test`, from a column per response."""
    columns, tests = visits.columns, CovariateTests(responses.to_numpy(), visits, seed)
    names = (columns.state, *columns.covariates, *columns.events, columns.individual_id)
    outcomes = [tests.outcome(name) for name in names]
    labels = [ALL, *responses]
    table = pd.DataFrame(
        {
            "covariate": np.repeat(np.array(names, dtype=object), len(labels)),
            "response": labels * len(names),
            "p_value": np.concatenate([outcome.p_values for outcome in outcomes]),
        }
    )
    table["q_value"] = _q_values(table, (columns.state, columns.individual_id))
    table["test"] = [outcome.test for outcome in outcomes for _ in labels]
    return table


@dataclass(frozen=True)
class Outcome:
    p_values: np.ndarray  # of all responses together, and then of each
    test: str


class _UntestableError(Exception):
    """The design can't reach significance. The message says why."""


class CovariateTests:
    """Picks each column's test from the design alone, never from what it does to the responses."""

    def __init__(self, responses: np.ndarray, visits: Visits, seed: int) -> None:
        self._series, self._visits, self._seed = ResponseSeries.of(responses, visits), visits, seed
        self._terms = {term.name: term for term in covariate_terms(visits)}
        self._timed = explained_by_time(visits)
        # Enough for a lone finding to pass among all the tests of single responses.
        self._most_draws = max(10_000, 100 * len(self._terms) * responses.shape[1])

    def outcome(self, name: str) -> Outcome:
        others = [term for term in self._terms.values() if term.name != name]
        try:
            if np.ptp(self._series.responses, axis=0).max() < 1e-6:
                raise _UntestableError("every sample has the same values")
            if name == self._visits.columns.state:
                return self._time(others)
            if name == self._visits.columns.individual_id:
                return self._subject(others)
            return self._covariate(self._terms[name].commonest(), others)
        except _UntestableError as reason:
            n_responses = self._series.responses.shape[1]
            return Outcome(np.full(1 + n_responses, np.nan), f"none: {reason}")

    def _covariate(self, term: Term, others: list[Term]) -> Outcome:
        rows = _usable_rows(self._series.subjects, term, others)
        if not rows.any():
            raise _UntestableError(_INSEPARABLE)
        series, term = self._series.subset(rows), term.subset(rows)
        others = [other.subset(rows) for other in others]
        if self._timed[term.name] > SHARED_SCHEDULE and has_few_long_series(self._visits):
            outcome = self._flip_or_shift(series, term, series.trend(3), others)
            return replace(outcome, test=outcome.test + AGAINST_TREND)
        if self._timed[term.name] > FIXED_BY_TIME:
            raise _UntestableError("fixed by time, so its effect is part of time's")
        if term.is_subject_constant:
            return self._permute(series, term, others)
        return self._flip_or_shift(series, term, series.time_course(term), others)

    def _permute(self, series: ResponseSeries, term: Term, others: list[Term]) -> Outcome:
        values = series.subject_means(term.values)
        fixed = [series.subject_means(it.values) for it in others if it.is_subject_constant]
        basis = orthonormal(np.hstack([np.ones((len(values), 1)), *fixed]))
        leftover = values - basis @ (basis.T @ values)
        leftover[np.abs(leftover) < 1e-7] = 0
        fit = series.null_fit(series.time_course(), others)
        if not leftover.any() or not series.information(fit, term).any():
            raise _UntestableError(_INSEPARABLE)
        spare = len(values) - orthonormal(np.hstack([basis, leftover])).shape[1]
        if spare < 2 or arrangements(values) < _FEWEST_COPIES:
            raise _UntestableError(_TOO_FEW)
        test = self._test(series, fit, term)
        return Outcome(test.permute(leftover, basis, series.whiten(term.curves)), PERMUTATION)

    def _flip_or_shift(
        self, series: ResponseSeries, term: Term, time: np.ndarray, others: list[Term]
    ) -> Outcome:
        if series.changes_within_subjects(term):
            # Who gets a treatment or an event is seldom chance, so subjects are their own controls.
            series = series.with_fixed_levels()
            term = replace(term, values=series.within_subjects(term.values))
            time = np.hstack([time, series.carriers_trend(term)])
        fit = series.null_fit(time, others)
        information = series.information(fit, term)
        if not information.any():
            raise _UntestableError(_INSEPARABLE)
        within = series.without_drift(term.values)
        lengths = series.counts[np.unique(series.subjects[within.any(axis=1)])]
        can_shift = np.log(lengths).sum() >= np.log(_FEWEST_COPIES)
        # Long series have many shifts, where a few subjects have few sign patterns.
        is_long = can_shift and np.median(lengths) >= LONG_SERIES
        if _is_widespread(information, FEWEST_SUBJECTS_TO_FLIP + 2 * is_long):
            test = self._test(series, fit, term)
            return Outcome(test.flip_signs(series.whiten(term.regressors)), SIGN_FLIP)
        if not can_shift:
            raise _UntestableError(_TOO_FEW)
        # Responses build up over a few samples, so the covariate is matched with each sample's
        # change. Whitened like the response, it would look at little but its first step.
        unfiltered = series.without_autocorrelation()
        p_values = self._test(series, fit, term).shift(
            lambda by: unfiltered.whiten(replace(term, values=series.slid(within, by)).regressors),
            min(lengths.max(), MOST_SHIFTS),
        )
        return Outcome(p_values, SHIFT)

    def _time(self, others: list[Term]) -> Outcome:
        """A covariate that is fixed by time is part of time's effect, not a rival to it."""
        series, time = self._series, time_term(self._visits)
        rivals = [other.steady() for other in others if self._timed[other.name] <= FIXED_BY_TIME]
        fit = series.null_fit(series.trend(0), rivals)
        if np.count_nonzero(series.information(fit, time)) < FEWEST_SUBJECTS_TO_FLIP:
            raise _UntestableError("too few subjects to tell a shared trend from their own drifts")
        test = self._test(series, fit, time)
        return Outcome(test.flip_signs(series.whiten(time.regressors)), SIGN_FLIP)

    def _subject(self, others: list[Term]) -> Outcome:
        """Compares the first and last thirds of series, so brief autocorrelation doesn't count."""
        series = self._series
        followed = series.counts > 1
        if followed.sum() < 4:  # three have six arrangements
            raise _UntestableError(_TOO_FEW)
        fit = NullFit.of(series.responses, nuisance(series.time_course(), others))
        counts = series.counts[series.subjects]
        third = np.maximum(counts // 3, 1)
        early, late = (
            sum_by(series.subjects, fit.residuals, rows / third)[followed]
            for rows in (series.positions < third, series.positions >= counts - third)
        )
        return Outcome(resemblance_p_values(early, late, self._seed, self._most_draws), RESEMBLANCE)

    def _test(self, series: ResponseSeries, fit: NullFit, term: Term) -> ClusteredTest:
        return ClusteredTest(fit, series.subjects, term.weights, self._seed, self._most_draws)


def _is_widespread(information: np.ndarray, n_subjects: int) -> bool:
    """Whether this many subjects each hold a fair part of it, or the many lesser ones together."""
    falling = np.sort(information)[::-1]
    rest = falling[n_subjects - 1 :]
    return bool((rest > 0.1 * falling[0]).any() or rest[2:].sum() > 0.15 * falling.sum())


def _usable_rows(subjects: np.ndarray, term: Term, others: list[Term]) -> np.ndarray:
    """Where a related covariate is blank, its effect would pass for this one's."""
    rows = term.recorded.copy()
    for other in others:
        both = term.recorded & other.recorded
        if both.any() and (both != term.recorded).any():
            mine, theirs = (
                orthonormal(part.values[both] - part.values[both].mean(axis=0))
                for part in (term, other)
            )
            by_subject = term.is_subject_constant or other.is_subject_constant
            units = len(np.unique(subjects[both])) if by_subject else both.sum()
            overlap = mine.T @ theirs  # its squares sum to the squared canonical correlations
            if np.square(overlap).sum() > max(0.04, (overlap.size + 3) / units):
                rows &= other.recorded
    return rows


def _q_values(table: pd.DataFrame, always_modelled: tuple[str, str]) -> pd.Series:
    """Benjamini-Hochberg over the covariates, and over their single responses.

    Time and subject nearly always matter, so counted with the rest they would let false findings
    through. A response is never more significant than its covariate.
    """
    tested = table.dropna(subset="p_value")
    is_overall = tested["response"] == ALL
    family = pd.Index(always_modelled).get_indexer(tested["covariate"])
    adjusted = tested["p_value"].groupby([family, is_overall]).transform(false_discovery_control)
    overall = adjusted.where(is_overall).groupby(tested["covariate"]).transform("max")
    return np.maximum(adjusted, overall).reindex(table.index).astype(float)
