"""How much further from its subject's baseline a sample is than it would have been anyway.

A sample's distance is its mean Bray-Curtis dissimilarity from the baseline samples. The ordinary
distance is that between the baseline samples, plus what a longer wait adds: as much as it added in
unexposed subjects or, without them, as the baseline's own growth with the log of the gap predicts.
Intervals leave out one cluster at a time from all of this.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix
from scipy.spatial.distance import cdist
from scipy.special import stdtr, stdtrit

from q2_lgtm.evidence.episodes import Course, Episode
from q2_lgtm.evidence.series import as_codes
from q2_lgtm.results.conventions import COVERAGE
from q2_lgtm.results.recovery import Interval, Yardstick
from q2_lgtm.study import Study

FEWEST_CLUSTERS = 2  # for an interval


@dataclass(frozen=True, eq=False)
class Jackknife:
    replicates: np.ndarray  # the estimate, and then the same without each cluster
    degrees_of_freedom: float

    @property
    def value(self) -> float:
        return float(self.replicates[0])

    @property
    def standard_error(self) -> float:
        return float(np.sqrt(len(self.replicates) - 2) * self.replicates[1:].std())

    @property
    def p_value(self) -> float:
        """Two-sided, against 0."""
        t = abs(self.value) / (self.standard_error + 1e-12)
        return float(2 * stdtr(self.degrees_of_freedom, -t))

    def interval(self, coverage: float = COVERAGE) -> Interval:
        margin = stdtrit(self.degrees_of_freedom, (1 + coverage) / 2) * self.standard_error
        return Interval(self.value, self.value - margin, self.value + margin)


def dissimilarities(profiles: csr_matrix, rows: np.ndarray, baseline: np.ndarray) -> np.ndarray:
    """(rows, baseline) Bray-Curtis, between proportions."""
    both = profiles[np.r_[rows, baseline]]
    dense = both[:, np.unique(both.indices)].toarray()
    return cdist(dense[: len(rows)], dense[len(rows) :], "cityblock") / 2


class Displacement:
    """`samples` has a row for each sample of the episode's courses, and `visit` numbers them."""

    def __init__(self, study: Study, episode: Episode) -> None:
        visits, exposed = study.visits, episode.exposed
        has_controls = _can_serve(episode, visits.clusters, visits.times)
        courses = exposed + episode.controls * has_controls
        times = visits.times
        measured = [_measure(study.profiles, times, course) for course in courses]
        owners = np.arange(len(courses)).repeat([len(part["row"]) for part, _ in measured])
        samples = pd.DataFrame(
            {name: np.concatenate([part[name] for part, _ in measured]) for name in measured[0][0]}
        )
        baselines = pd.DataFrame([baseline for _, baseline in measured])
        cluster_of = as_codes(visits.clusters[[course.later[0] for course in courses]])
        samples = samples.assign(
            course=owners, cluster=cluster_of[owners], is_exposed=owners < len(exposed)
        )
        # A subject with one baseline sample is taken to vary as the others do.
        usual = baselines[["distance", "log_gap"]]
        usual = usual.fillna(usual.mean()).fillna(0).to_numpy()[owners]
        samples[["rise", "wait"]] = samples[["distance", "log_gap"]] - usual
        self.samples, self.n_clusters = samples, cluster_of.max() + 1
        self.n_controls = len(courses) - len(exposed)

        products, squares = (
            _left_out(np.bincount(cluster_of, baselines[name])) for name in ("products", "squares")
        )
        self._drift = np.zeros(1 + self.n_clusters)  # per unit of log gap
        if has_controls:
            self.yardstick = Yardstick.CONTROLS
        elif (squares > 1e-9).all():
            self.yardstick, self._drift = Yardstick.DRIFT, (products / squares).clip(min=0)
        else:
            has_pairs = baselines["distance"].notna().any()
            self.yardstick = Yardstick.VARIATION if has_pairs else Yardstick.NONE

        samples["visit"] = _visits(samples)
        known = samples.dropna(subset="distance")
        self.times = samples[samples["is_exposed"]].groupby("visit")["time"].median().to_numpy()
        self._sums = {
            (name, side): self._by_cluster_and_visit(known[known["is_exposed"] == side], name)
            for name in ("n", "distance", "rise", "wait")
            for side in (True, False)
        }

    def distance(self, chosen: np.ndarray) -> float:
        """The exposed subjects' mean, at the visits of a mask."""
        return float(self._mean("distance", True, chosen)[0])

    def excess(self, chosen: np.ndarray) -> Jackknife:
        """The mean at the visits of a mask, or of (clusters, visits) masks."""
        excess = self._mean("rise", True, chosen) - self._drift * self._mean("wait", True, chosen)
        sides = [True, False] if self.n_controls else [True]
        if self.n_controls:
            excess -= self._mean("rise", False, chosen)
        sizes = np.array([(self._sums["n", side] * chosen).any(axis=1).sum() for side in sides])
        if sizes.min() < FEWEST_CLUSTERS:
            return Jackknife(excess, np.nan)
        # Satterthwaite's, had both sides the same variance.
        return Jackknife(excess, (1 / sizes).sum() ** 2 / (1 / sizes**2 / (sizes - 1)).sum())

    def _mean(self, name: str, is_exposed: bool, chosen: np.ndarray) -> np.ndarray:
        sums, counts = (
            _left_out((self._sums[each, is_exposed] * chosen).sum(axis=1)) for each in (name, "n")
        )
        return sums / np.where(counts > 0, counts, np.nan)

    def _by_cluster_and_visit(self, samples: pd.DataFrame, name: str) -> np.ndarray:
        sums = np.zeros((self.n_clusters, len(self.times)))
        np.add.at(sums, (samples["cluster"], samples["visit"]), samples.get(name, 1))
        return sums


def _measure(profiles: csr_matrix, times: np.ndarray, course: Course) -> tuple[dict, dict]:
    """Each sample's distance and mean log gap from the baseline, and the same within that."""
    rows = np.r_[course.baseline, course.later]
    distances = dissimilarities(profiles, rows, course.baseline)
    gaps = np.abs(times[rows, None] - times[course.baseline])
    is_pair = gaps > 0  # replicates of one visit are closer than visits are
    log_gaps = np.log(np.where(is_pair, gaps, 1))
    n_pairs = np.where(is_pair.any(axis=1), is_pair.sum(axis=1), np.nan)
    samples = {
        "row": rows,
        "time": times[rows] - course.onset,
        "distance": (distances * is_pair).sum(axis=1) / n_pairs,
        "log_gap": log_gaps.sum(axis=1) / n_pairs,
    }
    within = is_pair & (samples["time"] < 0)[:, None]
    if not within.any():
        return samples, {"distance": np.nan, "log_gap": np.nan, "products": 0.0, "squares": 0.0}
    centred = log_gaps[within] - log_gaps[within].mean()
    return samples, {
        "distance": distances[within].mean(),
        "log_gap": log_gaps[within].mean(),
        "products": centred @ distances[within] / len(course.baseline),
        "squares": centred @ centred / len(course.baseline),
    }


def _can_serve(episode: Episode, clusters: np.ndarray, times: np.ndarray) -> bool:
    """Whether enough controls were followed as long as the typical exposed subject."""
    typical = np.median([times[each.later[-1]] - each.onset for each in episode.exposed])
    lasting = [
        each.later[0] for each in episode.controls if times[each.later[-1]] - each.onset >= typical
    ]
    return len(set(clusters[lasting])) >= FEWEST_CLUSTERS


def _visits(samples: pd.DataFrame) -> np.ndarray:
    """Neighbouring times are pooled until they hold half of each side's clusters, or three."""
    times, places = np.unique(samples["time"].round(9), return_inverse=True)
    units = (2 * samples["cluster"] + samples["is_exposed"]).to_numpy()
    sizes = np.bincount(np.unique(units) % 2, minlength=2)
    needed = np.maximum(sizes / 2, np.minimum(sizes, 3))
    at_time = pd.Series(units).groupby(places).agg(set).to_numpy()
    visits, n_visits = np.zeros(len(times), int), 0
    for span in (np.flatnonzero(times < 0), np.flatnonzero(times >= 0)):
        first, pooled = n_visits, set()
        for place in span:
            visits[place] = n_visits
            pooled |= at_time[place]
            if (np.bincount(np.array(list(pooled)) % 2, minlength=2) >= needed).all():
                n_visits, pooled = n_visits + 1, set()
        n_visits = max(n_visits, first + 1)
        visits[span] = visits[span].clip(max=n_visits - 1)  # the stragglers join the last
    return visits[places]


def _left_out(parts: np.ndarray) -> np.ndarray:
    """The sum of the clusters' parts, and then the sum without each."""
    return parts.sum() - np.r_[0, parts]
