"""The posterior mode of the additive GP's weights, given each sample's topic shares.

The shares y have the multinomial quasi-likelihood Σ y log softmax(f) / dispersion, which is the
alignment term of Eq. 5 with the topics held fixed. It is concave, so Newton's method suits it
far better than the stochastic steps of training. Weights are (topics, weights), as in AdditiveGP.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack
from scipy.sparse import csr_matrix

from q2_lgtm.topics.gp.components import Design
from q2_lgtm.topics.gp.mixing import softmax

# Step lengths come from a quadratic model, which fails once a share changes some twentyfold.
_MAX_LOGIT_STEP = 3.0
# For refits that start at the whole study's mode: they stop about 0.3 posterior standard
# deviations from their own, summed over all weights.
REFIT_TOLERANCE = 0.1


class DesignOperator:
    """Products with the design matrix, which is never formed. Subjects' samples are adjacent."""

    def __init__(self, design: Design) -> None:
        self.shared, self.strata, self.subjects = design.shared, design.strata, design.subjects
        self.per_subject = np.ascontiguousarray(design.per_subject.T)  # (its weights, samples)
        self.n_shared, self.subject_width = design.shared.shape[1], design.per_subject.shape[1]
        self._subject_starts = np.flatnonzero(np.diff(design.subjects, prepend=-1))
        self._subject_sizes = np.bincount(design.subjects)

    def logits(self, weights: np.ndarray) -> np.ndarray:
        """(topics, samples) from (topics, weights)."""
        logits = (weights[:, : self.n_shared] @ self.shared.T).take(self.strata, axis=1)
        for place, column in enumerate(self.per_subject, self.n_shared):
            effects = weights[:, place :: self.subject_width].repeat(self._subject_sizes, axis=1)
            effects *= column
            logits += effects
        return logits

    def grad_weights(self, grad_logits: np.ndarray) -> np.ndarray:
        """(topics, weights) from (topics, samples): the transpose of `logits`."""
        grad_subjects = self.sum_by_subject(grad_logits[:, None] * self.per_subject).swapaxes(1, 2)
        grad_shared = self.sum_by_stratum(grad_logits) @ self.shared
        return np.hstack([grad_shared, grad_subjects.reshape(len(grad_logits), -1)])

    def sum_by_subject(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self._subject_starts, axis=-1)

    def sum_by_stratum(self, values: np.ndarray) -> np.ndarray:
        return np.array([np.bincount(self.strata, row) for row in values])

    def cross_products(self, sample_weights: np.ndarray) -> np.ndarray:
        """ZᵀWX as (subjects, a subject's weights, shared weights), for the subjects' columns Z,
        the shared columns X, and W = diag(`sample_weights`)."""
        # A sparse row for each subject's column, with an entry at the stratum of each sample.
        values = (sample_weights * self.per_subject).ravel()
        row_starts = np.append(0, np.tile(self._subject_sizes, self.subject_width).cumsum())
        by_stratum = csr_matrix((values, np.tile(self.strata, self.subject_width), row_starts))
        products = (by_stratum @ self.shared).reshape(self.subject_width, -1, self.n_shared)
        return np.ascontiguousarray(products.swapaxes(0, 1))


@dataclass(frozen=True)
class Objective:
    """What defines the negative log posterior: weighted shares, and a Gaussian prior."""

    shares: np.ndarray  # (topics, samples)
    sample_weights: np.ndarray | float  # divided by the dispersion
    prior_precision: np.ndarray  # (weights,)
    prior_mean: np.ndarray | float = 0.0


class InverseHessian:
    """The inverse of each topic's block of the objective's Hessian, at the shares `fitted`.

    The subjects' weights are eliminated by a Schur complement, as in a mixed model's equations, so
    nothing here grows with the square of the number of subjects.
    """

    def __init__(self, operator: DesignOperator, objective: Objective, fitted: np.ndarray) -> None:
        n_topics, n_shared, width = len(fitted), operator.n_shared, operator.subject_width
        # Shares move in one dimension fewer than there are topics; the factor allows for that.
        information = objective.sample_weights * fitted * (1 - fitted) * n_topics / (n_topics - 1)
        shared_precision, subject_precision = np.split(objective.prior_precision, [n_shared])
        products = operator.per_subject[:, None] * operator.per_subject
        blocks = np.moveaxis(operator.sum_by_subject(information[:, None, None] * products), 3, 1)
        blocks += subject_precision.reshape(-1, width, 1) * np.eye(width)
        # Dividing is far quicker than inverting thousands of 1 x 1 matrices.
        self._subject_inverse = 1 / blocks if width == 1 else np.linalg.inv(blocks)
        self._schur_inverse = np.empty((n_topics, n_shared, n_shared))
        # The regression of the shared columns on each subject's own.
        self._regression = np.empty((n_topics, len(subject_precision), n_shared))
        for topic, root in enumerate(np.sqrt(operator.sum_by_stratum(information))):
            cross = operator.cross_products(information[topic])
            self._regression[topic] = (self._subject_inverse[topic] @ cross).reshape(-1, n_shared)
            weighted = operator.shared * root[:, None]
            schur = weighted.T @ weighted - cross.reshape(-1, n_shared).T @ self._regression[topic]
            schur.flat[:: n_shared + 1] += shared_precision
            root_inverse, _ = lapack.dtrtri(np.linalg.cholesky(schur), lower=True)
            self._schur_inverse[topic] = root_inverse.T @ root_inverse

    def times(self, gradient: np.ndarray) -> np.ndarray:
        """(topics, weights): Newton's step for this gradient, without its minus sign."""
        n_shared = self._schur_inverse.shape[1]
        grad_shared, grad_subjects = np.split(gradient[:, :, None], [n_shared], axis=1)
        grad_reduced = grad_shared - self._regression.swapaxes(1, 2) @ grad_subjects
        shared = self._schur_inverse @ grad_reduced
        by_subject = grad_subjects.reshape(*self._subject_inverse.shape[:2], 1, -1)
        subjects = (self._subject_inverse * by_subject).sum(3).reshape(grad_subjects.shape)
        step = np.hstack([shared, subjects - self._regression @ shared])[:, :, 0]
        # The softmax ignores what topics have in common, so the prior holds that at zero.
        return step - step.mean(axis=0)

    def variances(self) -> np.ndarray:
        """(topics, weights): the diagonal, which is the Laplace approximation's variances."""
        shared = np.einsum("lkk->lk", self._schur_inverse)
        given_shared = np.einsum("lsqq->lsq", self._subject_inverse).reshape(len(shared), -1)
        from_shared = np.einsum(
            "lwk,lwk->lw", self._regression @ self._schur_inverse, self._regression
        )
        return np.hstack([shared, given_shared + from_shared])


def posterior_mode(
    operator: DesignOperator,
    objective: Objective,
    preconditioner: InverseHessian,
    start: np.ndarray,
    max_steps: int,
    tolerance: float,
) -> np.ndarray:
    """The (topics, weights) that posterior_mode the objective, searched for from `start`.

    The method is preconditioned nonlinear conjugate gradients, with Polak-Ribière directions
    (Nocedal and Wright 2006, section 5.2) and one Newton step along each. It stops when the squared
    Newton decrement, about twice what is left to gain, is under `tolerance`.
    """
    weights, logits = start, operator.logits(start)
    direction, last_newton, last_decrement = np.zeros_like(start), np.zeros_like(start), np.inf
    for _ in range(max_steps):
        fitted = softmax(logits)
        grad_logits = objective.sample_weights * (fitted - objective.shares)
        gradient = operator.grad_weights(grad_logits)
        gradient += objective.prior_precision * (weights - objective.prior_mean)
        newton = preconditioner.times(gradient)
        decrement = np.vdot(gradient, newton)
        if decrement < tolerance:
            break
        direction *= max(0, (decrement - np.vdot(gradient, last_newton)) / last_decrement)
        direction -= newton
        last_newton, last_decrement = newton, decrement

        logit_change = operator.logits(direction)
        weighted_change = fitted * logit_change
        variance = (weighted_change * logit_change).sum(axis=0) - weighted_change.sum(axis=0) ** 2
        curvature = np.sum(objective.sample_weights * variance)
        curvature += np.vdot(direction, objective.prior_precision * direction)
        longest = _MAX_LOGIT_STEP / max(np.abs(logit_change).max(), 1e-12)
        length = np.clip(-np.vdot(gradient, direction) / curvature, -longest, longest)
        weights = weights + length * direction
        logits += length * logit_change
    return weights
