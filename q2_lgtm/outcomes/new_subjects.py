"""A fitted model applied to new subjects, or to another cohort."""

from dataclasses import replace

import biom
import numpy as np
import pandas as pd

from q2_lgtm.outcomes.accuracy import accuracy_of
from q2_lgtm.outcomes.drivers import features_of_inputs
from q2_lgtm.outcomes.fitting import predict
from q2_lgtm.outcomes.histories import Histories, histories_of, notes_on_late_subjects
from q2_lgtm.outcomes.prediction_table import prediction_table
from q2_lgtm.results.outcomes.findings import SIGNIFICANCE, OutcomePredictions
from q2_lgtm.results.outcomes.model import (
    COMBINED,
    LEAST_SUBJECTS,
    MICROBIOME,
    TOPICS,
    NewColumns,
    OutcomeModel,
)
from q2_lgtm.study import Columns, FittedFeatures, InputError, Study, Visits, read_layers_for_model
from q2_lgtm.study.clusters import read_clusters
from q2_lgtm.study.columns import check_present
from q2_lgtm.study.errors import counted, examples
from q2_lgtm.study.labels import matched_labels

_LEAST_WEIGHT = 0.5  # of a layer's. With less, the prediction is mostly of what the table lacks.


def predict_new(
    model: OutcomeModel,
    tables: dict[str, biom.Table],
    metadata: pd.DataFrame,
    names: NewColumns,
    microbiome_only: bool = False,
) -> OutcomePredictions:
    model = _for_new_study(model, metadata, names, microbiome_only)
    study = _read_study(model, tables, metadata, names.cluster_column)
    coverage, notes = _coverage(model, study)
    histories = histories_of(study, model.outcome)
    predicted = predict(model, histories)

    recorded, accuracy = histories.subset(histories.is_recorded), None
    if len(np.unique(recorded.values)) > 1 and len(np.unique(recorded.clusters)) >= LEAST_SUBJECTS:
        known = {method: values[histories.is_recorded] for method, values in predicted.items()}
        accuracy = accuracy_of(known, recorded)
    notes += notes_on_late_subjects(histories) + _notes_on_time(model, histories)
    if model.p_value is not None and model.p_value > SIGNIFICANCE:
        notes.append(
            "In the study that this model was fitted to, the microbiome predicted the outcome no "
            f"better than chance (p = {model.p_value:.2g})."
        )
    return OutcomePredictions(
        prediction_table(predicted[model.method], histories),
        (*study.notes, *notes),
        accuracy,
        coverage,
        outcome=model.outcome,
        method=model.method,
        held_out=False,
    )


def _for_new_study(
    model: OutcomeModel, metadata: pd.DataFrame, names: NewColumns, microbiome_only: bool
) -> OutcomeModel:
    """The model under the new study's column names, and with only the parts that are wanted."""
    fitted = model.columns
    outcome = replace(model.outcome, column=names.outcome_column or model.outcome.column)
    check_present(metadata, [name for name in vars(names).values() if name])
    if microbiome_only:
        model = replace(
            model,
            scores={MICROBIOME: model.scores[MICROBIOME]},
            calibrations={MICROBIOME: model.calibrations[MICROBIOME]},
        )
    covariates = fitted.covariates if model.method == COMBINED else ()
    uses_past = model.method == COMBINED and outcome.horizon is not None
    needed = [*covariates, outcome.column] if uses_past else covariates
    if lacking := [name for name in needed if name not in metadata]:
        raise InputError(
            f"The model uses {examples(lacking)}, which the metadata lacks. Add or rename those "
            "columns, or predict without covariates by `microbiome_only`."
        )
    columns = Columns(
        state=names.state_column or fitted.state,
        individual_id=names.individual_id_column or fitted.individual_id,
        covariates=(*covariates, outcome.column) if outcome.column in metadata else covariates,
    )
    return replace(model, outcome=outcome, columns=columns)


def _read_study(
    model: OutcomeModel,
    tables: dict[str, biom.Table],
    metadata: pd.DataFrame,
    cluster_column: str | None,
) -> Study:
    columns, outcome = model.columns, model.outcome
    notes: list[str] = []
    levels = {name: model.covariate_levels.get(name) for name in columns.covariates}
    metadata = metadata.copy()
    for name, known in levels.items():
        if known is not None:
            metadata[name] = _with_known_levels(metadata[name], known, notes)
    if outcome.levels and outcome.column in levels:
        levels[outcome.column] = outcome.levels
    # The model has no visits, so the reader gets an empty table of the same kinds of columns.
    empty = {
        name: np.empty(0) if known is None else pd.Categorical([], pd.Index(known, dtype=object))
        for name, known in (levels | {columns.individual_id: ()}).items()
    }
    fitted = Visits(pd.DataFrame(empty), columns, time_origin=model.time_origin)
    features = {
        layer.name: FittedFeatures(layer.feature_ids, layer.compositional, is_selection=True)
        for layer in model.encoding.layers
        if layer.name != TOPICS
    }
    study = read_layers_for_model(tables, metadata, features, fitted)
    visits, clustered = study.visits, replace(columns, cluster=cluster_column)
    if clustered.has_clusters:
        clusters = read_clusters(metadata, clustered, visits.frame[columns.individual_id])
        frame = visits.frame.assign(**{str(cluster_column): clusters})
        visits = replace(visits, frame=frame, columns=clustered)
    return replace(study, visits=visits, notes=(*study.notes, *notes))


def _with_known_levels(cells: pd.Series, known: tuple[str, ...], notes: list[str]) -> pd.Series:
    """Other levels count as blank, as rare ones did in the fit."""
    labels = matched_labels(cells, pd.Index(known, dtype=object))
    is_other = labels.notna() & ~labels.isin(known)
    if known and not labels.isin(known).any():
        return cells  # named another way throughout, which the reader refuses
    if is_other.any():
        notes.append(
            f"The model has no weight for {examples(labels[is_other].unique())} in column "
            f"{cells.name!r}, so they count as blank."
        )
    return labels.mask(is_other)


def _coverage(model: OutcomeModel, study: Study) -> tuple[pd.DataFrame, list[str]]:
    """How much of each layer's features, and of their weight in the score, the study has."""
    squares = np.bincount(features_of_inputs(model), (model.scores[MICROBIOME].weights ** 2).sum(1))
    given = {layer.name: layer.feature_ids for layer in study.layers}
    rows, notes, start = [], [], 0
    for layer in model.encoding.layers:
        weights = squares[start : (start := start + len(layer.feature_ids))]
        if layer.name == TOPICS:
            continue
        is_found = layer.feature_ids.isin(given.get(layer.name, []))
        share = 1 - weights[~is_found].sum() / (weights.sum() or 1)
        rows.append((layer.name, len(is_found), is_found.sum(), share))
        if layer.name not in given:
            notes.append(f"The model also uses {layer.name}, and predicts less well without them.")
        elif share < _LEAST_WEIGHT:
            lacking = layer.feature_ids[~is_found][np.argsort(-weights[~is_found])]
            raise InputError(
                f"The {layer.name} table lacks {counted(len(lacking), 'feature')} with "
                f"{1 - share:.0%} of the model's weight: {examples(lacking)}. Process and name "
                "features as for the fit, and don't filter them. If they were looked for and never "
                "found, add them as rows of zeros."
            )
    return pd.DataFrame(rows, columns=["layer", "n_features", "n_found", "weight_found"]), notes


def _notes_on_time(model: OutcomeModel, histories: Histories) -> list[str]:
    """Another unit or origin puts most visits at one end of the model's time axis."""
    visits, encoding = histories.study.visits, model.encoding
    times = visits.times[histories.rows()]
    low, high = np.interp([0.1, 0.9], encoding.positions, encoding.times)
    if low <= np.median(times) <= high:
        return []
    return [
        f"Half of these visits have {visits.columns.state!r} up to {np.median(times):g}, and most "
        f"of the model's had {low:.4g} to {high:.4g}. Check that the unit and origin are the same."
    ]
