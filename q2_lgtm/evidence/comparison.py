"""One question about a covariate, as the design allows it to be put to any responses."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from q2_lgtm.evidence.linear_algebra import (
    ROUNDING,
    orthonormal,
    orthonormalising,
    outside,
    residuals,
)
from q2_lgtm.evidence.series import Series
from q2_lgtm.evidence.terms import Term, products
from q2_lgtm.results.conventions import Test

# Half of a test's weight is on a steady effect, and the rest is spread over the periods.
_STEADY_WEIGHT = 0.5


class UntestableError(Exception):
    """The design allows no test. The message says why."""


@dataclass(frozen=True, eq=False)
class Comparison:
    """Tests each column of the term times each curve, given the nuisance."""

    rows: np.ndarray  # positions in the study of the samples that take part; the rest is of those
    series: Series
    term: Term
    curves: np.ndarray  # (samples, curves) over time: the steady effect, then bumps
    time_course: np.ndarray  # (samples, columns): the part of the nuisance that is time's
    others: tuple[Term, ...]
    own_controls: bool  # whether each subject is compared only with itself
    test: Test = Test.SIGN_FLIP  # the usual one, until `with_test` finds that it needs another
    # A difference of differences depends on the scale: ranks would find one where logs have none.
    compares_differences: bool = False

    @property
    def regressors(self) -> np.ndarray:
        values = self.term.values
        is_centred = self.own_controls and not self.term.is_fixed
        return products(self.series.within_subjects(values) if is_centred else values, self.curves)

    @property
    def weights(self) -> np.ndarray:
        """(regressors,) in the test, summing to 1."""
        n_bumps = self.curves.shape[1] - 1
        by_curve = np.r_[_STEADY_WEIGHT, np.full(n_bumps, 1 - _STEADY_WEIGHT) / max(n_bumps, 1)]
        weights = np.outer(self.term.weights, by_curve).ravel()
        return weights / weights.sum()

    @cached_property
    def steady_nuisance(self) -> np.ndarray:
        return np.hstack([self.time_course, *(other.values for other in self.others)])

    @cached_property
    def nuisance(self) -> np.ndarray:
        """Time, the other covariates, and as far as they leave a test, their curves over time."""
        trend = self.series.trend(3)[:, 1:]
        curves = [products(other.values, trend) for other in self.others if other.has_curves]
        if 2 * sum(part.shape[1] for part in curves) > len(self.series):
            return self.steady_nuisance
        if curves and not self.term.is_fixed:
            curves = self._leaving_a_test(curves)
        return np.hstack([self.steady_nuisance, *curves])

    def nuisance_basis(self, extra: np.ndarray) -> np.ndarray:
        """(samples, rank), orthonormal once whitened, of the nuisance and any `extra` columns."""
        return self._basis_of(np.hstack([self.nuisance, extra])) if extra.size else self._own_basis

    @cached_property
    def _own_basis(self) -> np.ndarray:
        return self._basis_of(self.nuisance)

    def _basis_of(self, columns: np.ndarray) -> np.ndarray:
        return columns @ orthonormalising(self.whiten(columns))

    @property
    def exposure(self) -> np.ndarray:
        """(samples, main columns): the regressors of a steady effect."""
        return self.term.main * self.curves[:, :1]

    @cached_property
    def information(self) -> np.ndarray:
        """Each cluster's share of the exposure's variation that the nuisance leaves."""
        exposure = self.whiten(self.exposure)
        left = np.square(outside(exposure, self.whiten(self._own_basis))).sum(axis=1)
        shares = np.bincount(self.series.clusters, left) / max(np.square(exposure).sum(), ROUNDING)
        return np.where(shares > ROUNDING, shares, 0.0)

    def whiten(self, values: np.ndarray) -> np.ndarray:
        """(samples, columns) less part of their subject's mean, or all of it under own controls.

        This is the whitening for subjects whose intercepts vary as much as their samples do. It
        stands in for each response's own covariance wherever the design alone must decide.
        """
        if self.own_controls:
            return self.series.within_subjects(values)
        removed = 1 - 1 / np.sqrt(1 + self.series.lengths[self.series.subjects])
        return values - removed[:, None] * self.series.subject_means(values)

    def _leaving_a_test(self, curves: list[np.ndarray]) -> list[np.ndarray]:
        """The covariates' curves that each leave at least half of the exposure's variation.

        In a crossover, the sequence's curve over time is the treatment under another name.
        """
        steady = orthonormal(self.whiten(self.steady_nuisance))
        exposure = outside(self.whiten(self.exposure), steady)
        ends = np.cumsum([part.shape[1] for part in curves])
        own_parts = np.hsplit(outside(self.whiten(np.hstack(curves)), steady), ends[:-1])
        return [
            part
            for part, own in zip(curves, own_parts, strict=True)
            if 2 * np.square(residuals(exposure, own)).sum() >= np.square(exposure).sum()
        ]
