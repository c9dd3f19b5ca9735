"""Another study's topics, held fixed, so that two cohorts can be compared topic by topic."""

from dataclasses import dataclass, replace

import biom
import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix
from scipy.special import entr

from q2_lgtm.results.conventions import ALL
from q2_lgtm.results.topic_model import TopicSettings
from q2_lgtm.results.topics.reference import ReferenceFit
from q2_lgtm.study import FittedFeatures, InputError, Study, read_new_table
from q2_lgtm.study.table import with_columns
from q2_lgtm.topics.factorisation.shares import FLOOR, infer_shares
from q2_lgtm.topics.factorisation.training import train_topics
from q2_lgtm.validation.metrics import js_distances, mixture_nll


@dataclass(frozen=True)
class FixedTopics:
    study: Study  # with the reference's other features too, as absent
    loadings: np.ndarray  # (topics, features): the reference's own, and 0 for what it lacks
    shares: np.ndarray  # (samples, topics), as `transform` gives with the reference's model
    fit: ReferenceFit


def fixed_topics(study: Study, reference: pd.DataFrame, settings: TopicSettings) -> FixedTopics:
    """The study's shares of the `reference` loadings (features, topics), and how well they fit."""
    reference = reference.rename(index=str, columns=str)
    if ALL in reference.columns:
        raise InputError(f"A reference topic is named {ALL!r}, which stands for all. Rename it.")
    topics, sample_ids = np.ascontiguousarray(reference.to_numpy(float).T), study.visits.sample_ids
    table = biom.Table(study.profiles.T, study.feature_ids.to_numpy(), sample_ids.to_numpy())
    try:
        known = read_new_table(table, FittedFeatures(reference.index, loadings=topics))
    except InputError as error:
        raise InputError(f"The reference topics don't suit this table. {error}") from None
    profiles = known.values[known.sample_ids.get_indexer(sample_ids)]
    shares = infer_shares(profiles, topics, settings.device)

    own = train_topics(_with_features(study, profiles, reference.index), settings).loadings
    is_missing = profiles.getnnz(axis=0) == 0
    missing = reference[is_missing]
    abundance = pd.Series(np.asarray(study.profiles.mean(axis=0)).ravel(), study.feature_ids)
    new = abundance.drop(reference.index, errors="ignore").sort_values(
        ascending=False, kind="stable"
    )
    fit = ReferenceFit(
        _explained(profiles, shares, topics),
        _explained(profiles, infer_shares(profiles, own, settings.device), own),
        pd.DataFrame(
            {
                "topic": reference.columns,
                "missing": topics @ is_missing,
                "distance": js_distances(topics, own).min(axis=1),
            }
        ),
        pd.DataFrame(
            {
                "feature": missing.index,
                "topic": reference.columns[missing.to_numpy().argmax(axis=1)],
                "loading": missing.to_numpy(float).max(axis=1),
            }
        ).sort_values("loading", ascending=False, kind="stable", ignore_index=True),
        pd.DataFrame({"feature": new.index, "abundance": new.to_numpy()}),
    )

    features = study.feature_ids.union(reference.index)
    values = with_columns(study.profiles, features.get_indexer(study.feature_ids), len(features))
    values.sort_indices()
    study = replace(_with_features(study, values, features), notes=study.notes + known.notes)
    loadings = np.ascontiguousarray(reference.reindex(features, fill_value=0).to_numpy(float).T)
    return FixedTopics(study, loadings, shares, fit)


def _with_features(study: Study, values: csr_matrix, feature_ids: pd.Index) -> Study:
    return replace(
        study, layers=(replace(study.layers[0], values=values, feature_ids=feature_ids),)
    )


def _explained(profiles: csr_matrix, shares: np.ndarray, loadings: np.ndarray) -> float:
    mean_profile = np.asarray(profiles.mean(axis=0)).ravel()
    baseline, exact = entr(mean_profile).sum(), entr(profiles.data).sum() / len(shares)
    nll = mixture_nll(profiles, shares, np.maximum(loadings, FLOOR)).mean()
    return float((baseline - nll) / max(baseline - exact, 1e-6))
