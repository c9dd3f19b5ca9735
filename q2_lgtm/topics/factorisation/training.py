"""Joint training of the topics and the covariate module (section 2.4)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import cycle

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from tqdm import tqdm

from q2_lgtm.results.topic_model import LOSS_TERMS, TopicSettings, Training
from q2_lgtm.results.topics.additive_gp import AdditiveGP, Component
from q2_lgtm.study import InputError, Study
from q2_lgtm.study.errors import counted
from q2_lgtm.topics.factorisation.adam import Adam
from q2_lgtm.topics.factorisation.autoencoder import Autoencoder, Encoder
from q2_lgtm.topics.factorisation.covariate_module import CovariateModule
from q2_lgtm.topics.factorisation.shares import as_proportions
from q2_lgtm.topics.factorisation.variational import DesignBatch, as_tensor, batch_rows
from q2_lgtm.topics.factorisation.warm_start import warm_start
from q2_lgtm.topics.gp.components import Design, build_components, build_design, encode_inputs


@dataclass(frozen=True)
class _Defaults:
    n_steps: int
    # The weight of the topics' overlap, for each nat that they leave unexplained. Where topics
    # explain the profiles exactly, the data alone decide them.
    repulsion: float


# Eq. 4 can explain so little of the shares that its alignment term drives topics apart by itself.
# Its weights need many steps, because only a saturated softmax has much effect. The repulsion of
# `additive` was chosen on the benchmark cohorts and on simulations (docs/specification-topics.md).
_DEFAULTS = {"additive": _Defaults(30, 12), "average": _Defaults(200, 0)}
# The GP's summed divergence is weighed as if a sample were this many draws of a topic. Without the
# floor, a small study would rather merge two real topics than pay for the weights of both.
_DRAWS_PER_SAMPLE, _MIN_DRAWS = 200, 100_000
_MIN_EPOCHS = 5  # a study of many batches would otherwise take its steps without seeing them all
_MAX_DOUBLINGS = 2  # bounds the time at seven first runs; the report says if that was too few
# The rate is constant, and then falls to zero over the last third, so that the steps' noise dies.
_DECAY_PARTS = 3
# Convergence is judged on windows of half that decay. Shorter than five steps, they are noise.
_WINDOW_PARTS, _MIN_WINDOW = 2 * _DECAY_PARTS, 5
# Of the loss, for each unit of summed learning rate. Below it, longer training moves only a few
# percent of a topic's mass.
_CONVERGED_SLOPE = 0.1


@dataclass(frozen=True)
class TrainedTopics:
    loadings: np.ndarray  # (topics, features), in no particular order
    gp: AdditiveGP
    design: Design
    training: Training


@torch.inference_mode()
def train_topics(study: Study, settings: TopicSettings) -> TrainedTopics:
    """The topics and the variational GP, by stochastic gradient descent on Eq. 5 from an NMF.

    The covariates take part, through the alignment term, and so have some say in the topics.
    """
    _check(study, settings)
    visits, defaults = study.visits, _DEFAULTS[settings.mixing]
    components = build_components(visits, settings.mixing, settings.subject_curves)
    design = build_design(components, encode_inputs(visits, visits))
    start = warm_start(study.profiles, design, settings)
    random = torch.Generator(settings.device).manual_seed(settings.random_seed)
    encoder = Encoder(len(study.feature_ids), settings, random)
    covariates = CovariateModule(
        components, len(visits.subject_ids), settings, random, _kl_weight(len(visits))
    )
    model = Autoencoder(
        start.loading_logits, encoder, covariates, defaults.repulsion * start.divergence
    )
    optimizer, batches = Adam(model.parameters), cycle(start.batches)

    def step(rate: float) -> Tensor:
        terms, gradients = model.loss(next(batches))
        optimizer.update_parameters(gradients, rate)
        return terms

    training = _run_until_converged(step, settings, defaults, len(start.batches))
    return TrainedTopics(as_proportions(model.loadings()), covariates.posterior(), design, training)


@torch.inference_mode()
def train_covariates(
    components: tuple[Component, ...],
    design: Design,
    shares: np.ndarray,
    rows: np.ndarray,
    settings: TopicSettings,
) -> tuple[AdditiveGP, Training]:
    """The variational GP alone, trained on these `rows` of fixed `shares` (samples, topics).

    Only the alignment and prior terms of Eq. 5 depend on it, so the reconstruction is given as 0.
    """
    device, n_subjects = settings.device, design.subjects.max() + 1
    random = torch.Generator(device).manual_seed(settings.random_seed)
    covariates = CovariateModule(components, n_subjects, settings, random, _kl_weight(len(rows)))
    groups = [rows[places] for places in batch_rows(len(rows), settings)]
    batches = cycle(
        [(DesignBatch.of(design, x, device), as_tensor(shares[x].T, device)) for x in groups]
    )
    optimizer = Adam(covariates.parameters)

    def step(rate: float) -> Tensor:
        batch, observed = next(batches)
        expected, scaled = covariates.draw(batch), observed / observed.shape[1]
        alignment = (scaled.xlogy(observed) - scaled * expected.log_shares).sum()
        terms = torch.stack([torch.zeros_like(alignment), alignment, covariates.weighted_kl()])
        optimizer.update_parameters(expected.backward(-scaled), rate)
        return terms

    training = _run_until_converged(step, settings, _DEFAULTS[settings.mixing], len(groups))
    return covariates.posterior(), training


def _kl_weight(n_samples: int) -> float:
    return 1 / max(_DRAWS_PER_SAMPLE * n_samples, _MIN_DRAWS)


def _run_until_converged(
    step: Callable[[float], Tensor], settings: TopicSettings, defaults: _Defaults, n_batches: int
) -> Training:
    """Runs of steps whose rate decays to zero. An unconverged run is followed by a longer one."""
    first = max(defaults.n_steps, _MIN_EPOCHS * n_batches)
    lengths = [first * 2**doublings for doublings in range(_MAX_DOUBLINGS + 1)]
    runs = []
    for length in [settings.n_steps] if settings.n_steps else lengths:
        remaining = 1 - np.arange(length) / length
        rates = settings.learning_rate * np.minimum(1, _DECAY_PARTS * remaining)
        progress = tqdm(rates.tolist(), "Training", unit="step", leave=False, disable=None)
        runs.append(torch.stack([step(rate) for rate in progress]).double().cpu().numpy())
        if not np.isfinite(runs[-1]).all():
            raise InputError("Training diverged. Use a smaller learning rate.")
        if converged := _has_converged(runs[-1].sum(axis=1), rates, n_batches):
            break
    losses = dict(zip(LOSS_TERMS, np.vstack(runs).T, strict=True))
    return Training(pd.DataFrame({"step": np.arange(sum(map(len, runs))) + 1, **losses}), converged)


def _check(study: Study, settings: TopicSettings) -> None:
    for count, noun in zip(study.profiles.shape, ("sample", "feature"), strict=True):
        if count < settings.n_topics:
            raise InputError(
                f"The table has {counted(count, noun)}, too few for {settings.n_topics} topics. "
                f"Ask for {count} or fewer."
            )
    if settings.device == "cuda" and not torch.cuda.is_available():
        raise InputError(
            "The device `cuda` was asked for, but PyTorch finds no GPU. Use `cpu`, or install a "
            "CUDA build of PyTorch on a machine that has one."
        )


def _has_converged(losses: np.ndarray, rates: np.ndarray, n_batches: int) -> bool:
    """Compares the last two windows of whole epochs.

    Any loss flattens as the rate decays, so its fall is judged against the distance travelled.
    """
    window = n_batches * math.ceil(max(_MIN_WINDOW, len(losses) // _WINDOW_PARTS) / n_batches)
    if len(losses) < 2 * window:
        return False

    def between_windows(series: np.ndarray) -> float:
        return series[-window:].mean() - series[-2 * window : -window].mean()

    change, distance = between_windows(losses), between_windows(rates.cumsum())
    return bool(abs(change) < _CONVERGED_SLOPE * distance)
