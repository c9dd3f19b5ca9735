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

_MAX_LOGIT_STEP = 3.0


class Predictor:
    """The linear map from weights to logits, (topics, samples). Subjects' samples are adjacent."""

    def __init__(self, design: Design) -> None:
        self.shared, self.strata, self.subjects = design.shared, design.strata, design.subjects
        self.personal = np.ascontiguousarray(design.personal.T)  # (a subject's weights, samples)
        self.n_shared, self.subject_width = design.shared.shape[1], design.personal.shape[1]
        self._subject_starts = np.flatnonzero(np.diff(design.subjects, prepend=-1))
        self._subject_sizes = np.bincount(design.subjects)
        starts = np.append(self._subject_starts, len(self.strata))
        self._subject_by_stratum = csr_matrix((np.ones(len(self.strata)), self.strata, starts))

    def logits(self, weights: np.ndarray) -> np.ndarray:
        logits = (weights[:, : self.n_shared] @ self.shared.T).take(self.strata, axis=1)
        for place, column in enumerate(self.personal, self.n_shared):
            effects = weights[:, place :: self.subject_width].repeat(self._subject_sizes, axis=1)
            effects *= column
            logits += effects
        return logits

    def gradient(self, by_logit: np.ndarray) -> np.ndarray:
        personal = self.sum_by_subject(by_logit[:, None] * self.personal).swapaxes(1, 2)
        shared = self.sum_by_stratum(by_logit) @ self.shared
        return np.hstack([shared, personal.reshape(len(by_logit), -1)])

    def sum_by_subject(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self._subject_starts, axis=-1)

    def sum_by_stratum(self, values: np.ndarray) -> np.ndarray:
        return np.array([np.bincount(self.strata, row) for row in values])

    def cross_products(self, information: np.ndarray) -> np.ndarray:
        """(subjects, a subject's weights, shared weights), summed over weighted samples."""
        products = np.empty((len(self._subject_starts), self.subject_width, self.n_shared))
        for place, column in enumerate(self.personal):
            self._subject_by_stratum.data = information * column
            products[:, place] = self._subject_by_stratum @ self.shared
        return products


@dataclass(frozen=True)
class Objective:
    shares: np.ndarray  # (topics, samples)
    sample_weights: np.ndarray | float  # over the dispersion
    prior_precision: np.ndarray  # (weights,)
    prior_mean: np.ndarray | float = 0.0


class Curvature:
    """The inverse Hessian within each topic, with the subjects' blocks eliminated.

    Nothing here grows with the square of the number of subjects.
    """

    def __init__(self, predictor: Predictor, objective: Objective, fitted: np.ndarray) -> None:
        n_topics, n_shared, width = len(fitted), predictor.n_shared, predictor.subject_width
        # Shares move in one dimension fewer than there are topics; the factor allows for that.
        information = objective.sample_weights * fitted * (1 - fitted) * n_topics / (n_topics - 1)
        shared_precision, personal_precision = np.split(objective.prior_precision, [n_shared])
        products = predictor.personal[:, None] * predictor.personal
        blocks = np.moveaxis(predictor.sum_by_subject(information[:, None, None] * products), 3, 1)
        blocks += personal_precision.reshape(-1, width, 1) * np.eye(width)
        self._personal = 1 / blocks if width == 1 else np.linalg.inv(blocks)
        self._shared = np.empty((n_topics, n_shared, n_shared))
        # How far each subject's weights give way when a shared weight moves.
        self._yielding = np.empty((n_topics, len(personal_precision), n_shared))
        for topic, root in enumerate(np.sqrt(predictor.sum_by_stratum(information))):
            cross = predictor.cross_products(information[topic])
            self._yielding[topic] = (self._personal[topic] @ cross).reshape(-1, n_shared)
            rooted = predictor.shared * root[:, None]
            schur = rooted.T @ rooted - cross.reshape(-1, n_shared).T @ self._yielding[topic]
            schur.flat[:: n_shared + 1] += shared_precision
            root_inverse, _ = lapack.dtrtri(np.linalg.cholesky(schur), lower=True)
            self._shared[topic] = root_inverse.T @ root_inverse

    def solve(self, gradient: np.ndarray) -> np.ndarray:
        shared, personal = np.split(gradient[:, :, None], [self._shared.shape[1]], axis=1)
        shared = self._shared @ (shared - self._yielding.swapaxes(1, 2) @ personal)
        by_subject = personal.reshape(*self._personal.shape[:2], 1, -1)
        personal = (self._personal * by_subject).sum(3).reshape(personal.shape)
        step = np.hstack([shared, personal - self._yielding @ shared])[:, :, 0]
        # The softmax ignores what topics have in common, so the prior holds that at zero.
        return step - step.mean(axis=0)

    def variances(self) -> np.ndarray:
        """Of each weight under the Laplace approximation."""
        personal = np.einsum("lsqq->lsq", self._personal).reshape(len(self._personal), -1)
        inherited = np.einsum("lwk,lwk->lw", self._yielding @ self._shared, self._yielding)
        return np.hstack([np.einsum("lkk->lk", self._shared), personal + inherited])


def minimise(
    predictor: Predictor,
    objective: Objective,
    curvature: Curvature,
    weights: np.ndarray,
    max_steps: int,
    tolerance: float,
) -> np.ndarray:
    """Conjugate gradients preconditioned by `curvature`, until a step gains under `tolerance`."""
    logits = predictor.logits(weights)
    direction, last_newton, last_gain = np.zeros_like(weights), np.zeros_like(weights), np.inf
    for _ in range(max_steps):
        fitted = softmax(logits)
        gradient = predictor.gradient(objective.sample_weights * (fitted - objective.shares))
        gradient += objective.prior_precision * (weights - objective.prior_mean)
        newton = curvature.solve(gradient)
        gain = np.vdot(gradient, newton)
        if gain < tolerance:
            break
        direction *= max(0, (gain - np.vdot(gradient, last_newton)) / last_gain)  # Polak-Ribière
        direction -= newton
        last_newton, last_gain = newton, gain
        change = predictor.logits(direction)
        moved = fitted * change
        spread = (moved * change).sum(axis=0) - moved.sum(axis=0) ** 2
        bend = np.sum(objective.sample_weights * spread)
        bend += np.vdot(direction, objective.prior_precision * direction)
        # The quadratic model holds only near the present logits.
        longest = _MAX_LOGIT_STEP / max(np.abs(change).max(), 1e-12)
        length = np.clip(-np.vdot(gradient, direction) / bend, -longest, longest)
        weights = weights + length * direction
        logits += length * change
    return weights
