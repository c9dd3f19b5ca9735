"""A network's forecasts and phenotypes on held-out subjects. Each fold refits everything."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from q2_lgtm.network.edges.edge_table import edge_tables
from q2_lgtm.network.evaluation.consensus import consensus_probabilities
from q2_lgtm.network.inference.kalman_filter import filters_in_batches
from q2_lgtm.network.inference.parameters import drop_negligible_edges, fit_parameters
from q2_lgtm.network.inference.phenotype_classifier import PhenotypeClassifier
from q2_lgtm.network.inference.state_space import StateSpaceModel
from q2_lgtm.network.preparation import logs
from q2_lgtm.network.preparation.panel import Panel, prepare
from q2_lgtm.network.preparation.scaling import as_logs
from q2_lgtm.network.preparation.transitions import within_gap
from q2_lgtm.network.search.structure import Structure
from q2_lgtm.results.network.model import YES
from q2_lgtm.results.network.parts import PHENOTYPE, NetworkSettings
from q2_lgtm.results.scores import CHECKED_LEVEL, ModelScores
from q2_lgtm.study import InputError, Study
from q2_lgtm.study.grouping import means
from q2_lgtm.study.subject_groups import subject_values
from q2_lgtm.validation.baselines import rolling_baselines
from q2_lgtm.validation.classification import phenotype_scores
from q2_lgtm.validation.folds import subject_folds
from q2_lgtm.validation.paired_comparison import with_clusters

_BASELINE_NAMES = {"last_observation": "persistence", "subject_mean": "subject's mean"}
_COLUMNS = ModelScores.columns | {"layer": str}


@dataclass(frozen=True, eq=False)
class _Predictions:
    means: np.ndarray  # (visits, features) standard values, given only earlier visits
    is_covered: np.ndarray
    probabilities: np.ndarray  # (subjects, levels) of the phenotype, given all of their samples
    phenotypes: np.ndarray  # (subjects,) the true levels, or -1 where blank


def score_fold(study: Study, settings: NetworkSettings, fold: int, n_folds: int) -> ModelScores:
    """Refits the network without one fold of subjects, and scores its one-step forecasts of them
    and its classification of their phenotypes, beside simpler models.

    Folds count from 1. The held-out subjects' phenotypes are never evidence.
    """
    visits, column = study.visits, settings.phenotype_column
    n_units, units = (
        visits.clusters.max() + 1,
        "clusters" if visits.columns.has_clusters else "subjects",
    )
    if n_units == 1:
        return _unscored("With one subject, none can be held out.")
    if fold > n_units:
        return _unscored(f"With {n_units} {units} there are {n_units} folds, not {n_folds}.")
    strata = None if column is None else subject_values(visits, column)[visits.subjects]
    folds = subject_folds(visits.clusters, min(n_folds, n_units), settings.random_seed, strata)
    try:
        structure = Structure(prepare(study.subset(folds != fold - 1), settings, is_fold=True))
    except InputError as error:
        return _unscored(
            f"Fold {fold} has no scores: its training subjects give no network. {error}"
        )
    panel, held_out = structure.panel, study.subset(folds == fold - 1)
    edges = edge_tables(structure)[0]
    drop_negligible_edges(structure, edges)
    state_space = _fitted(structure)
    credible = edges[edges["credible"] == YES]
    structure.refit_with_only(set(zip(credible["source"], credible["target"], strict=True)))
    state_spaces = {"network": state_space, "credible edges": _fitted(structure)}
    state_spaces["self-edges"] = _fitted(Structure(_self_edges_only(panel)))
    models = {name: _predicted(fitted, held_out) for name, fitted in state_spaces.items()}

    by_subject = _forecast_scores(state_space, held_out, models)
    totals = by_subject.assign(value=by_subject["value"] * by_subject["n"])
    table = totals.groupby(["task", "layer", "method", "metric"], sort=False)[["value", "n"]].sum()
    parts = [table.assign(value=table["value"] / table["n"]).reset_index()]
    if state_space.phenotype is not None and column is not None:
        truth, known = models["network"].phenotypes, subject_values(panel.visits, column)
        (values, columns), subjects = state_space.read(held_out), held_out.visits.subjects
        subject_means, lasts = (
            means(values, subjects, len(truth)),
            np.bincount(subjects).cumsum() - 1,
        )
        n_screened = panel.summary["n_features_screened"].to_numpy(int)
        classifier = PhenotypeClassifier(state_space, panel.values, n_screened)
        probabilities = {
            "network": classifier.probabilities(values, subjects, columns)[lasts],
            "credible edges": models["credible edges"].probabilities,
        }
        n_edges = (edges["source_layer"] == PHENOTYPE).sum()
        probabilities["consensus"] = consensus_probabilities(panel, n_edges, subject_means)
        for name, found in probabilities.items():
            parts.append(
                phenotype_scores(name, found, truth, known[known >= 0]).assign(layer=PHENOTYPE)
            )
    table = pd.concat(parts).drop_duplicates(ignore_index=True).assign(fold=fold)
    table = table[list(_COLUMNS)]
    if visits.columns.has_clusters:
        table = table.assign(n_clusters=float(held_out.visits.clusters.max() + 1))
    return with_clusters(ModelScores(table, subjects=by_subject.assign(fold=fold)), visits)


def _unscored(reason: str) -> ModelScores:
    """A small study still gets its network, and the scores of the folds that can be fitted."""
    return ModelScores(pd.DataFrame(columns=list(_COLUMNS)).astype(_COLUMNS), (reason,))


def _fitted(structure: Structure) -> StateSpaceModel:
    return StateSpaceModel(
        fit_parameters(structure), structure.panel.visits, structure.panel.settings
    )


def _self_edges_only(panel: Panel) -> Panel:
    columns = replace(panel.visits.columns, covariates=(), categorical=())
    settings = replace(
        panel.settings, max_parents=1, search="hill-climbing", phenotype_column=None, edge_rules=()
    )
    return replace(
        panel, visits=replace(panel.visits, columns=columns), variables=(), settings=settings
    )


def _predicted(state_space: StateSpaceModel, study: Study) -> _Predictions:
    (values, columns), visits = state_space.read(study), study.visits
    subjects, times = visits.subjects, visits.times
    phenotypes = state_space.phenotypes(columns[np.unique(subjects, return_index=True)[1]])
    span = (
        [] if state_space.phenotype is None else state_space.spans[state_space.phenotype].tolist()
    )
    columns[:, span] = np.nan
    expected, is_covered = np.empty(values.shape), np.empty(values.shape, dtype=bool)
    probabilities = np.empty((len(phenotypes), len(span) + 1))
    for kalman, rows_by_visit in filters_in_batches(state_space, subjects, values, columns):
        for rows in rows_by_visit:
            kalman.predict(times[rows, None], columns[rows], ~np.isnan(values[rows]))
            before = kalman.marginals(len(rows))
            with np.errstate(invalid="ignore", divide="ignore"):  # layers that didn't move
                expected[rows] = before.mean
                is_covered[rows] = before.tail(values[rows]) >= 1 - CHECKED_LEVEL
            kalman.update(values[rows])
        probabilities[subjects[rows_by_visit[0]]] = kalman.probabilities.T
    return _Predictions(expected, is_covered, probabilities, phenotypes)


def _forecast_scores(
    state_space: StateSpaceModel, study: Study, models: dict[str, _Predictions]
) -> pd.DataFrame:
    """By subject, over its transitions: the mean squared error of logs, and intervals' coverage."""
    parts = []
    for position, (layer, fitted) in enumerate(zip(study.layers, state_space.layers, strict=True)):
        rows, features = np.flatnonzero(layer.assayed), state_space.layer_of == position
        subjects, times = study.visits.subjects[rows], study.visits.times[rows]
        observed = logs.logs(layer.values[rows], layer.feature_ids, fitted.logs)
        ends = 1 + np.flatnonzero(
            (np.diff(subjects) == 0) & within_gap(np.diff(times), fitted.max_gap)
        )
        cells = np.ix_(rows[ends], features)
        forecasts = {
            name: as_logs(model.means[cells], fitted, times[ends]) for name, model in models.items()
        }
        for name, forecast in rolling_baselines(observed, subjects, ends).items():
            forecasts[_BASELINE_NAMES[name]] = forecast
        scores = {(name, "mse"): np.square(observed[ends] - f) for name, f in forecasts.items()}
        scores |= {(name, "coverage"): model.is_covered[cells] for name, model in models.items()}
        scored, labels, sizes = np.unique(subjects[ends], return_inverse=True, return_counts=True)
        for (method, metric), values in scores.items():
            found = {
                "subject": study.visits.subject_ids[scored],
                "value": np.bincount(labels, values.mean(axis=1)) / sizes,
                "n": sizes,
            }
            described = {
                "task": "forecast",
                "layer": layer.name,
                "method": method,
                "metric": metric,
            }
            parts.append(pd.DataFrame(found | described))
    return pd.concat(parts, ignore_index=True)
