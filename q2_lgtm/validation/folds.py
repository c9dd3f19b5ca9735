"""Which fold holds each sample out. Folds count from 0, and KEPT samples are in no fold.

`subjects` are integer codes and `times` floats, one for each sample, in any order. `clusters` are
codes too: subjects that share one are held out together. Without them, each subject is its own.
"""

import numpy as np

from q2_lgtm.study.errors import InputError, counted

KEPT = -1


def subject_folds(
    subjects: np.ndarray, n_folds: int, seed: int, strata: np.ndarray | None = None
) -> np.ndarray:
    """Stratified group k-fold: whole subjects, spread evenly over folds within each stratum.

    A subject's stratum is that of its first sample. Pass clusters as subjects to keep those whole.
    """
    _, first, subject_of = np.unique(subjects, return_index=True, return_inverse=True)
    groups = np.zeros(len(first)) if strata is None else np.asarray(strata)[first]
    return _balanced_folds(groups, n_folds, seed, "subject")[subject_of]


def visit_folds(
    subjects: np.ndarray,
    times: np.ndarray,
    n_folds: int,
    seed: int,
    clusters: np.ndarray | None = None,
) -> np.ndarray:
    """For imputation. A cluster's samples at one time go together, and every fold leaves each
    subject a visit to train on, so subjects seen once are kept."""
    units = subjects if clusters is None else clusters
    visits, visit_of = np.unique(np.column_stack([units, times]), axis=0, return_inverse=True)
    owners = visits[:, 0].astype(np.intp)
    is_repeated = np.bincount(owners)[owners] > 1
    folds = np.full(len(visits), KEPT)
    folds[is_repeated] = _balanced_folds(owners[is_repeated], n_folds, seed, "repeat visit")
    folds = folds[visit_of.ravel()]
    n_own_folds = np.bincount(np.unique(np.column_stack([subjects, folds]), axis=0)[:, 0])
    return np.where(n_own_folds[subjects] > 1, folds, KEPT)


def forecast_folds(
    subjects: np.ndarray,
    times: np.ndarray,
    n_folds: int,
    seed: int,
    clusters: np.ndarray | None = None,
) -> np.ndarray:
    """For forecasts: the later half of the study's time points, a fold of clusters at a time.

    Subjects with no earlier sample are kept. Where that leaves too few, as when times are
    calendar dates, each subject's own later half is held out instead.
    """
    units = subjects if clusters is None else clusters
    start = np.full(subjects.max() + 1, np.inf)
    end = -start
    np.minimum.at(start, subjects, times)
    np.maximum.at(end, subjects, times)
    middle = np.median(np.unique(times))
    is_later = (times > middle) & (start[subjects] <= middle)
    if len(np.unique(units[is_later])) < n_folds:
        is_later = times > (start[subjects] + end[subjects]) / 2
    later, unit_of = np.unique(units[is_later], return_inverse=True)
    folds = np.full(len(times), KEPT)
    folds[is_later] = _balanced_folds(np.zeros(len(later)), n_folds, seed, "followed subject")[
        unit_of
    ]
    return folds


def _balanced_folds(groups: np.ndarray, n_folds: int, seed: int, unit: str) -> np.ndarray:
    """A fold for each unit: shuffled within its group, they take the folds in turn."""
    if len(groups) < n_folds:
        raise InputError(
            f"{n_folds} folds need as many {unit}s, and the study has "
            f"{counted(len(groups), unit)}. Ask for fewer folds."
        )
    order = np.lexsort((np.random.default_rng(seed).random(len(groups)), groups))
    return np.argsort(order) % n_folds
