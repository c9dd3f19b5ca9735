"""What any model must beat: simple predictions from the same subject's other samples."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix, diags

from q2_lgtm.study import Study
from q2_lgtm.study.table import closed
from q2_lgtm.validation.tasks import NEW_SUBJECTS, task_folds

OWN_SAMPLE_BASELINES = ("subject_mean", "last_observation", "linear_interpolation")
# The weights of the study's mean that are tried: finer near 0, where the likelihood is steep.
SMOOTHINGS = np.r_[0.001, 0.003, 0.01, 0.03, np.arange(1, 11) / 10]
_N_INNER_FOLDS = 3  # one of which chooses the smoothing
_FEWEST_TUNING_SAMPLES = 500  # if the fold has them; enough to choose one number


def with_floor(predicted: np.ndarray, training: Study) -> np.ndarray:
    """Additive smoothing, as if one more training sample held every feature equally.

    Without it, one read of a feature that training never saw would make the NLL infinite.
    """
    n_samples, n_features = training.profiles.shape
    return (n_samples * predicted + 1 / n_features) / (n_samples + 1)


def profile_baselines(
    study: Study, is_training: np.ndarray, rows: np.ndarray, task: str, seed: int
) -> Iterator[tuple[str, np.ndarray]]:
    """Each baseline's name and its (rows, features) proportions, from the training samples alone.

    Each is smoothed as much as suits the same task within the training samples.
    """
    training, known = study.subset(is_training), np.flatnonzero(is_training)
    mean = np.asarray(training.profiles.mean(axis=0)).ravel()
    yield "mean", np.broadcast_to(mean, (len(rows), len(mean)))
    if task == NEW_SUBJECTS:
        return
    is_inner = task_folds(training.visits, task, _N_INNER_FOLDS, seed) == 0
    tuning = known[is_inner][: len(rows) + _FEWEST_TUNING_SAMPLES]
    rest = with_floor(np.asarray(training.profiles[~is_inner].mean(axis=0)).ravel(), training)
    subjects, times, profiles = study.visits.subjects, study.visits.times, study.profiles
    for method in OWN_SAMPLE_BASELINES:
        trial = baseline_weights(method, subjects, times, known[~is_inner], tuning) @ profiles
        own = baseline_weights(method, subjects, times, known, rows) @ profiles
        yield method, smoothed(own, mean, best_smoothing(trial, rest, profiles[tuning]))


def rolling_baselines(
    values: np.ndarray, subjects: np.ndarray, wanted: np.ndarray
) -> dict[str, np.ndarray]:
    """One-step forecasts of the `wanted` rows, each from all its subject's earlier rows.

    `values` has a row per visit, sorted by subject and time, and no wanted row is a subject's
    first. These are what `baseline_weights` gives if the known rows grow with each forecast.
    """
    so_far = pd.DataFrame(values).groupby(subjects)
    totals, n_earlier = so_far.cumsum().to_numpy()[wanted - 1], so_far.cumcount().to_numpy()[wanted]
    return {"last_observation": values[wanted - 1], "subject_mean": totals / n_earlier[:, None]}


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
    later_weight = np.zeros(len(rows))
    if method == "linear_interpolation":
        span = visits.imag[later] - visits.imag[earlier]
        np.divide(
            times[wanted[rows]] - visits.imag[earlier], span, out=later_weight, where=span > 0
        )
    cells = (np.r_[rows, rows], np.r_[earlier, later])
    weights = csr_matrix((np.r_[1 - later_weight, later_weight], cells), (len(wanted), len(visits)))
    return weights @ closed(members)


def smoothed(own: csr_matrix, mean: np.ndarray, smoothing: float) -> np.ndarray:
    """Linear shrinkage: each profile moved `smoothing` of the way to the mean, or all if empty."""
    kept = (1 - smoothing) * (own.getnnz(axis=1) > 0)
    return (diags(kept) @ own).toarray() + np.outer(1 - kept, mean)


def best_smoothing(own: csr_matrix, mean: np.ndarray, observed: csr_matrix) -> float:
    """The one of SMOOTHINGS under which the observed profiles are likeliest."""
    cells = observed.tocoo()
    if not cells.nnz:
        return 0.5  # with nothing to tune on, the subject and the study count equally
    predicted = np.asarray(own.sorted_indices()[cells.row, cells.col]).ravel()
    likelihoods = [
        cells.data @ np.log((1 - share) * predicted + share * mean[cells.col])
        for share in SMOOTHINGS
    ]
    return float(SMOOTHINGS[np.argmax(likelihoods)])
