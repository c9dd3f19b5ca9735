"""Topics that are cheap enough to learn again in every fold.

They come from non-negative matrix factorisation under the Kullback-Leibler divergence, where the
topic model also starts. Unlike its topics, they see no covariate.
"""

import warnings

import numpy as np
from sklearn.decomposition import non_negative_factorization
from sklearn.exceptions import ConvergenceWarning

from q2_lgtm.results.outcomes.model import LEAST_SUBJECTS
from q2_lgtm.study.grouping import sum_by

_N_UPDATES = 20
_MOST_SAMPLES = 2000  # a few topics need no more
_FLOOR = 1e-6  # keeps every taxon possible under every topic


def fit_topics(profiles: np.ndarray, subjects: np.ndarray, n_topics: int) -> np.ndarray:
    """(topics, features) loadings, the largest topic first.

    A topic that one or two subjects hold would publish their profile, and is left out.
    """
    step = -(-len(profiles) // _MOST_SAMPLES)
    profiles, subjects = profiles[::step], subjects[::step]
    n_topics = min(n_topics, *profiles.shape)
    if n_topics < 2:
        return profiles[:0].copy()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        shares, loadings, _ = non_negative_factorization(
            profiles,
            n_components=n_topics,
            init="nndsvda",
            solver="mu",
            beta_loss="kullback-leibler",
            max_iter=_N_UPDATES,
            tol=0,
            random_state=0,
        )
    held = sum_by(subjects, shares * loadings.sum(axis=1))  # (subjects, topics)
    sizes = held.sum(axis=0)
    order = np.argsort(-sizes)
    # The inverse Simpson index counts the subjects who effectively hold a topic.
    is_shared = sizes**2 > LEAST_SUBJECTS * (held**2).sum(axis=0)
    loadings = loadings[order[is_shared[order]]]
    return loadings / loadings.sum(axis=1, keepdims=True)


def topic_shares(profiles: np.ndarray, loadings: np.ndarray) -> np.ndarray:
    """(samples, topics) by expectation-maximisation. No sample's shares depend on another's."""
    loadings = loadings + _FLOOR
    shares = np.ones((len(profiles), len(loadings)), profiles.dtype)
    for _ in range(_N_UPDATES):
        shares = shares * ((profiles / (shares @ loadings)) @ loadings.T) + _FLOOR
    return shares
