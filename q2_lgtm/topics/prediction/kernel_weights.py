"""Kernel weights of the known samples for a visit: the subject's own, and reference samples.

Both kernels fall with the time between, and with the squared Hellinger distance between the shares
that the covariates lead one to expect. So a flare is predicted from other flares.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_matrix

_WINDOW = 24  # own samples used on either side of a visit, which bounds the cost of long series
_LONGEST_GAP = 2  # in lengths of the study. Samples fade no further, so far predictions level off.
# Reference samples count e times less for each tenth of the study, or 1/40 of that distance.
_REFERENCE_TIME_SCALE, _REFERENCE_SHARPNESS = 0.1, 40
_CACHED_ROWS = 64  # so few rows of weights stay in the processor's cache


class _OwnKernel(NamedTuple):
    """A power law in time, whose long tail leaves a subject's distant samples some weight."""

    scale: float  # in typical gaps between visits
    power: float
    sharpness: float  # per unit of squared Hellinger distance

    def __call__(self, gap: np.ndarray, distance: np.ndarray) -> np.ndarray:
        return (1 + gap / self.scale) ** -self.power * np.exp(-self.sharpness * distance)


# They lie far apart so that stacking can reach any memory between them. A sample two visits away
# has 82% of the nearest one's weight in the first, and 22% in the second.
_LONG_TERM, _SHORT_TERM = _OwnKernel(2, 0.7, 8), _OwnKernel(0.5, 3.0, 20)
_LEAST_CLOSENESS = 1e-4  # a sample ten visits away. Any further is simply far.


@dataclass(frozen=True, eq=False)
class VisitPoints:
    """Visits as the kernels see them, sorted by subject and time if they have samples."""

    subjects: np.ndarray  # integer codes
    times: np.ndarray
    expected: np.ndarray  # (visits, topics): the population's shares under the visit's covariates

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: np.ndarray | slice) -> "VisitPoints":
        return VisitPoints(self.subjects[rows], self.times[rows], self.expected[rows])

    def searchsorted(self, visits: "VisitPoints", side: str) -> np.ndarray:
        """Where each visit would go among these, before (`left`) or after those at its time."""
        # Complex numbers sort by their real part, then by their imaginary part.
        keys = self.subjects + 1j * self.times
        return keys.searchsorted(visits.subjects + 1j * visits.times, side)


class TimeWarp:
    """Maps the study's times to 0 to 1, halfway between their values and their ranks.

    Studies sample densely where they expect fast change, so those periods are stretched.
    """

    def __init__(self, subjects: np.ndarray, times: np.ndarray) -> None:
        self.times, counts = np.unique(times, return_counts=True)
        self.span = np.ptp(self.times) or 1.0
        self.ranks = (counts.cumsum() - counts / 2) / len(times)
        gaps = np.diff(self(times))[np.diff(subjects) == 0]
        self.typical_gap = np.median(gaps[gaps > 0]) if gaps.any() else 1.0

    def __call__(self, times: np.ndarray) -> np.ndarray:
        return (np.interp(times, self.times, self.ranks) + (times - self.times[0]) / self.span) / 2

    def clipped(self, times: np.ndarray) -> np.ndarray:
        """Warped times that stop at the ends of the study."""
        return self(np.clip(times, self.times[0], self.times[-1]))

    def extrapolation(self, times: np.ndarray) -> np.ndarray:
        """The distance from the fitted times, in lengths of the study."""
        return np.abs(times - np.clip(times, self.times[0], self.times[-1])) / self.span


@dataclass(frozen=True, eq=False)
class OwnWeights:
    """Weights of the subject's own samples, (visits, known samples). A row sums to 1 or to 0."""

    long_term: csr_matrix
    short_term: csr_matrix
    uniform: csr_matrix
    effective_count: np.ndarray  # (visits,) the sum of `long_term` before it was normalised
    log_closeness: np.ndarray  # (visits,) the log of the same for `short_term`

    @property
    def counts(self) -> np.ndarray:
        return np.diff(self.uniform.indptr)


def own_weights(
    visits: VisitPoints, known: VisitPoints, warp: TimeWarp, before: np.ndarray, after: np.ndarray
) -> OwnWeights:
    """Each visit uses its subject's rows of `known` below `before`, and from `after` on."""
    steps = np.arange(_WINDOW)
    rows = np.hstack([before[:, None] - _WINDOW + steps, after[:, None] + steps])
    first = known.subjects.searchsorted(visits.subjects, "left")
    stop = known.subjects.searchsorted(visits.subjects, "right")
    visit, slot = np.nonzero((rows >= first[:, None]) & (rows < stop[:, None]))
    sample = rows[visit, slot]
    starts = visit.searchsorted(np.arange(len(visits) + 1))

    gap = np.abs(warp(visits.times)[visit] - warp(known.times)[sample])
    gap = np.minimum(gap, _LONGEST_GAP) / warp.typical_gap
    distance = 1 - np.einsum("ij->i", np.sqrt(visits.expected[visit] * known.expected[sample]))
    long_term, short_term = _LONG_TERM(gap, distance), _SHORT_TERM(gap, distance)

    def total(weights: np.ndarray) -> np.ndarray:
        return np.bincount(visit, weights, len(visits))

    def normalised(weights: np.ndarray) -> csr_matrix:
        fractions = (weights / total(weights)[visit]).astype(np.float32)
        return csr_matrix((fractions, sample, starts), shape=(len(visits), len(known)))

    return OwnWeights(
        long_term=normalised(long_term),
        short_term=normalised(short_term),
        uniform=normalised(np.ones(len(visit))),
        effective_count=total(long_term),
        log_closeness=np.log(total(short_term) + _LEAST_CLOSENESS),
    )


def reference_weights(
    visits: VisitPoints, references: VisitPoints, warp: TimeWarp, similarity: np.ndarray
) -> np.ndarray:
    """(visits, reference samples): Nadaraya-Watson weights over other subjects' samples.

    `similarity` (visits, the references' subjects in order) adds to the log weights. A row sums
    to 1, or to 0 where there is no other subject.
    """
    visit_times, reference_times = (
        (warp.clipped(points.times) / _REFERENCE_TIME_SCALE).astype(np.float32)
        for points in (visits, references)
    )
    visit_roots = _REFERENCE_SHARPNESS * np.sqrt(visits.expected, dtype=np.float32)
    reference_roots = np.sqrt(references.expected, dtype=np.float32).T.copy()
    subjects, others = visits.subjects.astype(np.int32), references.subjects.astype(np.int32)
    all_weights = similarity.take(np.unique(others, return_inverse=True)[1], axis=1)
    for start in range(0, len(visits), _CACHED_ROWS):
        rows = slice(start, start + _CACHED_ROWS)
        weights = all_weights[rows]
        weights += visit_roots[rows] @ reference_roots
        weights -= np.abs(visit_times[rows, None] - reference_times)
        np.exp(weights, out=weights)  # at most about e⁴³, which single precision holds
        weights[subjects[rows, None] == others] = 0
        weights /= weights.sum(axis=1, keepdims=True) + np.float32(1e-20)
    return all_weights
