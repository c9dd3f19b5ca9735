"""A cluster-robust score test of one coefficient, with instruments.

The target is regressed on its other parents, without the edge. Each cluster of rows, usually a
subject, then has a score: its sum of instrument x residual, where the instrument is the source with
the bias adjustment of `regression/bias_correction.py`. With no edge, these per-cluster scores are
independent and centre on zero. A t test of their mean gives the p-value, so no model of their
spread is needed. This is a generalised score test (Boos 1992).

The tests of covariates in `evidence/` also sum scores by subject, but take their null distribution
from permutations or sign flips. Both stay, because neither can do the other's job. There, a few
covariates are tested, often on few subjects, and the design says what is exchangeable. Here, a
lagged source is itself an outcome of the series, and its instrument is made from the fitted
innovations, so each permutation would need a refit. And thousands of candidates need p-values far
below one over any affordable number of permutations. The price is that these p-values are
approximate: docs/validation-network.md measures their error rates.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import orth
from scipy.special import betainc

from q2_lgtm.network.regression.design import orthogonal_to
from q2_lgtm.study.grouping import summing

_RANK_TOLERANCE = 1e-5  # scores are kept as float32, so smaller singular values are rounding


@dataclass(frozen=True, eq=False)
class Instruments:
    """A lagged feature's instrument depends on its estimated self coefficient, whose error the
    test must count: where innovations are correlated, ignoring it triples the false rejections."""

    values: np.ndarray  # (columns, rows)
    slopes: np.ndarray  # (columns, rows) their derivatives in that coefficient
    influence: np.ndarray  # (columns, clusters) each cluster's share of that coefficient's error

    def __getitem__(self, columns: np.ndarray) -> "Instruments":
        return Instruments(self.values[columns], self.slopes[columns], self.influence[columns])

    def times(self, masks: np.ndarray) -> "Instruments":
        return Instruments(self.values * masks, self.slopes * masks, self.influence)


@dataclass(frozen=True, eq=False)
class ScoreTest:
    """The data of the tests that share one set of rows."""

    children: np.ndarray  # (children, rows)
    columns: np.ndarray  # (columns, rows)
    instruments: Instruments  # weighted
    weights: np.ndarray  # (children, rows)
    trend: np.ndarray  # (rows, functions of time), orthonormal
    clusters: np.ndarray  # (rows,)

    @cached_property
    def members(self) -> dict[int, np.ndarray]:
        """The rows of each cluster that has any."""
        order = self.clusters.argsort(kind="stable")
        present, starts = np.unique(self.clusters[order], return_index=True)
        return dict(zip(present.tolist(), np.split(order, starts[1:]), strict=False))

    def scores(
        self,
        children: np.ndarray,
        weights: np.ndarray,
        given: np.ndarray,
        of_given: Instruments,
        tested: Instruments,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Per-cluster scores of the instruments `tested`, for each of some children.

        Each child is fitted on the columns `given` by instrumental variables, with the instruments
        `of_given` and the (children, rows) `weights`. These arguments have a first axis of
        children, which `tested` may do without.

        Returns the (children, tested, clusters) scores, less the part that is due to that fit; and
        the (children, given, tested) coefficients by which that part was taken off.
        """
        y, weighted = self.children[children], given * weights[:, None]
        inverse = np.linalg.pinv(inner(of_given.values, weighted))
        coefficients = inverse @ inner(of_given.values, (weights * y)[:, None])
        fit = np.einsum("bk,bkr->br", coefficients[:, :, 0], given)
        residuals = orthogonal_to(self.trend, weights * (y - fit))
        scores = self._cluster_scores(residuals, tested)
        nuisance_scores = self._cluster_scores(residuals, of_given)
        explained = inverse.swapaxes(1, 2) @ inner(weighted, tested.values)
        return scores - explained.swapaxes(1, 2) @ nuisance_scores, explained

    def _cluster_scores(self, residuals: np.ndarray, z: Instruments) -> np.ndarray:
        """(children, instruments, clusters) sums of instrument x residual, each with its
        cluster's influence through the estimated self coefficient."""
        scores = z.influence * inner(residuals[:, None], z.slopes).swapaxes(1, 2)
        if z.values.ndim == 2:  # the children share their instruments
            for cluster, rows in self.members.items():
                scores[:, :, cluster] += residuals.take(rows, 1) @ z.values.take(rows, 1).T
        elif z.values.size:
            starts = np.flatnonzero(np.diff(self.clusters, prepend=-1))
            runs = np.add.reduceat(z.values * residuals[:, None], starts, axis=2)
            total = summing(self.clusters[starts], scores.shape[2])
            scores += (total @ np.concatenate(runs).T).T.reshape(scores.shape)
        return scores


def inner(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """(children, left's series, right's series) sums over rows. Children may share `right`."""
    if right.ndim == 3:
        return left @ right.swapaxes(1, 2)
    n, k, n_rows = left.shape
    return (left.reshape(n * k, n_rows) @ right.T).reshape(n, k, len(right))


def hotelling_p_values(
    statistics: np.ndarray, n_tested: int, n_clusters: np.ndarray | float, n_fitted: int = 0
) -> np.ndarray:
    """P-values of Hotelling's T² test that per-cluster scores have a mean of zero.

    With the (clusters, tested) scores U and their sums s, a statistic is sᵀ(UᵀU)⁻¹s. Over the
    number of clusters n, it has a Beta(k / 2, (n − k) / 2) distribution for k = `n_tested` columns
    of normal scores. For one column this is Student's two-sided t test, with n − 1 degrees of
    freedom. Each of `n_fitted` means that were estimated from the clusters takes one more.
    """
    degrees_of_freedom = np.maximum(n_clusters - n_tested - n_fitted, 1e-9)
    unexplained = np.clip(1 - statistics / np.maximum(n_clusters, n_tested), 0, 1)
    p_values = betainc(degrees_of_freedom / 2, n_tested / 2, unexplained)
    return np.where(degrees_of_freedom < 1, 1.0, p_values)


def joint_p_value(scores: np.ndarray, n_clusters: float, n_fitted: int = 0) -> float:
    """The p-value that (clusters, tested) scores all centre on zero, as for the levels of a
    categorical source. It is 1 if there are too few clusters to tell."""
    basis = orth(scores.astype(float), _RANK_TOLERANCE)
    if not 0 < basis.shape[1] < n_clusters:
        return 1.0
    statistic = np.square(basis.sum(axis=0)).sum()
    return float(hotelling_p_values(statistic, basis.shape[1], n_clusters, n_fitted))
