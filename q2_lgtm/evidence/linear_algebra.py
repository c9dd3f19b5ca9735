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
    return outside(values, orthonormal(columns))


def outside(values: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """As `residuals`, for columns that are orthonormal already."""
    fitted = basis @ (basis.T @ values)
    left = np.subtract(values, fitted, out=fitted)
    left[:, sums_of_squares(left) <= ROUNDING * sums_of_squares(values)] = 0
    return left


def sums_of_squares(values: np.ndarray) -> np.ndarray:
    """Of each column."""
    return np.einsum("sc,sc->c", values, values)


def share_between(values: np.ndarray, groups: np.ndarray) -> float:
    """The share of the variance of (samples, columns) that lies between groups, beyond chance.

    This is the adjusted R² of a one-way analysis of variance. Groups count from 0 without gaps.
    """
    total = sums_of_squares(values - values.mean(axis=0)).sum()
    return 1.0 if total < ROUNDING else explained_by_groups(values, groups).sum() / total


def explained_by_groups(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each column's sum of squares between groups, beyond chance."""
    sizes = np.bincount(groups)
    within = sums_of_squares(values - (sum_by(groups, values) / sizes[:, None])[groups])
    total = sums_of_squares(values - values.mean(axis=0))
    return total - within * (len(values) - 1) / max(len(values) - len(sizes), 1)
