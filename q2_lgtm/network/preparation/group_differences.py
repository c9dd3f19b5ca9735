"""The evidence that a feature differs between groups of subjects, by an ANOVA of normal scores.

Sparse features are far from normal: a group in which one is always absent has no variance, which a
normal likelihood takes for overwhelming evidence. So subjects' means are replaced by the normal
quantiles of their ranks (van der Waerden's scores), and all groups share one variance.

Functions take (subjects, features) means, and each subject's label and cluster as codes.
"""

import numpy as np
from scipy import stats

from q2_lgtm.results.network.findings import BAYES_FACTOR_CUTS
from q2_lgtm.study.grouping import means, summing

# Shuffles may reach the first cut in one study of twenty. That quantile then rests on ten of them.
_FALSE_ALARMS, _N_SHUFFLES = 0.05, 200


def log_bayes_factors(
    subject_means: np.ndarray, labels: np.ndarray, clusters: np.ndarray, seed: int
) -> np.ndarray:
    """For each feature, a mean for each group against one for all, under Zellner's g-prior with
    the information of one subject (Liang et al. 2008).

    Among thousands of features, or rare ones in a small group, chance alone gives large factors. If
    the largest under shuffled labels passes the first cut too often, all are lowered by the excess.
    """
    scores, labels = _normal_scores(subject_means, labels, clusters)
    n, n_groups, rng = len(labels), labels.max(initial=0) + 1, np.random.default_rng(seed)

    def log_factors(explained: np.ndarray) -> np.ndarray:
        return ((n - n_groups) * np.log1p(n) - (n - 1) * np.log1p(n * (1 - explained))) / 2

    largest = [_explained(scores, rng.permutation(labels)).max() for _ in range(_N_SHUFFLES)]
    by_chance = log_factors(np.quantile(largest, 1 - _FALSE_ALARMS))
    return log_factors(_explained(scores, labels)) - max(by_chance - BAYES_FACTOR_CUTS[0], 0)


def anova_p_values(
    subject_means: np.ndarray, labels: np.ndarray, clusters: np.ndarray
) -> np.ndarray:
    """(features,) They are 1 if there are too few clusters to tell."""
    scores, labels = _normal_scores(subject_means, labels, clusters)
    n, n_groups = len(labels), labels.max(initial=0) + 1
    if not 1 < n_groups < n:
        return np.ones(scores.shape[1])
    return stats.beta.sf(_explained(scores, labels), (n_groups - 1) / 2, (n - n_groups) / 2)


def _normal_scores(
    subject_means: np.ndarray, labels: np.ndarray, clusters: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(units, features) scores, centred and of length 1, and the units' labels from 0. A unit is
    the subjects of one group in one cluster."""
    units, unit_of = np.unique(np.column_stack([clusters, labels]), axis=0, return_inverse=True)
    # Rounding keeps the last digits, which the order of samples can change, from breaking ties.
    ranks = stats.rankdata(means(subject_means, unit_of.ravel(), len(units)).round(6), axis=0)
    scores = stats.norm.ppf(ranks / (len(units) + 1))
    scores -= scores.sum(axis=0) / max(len(units), 1)
    scores /= np.maximum(np.linalg.norm(scores, axis=0), 1e-6)
    return scores, np.unique(units[:, 1], return_inverse=True)[1]


def _explained(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(features,) the share of the scores' variance that is between the groups."""
    sizes = np.bincount(labels)
    return (1 / sizes) @ np.square(summing(labels, len(sizes)) @ scores)
