"""What the encoder and the covariate module share: their input, and draws with gradients.

Gradients are written out, because on tensors this small autograd's bookkeeping takes longer than
the arithmetic. A name such as `by_logit` is the gradient of the loss by the logits.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from q2_lgtm.topics.factorisation.cells import Cells

START_LOG_SD = -5.0


@dataclass(frozen=True)
class Batch:
    cells: Cells
    root_values: Tensor  # (cells,): square roots, so that the encoder sees rare features too
    start_logits: Tensor  # (topics, samples): log shares under the starting topics
    shared: Tensor  # (shared weights, samples), and the rest as in `Design`
    personal: Tensor  # (samples, a subject's weights)
    personal_places: Tensor  # where in a topic's weights each entry of `personal` belongs
    observed: Tensor  # (components, 1, samples)


@dataclass(frozen=True)
class Draw:
    log_shares: Tensor  # (topics, samples)
    # From the gradient by `log_shares` to that by each of the module's parameters.
    backward: Callable[[Tensor], list[Tensor]]


def noise(log_sd: Tensor, random: torch.Generator) -> Tensor:
    """Normal, with mean 0. It is its own derivative by `log_sd`."""
    return torch.randn(log_sd.shape, generator=random, device=log_sd.device).mul_(log_sd.exp())


def through_softmax(proportions: Tensor, by_log: Tensor, axis: int) -> Tensor:
    """The gradient by a softmax's logits, from that by the logarithms of its `proportions`."""
    return by_log.addcmul(proportions, by_log.sum(axis, keepdim=True), value=-1)
