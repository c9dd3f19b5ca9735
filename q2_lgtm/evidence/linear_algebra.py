"""Projections onto columns that may repeat one another."""

import numpy as np

from q2_lgtm.study.grouping import sum_by

ROUNDING = 1e-9  # a share of a sum of squares that is taken for zero


def orthonormalising(columns: np.ndarray) -> np.ndarray:
    """The (columns, rank) matrix whose product with the columns is an orthonormal basis of them."""
    gram = columns.T @ columns
    norms = np.sqrt(np.diag(gram))
    scale = 1 / np.where(norms > np.sqrt(ROUNDING), norms, np.inf)
    values, vectors = np.linalg.eigh(gram * np.outer(scale, scale))
    kept = values > ROUNDING
    return scale[:, None] * vectors[:, kept] / np.sqrt(values[kept])


def orthonormal(columns: np.ndarray) -> np.ndarray:
    return columns @ orthonormalising(columns)


def residuals(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Of least squares on the columns. Values that the columns explain in full give exactly 0."""
    basis = orthonormal(columns)
    left = values - basis @ (basis.T @ values)
    return left * (np.square(left).sum(axis=0) > ROUNDING * np.square(values).sum(axis=0))


def share_between(values: np.ndarray, groups: np.ndarray) -> float:
    """The share of the variance of (samples, columns) that lies between groups, beyond chance.

    This is the adjusted R² of a one-way analysis of variance. Groups count from 0 without gaps.
    """
    sizes = np.bincount(groups)
    within = np.square(values - (sum_by(groups, values) / sizes[:, None])[groups]).sum()
    total = np.square(values - values.mean(axis=0)).sum()
    residual_df = len(values) - len(sizes)
    if not residual_df or total < ROUNDING:
        return 1.0
    return 1 - within / residual_df / (total / (len(values) - 1))
