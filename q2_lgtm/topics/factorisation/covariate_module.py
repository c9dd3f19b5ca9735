"""The variational additive GP of Eq. 3 and appendix B."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from q2_lgtm.results.topic_model import TopicSettings
from q2_lgtm.results.topics.additive_gp import AdditiveGP, Component
from q2_lgtm.topics.factorisation.variational import (
    START_LOG_SD,
    DesignBatch,
    Draw,
    gaussian_noise,
    log_softmax_backward,
)
from q2_lgtm.topics.gp.basis import SD_FLOOR, length_elasticity, spectral_sd
from q2_lgtm.topics.gp.components import weight_frequencies


def standard_normal_kl(mean: Tensor, log_sd: Tensor) -> Tensor:
    """KL(N(mean, sd²) ‖ N(0, 1)), summed."""
    return (mean.dot(mean) + log_sd.exp().square().sum() - len(mean)) / 2 - log_sd.sum()


class CovariateModule:
    """A mean-field Gaussian posterior over the GP, in its whitened (non-centred) form.

    Each weight is its prior standard deviation times a variable with a standard normal prior,
    as log σ and log ℓ have. Appendix B's three divergences are then one sum over one vector.
    """

    def __init__(
        self,
        components: tuple[Component, ...],
        n_subjects: int,
        settings: TopicSettings,
        random: torch.Generator,
        kl_weight: float,
    ) -> None:
        self._components, self._settings, self._random = components, settings, random
        self._kl_weight = kl_weight
        by_component = [weight_frequencies(part) for part in components]
        by_component[-1] = np.tile(by_component[-1], n_subjects)
        frequency = np.concatenate(by_component)
        component_of = np.arange(len(components)).repeat([len(each) for each in by_component])
        offset_sd = np.array([part.offset_sd for part in components])[component_of]
        self._component_of = torch.from_numpy(component_of).to(settings.device)
        self._frequency = self._component_of.new_tensor(frequency, dtype=torch.float32)
        self._offset_sd = self._frequency.new_tensor(offset_sd)
        self._is_sine = self._frequency > 0
        of_shared = self._component_of[: len(component_of) - len(by_component[-1])]
        indices = torch.arange(len(components) - 1, device=settings.device)
        self._membership = (indices[:, None] == of_shared)[:, None, :].float()
        self._sizes = [2 * len(components), settings.n_topics * len(component_of)]
        self._mean = self._frequency.new_zeros(sum(self._sizes))
        self._log_sd = torch.full_like(self._mean, START_LOG_SD)
        self.parameters = [self._mean, self._log_sd]

    def draw(self, batch: DesignBatch) -> Draw:
        """One draw of the batch's expected log shares. Its gradients include `weighted_kl`'s."""
        noise = gaussian_noise(self._log_sd, self._random)
        weights, weights_backward = self._weights(self._mean + noise)
        shared = weights[:, : len(batch.shared)]
        own = weights.index_select(1, batch.subject_places).view(-1, *batch.per_subject.shape)
        subject_logits = (own * batch.per_subject).sum(2)
        mix = self._add if self._settings.mixing == "additive" else self._average
        mixed = mix(batch, shared, subject_logits)

        def backward(grad_log_shares: Tensor) -> list[Tensor]:
            grad_shared, grad_subject_logits = mixed.backward(grad_log_shares)
            grad_own = grad_subject_logits[:, :, None] * batch.per_subject
            grad_weights = torch.zeros_like(weights)
            grad_weights.index_add_(1, batch.subject_places, grad_own.flatten(1))
            grad_weights[:, : len(batch.shared)] = grad_shared
            grad_variables = weights_backward(grad_weights)
            # The divergence's derivatives are the mean, and the variance less 1.
            grad_mean = torch.add(grad_variables, self._mean, alpha=self._kl_weight)
            variance = self._log_sd.exp().square()
            grad_log_sd = torch.addcmul((variance - 1) * self._kl_weight, grad_variables, noise)
            return [grad_mean, grad_log_sd]

        return Draw(mixed.log_shares, backward)

    def weighted_kl(self) -> Tensor:
        return self._kl_weight * standard_normal_kl(self._mean, self._log_sd)

    def posterior(self) -> AdditiveGP:
        """The weights' means and standard deviations, at each component's median σ and ℓ."""
        log_kernel, whitened_sd = self._mean[: self._sizes[0]], self._log_sd[self._sizes[0] :].exp()
        weights, weight_sd = (
            self._weights(each)[0].double().cpu().numpy()
            for each in (self._mean, torch.cat([log_kernel, whitened_sd]))
        )
        kernels = log_kernel.exp().view(2, -1).T.tolist()
        components = tuple(
            replace(part, amplitude=amplitude, length_scale=length_scale)
            for part, (amplitude, length_scale) in zip(self._components, kernels, strict=True)
        )
        settings = self._settings
        return AdditiveGP(settings.mixing, settings.kernel, components, weights, weight_sd)

    def _weights(self, variables: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        """(topics, weights), and the function from `grad_weights` to `grad_variables`."""
        kernel, frequency = self._settings.kernel, self._frequency
        log_kernel, whitened = variables.split_with_sizes(self._sizes)
        log_kernel, whitened = log_kernel.view(2, -1), whitened.view(-1, len(frequency))
        amplitude, length_scale = log_kernel.exp().index_select(1, self._component_of).unbind()
        curve_sd = spectral_sd(kernel, frequency, amplitude, length_scale)
        prior_sd = curve_sd.where(self._is_sine, self._offset_sd)

        def backward(grad_weights: Tensor) -> Tensor:
            grad_whitened = grad_weights * prior_sd
            grad_prior_sd = (grad_weights * whitened).sum(0)
            grad_log_amplitude = grad_prior_sd * (curve_sd - SD_FLOOR) * self._is_sine
            elasticity = length_elasticity(kernel, frequency, length_scale)
            grad_per_weight = torch.stack([grad_log_amplitude, grad_log_amplitude * elasticity])
            grad_log_kernel = torch.zeros_like(log_kernel)
            grad_log_kernel.index_add_(1, self._component_of, grad_per_weight)
            return torch.cat([grad_log_kernel.view(-1), grad_whitened.view(-1)])

        return whitened * prior_sd, backward

    @staticmethod
    def _add(batch: DesignBatch, shared: Tensor, subject_logits: Tensor) -> Draw:
        """One softmax of the components' sum."""
        log_shares = torch.addmm(subject_logits, shared, batch.shared).log_softmax(0)

        def backward(grad_log_shares: Tensor) -> list[Tensor]:
            grad_logits = log_softmax_backward(log_shares.exp(), grad_log_shares, 0)
            grad_shared = grad_logits @ batch.shared.T
            return [grad_shared, grad_logits]

        return Draw(log_shares, backward)

    def _average(self, batch: DesignBatch, shared: Tensor, subject_logits: Tensor) -> Draw:
        """Eq. 4: the mean of each component's softmax, over the components that are observed."""
        shared_logits = (self._membership * shared) @ batch.shared
        outputs = torch.cat([shared_logits, subject_logits[None]]).softmax(1)
        observed_outputs = outputs * batch.observed  # (components, topics, samples)
        total = observed_outputs.sum(0)

        def backward(grad_log_shares: Tensor) -> list[Tensor]:
            grad_total = grad_log_shares / total
            grad_log_outputs = observed_outputs * grad_total
            grad_logits = log_softmax_backward(outputs, grad_log_outputs, 1)
            grad_per_component = grad_logits[:-1] @ batch.shared.T
            grad_shared = (self._membership * grad_per_component).sum(0)
            return [grad_shared, grad_logits[-1]]

        return Draw((total / batch.observed.sum(0)).log(), backward)
