"""Features ranked against a phenotype, and how well each ranking classifies held-out subjects."""

from dataclasses import dataclass, replace

import biom
import numpy as np
import pandas as pd

from q2_lgtm.evidence.cluster_check import check_clusters
from q2_lgtm.network.preparation.feature_importance import feature_importances
from q2_lgtm.network.preparation.feature_selection import screen
from q2_lgtm.network.preparation.group_differences import log_bayes_factors
from q2_lgtm.network.preparation.logs import columns_of, heights
from q2_lgtm.results.network.findings import GROUP_MEAN, MIXED, RANKING_METHODS, FeatureRankings
from q2_lgtm.results.network.parts import NetworkSettings
from q2_lgtm.results.scores import ModelScores
from q2_lgtm.study import (
    Columns,
    InputError,
    Layer,
    Study,
    Table,
    Visits,
    check_sample_ids,
    read_labels,
    read_profiles,
    read_table,
)
from q2_lgtm.study.clusters import read_clusters
from q2_lgtm.study.columns import check_present
from q2_lgtm.study.covariates import as_ids
from q2_lgtm.study.errors import counted
from q2_lgtm.study.grouping import means, summing
from q2_lgtm.study.left_out import filled_rows
from q2_lgtm.study.subject_groups import check_groups
from q2_lgtm.validation.classification import phenotype_scores
from q2_lgtm.validation.folds import subject_folds

_NO_TIME = ""  # no metadata column has this name


@dataclass(frozen=True, eq=False)
class Labelled:
    """The samples of subjects whose phenotype is known."""

    table: Table
    compositional: bool
    subjects: np.ndarray  # a code per sample
    labels: np.ndarray  # a code per subject
    levels: pd.Index  # the labels' names
    clusters: np.ndarray  # a code per subject, which without a cluster column is its own
    cluster_column: str | None


def read_labelled(
    table: biom.Table,
    metadata: pd.DataFrame,
    subject_column: str,
    phenotype_column: str,
    compositional: bool,
    cluster_column: str | None = None,
) -> Labelled:
    check_sample_ids(table, metadata, "table")
    read = (read_profiles if compositional else read_table)(table)
    check_present(metadata, [subject_column])
    ids, notes = (
        as_ids(metadata.loc[read.sample_ids.sort_values(), subject_column]),
        list(read.notes),
    )
    sample_ids = ids.index[filled_rows(ids, notes)]
    subjects, cells = (
        read_labels(metadata, name, sample_ids) for name in (subject_column, phenotype_column)
    )
    check_groups(cells, subjects, "phenotype")
    known = cells.groupby(subjects, observed=True).first().dropna()
    codes = known.index.get_indexer(subjects)
    if n_blank := subjects.nunique() - len(known):
        notes.append(f"Left out {counted(n_blank, 'subject')} with no {phenotype_column!r}.")
    read = replace(read, notes=tuple(notes))
    clusters = np.arange(len(known))
    if cluster_column is None:
        _refuse_unnamed_clusters(read.for_samples(sample_ids), subjects, cells, metadata)
    if cluster_column == subject_column:
        cluster_column = None
    if cluster_column is not None:
        columns = Columns(_NO_TIME, subject_column, (phenotype_column,), cluster=cluster_column)
        of_samples = read_clusters(metadata, columns, subjects[codes >= 0]).codes
        clusters[codes[codes >= 0]] = of_samples
    return Labelled(
        read.for_samples(sample_ids[codes >= 0]),
        compositional,
        codes[codes >= 0],
        known.array.codes.astype(np.intp),
        known.array.categories,
        clusters,
        cluster_column,
    )


def _refuse_unnamed_clusters(
    table: Table, subjects: pd.Series, phenotypes: pd.Series, metadata: pd.DataFrame
) -> None:
    """A ranking has no time column, so the check gets a study whose samples are of one time."""
    order, one_time = subjects.array.codes.argsort(kind="stable"), {_NO_TIME: 0.0}
    frame = pd.concat([subjects, phenotypes], axis=1).assign(**one_time).iloc[order]
    visits = Visits(frame, Columns(_NO_TIME, str(subjects.name), (str(phenotypes.name),)))
    layer = Layer("table", table.values[order], table.feature_ids, True, None)
    check_clusters(Study((layer,), visits), metadata.assign(**one_time))


def rank(data: Labelled, settings: NetworkSettings) -> FeatureRankings:
    """Each prevalent feature's score and rank by each of `feature_importances`' methods, and its
    log Bayes factor, all from subjects' mean logs; and its direction and each group's mean."""
    table = data.table
    screened = screen(
        table.values, table.feature_ids, data.compositional, settings.min_prevalence, "table"
    )
    subject_means = screened.subject_means(data.subjects)
    log_factors = log_bayes_factors(subject_means, data.labels, data.clusters, settings.random_seed)
    rankings = pd.DataFrame(
        {"prevalence": screened.prevalence, "log_bayes_factor": log_factors},
        index=screened.scale.feature_ids.rename("Feature ID"),
    )
    for method in RANKING_METHODS:
        name = method.replace("-", "_")
        rankings[f"{name}_score"] = feature_importances(
            method, subject_means, data.labels, settings.random_seed
        )
        rankings[f"{name}_rank"] = rankings[f"{name}_score"].rank(ascending=False, method="first")
    rankings = rankings.join(_group_means(data, rankings.index, subject_means))
    notes = table.notes
    if n_rare := len(table.feature_ids) - len(rankings):
        notes += (
            f"Left out {counted(n_rare, 'feature')} found in under {settings.min_prevalence:.0%} "
            "of the samples, or the same in all.",
        )
    return FeatureRankings(
        rankings,
        notes,
        phenotype_column=str(settings.phenotype_column),
        settings=settings,
        compositional=data.compositional,
        cluster_column=data.cluster_column,
    )


def _group_means(data: Labelled, feature_ids: pd.Index, mean_logs: np.ndarray) -> pd.DataFrame:
    """Each group's mean of its subjects' mean abundances, and the group in which that is highest.
    One subject's bloom can lift a mean, so it is named only if its logs are above average too."""
    values = columns_of(data.table.values, data.table.feature_ids, feature_ids)
    weights = 1 / np.bincount(data.subjects)[data.subjects]
    weights /= np.bincount(data.labels)[data.labels[data.subjects]]
    by_group = (summing(data.labels[data.subjects], len(data.levels), weights) @ values).toarray()
    highest = by_group.argmax(axis=0)
    logs = means(mean_logs, data.labels, len(data.levels))[highest, np.arange(len(highest))]
    directions = np.where(logs > mean_logs.mean(axis=0), "higher in " + data.levels[highest], MIXED)
    table = pd.DataFrame(by_group.T, feature_ids, GROUP_MEAN + data.levels)
    return table.assign(direction=directions)


def compare_rankings(data: Labelled, settings: NetworkSettings, n_folds: int) -> ModelScores:
    """A linear SVM on each method's best features. Filters and rankings see no held-out subject."""
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import LinearSVC

    table, labels, seed, parts = data.table, data.labels, settings.random_seed, []
    columns = list(ModelScores.columns)
    if data.cluster_column is not None:
        n_folds, columns = min(n_folds, data.clusters.max() + 1), [*columns, "n_clusters"]
    folds = subject_folds(data.clusters, n_folds, seed, labels)
    for fold in range(n_folds):
        seen = folds != fold
        if len(np.unique(labels[seen])) < len(data.levels):
            raise InputError(
                f"A group of {settings.phenotype_column!r} has too few clusters for some to be "
                "held out, so it can't be told from them. Merge or remove the group."
            )
        training = table.values[seen[data.subjects]]
        screened = screen(
            training, table.feature_ids, data.compositional, settings.min_prevalence, "table"
        )
        everyone = replace(
            screened, heights=heights(table.values, table.feature_ids, screened.scale)
        )
        subject_means = everyone.subject_means(data.subjects)
        chosen = {
            method: _best(method, subject_means[seen], labels[seen], settings)
            for method in RANKING_METHODS
        }
        chosen["all features"] = np.arange(subject_means.shape[1])
        for method, features in chosen.items():
            svm = make_pipeline(StandardScaler(), LinearSVC(dual=False))
            svm.fit(subject_means[seen][:, features], labels[seen])
            margins = svm.decision_function(subject_means[~seen][:, features])
            by_level = np.column_stack([-margins, margins]) if margins.ndim == 1 else margins
            scores = phenotype_scores(method, by_level, labels[~seen], labels[seen])
            n_held_out = float(len(np.unique(data.clusters[~seen])))
            parts.append(scores.assign(fold=fold + 1, n_clusters=n_held_out))
    scores = pd.concat(parts).drop_duplicates(ignore_index=True)
    return ModelScores(scores[columns])


def _best(
    method: str, subject_means: np.ndarray, labels: np.ndarray, settings: NetworkSettings
) -> np.ndarray:
    if subject_means.shape[1] <= settings.n_features:  # all are taken, so the order can't matter
        return np.arange(subject_means.shape[1])
    scores = feature_importances(method, subject_means, labels, settings.random_seed)
    return np.argsort(-scores, kind="stable")[: settings.n_features]
