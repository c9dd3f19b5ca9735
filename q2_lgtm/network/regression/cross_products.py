"""Cross-products of columns under many resamples of the subjects at once."""

import numpy as np

# These only choose the faster of equal computations.
_FEW_RESAMPLES = 4
_CELLS_AT_ONCE, _FEWEST_SUBJECTS = 500_000, 32


def weighted_products(
    left: np.ndarray, right: np.ndarray, subjects: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """(resamples, left's columns, right's columns): leftᵀ right, with each row counted as often as
    the (resamples, subjects) `weights` say. The rows' `subjects` are ascending.

    Each subject's own products are taken once, so a resample costs a step for each subject and not
    for each row.
    """
    if len(weights) <= _FEW_RESAMPLES:
        return np.array([_of_rows(left, right, drawn[subjects]) for drawn in weights])
    sizes, n_cells = np.bincount(subjects), left.shape[1] * right.shape[1]
    starts, order = sizes.cumsum() - sizes, np.argsort(sizes)[(sizes == 0).sum() :]
    # Subjects of like sizes go together, so that few rows are padding.
    most = max(_CELLS_AT_ONCE // max(n_cells, 1), _FEWEST_SUBJECTS)
    total = np.zeros((len(weights), n_cells))
    series = [np.ascontiguousarray(side.T) for side in (left, right)]
    for batch in (order[first : first + most] for first in range(0, len(order), most)):
        places = np.arange(sizes[batch[-1]])
        is_real = places < sizes[batch, None]
        rows = starts[batch, None] + places * is_real
        a, b = (v.take(rows, axis=1) for v in series)  # (columns, subjects, places)
        a[:, ~is_real] = 0
        of_subjects = a.swapaxes(0, 1) @ b.transpose(1, 2, 0)
        total += weights[:, batch] @ of_subjects.reshape(len(batch), n_cells)
    return total.reshape(len(weights), left.shape[1], right.shape[1])


def _of_rows(left: np.ndarray, right: np.ndarray, counts: np.ndarray) -> np.ndarray:
    if (counts == 1).all():
        return left.T @ right
    drawn = np.flatnonzero(counts)
    roots = np.sqrt(counts[drawn])
    scaled = left.T.take(drawn, axis=1) * roots
    # An array's product with itself takes half the time.
    return scaled @ (scaled if right is left else right.T.take(drawn, axis=1) * roots).T
