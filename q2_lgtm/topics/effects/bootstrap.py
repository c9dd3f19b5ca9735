"""How far the GP's weights could be from their estimate, by refitting to perturbed studies.

Subjects are reweighted at random, so that whole subjects are the unit of evidence whatever the
noise within them. The prior's mean is drawn from the prior too, which adds what smoothing may
have flattened. Topics stay fixed.
"""

from dataclasses import dataclass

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
    DesignOperator,
    InverseHessian,
    Objective,
    posterior_mode,
)

# Perturbations have half their real size, so that no subject drops out and refits are quick.
_STRENGTH = 0.5
_MAX_LEVERAGE = 0.7
_N_COMBINATIONS = 2000


@dataclass(frozen=True)
class Draws:
    """Along the first axis: the estimate, then its perturbations."""

    gp: AdditiveGP
    weights: np.ndarray  # (1 + draws, topics, weights)
    subject_weights: np.ndarray  # (1 + draws, subjects)


def resample(gp: AdditiveGP, visits: Visits, shares: np.ndarray, seed: int) -> Draws:
    """Under `average` mixing, these are draws from the variational posterior."""
    random = np.random.default_rng(seed)
    weights = np.repeat(gp.weights[None].astype(np.float32), 1 + N_DRAWS, axis=0)
    draws = Draws(gp, weights, np.ones((1 + N_DRAWS, len(visits.subject_ids))))
    if gp.weight_sd is not None:
        weights[1:] += _STRENGTH * gp.weight_sd * random.normal(size=weights[1:].shape)
    elif shares.shape[1] > 1:
        _refit(draws, visits, np.ascontiguousarray(shares.T), random)
    return draws


def standard_error(values: np.ndarray) -> np.ndarray:
    """Of a quantity computed from each of the draws, along the first axis."""
    return values[1:].std(axis=0, ddof=1) / _STRENGTH


def margin(values: np.ndarray, freedom: float) -> np.ndarray:
    """Half the width of an interval at each point."""
    return _student(1 - COVERAGE, freedom) * np.maximum(standard_error(values), 1e-12)


def simultaneous_margin(values: np.ndarray, freedom: float) -> np.ndarray:
    """Half the width of a band that holds at every point of the last axis at once."""
    errors = np.maximum(standard_error(values), 1e-12)
    scores = (values[1:] - values[1:].mean(axis=0)) / (errors * _STRENGTH * np.sqrt(N_DRAWS - 1))
    # Gaussian combinations of the draws have their correlations, and smoother tails.
    mixing = np.random.default_rng(0).normal(size=(_N_COMBINATIONS, N_DRAWS))
    largest = np.abs(np.tensordot(mixing, scores, 1)).max(axis=-1, keepdims=True)
    pointwise_chance = 2 * stats.norm.sf(np.quantile(largest, COVERAGE, axis=0))
    return _student(np.minimum(pointwise_chance, 1 - COVERAGE), freedom) * errors


def degrees_of_freedom(visits: Visits, groups: list[np.ndarray], is_constant: bool) -> float:
    """Welch's, for a contrast between groups of samples (masks), counted in units of evidence."""
    by_subject = is_constant or len(visits.subject_ids) >= MIN_RESAMPLED_SUBJECTS
    units = visits.subjects if by_subject else np.arange(len(visits))
    sizes = np.array([len(np.unique(units[group])) for group in groups], dtype=float)
    if sizes.min() < 2:
        return 0
    return (1 / sizes).sum() ** 2 / (1 / (sizes**2 * (sizes - 1))).sum()


def _student(chance: np.ndarray | float, freedom: float) -> np.ndarray | float:
    # The standard errors are themselves estimated from the draws.
    return stats.t.isf(chance / 2, 1 / (1 / freedom + 1 / N_DRAWS)) if freedom else np.inf


def _refit(draws: Draws, visits: Visits, shares: np.ndarray, random: np.random.Generator) -> None:
    gp = draws.gp
    design = build_design(gp.components, encode_inputs(visits, visits))
    operator, precision = DesignOperator(design), prior_precision(gp)
    fitted = softmax(operator.logits(gp.weights))
    preconditioner = InverseHessian(
        operator, Objective(shares, 1 / gp.dispersion, precision), fitted
    )
    by_subject = len(visits.subject_ids) >= MIN_RESAMPLED_SUBJECTS
    # A subject's residuals understate its errors by as much as it pulls the fit towards itself.
    swing = _STRENGTH / np.sqrt(1 - _leverages(gp, visits, design).clip(max=_MAX_LEVERAGE))
    for weights, subject_weights in zip(draws.weights[1:], draws.subject_weights[1:], strict=True):
        prior_mean = _STRENGTH * random.normal(size=gp.weights.shape) / np.sqrt(precision)
        perturbed, weighted_precision = shares, precision.copy()
        if by_subject:
            subject_weights += swing * random.choice([-1, 1], len(swing))
            weighted_precision[gp.n_shared :] *= subject_weights.repeat(operator.subject_width)
            prior_mean[:, gp.n_shared :] = 0
        else:
            noise = np.sqrt(gp.dispersion * fitted) * random.normal(size=fitted.shape)
            perturbed = shares + _STRENGTH * (noise - fitted * noise.sum(axis=0))
        sample_weights = subject_weights[visits.subjects] / gp.dispersion
        objective = Objective(perturbed, sample_weights, weighted_precision, prior_mean)
        weights[:] = posterior_mode(
            operator, objective, preconditioner, gp.weights, 20, tolerance=0.1
        )


def _leverages(gp: AdditiveGP, visits: Visits, design: Design) -> np.ndarray:
    """Of each subject, in a regression of subjects on the covariates that are fixed for them."""
    offsets = [0]
    for part, own in zip(gp.components, weight_slices(gp.components), strict=True):
        if part.column in visits.columns.covariates and visits.is_subject_constant(part.column):
            offsets += range(own.start, own.stop, 1 + part.basis.size)
    first_samples = np.unique(design.subjects, return_index=True)[1]
    by_subject = design.shared[:, offsets][design.strata[first_samples]]
    return np.einsum("sk,ks->s", by_subject, np.linalg.pinv(by_subject))
