"""NMFs with one topic after another, each started from the last: a quick look at many counts."""

import numpy as np
import torch
from scipy.sparse import csr_matrix
from torch import Tensor

from q2_lgtm.topics.factorisation.shares import as_proportions
from q2_lgtm.topics.factorisation.sparse_likelihood import Likelihood, SparseProfiles
from q2_lgtm.topics.factorisation.warm_start import kl_nmf

_UPDATES = 15  # for each count. Later counts go on refining the earlier topics.
_POWER_STEPS = 4
_NEW_SHARE = 0.1  # what a new topic starts with, on average
# Mixed into the earlier topics and shares, since what an update has zeroed can't grow back.
_REVIVAL = 0.02


class GrowingNMF:
    """KL NMF of `profiles` (samples, features). It starts with one topic, the mean profile."""

    @torch.inference_mode()
    def __init__(self, profiles: csr_matrix) -> None:
        self._profiles = SparseProfiles(profiles, "cpu")
        self._mean = torch.tensor(np.asarray(profiles.mean(axis=0)), dtype=torch.float32)
        self._loadings, self._shares = self._mean, torch.ones(1, profiles.shape[0])

    @property
    def loadings(self) -> np.ndarray:
        return as_proportions(self._loadings)

    @property
    def shares(self) -> np.ndarray:
        return as_proportions(self._shares.T)

    @torch.inference_mode()
    def add_topic(self) -> None:
        share, loading = self._largest_excess()
        shares = torch.cat([self._shares, _NEW_SHARE * share / share.mean()]) + _REVIVAL / len(
            self._shares
        )
        loadings = torch.cat([self._loadings, loading / loading.sum()]) + _REVIVAL * self._mean
        (self._shares,), self._loadings = kl_nmf([self._profiles], [shares], loadings, _UPDATES)

    def _largest_excess(self) -> tuple[Tensor, Tensor]:
        """The leading singular vectors of what the profiles hold beyond their fit, as in NNDSVD."""
        profiles = self._profiles
        excess = Likelihood(profiles, self._shares, self._loadings).excess()
        share = torch.ones(profiles.n_samples, 1)
        for _ in range(_POWER_STEPS):
            loading = profiles.sum_by_feature(excess, share)
            loading = loading / loading.sum().clamp(min=1e-30) + 1e-12
            share = profiles.sum_by_sample(excess, loading) + 1e-12
        return share.T, loading.T
