"""The size of an effect, from each response's own data, with a jackknife interval.

Least squares under the comparison's design gives each sample a weight, the same for every response.
Samples of one sign of weight form a cell, so the estimate is a contrast of weighted cell means:
in the simplest design, the level's mean less the reference's. The same contrast of the means' logs
is the log fold change. It needs no iterations, so it can't fail to converge, and zeros count as
zeros. Intervals leave out one cluster at a time (Quenouille 1956), with Student's t.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from q2_lgtm.evidence.comparison import Comparison
from q2_lgtm.evidence.levels import Pair
from q2_lgtm.evidence.linear_algebra import ROUNDING, orthonormal, outside
from q2_lgtm.evidence.series import Series, without_gaps
from q2_lgtm.results.conventions import COVERAGE, Test
from q2_lgtm.study.grouping import summing

_END_ITERATIONS = 4  # each at least halves the distance to the solution, for any useful interval


class Estimate(NamedTuple):
    """Each is (responses,), and NaN where the design doesn't give it."""

    value: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


@dataclass(frozen=True, eq=False)
class _Regression:
    rows: np.ndarray  # positions in the study
    series: Series
    exposure: np.ndarray  # (rows,)
    nuisance: np.ndarray  # (rows, columns)
    strata: np.ndarray  # (rows,) groups whose samples never share a cell
    own_controls: bool

    def centred(self, values: np.ndarray) -> np.ndarray:
        """Less the intercepts: each subject's under own controls, or else the common one."""
        means = self.series.subject_means(values) if self.own_controls else values.mean(axis=0)
        return values - means


class Contrast:
    """One pair's level against its reference, in all of a comparison's samples or some."""

    def __init__(self, comparison: Comparison, pair: Pair, among: np.ndarray | None = None) -> None:
        """`among` is a mask of the study's samples."""
        self._regression = regression = _regression(comparison, pair, among)
        self.at_level = pair.at_level[regression.rows]
        self.rows, clusters = regression.rows, regression.series.clusters
        exposure = regression.centred(regression.exposure[:, None])
        nuisance = orthonormal(regression.centred(regression.nuisance))
        left = outside(exposure, nuisance)[:, 0]
        left[np.abs(left) < np.sqrt(ROUNDING) * np.abs(left).max()] = 0
        self.is_estimable = bool(left.any())
        if not self.is_estimable:
            return
        self._basis = np.column_stack([nuisance, left / np.linalg.norm(left)])
        weights = left / (left @ left)
        cells = without_gaps(2 * regression.strata + (weights > 0))
        n_cells, n_clusters = cells.max() + 1, clusters.max() + 1
        self._cell_weights = np.bincount(cells, weights)
        shares = np.divide(
            weights, self._cell_weights[cells], out=np.zeros(len(cells)), where=weights != 0
        )
        # Its product with values is each cluster's part of each cell's mean.
        self._by_cluster = summing(cells * n_clusters + clusters, n_cells * n_clusters, shares)
        self._cluster_shares = (self._by_cluster @ np.ones(len(cells))).reshape(n_cells, -1, 1)
        self._factor = _interval_factor(clusters, weights)

    def difference(self, values: np.ndarray) -> Estimate:
        """Of the means of (rows, responses) values."""
        if not self.is_estimable:
            return _unknown(values)
        estimate = self._cell_weights @ self._parts(values).sum(axis=1)
        errors = self._regression.centred(values)
        errors -= self._basis @ (self._basis.T @ errors)
        return self._with_interval(estimate, self._left_out(self._parts(errors)))

    def abundance_difference(self, values: np.ndarray) -> Estimate:
        """As `difference`, for values whose spread grows in proportion to their mean.

        Two means that are further apart then have a noisier difference. So, as in Wilson's
        interval, the far end takes the standard error that would hold if it were the truth.
        """
        estimate = self.difference(values)
        if not self.is_estimable:
            return estimate
        both_means = np.abs(self._cell_weights) @ self._parts(values).sum(axis=1) + 1e-300

        def spread(difference: np.ndarray) -> np.ndarray:
            return np.hypot(1, np.minimum(np.abs(difference), both_means) / both_means)

        ends = np.array([estimate.lower, estimate.upper])
        margins, own = ends - estimate.value, spread(estimate.value)
        for _ in range(_END_ITERATIONS):
            ends = estimate.value + margins * np.maximum(spread(ends) / own, 1)
        return Estimate(estimate.value, *ends)

    def log2_ratio(self, values: np.ndarray) -> Estimate:
        """Of the means of (rows, responses) values, none of them negative."""
        if not self.is_estimable:
            return _unknown(values)
        # As in Haldane's correction, each cell gains a little of a typical non-zero value. That of
        # the lower side is taken, so that the higher can't swamp it.
        typical = np.array([_typical(values[side]) for side in (self.at_level, ~self.at_level)])
        floor = np.nan_to_num(np.fmin(*typical), nan=1.0) / len(values)
        parts = self._parts(values)
        estimate = self._cell_weights @ np.log2(parts.sum(axis=1) + floor)
        replicates = np.log2(self._left_out(parts).clip(min=0) + floor)
        _, *ends = self._with_interval(estimate, replicates)
        # A side with nothing but zeros puts no bound on the ratio.
        return Estimate(estimate, *np.where(np.isnan(typical).any(axis=0), np.nan, ends))

    def _parts(self, values: np.ndarray) -> np.ndarray:
        """(cells, clusters, responses)"""
        return (self._by_cluster @ values).reshape(*self._cluster_shares.shape[:2], -1)

    def _left_out(self, parts: np.ndarray) -> np.ndarray:
        """Each cell's mean without each cluster. A cell that is all one cluster's keeps its own."""
        means, rest = parts.sum(axis=1, keepdims=True), 1 - self._cluster_shares
        is_left = rest > np.sqrt(ROUNDING)
        return (means - parts * is_left) / np.where(is_left, rest, 1)

    def _with_interval(self, estimate: np.ndarray, cell_replicates: np.ndarray) -> Estimate:
        replicates = np.tensordot(self._cell_weights, cell_replicates, 1)
        margin = self._factor * np.linalg.norm(replicates - replicates.mean(axis=0), axis=0)
        return Estimate(estimate, estimate - margin, estimate + margin)


def _regression(comparison: Comparison, pair: Pair, among: np.ndarray | None) -> _Regression:
    kept = np.ones(len(comparison.rows), bool) if among is None else among[comparison.rows]
    rows, series = comparison.rows[kept], comparison.series.subset(kept)
    exposure, nuisance = pair.exposure[rows], comparison.steady_nuisance[kept]
    strata = np.zeros(len(rows), int)
    if pair.modifier is not None:  # a difference of differences
        exposure, strata = exposure * pair.modifier[rows], (pair.modifier[rows] > 0.5).astype(int)
    if comparison.own_controls and comparison.term.is_fixed:  # the change after baseline
        strata = 2 * strata + pair.at_level[rows]
    elif (
        comparison.own_controls and pair.modifier is None
    ):  # subjects who never change show what time did
        strata = series.subject_means(np.abs(series.within_subjects(exposure[:, None])))[:, 0] > 0
    if comparison.test == Test.SCHEDULE_SHIFT:
        others = [other.values[kept] for other in comparison.others]
        nuisance = np.hstack([_trend_of_unexposed(series, pair.at_level[rows]), *others])
    exposure = exposure * comparison.curves[kept, 0]
    return _Regression(rows, series, exposure, nuisance, strata, comparison.own_controls)


def _trend_of_unexposed(series: Series, is_exposed: np.ndarray) -> np.ndarray:
    """With nobody unexposed, time is left a straight line through the samples before and after."""
    exposed, unexposed = series.times[is_exposed], series.times[~is_exposed]
    if not (
        len(exposed) and (unexposed < exposed.min()).any() and (unexposed > exposed.max()).any()
    ):
        return np.zeros((len(series), 0))
    return np.where(is_exposed, series.progress[is_exposed].mean(), series.progress)[:, None]


def _interval_factor(clusters: np.ndarray, weights: np.ndarray) -> float:
    """What turns the root sum of squares of the jackknife's replicates into half an interval.

    NaN if either side of the contrast rests on one cluster.
    """
    for side in (weights > 0, weights < 0):
        if np.count_nonzero(np.bincount(clusters[side])) < 2:
            return np.nan
    # Satterthwaite's degrees of freedom, had every cluster the same variance.
    influence = np.bincount(clusters, np.abs(weights)) ** 2
    n_effective = influence.sum() ** 2 / np.square(influence).sum()
    degrees_of_freedom = max(n_effective - 1, 1)
    n_clusters = np.count_nonzero(influence)
    return stdtrit(degrees_of_freedom, (1 + COVERAGE) / 2) * np.sqrt(1 - 1 / n_clusters)


def _typical(values: np.ndarray) -> np.ndarray:
    """The geometric mean of each column's non-zero values, or NaN if it has none."""
    is_present = values > 0
    logs = np.log(values + ~is_present).sum(axis=0)
    counts = is_present.sum(axis=0)
    return np.where(counts > 0, np.exp(logs / counts.clip(min=1)), np.nan)


def _unknown(values: np.ndarray) -> Estimate:
    return Estimate(*np.full((3, values.shape[1]), np.nan))
