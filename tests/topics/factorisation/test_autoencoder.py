from itertools import combinations

import numpy as np
import pytest
import torch
from scipy.optimize import minimize
from scipy.sparse import csr_matrix
from scipy.special import softmax
from torch.distributions import LogNormal, Normal, kl_divergence
from torch.nn.functional import one_hot

from q2_lgtm.results.topic_model import TopicSettings
from q2_lgtm.study.simulate import SimulationSettings, simulate_study
from q2_lgtm.topics.factorisation.autoencoder import Autoencoder, Encoder
from q2_lgtm.topics.factorisation.covariate_module import CovariateModule, standard_normal_kl
from q2_lgtm.topics.factorisation.shares import infer_shares
from q2_lgtm.topics.factorisation.sparse_likelihood import Likelihood, SparseProfiles
from q2_lgtm.topics.factorisation.warm_start import warm_start
from q2_lgtm.topics.gp.basis import spectral_sd
from q2_lgtm.topics.gp.components import (
    build_components,
    build_design,
    design_columns,
    encode_inputs,
    is_observed,
    weight_frequencies,
    weight_slices,
)

KL_WEIGHT, REPULSION = 0.01, 3.0


def profiles(n_samples, n_features, depth):
    random = np.random.default_rng(0)
    return random.multinomial(depth, np.full(n_features, 1 / n_features), n_samples) / depth


def test_one_closed_form_gives_all_three_divergences_of_appendix_b():
    random = torch.Generator().manual_seed(0)
    mean, log_sd, log_prior_sd = torch.randn(3, 40, generator=random, dtype=torch.float64)
    sd, prior_sd = log_sd.exp(), log_prior_sd.exp()
    weights = kl_divergence(Normal(prior_sd * mean, prior_sd * sd), Normal(0, prior_sd))
    kernels = kl_divergence(LogNormal(mean, sd), LogNormal(0.0, 1.0))
    assert standard_normal_kl(mean, log_sd).item() == pytest.approx(weights.sum().item())
    assert standard_normal_kl(mean, log_sd).item() == pytest.approx(kernels.sum().item())


@pytest.mark.parametrize("n_topics", [1, 3, 8, 11])
def test_the_sparse_likelihood_and_its_gradients_equal_the_dense_ones(n_topics):
    table = profiles(9, 300, 10)
    random = torch.Generator().manual_seed(0)
    shares, loadings = (torch.rand(n_topics, size, generator=random) for size in table.shape)
    sparse = Likelihood(SparseProfiles(csr_matrix(table), "cpu"), shares, loadings)
    factors = [each.clone().requires_grad_() for each in (shares, loadings)]
    dense = (torch.tensor(table, dtype=torch.float32) * (factors[0].T @ factors[1]).log()).sum()
    torch.testing.assert_close(sparse.total(), dense)
    expected = torch.autograd.grad(dense, factors)
    torch.testing.assert_close([sparse.grad_shares(), sparse.grad_loadings()], list(expected))


def dense_loss(parameters, study, components, batch, settings, random):
    """Eq. 5 with the topics' overlap, in plain differentiable torch."""
    loading_logits, first, second, bias, skip, mean, log_sd = parameters
    table, n_topics = torch.tensor(study.profiles.toarray()).float(), settings.n_topics

    output = second @ (table.sqrt() @ first).relu().T / settings.hidden_size + bias
    spread = output[n_topics:].exp() * torch.randn(n_topics, len(table), generator=random)
    shares = (output[:n_topics] + skip * batch.start_logits + spread).softmax(0)
    loadings = loading_logits.softmax(1)

    drawn = mean + log_sd.exp() * torch.randn(len(mean), generator=random)
    kernels = drawn[: 2 * len(components)].exp().view(2, -1).T
    unit, outputs = drawn[2 * len(components) :].view(n_topics, -1), []
    inputs = encode_inputs(study.visits, study.visits)
    for part, own, kernel in zip(components, weight_slices(components), kernels, strict=True):
        columns = design_columns(part, inputs, study.visits.times)
        frequency = torch.tensor(weight_frequencies(part)).float()
        sd = spectral_sd(settings.kernel, frequency, *kernel).where(frequency > 0, part.offset_sd)
        columns = torch.tensor(columns).float() * sd
        if part.kind == "subject":
            columns = (
                one_hot(torch.tensor(inputs[part.column]))[..., None] * columns[:, None]
            ).flatten(1)
        outputs.append(unit[:, own] @ columns.T)
    expected = sum(outputs).softmax(0)
    if settings.mixing == "average":
        seen = [torch.tensor(is_observed(part, inputs)).float() for part in components]
        expected = sum(x.softmax(0) * y for x, y in zip(outputs, seen, strict=True)) / sum(seen)

    overlap = sum(a @ b for a, b in combinations(loadings, 2)) / n_topics
    return torch.stack(
        [
            -(table * (shares.T @ loadings).log()).sum(1).mean(),
            (shares * (shares / expected).log()).sum(0).mean(),
            KL_WEIGHT * kl_divergence(Normal(mean, log_sd.exp()), Normal(0, 1)).sum()
            + REPULSION * overlap,
        ]
    )


@pytest.mark.parametrize("mixing", ["additive", "average"])
@pytest.mark.parametrize("kernel", ["squared-exponential", "matern32", "matern52"])
def test_the_written_gradients_of_the_loss_equal_autograds(mixing, kernel):
    study = simulate_study(SimulationSettings(8, 5, 20, 3, missing_values=0.2)).study()
    settings, visits = TopicSettings(3, mixing, kernel, hidden_size=5), study.visits
    components = build_components(visits, mixing, subject_curves=True)
    start = warm_start(
        study.profiles, build_design(components, encode_inputs(visits, visits)), settings
    )
    random, (batch,) = torch.Generator().manual_seed(0), start.batches
    covariates = CovariateModule(components, 8, settings, random, KL_WEIGHT)
    encoder = Encoder(len(study.feature_ids), settings, random)
    model = Autoencoder(start.loading_logits, encoder, covariates, REPULSION)
    for parameter in model.parameters:  # away from the start, where many gradients vanish
        parameter.normal_(std=0.4, generator=random)

    copies = [parameter.clone().requires_grad_() for parameter in model.parameters]
    expected = dense_loss(copies, study, components, batch, settings, random.manual_seed(1))
    random.manual_seed(1)
    terms, gradients = model.loss(batch)
    torch.testing.assert_close(terms, expected, rtol=1e-5, atol=0)
    for found, oracle in zip(gradients, torch.autograd.grad(expected.sum(), copies), strict=True):
        torch.testing.assert_close(found, oracle, rtol=1e-3, atol=1e-5 * oracle.abs().max().item())


def test_inferred_shares_maximise_each_samples_likelihood():
    random = np.random.default_rng(1)
    loadings = random.dirichlet(np.full(40, 0.2), 5)
    table = random.multinomial(200, random.dirichlet(np.full(5, 0.5), 12) @ loadings) / 200

    def best(profile):
        found = minimize(lambda x: -profile @ np.log(softmax(x) @ loadings), np.zeros(5), tol=1e-10)
        return softmax(found.x)

    expected = [best(profile) for profile in table]
    np.testing.assert_allclose(infer_shares(csr_matrix(table), loadings), expected, atol=0.003)
