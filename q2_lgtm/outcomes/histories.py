"""What each prediction may see, and what it should say.

A history is a run of one subject's visits, from its first. A fixed outcome has one for each
subject. With a horizon there is one for each visit. Everything that a model learns or predicts
comes through these rows, so no later sample can reach it.
"""

from dataclasses import dataclass, replace

import biom
import numpy as np
import pandas as pd

from q2_lgtm.results.outcomes.model import LEAST_SUBJECTS, Outcome, OutcomeSettings
from q2_lgtm.study import Columns, InputError, Study, Visits, read_layers
from q2_lgtm.study.errors import counted, examples
from q2_lgtm.study.grouping import places_within

_TIME_ROUNDING = 1e-9  # so that 0.1 + 0.2 reaches a visit at 0.3


@dataclass(frozen=True, eq=False)
class Histories:
    study: Study
    outcome: Outcome
    last_rows: np.ndarray  # (histories,) ascending
    outcome_rows: np.ndarray  # (histories,) where the outcome is recorded, or -1

    def __len__(self) -> int:
        return len(self.last_rows)

    def subset(self, kept: np.ndarray | slice) -> "Histories":
        return replace(self, last_rows=self.last_rows[kept], outcome_rows=self.outcome_rows[kept])

    @property
    def subjects(self) -> np.ndarray:
        return self.study.visits.subjects[self.last_rows]

    @property
    def clusters(self) -> np.ndarray:
        return self.study.visits.clusters[self.last_rows]

    @property
    def times(self) -> np.ndarray:
        return self.study.visits.times[self.last_rows]

    @property
    def is_recorded(self) -> np.ndarray:
        return self.outcome_rows >= 0

    @property
    def outcome_times(self) -> np.ndarray:
        return np.where(self.is_recorded, self.study.visits.times[self.outcome_rows], np.nan)

    @property
    def values(self) -> np.ndarray:
        """The outcome as a number or as its level's position, or NaN."""
        by_visit = outcome_values(self.study.visits, self.outcome)
        return np.where(self.is_recorded, by_visit[self.outcome_rows], np.nan)

    @property
    def targets(self) -> np.ndarray:
        return as_targets(self.values, self.outcome)

    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """Each history's position beside each of its rows."""
        first_rows = np.searchsorted(self.study.visits.subjects, self.subjects)
        owners = np.repeat(np.arange(len(self)), self.last_rows - first_rows + 1)
        return owners, first_rows[owners] + places_within(owners)

    def rows(self) -> np.ndarray:
        """Those of the study that any of the histories has."""
        return np.unique(self.pairs()[1])


def outcome_values(visits: Visits, outcome: Outcome) -> np.ndarray:
    """(visits,) as `Histories.values`. New subjects may lack the column."""
    if outcome.column not in visits.frame:
        return np.full(len(visits), np.nan)
    cells = visits.frame[outcome.column].array
    if not outcome.levels:
        return np.asarray(cells, dtype=float)
    codes = np.append(pd.Index(outcome.levels).get_indexer(cells.categories), -1)[cells.codes]
    return np.where(codes < 0, np.nan, codes)


def as_targets(values: np.ndarray, outcome: Outcome) -> np.ndarray:
    """(values, targets), as `Outcome.n_targets` describes them."""
    if outcome.n_targets == 1:
        return values[:, None]
    return indicators(values, len(outcome.levels))


def indicators(codes: np.ndarray, n_levels: int) -> np.ndarray:
    """(codes, levels) of 0 and 1, and NaN where the code is."""
    return np.where(np.isnan(codes)[:, None], np.nan, codes[:, None] == np.arange(n_levels))


def histories_of(study: Study, outcome: Outcome) -> Histories:
    """All that the study has, whether or not their outcome is recorded."""
    visits, until = study.visits, np.inf if outcome.until is None else outcome.until
    rows = np.flatnonzero(visits.times <= until)
    if not len(rows):
        raise InputError(
            f"`until` is {until:g}, and the earliest sample has {visits.columns.state!r} "
            f"{visits.times.min():g}. It must be a time on that column's axis."
        )
    values = outcome_values(visits, outcome)
    recorded = np.flatnonzero(~np.isnan(values))
    if outcome.horizon is None:
        _check_fixed(visits, outcome, values)
        rows = rows[np.diff(visits.subjects[rows], append=-1) != 0]
        earliest = np.full(len(rows), -np.inf)
    else:
        least_lead = max(outcome.horizon - _TIME_ROUNDING, _TIME_ROUNDING)
        earliest = visits.times[rows] + least_lead
    return Histories(study, outcome, rows, _first_recorded(visits, recorded, rows, earliest))


def read_histories(
    tables: dict[str, biom.Table],
    metadata: pd.DataFrame,
    columns: Columns,
    settings: OutcomeSettings,
) -> Histories:
    """The histories to learn from. The study's notes say who was left out."""
    name = settings.outcome_column
    if name in (*columns.names, columns.cluster):
        raise InputError(
            f"The outcome {name!r} has another role too. Leave it out of the covariates: with "
            "`horizon`, its past values are used anyway."
        )
    study = read_layers(tables, metadata, replace(columns, covariates=(*columns.covariates, name)))
    visits = study.visits
    levels = tuple(visits.frame[name].cat.categories) if visits.is_categorical(name) else ()
    outcome = Outcome(name, levels, settings.until, settings.horizon)
    if outcome.horizon is not None and visits.is_subject_constant(name):
        raise InputError(
            f"The outcome {name!r} never changes within a subject, so it has no later value to "
            "predict. Leave `horizon` out. To use early samples only, give `until`."
        )
    every = histories_of(study, outcome)
    histories = every.subset(every.is_recorded)
    if levels:
        seen = tuple(levels[int(code)] for code in np.unique(histories.values))
        outcome = replace(outcome, levels=seen or levels)  # with none, the check below fails
    notes = (*study.notes, *notes_on_late_subjects(every), *_notes_on_unrecorded(every))
    histories = replace(histories, study=replace(study, notes=notes), outcome=outcome)
    check_enough(histories)
    return histories


def check_enough(histories: Histories) -> None:
    """The outcome varies, in enough independent units to learn from some and test on others."""
    outcome, values, clusters = histories.outcome, histories.values, histories.clusters
    unit = "cluster" if histories.study.visits.columns.has_clusters else "subject"
    if len(np.unique(values)) < 2:
        raise InputError(
            f"The outcome {outcome.column!r} has {counted(len(np.unique(values)), 'value')} among "
            "the samples that can be used, so there is nothing to predict. Check that column, and "
            "`until` or `horizon` if you gave one."
        )
    sizes = {
        level: len(np.unique(clusters[values == code])) for code, level in enumerate(outcome.levels)
    }
    if small := [f"{level}: {size}" for level, size in sizes.items() if size < LEAST_SUBJECTS]:
        raise InputError(
            f"Each level of the outcome {outcome.column!r} needs at least {LEAST_SUBJECTS} "
            f"{unit}s, and these have fewer: {examples(small)}. Merge small levels, or leave "
            "their cells blank."
        )
    if (n_clusters := len(np.unique(clusters))) < 2 * LEAST_SUBJECTS:
        raise InputError(
            f"The outcome {outcome.column!r} is recorded for {counted(n_clusters, unit)}. Learning "
            f"from some and testing on others needs at least {2 * LEAST_SUBJECTS}."
        )


def notes_on_late_subjects(every: Histories) -> list[str]:
    late = every.study.visits.subject_ids.delete(every.subjects)
    if late.empty:
        return []
    return [
        f"Left out {counted(len(late), 'subject')} with no sample by {every.outcome.until:g}: "
        f"{examples(late)}."
    ]


def _notes_on_unrecorded(every: Histories) -> list[str]:
    blank = np.setdiff1d(every.subjects, every.subjects[every.is_recorded])
    if not len(blank):
        return []
    when = "" if every.outcome.horizon is None else " late enough to predict"
    return [
        f"Left out {counted(len(blank), 'subject')} with no value of {every.outcome.column!r}"
        f"{when}: {examples(every.study.visits.subject_ids[blank])}."
    ]


def _first_recorded(
    visits: Visits, recorded: np.ndarray, rows: np.ndarray, earliest: np.ndarray
) -> np.ndarray:
    """For each row, its subject's first `recorded` row at or after a time, or -1."""
    wanted = pd.DataFrame({"subject": visits.subjects[rows], "time": earliest})
    offered = pd.DataFrame({"subject": visits.subjects, "time": visits.times}).iloc[recorded]
    wanted = wanted.sort_values("time")
    offered = offered.assign(row=recorded).sort_values("time")
    found = pd.merge_asof(wanted, offered, on="time", by="subject", direction="forward")
    return found["row"].set_axis(wanted.index).sort_index().fillna(-1).to_numpy(np.intp)


def _check_fixed(visits: Visits, outcome: Outcome, values: np.ndarray) -> None:
    n_values = pd.Series(values).groupby(visits.subjects).nunique()
    if len(changing := visits.subject_ids[n_values > 1]):
        raise InputError(
            f"The outcome {outcome.column!r} changes over time for "
            f"{counted(len(changing), 'subject')}: {examples(changing)}. If that is a mistake, "
            "correct it. To predict a later value of a column that changes, fit with `horizon`: "
            "0 is the next visit."
        )
