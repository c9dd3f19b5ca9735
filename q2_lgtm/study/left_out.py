"""Samples that a study can't use: controls with no subject or time, and empty samples."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from q2_lgtm.study.errors import InputError, counted, examples
from q2_lgtm.study.labels import as_labels

_MOST_LOST = 0.2  # beyond this share, a column or a table is more likely wrong than its samples
_MOST_GROUPS = 10  # a covariate with more values is not counted by group


def filled_rows(column: pd.Series, notes: list[str]) -> np.ndarray:
    """A mask of the samples that have a subject, or a time. Adds a note on the others."""
    blank = column.isna().to_numpy()
    if blank.all():
        raise InputError(f"Column {column.name!r} is blank for every sample. Name another column.")
    if blank.any():
        notes.append(
            f"Left out {counted(blank.sum(), 'sample')} with no {column.name!r}: "
            f"{examples(column.index[blank])}."
        )
    return ~blank


def check_few_lost(is_lost: pd.Series, why: str) -> None:
    """`is_lost` has an entry for each sample that names a subject."""
    if is_lost.mean() > _MOST_LOST:
        raise InputError(
            f"{is_lost.sum():,} of the {len(is_lost):,} samples that name a subject {why}: "
            f"{examples(is_lost.index[is_lost])}. That is over a fifth, too many to leave out "
            "unasked. Correct them, or drop them with `qiime feature-table filter-samples`."
        )


def losses_by_group(is_lost: pd.Series, rows: pd.DataFrame, names: Iterable[str]) -> list[str]:
    """A note for each column of groups, since losses that fall on one group can bias its effect."""
    notes = []
    for name in names if is_lost.any() else ():
        labels = as_labels(rows[name])
        counts = is_lost.groupby(labels, observed=True).agg(["sum", "size"])
        if len(counts) <= _MOST_GROUPS and counts["sum"].any():
            listed = ", ".join(f"{n:,} of {size:,} in {g!r}" for g, n, size in counts.itertuples())
            notes.append(f"Samples left out, by {name!r}: {listed}.")
    return notes
