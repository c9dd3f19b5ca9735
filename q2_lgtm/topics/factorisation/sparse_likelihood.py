"""The multinomial log-likelihood of a table, computed on its non-zero cells alone."""

import warnings
from functools import cached_property

import numpy as np
import torch
from scipy.sparse import csr_matrix
from torch import Tensor
from torch.nn.functional import embedding_bag, pad

_VECTOR_WIDTH = 8  # torch's dot products are ten times slower on rows shorter than this


class SparseProfiles:
    """The non-zero cells of a batch of profiles, in the order of samples."""

    def __init__(self, profiles: csr_matrix, device: str) -> None:
        def tensor(array: np.ndarray, dtype: type = np.int32) -> Tensor:
            return torch.from_numpy(array.astype(dtype)).to(device)

        self.n_samples = profiles.shape[0]
        self.values = tensor(profiles.data, np.float32)
        self._features, starts = tensor(profiles.indices), tensor(profiles.indptr)
        self._sample_starts = starts[:-1]
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
            self._table = torch.sparse_csr_tensor(
                starts,
                self._features,
                self.values,
                profiles.shape,
                device=device,
                check_invariants=False,
            )
        self._profiles, self._device = profiles, device

    @cached_property
    def _by_feature(self) -> tuple[Tensor, ...]:
        """The cells in the order of features, their samples, and where each feature starts.
        Inferring shares never needs it."""
        profiles = self._profiles
        numbered = (np.arange(profiles.nnz, dtype=np.int32), profiles.indices, profiles.indptr)
        table = csr_matrix(numbered, shape=profiles.shape).tocsc()
        arrays = (table.data, table.indices, table.indptr[:-1])
        return tuple(torch.from_numpy(x.astype(np.int32)).to(self._device) for x in arrays)

    def products(self, sample_rows: Tensor, feature_rows: Tensor) -> Tensor:
        """For each cell, the dot product of its rows of (samples, k) and (features, k)."""
        return torch.sparse.sampled_addmm(self._table, sample_rows, feature_rows.T, beta=0).values()

    def sum_by_sample(self, cell_values: Tensor, feature_rows: Tensor) -> Tensor:
        """The table of `cell_values` times (features, k), as (samples, k)."""
        return _weighted_sums(feature_rows, self._features, self._sample_starts, cell_values)

    def sum_by_feature(self, cell_values: Tensor, sample_rows: Tensor) -> Tensor:
        """The transposed table of `cell_values` times (samples, k), as (features, k)."""
        order, samples, starts = self._by_feature
        return _weighted_sums(sample_rows, samples, starts, cell_values.index_select(0, order))


class Likelihood:
    """Σ y log(θB) and its gradients, for θ (topics, samples) and B (topics, features)."""

    def __init__(self, profiles: SparseProfiles, shares: Tensor, loadings: Tensor) -> None:
        self._profiles, self._n_topics = profiles, len(shares)
        padding = (0, -len(shares) % _VECTOR_WIDTH)
        self._shares = pad(shares.T, padding).contiguous()
        self._loadings = pad(loadings.T, padding).contiguous()
        # The floor only keeps an underflow from dividing by zero.
        self._mixture = profiles.products(self._shares, self._loadings).clamp(min=1e-20)
        self._ratios = profiles.values / self._mixture

    def total(self) -> Tensor:
        return self._profiles.values.dot(self._mixture.log())

    def divergence(self) -> Tensor:
        """KL(y ‖ θB), summed over samples."""
        return self._profiles.values.xlogy(self._ratios).sum()

    def excess(self) -> Tensor:
        """For each cell, its term of the divergence where y is above θB, and else 0."""
        return self._profiles.values.xlogy(self._ratios).clamp(min=0)

    def grad_shares(self) -> Tensor:
        """(topics, samples)"""
        return self._unpadded(self._profiles.sum_by_sample(self._ratios, self._loadings))

    def grad_loadings(self) -> Tensor:
        """(topics, features)"""
        return self._unpadded(self._profiles.sum_by_feature(self._ratios, self._shares))

    def _unpadded(self, padded: Tensor) -> Tensor:
        return padded.T[: self._n_topics].contiguous()


def _weighted_sums(rows: Tensor, picks: Tensor, starts: Tensor, weights: Tensor) -> Tensor:
    return embedding_bag(picks, rows, starts, mode="sum", per_sample_weights=weights)
