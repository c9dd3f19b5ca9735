"""A working covariance for repeated measures: a level for each subject, plus an AR(1) series.

Tests use it to weight samples. A wrong covariance costs them power, not validity.
Rows are sorted by subject and then time, and `subjects` counts from 0 without gaps.
"""

from dataclasses import dataclass

import numpy as np

from q2_lgtm.study.grouping import sum_by

_MOST_CORRELATION = 0.9
_MOST_LEVEL_VARIANCE = 100.0


@dataclass(frozen=True)
class WorkingCovariance:
    correlation: float  # between one visit and the next, apart from the subject's level
    level_variance: float  # relative to the variance within subjects

    @classmethod
    def of(cls, residuals: np.ndarray, subjects: np.ndarray) -> "WorkingCovariance":
        """Moment estimates, pooled over the columns of (samples, responses) `residuals`."""
        follows = np.diff(subjects) == 0
        means = sum_by(subjects, residuals) / np.bincount(subjects)[:, None]
        within = np.square(residuals - means[subjects]).sum() / max(follows.sum(), 1)
        if within < 1e-12:
            return cls(0.0, 0.0)
        step = np.square(np.diff(residuals, axis=0)[follows]).sum() / (2 * follows.sum())
        total = np.square(residuals).sum() / len(residuals)
        return cls(
            float(np.clip(1 - step / within, 0, _MOST_CORRELATION)),
            float(np.clip(total / within - 1, 0, _MOST_LEVEL_VARIANCE)),
        )

    def whiten(self, values: np.ndarray, subjects: np.ndarray) -> np.ndarray:
        """(samples, columns) with this covariance become uncorrelated, with one variance."""
        carried = np.where(np.diff(subjects, prepend=-1) == 0, self.correlation, 0.0)
        scale = 1 / np.sqrt(1 - carried**2)
        innovations = scale[:, None] * (values - carried[:, None] * np.roll(values, 1, axis=0))
        level = scale * (1 - carried)  # what the first step makes of a constant
        size = np.bincount(subjects, level**2)
        removed = (1 - 1 / np.sqrt(1 + self.level_variance * size)) / size
        levels = removed[:, None] * sum_by(subjects, innovations, level)
        return innovations - level[:, None] * levels[subjects]
