"""The encoder and decoder of section 2.4, and the loss of Eq. 5 with its gradients."""

import torch
from torch import Tensor

from q2_lgtm.results.topic_model import TopicSettings
from q2_lgtm.topics.factorisation.covariate_module import CovariateModule
from q2_lgtm.topics.factorisation.sparse_likelihood import Likelihood
from q2_lgtm.topics.factorisation.variational import (
    START_LOG_SD,
    Batch,
    Draw,
    gaussian_noise,
    log_softmax_backward,
)


class Encoder:
    """A logistic normal over a profile's shares, from a perceptron with one hidden layer.

    A skip connection adds the log shares under the starting topics, which are a function of the
    profile too. Training therefore starts at a good fit, and needs few steps.
    """

    def __init__(self, n_features: int, settings: TopicSettings, random: torch.Generator) -> None:
        n_topics, size, device = settings.n_topics, settings.hidden_size, settings.device
        self._random = random
        self._input_weights = torch.randn(n_features, size, generator=random, device=device)
        self._output_weights = torch.zeros(2 * n_topics, size, device=device)
        self._bias = torch.zeros(2 * n_topics, 1, device=device)
        self._bias[n_topics:] = START_LOG_SD
        self._skip = torch.ones(n_topics, 1, device=device)
        self.parameters = [self._input_weights, self._output_weights, self._bias, self._skip]

    def draw(self, batch: Batch) -> Draw:
        """One reparameterised draw of the batch's log shares."""
        hidden = batch.profiles.sum_by_sample(batch.root_values, self._input_weights).relu()
        # Scaling by the width keeps Adam's first steps from swamping the start.
        scale = 1 / hidden.shape[1]
        output = torch.addmm(self._bias, self._output_weights, hidden.T, alpha=scale)
        correction, log_sd = output.chunk(2)
        mean = torch.addcmul(correction, self._skip, batch.start_logits)
        noise = gaussian_noise(log_sd, self._random)
        log_shares = (mean + noise).log_softmax(0)

        def backward(grad_log_shares: Tensor) -> list[Tensor]:
            grad_logits = log_softmax_backward(log_shares.exp(), grad_log_shares, 0)
            grad_log_sd = grad_logits * noise
            grad_output = torch.cat([grad_logits, grad_log_sd])
            grad_product = grad_output * scale
            grad_hidden = grad_product.T @ self._output_weights
            grad_hidden *= hidden.sign()  # through the ReLU
            grad_input_weights = batch.profiles.sum_by_feature(batch.root_values, grad_hidden)
            grad_output_weights = grad_product @ hidden
            grad_bias = grad_output.sum(1, keepdim=True)
            grad_skip = (grad_logits * batch.start_logits).sum(1, keepdim=True)
            return [grad_input_weights, grad_output_weights, grad_bias, grad_skip]

        return Draw(log_shares, backward)


class Autoencoder:
    """The topics, with the two modules that say how much of each a sample holds."""

    def __init__(
        self,
        loading_logits: Tensor,
        encoder: Encoder,
        covariates: CovariateModule,
        repulsion: float,
    ) -> None:
        self._loading_logits, self._repulsion = loading_logits.clone(), repulsion
        self._encoder, self._covariates = encoder, covariates
        self.parameters = [self._loading_logits, *encoder.parameters, *covariates.parameters]

    def loadings(self) -> Tensor:
        return self._loading_logits.softmax(1)

    def loss(self, batch: Batch) -> tuple[Tensor, list[Tensor]]:
        """One draw of the three LOSS_TERMS, and the gradient of their sum for each parameter."""
        loadings, per_sample = self.loadings(), 1 / batch.profiles.n_samples
        encoded, expected = self._encoder.draw(batch), self._covariates.draw(batch)
        shares = encoded.log_shares.exp()
        likelihood = Likelihood(batch.profiles, shares, loadings)
        reconstruction = likelihood.total() * -per_sample

        # The mean of KL(the encoder's shares ‖ the covariates').
        scaled_shares = shares * per_sample
        log_ratio = encoded.log_shares - expected.log_shares
        alignment = (scaled_shares * log_ratio).sum()

        # The probability that reads from two topics are one feature, summed over pairs of topics.
        other_topics = loadings.sum(0) - loadings
        grad_overlap = other_topics * (self._repulsion / len(loadings))
        overlap = (grad_overlap * loadings).sum() / 2
        prior = self._covariates.weighted_kl() + overlap

        grad_loadings = torch.sub(grad_overlap, likelihood.grad_loadings(), alpha=per_sample)
        grad_log_loadings = grad_loadings * loadings
        # The alignment's gradient also has a multiple of the shares, which the softmax cancels.
        grad_encoded = (log_ratio - likelihood.grad_shares()) * scaled_shares
        grad_expected = -scaled_shares
        return torch.stack([reconstruction, alignment, prior]), [
            log_softmax_backward(loadings, grad_log_loadings, 1),
            *encoded.backward(grad_encoded),
            *expected.backward(grad_expected),
        ]
