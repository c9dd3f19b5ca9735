"""A study prepared for learning: standard values of the chosen features, and transitions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from q2_lgtm.network.preparation import logs
from q2_lgtm.network.preparation.feature_selection import Selection, screen, select
from q2_lgtm.network.preparation.variables import Variable, read_variables
from q2_lgtm.results.network.findings import RANKING_METHODS
from q2_lgtm.results.network.parts import FittedLayer, LogScale, NetworkSettings
from q2_lgtm.study import InputError, Layer, Study, Visits
from q2_lgtm.study.errors import counted
from q2_lgtm.study.grouping import centred, means
from q2_lgtm.study.subject_groups import check_groups, subject_values

MIN_ROWS = 10  # behind any edge, beyond those that estimate subjects' levels
_MOST_KNOTS, _SAMPLES_PER_KNOT = 12, 15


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
        return self.settings.dynamics == "within"

    @cached_property
    def layer_of(self) -> np.ndarray:
        return layer_of(self.layers)

    @cached_property
    def levels(self) -> np.ndarray:
        """(subjects, features) means; NaN where a subject lacks the layer."""
        return means(self.values, self.visits.subjects, len(self.visits.subject_ids))

    def features(self, layer: int) -> np.ndarray:
        return np.flatnonzero(self.layer_of == layer)

    def assayed(self, layer: int) -> np.ndarray:
        return ~np.isnan(self.values[:, self.features(layer)[0]])


def layer_of(layers: tuple[FittedLayer, ...]) -> np.ndarray:
    """Each feature's layer."""
    return np.repeat(np.arange(len(layers)), [len(layer.spreads) for layer in layers])


def prepare(study: Study, settings: NetworkSettings, is_fold: bool = False) -> Panel:
    """Each layer is prepared on all of its own samples. A fold may have a group of one subject."""
    _check_settings(settings)
    n_samples = [layer.assayed.sum() for layer in study.layers]
    study = _followed(study, settings.min_time_points)
    visits, notes = study.visits, list(study.notes)
    column = settings.phenotype_column
    if column is not None and not is_fold:
        check_groups(visits.frame[column], visits.frame[visits.columns.individual_id], "phenotype")
    phenotypes = None if column is None else subject_values(visits, column)
    fitted, selections, starts, summary = [], [], [], []
    for layer, n_read in zip(study.layers, n_samples, strict=True):
        rows, name = layer.assayed, f"{layer.name} table"
        previous, gaps = _transitions(visits, layer, settings)
        screened = screen(
            layer.values[rows],
            layer.feature_ids,
            layer.compositional,
            settings.min_prevalence,
            name,
        )
        selection = select(screened, visits.subjects[rows], phenotypes, settings, name)
        fitted.append(_fit_layer(layer, selection.scale, visits, gaps, settings))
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


def standard_values(layer: Layer, fitted: FittedLayer, times: np.ndarray) -> np.ndarray:
    values = logs.logs(layer.values, layer.feature_ids, fitted.logs)
    values = (values - trend_basis(times, fitted.knots) @ fitted.trend) / fitted.spreads
    return np.where(layer.assayed[:, None], values, np.nan)


def as_logs(values: np.ndarray, fitted: FittedLayer, times: np.ndarray) -> np.ndarray:
    """The inverse of `standard_values`, as far as logs."""
    return values * fitted.spreads + trend_basis(times, fitted.knots) @ fitted.trend


def abundances(layer: Layer, fitted: FittedLayer) -> np.ndarray:
    values = logs.columns_of(layer.values, layer.feature_ids, fitted.logs.feature_ids).toarray()
    return np.where(layer.assayed[:, None], values, np.nan)


def remainders(layer: Layer, scale: LogScale) -> np.ndarray:
    """(visits,) the log-ratio of all of a composition that the scale's features leave out."""
    rest = layer.values @ ~layer.feature_ids.isin(scale.feature_ids)
    ratios = np.log(np.maximum(rest, 1e-4)) - logs.denominators(
        layer.values, layer.feature_ids, scale
    )
    return np.where(layer.assayed, ratios, np.nan)


def trend_basis(times: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """(times, knots) weights that interpolate linearly."""
    return np.column_stack([np.interp(times, knots, unit) for unit in np.eye(len(knots))])


def fit_trend(values: np.ndarray, basis: np.ndarray, subjects: np.ndarray) -> np.ndarray:
    """From changes within subjects, so that who was sampled when can't shape it."""
    trend = np.linalg.lstsq(centred(basis, subjects), centred(values, subjects), rcond=1e-8)[0]
    return trend + (values - basis @ trend).mean(axis=0)


def within_gap(gaps: np.ndarray | float, max_gap: np.ndarray | float) -> np.ndarray:
    # The margin keeps a gap of exactly the limit in, whatever the unit of time.
    return np.less_equal(gaps, max_gap * (1 + 1e-6))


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


def _followed(study: Study, least: int) -> Study:
    subjects, layers = study.visits.subjects, []
    for layer in study.layers:
        sizes = np.bincount(subjects, layer.assayed).astype(int)
        if sizes.max() < least:
            raise InputError(
                f"No subject has {least} time points in the {layer.name} table; the most is "
                f"{sizes.max()}, among {counted((sizes > 0).sum(), 'subject')}. Lower "
                "`min_time_points`. Two visits can't tell a subject's level from its dynamics, "
                "so they also need `dynamics=pooled`."
            )
        layers.append(layer.only_at(sizes[subjects] >= least))
    kept = np.any([layer.assayed for layer in layers], axis=0)
    return Study(tuple(layers), study.visits, study.notes).subset(kept)


def _transitions(
    visits: Visits, layer: Layer, settings: NetworkSettings
) -> tuple[np.ndarray, dict[str, float]]:
    """Consecutive samples of the layer in one subject, and their counts and gaps."""
    rows = np.flatnonzero(layer.assayed)
    follows = np.diff(visits.subjects[rows]) == 0
    before, after = rows[:-1][follows], rows[1:][follows]
    gaps = visits.times[after] - visits.times[before]
    max_gap = settings.max_gap or 2 * np.median(gaps)
    kept = within_gap(gaps, max_gap)
    n_levels = len(np.unique(visits.subjects[after[kept]])) * (settings.dynamics == "within")
    if kept.sum() - n_levels < MIN_ROWS:
        spent = f", and {n_levels} go to estimating subjects' levels" if n_levels else ""
        raise InputError(
            f"Too few transitions in the {layer.name} table: {kept.sum()} of {len(gaps)} pairs of "
            f"consecutive samples are at most {max_gap:g} apart (the median is "
            f"{np.median(gaps):g}){spent}. At least {MIN_ROWS} must remain. Raise `max_gap`, add "
            "visits, or with two visits a subject use `dynamics=pooled`."
        )
    previous = np.full(len(visits), -1)
    previous[after[kept]] = before[kept]
    counts = {"n_transitions": kept.sum(), "n_long_gaps": (~kept).sum()}
    return previous, counts | {"typical_gap": np.median(gaps[kept]), "max_gap": max_gap}


def _fit_layer(
    layer: Layer, scale: LogScale, visits: Visits, gaps: dict[str, float], settings: NetworkSettings
) -> FittedLayer:
    rows = layer.assayed
    times, values = visits.times[rows], logs.logs(layer.values[rows], layer.feature_ids, scale)
    subjects = visits.subjects[rows]
    knots, groups = times[:1], np.zeros_like(subjects)
    if settings.dynamics == "within":
        knots, groups = np.unique(times), subjects
        n_knots = np.clip(len(times) // _SAMPLES_PER_KNOT, 2, _MOST_KNOTS)
        if len(knots) > n_knots:
            knots = np.unique(np.quantile(times, np.linspace(0, 1, n_knots), method="nearest"))
    basis = trend_basis(times, knots)
    trend = fit_trend(values, basis, groups)

    def spread(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
        squares = np.square(centred(values, groups)).sum(axis=0)
        return np.maximum(np.sqrt(squares / (len(groups) - len(np.unique(groups)))), 1e-6)

    rest = remainders(layer, scale)[rows, None]
    return FittedLayer(
        layer.name,
        scale,
        knots,
        trend,
        spread(values - basis @ trend, groups),
        float(gaps["typical_gap"]),
        float(gaps["max_gap"]),
        float(rest.mean()),
        float(spread(rest, subjects)[0]),
    )
