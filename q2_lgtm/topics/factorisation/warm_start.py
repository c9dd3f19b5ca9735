"""Where training begins: NNDSVD refined by KL NMF, and the study cut into fixed batches."""

import warnings
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from scipy.sparse import csr_matrix
from sklearn.decomposition import non_negative_factorization
from sklearn.exceptions import ConvergenceWarning
from torch import Tensor

from q2_lgtm.results.topic_model import TopicSettings
from q2_lgtm.topics.factorisation.shares import FLOOR, Simplex
from q2_lgtm.topics.factorisation.sparse_likelihood import Likelihood, SparseProfiles
from q2_lgtm.topics.factorisation.variational import Batch, DesignBatch, as_tensor, batch_rows
from q2_lgtm.topics.gp.components import Design

_NMF_UPDATES = 30  # enough for seeds nearly to agree; training does the rest
# What NMF has all but zeroed could never grow back by gradient steps on its logarithm.
_SHARE_FLOOR, _LOADING_FLOOR = 0.005, 0.001


@dataclass(frozen=True)
class WarmStart:
    batches: list[Batch]
    loading_logits: Tensor  # (topics, features)
    divergence: float  # mean KL(y ‖ θB): how much of the profiles this many topics can't explain


def warm_start(profiles: csr_matrix, design: Design, settings: TopicSettings) -> WarmStart:
    """Starting topics for `profiles` (samples, features), and the batches that training reads.

    NNDSVD (Boutsidis and Gallopoulos 2008) is followed by the multiplicative updates of NMF under
    the Kullback-Leibler divergence (Lee and Seung 2001).
    """
    tensor = partial(as_tensor, device=settings.device)
    n_samples, n_features = profiles.shape
    svd_shares, svd_loadings = _nndsvd(profiles, settings.n_topics, settings.random_seed)
    groups = batch_rows(n_samples, settings)
    batch_profiles = [SparseProfiles(profiles[rows], settings.device) for rows in groups]
    shares, loadings = kl_nmf(
        batch_profiles,
        [tensor(svd_shares[rows].T) for rows in groups],
        tensor(svd_loadings),
        _NMF_UPDATES,
    )
    divergence = sum(
        Likelihood(batch, batch_shares, loadings).divergence().item()
        for batch, batch_shares in zip(batch_profiles, shares, strict=True)
    )

    batches = [
        Batch(
            profiles=batch,
            root_values=batch.values.sqrt(),
            start_logits=(batch_shares + _SHARE_FLOOR).log(),
            **vars(DesignBatch.of(design, rows, settings.device)),
        )
        for rows, batch, batch_shares in zip(groups, batch_profiles, shares, strict=True)
    ]
    floor = _LOADING_FLOOR * (loadings.mean(0) + 1 / n_features)
    return WarmStart(batches, (loadings + floor).log(), divergence / n_samples)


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


def kl_nmf(
    batches: list[SparseProfiles],
    start_shares: list[Tensor],
    start_loadings: Tensor,
    n_updates: int,
) -> tuple[list[Tensor], Tensor]:
    """Each batch's shares (topics, samples), and the loadings (topics, features)."""
    shares = [Simplex(start, axis=0) for start in start_shares]
    loadings = Simplex(start_loadings, axis=1)
    for _ in range(n_updates):
        grad_loadings = torch.zeros_like(loadings.value)
        for profiles, batch_shares in zip(batches, shares, strict=True):
            likelihood = Likelihood(profiles, batch_shares.value, loadings.value)
            grad_loadings += likelihood.grad_loadings()
            batch_shares.update(likelihood.grad_shares())
        loadings.update(grad_loadings)
    return [each.value for each in shares], loadings.value
