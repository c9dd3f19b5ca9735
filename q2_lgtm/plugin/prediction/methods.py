"""Prediction, and the steps of `evaluate`. Each imports its mathematics late."""

from dataclasses import replace
from pathlib import Path

import biom
import pandas as pd
import qiime2

from q2_lgtm.plugin.runtime import announce, threads
from q2_lgtm.plugin.study_parameters import StudyParameters
from q2_lgtm.plugin.topics.methods import shares_table
from q2_lgtm.results.intervals import PredictionIntervals
from q2_lgtm.results.scores import MODELS, ModelScores
from q2_lgtm.results.topic_model import TopicModel, TopicSettings
from q2_lgtm.study import read_new_visits, read_study
from q2_lgtm.study.sample_ids import check_storable

N_FOLDS = 5


def predict(
    model: TopicModel,
    metadata: qiime2.Metadata,
    history: biom.Table = None,
    personalize: bool = True,
    n_threads: int = 1,
) -> tuple[biom.Table, biom.Table]:
    from q2_lgtm.topics.prediction import predictions, tables

    features = model.study.feature_ids
    tables.require_table_fits(metadata.id_count, len(features))
    check_storable(metadata.ids)
    visits = read_new_visits(metadata.to_dataframe(), model.study.visits)
    known = tables.read_history(history, model)
    with threads(n_threads):
        made = predictions.predict(model, visits, personalize=personalize, history=known)
    announce(made.notes)
    order = visits.sample_ids.get_indexer(metadata.ids)
    return (
        shares_table(pd.DataFrame(made.abundances[order], metadata.ids, features)),
        shares_table(pd.DataFrame(made.shares[order], metadata.ids, model.topic_ids)),
    )


def predict_intervals(
    model: TopicModel,
    metadata: qiime2.Metadata,
    history: biom.Table = None,
    personalize: bool = True,
    level: float = 0.9,
    features: list[str] | None = None,
    n_features: int = 50,
    n_threads: int = 1,
) -> PredictionIntervals:
    from q2_lgtm.topics.prediction import predictions, tables

    columns = tables.chosen_features(model, features, n_features)
    tables.require_intervals_fit(metadata.id_count, len(model.topic_ids) + len(columns))
    visits = read_new_visits(metadata.to_dataframe(), model.study.visits)
    known = tables.read_history(history, model)
    with threads(n_threads):
        made = predictions.predict(
            model, visits, personalize=personalize, history=known, columns=columns
        )
    announce(made.notes)
    return tables.interval_table(made, level)


def _score_fold(
    table: biom.Table,
    metadata: qiime2.Metadata,
    design: StudyParameters,
    settings: TopicSettings,
    task: str,
    fold: int,
    n_folds: int = N_FOLDS,
    compare_with: list[str] | None = None,
    n_threads: int = 1,
) -> ModelScores:
    study = read_study(table, metadata.to_dataframe(), design.columns)
    from q2_lgtm.topics.evaluation import fold_scores, topic_quality
    from q2_lgtm.validation import tasks
    from q2_lgtm.validation.paired_comparison import with_clusters

    methods = ["lgtm", *sorted(set(compare_with or ()))]
    with threads(n_threads):
        if task == tasks.STABILITY:
            return topic_quality.score_stability(study, settings, methods)
        if task == tasks.RECONSTRUCTION:
            return topic_quality.score_reconstruction(study, settings, fold, n_folds, methods)
        scores = fold_scores.score_fold(study, settings, task, fold, n_folds)
    return with_clusters(scores, study.visits)


def _join_folds(folds: ModelScores, notes: list[str] | None = None) -> ModelScores:
    from q2_lgtm.validation.paired_comparison import with_comparisons

    scores = ModelScores.joined(folds)  # type: ignore[arg-type]  # a List input is annotated so
    return with_comparisons(replace(scores, notes=(*scores.notes, *(notes or ()))), MODELS)


def _view_evaluation(output_dir: str, scores: ModelScores, taxonomy: pd.Series = None) -> None:
    from q2_lgtm.reports.topics.evaluation import write_evaluation

    write_evaluation(Path(output_dir), scores, taxonomy)
