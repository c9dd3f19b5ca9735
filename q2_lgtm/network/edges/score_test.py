"""A score test with instruments, clustered.

Each cluster of rows, usually a subject, contributes its sum of instrument x residual. The test
asks only whether these contributions centre on zero, so it needs no model of their spread.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import orth
from scipy.special import betainc

from q2_lgtm.network.regression.design import orthogonal_to
from q2_lgtm.study.grouping import summing


@dataclass(frozen=True, eq=False)
class Instruments:
    """A lagged feature's instrument depends on its estimated self coefficient, whose error the
    test must count: where shocks are correlated, ignoring it triples the false rejections."""

    values: np.ndarray  # (columns, rows)
    slopes: np.ndarray  # (columns, rows) their derivatives in that coefficient
    errors: np.ndarray  # (columns, clusters) each cluster's share of that coefficient's error

    def __getitem__(self, columns: np.ndarray) -> "Instruments":
        return Instruments(self.values[columns], self.slopes[columns], self.errors[columns])

    def times(self, masks: np.ndarray) -> "Instruments":
        return Instruments(self.values * masks, self.slopes * masks, self.errors)


@dataclass(frozen=True, eq=False)
class Rows:
    """A block as the tests take it."""

    children: np.ndarray  # (children, rows)
    columns: np.ndarray  # (columns, rows)
    instruments: Instruments  # weighted
    weights: np.ndarray  # (children, rows)
    trend: np.ndarray  # (rows, functions of time), orthonormal
    clusters: np.ndarray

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
        """(children, tested, clusters) contributions of the instruments `tested`, allowing for the
        fit of the columns `given`; and (children, given, tested), how much of each instrument those
        explain. The arguments have a first axis of children, which `tested` may do without."""
        y, weighted = self.children[children], given * weights[:, None]
        inverse = np.linalg.pinv(inner(of_given.values, weighted))
        coefficients = inverse @ inner(of_given.values, (weights * y)[:, None])
        fit = np.einsum("bk,bkr->br", coefficients[:, :, 0], given)
        residuals = orthogonal_to(self.trend, weights * (y - fit))
        found, spent = (self._contributions(residuals, z) for z in (tested, of_given))
        explained = inverse.swapaxes(1, 2) @ inner(weighted, tested.values)
        return found - explained.swapaxes(1, 2) @ spent, explained

    def _contributions(self, residuals: np.ndarray, z: Instruments) -> np.ndarray:
        found = z.errors * inner(residuals[:, None], z.slopes).swapaxes(1, 2)
        if z.values.ndim == 2:
            for cluster, rows in self.members.items():
                found[:, :, cluster] += residuals.take(rows, 1) @ z.values.take(rows, 1).T
        elif z.values.size:
            starts = np.flatnonzero(np.diff(self.clusters, prepend=-1))
            runs = np.add.reduceat(z.values * residuals[:, None], starts, axis=2)
            total = summing(self.clusters[starts], found.shape[2])
            found += (total @ np.concatenate(runs).T).T.reshape(found.shape)
        return found


def inner(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """(children, left's series, right's series) sums over rows. Children may share `right`."""
    if right.ndim == 3:
        return left @ right.swapaxes(1, 2)
    n, k, n_rows = left.shape
    return (left.reshape(n * k, n_rows) @ right.T).reshape(n, k, len(right))


def chance(statistics: np.ndarray, n_tested: int, n_clusters: np.ndarray | float) -> np.ndarray:
    """Of a score statistic with uncentred variance: Student's or Hotelling's test of a mean."""
    spare = np.maximum(n_clusters - n_tested, 1e-9)
    return betainc(spare / 2, n_tested / 2, np.clip(1 - statistics / (spare + n_tested), 0, 1))


def joint_chance(scores: np.ndarray, n_clusters: float) -> float:
    """That (clusters, tested) contributions all centre on zero."""
    basis = orth(scores.astype(float), 1e-5)
    if not 0 < basis.shape[1] < n_clusters:
        return 1.0
    return float(chance(np.square(basis.sum(axis=0)).sum(), basis.shape[1], n_clusters))
