"""Standard errors and bands for anything computed from the GP's weights, by a cluster bootstrap.

Each replicate refits the weights with whole clusters reweighted at random (a weighted likelihood
bootstrap; Newton and Raftery 1994), so they are the independent units whatever the noise within
them. Unless the study names its clusters, each subject is one.
The prior's mean is drawn from the prior too, which adds what smoothing may have flattened.
Topics stay fixed.

`values` are always (1 + replicates, ...): a quantity's estimate, and then its replicates.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import stats

from q2_lgtm.results.conventions import COVERAGE
from q2_lgtm.results.topics.additive_gp import AdditiveGP
from q2_lgtm.results.topics.findings import MIN_RESAMPLED_SUBJECTS, N_DRAWS
from q2_lgtm.study import Visits
from q2_lgtm.topics.gp.components import Design, build_design, encode_inputs, weight_slices
from q2_lgtm.topics.gp.fitting import prior_precision
from q2_lgtm.topics.gp.mixing import softmax
from q2_lgtm.topics.gp.posterior_mode import (
    REFIT_TOLERANCE,
    DesignOperator,
    InverseHessian,
    Objective,
    posterior_mode,
)

# Perturbations have half their real size, so that no subject drops out and refits are quick.
# Standard errors are scaled back up.
_PERTURBATION = 0.5
_MAX_LEVERAGE = 0.7  # from 0.75, a subject's weight could be zero or negative
_MAX_REFIT_STEPS = 20  # only bounds the time: refits start near their mode
_N_SIMULATED_CURVES = 2000  # 100 of them lie beyond the 95% point, which fixes it to about 2%
_MIN_ERROR = 1e-12  # a quantity that never varies is not divided by zero


@dataclass(frozen=True)
class Replicates:
    """Along the first axis: the estimate, then its bootstrap replicates."""

    gp: AdditiveGP
    weights: np.ndarray  # (1 + replicates, topics, weights)
    subject_weights: np.ndarray  # (1 + replicates, subjects)


_LAST: dict[tuple, Replicates] = {}


def bootstrap(gp: AdditiveGP, visits: Visits, shares: np.ndarray, seed: int) -> Replicates:
    """Replicates of a GP that was fitted to `shares` (samples, topics) at `visits`.

    Under `average` mixing they are draws from the variational posterior, as in the paper.
    Indices, contrasts and curves need the same replicates, so the last are kept in memory. They are
    never stored: they describe single subjects.
    """
    arrays = (gp.weights, shares, visits.times, visits.subjects, visits.clusters)
    key = (seed, *(hashlib.sha256(array.tobytes()).digest() for array in arrays))
    if (replicates := _LAST.get(key)) is None:
        replicates = _replicates(gp, visits, shares, seed)
        _LAST.clear()
        _LAST[key] = replicates
    return replace(replicates, gp=gp)


def _replicates(gp: AdditiveGP, visits: Visits, shares: np.ndarray, seed: int) -> Replicates:
    random = np.random.default_rng(seed)
    weights = np.repeat(gp.weights[None].astype(np.float32), 1 + N_DRAWS, axis=0)
    subject_weights = np.ones((1 + N_DRAWS, len(visits.subject_ids)))
    if gp.weight_sd is not None:
        weights[1:] += _PERTURBATION * gp.weight_sd * random.normal(size=weights[1:].shape)
    elif shares.shape[1] > 1:
        for row, refit in enumerate(_refits(gp, visits, shares, random), 1):
            weights[row], subject_weights[row] = refit
    weights.flags.writeable = subject_weights.flags.writeable = False
    return Replicates(gp, weights, subject_weights)


def standard_error(values: np.ndarray) -> np.ndarray:
    """The replicates' standard deviation, at the perturbations' full size."""
    return values[1:].std(axis=0, ddof=1) / _PERTURBATION


def pointwise_margin(values: np.ndarray, degrees_of_freedom: float) -> np.ndarray:
    """Half the width of Student's interval at each point."""
    errors = np.maximum(standard_error(values), _MIN_ERROR)
    return _t_critical_value(1 - COVERAGE, degrees_of_freedom) * errors


def simultaneous_margin(values: np.ndarray, degrees_of_freedom: float) -> np.ndarray:
    """Half the width of a sup-t band, which holds at every point of the last axis at once.

    The largest |z| along a curve is simulated by a Gaussian multiplier bootstrap: random sums of
    the replicates have their correlations, and smoother tails than so few replicates would show.
    """
    errors = np.maximum(standard_error(values), _MIN_ERROR)
    deviations = values[1:] - values[1:].mean(axis=0)
    standardised = deviations / (errors * _PERTURBATION * np.sqrt(N_DRAWS - 1))
    multipliers = np.random.default_rng(0).normal(size=(_N_SIMULATED_CURVES, N_DRAWS))
    largest_z = np.abs(np.tensordot(multipliers, standardised, 1)).max(axis=-1, keepdims=True)
    # As a level for each point, the critical value carries over from the normal to Student's t.
    alpha = 2 * stats.norm.sf(np.quantile(largest_z, COVERAGE, axis=0))
    alpha = np.minimum(alpha, 1 - COVERAGE)  # never narrower than the pointwise band
    return _t_critical_value(alpha, degrees_of_freedom) * errors


def welch_degrees_of_freedom(
    visits: Visits, groups: list[np.ndarray], is_subject_constant: bool
) -> float:
    """The Welch-Satterthwaite value for groups of samples (masks) with equal variances.

    A group's size is its number of clusters, or of samples where the bootstrap perturbs those and
    the covariate changes within subjects. It is 0 if a group has a single one.
    """
    by_cluster = is_subject_constant or len(visits.subject_ids) >= MIN_RESAMPLED_SUBJECTS
    units = visits.clusters if by_cluster else np.arange(len(visits))
    sizes = np.array([len(np.unique(units[group])) for group in groups], dtype=float)
    if sizes.min() < 2:
        return 0
    return (1 / sizes).sum() ** 2 / (1 / (sizes**2 * (sizes - 1))).sum()


def _t_critical_value(alpha: np.ndarray | float, degrees_of_freedom: float) -> np.ndarray | float:
    if not degrees_of_freedom:
        return np.inf
    # The standard errors are themselves estimated from the replicates.
    return stats.t.isf(alpha / 2, 1 / (1 / degrees_of_freedom + 1 / N_DRAWS))


def _refits(
    gp: AdditiveGP, visits: Visits, shares: np.ndarray, random: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each replicate's GP weights, and the weights that it gave the subjects."""
    observed = np.ascontiguousarray(shares.T)
    design = build_design(gp.components, encode_inputs(visits, visits))
    operator, precision = DesignOperator(design), prior_precision(gp)
    fitted = softmax(operator.logits(gp.weights))
    unperturbed = Objective(observed, 1 / gp.dispersion, precision)
    preconditioner = InverseHessian(operator, unperturbed, fitted)
    n_subjects = len(visits.subject_ids)
    # As in the HC2 sandwich: a cluster's residuals understate its errors by as much as it pulls
    # the fit towards itself.
    first_samples = np.unique(visits.subjects, return_index=True)[1]
    clusters = visits.clusters[first_samples]  # of each subject
    leverages = np.bincount(clusters, _leverages(gp, visits, design)).clip(max=_MAX_LEVERAGE)
    weight_change = _PERTURBATION / np.sqrt(1 - leverages)
    for _ in range(N_DRAWS):
        prior_mean = _PERTURBATION * random.normal(size=gp.weights.shape) / np.sqrt(precision)
        perturbed, weighted_precision = observed, precision.copy()
        subject_weights = np.ones(n_subjects)
        if n_subjects >= MIN_RESAMPLED_SUBJECTS:
            subject_weights += (weight_change * random.choice([-1, 1], len(leverages)))[clusters]
            # A subject's own effect is part of the subject, so its prior is reweighted with it.
            weighted_precision[gp.n_shared :] *= subject_weights.repeat(operator.subject_width)
            prior_mean[:, gp.n_shared :] = 0
        else:
            # A parametric bootstrap, whose noise has the multinomial's covariance.
            noise = np.sqrt(gp.dispersion * fitted) * random.normal(size=fitted.shape)
            perturbed = observed + _PERTURBATION * (noise - fitted * noise.sum(axis=0))
        sample_weights = subject_weights[visits.subjects] / gp.dispersion
        objective = Objective(perturbed, sample_weights, weighted_precision, prior_mean)
        weights = posterior_mode(
            operator, objective, preconditioner, gp.weights, _MAX_REFIT_STEPS, REFIT_TOLERANCE
        )
        yield weights, subject_weights


def _leverages(gp: AdditiveGP, visits: Visits, design: Design) -> np.ndarray:
    """Each subject's leverage in a regression of subjects on the covariates fixed for them."""
    offsets = [0]
    for part, own in zip(gp.components, weight_slices(gp.components), strict=True):
        if part.column in visits.columns.covariates and visits.is_subject_constant(part.column):
            offsets += range(own.start, own.stop, 1 + part.basis.size)
    first_samples = np.unique(design.subjects, return_index=True)[1]
    by_subject = design.shared[:, offsets][design.strata[first_samples]]
    return np.einsum("sk,ks->s", by_subject, np.linalg.pinv(by_subject))
