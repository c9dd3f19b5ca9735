"""What a study's variables do to many features at once, which would otherwise pass for edges."""

import numpy as np

from q2_lgtm.network.preparation.panel import Panel
from q2_lgtm.network.preparation.trend import coarse_knots, trend_basis
from q2_lgtm.network.regression.closure import FEWEST_FEATURES, least_changed

_ROWS_PER_TERM = 15  # the usual rule of thumb for a regression is 10 to 20


def nuisance_terms(panel: Panel, layer: int) -> np.ndarray | None:
    """(transitions, terms) that are no nodes, and that every edge is conditional on.

    They are the trend, which covariates have too; changing covariates at the previous visit, for
    which any feature that they moved would stand in; and a trend for each fixed variable, the
    phenotype first, as far as the rows allow.
    """
    if not (panel.within and panel.variables):
        return None
    rows = np.flatnonzero(panel.previous[:, layer] >= 0)
    times, knots = panel.visits.times[rows], panel.layers[layer].knots
    curves = trend_basis(times, coarse_knots(knots))[:, 1:].T
    terms = [v.columns[panel.previous[rows, layer]] for v in panel.variables if not v.constant]
    for variable in (v for v in reversed(panel.variables) if v.constant):
        terms += [variable.columns[rows] * curve[:, None] for curve in curves]
    affordable = np.hstack([np.empty((len(rows), 0)), *terms])[:, : len(rows) // _ROWS_PER_TERM]
    return np.hstack([trend_basis(times, knots), affordable])


def denominator_shifts(panel: Panel, layer: int, variables: np.ndarray) -> np.ndarray | float:
    """(subjects, features): the part of their means that is only the denominator's.

    A variable that raises some features lowers the log-ratios of all others. The reference is the
    half of all screened features that the (subjects, columns) `variables` change least.
    """
    fitted, screened = panel.layers[layer], panel.selections[layer].screened
    if not fitted.logs.compositional or len(screened.prevalence) < FEWEST_FEATURES:
        return 0.0
    subjects = panel.visits.subjects[~np.isnan(panel.least_values[:, layer])]
    subject_means = screened.subject_means(subjects)
    subject_means = subject_means[
        np.isin(np.unique(subjects), panel.visits.subjects[panel.assayed(layer)])
    ]
    subject_means -= subject_means.mean(axis=0)
    effects = subject_means.T @ np.nan_to_num(variables - np.nanmean(variables, axis=0))
    weights = screened.prevalence * least_changed(effects / screened.prevalence[:, None])
    prevalence = screened.prevalence[
        screened.scale.feature_ids.get_indexer(fitted.logs.feature_ids)
    ]
    return np.outer(subject_means @ weights / (weights @ weights), prevalence / fitted.spreads)
