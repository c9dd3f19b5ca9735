"""Appendix F of the LGTM paper: how well topics rebuild held-out samples, how distinct they are,
and how little they change with the seed."""

import warnings
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist
from sklearn.decomposition import NMF, LatentDirichletAllocation
from sklearn.exceptions import ConvergenceWarning

from q2_lgtm.results.scores import KEYS, ModelScores
from q2_lgtm.results.topic_model import TopicSettings
from q2_lgtm.study import Study
from q2_lgtm.topics.factorisation.shares import infer_shares
from q2_lgtm.topics.factorisation.training import train_topics
from q2_lgtm.validation.baselines import with_floor
from q2_lgtm.validation.metrics import js_distances, mixture_nll, topic_distance
from q2_lgtm.validation.tasks import RECONSTRUCTION, STABILITY, task_folds

N_SEEDS = 5  # ten pairs of fits
LDA_DEPTH, LDA_ITERATIONS = 10_000, 100  # LDA needs counts: each sample gets this many reads


def score_reconstruction(
    study: Study, settings: TopicSettings, fold: int, n_folds: int, methods: list[str]
) -> ModelScores:
    """Every method's topics are held fixed, and the held-out samples' shares optimised (F.3)."""
    is_held_out = (
        task_folds(study.visits, RECONSTRUCTION, n_folds, settings.random_seed) == fold - 1
    )
    training, profiles = study.subset(~is_held_out), study.profiles[is_held_out]
    rows = []
    for method in methods:
        loadings = with_floor(_loadings(method, training, settings), training)
        nll = mixture_nll(profiles, infer_shares(profiles, loadings), loadings)
        rows.append((RECONSTRUCTION, method, fold, "nll", nll.mean(), len(nll)))
    return ModelScores(pd.DataFrame(rows, columns=[*KEYS, "value", "n"]))


def score_stability(study: Study, settings: TopicSettings, methods: list[str]) -> ModelScores:
    """Fits to all samples with several seeds. Each run is a `fold`."""
    seeds = (settings.random_seed + np.arange(N_SEEDS)) % 2**32
    rows = []
    for method in methods:
        runs = [_loadings(method, study, replace(settings, random_seed=int(s))) for s in seeds]
        distances = np.zeros((N_SEEDS, N_SEEDS))
        for a, b in combinations(range(N_SEEDS), 2):
            distances[a, b] = distances[b, a] = topic_distance(runs[a], runs[b])
        for run, loadings in enumerate(runs):
            measures = _diversity(loadings) | {
                "topic_distance": distances[run].sum() / (N_SEEDS - 1)
            }
            rows += [(STABILITY, method, run + 1, *measure, 1) for measure in measures.items()]
    return ModelScores(pd.DataFrame(rows, columns=[*KEYS, "value", "n"]))


def _diversity(loadings: np.ndarray) -> dict[str, float]:
    """Over pairs of topics, so a single topic has none."""
    pairs = {
        "jensen_shannon": js_distances(loadings, loadings)[np.triu_indices(len(loadings), 1)] ** 2,
        "bray_curtis": pdist(loadings, "braycurtis"),
    }
    return {
        f"{summary}_{name}": value
        for name, values in pairs.items()
        if len(values)
        for summary, value in (("mean", values.mean()), ("least", values.min()))
    }


def _loadings(method: str, study: Study, settings: TopicSettings) -> np.ndarray:
    if method == "lgtm":
        return train_topics(study, settings).loadings
    n_topics, seed = settings.n_topics, settings.random_seed
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        if method == "nmf":
            nmf = NMF(n_topics, solver="mu", beta_loss="kullback-leibler", random_state=seed)
            topics = nmf.set_params(max_iter=1000).fit(study.profiles).components_
        else:
            lda = LatentDirichletAllocation(n_topics, max_iter=LDA_ITERATIONS, random_state=seed)
            topics = lda.fit(study.profiles * LDA_DEPTH).components_
    topics = topics + 1e-30  # NMF can leave a topic empty
    return topics / topics.sum(axis=1, keepdims=True)
