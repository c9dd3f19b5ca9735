"""A study prepared for learning: standard values of the chosen features, and transitions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from q2_lgtm.network.preparation.feature_selection import Selection, screen, select
from q2_lgtm.network.preparation.scaling import abundances, fit_layer, standard_values
from q2_lgtm.network.preparation.transitions import find_transitions
from q2_lgtm.network.preparation.variables import Variable, read_variables
from q2_lgtm.results.network.findings import RANKING_METHODS
from q2_lgtm.results.network.nodes import NodeNumbering
from q2_lgtm.results.network.parts import FittedLayer, NetworkSettings
from q2_lgtm.study import InputError, Layer, Study, Visits
from q2_lgtm.study.errors import counted
from q2_lgtm.study.grouping import means
from q2_lgtm.study.subject_groups import check_groups, subject_values


@dataclass(frozen=True, eq=False)
class Panel:
    visits: Visits
    layers: tuple[FittedLayer, ...]
    values: np.ndarray  # (visits, features) standard values; NaN where a layer wasn't assayed
    abundances: np.ndarray  # the same cells in the tables' units
    previous: np.ndarray  # (visits, layers) the visit that a transition starts from, or -1
    least_values: np.ndarray  # (visits, layers) the log of each sample's least non-zero value
    variables: tuple[Variable, ...]
    selections: tuple[Selection, ...]
    summary: pd.DataFrame  # a row per layer
    settings: NetworkSettings
    notes: tuple[str, ...]

    @property
    def within(self) -> bool:
        """Whether trends and subject intercepts are removed. If not, the dynamics are pooled."""
        return self.settings.dynamics == "within"

    @cached_property
    def layer_of(self) -> np.ndarray:
        return layer_of(self.layers)

    @cached_property
    def subject_means(self) -> np.ndarray:
        """(subjects, features) means; NaN where a subject lacks the layer."""
        return means(self.values, self.visits.subjects, len(self.visits.subject_ids))

    @cached_property
    def subject_clusters(self) -> np.ndarray:
        return subject_clusters(self.visits)

    @cached_property
    def numbering(self) -> NodeNumbering:
        return NodeNumbering(self.values.shape[1])

    def features(self, layer: int) -> np.ndarray:
        return np.flatnonzero(self.layer_of == layer)

    def assayed(self, layer: int) -> np.ndarray:
        return ~np.isnan(self.values[:, self.features(layer)[0]])


def layer_of(layers: tuple[FittedLayer, ...]) -> np.ndarray:
    """Each feature's layer."""
    return np.repeat(np.arange(len(layers)), [len(layer.spreads) for layer in layers])


def subject_clusters(visits: Visits) -> np.ndarray:
    """(subjects,) each one's cluster, which without a `cluster_column` is itself."""
    return visits.clusters[np.unique(visits.subjects, return_index=True)[1]]


def prepare(study: Study, settings: NetworkSettings, is_fold: bool = False) -> Panel:
    """Each layer is prepared on all of its own samples. A fold may have a group of one subject."""
    _check_settings(settings)
    n_samples = [layer.assayed.sum() for layer in study.layers]
    study = _with_enough_visits(study, settings.min_time_points)
    visits, notes = study.visits, list(study.notes)
    column = settings.phenotype_column
    if column is not None and not is_fold:
        check_groups(visits.frame[column], visits.frame[visits.columns.individual_id], "phenotype")
    phenotypes = None if column is None else subject_values(visits, column)
    clusters = subject_clusters(visits)
    fitted, selections, starts, summary = [], [], [], []
    for layer, n_read in zip(study.layers, n_samples, strict=True):
        rows, name = layer.assayed, f"{layer.name} table"
        previous, gaps = find_transitions(visits, layer, settings)
        screened = screen(
            layer.values[rows],
            layer.feature_ids,
            layer.compositional,
            settings.min_prevalence,
            name,
        )
        selection = select(screened, visits.subjects[rows], phenotypes, clusters, settings, name)
        fitted.append(fit_layer(layer, selection.scale, visits, gaps, settings))
        selections.append(selection)
        starts.append(previous)
        summary.append(
            {"layer": layer.name, "n_samples": rows.sum()}
            | {"n_subjects": len(np.unique(visits.subjects[rows]))}
            | gaps
            | {"n_features_read": len(layer.feature_ids), **selection.counts}
            | {"n_features": len(selection.scale.feature_ids)}
        )
        if n_read > rows.sum():
            notes.append(
                f"Left out {counted(n_read - rows.sum(), f'{layer.name} sample')} of subjects with "
                f"fewer than {settings.min_time_points} time points in that layer."
            )
    pairs = list(zip(study.layers, fitted, strict=True))
    return Panel(
        visits,
        tuple(fitted),
        np.hstack([standard_values(layer, scale, visits.times) for layer, scale in pairs]),
        np.hstack([abundances(layer, scale) for layer, scale in pairs]),
        np.column_stack(starts),
        np.column_stack([_least_values(layer) for layer in study.layers]),
        read_variables(visits, settings),
        tuple(selections),
        pd.DataFrame(summary),
        settings,
        tuple(notes),
    )


def _least_values(layer: Layer) -> np.ndarray:
    least, starts = np.full(len(layer.assayed), np.nan), layer.values.indptr[:-1]
    least[layer.assayed] = np.log(np.minimum.reduceat(layer.values.data, starts[layer.assayed]))
    return least


def _check_settings(settings: NetworkSettings) -> None:
    needs = {
        f"feature_selection={settings.feature_selection}": settings.feature_selection
        in RANKING_METHODS,
        "min_log_bayes_factor": settings.min_log_bayes_factor is not None,
        "search=phenotype-centred": settings.search == "phenotype-centred",
    }
    for name, is_used in needs.items():
        if is_used and settings.phenotype_column is None:
            raise InputError(f"`{name}` needs a phenotype. Set `phenotype_column`, or drop it.")


def _with_enough_visits(study: Study, least: int) -> Study:
    subjects, layers = study.visits.subjects, []
    for layer in study.layers:
        sizes = np.bincount(subjects, layer.assayed).astype(int)
        if sizes.max() < least:
            raise InputError(
                f"No subject has {least} time points in the {layer.name} table; the most is "
                f"{sizes.max()}, among {counted((sizes > 0).sum(), 'subject')}. Lower "
                "`min_time_points`. Two visits can't tell a subject's intercept from its "
                "dynamics, so they also need `dynamics=pooled`."
            )
        layers.append(layer.only_at(sizes[subjects] >= least))
    kept = np.any([layer.assayed for layer in layers], axis=0)
    return Study(tuple(layers), study.visits, study.notes).subset(kept)
