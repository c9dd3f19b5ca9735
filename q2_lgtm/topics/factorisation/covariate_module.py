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
    Batch,
    Draw,
    noise,
    through_softmax,
)
from q2_lgtm.topics.gp.basis import SD_FLOOR, length_elasticity, spectral_sd
from q2_lgtm.topics.gp.components import weight_frequencies


def standard_normal_kl(mean: Tensor, log_sd: Tensor) -> Tensor:
    """KL(N(mean, sd²) ‖ N(0, 1)), summed."""
    return (mean.dot(mean) + log_sd.exp().square_().sum() - len(mean)) / 2 - log_sd.sum()


class CovariateModule:
    """Each weight is its prior standard deviation times a variable with a standard normal prior,
    as are log σ and log ℓ. Appendix B's three divergences are then one sum over one vector.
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
        owner = np.arange(len(components)).repeat([len(each) for each in by_component])
        offset_sd = np.array([part.offset_sd for part in components])[owner]
        self._owner = torch.from_numpy(owner).to(settings.device)
        self._frequency = self._owner.new_tensor(frequency, dtype=torch.float32)
        self._offset_sd = self._frequency.new_tensor(offset_sd)
        self._is_sine = self._frequency > 0
        shared_owner = self._owner[: len(owner) - len(by_component[-1])]
        indices = torch.arange(len(components) - 1, device=settings.device)
        self._membership = (indices[:, None] == shared_owner)[:, None, :].float()
        self._sizes = [2 * len(components), settings.n_topics * len(owner)]
        self._mean = self._frequency.new_zeros(sum(self._sizes))
        self._log_sd = torch.full_like(self._mean, START_LOG_SD)
        self.parameters = [self._mean, self._log_sd]

    def draw(self, batch: Batch) -> Draw:
        """Its gradients include those of `weighted_kl`."""
        shift = noise(self._log_sd, self._random)
        weights, to_variables = self._weights(self._mean + shift)
        shared = weights[:, : len(batch.shared)]
        personal = weights.index_select(1, batch.personal_places).view(-1, *batch.personal.shape)
        mix = self._add if self._settings.mixing == "additive" else self._average
        mixed = mix(batch, shared, (personal * batch.personal).sum(2))

        def backward(by_log_share: Tensor) -> list[Tensor]:
            by_shared, by_subject = mixed.backward(by_log_share)
            by_personal = (by_subject[:, :, None] * batch.personal).flatten(1)
            by_weight = torch.zeros_like(weights).index_add_(1, batch.personal_places, by_personal)
            by_weight[:, : len(batch.shared)] = by_shared
            by_variable = to_variables(by_weight)
            by_log_sd = self._log_sd.exp().square_().sub_(1).mul_(self._kl_weight)
            return [
                by_variable.add(self._mean, alpha=self._kl_weight),
                by_log_sd.addcmul_(by_variable, shift),
            ]

        return Draw(mixed.log_shares, backward)

    def weighted_kl(self) -> Tensor:
        return self._kl_weight * standard_normal_kl(self._mean, self._log_sd)

    def posterior(self) -> AdditiveGP:
        """At each component's median σ and ℓ."""
        log_kernel, unit_sd = self._mean[: self._sizes[0]], self._log_sd[self._sizes[0] :].exp()
        weights, weight_sd = (
            self._weights(each)[0].double().cpu().numpy()
            for each in (self._mean, torch.cat([log_kernel, unit_sd]))
        )
        kernels = log_kernel.exp().view(2, -1).T.tolist()
        components = tuple(
            replace(part, amplitude=amplitude, length_scale=length_scale)
            for part, (amplitude, length_scale) in zip(self._components, kernels, strict=True)
        )
        settings = self._settings
        return AdditiveGP(settings.mixing, settings.kernel, components, weights, weight_sd)

    def _weights(self, variables: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        """(topics, weights), and the way from a gradient by them to one by the `variables`."""
        kernel, frequency = self._settings.kernel, self._frequency
        log_kernel, unit = variables.split_with_sizes(self._sizes)
        log_kernel, unit = log_kernel.view(2, -1), unit.view(-1, len(frequency))
        amplitude, length_scale = log_kernel.exp().index_select(1, self._owner).unbind()
        curve_sd = spectral_sd(kernel, frequency, amplitude, length_scale)
        prior_sd = curve_sd.where(self._is_sine, self._offset_sd)

        def backward(by_weight: Tensor) -> Tensor:
            by_log_amplitude = (by_weight * unit).sum(0) * (curve_sd - SD_FLOOR) * self._is_sine
            by_log_length = by_log_amplitude * length_elasticity(kernel, frequency, length_scale)
            by_log_kernel = torch.zeros_like(log_kernel).index_add_(
                1, self._owner, torch.stack([by_log_amplitude, by_log_length])
            )
            return torch.cat([by_log_kernel.view(-1), (by_weight * prior_sd).view(-1)])

        return unit * prior_sd, backward

    @staticmethod
    def _add(batch: Batch, shared: Tensor, subject: Tensor) -> Draw:
        log_shares = torch.addmm(subject, shared, batch.shared).log_softmax(0)

        def backward(by_log_share: Tensor) -> list[Tensor]:
            by_logit = through_softmax(log_shares.exp(), by_log_share, 0)
            return [by_logit @ batch.shared.T, by_logit]

        return Draw(log_shares, backward)

    def _average(self, batch: Batch, shared: Tensor, subject: Tensor) -> Draw:
        """Eq. 4, over the components that are observed."""
        outputs = torch.cat([(self._membership * shared) @ batch.shared, subject[None]]).softmax(1)
        parts = outputs * batch.observed
        total = parts.sum(0)

        def backward(by_log_share: Tensor) -> list[Tensor]:
            by_logit = through_softmax(outputs, parts * (by_log_share / total), 1)
            return [(self._membership * (by_logit[:-1] @ batch.shared.T)).sum(0), by_logit[-1]]

        return Draw((total / batch.observed.sum(0)).log(), backward)
