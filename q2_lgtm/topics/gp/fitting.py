"""The additive GP for fixed topics, by empirical Bayes under a Laplace approximation."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from q2_lgtm.results.topics.additive_gp import AdditiveGP, Component, Kernel
from q2_lgtm.study import Visits
from q2_lgtm.study.limits import MAX_LEVELS_WITH_CURVES
from q2_lgtm.topics.gp.basis import frequencies, spectral_sd
from q2_lgtm.topics.gp.components import (
    Design,
    build_design,
    encode_inputs,
    prior_sd,
    weight_slices,
)
from q2_lgtm.topics.gp.mixing import softmax
from q2_lgtm.topics.gp.posterior_mode import (
    DesignOperator,
    InverseHessian,
    Objective,
    posterior_mode,
)

# Updating the kernels needs only rough weights. The last search for the mode runs to convergence.
_KERNEL_ROUNDS, _ROUND_STEPS, _FINAL_STEPS = 3, 4, 100
_TOLERANCE = 0.001  # the weights are then about 0.03 posterior standard deviations from the mode
_START_DISPERSION = 0.15  # for the first round alone, after which it is estimated
_MIN_DISPERSION = 1e-4  # shares without noise would otherwise switch the prior off
# These keep the dispersion finite: each correction of it is at most about tenfold.
_MAX_AUTOCORRELATION, _MIN_RESIDUAL_FRACTION = 0.8, 0.1
# Standard deviations of pooled offsets, in logits: from 0.03, or none to speak of, to 7.
_LOG_OFFSET_SDS = np.linspace(-3.5, 2, 23)
# What one round may add to log σ and log ℓ. Steps down are the longer, so that a component that
# does nothing fades, and a sharp curve is found, within the few rounds.
_KERNEL_STEPS = np.array(
    list(product([-1.2, -0.6, -0.2, 0, 0.2, 0.6], [-1.6, -0.8, -0.3, 0, 0.3, 0.8]))
)
# Longer scales would not give straighter curves but none, since the sines vanish at the boundary.
_MAX_LOG_LENGTH_SCALE = np.log(2)


def fit_additive_gp(gp: AdditiveGP, design: Design, shares: np.ndarray) -> AdditiveGP:
    """A copy of `gp` refitted to `shares` (samples, topics), from its weights and kernels.

    Rounds alternate between the weights' posterior mode, and the kernels and dispersion that suit
    it (Rasmussen and Williams 2006, sections 3.5 and 5.5).
    """
    gp = replace(gp, weight_sd=None, dispersion=_START_DISPERSION)
    if shares.shape[1] == 1:
        return replace(gp, weights=np.zeros_like(gp.weights))
    operator, observed = DesignOperator(design), np.ascontiguousarray(shares.T)
    weights = gp.weights - gp.weights.mean(axis=0)
    fitted = softmax(operator.logits(weights))
    for rounds_left in reversed(range(_KERNEL_ROUNDS + 1)):
        objective = Objective(observed, 1 / gp.dispersion, prior_precision(gp))
        inverse_hessian = InverseHessian(operator, objective, fitted)
        n_steps = _ROUND_STEPS if rounds_left else _FINAL_STEPS
        weights = posterior_mode(operator, objective, inverse_hessian, weights, n_steps, _TOLERANCE)
        if rounds_left:
            fitted = softmax(operator.logits(weights))
            variances = inverse_hessian.variances()
            effective_df = (1 - variances * objective.prior_precision).sum() / len(weights)
            gp = replace(
                gp,
                components=_likeliest_kernels(gp, weights, variances),
                dispersion=_dispersion(observed, fitted, design.subjects, effective_df),
            )
    return replace(gp, weights=weights)


def new_additive_gp(
    visits: Visits, components: tuple[Component, ...], kernel: Kernel, shares: np.ndarray
) -> AdditiveGP:
    """The same for `components` that have had no training."""
    design = build_design(components, encode_inputs(visits, visits))
    n_weights = design.shared.shape[1] + len(visits.subject_ids) * design.per_subject.shape[1]
    start = AdditiveGP("additive", kernel, components, np.zeros((shares.shape[1], n_weights)))
    return fit_additive_gp(start, design, shares)


def prior_precision(gp: AdditiveGP) -> np.ndarray:
    """(weights,): one over the prior variance of each of a topic's weights."""
    *shared, subject = (prior_sd(part, gp.kernel) for part in gp.components)
    n_subjects = (gp.weights.shape[1] - gp.n_shared) // len(subject)
    return np.concatenate([*shared, np.tile(subject, n_subjects)]) ** -2


def _dispersion(
    shares: np.ndarray, fitted: np.ndarray, subjects: np.ndarray, effective_df: float
) -> float:
    """A moment estimate, inflated as for the mean of an AR(1) series: neighbouring samples that
    stray together are less evidence than their number suggests."""
    residuals = shares - fitted
    squares = np.vdot(residuals, residuals) + 1e-12
    residual_fraction = max(1 - effective_df / len(subjects), _MIN_RESIDUAL_FRACTION)
    dispersion = squares / (fitted * (1 - fitted)).sum() / residual_fraction
    lagged = (residuals[:, 1:] * residuals[:, :-1]) @ (subjects[1:] == subjects[:-1])
    correlation = np.clip(lagged.sum() / squares, 0, _MAX_AUTOCORRELATION)
    return float(max(dispersion * (1 + correlation) / (1 - correlation), _MIN_DISPERSION))


@dataclass(frozen=True)
class _LikelihoodFactors:
    """The data's Gaussian factor for each weight: its posterior, divided by its prior."""

    precision: np.ndarray  # (curves, weights of one curve)
    shift_squared: np.ndarray  # the same shape: (precision × mean)²
    n_topics: int

    def log_marginal_likelihood(self, sd: np.ndarray, columns: slice) -> np.ndarray:
        """Up to a constant, for each row of prior standard deviations (candidates, columns)."""
        variance = sd[:, None, :] ** 2
        shrinkage = 1 + variance * self.precision[:, columns]
        # Weights sum to zero over the topics, which leaves one dimension fewer.
        complexity = np.log(shrinkage) * (1 - 1 / self.n_topics)
        fit = variance * self.shift_squared[:, columns] / shrinkage
        return (fit - complexity).sum(axis=(1, 2)) / 2


def _likeliest_kernels(
    gp: AdditiveGP, weights: np.ndarray, variances: np.ndarray
) -> tuple[Component, ...]:
    """The components, each with the σ and ℓ that best explain what the data say of its weights.

    The product of the weights' likelihood factors has the same gradient as the Laplace marginal
    likelihood, so repeating the search finds a stationary point of that.
    """
    precision = np.maximum(1 / variances - prior_precision(gp), 0)
    shift_squared = (weights / variances) ** 2
    components = []
    for part, own in zip(gp.components, weight_slices(gp.components), strict=True):
        by_curve = (-1, 1 + part.basis.size)
        factors = _LikelihoodFactors(
            precision[:, own].reshape(by_curve),
            shift_squared[:, own].reshape(by_curve),
            len(weights),
        )
        components.append(_likeliest_kernel(part, gp.kernel, factors))
    return tuple(components)


def _likeliest_kernel(part: Component, kernel: Kernel, factors: _LikelihoodFactors) -> Component:
    """A grid search under standard log-normal priors, as in appendix B."""
    offset, curve = slice(1), slice(1, None)
    # Many offsets are a random effect, whose variance the data can tell. A few keep a wide prior.
    if part.kind == "subject" or len(part.coding) > MAX_LEVELS_WITH_CURVES:
        offset_sds = np.exp(_LOG_OFFSET_SDS)
        log_likelihood = factors.log_marginal_likelihood(offset_sds[:, None], offset)
        best = np.argmax(log_likelihood - _LOG_OFFSET_SDS**2 / 2)
        part = replace(part, offset_sd=float(offset_sds[best]))
    if part.basis.size:
        grid = np.log([part.amplitude, part.length_scale]) + _KERNEL_STEPS
        grid[:, 1] = grid[:, 1].clip(max=_MAX_LOG_LENGTH_SCALE)
        amplitude, length_scale = np.exp(grid.T[:, :, None])
        sd = spectral_sd(kernel, frequencies(part.basis.size), amplitude, length_scale)
        best = np.argmax(factors.log_marginal_likelihood(sd, curve) - (grid**2).sum(axis=1) / 2)
        part = replace(
            part, amplitude=amplitude[best].item(), length_scale=length_scale[best].item()
        )
    return part
