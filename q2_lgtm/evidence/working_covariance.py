"""A working covariance for each response: a random intercept for subjects, plus an AR(1) series.

As in generalised estimating equations (Liang and Zeger 1986), it only weights the samples. A wrong
one costs a test power, not validity. Arrays are (samples, responses), and are 0 where a response
is blank. A blank breaks the AR(1) series.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix

from q2_lgtm.study.grouping import summing

_MOST_CORRELATION = 0.9  # nearer 1, a score would see nothing but single steps
_INTERCEPT_VARIANCES = (0.02, 100.0)  # limits, which keep the weights finite
_MOST_ITERATIONS = 8
_TOLERANCE = (
    0.01  # of one sample's variance: what is left to fit is then a tenth of a standard error
)


@dataclass(frozen=True, eq=False)
class WorkingCovariance:
    correlation: np.ndarray  # (responses,) from one visit to the next, apart from the intercept
    intercept_variance: np.ndarray  # (responses,) relative to the variance within subjects

    @classmethod
    def of(
        cls, residuals: np.ndarray, recorded: np.ndarray, subjects: np.ndarray
    ) -> "WorkingCovariance":
        """Moment estimates. `recorded` is 1 where a response has a value and 0 where it has not."""
        by_subject = _by_subject(subjects, residuals.dtype)
        counts, sums = by_subject @ recorded, by_subject @ residuals
        squares = _column_products(residuals, residuals)
        within = squares - (sums**2 / np.maximum(counts, 1)).sum(axis=0)
        within = np.maximum(within / np.maximum((counts - 1).clip(min=0).sum(axis=0), 1), 1e-6)
        follows = _follows(recorded, subjects)
        steps = np.diff(residuals, axis=0) * follows
        n_steps = follows.sum(axis=0)
        half_step = _column_products(steps, steps) / (2 * np.maximum(n_steps, 1))
        total = squares / np.maximum(counts.sum(axis=0), 1)
        return cls(
            np.clip(1 - half_step / within, 0, _MOST_CORRELATION) * (n_steps > 0),
            np.clip(total / within - 1, *_INTERCEPT_VARIANCES),
        )


class Precision:
    """The inverse of a working covariance, as a function of (samples, responses) values."""

    def __init__(
        self, covariance: WorkingCovariance, recorded: np.ndarray, subjects: np.ndarray
    ) -> None:
        # An AR(1) series has a tridiagonal inverse.
        correlation = covariance.correlation.astype(recorded.dtype)
        self._off_diagonal = _follows(recorded, subjects) * (correlation / (1 - correlation**2))
        self._diagonal = recorded.copy()
        self._diagonal[1:] += self._off_diagonal * correlation
        self._diagonal[:-1] += self._off_diagonal * correlation
        # The intercept adds a term of rank one for each subject (Sherman and Morrison).
        self._subjects = subjects
        self._by_subject = _by_subject(subjects, recorded.dtype)
        self._of_ones = self._of_series(recorded)
        totals = self._by_subject @ self._of_ones + 1 / covariance.intercept_variance
        self._shrinkage = (1 / np.maximum(totals, 1e-6)).astype(recorded.dtype)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        weighted = self._of_series(values)
        intercepts = (self._by_subject @ weighted) * self._shrinkage
        weighted -= self._of_ones * intercepts[self._subjects]
        return weighted

    def _of_series(self, values: np.ndarray) -> np.ndarray:
        weighted = self._diagonal * values
        weighted[1:] -= self._off_diagonal * values[:-1]
        weighted[:-1] -= self._off_diagonal * values[1:]
        return weighted


def weighted_residuals(values: np.ndarray, basis: np.ndarray, precision: Precision) -> np.ndarray:
    """V⁻¹(y − Zb) for each response y, at the generalised least squares fit b of the basis Z.

    Conjugate gradients (Hestenes and Stiefel 1952) fit all responses at once, each under its own
    V. With a basis that is nearly orthonormal under every V, a few steps are enough. Stopping
    there also keeps a response with few values from being fitted exactly.
    """
    weighted = precision(values)
    direction = gradient = basis.T @ weighted
    size = _column_products(gradient, gradient)
    for _ in range(_MOST_ITERATIONS):
        # Each response stops by itself, so that its fit doesn't depend on its neighbours.
        is_moving = size > _TOLERANCE * _column_products(weighted, weighted) / len(values)
        if not is_moving.any():
            break
        fitted = basis @ direction
        step = precision(fitted)
        curvature = _column_products(fitted, step)
        is_moving &= curvature > 1e-6 * _column_products(direction, direction)
        step *= size / np.where(is_moving, curvature, np.inf).astype(size.dtype)
        weighted -= step
        gradient = basis.T @ weighted
        size, last_size = _column_products(gradient, gradient), size
        direction = gradient + direction * (size / np.where(is_moving, last_size, np.inf))
    return weighted


def _by_subject(subjects: np.ndarray, dtype: np.dtype) -> csr_matrix:
    return summing(subjects, subjects[-1] + 1, np.ones(len(subjects), dtype))


def _follows(recorded: np.ndarray, subjects: np.ndarray) -> np.ndarray:
    """(samples - 1, responses): 1 where a value and the next are both there, in one subject."""
    return recorded[1:] * recorded[:-1] * (np.diff(subjects) == 0)[:, None]


def _column_products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("sr,sr->r", left, right)
