"""Whose each sample is and when it was taken, and the curves over time that tests build on.

Curves are functions of the rank of time, so they resolve best where samples are densest, and the
unit of time changes nothing. They are a plain regression basis: unlike the Gaussian processes'
sines, they need no prior.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.sparse import csr_matrix

from q2_lgtm.study import Visits
from q2_lgtm.study.grouping import places_within, sum_by, summing

N_PERIODS = 5  # an effect that lasts a fifth of a study is still seen at nearly its full size
_BUMP_WIDTH = 0.7  # in periods: neighbours overlap, so that an effect between two is not missed
# Subjects who share a schedule have about as many distinct times as one of them has visits.
_MOST_TIMES_PER_VISIT = 3


@dataclass(frozen=True, eq=False)
class Series:
    """Samples sorted by subject and then time. Codes count from 0 without gaps."""

    subjects: np.ndarray
    clusters: np.ndarray  # the units that are independent; the subjects unless they share a cage
    times: np.ndarray

    @classmethod
    def of(cls, visits: Visits) -> "Series":
        return cls(visits.subjects, visits.clusters, visits.times)

    def __len__(self) -> int:
        return len(self.times)

    def subset(self, rows: np.ndarray) -> "Series":
        return Series(
            without_gaps(self.subjects[rows]), without_gaps(self.clusters[rows]), self.times[rows]
        )

    @cached_property
    def lengths(self) -> np.ndarray:
        """(subjects,) numbers of samples."""
        return np.bincount(self.subjects)

    @cached_property
    def places(self) -> np.ndarray:
        """Each sample's place in its subject's series."""
        return places_within(self.subjects)

    @cached_property
    def progress(self) -> np.ndarray:
        """The mid-rank of each sample's time, between 0 and 1."""
        return mid_ranks(self.times)

    @cached_property
    def n_times(self) -> int:
        return len(np.unique(self.times))

    @cached_property
    def time_points(self) -> np.ndarray:
        """A code for each time. Times that subjects don't share are pooled into rounds."""
        n_rounds = int(self.lengths.max())
        is_shared = self.n_times <= _MOST_TIMES_PER_VISIT * n_rounds
        return as_codes(self.times) if is_shared else self.periods(n_rounds)

    def periods(self, n_periods: int) -> np.ndarray:
        """Codes of spans of time that hold about equal numbers of samples."""
        return equal_spans(self.times, n_periods)

    def trend(self, degree: int) -> np.ndarray:
        """(samples, 1 + degree) Legendre polynomials, or as many as there are times."""
        return legvander(2 * self.progress - 1, min(degree, self.n_times - 1))

    def bumps(self) -> np.ndarray:
        """(samples, periods) Gaussian bumps, spread evenly over the samples. None for one time."""
        n_bumps = min(N_PERIODS, self.n_times) if self.n_times > 1 else 0
        distances = self.progress[:, None] * n_bumps - (np.arange(n_bumps) + 0.5)
        return np.exp(-0.5 * (distances / _BUMP_WIDTH) ** 2)

    def subject_means(self, values: np.ndarray) -> np.ndarray:
        """(samples, columns): the mean of each sample's subject."""
        return (self._averaging @ values)[self.subjects]

    @cached_property
    def _averaging(self) -> csr_matrix:
        return summing(self.subjects, len(self.lengths), 1 / self.lengths[self.subjects])

    def within_subjects(self, values: np.ndarray) -> np.ndarray:
        """(samples, columns) less their subject's mean, and exactly 0 where they never change."""
        within = values - self.subject_means(values)
        within[np.abs(within) <= 1e-9] = 0
        return within

    def cluster_means(self, values: np.ndarray) -> np.ndarray:
        """(clusters, columns)"""
        return sum_by(self.clusters, values) / np.bincount(self.clusters)[:, None]

    def is_fixed_for_clusters(self, values: np.ndarray) -> bool:
        return np.allclose(values, self.cluster_means(values)[self.clusters])


def as_codes(values: np.ndarray) -> np.ndarray:
    """Each value's place among the distinct ones."""
    return np.unique(values, return_inverse=True)[1]


def without_gaps(codes: np.ndarray) -> np.ndarray:
    """As `as_codes`, and with no sorting, for codes of which some have gone."""
    return ((np.bincount(codes) > 0).cumsum() - 1)[codes]


def average_ranks(values: np.ndarray) -> np.ndarray:
    """From 1, with ties averaged. SciPy's takes several times as long."""
    _, places, n_tied = np.unique(values, return_inverse=True, return_counts=True)
    return (n_tied.cumsum() - (n_tied - 1) / 2)[places]


def mid_ranks(values: np.ndarray) -> np.ndarray:
    """Between 0 and 1, and NaN where a value is."""
    ranks = np.where(np.isnan(values), np.nan, average_ranks(values))  # NaN sorts last
    return (ranks - 0.5) / max(np.isfinite(values).sum(), 1)


def equal_spans(values: np.ndarray, n_spans: int) -> np.ndarray:
    """Codes of up to `n_spans` ranges that hold about as many values each. Ties stay together."""
    codes = as_codes(values)
    return codes if codes.max() < n_spans else as_codes((mid_ranks(values) * n_spans).astype(int))
