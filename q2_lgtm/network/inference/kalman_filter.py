"""Exact inference along subjects' visits: a Kalman filter for each level of the phenotype.

The state is the subject's levels and its current deviations, so a level is only ever estimated
from samples that have been seen. Subjects are filtered side by side, a visit at a time.
Covariances don't depend on the values seen, so subjects with the same history share theirs.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dtrtri
from scipy.special import ndtr, softmax

from q2_lgtm.network.inference.state_space import FRESH, HOLD, STEP, System, Transition, distinct
from q2_lgtm.network.preparation.panel import within_gap

_PAIRS_AT_ONCE = 100_000  # of features, over a batch's subjects: its covariances fit in the cache
_SORTED_VISITS = 20
_LARGE_COMPONENT = 8  # from here on a call for each matrix is faster than one for all


@dataclass(frozen=True, eq=False)
class Mixture:
    """Each feature's distribution, as (hypotheses, subjects, features) normal components."""

    weights: np.ndarray
    means: np.ndarray
    variances: np.ndarray

    @property
    def mean(self) -> np.ndarray:
        return (self.weights * self.means).sum(axis=0)

    @property
    def spread(self) -> np.ndarray:
        return np.sqrt(
            (self.weights * (self.variances + (self.means - self.mean) ** 2)).sum(axis=0)
        )

    def tail(self, values: np.ndarray) -> np.ndarray:
        """The two-sided chance of values as far out."""
        z = (values - self.means) / np.sqrt(self.variances)
        return 2 * np.minimum(*((self.weights * ndtr(side)).sum(axis=0) for side in (z, -z)))


@dataclass(frozen=True, eq=False)
class _Groups:
    """Of subjects whose histories are the same up to and including a step."""

    of_subjects: np.ndarray
    owners: np.ndarray  # (groups,) the subject that holds its covariance after the step
    sources: np.ndarray  # (groups,) and before it


class Tracker:
    """Its methods take a row for each of its first subjects, and leave the others as they are."""

    def __init__(self, system: System, columns: np.ndarray) -> None:
        """`columns` are the subjects' variables at any visit; a blank phenotype is inferred."""
        self.system = system
        self.levels, self._log_weights = system.hypotheses(columns)
        priors = system.levels(system.assuming(columns, self.levels))
        self._filters = [_Filter(members, *priors[..., members]) for members in system.components]
        self._last_times = np.full((len(columns), len(system.layers)), -np.inf)
        self._last_steps = np.full(self._last_times.shape, -1)
        self._owners = np.zeros(len(columns), dtype=np.intp)
        self._split(np.hstack(priors[1]))

    @property
    def probabilities(self) -> np.ndarray:
        """(hypotheses, subjects)"""
        # Rounding keeps subjects tied whose samples say nothing of the phenotype.
        return softmax((self._log_weights - self._log_weights.max(axis=0)).round(9), axis=0)

    def advance(self, times: np.ndarray, columns: np.ndarray, wanted: np.ndarray) -> None:
        """Moves the layers of the `wanted` features, and what they depend on, to a new visit.
        `times` has one column, or one for each layer."""
        system, n = self.system, len(columns)
        last_times, last_steps = self._last_times[:n], self._last_steps[:n]
        follows = within_gap(times - last_times, np.array([f.max_gap for f in system.layers]))
        moving, given = system.moving(wanted), system.assuming(columns, self.levels[:, :n])
        moves = np.where(moving, np.where(follows, STEP, FRESH), HOLD)
        (steps, at), inputs = system.transitions(given, moves, last_steps), system.inputs(given)
        groups = self._split(at.T)
        for part, stacked in zip(self._filters, steps, strict=True):
            part.advance(stacked, at, inputs, groups)
        np.copyto(last_times, times, where=moving)
        np.copyto(last_steps, last_steps.max() + 1, where=moving)

    def marginals(self, n_subjects: int) -> Mixture:
        means, variances = np.empty((2, len(self.levels), n_subjects, self.system.n_features))
        owners = self._owners[:n_subjects]
        for part in self._filters:
            means[..., part.members], variances[..., part.members] = part.marginals(owners)
        return Mixture(self.probabilities[:, :n_subjects, None], means, variances)

    def observe(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Conditions on the values that aren't NaN. Returns the errors and variances of predicting
        each from all the other evidence so far."""
        errors, variances = np.empty((2, len(self.levels), *values.shape))
        groups = self._split(np.packbits(np.isnan(values), axis=1))
        for part in self._filters:
            at = part.members
            densities, errors[..., at], variances[..., at] = part.observe(values[:, at], groups)
            self._log_weights[:, : len(values)] += densities
        return errors, variances

    def cross_predict(self, values: np.ndarray) -> Mixture:
        """Observes the values. Returns each feature's distribution given all the evidence so far
        but its own value at this visit."""
        (errors, variances), seen = self.observe(values), ~np.isnan(values)
        after, own = self.marginals(len(values)), -(errors**2 / variances + np.log(variances)) / 2
        return Mixture(
            softmax(self._log_weights[:, : len(values), None] - own, axis=0),
            np.where(seen, values - errors, after.means),
            np.where(seen, variances, after.variances),
        )

    def draws(self, noise: np.ndarray, picks: np.ndarray) -> Iterator[np.ndarray]:
        """For each subject, (features, draws) current standard values from as many standard normal
        ones. The ascending, uniform `picks` choose the hypotheses."""
        parts = [
            (part.members, noise[part.members], *part.roots(self._owners)) for part in self._filters
        ]
        for subject, chances in enumerate(self.probabilities.T):
            ends = np.searchsorted(picks, chances.cumsum()[:-1], side="right")
            draws = np.empty_like(noise)
            for k, at in enumerate(map(slice, [0, *ends], [*ends, None])):
                for members, normal, means, roots in parts:
                    # For single features, multiplying is far faster than a matrix product.
                    product = np.multiply if members.shape[1] == 1 else np.matmul
                    draws[members, at] = (
                        product(roots[k, subject], normal[..., at]) + means[k, subject, ..., None]
                    )
            yield draws

    def _split(self, keys: np.ndarray) -> _Groups:
        """Parts subjects whose (subjects, columns) keys for the next step differ. A group's last
        subject holds its covariance, so that of those who take no more steps is left alone."""
        found, groups = distinct(np.column_stack([self._owners[: len(keys)], keys]))
        owners = np.zeros(len(found), dtype=np.intp)
        np.maximum.at(owners, groups, np.arange(len(keys)))
        sources = self._owners[owners]
        self._owners[: len(keys)] = owners[groups]
        return _Groups(groups, owners, sources)


class _Filter:
    """The components of one size. Arrays start with (hypotheses, subjects, components), and a
    state is a component's levels and then its deviations."""

    def __init__(self, members: np.ndarray, means: np.ndarray, variances: np.ndarray) -> None:
        self.members, size = members, members.shape[1]
        self._levels, self._deviations = slice(size), slice(size, None)
        self._means = np.concatenate([means, 0 * means], axis=-1)
        self._covariances = np.zeros((*self._means.shape, 2 * size))
        self._covariances[..., :size, :size] = variances[..., None] * np.eye(size)

    def advance(
        self, steps: Transition, at: np.ndarray, inputs: np.ndarray, groups: _Groups
    ) -> None:
        """`at` says which of the `steps` each hypothesis and subject takes."""
        levels, moved = self._levels, self._deviations
        means = self._means[:, : inputs.shape[1], :, moved]
        means[:] = _times(steps.carry[at], means) + _times(steps.given[at], inputs[:, :, None])
        carry, noise = steps.carry[at[:, groups.owners]], steps.noise[at[:, groups.owners]]
        covariances = self._covariances.take(groups.sources, axis=1)
        carried = carry @ covariances[..., moved, :]
        covariances[..., moved, levels] = carried[..., levels]
        covariances[..., levels, moved] = _transposed(carried[..., levels])
        covariances[..., moved, moved] = carry @ _transposed(carried[..., moved]) + noise
        self._covariances[:, groups.owners] = covariances

    def observe(self, values: np.ndarray, groups: _Groups) -> tuple[np.ndarray, ...]:
        """The values' log density, and each one's error and variance given the others."""
        # A missing value is one of unit variance, independent of the state and just as expected.
        seen = ~np.isnan(values[groups.owners])
        covariances = self._covariances.take(groups.sources, axis=1)
        shared = self._summed_rows(covariances)
        shared *= seen[..., None]
        inner = self._summed(shared) * seen[..., None, :]
        _diagonal(inner)[:] += ~seen
        whiten = _inverse_roots(inner)
        gains = whiten @ shared
        covariances -= _transposed(gains) @ gains
        self._covariances[:, groups.owners] = covariances
        variances = 1 / np.einsum("...ij,...ij->...j", whiten, whiten)

        whiten, gains, variances = (
            v.take(groups.of_subjects, 1) for v in (whiten, gains, variances)
        )
        means = self._means[:, : len(values)]
        surprises = _times(whiten, np.where(np.isnan(values), 0, values - self._summed(means)))
        means += _times(_transposed(gains), surprises)
        densities = (np.log(_diagonal(whiten)) - surprises**2 / 2).sum(axis=(2, 3))
        return densities, _times(_transposed(whiten), surprises) * variances, variances

    def marginals(self, owners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The means and variances of the current standard values."""
        shared = _diagonal(self._covariances[..., self._levels, self._deviations])[:, owners]
        variances = self._summed(_diagonal(self._covariances)[:, owners]) + 2 * shared
        return self._summed(self._means[:, : len(owners)]), variances

    def roots(self, owners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The means of the current standard values, and their covariances' Cholesky factors."""
        covariances = self._summed(self._summed_rows(self._covariances[:, owners]))
        return self._summed(self._means), np.linalg.cholesky(covariances)

    def _summed(self, states: np.ndarray) -> np.ndarray:
        return states[..., self._levels] + states[..., self._deviations]

    def _summed_rows(self, states: np.ndarray) -> np.ndarray:
        return states[..., self._levels, :] + states[..., self._deviations, :]


def side_by_side(
    system: System, subjects: np.ndarray, values: np.ndarray, columns: np.ndarray
) -> Iterator[tuple[Tracker, list[np.ndarray]]]:
    """Batches of subjects: a tracker, and the rows of their first visits, their second, and so on.
    Those with the most visits come first, and those with the same assays together."""
    sizes = np.bincount(subjects)
    starts = sizes.cumsum() - sizes
    firsts = np.unique(system.layer_of, return_index=True)[1]
    assays = np.isnan(values[:, firsts]) @ 2 ** np.arange(len(firsts))
    histories = assays[starts + np.minimum(np.arange(_SORTED_VISITS)[::-1, None], sizes - 1)]
    phenotypes = system.phenotypes(columns[starts])
    order = np.lexsort((*histories, phenotypes, -sizes))
    is_blank = phenotypes[order] < 0
    most = max(_PAIRS_AT_ONCE // system.n_pairs, 1)
    for alike in (order[is_blank], order[~is_blank]):
        for batch in (alike[first : first + most] for first in range(0, len(alike), most)):
            visits = [starts[batch[sizes[batch] > k]] + k for k in range(sizes[batch[0]])]
            yield Tracker(system, columns[visits[0]]), visits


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
