"""Clusters that the user did not name, such as cages, found in the metadata's unused columns.

Where whole cages get a treatment and cage mates are alike, tests that count animals reject far
too often. Each unused column that divides every arm into groups gets a nested analysis of variance
of the subjects' mean responses.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from q2_lgtm.study import InputError, Study, Visits
from q2_lgtm.study.grouping import centred, means
from q2_lgtm.study.limits import MAX_LEVELS_WITH_CURVES
from q2_lgtm.study.numbers import without_terms

# Groups are plainly alike if they pass this level, divided among all the groupings searched, and
# have this intraclass correlation: in a large cohort almost any grouping is significant.
_LEVEL, _LEAST_CORRELATION = 0.01, 0.1
_MOST_FEATURES = 100  # the most abundant
_N_PERIODS = 8  # of time, whose means are removed: subjects sampled at one age are alike for that


@dataclass(frozen=True, eq=False)
class _Grouping:
    """The groups that an unused column makes within the arms of a covariate."""

    column: str
    covariate: str
    subjects: np.ndarray  # those with a value in both
    groups: np.ndarray  # a code for each of them
    fixed_effects: np.ndarray  # (subjects, effects): the arms, and labels that several arms share


class _Likeness(NamedTuple):
    p_value: float
    correlation: float


def check_clusters(study: Study, metadata: pd.DataFrame) -> None:
    """Refuses a study with no `cluster_column` whose first layer shows clusters."""
    layer = study.layers[0]
    visits = study.visits if layer.assayed.all() else study.visits.subset(layer.assayed)
    if groupings := _groupings(visits, metadata):
        largest = np.argsort(-np.ravel(layer.values.sum(axis=0)), kind="stable")[:_MOST_FEATURES]
        # Fourth roots keep one or two dominant features from being the whole test.
        roots = layer.values[:, largest][layer.assayed].toarray() ** 0.25
        _refuse_alike(groupings, visits, roots)


def check_clusters_in(responses: np.ndarray, visits: Visits, metadata: pd.DataFrame) -> None:
    """As `check_clusters`, for (samples, responses) in any units, with NaN for blanks."""
    if groupings := _groupings(visits, metadata):
        ranks = pd.DataFrame(responses).rank(pct=True).to_numpy()
        _refuse_alike(groupings, visits, ranks)


def _groupings(visits: Visits, metadata: pd.DataFrame) -> list[_Grouping]:
    columns = visits.columns
    arms = dict(_arms(visits)) if columns.cluster is None else {}
    if not arms:
        return []
    unused = metadata.loc[visits.sample_ids].drop(columns=columns.names)
    # Columns that make the same groups are one test: `cage`, `arm_and_sex` and `sex` may all be.
    same: dict[tuple[str, bytes], dict[str, np.ndarray]] = defaultdict(dict)
    for name, labels in _subject_labels(unused, visits.subjects):
        for covariate, arm in arms.items():
            groups = _combined(arm, labels)
            if _divides_every_arm(groups, arm):
                same[covariate, groups.tobytes()][name] = labels
    found = (_grouping(covariate, arms[covariate], own) for (covariate, _), own in same.items())
    return [grouping for grouping in found if grouping is not None]


def _arms(visits: Visits) -> Iterator[tuple[str, np.ndarray]]:
    """For each covariate and event, a code per subject for what it was given, or -1.

    Where a covariate changes, subjects with the same first value and set of values are an arm.
    """
    first_rows = np.flatnonzero(np.diff(visits.subjects, prepend=-1))
    for name in (*visits.columns.covariates, *visits.columns.events):
        is_event = name in visits.columns.events
        codes, levels = pd.factorize(visits.frame[name], use_na_sentinel=not is_event)
        if len(levels) > MAX_LEVELS_WITH_CURVES:
            continue
        is_known = (codes >= 0) & ~visits.stray_cells(name)
        ever = np.bitwise_or.reduceat(is_known << np.maximum(codes, 0), first_rows)
        is_changing = (ever & (ever - 1)) > 0
        arm = _combined(np.where(ever > 0, ever, -1), (codes[first_rows] + 1) * is_changing)
        if arm.max() > 0:
            yield name, arm


def _subject_labels(unused: pd.DataFrame, subjects: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """A code per subject, or -1, for each column in which most subjects have just one value."""
    first_rows = np.flatnonzero(np.diff(subjects, prepend=-1))
    for name in sorted(unused):
        codes, values = pd.factorize(unused[name].to_numpy())
        if not 2 <= len(values) <= len(first_rows):
            continue
        is_blank = np.append(without_terms(pd.Series(values), []).isna(), True)[codes]
        highest = np.maximum.reduceat(np.where(is_blank, -1, codes), first_rows)
        lowest = np.minimum.reduceat(np.where(is_blank, len(values), codes), first_rows)
        if (highest == lowest).mean() > 0.5:
            yield name, np.where(highest == lowest, highest, -1)


def _combined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A code for each pair of codes, in order of appearance, or -1 where either is."""
    is_known, codes = (first >= 0) & (second >= 0), np.full(len(first), -1)
    codes[is_known] = pd.factorize((first * (second.max() + 1) + second)[is_known])[0]
    return codes


def _divides_every_arm(groups: np.ndarray, arm: np.ndarray) -> bool:
    """Whether each arm has two groups of several subjects. Arms too small for that don't count."""
    _, members, sizes = np.unique(groups, return_index=True, return_counts=True)
    members = members[(sizes > 1) & (groups[members] >= 0)]
    is_large = np.bincount(arm[arm >= 0]) >= 4
    n_groups = np.bincount(arm[members], minlength=len(is_large))
    return bool(is_large.sum() > 1 and (n_groups[is_large] >= 2).all())


def _grouping(covariate: str, arm: np.ndarray, columns: dict[str, np.ndarray]) -> _Grouping | None:
    """A label in several arms, such as a sex or a site, is a factor whose own effect is no fault.
    Only what its groups differ by beyond that counts, as with cages numbered from 1 in each arm."""
    name = max(columns, key=lambda name: len(np.unique(columns[name])))
    groups = _combined(arm, columns[name])
    subjects = np.flatnonzero(groups >= 0)
    if len(np.unique(columns[name][subjects])) <= 2:  # two clusters would leave no test
        return None
    effects = [arm[subjects, None] == np.unique(arm[subjects])]
    for labels in columns.values():
        pairs = np.unique(np.column_stack([labels, arm])[subjects], axis=0)
        shared = np.flatnonzero(np.bincount(pairs[:, 0]) > 1)
        if len(shared) > MAX_LEVELS_WITH_CURVES:  # matched sets, such as twins in two arms
            return None
        effects.append(labels[subjects, None] == shared)
    return _Grouping(name, covariate, subjects, groups[subjects], np.hstack(effects))


def _refuse_alike(groupings: list[_Grouping], visits: Visits, responses: np.ndarray) -> None:
    n_subjects = len(visits.subject_ids)
    edges = np.quantile(visits.times, np.arange(1, _N_PERIODS) / _N_PERIODS)
    periods = np.searchsorted(edges, visits.times)
    subject_means = means(centred(responses, periods), visits.subjects, n_subjects)
    covariates = _covariate_means(visits)
    found = [(_likeness(g, np.nan_to_num(subject_means), covariates), g) for g in groupings]
    plain = [
        (likeness, grouping)
        for likeness, grouping in found
        if likeness.p_value < _LEVEL / len(found) and likeness.correlation >= _LEAST_CORRELATION
    ]
    if plain:
        raise InputError(_refusal(*min(plain, key=lambda pair: pair[0]), visits))


def _covariate_means(visits: Visits) -> np.ndarray:
    """(subjects, columns). Groups that a modelled covariate accounts for are no fault."""
    columns = [np.ones((len(visits), 1))]
    for name in visits.columns.covariates:
        values = visits.frame[name]
        if not visits.is_categorical(name):
            columns.append(((values - values.mean()) / values.std()).to_numpy()[:, None])
        elif (n_levels := len(values.cat.categories)) <= MAX_LEVELS_WITH_CURVES:
            is_level = values.array.codes[:, None] == np.arange(n_levels)
            columns.append(np.where(values.isna().to_numpy()[:, None], np.nan, is_level))
    return np.nan_to_num(means(np.hstack(columns), visits.subjects, len(visits.subject_ids)))


def _likeness(grouping: _Grouping, responses: np.ndarray, covariates: np.ndarray) -> _Likeness:
    """The F test of the groups, summed over (subjects, responses), and their intraclass
    correlation. Box's correction counts correlated responses as fewer."""
    responses, groups = responses[grouping.subjects], grouping.groups
    fixed = np.hstack([grouping.fixed_effects, covariates[grouping.subjects]])
    total, total_df = _residuals(responses, fixed)
    within, within_df = _residuals(centred(responses, groups), centred(fixed, groups))
    within_df -= groups.max() + 1
    between_df, total_squares, within_squares = (
        total_df - within_df,
        *map(_squares, (total, within)),
    )
    if min(between_df, within_df) < 1 or total_squares < 1e-12:
        return _Likeness(1, 0)
    between_squares = total_squares - within_squares
    ratio = (between_squares / between_df) / max(within_squares / within_df, 1e-12)
    n_dimensions = total_squares**2 / _squares(total.T @ total)
    p_value = fdtrc(n_dimensions * between_df, n_dimensions * within_df, ratio)
    return _Likeness(p_value, (ratio - 1) / (ratio - 1 + len(groups) / (groups.max() + 1)))


def _residuals(responses: np.ndarray, design: np.ndarray) -> tuple[np.ndarray, int]:
    """Of least squares, with their degrees of freedom."""
    directions, lengths, _ = np.linalg.svd(design, full_matrices=False)
    basis = directions[:, lengths > 1e-8]  # the design's columns are of order 1
    return responses - basis @ (basis.T @ responses), len(design) - basis.shape[1]


def _squares(values: np.ndarray) -> float:
    return float(np.square(values).sum())


def _refusal(likeness: _Likeness, grouping: _Grouping, visits: Visits) -> str:
    column, covariate, subject = grouping.column, grouping.covariate, visits.columns.individual_id
    return (
        f"Subjects that share a value of {column!r} are plainly alike: its "
        f"{grouping.groups.max() + 1} groups within the levels of {covariate!r} hold "
        f"{likeness.correlation:.0%} of the variation between subjects. If they are cages, "
        f"litters, families or the like, counting each subject makes {covariate!r} significant "
        "when it does nothing. Choose one:\n"
        f"- make the groups the unit: --p-cluster-column {column} (cluster_column={column!r})\n"
        f"- say that subjects are independent: --p-cluster-column {subject} "
        f"(cluster_column={subject!r})"
    )
