"""Exact inference along subjects' visits: a Kalman filter (Kalman 1960) for each level of the
phenotype, weighted by its likelihood so far.

The state is the subject's intercepts and its current deviations, so an intercept is only ever
estimated from samples that have been seen. Subjects are filtered side by side, a visit at a time.
Covariances don't depend on the values seen, so subjects with the same history share theirs.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, softmax

from q2_lgtm.network.inference.component_filter import ComponentFilter, SharedHistories
from q2_lgtm.network.inference.state_space import (
    FRESH,
    HOLD,
    STEP,
    StateSpaceModel,
    distinct,
)
from q2_lgtm.network.preparation.transitions import within_gap

_PAIRS_AT_ONCE = 100_000  # of features, over a batch's subjects: its covariances fit in the cache
_SORTED_VISITS = 20  # subjects are batched by their assays at this many first visits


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
        """The two-sided tail probability of the values."""
        z = (values - self.means) / np.sqrt(self.variances)
        return 2 * np.minimum(*((self.weights * ndtr(side)).sum(axis=0) for side in (z, -z)))


class KalmanFilter:
    """The filters of a batch of subjects. Alternate `predict` and `update`, a visit at a time.
    Its methods take a row for each of its first subjects, and leave the others as they are."""

    def __init__(self, model: StateSpaceModel, columns: np.ndarray) -> None:
        """`columns` are the subjects' variables at any visit; a blank phenotype is inferred."""
        self.model = model
        self.levels, self._log_weights = model.hypotheses(columns)
        priors = model.intercepts(model.assuming(columns, self.levels))
        self._filters = [
            ComponentFilter(members, *priors[..., members]) for members in model.components
        ]
        self._last_times = np.full((len(columns), len(model.layers)), -np.inf)
        self._last_steps = np.full(self._last_times.shape, -1)
        self._owners = np.zeros(len(columns), dtype=np.intp)
        self._split(np.hstack(priors[1]))

    @property
    def probabilities(self) -> np.ndarray:
        """(hypotheses, subjects) the posterior of the phenotype."""
        # Rounding keeps subjects tied whose samples say nothing of the phenotype.
        return softmax((self._log_weights - self._log_weights.max(axis=0)).round(9), axis=0)

    def predict(self, times: np.ndarray, columns: np.ndarray, wanted: np.ndarray) -> None:
        """The prediction step: moves the layers of the `wanted` features, and what they depend
        on, to a new visit. `times` has one column, or one for each layer."""
        model, n = self.model, len(columns)
        last_times, last_steps = self._last_times[:n], self._last_steps[:n]
        follows = within_gap(times - last_times, np.array([f.max_gap for f in model.layers]))
        moving, given = model.layers_to_move(wanted), model.assuming(columns, self.levels[:, :n])
        moves = np.where(moving, np.where(follows, STEP, FRESH), HOLD)
        (transitions, at), inputs = model.transitions(given, moves, last_steps), model.inputs(given)
        groups = self._split(at.T)
        for part, stacked in zip(self._filters, transitions, strict=True):
            part.predict(stacked, at, inputs, groups)
        np.copyto(last_times, times, where=moving)
        np.copyto(last_steps, last_steps.max() + 1, where=moving)

    def marginals(self, n_subjects: int) -> Mixture:
        """Each feature's current distribution, for the first subjects."""
        means, variances = np.empty((2, len(self.levels), n_subjects, self.model.n_features))
        owners = self._owners[:n_subjects]
        for part in self._filters:
            means[..., part.members], variances[..., part.members] = part.marginals(owners)
        return Mixture(self.probabilities[:, :n_subjects, None], means, variances)

    def update(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The update step: conditions on the values that aren't NaN. Returns the errors and
        variances of predicting each from all the other evidence so far."""
        errors, variances = np.empty((2, len(self.levels), *values.shape))
        groups = self._split(np.packbits(np.isnan(values), axis=1))
        for part in self._filters:
            at = part.members
            densities, errors[..., at], variances[..., at] = part.update(values[:, at], groups)
            self._log_weights[:, : len(values)] += densities
        return errors, variances

    def update_leaving_one_out(self, values: np.ndarray) -> Mixture:
        """Updates on the values. Returns each feature's distribution given all the evidence so
        far but its own value at this visit."""
        (errors, variances), seen = self.update(values), ~np.isnan(values)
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
        for subject, probabilities in enumerate(self.probabilities.T):
            ends = np.searchsorted(picks, probabilities.cumsum()[:-1], side="right")
            draws = np.empty_like(noise)
            for k, at in enumerate(map(slice, [0, *ends], [*ends, None])):
                for members, normal, means, roots in parts:
                    # For single features, multiplying is far faster than a matrix product.
                    product = np.multiply if members.shape[1] == 1 else np.matmul
                    draws[members, at] = (
                        product(roots[k, subject], normal[..., at]) + means[k, subject, ..., None]
                    )
            yield draws

    def _split(self, keys: np.ndarray) -> SharedHistories:
        """Separates subjects that shared a covariance, but whose (subjects, columns) keys for
        the next step differ. Subjects are in order of falling length, and a group's covariance
        is kept with its last: so it never overwrites that of a subject whose series has ended."""
        found, groups = distinct(np.column_stack([self._owners[: len(keys)], keys]))
        owners = np.zeros(len(found), dtype=np.intp)
        np.maximum.at(owners, groups, np.arange(len(keys)))
        sources = self._owners[owners]
        self._owners[: len(keys)] = owners[groups]
        return SharedHistories(groups, owners, sources)


def filters_in_batches(
    model: StateSpaceModel, subjects: np.ndarray, values: np.ndarray, columns: np.ndarray
) -> Iterator[tuple[KalmanFilter, list[np.ndarray]]]:
    """For each batch of subjects: its filter, and the rows of their first visits, their second,
    and so on. Those with the most visits come first, and those with the same assays together."""
    sizes = np.bincount(subjects)
    starts = sizes.cumsum() - sizes
    firsts = np.unique(model.layer_of, return_index=True)[1]
    assays = np.isnan(values[:, firsts]) @ 2 ** np.arange(len(firsts))
    histories = assays[starts + np.minimum(np.arange(_SORTED_VISITS)[::-1, None], sizes - 1)]
    phenotypes = model.phenotypes(columns[starts])
    order = np.lexsort((*histories, phenotypes, -sizes))
    is_blank = phenotypes[order] < 0
    most = max(_PAIRS_AT_ONCE // model.n_pairs, 1)
    for alike in (order[is_blank], order[~is_blank]):
        for batch in (alike[first : first + most] for first in range(0, len(alike), most)):
            visits = [starts[batch[sizes[batch] > k]] + k for k in range(sizes[batch[0]])]
            yield KalmanFilter(model, columns[visits[0]]), visits
