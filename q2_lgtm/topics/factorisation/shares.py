"""Topic shares by multiplicative updates, which maximise Σ y log(θB)."""

import numpy as np
import torch
from scipy.sparse import csr_matrix
from torch import Tensor

from q2_lgtm.topics.factorisation.sparse_likelihood import Likelihood, SparseProfiles

_BATCH_SIZE = 2048  # bounds memory: samples don't affect one another
# A fixed number, so that a sample's shares don't depend on which others are inferred with it. With
# this momentum, it brings shares within 0.003 of a general optimiser's in the tests.
_SHARE_UPDATES, _MOMENTUM = 30, 0.85
FLOOR = 1e-9  # a multiplicative update could never leave an exact zero


class Simplex:
    """Proportions under multiplicative updates, with momentum on the logarithm of each factor."""

    def __init__(self, start: Tensor, axis: int) -> None:
        self._axis, self._step = axis, torch.zeros_like(start)
        self.value = start / start.sum(axis, keepdim=True)

    def update(self, gradient: Tensor) -> None:
        """Multiplies `value` by the log-likelihood's gradient: an EM step, plus momentum."""
        factor = gradient / (gradient * self.value).sum(self._axis, keepdim=True)
        log_factor = factor.clamp(min=FLOOR).log()
        # Against overshooting, momentum is dropped where the update turns round, and is never more
        # than a factor of e.
        keeps_direction = self._step * log_factor > 0
        velocity = (self._step * keeps_direction).clamp(-1, 1)
        self._step = torch.add(log_factor, velocity, alpha=_MOMENTUM)
        value = (self.value * self._step.exp()).clamp(min=FLOOR)
        self.value = value / value.sum(self._axis, keepdim=True)


def infer_shares(profiles: csr_matrix, loadings: np.ndarray, device: str = "cpu") -> np.ndarray:
    """Maximum-likelihood shares (samples, topics) of `profiles` (samples, features), with the
    `loadings` (topics, features) fixed, as in appendix F.3.

    The updates are those of NMF under the Kullback-Leibler divergence (Lee and Seung 2001).
    """
    topics = torch.tensor(loadings, dtype=torch.float32, device=device)
    batches = (profiles[at : at + _BATCH_SIZE] for at in range(0, profiles.shape[0], _BATCH_SIZE))
    shares = torch.cat(
        [_best_shares(SparseProfiles(batch, device), topics) for batch in batches], dim=1
    )
    return as_proportions(shares.T)


@torch.inference_mode()
def _best_shares(profiles: SparseProfiles, loadings: Tensor) -> Tensor:
    loadings = loadings.clamp(min=FLOOR)
    shares = Simplex(loadings.new_ones(len(loadings), profiles.n_samples), axis=0)
    for _ in range(_SHARE_UPDATES):
        shares.update(Likelihood(profiles, shares.value, loadings).grad_shares())
    return shares.value


def as_proportions(values: Tensor) -> np.ndarray:
    """Rows that sum to 1 in double precision."""
    array = np.ascontiguousarray(values.cpu().numpy(), dtype=np.float64)
    return array / array.sum(axis=1, keepdims=True)
