"""The study's time axis, from numbers, dates or visit labels, and times on it."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from q2_lgtm.study.columns import Columns
from q2_lgtm.study.dates import ISO, as_dates, date_style, days_since
from q2_lgtm.study.errors import InputError, counted, examples
from q2_lgtm.study.numbers import as_numbers, is_numeric, without_terms
from q2_lgtm.study.visit_labels import (
    label_template,
    numbers_in_labels,
    ordered_times,
    times_of_labels,
)

OWN_START = "each subject's first sample"
# Of the longest follow-up. If subjects start this close together, the calendar and each one's own
# clock give nearly the same curves. The earliest and latest tenth of subjects don't count.
_MOST_STAGGER = 0.1
_IF_LABELS = (
    "For visit labels, list them from first to last under `state_order`, each as `label` or "
    "`label::time`. Leave blank the cells that have no time."
)


@dataclass(frozen=True)
class Clock:
    """How a study's cells became times. A model keeps it, to read new metadata the same way."""

    first_day: str | None = None  # where times came as dates, the earliest
    date_style: str = ISO
    label_template: str | None = None  # where they came as labels such as `Day 6`
    starts: dict[str, float] = field(default_factory=dict)  # by subject, where each has its own 0


def read_clock(column: pd.Series, columns: Columns, notes: list[str]) -> Clock:
    """The clock of the time column, without subjects' own starts."""
    column, name = without_terms(column, []).dropna(), columns.state
    if columns.state_order:
        if "::" not in columns.state_order[0]:
            steps = [f"{label} = {i:g}" for label, i in ordered_times(columns.state_order).items()]
            notes.append(
                f"Read the labels in column {name!r} as evenly spaced times: {examples(steps)}. If "
                "they are not, give each its time in `state_order`, as `label::time`."
            )
        return Clock()
    if style := date_style(column):
        first_day = as_dates(column, style).min().date().isoformat()
        written = "" if style == ISO else f" ({style})"
        origin = OWN_START if columns.time_origin == "subject" else first_day
        notes.append(f"Read the dates in column {name!r}{written} as days since {origin}.")
        return Clock(first_day, style)
    if not is_numeric(column) and (template := label_template(column)):
        labels = column.drop_duplicates()
        pairs = sorted(zip(numbers_in_labels(labels, template), labels, strict=True))
        notes.append(
            f"Read the labels in column {name!r} as their numbers: "
            f"{examples(f'{label} = {number:g}' for number, label in pairs)}. If those are not "
            "the times, give each label its time in `state_order`, as `label::time`."
        )
        return Clock(label_template=template)
    return Clock()


def as_times(column: pd.Series, columns: Columns, clock: Clock, notes: list[str]) -> np.ndarray:
    """The time column or an event column, from the study's one origin. Blanks are NaN."""
    if columns.state_order:
        return times_of_labels(column, columns.state_order, notes)
    column = without_terms(column, notes)
    if clock.first_day is not None:
        return days_since(clock.first_day, as_dates(column, clock.date_style)).to_numpy()
    if clock.label_template is not None:
        column = numbers_in_labels(column, clock.label_template)
    return as_numbers(column, notes, _IF_LABELS)


def own_starts(
    times: pd.Series, subjects: pd.Series, known: dict[str, float], notes: list[str]
) -> dict[str, float]:
    """The time of each subject's first sample. The `known` subjects of a model keep theirs."""
    starts = times.groupby(subjects, observed=True).min().dropna().to_dict()
    if known and (new := [subject for subject in starts if subject not in known]):
        notes.append(
            f"For {counted(len(new), 'subject')} that the model never saw, time runs from the "
            f"earliest sample given here: {examples(new)}."
        )
    return starts | known


def check_common_start(days: pd.Series, subjects: np.ndarray, first_day: str) -> None:
    """Dates are a fair time axis only if the calendar and each subject's own clock agree."""
    series = days.groupby(subjects)
    starts = series.min()
    early, late = starts.quantile([0.1, 0.9])
    if late - early > _MOST_STAGGER * (series.max() - starts).max():
        last = (pd.Timestamp(first_day) + pd.Timedelta(days=starts.max())).date()
        raise InputError(
            f"Column {days.name!r} holds dates, and subjects' first samples run from {first_day} "
            f"to {last}, so time could mean the calendar or each subject's own clock. Set "
            "`time_origin` to `subject` for days since each one's first sample, or to `study` for "
            "the calendar. For days since birth or treatment, add a numeric column."
        )
