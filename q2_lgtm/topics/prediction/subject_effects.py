"""The covariate model's subject effect, re-estimated from only the samples that a visit may use."""

import numpy as np

from q2_lgtm.topics.prediction.base_forecasts import KnownSamples
from q2_lgtm.topics.prediction.kernel_weights import OwnWeights

# In samples' worth of one topic: from trusting a single sample to all but ignoring the subject.
SHRINKAGES = np.geomspace(0.01, 30, 8)


def with_subject_effect(
    population: np.ndarray, own: OwnWeights, known: KnownSamples, shrinkage: np.ndarray | float
) -> np.ndarray:
    """(..., visits, topics): the population's shares times the subject's observed over expected,
    each with `shrinkage` added, which is the posterior mean under a gamma prior."""
    counts = own.counts[:, None]
    observed = counts * (own.uniform @ known.shares) + shrinkage
    expected = counts * (own.uniform @ known.points.expected) + shrinkage
    shares = population * observed / expected
    return shares / np.einsum("...k->...", shares)[..., None]


def best_shrinkage(
    population: np.ndarray, own: OwnWeights, known: KnownSamples, observed: np.ndarray
) -> float:
    """The one of SHRINKAGES under which the held-out shares `observed` are likeliest."""
    candidates = with_subject_effect(population, own, known, SHRINKAGES[:, None, None])
    return float(SHRINKAGES[np.tensordot(np.log(candidates + 1e-30), observed).argmax()])
