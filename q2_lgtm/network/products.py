"""Cross-products of columns under many resamples of the subjects at once."""

import numpy as np

_FEW_RESAMPLES = 3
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
        return np.array(
            [left.T @ right if (w == 1).all() else left.T * w[subjects] @ right for w in weights]
        )
    left, right = np.asfortranarray(left), np.asfortranarray(right)
    sizes, n_cells = np.bincount(subjects), left.shape[1] * right.shape[1]
    starts, order = sizes.cumsum() - sizes, np.argsort(sizes)[(sizes == 0).sum() :]
    # Subjects of like sizes go together, so that few rows are padding.
    most = max(_CELLS_AT_ONCE // max(n_cells, 1), _FEWEST_SUBJECTS)
    total = np.zeros((len(weights), n_cells))
    for batch in (order[first : first + most] for first in range(0, len(order), most)):
        turns = np.arange(sizes[batch[-1]])
        is_real = turns < sizes[batch, None]
        rows = starts[batch, None] + turns * is_real
        padded = left.T.take(rows, axis=1)  # (columns, subjects, turns)
        padded[:, ~is_real] = 0
        own = padded.swapaxes(0, 1) @ right.T.take(rows, axis=1).transpose(1, 2, 0)
        total += weights[:, batch] @ own.reshape(len(batch), n_cells)
    return total.reshape(len(weights), left.shape[1], right.shape[1])
