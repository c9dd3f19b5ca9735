"""Outcomes shuffled between independent units, and the test that compares the real one to them."""

import numpy as np
from scipy.stats import rankdata

from q2_lgtm.outcomes.histories import Histories
from q2_lgtm.study.grouping import places_within

_AT_ONCE = 50  # permutations, which bounds the memory of their weights


def permutations(histories: Histories, n_permutations: int, seed: int) -> np.ndarray:
    """(histories, 1 + permutations): whose outcome each history gets. The first column is its own.

    Each cluster takes the outcomes of another, stretched or thinned to its own size, so outcomes
    stay as alike within clusters as they really are. Subjects of a cluster are shuffled too, and
    a subject's series of outcomes stays in order.
    """
    random = np.random.default_rng(seed)
    _, clusters, sizes = np.unique(histories.clusters, return_inverse=True, return_counts=True)
    subjects, starts = histories.subjects, sizes.cumsum() - sizes
    by_cluster = np.argsort(clusters, kind="stable")
    progress = np.empty(len(histories))
    progress[by_cluster] = (places_within(clusters[by_cluster]) + 0.5) / sizes.repeat(sizes)
    sources = np.empty((len(histories), 1 + n_permutations), np.int32)
    sources[:, 0] = np.arange(len(histories))
    for column in sources.T[1:]:
        shuffled = np.lexsort((random.random(subjects.max() + 1)[subjects], clusters))
        donors = random.permutation(len(sizes))[clusters]
        column[:] = shuffled[starts[donors] + (progress * sizes[donors]).astype(int)]
    return sources


def batches(sources: np.ndarray) -> list[slice]:
    return [slice(start, start + _AT_ONCE) for start in range(0, sources.shape[1], _AT_ONCE)]


def agreement(scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The correlation of ranks, averaged over targets. For two groups it orders as the AUC does.

    Both are (histories, permutations, targets).
    """
    first, second = (rankdata(each, axis=0) - (len(each) + 1) / 2 for each in (scores, targets))
    lengths = np.sqrt((first**2).sum(axis=0) * (second**2).sum(axis=0))
    return ((first * second).sum(axis=0) / np.where(lengths > 0, lengths, 1)).mean(axis=1)


def p_values(observed: np.ndarray, permuted: np.ndarray) -> np.ndarray:
    """The share of permutations that do as well, counting the real outcome as one of them."""
    as_good = permuted >= np.asarray(observed)[..., None] - 1e-6  # ties, but for rounding
    return (1 + as_good.sum(axis=-1)) / (1 + len(permuted))
