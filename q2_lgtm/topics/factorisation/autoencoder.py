"""The encoder and decoder of section 2.4, and the loss of Eq. 5 with its gradients."""

import torch
from torch import Tensor

from q2_lgtm.results.topic_model import TopicSettings
from q2_lgtm.topics.factorisation.cells import Likelihood
from q2_lgtm.topics.factorisation.covariate_module import CovariateModule
from q2_lgtm.topics.factorisation.variational import (
    START_LOG_SD,
    Batch,
    Draw,
    noise,
    through_softmax,
)


class Encoder:
    """A logistic normal over a profile's shares, from a perceptron with one hidden layer.

    The perceptron corrects the shares under the starting topics, which are a function of the
    profile too. Training therefore starts at a good fit, and needs few steps.
    """

    def __init__(self, n_features: int, settings: TopicSettings, random: torch.Generator) -> None:
        n_topics, size, device = settings.n_topics, settings.hidden_size, settings.device
        self._random = random
        self._first = torch.randn(n_features, size, generator=random, device=device)
        self._second = torch.zeros(2 * n_topics, size, device=device)
        self._bias = torch.zeros(2 * n_topics, 1, device=device)
        self._bias[n_topics:] = START_LOG_SD
        self._trust = torch.ones(n_topics, 1, device=device)
        self.parameters = [self._first, self._second, self._bias, self._trust]

    def draw(self, batch: Batch) -> Draw:
        hidden = batch.cells.sum_by_sample(batch.root_values, self._first).relu_()
        # Scaling by the width keeps Adam's first steps from swamping the start.
        scale = 1 / hidden.shape[1]
        correction, log_sd = torch.addmm(self._bias, self._second, hidden.T, alpha=scale).chunk(2)
        shift = noise(log_sd, self._random)
        log_shares = correction.addcmul(self._trust, batch.start_logits).add_(shift).log_softmax(0)

        def backward(by_log_share: Tensor) -> list[Tensor]:
            by_logit = through_softmax(log_shares.exp(), by_log_share, 0)
            by_output = torch.cat([by_logit, by_logit * shift])
            scaled = by_output * scale
            by_hidden = (scaled.T @ self._second).mul_(hidden.sign())
            return [
                batch.cells.sum_by_feature(batch.root_values, by_hidden),
                scaled @ hidden,
                by_output.sum(1, keepdim=True),
                (by_logit * batch.start_logits).sum(1, keepdim=True),
            ]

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
        self._loading_logits, self._repulsion = loading_logits, repulsion
        self._encoder, self._covariates = encoder, covariates
        self.parameters = [loading_logits, *encoder.parameters, *covariates.parameters]

    def loadings(self) -> Tensor:
        return self._loading_logits.softmax(1)

    def loss(self, batch: Batch) -> tuple[Tensor, list[Tensor]]:
        """One draw of the three LOSS_TERMS, and the gradient of their sum by each parameter."""
        loadings, per_sample = self.loadings(), 1 / batch.cells.n_samples
        encoded, expected = self._encoder.draw(batch), self._covariates.draw(batch)
        shares, log_ratio = encoded.log_shares.exp(), encoded.log_shares - expected.log_shares
        likelihood, weights = Likelihood(batch.cells, shares, loadings), shares * per_sample
        # The overlap is the chance that reads from two topics are one feature, summed over pairs.
        by_loading = (loadings.sum(0) - loadings).mul_(self._repulsion / len(loadings))
        overlap = (by_loading * loadings).sum() / 2
        terms = [
            likelihood.total() * -per_sample,
            (weights * log_ratio).sum(),
            self._covariates.weighted_kl() + overlap,
        ]
        by_loading.sub_(likelihood.by_loading(), alpha=per_sample)
        return torch.stack(terms), [
            through_softmax(loadings, by_loading.mul_(loadings), 1),
            *encoded.backward(log_ratio.sub_(likelihood.by_share()).mul_(weights)),
            *expected.backward(-weights),
        ]
