"""Response and recovery: how far a community moved after an episode, and whether it came back.

`episodes.py` finds the episodes, and `displacement.py` measures the excess distance from baseline.
"Came back" is a test of equivalence (Schuirmann 1987), so a wide interval never passes for it.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from q2_lgtm.evidence.design import Design
from q2_lgtm.evidence.displacement import (
    FEWEST_CLUSTERS,
    Displacement,
    Jackknife,
    dissimilarities,
)
from q2_lgtm.evidence.diversity import series_codes
from q2_lgtm.evidence.effects import estimate_effects
from q2_lgtm.evidence.episodes import Episode, episodes_of
from q2_lgtm.evidence.features import feature_families
from q2_lgtm.evidence.p_values import q_values
from q2_lgtm.results.conventions import COVERAGE, FALSE_DISCOVERY_RATE
from q2_lgtm.results.recovery import MARGIN, Interval, Outcome, Recovery, Response, Yardstick
from q2_lgtm.study import Columns, Study, Visits

_FINAL_SHARE = 1 / 3  # of the visits after the peak, that say where the community ended
_TAXON_COLUMNS = ["feature", "before", "peak", "end", "log2_fold_change", "lower", "upper"]


def response_and_recovery(study: Study, references: Mapping[str, int], seed: int = 0) -> Recovery:
    """For each event, and each episode of a covariate that comes and goes, in a table of shares.

    An episode with no clear change is reported only if it was planned: an event, a phase, or a
    course that all exposed subjects had equally often.
    """
    visits = study.visits
    series = list(pd.Series(visits.times).groupby(series_codes(visits)).indices.values())

    def distance(rows: np.ndarray, baseline: np.ndarray) -> np.ndarray:
        return dissimilarities(study.profiles, rows, baseline).mean(axis=1)

    names = (*visits.columns.covariates, *visits.columns.events)
    clusters = visits.clusters
    courses = [
        _TimeCourse(study, episode)
        for name in (names if study.layers[0].compositional else ())
        for episode in episodes_of(visits, name, series, references, distance)
        if len({clusters[course.later[0]] for course in episode.exposed}) >= FEWEST_CLUSTERS
    ]
    has_moved = q_values(np.array([course.p_value for course in courses])) <= FALSE_DISCOVERY_RATE
    responses = [
        course.response(moved, seed)
        for course, moved in zip(courses, has_moved, strict=True)
        if (moved or course.episode.is_planned) and not course.is_development
    ]
    return Recovery(visits.columns.state, tuple(responses))


class _TimeCourse:
    def __init__(self, study: Study, episode: Episode) -> None:
        self._study, self.episode = study, episode
        self._displacement = displacement = Displacement(study, episode)
        self._times = times = displacement.times
        self._each_visit = np.eye(len(times), dtype=bool)
        self._by_visit = [displacement.excess(visit) for visit in self._each_visit]
        excess = np.array([each.value for each in self._by_visit])
        self._peak = np.where((times >= 0) & ~np.isnan(excess), excess, -np.inf).argmax()
        n_final = max(int(np.ceil(_FINAL_SHARE * (len(times) - 1 - self._peak))), 1)
        self._is_final = times >= times[-n_final]
        self._exposed = displacement.samples.query("is_exposed")
        onsets = {course.onset for course in episode.exposed}
        self._onset = onsets.pop() if len(onsets) == 1 else np.nan
        self._phases = self._typical_phases()
        later = times[times >= 0]
        n_during = (later <= self._phases["end"].max()).sum()
        if episode.is_phase:
            n_during = (later <= self._phases["end"].min()).sum()
        self._after = later[n_during:]
        # A community lags, so its response is sought for half as long again as the episode lasts.
        n_early = len(later) // 3 if episode.labels is None else n_during + n_during // 2
        self._early = later[: max(n_early, 1)]

    @property
    def p_value(self) -> float:
        """One-sided, of a rise at visits that the design picks: the peak is high by choice."""
        if self._displacement.yardstick == Yardstick.NONE:
            return np.nan
        rise = self._excess(self._early)
        return rise.p_value / 2 if rise.value > 0 else 1 - rise.p_value / 2

    @property
    def is_development(self) -> bool:
        """Whether later phases only lead ever further away, as the stages of weaning do."""
        if not self.episode.is_phase or len(self._after) < 2:
            return False
        first, second = map(self._excess, np.array_split(self._after, 2))
        growth = Jackknife(second.replicates - first.replicates, second.degrees_of_freedom)
        return growth.interval().lower > 0 and second.value > self._excess(self._early).value

    def _excess(self, times: np.ndarray) -> Jackknife:
        return self._displacement.excess(np.isin(self._times, times))

    def response(self, has_moved: bool, seed: int) -> Response:
        episode, displacement, curve = self.episode, self._displacement, self._curve()
        peak = self._by_visit[self._peak].interval()
        # Small changes would be "back" at their peak, so at least half must have gone too.
        limit = min(MARGIN * curve["ordinary"][self._is_final].mean(), peak.value / 2)
        after = curve.iloc[self._peak + 1 :]
        if displacement.yardstick == Yardstick.DRIFT:
            # Drift is extrapolated, and overshoots in infants. So the distance itself must fall.
            halfway = curve["distance"][self._peak] - peak.value / 2
            has_fallen = displacement.distance(self._is_final) <= halfway
            after = after[has_fallen & (after["distance"] <= halfway)]
        return_time = Interval(
            *(_settling_time(after, name, limit) for name in ("excess", "lower", "upper"))
        )
        is_final = self._is_final
        if not np.isnan(return_time.value):
            is_final = is_final & (self._times >= return_time.value)
        outcome = self._outcome(limit, return_time.value, is_final)
        if displacement.yardstick == Yardstick.NONE:
            outcome = Outcome.UNDECIDED
        elif not has_moved:
            outcome = Outcome.NO_CHANGE
        taxa = pd.DataFrame(columns=[*_TAXON_COLUMNS, "q_value"])
        return Response(
            covariate=episode.covariate,
            level=episode.level,
            number=episode.number,
            onset=self._onset,
            phases=self._phases,
            n_subjects=self._n_subjects(self._exposed["row"]),
            n_controls=self._n_subjects(displacement.samples.query("not is_exposed")["row"]),
            yardstick=displacement.yardstick,
            curve=curve.dropna(subset="distance"),
            samples=self._exposed[["course", "time", "distance"]].dropna(),
            outcome=outcome,
            tested_until=self._early[-1],
            peak_time=self._times[self._peak],
            peak=peak,
            limit=limit,
            return_time=return_time,
            final_from=self._times[is_final][0],
            remaining=displacement.excess(is_final).interval(),
            taxa=taxa if outcome == Outcome.NO_CHANGE else self._taxa(is_final, seed),
        )

    def _outcome(self, limit: float, return_time: float, is_final: np.ndarray) -> Outcome:
        final = self._displacement.excess(is_final)
        if not np.isnan(return_time) and final.interval(2 * COVERAGE - 1).upper <= limit:
            return Outcome.BACK
        # A community that dipped below the limit and rose again may only be drifting.
        stayed_away = all(each.value > limit for each in self._by_visit[self._peak :])
        if stayed_away and final.interval().lower > 0:
            return Outcome.NOT_BACK
        return Outcome.UNDECIDED

    def _curve(self) -> pd.DataFrame:
        curve = pd.DataFrame([vars(each.interval()) for each in self._by_visit])
        curve = curve.rename(columns={"value": "excess"})
        distances = np.array([self._displacement.distance(each) for each in self._each_visit])
        return curve.assign(
            time=self._times,
            distance=distances,
            ordinary=distances - curve["excess"],
            n_subjects=self._exposed.groupby("visit")["row"].agg(self._n_subjects),
        )

    def _n_subjects(self, rows: pd.Series) -> int:
        return len(np.unique(self._study.visits.subjects[rows]))

    def _typical_phases(self) -> pd.DataFrame:
        """The typical subject's. Where the column says that the episode is over, they end."""
        labels, later = self.episode.labels, self._exposed.query("time >= 0")
        if labels is None:
            return pd.DataFrame({"level": [""], "start": 0.0, "end": 0.0})
        later = later.assign(level=labels[later["row"]])
        if not self.episode.is_phase:
            later = later[later["level"] != labels[self.episode.exposed[0].baseline[-1]]]
        spans = later.groupby(["level", "course"])["time"].agg(start="min", end="max")
        typical = spans.groupby("level").median()
        is_common = 2 * spans.groupby("level").size() >= len(self.episode.exposed)
        return (
            typical[is_common | (typical.index == self.episode.level)]
            .sort_values(["start", "end"])
            .reset_index()
        )

    def _taxa(self, is_final: np.ndarray, seed: int) -> pd.DataFrame:
        """The final visits against the baseline, as `score_features` would test them."""
        samples = self._displacement.samples
        samples = samples[(samples["time"] < 0) | is_final[samples["visit"]]]
        samples = samples[samples.groupby("course")["time"].transform("max") >= 0]
        study = _before_and_after(self._study, samples.sort_values("row"))
        work = [("after", family) for family in feature_families(study)]
        table = estimate_effects(Design(study.visits), work, {"after": 0}, seed).table
        profiles, exposed = self._study.profiles, self._exposed
        places = self._study.feature_ids.get_indexer(table["feature"])
        followed = samples[samples["is_exposed"]]
        for name, some in (
            ("before", followed[followed["time"] < 0]),
            ("peak", exposed[exposed["visit"] == self._peak]),
            ("end", followed[followed["time"] >= 0]),
        ):
            table[name] = np.asarray(profiles[some["row"]].mean(axis=0))[0, places]
        side = np.sign(table["log2_fold_change"])
        at_peak, at_end = (np.sign(table[name] - table["before"]) for name in ("peak", "end"))
        stayed = (at_peak == side) & (at_end == side)
        return table.loc[stayed, [*_TAXON_COLUMNS, "q_value"]].reset_index(drop=True)


def _settling_time(curve: pd.DataFrame, column: str, limit: float) -> float:
    """The visit that best splits those above the limit from those below it; NaN if it ends above.

    The first visit below the limit could be a passing dip.
    """
    below_from = (limit - curve[column])[::-1].cumsum()
    return curve["time"][below_from.idxmax()] if below_from.max() >= 0 else np.nan


def _before_and_after(study: Study, samples: pd.DataFrame) -> Study:
    """These samples as a study of two times, whose covariate `after` marks the exposed ones."""
    study, is_later = study.subset(samples["row"].to_numpy()), samples["time"].to_numpy() >= 0
    visits = study.visits
    frame = pd.DataFrame(
        {
            "time": is_later.astype(float),
            "subject": pd.Categorical(visits.subjects),
            "cluster": pd.Categorical(visits.clusters),
            "after": pd.Categorical.from_codes(
                (is_later & samples["is_exposed"].to_numpy()).astype(int), ["no", "yes"]
            ),
        },
        visits.sample_ids,
    )
    columns = Columns("time", "subject", ("after",), cluster="cluster")
    return replace(study, visits=Visits(frame, columns))
