"""How much of the observed variation a covariate explains, less what chance would explain."""

import numpy as np

from q2_lgtm.evidence.comparison import Comparison, UntestableError
from q2_lgtm.evidence.design import Design
from q2_lgtm.evidence.linear_algebra import (
    explained_by_groups,
    orthonormal,
    outside,
    residuals,
    sums_of_squares,
)
from q2_lgtm.evidence.terms import products
from q2_lgtm.study.grouping import sum_by

_LEAST_SHARED = 0.1  # a regressor that lies nearly all in one cluster has no replicate


def explained_sums_of_squares(design: Design, name: str, values: np.ndarray) -> np.ndarray:
    """(responses,) of (samples, responses) values, given time and the other covariates.

    They may be negative by chance, and are NaN where the design can't separate the covariate.
    """
    if name == design.visits.columns.individual_id:
        return explained_by_groups(residuals(values, design.nuisance), design.series.subjects)
    try:
        comparison = design.effect(name)
    except UntestableError:
        return np.full(values.shape[1], np.nan)
    # Samples in which the covariate is blank are taken to be like the rest.
    return _beyond_chance(comparison, values[comparison.rows]) * len(values) / len(comparison.rows)


def _beyond_chance(comparison: Comparison, values: np.ndarray) -> np.ndarray:
    """A regression's sum of squares is that of a sum of clusters' scores. Their own squares are
    what chance gives, so only the products between clusters are kept: a U-statistic."""
    series, nuisance, regressors = comparison.series, comparison.nuisance, comparison.regressors
    if comparison.own_controls:  # the values need no centring: their means then score 0
        nuisance, regressors = map(series.within_subjects, (nuisance, regressors))
    nuisance = orthonormal(nuisance)
    basis, left = orthonormal(outside(regressors, nuisance)), outside(values, nuisance)
    rank = basis.shape[1]
    if not rank or not series.clusters.any():
        return np.full(values.shape[1], np.nan)
    # The squares also held part of a true effect: more, the fewer clusters a direction rests on.
    leverages = sum_by(series.clusters, products(basis, basis)).reshape(-1, rank, rank)
    shared, directions = np.linalg.eigh(np.eye(rank) - (leverages @ leverages).sum(axis=0))
    explained = np.zeros(values.shape[1])
    for kept, direction in zip(shared, (basis @ directions).T, strict=True):
        if kept > _LEAST_SHARED:
            scores = sum_by(series.clusters, left, direction)
            explained += (scores.sum(axis=0) ** 2 - sums_of_squares(scores)) / kept
    return explained
