"""Stacking with weights that vary: prediction = Σ base forecast × exp(coefficients · predictors).

It is a log-linear relative of feature-weighted linear stacking (Sill et al. 2009).
"""

from dataclasses import dataclass

import numpy as np

from q2_lgtm.results.topics.personal import N_BASE_FORECASTS, N_PREDICTORS, Stacking

N_CELLS = 15_000  # the most that are drawn, on average: over 250 for each coefficient
N_STEPS = 5  # of Fisher scoring, which starts from a sensible forecast and needs few
PRIOR_PRECISION = 0.5  # of each coefficient. At zero, the base forecasts are simply added up.
_N_INFORMATION_UPDATES = 3  # after these, it changes too little to be worth its cost
_STEP_LENGTHS = 0.5 ** np.arange(8)
_MAX_LOG_WEIGHT = 20  # keeps a step that overshoots from overflowing single precision


@dataclass(frozen=True, eq=False)
class StackingInputs:
    base_forecasts: np.ndarray  # (base forecasts, visits, columns)
    predictors: np.ndarray  # (predictors, visits, columns), each of order 1


def stacked_forecast(stacking: Stacking, inputs: StackingInputs) -> np.ndarray:
    """(visits, columns), from inputs within the stacking's `predictor_range`. Over all columns, a
    row sums to about 1."""
    weights = np.tensordot(stacking.coefficients.astype(np.float32), inputs.predictors, 1)
    np.exp(weights, out=weights)
    return np.einsum("bvc,bvc->vc", inputs.base_forecasts, weights)


def fit_stacking(
    inputs: StackingInputs,
    observed: np.ndarray,
    column_weights: np.ndarray,
    rng: np.random.Generator,
) -> Stacking:
    """Minimises the generalised KL divergence from the held-out `observed` (visits, columns).

    That divergence is a sum over cells, so a sample of them, weighted by the inverse of their
    inclusion probabilities, estimates it without bias (Horvitz and Thompson 1952). Cells are drawn
    in proportion to their abundance, observed and predicted.
    """
    size = ((observed + inputs.base_forecasts.sum(axis=0)) * column_weights).ravel()
    inclusion = np.minimum(N_CELLS * size / size.sum(), 1)
    cells = np.flatnonzero(rng.random(len(inclusion), np.float32) < inclusion)
    weights = (column_weights[cells % len(column_weights)] / inclusion[cells]).astype(np.float32)
    predictors = inputs.predictors.reshape(N_PREDICTORS, -1)
    coefficients = _fisher_scoring(
        inputs.base_forecasts.reshape(N_BASE_FORECASTS, -1)[:, cells] * weights,
        predictors.take(cells, axis=1),
        observed.ravel()[cells] * weights,
    )
    return Stacking(coefficients, np.array([predictors.min(axis=1), predictors.max(axis=1)]))


def _fisher_scoring(
    base_forecasts: np.ndarray, predictors: np.ndarray, observed: np.ndarray
) -> np.ndarray:
    """The mode under a Poisson likelihood and a Gaussian prior, halving steps that fail."""

    def terms_and_loss(coefficients: np.ndarray) -> tuple[np.ndarray, float]:
        log_weights = np.minimum(coefficients.astype(np.float32) @ predictors, _MAX_LOG_WEIGHT)
        terms = base_forecasts * np.exp(log_weights)
        mean = terms.sum(axis=0) + 1e-30
        poisson_loss = (mean - observed * np.log(mean)).sum(dtype=float)
        return terms, poisson_loss + PRIOR_PRECISION / 2 * (coefficients**2).sum()

    coefficients = np.zeros((N_BASE_FORECASTS, N_PREDICTORS))
    terms, loss = terms_and_loss(coefficients)
    for number in range(N_STEPS):
        mean = terms.sum(axis=0) + 1e-30
        if number < _N_INFORMATION_UPDATES:
            # The mean's derivatives, over the Poisson standard deviation.
            slopes = ((terms / np.sqrt(mean))[:, None] * predictors).reshape(coefficients.size, -1)
            information = slopes @ slopes.T + PRIOR_PRECISION * np.eye(coefficients.size)
        score = (terms * (observed / mean - 1)) @ predictors.T - PRIOR_PRECISION * coefficients
        step = np.linalg.solve(information, score.ravel()).reshape(coefficients.shape)
        for length in _STEP_LENGTHS:
            new_terms, new_loss = terms_and_loss(coefficients + length * step)
            if new_loss < loss:
                coefficients, terms, loss = coefficients + length * step, new_terms, new_loss
                break
    return coefficients
