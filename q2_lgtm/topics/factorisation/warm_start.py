"""Where training begins: NNDSVD refined by KL NMF, and the study cut into fixed batches."""

import math
import warnings
from dataclasses import dataclass

import numpy as np
import torch
from scipy.sparse import csr_matrix
from sklearn.decomposition import non_negative_factorization
from sklearn.exceptions import ConvergenceWarning
from torch import Tensor

from q2_lgtm.results.topic_model import TopicSettings
from q2_lgtm.topics.factorisation.cells import Cells, Likelihood
from q2_lgtm.topics.factorisation.shares import FLOOR, Simplex
from q2_lgtm.topics.factorisation.variational import Batch
from q2_lgtm.topics.gp.components import Design

_NMF_UPDATES = 30
# What NMF has all but zeroed could never grow back by gradient steps on its logarithm.
_SHARE_FLOOR, _LOADING_FLOOR = 0.005, 0.001


@dataclass(frozen=True)
class WarmStart:
    batches: list[Batch]
    loading_logits: Tensor  # (topics, features)
    misfit: float  # mean KL(y ‖ θB): how much of the profiles this many topics can't explain


def warm_start(profiles: csr_matrix, design: Design, settings: TopicSettings) -> WarmStart:
    def tensor(array: np.ndarray) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(array, np.float32)).to(settings.device)

    n_samples, n_features = profiles.shape
    svd_shares, svd_loadings = _nndsvd(profiles, settings.n_topics, settings.random_seed)
    shuffled = np.random.default_rng(settings.random_seed).permutation(n_samples)
    n_batches = math.ceil(n_samples / settings.batch_size)
    groups = [np.sort(rows) for rows in np.array_split(shuffled, n_batches)]
    cells = [Cells(profiles[rows], settings.device) for rows in groups]
    shares = [Simplex(tensor(svd_shares[rows].T), axis=0) for rows in groups]
    loadings = Simplex(tensor(svd_loadings), axis=1)
    misfit = _refine(cells, shares, loadings) / n_samples

    width = design.personal.shape[1]
    places = design.shared.shape[1] + design.subjects[:, None] * width + np.arange(width)
    batches = [
        Batch(
            cells=batch,
            root_values=batch.values.sqrt(),
            start_logits=(start.value + _SHARE_FLOOR).log(),
            shared=tensor(design.shared[design.strata[rows]].T),
            personal=tensor(design.personal[rows]),
            personal_places=torch.from_numpy(places[rows].ravel()).to(settings.device),
            observed=tensor(design.observed[:, None, rows]),
        )
        for rows, batch, start in zip(groups, cells, shares, strict=True)
    ]
    floor = _LOADING_FLOOR * (loadings.value.mean(0) + 1 / n_features)
    return WarmStart(batches, (loadings.value + floor).log(), misfit)


def _nndsvd(profiles: csr_matrix, n_topics: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Shares (samples, topics) and loadings (topics, features), up to a factor for each row."""
    with warnings.catch_warnings():
        # scikit-learn offers its start only with one update or more.
        warnings.simplefilter("ignore", ConvergenceWarning)
        shares, loadings, _ = non_negative_factorization(
            profiles.astype(np.float32),
            n_components=n_topics,
            init="nndsvda",
            solver="mu",
            max_iter=1,
            tol=0,
            random_state=seed,
        )
    return shares * loadings.sum(axis=1) + FLOOR, loadings + FLOOR


def _refine(batches: list[Cells], shares: list[Simplex], loadings: Simplex) -> float:
    """KL NMF in place, after which every seed leads to the same topics. Returns the divergence."""
    for _ in range(_NMF_UPDATES):
        factor = torch.zeros_like(loadings.value)
        for cells, batch in zip(batches, shares, strict=True):
            likelihood = Likelihood(cells, batch.value, loadings.value)
            factor += likelihood.by_loading()
            batch.multiply(likelihood.by_share())
        loadings.multiply(factor)
    return sum(
        Likelihood(cells, batch.value, loadings.value).divergence().item()
        for cells, batch in zip(batches, shares, strict=True)
    )
