"""Three ways to make up regressors like the real ones while keeping subjects whole.

Each gives a p-value for all responses together, and then one for each response.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from q2_lgtm.evidence.randomisation import (
    NullFit,
    Pieces,
    monte_carlo_p_values,
    own_variance_weight,
)

MOST_SHIFTS = 200
_SHARPNESS = 0.15


@dataclass(frozen=True)
class ClusteredTest:
    """Regressors come whitened, as (samples, regressors), with rows sorted by subject."""

    fit: NullFit
    subjects: np.ndarray  # (samples,) counting from 0 without gaps
    weights: np.ndarray  # (regressors,) in the statistic
    seed: int
    most_draws: int

    def flip_signs(self, regressors: np.ndarray) -> np.ndarray:
        """Each subject's part of the regressors, less what the nuisance explains, flips sign."""
        leftover = self.fit.leftover(regressors)
        leftover[:, np.square(leftover).sum(0) <= 1e-8 * np.square(regressors).sum(0)] = 0
        pieces = self.fit.pieces(leftover, self.subjects)
        own_variance, exact = own_variance_weight(pieces.norms.sum(axis=1)), pieces.has_leverage
        n_subjects, rng = len(pieces.norms), np.random.default_rng(self.seed)
        return self._p_values(
            pieces.squared_scores(np.ones((1, n_subjects)), own_variance),
            lambda count: pieces.squared_scores(
                rng.choice([-1.0, 1.0], (count, n_subjects)), own_variance, exact
            ),
        )

    def permute(self, values: np.ndarray, fixed: np.ndarray, curves: np.ndarray) -> np.ndarray:
        """Subjects trade their (subjects, columns) `values`, which multiply `curves`.

        `fixed` is an orthonormal basis of the nuisance that is constant within subjects. It has
        been taken out of `values`, and is taken out of each copy.
        """
        pieces, rng = self.fit.pieces(curves, self.subjects), np.random.default_rng(self.seed)

        def leftover(copies: np.ndarray) -> np.ndarray:
            return copies - copies @ fixed @ fixed.T

        own_variances = [own_variance_weight(column**2) for column in values.T]

        def squared_scores(orders: np.ndarray, exact: bool) -> np.ndarray:
            return np.hstack(
                [
                    pieces.squared_scores(leftover(column[orders]), own_variance, exact)
                    for column, own_variance in zip(values.T, own_variances, strict=True)
                ]
            )

        order, exact = np.arange(len(values))[None], pieces.has_leverage
        return self._p_values(
            squared_scores(order, True),
            lambda count: squared_scores(rng.permuted(order.repeat(count, 0), axis=1), exact),
        )

    def shift(self, shifted: Callable[[float], np.ndarray], n_shifts: int) -> np.ndarray:
        """Regressors slide round each subject's own series, by the fraction given to `shifted`."""
        each = [
            self.fit.pieces(shifted(step / n_shifts), self.subjects) for step in range(n_shifts)
        ]
        moves = np.any([part.norms.any(axis=1) for part in each], axis=0)
        pieces = Pieces(
            np.concatenate([part.scores[moves] for part in each]),
            np.concatenate([part.overlaps[moves] for part in each]),
            np.concatenate([part.norms[moves] for part in each]),
        )
        rng = np.random.default_rng(self.seed)

        def squared_scores(steps: np.ndarray) -> np.ndarray:
            chosen = steps[:, None, :] == np.arange(n_shifts)[:, None]
            return pieces.squared_scores(chosen.reshape(len(steps), -1).astype(float))

        if moves.sum() == 1:  # few enough copies to list
            statistics = self._statistics(squared_scores(np.arange(n_shifts)[:, None]))
            return (statistics >= statistics[0] - 1e-9).mean(axis=0)
        return self._p_values(
            squared_scores(np.zeros((1, moves.sum()), int)),
            lambda count: squared_scores(rng.integers(n_shifts, size=(count, moves.sum()))),
        )

    def _p_values(self, observed: np.ndarray, draw: Callable[[int], np.ndarray]) -> np.ndarray:
        return monte_carlo_p_values(
            self._statistics(observed)[0],
            lambda count: self._statistics(draw(count)),
            self.most_draws,
        )

    def _statistics(self, squared_scores: np.ndarray) -> np.ndarray:
        """(copies, 1 + responses). The first lies between the sum and the largest of the rest,
        so it finds an effect on one response as well as an effect on many."""
        each = np.tensordot(squared_scores, self.weights / np.linalg.norm(self.weights), (1, 0))
        return np.column_stack([np.logaddexp.reduce(_SHARPNESS * each, axis=1), each])


def resemblance_p_values(
    early: np.ndarray, late: np.ndarray, seed: int, most_draws: int
) -> np.ndarray:
    """Whether (subjects, responses) `early` values are more like their own subject's `late` values
    than like another's."""
    early, late = (
        (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-12) for values in (early, late)
    )
    order, rng = np.arange(len(early))[None], np.random.default_rng(seed)

    def statistics(orders: np.ndarray) -> np.ndarray:
        each = np.column_stack([b[orders] @ a for a, b in zip(early.T, late.T, strict=True)])
        return np.column_stack([each.sum(axis=1), each])

    return monte_carlo_p_values(
        statistics(order)[0],
        lambda count: statistics(rng.permuted(order.repeat(count, 0), axis=1)),
        most_draws,
    )


def arrangements(values: np.ndarray) -> float:
    """How many ways of dealing (subjects, columns) values give different statistics."""
    _, sizes = np.unique(values.round(9), axis=0, return_counts=True)
    ways = gammaln(len(values) + 1) - gammaln(sizes + 1).sum()
    # Groups of one size can swap names, and a scale can run backwards.
    is_groups = values.shape[1] >= len(sizes) - 1
    alike = gammaln(np.bincount(sizes) + 1).sum() if is_groups else np.log(2)
    return float(np.exp(min(ways - alike, 50.0)).round())
