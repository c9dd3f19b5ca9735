"""Sums, means and quantiles over rows that share a label, such as a subject."""

import numpy as np
from scipy.sparse import csr_matrix


def summing(labels: np.ndarray, n_labels: int, weights: np.ndarray | None = None) -> csr_matrix:
    """The (labels, rows) matrix whose product with an array sums its rows by label."""
    cells = np.ones(len(labels)) if weights is None else weights
    order = np.argsort(labels, kind="stable")
    starts = np.append(0, np.bincount(labels, minlength=n_labels).cumsum())
    return csr_matrix((cells[order], order, starts), shape=(n_labels, len(labels)))


def sum_by(labels: np.ndarray, values: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """(labels, columns): the weighted sums of the rows of `values`."""
    return summing(labels, labels.max() + 1, weights) @ values


def means(values: np.ndarray, labels: np.ndarray, n_labels: int) -> np.ndarray:
    """(labels, columns) means that skip NaN, and are NaN where a label has no value."""
    total, known = summing(labels, n_labels), ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return (total @ np.where(known, values, 0)) / (total @ known.astype(float))


def centred(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each row less the mean of the rows with its label: the within transformation."""
    return values - means(values, labels, labels.max(initial=0) + 1)[labels]


def places_within(labels: np.ndarray) -> np.ndarray:
    """Each row's place among those with its label, from 0. The labels are ascending."""
    return np.arange(len(labels)) - np.searchsorted(labels, labels)


def sorted_quantiles(
    values: np.ndarray, starts: np.ndarray, sizes: np.ndarray | int, shares: np.ndarray
) -> np.ndarray:
    """Quantiles of sorted runs of `values`, interpolated linearly as by `np.quantile`.

    A run has `sizes` values from `starts`, and `shares` are the probabilities. The three broadcast.
    """
    positions = shares * (sizes - 1)
    below, above = (values[starts + side(positions).astype(int)] for side in (np.floor, np.ceil))
    return below + (above - below) * (positions % 1)
