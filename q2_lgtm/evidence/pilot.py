"""New studies made from a pilot's series, with a known effect planted in their reads.

Clusters are drawn with replacement, so a study can be larger than the pilot. Three things keep
copies from counting as evidence. Each is dealt to an arm on its own. Before and after, each starts
at a random one of its visits, or the pilot's chance changes would become an effect. And each is
blurred (a smoothed bootstrap; Silverman and Young 1987), or a test of ranks would see a few values
where a population has many, and find effects too easily.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from q2_lgtm.results.power import PlannedDesign
from q2_lgtm.study import Columns, Study, Visits
from q2_lgtm.study.grouping import places_within

ARM = "arm"  # the covariate of a simulated study
_MOST_READS = 1e9


@dataclass(frozen=True, eq=False)
class Pilot:
    """The first visits of the subjects who have that many."""

    reads: np.ndarray  # (subjects, visits, features)
    depths: np.ndarray  # (subjects, visits)
    clusters: np.ndarray  # (subjects,)
    has_counts: bool

    @classmethod
    def of(cls, study: Study, n_visits: int, features: np.ndarray) -> "Pilot":
        """In proportions, a sample's least value is taken for one read."""
        rows, places, lengths = distinct_visits(study.visits)
        rows = rows[(places < n_visits) & (lengths >= n_visits)]
        profiles = study.profiles[rows]
        if study.depths is None:
            depths = 1 / np.minimum.reduceat(profiles.data, profiles.indptr[:-1])
        else:
            depths = study.depths[rows]
        depths = depths.clip(max=_MOST_READS).reshape(-1, n_visits)
        reads = profiles[:, features].toarray().reshape(*depths.shape, -1) * depths[..., None]
        return cls(reads, depths, study.visits.clusters[rows[::n_visits]], study.depths is not None)

    @property
    def prevalence(self) -> np.ndarray:
        return (self.reads > 0).mean(axis=(0, 1))

    def draw(
        self, design: PlannedDesign, n_subjects: int, features: np.ndarray, rng: np.random.Generator
    ) -> "Simulated":
        """Whole clusters fill one arm and then the other. Nothing differs between them yet."""
        sizes = (
            [n_subjects] if design == "before-after" else [n_subjects // 2, (n_subjects + 1) // 2]
        )
        drawn = [self._fill(size, rng) for size in sizes]
        members = [cluster for arm in drawn for cluster in arm]
        subjects = np.concatenate(members)
        clusters = np.arange(len(members)).repeat([len(each) for each in members])
        n_visits = self.depths.shape[1]
        times = np.tile(np.arange(n_visits), (n_subjects, 1))
        is_treated = np.arange(n_subjects)[:, None] >= sizes[0]
        order = times
        if design == "before-after":
            starts = rng.integers(n_visits, size=len(members))
            order = (times + starts[clusters, None]) % n_visits
            labels = is_affected = times > 0
        else:
            labels = np.broadcast_to(is_treated, times.shape)
            is_affected = labels & ((times > 0) | (design == "two-groups"))
        reads = _blurred(self.reads[..., features], subjects, order, rng)
        others = (self.depths - self.reads[..., features].sum(axis=2)).clip(min=0)
        return Simulated(
            _visits(times, clusters, labels),
            reads.reshape(times.size, -1),
            others[subjects[:, None], order].ravel().round(),
            is_affected.ravel(),
        )

    def _fill(self, n_subjects: int, rng: np.random.Generator) -> list[np.ndarray]:
        """The subjects of each drawn cluster. The last one may be cut short."""
        members = []
        choices = iter(rng.choice(np.unique(self.clusters), n_subjects))
        while n_subjects:
            members.append(np.flatnonzero(self.clusters == next(choices))[:n_subjects])
            n_subjects -= len(members[-1])
        return members


@dataclass(frozen=True, eq=False)
class Simulated:
    visits: Visits
    reads: np.ndarray  # (samples, features)
    other_reads: np.ndarray  # (samples,) of the features that were not drawn
    is_affected: np.ndarray  # (samples,)

    def planted(self, n_changed: int, fold: float, rng: np.random.Generator) -> np.ndarray:
        """The reads with the first features changed, by binomial thinning (Gerard 2020).

        Reads can't be made up, so a rise thins the samples that don't have it.
        """
        kept = np.where(self.is_affected, fold, 1.0) / max(fold, 1)
        reads = self.reads.copy()
        reads[:, :n_changed] = rng.binomial(reads[:, :n_changed], kept[:, None])
        return reads


def distinct_visits(visits: Visits) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One row for each subject and time, its place in the series, and that series' length."""
    rows = np.unique(visits.subjects + 1j * visits.times, return_index=True)[1]
    subjects = visits.subjects[rows]
    return rows, places_within(subjects), np.bincount(subjects)[subjects]


def _blurred(
    reads: np.ndarray, subjects: np.ndarray, order: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """These subjects' visits in this order. Each log gains noise between and within subjects, in
    proportion to its variances there, and zeros stay zeros."""
    is_present = reads > 0
    logs, counts = np.log(np.where(is_present, reads, 1)), is_present.sum(axis=1)
    mean = logs.sum(axis=(0, 1)) / counts.sum(axis=0).clip(min=1)
    deviations = (logs - mean) * is_present
    squares = np.square(deviations).sum(axis=(0, 1))
    of_subjects = (np.square(deviations.sum(axis=1)) / counts.clip(min=1)).sum(axis=0)
    within = (squares - of_subjects).clip(min=0) / (counts - 1).clip(min=0).sum(axis=0).clip(min=1)
    between = (squares / counts.sum(axis=0).clip(min=1) - within).clip(min=0)

    cells = subjects[:, None], order
    noise = np.sqrt(within) * rng.normal(size=(*order.shape, len(mean)))
    noise += np.sqrt(between) * rng.normal(size=(len(subjects), 1, len(mean)))
    n_carriers = (counts > 0).sum(axis=0).clip(min=2)
    bandwidth = 1.06 * n_carriers**-0.2  # Silverman's rule, in standard deviations
    # New subjects lie further from the pilot's mean than its own do, by the first factor.
    spread = np.sqrt((n_carriers + 1) / (n_carriers - 1) / (1 + bandwidth**2))
    blurred = mean + spread * (deviations[cells] + bandwidth * noise)
    return (np.exp(blurred).round().clip(min=1) * is_present[cells]).astype(np.int64)


def _visits(times: np.ndarray, clusters: np.ndarray, labels: np.ndarray) -> Visits:
    n_subjects, n_visits = times.shape
    frame = pd.DataFrame(
        {
            "time": times.ravel().astype(float),
            "subject": pd.Categorical(np.arange(n_subjects).repeat(n_visits)),
            "cluster": pd.Categorical(clusters.repeat(n_visits)),
            ARM: pd.Categorical.from_codes(labels.ravel().astype(int), ["control", "treated"]),
        }
    )
    return Visits(frame, Columns("time", "subject", (ARM,), cluster="cluster"))
