"""Who was sampled, when, and under which covariates."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from q2_lgtm.study.clusters import read_clusters
from q2_lgtm.study.columns import Columns, check_columns
from q2_lgtm.study.covariates import (
    as_covariate,
    as_fitted_covariate,
    as_ids,
    check_filled,
    with_subjects_values,
    without_na,
)
from q2_lgtm.study.errors import InputError, counted, examples
from q2_lgtm.study.labels import as_labels, distinct_labels, matched_labels
from q2_lgtm.study.left_out import check_few_lost, filled_rows, losses_by_group
from q2_lgtm.study.sample_ids import metadata_rows
from q2_lgtm.study.strays import stray_cells
from q2_lgtm.study.times import (
    OWN_START,
    Clock,
    as_times,
    check_common_start,
    own_starts,
    read_clock,
)


@dataclass(frozen=True, eq=False)
class Visits:
    """A row per sample, sorted by subject, time and sample ID.

    In `frame` the subject, the cluster and the categorical covariates have the category dtype,
    with text labels. Time, numeric covariates and event times are floats. Only covariates and event
    times may be missing. New visits for a fitted model have no cluster.
    """

    frame: pd.DataFrame
    columns: Columns
    notes: tuple[str, ...] = ()
    time_origin: str | None = None  # where times came as dates, what day 0 is: a date, or words
    clock: Clock = field(default_factory=Clock)

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def sample_ids(self) -> pd.Index:
        return self.frame.index

    @property
    def times(self) -> np.ndarray:
        return self.frame[self.columns.state].to_numpy()

    @property
    def subject_ids(self) -> pd.Index:
        return self.frame[self.columns.individual_id].array.categories

    @property
    def subjects(self) -> np.ndarray:
        """Each sample's position in `subject_ids`."""
        return self.frame[self.columns.individual_id].array.codes.astype(np.intp)

    @property
    def clusters(self) -> np.ndarray:
        """A code for each sample's independent unit: its cluster, or else its subject."""
        if self.columns.cluster not in self.frame:
            return self.subjects
        return self.frame[self.columns.cluster].array.codes.astype(np.intp)

    def is_categorical(self, column: str) -> bool:
        return isinstance(self.frame[column].dtype, pd.CategoricalDtype)

    def is_subject_constant(self, column: str) -> bool:
        """Whether no subject has two different values."""
        return bool(self.frame[column].groupby(self.subjects).nunique().max() <= 1)

    def stray_cells(self, column: str) -> np.ndarray:
        """A mask of the few samples that disagree with their subject's usual value. It is all
        False unless the column differs mostly between subjects, and the other samples are then
        constant within each subject."""
        return stray_cells(self.frame[column], self.subjects)

    def subset(self, rows: np.ndarray) -> "Visits":
        """The rows of a mask or of ascending positions, with only their subjects and levels."""
        frame = self.frame.iloc[rows].copy()
        for column in frame.select_dtypes("category"):
            frame[column] = frame[column].cat.remove_unused_categories()
        return replace(self, frame=frame)


def read_visits(
    metadata: pd.DataFrame, columns: Columns, sample_ids: pd.Index, empty_ids: Collection[str] = ()
) -> Visits:
    """The metadata of those of these samples that have a subject and a time.

    Other rows and columns are ignored. The samples that a table held but had `empty_ids` count
    among the losses, and a subject's own clock may start at one.
    """
    notes: list[str] = []
    rows = _rows(metadata, columns, sample_ids.union(list(empty_ids)))
    ids = as_ids(rows[columns.individual_id])
    is_named = filled_rows(ids, notes)
    rows, subjects = rows[is_named], distinct_labels(ids[is_named])
    clock = read_clock(rows[columns.state], columns, notes)
    times, clock = _times(rows, subjects, columns, clock, notes)
    is_lost = ~rows.index.to_series().isin(sample_ids) | ~filled_rows(times[columns.state], notes)
    check_few_lost(is_lost, f"have no time in {columns.state!r}, or are empty")
    notes += losses_by_group(is_lost, rows, columns.covariates)

    rows, subjects = rows[~is_lost], subjects[~is_lost].remove_unused_categories()
    cells: dict[str, Any] = {name: times[name].to_numpy()[~is_lost] for name in times}
    cells[columns.individual_id] = subjects
    for name in columns.covariates:
        column = without_na(rows[name], subjects.codes, cells[columns.state], notes)
        column = pd.Series(as_covariate(column, name in columns.categorical, notes), name=name)
        cells[name] = with_subjects_values(column, subjects.codes, cells[columns.state], notes)
    if columns.has_clusters:
        clusters = read_clusters(metadata, columns, pd.Series(subjects, rows.index))
        cells[str(columns.cluster)] = clusters
    origin = OWN_START if clock.first_day and clock.starts else clock.first_day
    visits = Visits(_in_order(cells, rows.index, columns), columns, tuple(notes), origin, clock)
    _check_longitudinal(visits)
    _check_baseline(visits)
    if clock.first_day is not None and columns.time_origin is None:
        check_common_start(visits.frame[columns.state], visits.subjects, clock.first_day)
    return replace(visits, notes=(*notes, *_notes_on_strays(visits)))


def read_new_visits(
    metadata: pd.DataFrame, fitted: Visits, sample_ids: pd.Index | None = None
) -> Visits:
    """Metadata for a fitted model: times keep their clock, and covariates their kinds and levels.

    Of `sample_ids`, those with no subject or time are left out. Without them, every row is read
    and must have both. Subjects may be new: see `fitted.subject_ids.get_indexer(new.subject_ids)`.
    """
    columns = fitted.columns
    rows = _rows(metadata, columns, metadata.index if sample_ids is None else sample_ids)
    notes: list[str] = []
    ids = as_ids(rows[columns.individual_id])
    if sample_ids is None:
        check_filled(ids)
    is_named = filled_rows(ids, notes)
    rows, subjects = rows[is_named], as_labels(matched_labels(ids[is_named], fitted.subject_ids))
    times, clock = _times(rows, subjects, columns, fitted.clock, notes)
    if sample_ids is None:
        check_filled(times[columns.state])
    is_timed = filled_rows(times[columns.state], notes)
    check_few_lost(pd.Series(~is_timed, rows.index), f"have no time in {columns.state!r}")

    rows = rows[is_timed]
    cells: dict[str, Any] = {name: times[name].to_numpy()[is_timed] for name in times}
    cells[columns.individual_id] = subjects[is_timed].remove_unused_categories()
    for name in columns.covariates:
        cells[name] = as_fitted_covariate(rows[name], fitted.frame[name], notes)
        if pd.isna(cells[name]).any() and fitted.is_subject_constant(name):
            known = fitted.frame[name].groupby(fitted.subjects).last(skipna=False)
            own = known.set_axis(fitted.subject_ids).reindex(cells[columns.individual_id]).values
            cells[name] = pd.Series(cells[name]).fillna(pd.Series(own)).values
    frame = _in_order(cells, rows.index, columns)
    return Visits(frame, columns, tuple(notes), fitted.time_origin, clock)


def _rows(metadata: pd.DataFrame, columns: Columns, sample_ids: pd.Index) -> pd.DataFrame:
    check_columns(metadata, columns)
    return metadata[columns.names].iloc[metadata_rows(metadata, sample_ids.sort_values())]


def _times(
    rows: pd.DataFrame, subjects: pd.Categorical, columns: Columns, clock: Clock, notes: list[str]
) -> tuple[pd.DataFrame, Clock]:
    """The time and event columns on the study's axis, and the clock with any subjects' starts."""
    names = (columns.state, *columns.events)
    times = pd.DataFrame({n: as_times(rows[n], columns, clock, notes) for n in names}, rows.index)
    if columns.time_origin != "subject":
        return times, clock
    owners = pd.Series(subjects, rows.index, dtype=object)
    starts = own_starts(times[columns.state], owners, clock.starts, notes)
    return times.sub(owners.map(starts), axis=0), replace(clock, starts=starts)


def _in_order(cells: dict[str, Any], sorted_ids: pd.Index, columns: Columns) -> pd.DataFrame:
    order = np.lexsort((cells[columns.state], cells[columns.individual_id].codes))
    ordered = {name: values[order] for name, values in cells.items()}
    return pd.DataFrame(ordered, index=sorted_ids[order].rename(None))


def _check_longitudinal(visits: Visits) -> None:
    columns = visits.columns
    if len(visits.subject_ids) == len(visits):
        raise InputError(
            f"Column {columns.individual_id!r} has a different value for every sample "
            f"({examples(visits.subject_ids, 3)}), so no subject is followed over time. Name the "
            f"column that says whom each sample came from. {' '.join(visits.notes)}".strip()
        )
    if np.ptp(visits.times) == 0:
        raise InputError(
            f"Column {columns.state!r} is the same for every sample, so nothing is followed over "
            "time. Name the column that has each sample's time."
        )


def _check_baseline(visits: Visits) -> None:
    until, first, last = visits.columns.baseline_until, visits.times.min(), visits.times.max()
    if until is not None and not first <= until < last:
        raise InputError(
            f"`baseline_until` is {until:g}, which leaves no sample "
            f"{'in' if until < first else 'after'} the baseline: the times in "
            f"{visits.columns.state!r} run from {first:g} to {last:g}. Give the last time before "
            "treatment, on that axis."
        )


def _notes_on_strays(visits: Visits) -> list[str]:
    return [
        f"Column {name!r} is fixed for each subject but for {counted(strays.sum(), 'sample')}: "
        f"{examples(visits.sample_ids[strays], 10)}. If these are mistakes, correct them. They "
        "keep their values, and a test between subjects leaves them out."
        for name in visits.columns.covariates
        if (strays := visits.stray_cells(name)).any()
    ]
