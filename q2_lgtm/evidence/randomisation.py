"""Rearrangements of a covariate that keep subjects and clusters whole.

Every rearranged regressor is a weighted sum of fixed parts, one or a few to a cluster. So a score
under any rearrangement is a weighted sum of the parts' scores, and its cost doesn't grow with the
number of samples.

| Test | A part is | Its multiplier is |
| --- | --- | --- |
| permutation | a cluster's curves over time | the value that the cluster was dealt |
| sign flips (Hemerik, Goeman and Finos 2020) | a cluster's regressors, given the nuisance | ±1 |
| shifts | a subject's, or everyone's, regressors at one shift | 1 for the chosen shift |
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter
from scipy.sparse import csc_matrix, csr_matrix, vstack

from q2_lgtm.evidence.comparison import Comparison, UntestableError
from q2_lgtm.evidence.design import FEWEST_ARRANGEMENTS, INSEPARABLE, TOO_FEW
from q2_lgtm.evidence.linear_algebra import ROUNDING, orthonormal, residuals
from q2_lgtm.evidence.series import Series
from q2_lgtm.results.conventions import N_REARRANGEMENTS, Test
from q2_lgtm.study.grouping import sum_by

_MOST_SHIFTS = 200
_FEWEST_LIKE_WINDOWS = 10  # enough to fit a tail to
_TRIAL_ORDERS = 200  # enough to meet 20 different arrangements, if there are that many
# Of a response, from one sample to the next. With less, slow responses are missed; abrupt ones are
# found all the same.
_CARRIED = 0.7
_POOLED_CLUSTERS = 5  # the pooled variance counts for this many clusters beside their own


@dataclass(frozen=True, eq=False)
class Randomisation:
    """Along `arrangements`, the real one comes first, and no two are the same."""

    basis: np.ndarray  # (samples, rank) of the nuisance, orthonormal once whitened
    parts: csr_matrix  # (parts x forms, samples); a form is one of a part's regressors
    multipliers: np.ndarray  # (columns, arrangements, parts); a regressor is a column and a form
    # For each part's regressor x: ‖x‖² and Qᵀx, once x and the nuisance's basis Q are whitened.
    norms: np.ndarray  # (parts, forms)
    overlaps: np.ndarray  # (parts, forms, rank)
    own_variance: np.ndarray  # (columns,) the weight of the clusters' own scatter
    n_units: int  # independent ones, which bound a squared standardised score

    def first(self, n_arrangements: int) -> "Randomisation":
        return replace(self, multipliers=self.multipliers[:, :n_arrangements])

    @cached_property
    def part_variances(self) -> np.ndarray:
        """(forms, parts) of their scores, for white noise: ‖x‖² − ‖Qᵀx‖²."""
        return (self.norms - _squared_lengths(self.overlaps)).clip(min=0).T

    @cached_property
    def squared_multipliers(self) -> np.ndarray:
        return np.square(self.multipliers)

    @cached_property
    def summed_variances(self) -> np.ndarray:
        """(columns, forms, arrangements) of each score, were its parts independent."""
        return self.part_variances @ self.squared_multipliers.swapaxes(1, 2)

    @cached_property
    def variances(self) -> np.ndarray:
        """(columns, forms, arrangements) of each score, for white noise.

        Fitting the nuisance shrinks some more than others; ignoring that, small studies reject too
        often.
        """
        whole = self.squared_multipliers @ self.norms
        fitted = np.stack(
            [_squared_lengths(np.tensordot(each, self.overlaps, 1)) for each in self.multipliers]
        )
        # Single precision leaves this much of a regressor that the nuisance explains in full.
        left = np.where(whole - fitted > 1e-4 * whole, whole - fitted, np.inf).swapaxes(1, 2)
        with np.errstate(invalid="ignore"):
            relative = left * self.summed_variances[..., :1] / left[..., :1]
        return np.where(relative > 0, relative, np.inf).astype(np.float32, order="C")


class _Scheme(NamedTuple):
    """How one kind of test splits the regressors into parts, and recombines them."""

    parts: list[tuple[np.ndarray, np.ndarray]]  # (samples, forms) and who owns each sample's row
    multipliers: np.ndarray
    n_units: int
    own_variance: np.ndarray = np.zeros(1)


def randomisation(comparison: Comparison, basis: np.ndarray, seed: int) -> Randomisation:
    """`basis` is of the nuisance, and orthonormal once whitened."""
    rng = np.random.default_rng(seed)
    match comparison.test:
        case Test.PERMUTATION:
            scheme = _permutations(comparison, seed)
        case Test.SCHEDULE_SHIFT:
            scheme = _schedule_shifts(comparison)
        case Test.SHIFT | Test.PAIRED_SHIFT:
            scheme = _series_shifts(comparison, rng)
        case _:
            scheme = _sign_flips(comparison, basis, rng)
    if scheme.multipliers.shape[1] < FEWEST_ARRANGEMENTS and comparison.test != Test.SCHEDULE_SHIFT:
        raise UntestableError(TOO_FEW)
    return Randomisation(
        basis.astype(np.float32),
        vstack([_by_owner(*each) for each in scheme.parts], format="csr", dtype=np.float32),
        scheme.multipliers.astype(np.float32),
        *_norms_and_overlaps(comparison, basis, scheme.parts),
        scheme.own_variance,
        scheme.n_units,
    )


@lru_cache(maxsize=4)  # most of a study's tests have the same clusters
def random_orders(n_units: int, seed: int) -> np.ndarray:
    """(arrangements, units): the real order, and then permutations of it."""
    orders = np.tile(
        np.arange(n_units, dtype=np.min_scalar_type(n_units)), (1 + N_REARRANGEMENTS, 1)
    )
    orders[1:] = np.random.default_rng(seed).permuted(orders[1:], axis=1)
    orders.flags.writeable = False
    return orders


def _permutations(comparison: Comparison, seed: int) -> _Scheme:
    """Clusters trade what the other fixed covariates leave of this one's values.

    This is Smith's procedure, in the terms of Winkler et al. (2014).
    """
    series, fixed = comparison.series, _fixed_nuisance(comparison)
    whole = series.cluster_means(comparison.term.values)
    values = residuals(whole, fixed)
    if not values.any():
        raise UntestableError(INSEPARABLE)
    if len(values) - orthonormal(np.hstack([fixed, values])).shape[1] < 2:
        raise UntestableError(TOO_FEW)
    orders = random_orders(len(values), seed)
    if len(_distinct((whole - whole.mean(axis=0))[orders[:_TRIAL_ORDERS]])) < FEWEST_ARRANGEMENTS:
        raise UntestableError(TOO_FEW)
    multipliers = values.T.take(orders, axis=1)
    multipliers = multipliers.take(_distinct(multipliers.swapaxes(0, 1)), axis=1)
    multipliers -= multipliers @ fixed @ fixed.T
    own_variance = np.array([_own_variance(column) for column in values.T])
    return _Scheme([(comparison.curves, series.clusters)], multipliers, len(values), own_variance)


def _sign_flips(comparison: Comparison, basis: np.ndarray, rng: np.random.Generator) -> _Scheme:
    """Each cluster's part of the regressors, less what the nuisance explains, flips its sign."""
    regressors = comparison.regressors
    whitened = comparison.whiten(regressors)
    left = regressors - basis @ (comparison.whiten(basis).T @ whitened)
    left *= np.square(comparison.whiten(left)).sum(0) > ROUNDING * np.square(whitened).sum(0)
    is_informed = comparison.information > 0
    flips = rng.integers(2, size=(1 + N_REARRANGEMENTS, len(is_informed)), dtype=bool)
    signs = 1 - 2 * flips.astype(np.int8)
    signs[0] = 1
    signs = signs[_distinct(signs * is_informed)]
    return _Scheme([(left, comparison.series.clusters)], signs[None], len(is_informed))


def _series_shifts(comparison: Comparison, rng: np.random.Generator) -> _Scheme:
    """The covariate is rolled round each subject's own series, by a fraction of its length."""
    series = comparison.series
    values = _without_drift(comparison.term.values, series)
    moves = np.bincount(series.subjects, np.abs(values).sum(axis=1)) > 0
    if not moves.any():
        raise UntestableError(TOO_FEW)
    n_shifts = min(series.lengths[moves].max(), _MOST_SHIFTS)
    starts, lengths = np.arange(len(series)) - series.places, series.lengths[series.subjects]
    rolled = (
        values[starts + (series.places - step * lengths // n_shifts) % lengths]
        for step in range(n_shifts)
    )
    # Subjects in whom it never changes score 0 at every shift, so they can share an owner.
    owners = (np.cumsum(moves) - 1).clip(min=0)[series.subjects]
    steps = rng.integers(n_shifts, size=(1 + N_REARRANGEMENTS, moves.sum()))
    steps[0] = 0
    steps = steps[_distinct(steps * series.lengths[moves] // n_shifts)]
    chosen = steps[:, None] == np.arange(n_shifts)[:, None]
    parts = [(_with_values(comparison, each), owners) for each in rolled]
    return _Scheme(parts, chosen.reshape(1, len(steps), -1), len(series))


def _schedule_shifts(comparison: Comparison) -> _Scheme:
    """Everyone's schedule moves on together, by each number of time points."""
    series, values = comparison.series, comparison.term.values
    points, n_points = series.time_points, series.time_points.max() + 1
    usual = sum_by(points, values) / np.bincount(points)[:, None]
    # A subject keeps its own departures from the schedule, where it has a sample to show them.
    schedules = np.tile(usual, (len(series.lengths), 1, 1))
    schedules[series.subjects, points] = values
    steps = np.linspace(0, n_points, min(n_points, _MOST_SHIFTS), endpoint=False).astype(int)
    # A window at an end of the study has nothing on one side, where a trend fits worst. It is no
    # fair control for a window in the middle.
    ends = usual[(np.array([0, -1]) - steps[:, None]) % n_points, 0]
    is_like = (np.abs(ends - ends[0]) <= np.ptp(usual[:, 0]) / 2).all(axis=1)
    steps = steps[is_like] if is_like.sum() >= _FEWEST_LIKE_WINDOWS else steps
    everyone = np.zeros(len(series), int)
    shifted = (schedules[series.subjects, (points - step) % n_points] for step in steps)
    parts = [(_with_values(comparison, _delayed(each, series)), everyone) for each in shifted]
    return _Scheme(parts, np.eye(len(parts))[None], len(series))


def _fixed_nuisance(comparison: Comparison) -> np.ndarray:
    """An orthonormal (clusters, rank) basis of the other covariates that are fixed for subjects."""
    series = comparison.series
    fixed = [other.values for other in comparison.others if other.is_fixed]
    return orthonormal(series.cluster_means(np.hstack([series.trend(0), *fixed])))


def _own_variance(values: np.ndarray) -> float:
    """The more clusters inform a score, the more their own scatter is trusted.

    Groups that differ only in spread then aren't taken to differ in level (Chung and Romano 2013).
    """
    n_effective = np.sum(values**2) ** 2 / max(np.sum(values**4), 1e-300)  # Kish's
    return n_effective / (n_effective + _POOLED_CLUSTERS)


def _distinct(arrangements: np.ndarray) -> np.ndarray:
    """The ascending positions of those that differ, other than in sign, from all before them."""
    flat = arrangements.reshape(len(arrangements), -1)
    fingerprints = np.abs(flat @ np.random.default_rng(0).normal(size=flat.shape[1]))
    return np.sort(np.unique(fingerprints.round(8), return_index=True)[1])


def _without_drift(values: np.ndarray, series: Series) -> np.ndarray:
    """Less each subject's straight line, which would wrap round as a jump when rolled."""
    line = series.within_subjects(series.places[:, None])
    slopes = sum_by(series.subjects, values * line) / sum_by(series.subjects, line**2).clip(
        ROUNDING
    )
    return series.within_subjects(values - line * slopes[series.subjects])


def _delayed(values: np.ndarray, series: Series) -> np.ndarray:
    """A response to the values that builds up and fades over a few samples.

    A schedule's shifts differ only in timing, and a late one would fit a slow response best.
    """
    padded = np.zeros((len(series.lengths), series.lengths.max(), values.shape[1]))
    padded[series.subjects, series.places] = values - values[series.places == 0][series.subjects]
    return lfilter([1], [1, -_CARRIED], padded, axis=1)[series.subjects, series.places]


def _with_values(comparison: Comparison, values: np.ndarray) -> np.ndarray:
    return replace(comparison, term=replace(comparison.term, values=values)).regressors


def _by_owner(regressors: np.ndarray, owners: np.ndarray) -> csr_matrix:
    """(owners x forms, samples): its product with an array sums each regressor's by owner."""
    n_samples, n_forms = regressors.shape
    rows = owners[:, None] * n_forms + np.arange(n_forms)
    by_sample = (regressors.ravel(), rows.ravel(), np.arange(n_samples + 1) * n_forms)
    return csc_matrix(by_sample, shape=((owners.max() + 1) * n_forms, n_samples)).tocsr()


def _norms_and_overlaps(
    comparison: Comparison, basis: np.ndarray, parts: list[tuple[np.ndarray, np.ndarray]]
) -> tuple[np.ndarray, np.ndarray]:
    basis = comparison.whiten(basis)
    whitened = [(comparison.whiten(regressors), owners) for regressors, owners in parts]
    norms = np.vstack([sum_by(owners, values**2) for values, owners in whitened], dtype=np.float32)
    overlaps = np.vstack([_by_owner(*each) @ basis for each in whitened], dtype=np.float32)
    return norms, overlaps.reshape(*norms.shape, -1)


def _squared_lengths(vectors: np.ndarray) -> np.ndarray:
    """Along the last axis."""
    return np.einsum("...k,...k->...", vectors, vectors)
