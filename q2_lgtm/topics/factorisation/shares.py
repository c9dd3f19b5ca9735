"""Topic shares by multiplicative updates, which maximise Σ y log(θB)."""

import numpy as np
import torch
from scipy.sparse import csr_matrix
from torch import Tensor

from q2_lgtm.topics.factorisation.cells import Cells, Likelihood

_BATCH_SIZE = 2048
_SHARE_UPDATES = 30
_MOMENTUM = 0.85
FLOOR = 1e-9


class Simplex:
    """Proportions under multiplicative updates, with momentum on the logarithm of each factor."""

    def __init__(self, start: Tensor, axis: int) -> None:
        self._axis, self._step = axis, torch.zeros_like(start)
        self.value = start / start.sum(axis, keepdim=True)

    def multiply(self, factor: Tensor) -> None:
        factor = factor / (factor * self.value).sum(self._axis, keepdim=True)
        log_factor = factor.clamp_(min=FLOOR).log_()
        # Momentum is dropped where the update turns round, which keeps it from overshooting.
        carried = self._step.mul_(self._step * log_factor > 0).clamp_(-1, 1)
        self._step = log_factor.add_(carried, alpha=_MOMENTUM)
        value = (self.value * self._step.exp()).clamp_(min=FLOOR)
        self.value = value.div_(value.sum(self._axis, keepdim=True))


def infer_shares(profiles: csr_matrix, loadings: np.ndarray, device: str = "cpu") -> np.ndarray:
    """(samples, topics) that explain each profile best, with the topics fixed (appendix F.3)."""
    topics = torch.tensor(loadings, dtype=torch.float32, device=device)
    batches = (profiles[at : at + _BATCH_SIZE] for at in range(0, profiles.shape[0], _BATCH_SIZE))
    shares = torch.cat([_best_shares(Cells(batch, device), topics) for batch in batches], dim=1)
    return as_proportions(shares.T)


@torch.inference_mode()
def _best_shares(cells: Cells, loadings: Tensor) -> Tensor:
    loadings = loadings.clamp(min=FLOOR)
    shares = Simplex(loadings.new_ones(len(loadings), cells.n_samples), axis=0)
    for _ in range(_SHARE_UPDATES):
        shares.multiply(Likelihood(cells, shares.value, loadings).by_share())
    return shares.value


def as_proportions(values: Tensor) -> np.ndarray:
    """Rows that sum to 1 in double precision."""
    array = np.ascontiguousarray(values.cpu().numpy(), dtype=np.float64)
    return array / array.sum(axis=1, keepdims=True)
