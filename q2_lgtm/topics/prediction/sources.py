"""Three estimates of each value at a visit, and the cues that say how far to trust each.

The sources are what like samples of other subjects held, what the subject usually holds, and what
it held at the nearest visits. Statistics of the population leave out the visit's whole subject.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix

from q2_lgtm.results.topics.personal import N_CUES
from q2_lgtm.topics.prediction.neighbours import Clock, OwnWeights, Points, peer_weights

SIGNATURE_SIZE = 64  # subjects are compared on this many of the most abundant features
KINSHIP_SHARPNESS = 2.5  # per unit of correlation between two subjects' signatures


@dataclass(frozen=True, eq=False)
class Known:
    """The samples that predictions draw on, sorted by subject and time."""

    points: Points
    profiles: csr_matrix  # (samples, features)
    shares: np.ndarray  # (samples, topics)
    peers: np.ndarray  # the rows that other subjects may draw on
    clock: Clock


@dataclass(frozen=True, eq=False)
class Evidence:
    sources: np.ndarray  # (sources, visits, columns)
    cues: np.ndarray  # (cues, visits, columns), each of order 1


class Neighbourhood:
    """The known samples that bear on some visits."""

    def __init__(self, visits: Points, own: OwnWeights, known: Known) -> None:
        rows = np.union1d(known.peers, own.plain.indices)
        self.profiles = known.profiles[rows].astype(np.float32).tocsc()
        self.shares = known.shares[rows].astype(np.float32)
        self.usual, self.recent = own.usual[:, rows], own.recent[:, rows]
        self.trust = (own.amount / (1 + own.amount)).astype(np.float32)[:, None]
        self.visit_cues = np.array(
            [own.closeness / 3 + 1.5, np.log(own.amount + 0.1), known.clock.inside(visits.times)],
            dtype=np.float32,
        )[:, :, None]

        peers = known.points[known.peers]
        self.peers = rows.searchsorted(known.peers)
        self.is_followed = np.r_[(np.diff(peers.subjects) == 0) & (np.diff(peers.times) > 0), False]
        subjects, self.subject_of = np.unique(visits.subjects, return_inverse=True)
        is_own = np.equal.outer(subjects, peers.subjects)
        self.membership = csr_matrix(is_own, dtype=np.float32)
        self.n_others = np.maximum((~is_own).sum(axis=1, keepdims=True, dtype=np.float32), 1)

        # A ridge regression on time and the expected topics: what it leaves is personal.
        points = known.points[rows]
        bumps = (known.clock.inside(points.times)[:, None] - np.linspace(0, 1, 6)) / 0.2
        self.trend = np.hstack([points.expected, np.exp(-(bumps**2))], dtype=np.float32)
        design = self.trend[self.peers]
        ridge = np.eye(design.shape[1], dtype=np.float32)
        self.trend_solver = np.linalg.inv(design.T @ design + ridge) @ design.T

        self.like = peer_weights(visits, peers, known.clock, self._kinship(peers.subjects))

    def of_topics(self) -> Evidence:
        return self._evidence(self.shares, self.shares.shape[1])

    def of_features(self, columns: np.ndarray | slice) -> Evidence:
        return self._evidence(self.profiles[:, columns].toarray("C"), self.profiles.shape[1])

    def difficulty_cues(self) -> np.ndarray:
        """(visits, cues) of how far off a prediction is apt to be: how near and how many the
        subject's samples are, and how much its topic shares differ among them."""
        closeness, amount, _ = self.visit_cues[:, :, 0]
        restlessness = 1 - ((self.usual @ np.sqrt(self.shares)) ** 2).sum(axis=1)
        return np.column_stack([closeness, amount, restlessness])

    def _evidence(self, values: np.ndarray, n_columns: int) -> Evidence:
        """`values` are (samples, some of the `n_columns` columns)."""
        trace = np.float32(0.03 / n_columns)  # differences between smaller values mean little
        of_peers = values[self.peers]
        overall, like = self._mean_of_others(of_peers), self.like @ of_peers
        usual, recent = self.usual @ values, self.recent @ values

        def log(abundance: np.ndarray) -> np.ndarray:
            return np.log(abundance + trace) / 3

        def each_cue() -> Iterator[np.ndarray | float]:
            closeness, amount, time = self.visit_cues
            yield from (1, closeness, amount, 2 * time - 1, (2 * time - 1) ** 2 / 2)
            log_overall, log_usual = log(overall)[self.subject_of], log(usual)
            yield (abundance := log_overall + np.float32(np.log(n_columns) / 3))
            yield log(like) - log_overall
            roots, is_present = np.sqrt(values), (values > trace / 100).astype(np.float32)
            prevalence = self._mean_of_others(is_present[self.peers])
            yield (np.log(prevalence + 0.01) / 3 + 0.3)[self.subject_of]
            yield (excess := log_usual - log_overall)
            yield log(recent) - log_usual
            yield log((self.usual @ roots) ** 2) - log_usual  # steady, or a single bloom?
            yield (presence := self.usual @ is_present) - 0.5
            yield self.recent @ is_present - presence
            yield (persistence := self._persistence(roots)[self.subject_of])
            yield from (excess / 2 * cue for cue in (excess, abundance, amount, persistence))

        # Filled one at a time, so that the temporary arrays stay in the processor's cache.
        cues = np.empty((N_CUES, *usual.shape), np.float32)
        for place, cue in zip(cues, each_cue(), strict=True):
            place[:] = cue
        others = 0.8 * like + (0.2 * overall + trace / 10)[self.subject_of]
        sources = np.stack([others, usual, recent])
        sources *= np.stack([1 - self.trust, self.trust / 2, self.trust / 2])
        return Evidence(sources, cues)

    def _mean_of_others(self, values: np.ndarray) -> np.ndarray:
        return self._others(values) / self.n_others

    def _others(self, values: np.ndarray) -> np.ndarray:
        """(subjects, columns): the peers' non-negative values, summed over all other subjects."""
        return np.maximum(values.sum(axis=0) - self.membership @ values, 0)

    def _detrended(self, values: np.ndarray) -> np.ndarray:
        return values - self.trend @ (self.trend_solver @ values[self.peers])

    def _persistence(self, roots: np.ndarray) -> np.ndarray:
        """Each column's correlation between consecutive visits, less ½, shrunk where it is rare."""
        now = self._detrended(roots)[self.peers]
        after, is_followed = np.roll(now, -1, axis=0), self.is_followed[:, None]
        change = self._others(is_followed * (now - after) ** 2)
        spread = self._others(is_followed * (now**2 + after**2))
        return 3 * (spread / 2 - change) / (spread + 0.6)

    def _kinship(self, peer_subjects: np.ndarray) -> np.ndarray:
        """(visits, peers): high where the two subjects depart from the trend in the same way."""
        is_peer = np.bincount(self.peers, minlength=len(self.shares))
        commonest = np.argsort(-(is_peer @ self.profiles.sqrt()), kind="stable")[:SIGNATURE_SIZE]
        departures = self._detrended(np.sqrt(np.sqrt(self.profiles[:, commonest].toarray("C"))))
        _, first, subject_of = np.unique(peer_subjects, return_index=True, return_inverse=True)
        mine = _unit_rows(self.usual @ departures)
        theirs = _unit_rows(np.add.reduceat(departures[self.peers], first))
        return (KINSHIP_SHARPNESS * mine @ theirs.T).take(subject_of, axis=1)


def _unit_rows(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + np.float32(1e-6))
