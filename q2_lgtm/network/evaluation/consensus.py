"""Where to cut the network that grows from the phenotype by the frequency of its edges."""

import numpy as np
import pandas as pd
from scipy.special import softmax

from q2_lgtm.network.gaussian_score import GaussianScore
from q2_lgtm.network.preparation.panel import Panel
from q2_lgtm.results.network.parts import NetworkSettings
from q2_lgtm.study.grouping import means
from q2_lgtm.study.subject_groups import subject_values
from q2_lgtm.validation.folds import subject_folds

# Resamples only rank the features here, and ties go to the log Bayes factor, so few are enough.
_N_FOLDS, _N_RESAMPLES = 5, 20


def consensus_curve(panel: Panel, n_edges: int) -> pd.DataFrame:
    """Accuracy on held-out subjects as the phenotype's first `n_edges` edges are added.

    Each fold ranks the edges by their frequency in resamples of its own training subjects, and
    classifies the others by their means. The cut is the smallest network within one standard
    error of the best (the rule of Breiman et al. 1984).
    """
    settings = panel.settings
    if settings.phenotype_column is None:
        return pd.DataFrame({"n_edges": 0, "accuracy": 0.0, "chosen": False}, index=[])
    values, labels, clusters = _labelled_means(panel)
    n = len(np.unique(clusters))
    folds = subject_folds(clusters, min(_N_FOLDS, n), settings.random_seed, labels)
    is_right = np.zeros((len(labels), n_edges + 1))
    for out in (folds == fold for fold in np.unique(folds) if n > 1):
        order = _by_frequency(panel, values[~out], labels[~out], clusters[~out], _N_RESAMPLES)
        order = order[:n_edges]
        densities = _naive_bayes(values[~out][:, order], labels[~out], values[out][:, order])
        is_right[out] = densities.argmax(axis=1) == labels[out, None]
    accuracy = is_right.mean(axis=0)
    best, sizes = accuracy.max(), np.arange(n_edges + 1)
    cut = np.argmax(accuracy >= best - np.sqrt(best * (1 - best) / n))
    return pd.DataFrame({"n_edges": sizes, "accuracy": accuracy, "chosen": sizes == cut})


def consensus_probabilities(panel: Panel, n_edges: int, new_means: np.ndarray) -> np.ndarray:
    """(new subjects, phenotypes), from the consensus network of the panel's subjects."""
    values, labels, clusters = _labelled_means(panel)
    size = consensus_curve(panel, n_edges)["chosen"].argmax()
    order = _by_frequency(panel, values, labels, clusters, panel.settings.n_bootstraps)[:size]
    return softmax(_naive_bayes(values[:, order], labels, new_means[:, order])[:, :, -1], axis=1)


def _labelled_means(panel: Panel) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    labels = subject_values(panel.visits, str(panel.settings.phenotype_column))
    known = labels >= 0
    return panel.subject_means[known], labels[known], panel.subject_clusters[known]


def _by_frequency(
    panel: Panel, values: np.ndarray, labels: np.ndarray, clusters: np.ndarray, n_resamples: int
) -> np.ndarray:
    """Features, the most frequent child of the phenotype first."""
    rng = np.random.default_rng(panel.settings.random_seed)
    clusters = np.unique(clusters, return_inverse=True)[1]
    n, resamples = clusters.max() + 1, None
    if n_resamples:
        resamples = rng.multinomial(n, np.full(n, 1 / n), n_resamples)[:, clusters]
    log_factors = np.zeros((n_resamples or 1, values.shape[1]))
    for features in map(panel.features, range(len(panel.layers))):
        known = np.where(np.isnan(values[:, features[0]]), -1, labels)
        if (known >= 0).any():
            found = _edge_log_bayes_factors(values[:, features], known, panel.settings, resamples)
            log_factors[:, features] = found
    return np.lexsort((log_factors.mean(axis=0), (log_factors > 0).mean(axis=0)))[::-1]


def _edge_log_bayes_factors(
    values: np.ndarray,
    labels: np.ndarray,
    settings: NetworkSettings,
    weights: np.ndarray | None,
) -> np.ndarray:
    """For each column of the (rows, features) `values`: its Bayesian `GaussianScore` with a normal
    distribution for each label, less that with one for all.

    Rows labelled -1 are left out. With (resamples, rows) `weights` there is a row for each
    resample.
    """
    known = labels >= 0
    counts = np.ones(known.sum()) if weights is None else weights[:, known].astype(float)
    values, labels = values[known], labels[known]
    values = (values - values.mean(axis=0)) / np.maximum(values.std(axis=0), 1e-10)
    score = GaussianScore("bayesian", settings.prior_sample_size, settings.prior_variance)

    def moments(rows: np.ndarray) -> np.ndarray:
        drawn, x = counts[..., rows], values[rows]
        return np.array(np.broadcast_arrays(drawn.sum(-1, keepdims=True), drawn @ x, drawn @ x**2))

    def split_into(parts: list[np.ndarray]) -> np.ndarray:
        n, sums, squares = np.stack(parts, axis=1)
        return score(n, 1, squares - sums**2 / (n + 1), np.log(n + 1), len(parts)).sum(axis=0)

    levels = [moments(labels == label) for label in range(labels.max() + 1)]
    return split_into(levels) - split_into([np.sum(levels, axis=0)])


def _naive_bayes(values: np.ndarray, labels: np.ndarray, new: np.ndarray) -> np.ndarray:
    """(new subjects, labels, 1 + features): Gaussian naive Bayes' log joint densities with none,
    one, ... features. A label's variance is shrunk towards the average by one subject's worth."""
    sizes = np.bincount(labels)
    centres = np.nan_to_num(means(values, labels, len(sizes)))  # (labels, features)
    squares = np.nan_to_num(means((values - centres[labels]) ** 2, labels, len(sizes)))
    variances = (sizes[:, None] * squares + squares.mean(axis=0) + 1e-9) / (sizes[:, None] + 1)
    densities = -np.nan_to_num((new[:, None] - centres) ** 2 / variances + np.log(variances)) / 2
    prior = np.broadcast_to(np.log(sizes + 1e-9)[:, None], (len(new), len(sizes), 1))
    return np.concatenate([prior, densities], axis=2).cumsum(axis=2)
