"""Learns how to weigh the sources: prediction = Σ source × exp(coefficients · cues)."""

import numpy as np

from q2_lgtm.results.topics.personal import N_CUES, N_SOURCES, Blend
from q2_lgtm.topics.prediction.sources import Evidence

N_CELLS = 10_000  # about how many cells are learnt from
N_STEPS = 5
N_LONG_STEPS = 3  # after these, the information changes too little to be worth taking again
PRIOR_PRECISION = 0.5  # of each coefficient. At zero, the sources are simply averaged.


def blended(blend: Blend, evidence: Evidence) -> np.ndarray:
    """(visits, columns). Over all columns, a row sums to about 1. The cues are clipped in place."""
    low, high = blend.cue_range.astype(np.float32)[:, :, None, None]
    cues = np.clip(evidence.cues, low, high, out=evidence.cues)
    logs = np.tensordot(blend.coefficients.astype(np.float32), cues, 1)
    return np.einsum("svc,svc->vc", evidence.sources, np.exp(logs, out=logs))


def learn_blend(
    evidence: Evidence, observed: np.ndarray, column_weights: np.ndarray, rng: np.random.Generator
) -> Blend:
    """Minimises the generalised KL divergence from the held-out `observed` (visits, columns).

    That divergence is a sum over cells, so a weighted sample of them estimates it without bias.
    SparseProfiles are drawn in proportion to their abundance, observed and predicted.
    """
    size = ((observed + evidence.sources.sum(axis=0)) * column_weights).ravel()
    chance = np.minimum(1.5 * N_CELLS * size / size.sum(), 1)
    cells = np.flatnonzero(rng.random(len(chance), np.float32) < chance)
    weights = (column_weights[cells % len(column_weights)] / chance[cells]).astype(np.float32)
    cues = evidence.cues.reshape(N_CUES, -1)
    coefficients = _scoring(
        evidence.sources.reshape(N_SOURCES, -1)[:, cells] * weights,
        cues.take(cells, axis=1),
        observed.ravel()[cells] * weights,
    )
    return Blend(coefficients, np.array([cues.min(axis=1), cues.max(axis=1)]))


def _scoring(sources: np.ndarray, cues: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """Fisher scoring for a Poisson likelihood with a Gaussian prior, halving steps that fail."""

    def terms_and_loss(coefficients: np.ndarray) -> tuple[np.ndarray, float]:
        terms = sources * np.exp(np.minimum(coefficients.astype(np.float32) @ cues, 20))
        mean = terms.sum(axis=0) + 1e-30
        misfit = (mean - observed * np.log(mean)).sum(dtype=float)
        return terms, misfit + PRIOR_PRECISION / 2 * (coefficients**2).sum()

    coefficients = np.zeros((N_SOURCES, N_CUES))
    terms, loss = terms_and_loss(coefficients)
    for number in range(N_STEPS):
        mean = terms.sum(axis=0) + 1e-30
        if number < N_LONG_STEPS:
            slopes = ((terms / np.sqrt(mean))[:, None] * cues).reshape(coefficients.size, -1)
            information = slopes @ slopes.T + PRIOR_PRECISION * np.eye(coefficients.size)
        score = (terms * (observed / mean - 1)) @ cues.T - PRIOR_PRECISION * coefficients
        step = np.linalg.solve(information, score.ravel()).reshape(coefficients.shape)
        for length in 0.5 ** np.arange(8):
            new_terms, new_loss = terms_and_loss(coefficients + length * step)
            if new_loss < loss:
                coefficients, terms, loss = coefficients + length * step, new_terms, new_loss
                break
    return coefficients
