"""`predict_outcome`, the hidden steps of `fit_outcome`, and their pages."""

from pathlib import Path

import biom
import pandas as pd
import qiime2

from q2_lgtm.plugin.layer_tables import by_layer
from q2_lgtm.plugin.runtime import announce, threads
from q2_lgtm.plugin.study_parameters import StudyParameters
from q2_lgtm.results.outcomes.findings import OutcomeFindings, OutcomePredictions, OutcomeTrials
from q2_lgtm.results.outcomes.model import NewColumns, OutcomeModel, OutcomeSettings
from q2_lgtm.results.scores import ModelScores


def _cross_validate_outcome(
    table: biom.Table,
    metadata: qiime2.Metadata,
    design: StudyParameters,
    settings: OutcomeSettings,
    partition: int,
    pathways: biom.Table = None,
    metabolites: biom.Table = None,
    n_threads: int = 1,
) -> OutcomeTrials:
    from q2_lgtm.outcomes.cross_validation import run_trials
    from q2_lgtm.outcomes.histories import read_histories

    tables, frame = by_layer(table, pathways, metabolites), metadata.to_dataframe()
    histories = read_histories(tables, frame, design.columns, settings)
    with threads(n_threads):
        return run_trials(histories, frame, settings, partition)


def _evaluate_outcome(
    trials: OutcomeTrials,
    table: biom.Table,
    metadata: qiime2.Metadata,
    design: StudyParameters,
    settings: OutcomeSettings,
    pathways: biom.Table = None,
    metabolites: biom.Table = None,
    n_threads: int = 1,
) -> tuple[OutcomeModel, OutcomePredictions, ModelScores, OutcomeFindings]:
    from q2_lgtm.outcomes.evaluation import evaluate
    from q2_lgtm.outcomes.histories import read_histories

    tables = by_layer(table, pathways, metabolites)
    histories = read_histories(tables, metadata.to_dataframe(), design.columns, settings)
    with threads(n_threads):
        return evaluate(histories, trials, settings)  # type: ignore[arg-type]  # a list of them


def predict_outcome(
    outcome_model: OutcomeModel,
    table: biom.Table,
    metadata: qiime2.Metadata,
    names: NewColumns,
    pathways: biom.Table = None,
    metabolites: biom.Table = None,
    microbiome_only: bool = False,
    n_threads: int = 1,
) -> OutcomePredictions:
    from q2_lgtm.outcomes.new_subjects import predict_new
    from q2_lgtm.reports.outcomes.sentences import coverage_sentences, score_sentence

    tables, frame = by_layer(table, pathways, metabolites), metadata.to_dataframe()
    with threads(n_threads):
        predictions = predict_new(outcome_model, tables, frame, names, microbiome_only)
    announce([*predictions.notes, *coverage_sentences(predictions), score_sentence(predictions)])
    return predictions


def view_outcome_predictions(output_dir: str, predictions: OutcomePredictions) -> None:
    from q2_lgtm.reports.outcomes.predictions import write_predictions

    write_predictions(Path(output_dir), predictions)


def _view_outcome(output_dir: str, findings: OutcomeFindings, taxonomy: pd.Series = None) -> None:
    from q2_lgtm.reports.outcomes.summary import write_summary

    announce(findings.notes)
    write_summary(Path(output_dir), findings, taxonomy)
