"""Features ranked against a phenotype, and how well each ranking classifies held-out subjects."""

from dataclasses import dataclass, replace

import biom
import numpy as np
import pandas as pd

from q2_lgtm.network.preparation.feature_importance import feature_importances
from q2_lgtm.network.preparation.feature_selection import log_bayes_factors, screen
from q2_lgtm.network.preparation.logs import heights
from q2_lgtm.results.network.findings import RANKING_METHODS, FeatureRankings
from q2_lgtm.results.network.parts import NetworkSettings
from q2_lgtm.results.scores import ModelScores
from q2_lgtm.study import Table, check_sample_ids, read_labels, read_profiles, read_table
from q2_lgtm.study.covariates import check_filled
from q2_lgtm.study.errors import counted
from q2_lgtm.study.subject_groups import check_groups
from q2_lgtm.validation.classification import phenotype_scores
from q2_lgtm.validation.folds import subject_folds


@dataclass(frozen=True, eq=False)
class Labelled:
    """The samples of subjects whose phenotype is known."""

    table: Table
    compositional: bool
    subjects: np.ndarray  # a code per sample
    labels: np.ndarray  # a code per subject


def read_labelled(
    table: biom.Table,
    metadata: pd.DataFrame,
    subject_column: str,
    phenotype_column: str,
    compositional: bool,
) -> Labelled:
    check_sample_ids(table, metadata, "table")
    read = (read_profiles if compositional else read_table)(table)
    sample_ids = read.sample_ids.sort_values()
    subjects, cells = (
        read_labels(metadata, name, sample_ids) for name in (subject_column, phenotype_column)
    )
    check_filled(subjects)
    check_groups(cells, subjects, "phenotype")
    known = cells.groupby(subjects, observed=True).first().dropna()
    codes = known.index.get_indexer(subjects)
    if n_blank := subjects.nunique() - len(known):
        note = f"Left out {counted(n_blank, 'subject')} with no {phenotype_column!r}."
        read = replace(read, notes=(*read.notes, note))
    labels = known.array.codes.astype(np.intp)
    return Labelled(
        read.for_samples(sample_ids[codes >= 0]), compositional, codes[codes >= 0], labels
    )


def rank(data: Labelled, settings: NetworkSettings) -> FeatureRankings:
    """Each prevalent feature's score and rank by each of `feature_importances`' methods, and its
    log Bayes factor. All are from subjects' mean logs."""
    table = data.table
    screened = screen(
        table.values, table.feature_ids, data.compositional, settings.min_prevalence, "table"
    )
    subject_means = screened.subject_means(data.subjects)
    log_factors = log_bayes_factors(subject_means, data.labels, settings)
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
    notes = table.notes
    if n_rare := len(table.feature_ids) - len(rankings):
        notes += (
            f"Left out {counted(n_rare, 'feature')} found in under {settings.min_prevalence:.0%} "
            "of the samples, or the same in all.",
        )
    return FeatureRankings(rankings, notes, phenotype_column=str(settings.phenotype_column))


def compare_rankings(data: Labelled, settings: NetworkSettings, n_folds: int) -> ModelScores:
    """A linear SVM on each method's best features. Filters and rankings see no held-out subject."""
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import LinearSVC

    table, labels, seed, parts = data.table, data.labels, settings.random_seed, []
    folds = subject_folds(np.arange(len(labels)), n_folds, seed, labels)
    for fold in range(n_folds):
        seen = folds != fold
        training = table.values[seen[data.subjects]]
        screened = screen(
            training, table.feature_ids, data.compositional, settings.min_prevalence, "table"
        )
        everyone = replace(
            screened, heights=heights(table.values, table.feature_ids, screened.scale)
        )
        subject_means = everyone.subject_means(data.subjects)
        chosen = {
            method: np.argsort(
                -feature_importances(method, subject_means[seen], labels[seen], seed), kind="stable"
            )[: settings.n_features]
            for method in RANKING_METHODS
        }
        for method, features in (
            chosen | {"all features": np.arange(subject_means.shape[1])}
        ).items():
            svm = make_pipeline(StandardScaler(), LinearSVC(dual=False))
            svm.fit(subject_means[seen][:, features], labels[seen])
            margins = svm.decision_function(subject_means[~seen][:, features])
            by_level = np.column_stack([-margins, margins]) if margins.ndim == 1 else margins
            scores = phenotype_scores(method, by_level, labels[~seen], labels[seen])
            parts.append(scores.assign(fold=fold + 1))
    scores = pd.concat(parts).drop_duplicates(ignore_index=True)
    return ModelScores(scores[list(ModelScores.columns)])
