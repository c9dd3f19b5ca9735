"""What the covariates would have said of each training sample, had its cluster been left out."""

from dataclasses import replace

import numpy as np

from q2_lgtm.results.topics.additive_gp import AdditiveGP
from q2_lgtm.study import Visits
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
# to matter, and the refits are saved.
_MANY_CLUSTERS, _MANY_SAMPLES = 40, 500


def cross_fitted_shares(
    gp: AdditiveGP, design: Design, visits: Visits, shares: np.ndarray, seed: int
) -> np.ndarray:
    """(samples, topics) for the population, cross-fitted over folds of clusters.

    A small study's fit has partly memorised its `shares`, and intervals calibrated on that would be
    too narrow. Only `additive` weights can be refitted without training the topics again.
    """
    expected = expected_shares(gp, visits, visits, subject_effects=False)
    n_clusters = visits.clusters.max() + 1
    is_large = n_clusters >= _MANY_CLUSTERS and len(visits) >= _MANY_SAMPLES
    if is_large or min(n_clusters, shares.shape[1]) == 1 or gp.mixing == "average":
        return expected
    folds = subject_folds(visits.clusters, min(_N_FOLDS, n_clusters), seed)
    operator, precision = DesignOperator(design), prior_precision(gp)
    fitted = softmax(operator.logits(gp.weights))
    for fold in range(folds.max() + 1):
        is_left_out = folds == fold
        objective = Objective(shares.T, ~is_left_out / gp.dispersion, precision)
        preconditioner = InverseHessian(operator, objective, fitted)
        weights = posterior_mode(
            operator, objective, preconditioner, gp.weights, _MAX_REFIT_STEPS, REFIT_TOLERANCE
        )
        refitted = expected_shares(
            replace(gp, weights=weights), visits, visits, subject_effects=False
        )
        expected[is_left_out] = refitted[is_left_out]
    return expected
