"""The additive GP for fixed topics: weights at their mode, kernels by marginal likelihood."""

from dataclasses import replace
from itertools import product

import numpy as np

from q2_lgtm.results.topics.additive_gp import AdditiveGP, Component, Kernel
from q2_lgtm.study.limits import MAX_LEVELS_WITH_CURVES
from q2_lgtm.topics.gp.basis import frequencies, spectral_sd
from q2_lgtm.topics.gp.components import Design, prior_sd, weight_slices
from q2_lgtm.topics.gp.mixing import softmax
from q2_lgtm.topics.gp.posterior_mode import Curvature, Objective, Predictor, minimise

_ROUNDS, _ROUND_STEPS, _FINAL_STEPS = 3, 4, 100
_START_DISPERSION, _MIN_DISPERSION = 0.15, 1e-4
_MAX_AUTOCORRELATION = 0.8
_LOG_AMPLITUDES = np.linspace(-3.5, 2, 23)
# What one round may add to log σ and log ℓ.
_MOVES = np.array(list(product([-1.2, -0.6, -0.2, 0, 0.2, 0.6], [-1.6, -0.8, -0.3, 0, 0.3, 0.8])))
# Longer scales would not give straighter curves but none, since the sines vanish at the boundary.
_MAX_LOG_LENGTH_SCALE = np.log(2)


def fit_additive_gp(gp: AdditiveGP, design: Design, shares: np.ndarray) -> AdditiveGP:
    """Refit to shares (samples, topics), starting from the weights and kernels of `gp`."""
    gp = replace(gp, weight_sd=None, dispersion=_START_DISPERSION)
    if shares.shape[1] == 1:
        return replace(gp, weights=np.zeros_like(gp.weights))
    predictor, observed = Predictor(design), np.ascontiguousarray(shares.T)
    weights = gp.weights - gp.weights.mean(axis=0)
    fitted = softmax(predictor.logits(weights))
    for rounds_left in reversed(range(_ROUNDS + 1)):
        objective = Objective(observed, 1 / gp.dispersion, prior_precision(gp))
        curvature = Curvature(predictor, objective, fitted)
        n_steps = _ROUND_STEPS if rounds_left else _FINAL_STEPS
        weights = minimise(predictor, objective, curvature, weights, n_steps, tolerance=0.001)
        if rounds_left:
            fitted = softmax(predictor.logits(weights))
            variances = curvature.variances()
            n_fitted = (1 - variances * objective.prior_precision).sum() / len(weights)
            gp = replace(
                gp,
                components=_likeliest_kernels(gp, weights, variances),
                dispersion=_dispersion(observed, fitted, design.subjects, n_fitted),
            )
    return replace(gp, weights=weights)


def prior_precision(gp: AdditiveGP) -> np.ndarray:
    *shared, subject = (prior_sd(part, gp.kernel) for part in gp.components)
    n_subjects = (gp.weights.shape[1] - gp.n_shared) // len(subject)
    return np.concatenate([*shared, np.tile(subject, n_subjects)]) ** -2


def _dispersion(
    shares: np.ndarray, fitted: np.ndarray, subjects: np.ndarray, n_fitted: float
) -> float:
    residuals = shares - fitted
    squares = np.vdot(residuals, residuals) + 1e-12
    pearson = squares / (fitted * (1 - fitted)).sum() / max(1 - n_fitted / len(subjects), 0.1)
    # Neighbouring samples that stray together are less evidence than their number suggests.
    lagged = (residuals[:, 1:] * residuals[:, :-1]) @ (subjects[1:] == subjects[:-1])
    correlation = np.clip(lagged.sum() / squares, 0, _MAX_AUTOCORRELATION)
    return float(max(pearson * (1 + correlation) / (1 - correlation), _MIN_DISPERSION))


def _likeliest_kernels(
    gp: AdditiveGP, weights: np.ndarray, variances: np.ndarray
) -> tuple[Component, ...]:
    """Each component's σ and ℓ that best explain what the data say of its weights.

    Dividing a weight's posterior by its prior leaves the data's own Gaussian factor. The product
    of these factors has the same gradient as the Laplace marginal likelihood, so repeating the
    search finds a stationary point of that.
    """
    precision = np.maximum(1 / variances - prior_precision(gp), 0)
    evidence = np.stack([precision, (weights / variances) ** 2])
    return tuple(
        _likeliest_kernel(part, gp.kernel, evidence[:, :, own])
        for part, own in zip(gp.components, weight_slices(gp.components), strict=True)
    )


def _likeliest_kernel(part: Component, kernel: Kernel, evidence: np.ndarray) -> Component:
    n_topics = evidence.shape[1]
    evidence = evidence.reshape(2, -1, 1 + part.basis.size)

    def likeliest(sd: np.ndarray, of: slice, log_prior: np.ndarray) -> np.intp:
        """The best row of (candidates, weights of one curve)."""
        precision, pull = evidence[:, :, of]
        variance = sd[:, None, :] ** 2
        inflation = 1 + variance * precision
        cost = np.log(inflation) * (1 - 1 / n_topics) - variance * pull / inflation
        return np.argmax(log_prior - cost.sum(axis=(1, 2)) / 2)

    if part.kind == "subject" or len(part.coding) > MAX_LEVELS_WITH_CURVES:
        best = likeliest(np.exp(_LOG_AMPLITUDES)[:, None], slice(1), -(_LOG_AMPLITUDES**2) / 2)
        part = replace(part, offset_sd=float(np.exp(_LOG_AMPLITUDES[best])))
    if part.basis.size:
        # Log-normal priors, as in appendix B.
        grid = np.log([part.amplitude, part.length_scale]) + _MOVES
        grid[:, 1] = grid[:, 1].clip(max=_MAX_LOG_LENGTH_SCALE)
        amplitude, length_scale = np.exp(grid.T[:, :, None])
        sd = spectral_sd(kernel, frequencies(part.basis.size), amplitude, length_scale)
        best = likeliest(sd, slice(1, None), -(grid**2).sum(axis=1) / 2)
        part = replace(
            part, amplitude=amplitude[best].item(), length_scale=length_scale[best].item()
        )
    return part
