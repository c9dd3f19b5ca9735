"""Who was sampled, when, and under which covariates."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from q2_lgtm.study.clusters import read_clusters
from q2_lgtm.study.columns import Columns, check_columns
from q2_lgtm.study.covariates import (
    as_covariate,
    as_fitted_covariate,
    as_subjects,
    check_filled,
    with_subjects_values,
)
from q2_lgtm.study.errors import InputError, counted, examples
from q2_lgtm.study.labels import as_labels, distinct_labels, matched_labels
from q2_lgtm.study.sample_ids import metadata_rows
from q2_lgtm.study.strays import stray_cells
from q2_lgtm.study.times import as_times, check_common_start, first_date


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
    time_origin: str | None = None  # where times came as dates, the day that is time 0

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


def read_visits(metadata: pd.DataFrame, columns: Columns, sample_ids: pd.Index) -> Visits:
    """The metadata of these samples. Other rows and columns are ignored."""
    rows = _rows(metadata, columns, sample_ids)
    notes: list[str] = []
    origin = first_date(rows[columns.state])
    cells = _times(rows, columns, origin, notes)
    cells[columns.individual_id] = distinct_labels(as_subjects(rows[columns.individual_id]))
    for name in columns.covariates:
        column = pd.Series(as_covariate(rows[name], name in columns.categorical, notes), name=name)
        subjects = cells[columns.individual_id].codes
        cells[name] = with_subjects_values(column, subjects, cells[columns.state], notes)
    if columns.has_clusters:
        subjects = pd.Series(cells[columns.individual_id], rows.index)
        cells[str(columns.cluster)] = read_clusters(metadata, columns, subjects)
    if origin is not None:
        notes.append(f"Read the dates in column {columns.state!r} as days since {origin}.")
    visits = Visits(_in_order(cells, rows.index, columns), columns, tuple(notes), origin)
    _check_longitudinal(visits)
    _check_baseline(visits)
    if origin is not None:
        check_common_start(visits.frame[columns.state], visits.subjects, origin)
    return replace(visits, notes=(*notes, *_notes_on_strays(visits)))


def read_new_visits(
    metadata: pd.DataFrame, fitted: Visits, sample_ids: pd.Index | None = None
) -> Visits:
    """Metadata for a fitted model: times keep their origin, and covariates their kinds and levels.

    Subjects may be new. Find them with `fitted.subject_ids.get_indexer(new.subject_ids)`.
    """
    columns, origin = fitted.columns, fitted.time_origin
    rows = _rows(metadata, columns, metadata.index if sample_ids is None else sample_ids)
    notes: list[str] = []
    cells = _times(rows, columns, origin, notes)
    subjects = as_subjects(rows[columns.individual_id])
    cells[columns.individual_id] = as_labels(matched_labels(subjects, fitted.subject_ids))
    for name in columns.covariates:
        cells[name] = as_fitted_covariate(rows[name], fitted.frame[name], notes)
        if pd.isna(cells[name]).any() and fitted.is_subject_constant(name):
            known = fitted.frame[name].groupby(fitted.subjects).last(skipna=False)
            own = known.set_axis(fitted.subject_ids).reindex(cells[columns.individual_id]).values
            cells[name] = pd.Series(cells[name]).fillna(pd.Series(own)).values
    return Visits(_in_order(cells, rows.index, columns), columns, tuple(notes), origin)


def _rows(metadata: pd.DataFrame, columns: Columns, sample_ids: pd.Index) -> pd.DataFrame:
    check_columns(metadata, columns)
    return metadata[columns.names].iloc[metadata_rows(metadata, sample_ids.sort_values())]


def _times(
    rows: pd.DataFrame, columns: Columns, origin: str | None, notes: list[str]
) -> dict[str, Any]:
    times = {name: as_times(rows[name], origin, notes) for name in (columns.state, *columns.events)}
    check_filled(pd.Series(times[columns.state], index=rows.index, name=columns.state))
    return times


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
            "column that says whom each sample came from."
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
