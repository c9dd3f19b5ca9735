"""Simple predictions of a profile from the same subject's other samples."""

import numpy as np
from scipy.sparse import csr_matrix, diags

from q2_lgtm.study.table import closed

OWN_SAMPLE_BASELINES = ("subject_mean", "last_observation", "linear_interpolation")
SMOOTHINGS = np.r_[0.001, 0.003, 0.01, 0.03, np.arange(1, 11) / 10]


def baseline_weights(
    method: str, subjects: np.ndarray, times: np.ndarray, known: np.ndarray, wanted: np.ndarray
) -> csr_matrix:
    """(wanted, all samples): the weight of each `known` row in the prediction of a `wanted` row.

    Samples at one time count as their mean. Before a subject's first visit, the first stands in
    for the last observation. A subject with no known sample has no weights.
    """
    # Complex numbers sort by subject, then by time.
    keys = subjects + 1j * times
    visits, visit_of = np.unique(keys[known], return_inverse=True)
    members = csr_matrix((np.ones(len(known)), (visit_of, known)), (len(visits), len(keys)))
    if method == "subject_mean":
        shape = (subjects.max() + 1, len(keys))
        by_subject = csr_matrix((np.ones(len(known)), (subjects[known], known)), shape)
        return closed(by_subject)[subjects[wanted]]

    first, stop = (visits.real.searchsorted(subjects[wanted], side) for side in ("left", "right"))
    rows = np.flatnonzero(stop > first)
    position = visits.searchsorted(keys[wanted[rows]], "right")
    earlier, later = np.clip([position - 1, position], first[rows], stop[rows] - 1)
    onward = np.zeros(len(rows))
    if method == "linear_interpolation":
        span = visits.imag[later] - visits.imag[earlier]
        np.divide(times[wanted[rows]] - visits.imag[earlier], span, out=onward, where=span > 0)
    cells = (np.r_[rows, rows], np.r_[earlier, later])
    weights = csr_matrix((np.r_[1 - onward, onward], cells), (len(wanted), len(visits)))
    return weights @ closed(members)


def smoothed(own: csr_matrix, mean: np.ndarray, smoothing: float) -> np.ndarray:
    """Moves each profile part of the way to the mean, and an empty one all the way."""
    kept = (1 - smoothing) * (own.getnnz(axis=1) > 0)
    return (diags(kept) @ own).toarray() + np.outer(1 - kept, mean)


def best_smoothing(own: csr_matrix, mean: np.ndarray, observed: csr_matrix) -> float:
    """The one of SMOOTHINGS under which the observed profiles are likeliest."""
    cells = observed.tocoo()
    if not cells.nnz:
        return 0.5
    predicted = np.asarray(own.sorted_indices()[cells.row, cells.col]).ravel()
    likelihoods = [
        cells.data @ np.log((1 - share) * predicted + share * mean[cells.col])
        for share in SMOOTHINGS
    ]
    return float(SMOOTHINGS[np.argmax(likelihoods)])
