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
from q2_lgtm.results.topics.additive_gp import AdditiveGP
from q2_lgtm.study import InputError, Study
from q2_lgtm.study.errors import counted
from q2_lgtm.topics.factorisation.adam import Adam
from q2_lgtm.topics.factorisation.autoencoder import Autoencoder, Encoder
from q2_lgtm.topics.factorisation.covariate_module import CovariateModule
from q2_lgtm.topics.factorisation.shares import as_proportions
from q2_lgtm.topics.factorisation.warm_start import warm_start
from q2_lgtm.topics.gp.components import Design, build_components, design_of, inputs_of


@dataclass(frozen=True)
class _Recipe:
    n_steps: int
    # The weight of the topics' overlap, for each nat that they leave unexplained. Where topics
    # explain the profiles exactly, the data alone decide them.
    repulsion: float


# Eq. 4 can explain so little of the shares that its alignment term drives topics apart by itself.
# Its weights need many steps, because only a saturated softmax has much effect.
_RECIPES = {"additive": _Recipe(30, 12), "average": _Recipe(200, 0)}
# The GP's summed divergence is weighed as if a sample were this many draws of a topic. Without the
# floor, a small study would rather merge two real topics than pay for the weights of both.
_DRAWS_PER_SAMPLE, _MIN_DRAWS = 200, 100_000
_MIN_EPOCHS = 5
_MAX_DOUBLINGS = 2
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
    _check(study, settings)
    visits, recipe = study.visits, _RECIPES[settings.mixing]
    components = build_components(visits, settings.mixing, settings.subject_curves)
    design = design_of(components, inputs_of(visits, visits))
    start = warm_start(study.profiles, design, settings)
    random = torch.Generator(settings.device).manual_seed(settings.random_seed)
    encoder = Encoder(len(study.feature_ids), settings, random)
    kl_weight = 1 / max(_DRAWS_PER_SAMPLE * len(visits), _MIN_DRAWS)
    covariates = CovariateModule(components, len(visits.subject_ids), settings, random, kl_weight)
    model = Autoencoder(start.loading_logits, encoder, covariates, recipe.repulsion * start.misfit)
    optimizer, batches = Adam(model.parameters), cycle(start.batches)

    def step(rate: float) -> Tensor:
        terms, gradients = model.loss(next(batches))
        optimizer.step(gradients, rate)
        return terms

    training = _descend(step, settings, recipe, len(start.batches))
    return TrainedTopics(as_proportions(model.loadings()), covariates.posterior(), design, training)


def _descend(
    step: Callable[[float], Tensor], settings: TopicSettings, recipe: _Recipe, n_batches: int
) -> Training:
    """Runs of steps whose rate decays to zero. An unconverged run is followed by a longer one."""
    first = max(recipe.n_steps, _MIN_EPOCHS * n_batches)
    lengths = [first * 2**doublings for doublings in range(_MAX_DOUBLINGS + 1)]
    runs = []
    for length in [settings.n_steps] if settings.n_steps else lengths:
        rates = settings.learning_rate * np.minimum(1, 3 * (1 - np.arange(length) / length))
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
    """Compares the last two stretches of whole epochs.

    Any loss flattens as the rate decays, so its fall is judged against the distance travelled.
    """
    stretch = n_batches * math.ceil(max(5, len(losses) // 6) / n_batches)
    if len(losses) < 2 * stretch:
        return False
    both = np.stack([losses, rates.cumsum()])[:, -2 * stretch :].reshape(2, 2, stretch)
    change, distance = np.diff(both.mean(axis=2)).ravel()
    return bool(abs(change) < _CONVERGED_SLOPE * distance)
