"""The Kalman filter's matrix algebra, for many components and subjects at once."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dtrtri

from q2_lgtm.network.inference.state_space import (
    Transition,
)

_LARGE_COMPONENT = 8  # from here on a call for each matrix is faster than one for all


@dataclass(frozen=True, eq=False)
class SharedHistories:
    """Of subjects whose histories are the same up to and including a step."""

    of_subjects: np.ndarray
    owners: np.ndarray  # (groups,) the subject that holds its covariance after the step
    sources: np.ndarray  # (groups,) and before it


class ComponentFilter:
    """The components of one size. Arrays start with (hypotheses, subjects, components), and a
    state is a component's intercepts and then its deviations."""

    def __init__(self, members: np.ndarray, means: np.ndarray, variances: np.ndarray) -> None:
        self.members, size = members, members.shape[1]
        self._intercepts, self._deviations = slice(size), slice(size, None)
        self._means = np.concatenate([means, 0 * means], axis=-1)
        self._covariances = np.zeros((*self._means.shape, 2 * size))
        self._covariances[..., :size, :size] = variances[..., None] * np.eye(size)

    def predict(
        self, transitions: Transition, at: np.ndarray, inputs: np.ndarray, groups: SharedHistories
    ) -> None:
        """`at` says which of the `transitions` each hypothesis and subject takes."""
        intercepts, moved = self._intercepts, self._deviations
        means = self._means[:, : inputs.shape[1], :, moved]
        means[:] = _times(transitions.carry[at], means) + _times(
            transitions.given[at], inputs[:, :, None]
        )
        carry, noise = (
            transitions.carry[at[:, groups.owners]],
            transitions.noise[at[:, groups.owners]],
        )
        covariances = self._covariances.take(groups.sources, axis=1)
        carried = carry @ covariances[..., moved, :]
        covariances[..., moved, intercepts] = carried[..., intercepts]
        covariances[..., intercepts, moved] = _transposed(carried[..., intercepts])
        covariances[..., moved, moved] = carry @ _transposed(carried[..., moved]) + noise
        self._covariances[:, groups.owners] = covariances

    def update(self, values: np.ndarray, groups: SharedHistories) -> tuple[np.ndarray, ...]:
        """The values' log density, and each one's error and variance given the others."""
        # A missing value is one of unit variance, independent of the state and just as expected.
        seen = ~np.isnan(values[groups.owners])
        covariances = self._covariances.take(groups.sources, axis=1)
        shared = self._summed_rows(covariances)
        shared *= seen[..., None]
        of_values = self._summed(shared) * seen[..., None, :]
        _diagonal(of_values)[:] += ~seen
        whiten = _inverse_roots(of_values)
        gains = whiten @ shared
        covariances -= _transposed(gains) @ gains
        self._covariances[:, groups.owners] = covariances
        variances = 1 / np.einsum("...ij,...ij->...j", whiten, whiten)

        whiten, gains, variances = (
            v.take(groups.of_subjects, 1) for v in (whiten, gains, variances)
        )
        means = self._means[:, : len(values)]
        whitened = _times(whiten, np.where(np.isnan(values), 0, values - self._summed(means)))
        means += _times(_transposed(gains), whitened)
        densities = (np.log(_diagonal(whiten)) - whitened**2 / 2).sum(axis=(2, 3))
        return densities, _times(_transposed(whiten), whitened) * variances, variances

    def marginals(self, owners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The means and variances of the current standard values."""
        shared = _diagonal(self._covariances[..., self._intercepts, self._deviations])[:, owners]
        variances = self._summed(_diagonal(self._covariances)[:, owners]) + 2 * shared
        return self._summed(self._means[:, : len(owners)]), variances

    def roots(self, owners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The means of the current standard values, and their covariances' Cholesky factors."""
        covariances = self._summed(self._summed_rows(self._covariances[:, owners]))
        return self._summed(self._means), np.linalg.cholesky(covariances)

    def _summed(self, states: np.ndarray) -> np.ndarray:
        return states[..., self._intercepts] + states[..., self._deviations]

    def _summed_rows(self, states: np.ndarray) -> np.ndarray:
        return states[..., self._intercepts, :] + states[..., self._deviations, :]


def _inverse_roots(covariances: np.ndarray) -> np.ndarray:
    """The inverses of their Cholesky factors."""
    if (size := covariances.shape[-1]) == 1:
        return 1 / np.sqrt(covariances)
    roots = np.linalg.cholesky(covariances)
    if size < _LARGE_COMPONENT:
        return np.linalg.inv(roots)
    inverses = [dtrtri(root.T)[0].T for root in roots.reshape(-1, size, size)]
    return np.reshape(inverses, roots.shape)


def _times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return np.einsum("...ij,...j->...i", matrices, vectors)


def _transposed(matrices: np.ndarray) -> np.ndarray:
    return matrices.swapaxes(-1, -2)


def _diagonal(matrices: np.ndarray) -> np.ndarray:
    return np.einsum("...ii->...i", matrices)
