"""What the covariates would have said of each training sample, had its cluster been left out."""

from dataclasses import replace

import numpy as np

from q2_lgtm.results.topic_model import TopicSettings
from q2_lgtm.results.topics.additive_gp import AdditiveGP
from q2_lgtm.study import Visits
from q2_lgtm.topics.factorisation.training import train_covariates
from q2_lgtm.topics.gp.components import Design
from q2_lgtm.topics.gp.fitting import prior_precision
from q2_lgtm.topics.gp.mixing import expected_shares, softmax
from q2_lgtm.topics.gp.posterior_mode import (
    REFIT_TOLERANCE,
    DesignOperator,
    InverseHessian,
    Objective,
    posterior_mode,
)
from q2_lgtm.validation.folds import subject_folds

_N_FOLDS = 5  # each refit keeps four fifths of the subjects, and so errs much as the whole fit does
_MAX_REFIT_STEPS = 10  # only bounds the time: refits start near their mode
# With as many clusters and samples as these, no one cluster moves the population's curves enough
# to matter, and the refits are saved. `average` has the weaker prior, and so memorises more.
_MANY_CLUSTERS, _MANY_SAMPLES = {"additive": 40, "average": 100}, 500


def cross_fitted_shares(
    gp: AdditiveGP, design: Design, visits: Visits, shares: np.ndarray, settings: TopicSettings
) -> np.ndarray:
    """(samples, topics) for the population, cross-fitted over folds of clusters.

    A small study's fit has partly memorised its `shares`, and intervals calibrated on that would be
    too narrow. The topics stay fixed.
    """
    expected = expected_shares(gp, visits, visits, subject_effects=False)
    n_clusters = visits.clusters.max() + 1
    is_large = n_clusters >= _MANY_CLUSTERS[gp.mixing] and len(visits) >= _MANY_SAMPLES
    if is_large or min(n_clusters, shares.shape[1]) == 1:
        return expected
    folds = subject_folds(visits.clusters, min(_N_FOLDS, n_clusters), settings.random_seed)
    for fold in range(folds.max() + 1):
        is_left_out = folds == fold
        if gp.mixing == "average":
            rows = np.flatnonzero(~is_left_out)
            refitted, _ = train_covariates(gp.components, design, shares, rows, settings)
        else:
            refitted = _refitted(gp, design, shares, ~is_left_out)
        population = expected_shares(refitted, visits, visits, subject_effects=False)
        expected[is_left_out] = population[is_left_out]
    return expected


def _refitted(
    gp: AdditiveGP, design: Design, shares: np.ndarray, is_kept: np.ndarray
) -> AdditiveGP:
    operator = DesignOperator(design)
    objective = Objective(shares.T, is_kept / gp.dispersion, prior_precision(gp))
    preconditioner = InverseHessian(operator, objective, softmax(operator.logits(gp.weights)))
    weights = posterior_mode(
        operator, objective, preconditioner, gp.weights, _MAX_REFIT_STEPS, REFIT_TOLERANCE
    )
    return replace(gp, weights=weights)
