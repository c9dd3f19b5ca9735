"""What the encoder and the covariate module share: their input, and draws with gradients.

Gradients are written out, because on tensors this small autograd's bookkeeping takes longer than
the arithmetic. `grad_logits` is the gradient of the loss with respect to `logits`, and so on.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from q2_lgtm.topics.factorisation.sparse_likelihood import SparseProfiles

START_LOG_SD = -5.0  # next to no noise, so that the first steps keep the warm start's fit


@dataclass(frozen=True)
class Batch:
    profiles: SparseProfiles
    root_values: Tensor  # (cells,): square roots, so that the encoder sees rare features too
    start_logits: Tensor  # (topics, samples): log shares under the starting topics
    shared: Tensor  # (shared weights, samples), and the rest as in `Design`
    per_subject: Tensor  # (samples, a subject's weights)
    subject_places: Tensor  # where in a topic's weights each entry of `per_subject` belongs
    observed: Tensor  # (components, 1, samples)


@dataclass(frozen=True)
class Draw:
    """A forward pass under the reparameterisation trick (Kingma and Welling 2014)."""

    log_shares: Tensor  # (topics, samples)
    # From `grad_log_shares` to the gradient for each of the module's parameters.
    backward: Callable[[Tensor], list[Tensor]]


def gaussian_noise(log_sd: Tensor, random: torch.Generator) -> Tensor:
    """A draw with mean 0. It is also its own derivative with respect to `log_sd`."""
    standard = torch.randn(log_sd.shape, generator=random, device=log_sd.device)
    return standard * log_sd.exp()


def log_softmax_backward(proportions: Tensor, grad_logs: Tensor, axis: int) -> Tensor:
    """`grad_logits`, from the gradient for the logarithms of `proportions` = softmax(logits)."""
    return torch.addcmul(grad_logs, proportions, grad_logs.sum(axis, keepdim=True), value=-1)
