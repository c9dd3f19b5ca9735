"""Score tests of regressors against copies of them that are made up subject by subject.

With nuisance basis Q, residuals e and a regressor x, a copy x* scores

    z² = (x*ᵀe)² / (σ² (‖x*‖² − ‖Qᵀx*‖²))

The last term allows for the fit of the nuisance, without which small studies reject too often.
Each copy is a weighted sum of fixed pieces, one or a few to a subject, so all three terms come
from the pieces' own, and the cost of a draw doesn't grow with the number of samples.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from q2_lgtm.study.grouping import sum_by

Draw = Callable[[int], np.ndarray]  # count -> (count, regressors) statistics, or multipliers

_BATCH = 500
_ENOUGH_EXCEEDANCES = 200  # a p-value is then known to 7% of itself
_NEGLIGIBLE_LEVERAGE = 0.04
_POOLED_SUBJECTS = 5  # the pooled variance counts for this many subjects beside their own


@dataclass(frozen=True)
class NullFit:
    """Whitened responses regressed on the nuisance."""

    basis: np.ndarray  # (samples, rank), orthonormal
    residuals: np.ndarray  # (samples, responses), of variance 1, or 0 if nothing is left

    @classmethod
    def of(cls, responses: np.ndarray, nuisance: np.ndarray) -> "NullFit":
        basis = orthonormal(nuisance)
        residuals = responses - basis @ (basis.T @ responses)
        spread = np.sqrt(np.square(residuals).sum(axis=0) / max(len(basis) - basis.shape[1], 1))
        return cls(basis, residuals / np.where(spread > 1e-6, spread, np.inf))

    def leftover(self, regressors: np.ndarray) -> np.ndarray:
        return regressors - self.basis @ (self.basis.T @ regressors)

    def pieces(self, regressors: np.ndarray, owners: np.ndarray) -> "Pieces":
        """A piece for each of `owners`, which are sorted."""
        return Pieces(
            np.stack([sum_by(owners, self.residuals, column) for column in regressors.T], axis=1),
            np.stack([sum_by(owners, self.basis, column) for column in regressors.T], axis=1),
            sum_by(owners, regressors**2),
        )


@dataclass(frozen=True)
class Pieces:
    scores: np.ndarray  # (pieces, regressors, responses): xᵀe
    overlaps: np.ndarray  # (pieces, regressors, rank): Qᵀx
    norms: np.ndarray  # (pieces, regressors): ‖x‖²

    def squared_scores(
        self, multipliers: np.ndarray, own_variance: float = 0.0, exact: bool = True
    ) -> np.ndarray:
        """z² (copies, regressors, responses) for (copies, pieces) multipliers.

        `own_variance` is the weight in σ² of the pieces' own scatter, against the pooled 1. Unless
        `exact`, ‖Qᵀx*‖² is replaced by its mean over unrelated multipliers.
        """
        squares = multipliers**2
        norms = squares @ self.norms
        left = usual = norms - squares @ np.square(self.overlaps).sum(axis=2)
        if exact:
            left = norms - np.square(np.tensordot(multipliers, self.overlaps, 1)).sum(axis=2)
        left, usual = (
            np.where(part > 1e-8 * norms + 1e-12, part, np.inf) for part in (left, usual)
        )
        scatter = np.tensordot(squares, self.scores**2, 1) / usual[..., None]
        variance = own_variance * scatter + 1 - own_variance
        return np.tensordot(multipliers, self.scores, 1) ** 2 / (variance * left[..., None])

    @property
    def has_leverage(self) -> bool:
        """Whether ‖Qᵀx*‖² is large enough for its variation between copies to matter."""
        fitted = np.square(self.overlaps).sum(axis=(0, 2))
        return bool((fitted > _NEGLIGIBLE_LEVERAGE * self.norms.sum(axis=0)).any())


def own_variance_weight(information: np.ndarray) -> float:
    """The more subjects inform a score, the more their own scatter is trusted.

    Groups that differ only in spread then aren't taken to differ in level.
    """
    count = information.sum() ** 2 / max(np.square(information).sum(), 1e-300)  # Kish's
    return count / (count + _POOLED_SUBJECTS)


def monte_carlo_p_values(observed: np.ndarray, draw: Draw, most_draws: int) -> np.ndarray:
    """The chance of each statistic or a larger one. Draws stop once all are known well enough."""
    threshold = observed - 1e-9 * (1 + np.abs(observed))  # ties count, whatever the rounding
    exceedances, n_draws = np.zeros(len(observed)), 0
    while n_draws < most_draws and exceedances.min() < _ENOUGH_EXCEEDANCES:
        exceedances += (draw(_BATCH) >= threshold).sum(axis=0)
        n_draws += _BATCH
    return (exceedances + 1) / (n_draws + 1)


def orthonormal(columns: np.ndarray) -> np.ndarray:
    """A basis of the span of columns that may repeat one another."""
    gram = columns.T @ columns
    norms = np.sqrt(np.diag(gram))
    scale = 1 / np.where(norms > 1e-9, norms, np.inf)
    values, vectors = np.linalg.eigh(gram * np.outer(scale, scale))
    kept = values > 1e-9
    return columns @ (scale[:, None] * vectors[:, kept] / np.sqrt(values[kept]))
