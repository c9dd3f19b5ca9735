"""What the covariates would have said of each training sample, had its subject been left out."""

from dataclasses import replace

import numpy as np

from q2_lgtm.results.topics.additive_gp import AdditiveGP
from q2_lgtm.study import Visits
from q2_lgtm.topics.gp.components import Design
from q2_lgtm.topics.gp.fitting import prior_precision
from q2_lgtm.topics.gp.mixing import expected_shares, softmax
from q2_lgtm.topics.gp.posterior_mode import (
    DesignOperator,
    InverseHessian,
    Objective,
    posterior_mode,
)
from q2_lgtm.validation.folds import subject_folds

N_FOLDS = 5
# With as many subjects and samples as these, no one subject moves the population's curves enough
# to matter, and the refits are saved.
MANY_SUBJECTS, MANY_SAMPLES = 40, 500


def rehearsal_shares(
    gp: AdditiveGP, design: Design, visits: Visits, shares: np.ndarray, seed: int
) -> np.ndarray:
    """(samples, topics) for the population. A small study's fit has partly memorised each sample,
    and intervals calibrated on that would be too narrow."""
    expected = expected_shares(gp, visits, visits, subject_effects=False)
    n_subjects = len(visits.subject_ids)
    is_large = n_subjects >= MANY_SUBJECTS and len(visits) >= MANY_SAMPLES
    if is_large or min(n_subjects, shares.shape[1]) == 1 or gp.mixing == "average":
        return expected
    folds = subject_folds(visits.subjects, min(N_FOLDS, n_subjects), seed)
    operator, precision = DesignOperator(design), prior_precision(gp)
    fitted = softmax(operator.logits(gp.weights))
    for fold in range(folds.max() + 1):
        is_left_out = folds == fold
        objective = Objective(shares.T, ~is_left_out / gp.dispersion, precision)
        preconditioner = InverseHessian(operator, objective, fitted)
        weights = posterior_mode(operator, objective, preconditioner, gp.weights, 10, tolerance=0.1)
        refitted = expected_shares(
            replace(gp, weights=weights), visits, visits, subject_effects=False
        )
        expected[is_left_out] = refitted[is_left_out]
    return expected
