"""The power of a planned study: simulate it from a pilot, and test it as `score_features` will."""

from difflib import get_close_matches
from itertools import product

import numpy as np
import pandas as pd
from scipy.sparse import csc_matrix
from scipy.special import ndtri

from q2_lgtm.evidence.abundances import Abundances
from q2_lgtm.evidence.design import Design
from q2_lgtm.evidence.effects import tested_responses
from q2_lgtm.evidence.levels import pairs_of
from q2_lgtm.evidence.p_values import q_values
from q2_lgtm.evidence.pilot import ARM, Pilot, distinct_visits
from q2_lgtm.results.conventions import ALL, COVERAGE, FALSE_DISCOVERY_RATE
from q2_lgtm.results.power import (
    TYPICAL_PREVALENCE,
    PilotSize,
    PlannedDesign,
    PowerSettings,
    StudyPower,
)
from q2_lgtm.study import InputError, Study
from q2_lgtm.study.errors import counted, examples

SUBJECTS, VISITS, FOLD_CHANGES = (10, 20, 40, 60, 100, 160), (2, 4), (2.0, 4.0)  # by default
_FEWEST_CLUSTERS = 5  # of a pilot: with fewer, the spread between subjects is a guess
_SMALL_PILOT = 15
# Unchanged features that a simulated study tests. They set its samples' scales. Any more would only
# add p-values that are uniform, so those are drawn as such.
_MOST_UNCHANGED = 100


def estimate_power(
    study: Study, settings: PowerSettings, partition: int = 0, n_partitions: int = 1
) -> StudyPower:
    """Each planned study has random numbers of its own, so partitions give the same result."""
    visit_counts = _visit_counts(study, settings)
    named = _named(study, settings)
    planners = {n: _Planner(study, n, named, settings) for n in visit_counts}
    cells = product(
        sorted(set(settings.fold_changes or FOLD_CHANGES)),
        visit_counts,
        sorted(set(settings.n_subjects or SUBJECTS)),
    )
    rows = [
        row
        for fold, n_visits, n_subjects in list(cells)[partition::n_partitions]
        for row in planners[n_visits].rows(fold, n_subjects)
    ]
    table = pd.DataFrame(rows, columns=list(StudyPower.columns)).astype(
        {name: float if kind is float else object for name, kind in StudyPower.columns.items()}
    )
    notes = (*study.notes, *_notes(study, planners))
    return StudyPower(table, notes, settings, _pilot_size(study, planners[visit_counts[0]]))


def planned_p_values(
    design: Design, planned: PlannedDesign, abundances: Abundances, seed: int
) -> np.ndarray:
    """`estimate_effects`' `change_p_value` for two arms, and otherwise its `p_value`, without the
    work on sizes. They are blank where too few clusters allow no test."""
    (pair,) = pairs_of(design.visits, ARM, {ARM: 0})
    change = design.change(ARM, pair) if planned == "two-arms" else None
    tested, _ = tested_responses(change or design.effect(ARM, pair), abundances, seed)
    return tested["p_value"]


class _Planner:
    """Of the studies with one number of visits."""

    def __init__(
        self, study: Study, n_visits: int, named: np.ndarray, settings: PowerSettings
    ) -> None:
        self._settings, self._n_visits = settings, n_visits
        self._names = list(study.feature_ids[named])
        rows, places, _ = distinct_visits(study.visits)
        # A planned study may test a feature that the pilot has a little too seldom.
        seen = study.profiles[rows[places < n_visits]].getnnz(axis=0) / (places < n_visits).sum()
        others = np.setdiff1d(np.flatnonzero(seen > settings.min_prevalence / 2), named)
        self.pilot = Pilot.of(study, n_visits, np.r_[named, others])
        prevalence = self.pilot.prevalence
        self.is_tested = prevalence >= max(settings.min_prevalence, 1e-9)
        self.rare_names = [
            name for name, ok in zip(self._names, self.is_tested, strict=False) if not ok
        ]
        self._typical = np.flatnonzero(
            prevalence >= max(TYPICAL_PREVALENCE, settings.min_prevalence)
        )
        self._n_changed = len(named) or settings.n_changed
        if not len(named) and len(self._typical) < self._n_changed:
            raise InputError(
                f"The pilot has {counted(len(self._typical), 'typical feature')}, found in half of "
                f"its samples, and `n_changed` is {self._n_changed}. Lower it, name `features`, or "
                "collapse the table to a higher rank."
            )

    def rows(self, fold: float, n_subjects: int) -> list[dict]:
        n_simulations = self._settings.n_simulations
        trials = [self._trial(fold, n_subjects, number) for number in range(n_simulations)]
        found, n_false = (np.array(each) for each in zip(*trials, strict=True))
        cell = {"fold_change": fold, "n_visits": self._n_visits, "n_subjects": n_subjects}
        cell["n_samples"] = n_subjects * self._n_visits
        overall = {
            "power_any": found.any(axis=1).mean(),
            "false_discovery_rate": np.mean(n_false / (n_false + found.sum(axis=1)).clip(min=1)),
        }
        by_name = [
            cell | {"feature": name} | _wilson(found[:, [place]])
            for place, name in enumerate(self._names)
        ]
        return [cell | {"feature": ALL} | _wilson(found) | overall, *by_name]

    def _trial(self, fold: float, n_subjects: int, number: int) -> tuple[np.ndarray, int]:
        """Which of the changed features one simulated study finds, and how many others."""
        settings, n_changed = self._settings, self._n_changed
        rng = np.random.default_rng([settings.random_seed, n_subjects, self._n_visits, number])
        changed = np.arange(n_changed)
        if not self._names:
            changed = rng.choice(self._typical, n_changed, replace=False)
        unchanged = rng.permutation(np.setdiff1d(np.arange(len(self.is_tested)), changed))
        drawn, undrawn = np.r_[changed, unchanged[:_MOST_UNCHANGED]], unchanged[_MOST_UNCHANGED:]
        simulated = self.pilot.draw(settings.planned_design, n_subjects, drawn, rng)
        reads = simulated.planted(n_changed, fold, rng)
        # From before the thinning, since a real effect doesn't change how deeply a sample is read.
        depths = (simulated.reads.sum(axis=1) + simulated.other_reads).clip(min=1)
        is_tested = (reads > 0).mean(axis=0) >= max(settings.min_prevalence, 1e-9)
        p_values = np.full(len(drawn), np.nan)
        if is_tested.any():
            values = csc_matrix(reads[:, is_tested] / depths[:, None])
            abundances = Abundances(values, True, depths if self.pilot.has_counts else None)
            design, seed = Design(simulated.visits), int(rng.integers(2**32))
            p_values[is_tested] = planned_p_values(
                design, settings.planned_design, abundances, seed
            )
        p_values = np.r_[p_values, rng.random(self.is_tested[undrawn].sum())]
        is_found = q_values(p_values) <= FALSE_DISCOVERY_RATE
        return is_found[:n_changed], int(is_found[n_changed:].sum())


def _wilson(found: np.ndarray) -> dict[str, float]:
    """Wilson's interval for the mean of (simulations, features). The features of one simulation
    count for as many independent ones as their scatter shows, or for one if it shows nothing."""
    power, variance = found.mean(), found.mean(axis=1).var(ddof=1)
    n_each = np.clip(power * (1 - power) / variance, 1, found.shape[1]) if variance else 1
    pull = ndtri((1 + COVERAGE) / 2) ** 2 / (len(found) * n_each)
    centre = (power + pull / 2) / (1 + pull)
    margin = np.sqrt(pull * power * (1 - power) + pull**2 / 4) / (1 + pull)
    lower, upper = np.clip(centre - margin, 0, power), np.clip(centre + margin, power, 1)
    return {"power": power, "lower": lower, "upper": upper}


def _visit_counts(study: Study, settings: PowerSettings) -> list[int]:
    """A visit that the pilot doesn't have could only be a copy of one that it has."""
    rows, _, lengths = distinct_visits(study.visits)
    longest = np.sort(pd.Series(lengths).groupby(study.visits.clusters[rows]).max())[::-1]
    unit = "clusters" if study.visits.columns.has_clusters else "subjects"
    if (n_followed := (longest >= 2).sum()) < _FEWEST_CLUSTERS:
        raise InputError(
            f"A pilot needs {_FEWEST_CLUSTERS} {unit} that were sampled at two times or more, and "
            f"this one has {n_followed}. Use a larger study of a similar population."
        )
    most = int(longest[_FEWEST_CLUSTERS - 1])
    if settings.n_visits is None:
        return sorted({min(n, most, max(int(np.median(longest)), 2)) for n in VISITS})
    if max(settings.n_visits) > most:
        raise InputError(
            f"Can't plan {max(settings.n_visits)} visits: fewer than {_FEWEST_CLUSTERS} of the "
            f"pilot's {unit} have that many. Give `n_visits` up to {most}, or use a longer pilot."
        )
    return sorted(set(settings.n_visits))


def _named(study: Study, settings: PowerSettings) -> np.ndarray:
    names = list(dict.fromkeys(settings.features or ()))
    places = study.feature_ids.get_indexer(names)
    if missing := [name for name, place in zip(names, places, strict=True) if place < 0]:
        ids = study.feature_ids
        close = list(ids[ids.str.contains(missing[0], case=False, regex=False)])
        close = close or get_close_matches(missing[0], ids)
        hint = (
            f"Did you mean {examples(close, 3)}?" if close else f"They are like {examples(ids, 3)}."
        )
        raise InputError(
            f"The pilot has no reads of the features {examples(missing)}. Give IDs from its table. "
            + hint
        )
    return places


def _notes(study: Study, planners: dict[int, _Planner]) -> list[str]:
    notes = []
    for n_visits, planner in planners.items():
        if (n_clusters := len(np.unique(planner.pilot.clusters))) < _SMALL_PILOT:
            unit = "cluster" if study.visits.columns.has_clusters else "subject"
            notes.append(
                f"Studies of {n_visits} visits rest on only {counted(n_clusters, unit)} of the "
                "pilot, so their power is a rough guide."
            )
    if rare := sorted({name for planner in planners.values() for name in planner.rare_names}):
        notes.append(
            f"The pilot has {examples(rare)} in fewer samples than `min_prevalence`, so most "
            "planned studies don't test them."
        )
    if study.depths is None:
        notes.append(
            "The table doesn't hold whole counts, so each sample's least value was taken for one "
            "read. Give counts if you have them."
        )
    return notes


def _pilot_size(study: Study, planner: _Planner) -> PilotSize:
    rows, places, _ = distinct_visits(study.visits)
    gaps = np.diff(study.visits.times[rows])[places[1:] == 1]
    clusters = planner.pilot.clusters
    return PilotSize(
        len(clusters),
        len(np.unique(clusters)),
        int(planner.is_tested.sum()),
        float(np.median(gaps)),
        study.visits.columns.state,
    )
