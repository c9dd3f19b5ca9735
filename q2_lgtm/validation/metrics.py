"""The measures of appendix F.2 of the LGTM paper."""

from itertools import combinations

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_matrix
from scipy.spatial.distance import cdist, pdist

NLL_FLOOR = 1e-10  # added to every prediction, as in the paper's code


def mixture_nll(profiles: csr_matrix, shares: np.ndarray, loadings: np.ndarray) -> np.ndarray:
    """Each sample's negative log-likelihood per read, −Σ y log(θB), from its non-zero cells.

    y is its row of `profiles`, θ its row of `shares`, and B the (topics, features) `loadings`.
    """
    n_cells = np.diff(profiles.indptr)
    mixture = np.full(profiles.nnz, NLL_FLOOR)
    for share, topic in zip(shares.T, loadings, strict=True):
        mixture += share.repeat(n_cells) * topic[profiles.indices]
    return -np.add.reduceat(profiles.data * np.log(mixture), profiles.indptr[:-1])


def js_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The Jensen-Shannon distance of each pair of rows: the divergence's root, in bits, 0 to 1."""
    # Rounding can make the divergence of equal rows negative, and so its root NaN.
    return np.nan_to_num(cdist(first, second, "jensenshannon")) / np.sqrt(np.log(2))


def least_js_divergence(loadings: np.ndarray) -> float:
    """The Jensen-Shannon divergence of the two most similar topics; NaN for a single topic."""
    pairs = js_distances(loadings, loadings)[np.triu_indices(len(loadings), 1)]
    return float(min(pairs, default=np.nan) ** 2)


def least_bray_curtis(loadings: np.ndarray) -> float:
    """The Bray-Curtis dissimilarity of the two most similar topics; NaN for a single topic."""
    return float(min(pdist(loadings, "braycurtis"), default=np.nan))


def topic_distance(first: np.ndarray, second: np.ndarray) -> float:
    """The mean Jensen-Shannon distance between two fits' topics, paired by linear assignment."""
    distances = js_distances(first, second)
    return float(distances[linear_sum_assignment(distances)].mean())


def greatest_topic_distance(runs: list[np.ndarray]) -> float:
    """The `topic_distance` of the two fits that agree least."""
    return max(topic_distance(first, second) for first, second in combinations(runs, 2))
