"""Standard values: a feature's log, less its trend, over its standard deviation."""

import numpy as np

from q2_lgtm.network.preparation import logs
from q2_lgtm.network.preparation.trend import fit_trend, trend_basis, trend_knots
from q2_lgtm.results.network.parts import FittedLayer, LogScale, NetworkSettings
from q2_lgtm.study import Layer, Visits
from q2_lgtm.study.grouping import centred

# The remainder of a composition that the network holds whole is zero, which has no log. This share
# is about one read in a sample of ordinary depth.
_LEAST_REMAINDER = 1e-4


def fit_layer(
    layer: Layer, scale: LogScale, visits: Visits, gaps: dict[str, float], settings: NetworkSettings
) -> FittedLayer:
    """Each feature's trend, and its standard deviation within subjects. With pooled dynamics
    they are its mean, and its standard deviation over all samples."""
    rows = layer.assayed
    times, values = visits.times[rows], logs.logs(layer.values[rows], layer.feature_ids, scale)
    subjects = visits.subjects[rows]
    knots, groups = times[:1], np.zeros_like(subjects)
    if settings.dynamics == "within":
        knots, groups = trend_knots(times), subjects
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


def standard_values(layer: Layer, fitted: FittedLayer, times: np.ndarray) -> np.ndarray:
    """(visits, the fitted features); NaN where the layer wasn't assayed."""
    values = logs.logs(layer.values, layer.feature_ids, fitted.logs)
    values = (values - trend_basis(times, fitted.knots) @ fitted.trend) / fitted.spreads
    return np.where(layer.assayed[:, None], values, np.nan)


def as_logs(values: np.ndarray, fitted: FittedLayer, times: np.ndarray) -> np.ndarray:
    """The inverse of `standard_values`, as far as logs."""
    return values * fitted.spreads + trend_basis(times, fitted.knots) @ fitted.trend


def abundances(layer: Layer, fitted: FittedLayer) -> np.ndarray:
    """(visits, the fitted features) in the table's units; NaN where it wasn't assayed."""
    values = logs.columns_of(layer.values, layer.feature_ids, fitted.logs.feature_ids).toarray()
    return np.where(layer.assayed[:, None], values, np.nan)


def remainders(layer: Layer, scale: LogScale) -> np.ndarray:
    """(visits,) the log-ratio of all of a composition that the scale's features leave out."""
    rest = layer.values @ ~layer.feature_ids.isin(scale.feature_ids)
    denominators = logs.denominators(layer.values, layer.feature_ids, scale)
    ratios = np.log(np.maximum(rest, _LEAST_REMAINDER)) - denominators
    return np.where(layer.assayed, ratios, np.nan)
