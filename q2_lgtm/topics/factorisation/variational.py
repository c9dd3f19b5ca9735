"""What the encoder and the covariate module share: their input, and draws with gradients.

Gradients are written out, because on tensors this small autograd's bookkeeping takes longer than
the arithmetic. `grad_logits` is the gradient of the loss with respect to `logits`, and so on.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from q2_lgtm.results.topic_model import TopicSettings
from q2_lgtm.topics.factorisation.sparse_likelihood import SparseProfiles
from q2_lgtm.topics.gp.components import Design

START_LOG_SD = -5.0  # next to no noise, so that the first steps keep the warm start's fit


@dataclass(frozen=True)
class DesignBatch:
    """Some samples' rows of a `Design`."""

    shared: Tensor  # (shared weights, samples), and the rest as in `Design`
    per_subject: Tensor  # (samples, a subject's weights)
    subject_places: Tensor  # where in a topic's weights each entry of `per_subject` belongs
    observed: Tensor  # (components, 1, samples)

    @staticmethod
    def of(design: Design, rows: np.ndarray, device: str) -> "DesignBatch":
        width = design.per_subject.shape[1]
        places = design.shared.shape[1] + design.subjects[rows, None] * width + np.arange(width)
        return DesignBatch(
            as_tensor(design.shared[design.strata[rows]].T, device),
            as_tensor(design.per_subject[rows], device),
            torch.from_numpy(places.ravel()).to(device),
            as_tensor(design.observed[:, None, rows], device),
        )


@dataclass(frozen=True)
class Batch(DesignBatch):
    profiles: SparseProfiles
    root_values: Tensor  # (cells,): square roots, so that the encoder sees rare features too
    start_logits: Tensor  # (topics, samples): log shares under the starting topics


def as_tensor(array: np.ndarray, device: str) -> Tensor:
    return torch.from_numpy(np.ascontiguousarray(array, np.float32)).to(device)


def batch_rows(n_samples: int, settings: TopicSettings) -> list[np.ndarray]:
    """The samples, cut at random into fixed batches."""
    shuffled = np.random.default_rng(settings.random_seed).permutation(n_samples)
    n_batches = math.ceil(n_samples / settings.batch_size)
    return [np.sort(rows) for rows in np.array_split(shuffled, n_batches)]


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
