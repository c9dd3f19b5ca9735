"""Three base forecasts of each value at a visit, and the predictors by which stacking weighs them.

The forecasts are kernel-weighted means: of like samples of other subjects (the reference samples),
of the subject's own samples over the long term, and of its nearest ones. Statistics of the
population leave out the visit's whole subject.

Predictors are shifted and scaled to be of order 1, so that one prior suits all their coefficients.
That is the only purpose of the bare numbers in their formulas.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix

from q2_lgtm.results.topics.personal import N_PREDICTORS
from q2_lgtm.topics.prediction.kernel_weights import (
    OwnWeights,
    TimeWarp,
    VisitPoints,
    reference_weights,
)
from q2_lgtm.topics.prediction.stacking import StackingInputs

_N_COMPARED_FEATURES = 64  # subjects are compared on the most abundant, which few of them lack
_SIMILARITY_SHARPNESS = 2.5  # a subject just like this one counts 12 times an unrelated one
# The pseudocount, as a part of a column's mean value: differences between smaller ones mean little.
_PSEUDOCOUNT = 0.03
# Well below the pseudocount lie the limit of presence, and a floor that keeps forecasts above zero.
_PRESENT_DIVISOR, _FLOOR_DIVISOR = 100, 10
_LEAST_PREVALENCE = 0.01  # added before the logarithm
_OVERALL_WEIGHT = 0.2  # of the plain mean, in case a few reference samples take all the weight
# Gaussian bumps over warped time, as wide as they are far apart. The GP's sines would be too fine:
# this only removes what all subjects share, for hundreds of features at each call, with no prior.
_TREND_CENTRES, _TREND_WIDTH = np.linspace(0, 1, 6), 0.2
_AUTOCORRELATION_PRIOR = 0.6  # a sum of squares: a column with less variation stays near ½
_NO_LIMITS = np.tile([[-np.inf], [np.inf]], N_PREDICTORS)


@dataclass(frozen=True, eq=False)
class KnownSamples:
    """The samples that predictions draw on, sorted by subject and time."""

    points: VisitPoints
    profiles: csr_matrix  # (samples, features)
    shares: np.ndarray  # (samples, topics)
    references: np.ndarray  # the rows that other subjects may draw on
    warp: TimeWarp


class BaseForecaster:
    """Forecasts for some visits, from the known samples that bear on them."""

    def __init__(self, visits: VisitPoints, own: OwnWeights, known: KnownSamples) -> None:
        rows = np.union1d(known.references, own.uniform.indices)
        self._profiles = known.profiles[rows].astype(np.float32).tocsc()
        self._shares = known.shares[rows].astype(np.float32)
        self._long_term, self._short_term = own.long_term[:, rows], own.short_term[:, rows]
        # Before stacking, the population counts as much as one of the subject's own samples.
        own_part = own.effective_count / (1 + own.effective_count)
        self._own_part = own_part.astype(np.float32)[:, None]
        self._closeness = _as_column(own.log_closeness / 3 + 1.5)
        self._log_count = _as_column(np.log(own.effective_count + 0.1))
        self._time = _as_column(known.warp.clipped(visits.times))

        references = known.points[known.references]
        self._references = rows.searchsorted(known.references)
        is_next_visit = (np.diff(references.subjects) == 0) & (np.diff(references.times) > 0)
        self._has_next_visit = np.r_[is_next_visit, False]
        subjects, self._subject_of = np.unique(visits.subjects, return_inverse=True)
        is_own = np.equal.outer(subjects, references.subjects)
        self._is_own = csr_matrix(is_own, dtype=np.float32)
        self._n_others = np.maximum((~is_own).sum(axis=1, keepdims=True, dtype=np.float32), 1)

        # A ridge regression on time and the expected topics: its residuals are personal.
        points = known.points[rows]
        distances = (known.warp.clipped(points.times)[:, None] - _TREND_CENTRES) / _TREND_WIDTH
        self._trend = np.hstack([points.expected, np.exp(-(distances**2))], dtype=np.float32)
        design = self._trend[self._references]
        ridge = np.eye(design.shape[1], dtype=np.float32)
        self._trend_solver = np.linalg.inv(design.T @ design + ridge) @ design.T

        similarity = self._subject_similarity(references.subjects)
        self._reference_weights = reference_weights(visits, references, known.warp, similarity)

    def of_topics(self, limits: np.ndarray = _NO_LIMITS) -> StackingInputs:
        """Predictors are clipped to `limits` (2, predictors), so that weights never extrapolate."""
        return self._inputs(self._shares, self._shares.shape[1], limits)

    def of_features(
        self, columns: np.ndarray | slice, limits: np.ndarray = _NO_LIMITS
    ) -> StackingInputs:
        """The same for some of the features."""
        values = self._profiles[:, columns].toarray("C")
        return self._inputs(values, self._profiles.shape[1], limits)

    def difficulty_predictors(self) -> np.ndarray:
        """(visits, predictors) of how far off a prediction is apt to be: how near and how many the
        subject's samples are, and how much its topic shares differ among them."""
        variability = 1 - ((self._long_term @ np.sqrt(self._shares)) ** 2).sum(axis=1)
        return np.column_stack([self._closeness, self._log_count, variability])

    def _inputs(self, values: np.ndarray, n_columns: int, limits: np.ndarray) -> StackingInputs:
        """`values` are (samples, some of the `n_columns` columns)."""
        pseudocount = np.float32(_PSEUDOCOUNT / n_columns)
        of_references = values[self._references]
        overall = self._mean_of_others(of_references)  # a row for each subject, not each visit
        similar = self._reference_weights @ of_references
        long_term, short_term = self._long_term @ values, self._short_term @ values

        def log(abundance: np.ndarray) -> np.ndarray:
            return np.log(abundance + pseudocount) / 3

        def each_predictor() -> Iterator[np.ndarray | float]:
            """In the order of the stored coefficients."""
            # Of the visit.
            centred_time = 2 * self._time - 1
            yield from (1, self._closeness, self._log_count, centred_time, centred_time**2 / 2)

            # Of the column in other subjects: its abundance in all and in similar samples, and
            # its prevalence.
            log_overall = log(overall)[self._subject_of]
            abundance = log_overall + np.float32(np.log(n_columns) / 3)
            yield abundance
            yield log(similar) - log_overall
            is_present = (values > pseudocount / _PRESENT_DIVISOR).astype(np.float32)
            prevalence = self._mean_of_others(is_present[self._references])
            yield (np.log(prevalence + _LEAST_PREVALENCE) / 3 + 0.3)[self._subject_of]

            # Of the column in this subject: its excess over others, and its recent change.
            log_long_term = log(long_term)
            excess = log_long_term - log_overall
            yield excess
            yield log(short_term) - log_long_term
            # The squared mean of roots is near the mean if steady, and far below after one bloom.
            roots = np.sqrt(values)
            yield log((self._long_term @ roots) ** 2) - log_long_term
            presence = self._long_term @ is_present
            yield presence - 0.5
            yield self._short_term @ is_present - presence

            # How long the column persists in others, and what makes an excess more apt to last.
            autocorrelation = self._autocorrelation(roots)[self._subject_of]
            yield autocorrelation
            for modifier in (excess, abundance, self._log_count, autocorrelation):
                yield excess / 2 * modifier

        # Filled one at a time, so that the temporary arrays stay in the processor's cache.
        predictors = np.empty((N_PREDICTORS, *long_term.shape), np.float32)
        ranges = limits.astype(np.float32).T
        for place, predictor, (low, high) in zip(predictors, each_predictor(), ranges, strict=True):
            place[:] = predictor
            place.clip(low, high, out=place)
        floor = _OVERALL_WEIGHT * overall + pseudocount / _FLOOR_DIVISOR
        population = (1 - _OVERALL_WEIGHT) * similar + floor[self._subject_of]
        forecasts = np.stack([population, long_term, short_term])
        forecasts *= np.stack([1 - self._own_part, self._own_part / 2, self._own_part / 2])
        return StackingInputs(forecasts, predictors)

    def _mean_of_others(self, values: np.ndarray) -> np.ndarray:
        return self._sum_of_others(values) / self._n_others

    def _sum_of_others(self, values: np.ndarray) -> np.ndarray:
        """(subjects, columns): non-negative values, summed over other subjects' references."""
        return np.maximum(values.sum(axis=0) - self._is_own @ values, 0)

    def _residuals(self, values: np.ndarray) -> np.ndarray:
        return values - self._trend @ (self._trend_solver @ values[self._references])

    def _autocorrelation(self, roots: np.ndarray) -> np.ndarray:
        """Each column's correlation between consecutive visits, less ½, shrunk where it is rare."""
        now = self._residuals(roots)[self._references]
        after, has_next = np.roll(now, -1, axis=0), self._has_next_visit[:, None]
        changes = self._sum_of_others(has_next * (now - after) ** 2)
        squares = self._sum_of_others(has_next * (now**2 + after**2))
        return 3 * (squares / 2 - changes) / (squares + _AUTOCORRELATION_PRIOR)

    def _subject_similarity(self, reference_subjects: np.ndarray) -> np.ndarray:
        """(visits, reference subjects): the scaled cosine between the two subjects' residuals."""
        is_reference = np.bincount(self._references, minlength=len(self._shares))
        totals = is_reference @ self._profiles.sqrt()
        commonest = np.argsort(-totals, kind="stable")[:_N_COMPARED_FEATURES]
        # Fourth roots make it matter which features a subject has, more than how much of each.
        residuals = self._residuals(np.sqrt(np.sqrt(self._profiles[:, commonest].toarray("C"))))
        first_rows = np.unique(reference_subjects, return_index=True)[1]
        own = _unit_rows(self._long_term @ residuals)
        others = _unit_rows(np.add.reduceat(residuals[self._references], first_rows))
        return _SIMILARITY_SHARPNESS * own @ others.T


def _as_column(values: np.ndarray) -> np.ndarray:
    return values.astype(np.float32)[:, None]


def _unit_rows(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + np.float32(1e-6))
