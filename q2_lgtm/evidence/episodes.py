"""The episodes of a covariate that comes and goes, and events: whom they befell, and when.

| The column | An episode |
| --- | --- |
| is an event | starts at the event |
| returns to its baseline level, or a dose to 0 | is each run of other values |
| runs through three phases or more | starts with the second, and after each phase of calm |

A column that flickers, or switches once, has none.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import cycle, islice, pairwise

import numpy as np
import pandas as pd
from scipy.signal import find_peaks

from q2_lgtm.study import Visits

_MOST_BASELINE_SAMPLES = 12  # the latest; more add work and little precision
_LEAST_BREAK = 3  # samples between episodes: with fewer, one's end is the next one's baseline
_MOST_PARTNERS = 10  # tried for a control, before it is left out
_CALM = 0.25  # a phase of calm dips by this share of the range of the phases' distances

# From the rows of a series and those of its baseline, each row's distance from that.
Distance = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Course:
    """One subject's samples around an episode, as positions in the study."""

    baseline: np.ndarray
    later: np.ndarray
    onset: float


@dataclass(frozen=True, eq=False)
class Episode:
    covariate: str
    level: str
    number: int
    exposed: list[Course]
    controls: list[Course]  # subjects who never had it, each over the times of an exposed one
    labels: np.ndarray | None  # (samples,) each one's level; None for an event
    is_phase: bool = False  # whether the column never says that the episode is over
    is_planned: bool = True  # whether all exposed subjects have as many episodes


def episodes_of(
    visits: Visits,
    name: str,
    series: list[np.ndarray],
    references: Mapping[str, int],
    distance: Distance,
) -> list[Episode]:
    """`series` has each subject's rows. `distance` is asked only to find phases of calm."""
    if name in visits.columns.events:
        return _event(visits, name, series)
    if visits.is_subject_constant(name):
        return []
    codes, levels = _states(visits.frame[name])
    series = [kept for rows in series if len(kept := rows[codes[rows] >= 0])]
    starts = Counter(codes[rows[0]] for rows in series)
    commonest, n_starting = starts.most_common(1)[0]
    resting = references.get(name, 0)
    if 2 * starts[resting] < n_starting:  # a reference for contrasts need not be a baseline
        resting = commonest
    unexposed = [rows for rows in series if (codes[rows] == resting).all()]
    leaving = [rows for rows in series if len(_onsets(codes[rows] == resting))]
    if not leaving:
        return []
    is_resting = codes == resting
    n_returning = sum(is_resting[rows[_onsets(is_resting[rows])[0] :]].any() for rows in leaving)
    is_phase = 2 * n_returning <= len(leaving)
    if is_phase:
        found = _phases(leaving, codes, is_resting, distance)
    else:
        found = _runs(leaving, is_resting)

    courses: dict[tuple[int, int], list[Course]] = defaultdict(list)
    for of_subject in found:
        seen: Counter[int] = Counter()
        for baseline, later in of_subject:
            seen[code := codes[later[0]]] += 1
            if course := _course(baseline, later, visits.times[later[0]], visits.times):
                courses[code, seen[code]].append(course)
    is_planned = is_phase or len({len(of_subject) for of_subject in found}) == 1
    episodes = [
        Episode(
            name,
            levels[code],
            number,
            _aligned(exposed, visits.times),
            [],
            levels[codes],
            is_phase,
            is_planned,
        )
        for (code, number), exposed in courses.items()
        if 2 * len(exposed) >= len(courses.get((code, 1), ()))  # a second one must be typical
    ]
    episodes.sort(key=lambda episode: np.median([course.onset for course in episode.exposed]))
    return [_with_controls(episode, unexposed, visits.times) for episode in episodes]


def _event(visits: Visits, name: str, series: list[np.ndarray]) -> list[Episode]:
    times, events = visits.times, visits.frame[name].to_numpy()
    exposed, unexposed = [], []
    for rows in series:
        is_after = times[rows] >= events[rows]
        if not is_after.any():
            unexposed.append(rows)
        elif course := _course(rows[~is_after], rows[is_after], events[rows[is_after][0]], times):
            exposed.append(course)
    episode = Episode(name, "", 1, exposed, [], None)
    return [_with_controls(episode, unexposed, times)] if exposed else []


def _states(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's code, -1 if blank, and the codes' labels. A quantity is at 0, or given."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.codes.to_numpy(), column.cat.categories.to_numpy(object)
    return np.where(column.isna(), -1, column != 0), np.array(["0", ""], object)


def _onsets(is_resting: np.ndarray) -> np.ndarray:
    return np.flatnonzero(is_resting[:-1] & ~is_resting[1:]) + 1


def _runs(series: list[np.ndarray], is_resting: np.ndarray) -> list[list[tuple]]:
    """Each subject's (baseline, later) rows around each run, or nothing if the column flickers."""
    found, breaks = [], []
    for rows in series:
        resting = is_resting[rows]
        found.append(list(_stretches(rows, _onsets(resting), resting)))
        breaks += [resting[start:end].sum() for start, end in pairwise(_onsets(resting))]
    flickers = 2 * np.less(breaks, _LEAST_BREAK).sum() > len(series)
    return [] if flickers else found


def _phases(
    series: list[np.ndarray], codes: np.ndarray, is_resting: np.ndarray, distance: Distance
) -> list[list[tuple]]:
    """As `_runs`. Labels don't say which phases are treatments, so the community has to."""
    by_order = defaultdict(list)
    for rows in series:
        order = codes[rows][np.diff(codes[rows], prepend=-1) != 0]
        if is_resting[rows[0]] and len(set(order)) == len(order) >= 3:
            by_order[order[1]].append(rows)
    if 2 * sum(map(len, by_order.values())) <= len(series):
        return []
    found = []
    for arm in by_order.values():
        places = np.concatenate([np.arange(len(rows)) for rows in arm])
        distances = np.concatenate([distance(rows, rows[is_resting[rows]]) for rows in arm])
        phases = pd.DataFrame({"place": places, "distance": distances})
        phases = phases.groupby(codes[np.concatenate(arm)]).mean().sort_values("place")
        heights = phases["distance"].to_numpy()
        calm = phases.index[find_peaks(-heights, prominence=_CALM * np.ptp(heights))[0]]
        for rows in arm:
            resting = is_resting[rows] | np.isin(codes[rows], calm)
            found.append(list(_stretches(rows, _onsets(resting), resting)))
    return found


def _stretches(rows: np.ndarray, onsets: np.ndarray, is_resting: np.ndarray) -> Iterator[tuple]:
    """After an earlier episode, the baseline is the later half of the break."""
    for start, end in pairwise([*onsets, len(rows)]):
        earlier = np.flatnonzero(~is_resting[:start])
        first = (earlier[-1] + 1 + start) // 2 if len(earlier) else 0
        yield rows[first:start], rows[start:end]


def _course(
    baseline: np.ndarray, later: np.ndarray, onset: float, times: np.ndarray
) -> Course | None:
    baseline = baseline[times[baseline] < onset][-_MOST_BASELINE_SAMPLES:]
    return Course(baseline, later, onset) if len(baseline) and len(later) else None


def _aligned(courses: list[Course], times: np.ndarray) -> list[Course]:
    """On a shared schedule, a subject who missed the first day didn't start later."""
    first = min(course.onset for course in courses)
    is_typical = 2 * sum(course.onset == first for course in courses) >= len(courses)
    if not is_typical or any(times[course.baseline[-1]] >= first for course in courses):
        return courses
    return [replace(course, onset=first) for course in courses]


def _with_controls(episode: Episode, unexposed: list[np.ndarray], times: np.ndarray) -> Episode:
    """Each unexposed subject gets the times of the next exposed one that its samples span."""
    controls, partners = [], cycle(episode.exposed)
    for rows in unexposed:
        for partner in islice(partners, _MOST_PARTNERS):
            kept = rows[times[rows] <= times[partner.later[-1]]]
            is_after = times[kept] >= partner.onset
            baseline = kept[~is_after][-len(partner.baseline) :]
            if course := _course(baseline, kept[is_after], partner.onset, times):
                controls.append(course)
                break
    return replace(episode, controls=controls)
