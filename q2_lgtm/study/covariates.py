"""Subjects and covariates, from metadata columns as people write them."""

import re

import numpy as np
import pandas as pd

from q2_lgtm.study.columns import check_present
from q2_lgtm.study.errors import InputError, counted, examples
from q2_lgtm.study.labels import check_whole_numbers, distinct_labels, matched_labels
from q2_lgtm.study.limits import MAX_LEVELS, check_limit
from q2_lgtm.study.numbers import (
    IF_UNKNOWN,
    NA,
    UNRECORDED,
    as_numbers,
    is_among_codes,
    is_mostly_numbers,
    is_numeric,
    is_text_for_want_of_numbers,
    without_terms,
)
from q2_lgtm.study.sample_ids import metadata_rows

_MOST_CODES = 10  # so few distinct whole numbers may be codes for groups, and get a note
_IF_GROUPS = "If its values are groups, name it under `categorical` too."
_NO_SUBJECT = re.compile(rf"{UNRECORDED.pattern}|not[ _]applicable", re.I)


def read_labels(metadata: pd.DataFrame, name: str, sample_ids: pd.Index) -> pd.Series:
    """One column of groups or subjects for these samples, with the category dtype."""
    check_present(metadata, [name])
    column = metadata[name].iloc[metadata_rows(metadata, sample_ids)]
    return pd.Series(distinct_labels(_as_fixed_labels(column)), index=sample_ids, name=name)


def read_numbers(
    metadata: pd.DataFrame, name: str, sample_ids: pd.Index, notes: list[str]
) -> np.ndarray:
    """One numeric column for these samples, in their order: floats, with NaN for blanks."""
    check_present(metadata, [name])
    return as_numbers(metadata[name].iloc[metadata_rows(metadata, sample_ids)], notes)


def as_ids(column: pd.Series) -> pd.Series:
    """A column of subjects or clusters, with blanks for the terms that name none."""
    return _as_fixed_labels(without_terms(column, [], _NO_SUBJECT))


def _as_fixed_labels(column: pd.Series) -> pd.Series:
    if not is_among_codes(column):
        column = without_terms(column, [], NA)
    column = _cleaned(column, [])
    check_whole_numbers(column)
    return column


def without_na(
    column: pd.Series, subjects: np.ndarray, times: np.ndarray, notes: list[str]
) -> pd.Series:
    """A column of words with R's `NA` and its like blanked, unless they are a group of their own.

    They are one where no comparison would be left; where whole subjects have `NA` among other
    two-letter codes; and where most cells have it until some later visit, as with a rare drug.
    """
    column = _cleaned(column, notes)
    blanked = without_terms(column, blanking := list[str](), NA)
    if not blanking:
        return column
    is_na = (column.notna() & blanked.isna()).to_numpy()
    is_fixed = not np.isin(subjects[is_na], subjects[blanked.notna()]).any()
    is_first = times == pd.Series(times).groupby(subjects).transform("min").to_numpy()
    comes_later = not np.isin(subjects[blanked.notna()], subjects[is_first & ~is_na]).all()
    if (
        blanked.nunique() < 2
        or (is_fixed and is_among_codes(column))
        or (is_na.mean() > 0.5 and comes_later)
    ):
        notes.append(
            f"Read {examples(column[is_na].unique())} in column {column.name!r} as a group. If it "
            "means that the value is unknown, leave those cells blank."
        )
        return column
    notes += blanking
    return blanked


def as_covariate(
    column: pd.Series, is_group: bool, notes: list[str]
) -> np.ndarray | pd.Categorical:
    """Floats for a quantity, or labels for groups, from a column that is `without_na`."""
    if not is_group and (is_numeric(column) or is_mostly_numbers(column)):
        numbers = as_numbers(column, notes, f"{IF_UNKNOWN} {_IF_GROUPS}")
        values = np.unique(numbers[~np.isnan(numbers)])
        if len(values) == 2:  # as a quantity it would be the same contrast, under odd names
            return distinct_labels(pd.Series(numbers, name=column.name))
        if 2 < len(values) <= _MOST_CODES and (values % 1 == 0).all():
            notes.append(
                f"Column {column.name!r} is modelled as a quantity, but has only "
                f"{len(values)} whole numbers. {_IF_GROUPS}"
            )
        return numbers
    labels = distinct_labels(column)
    remedy = f"They are {examples(labels.categories, 3)}. Merge levels, or leave the column out."
    check_limit(len(labels.categories), MAX_LEVELS, f"Column {column.name!r}", "levels", remedy)
    return labels


def as_fitted_covariate(
    column: pd.Series, fitted: pd.Series, notes: list[str]
) -> np.ndarray | pd.Categorical:
    """A covariate of new samples, of the kind and with the levels that it was fitted with."""
    if is_numeric(fitted):
        return as_numbers(column, notes)
    levels = fitted.cat.categories
    labels = matched_labels(column, levels)
    unseen = without_terms(labels[~labels.isin(levels)], notes).dropna()
    if len(unseen):
        raise InputError(
            f"Column {column.name!r} has levels that the model never saw: "
            f"{examples(unseen.unique())}. Use one of {examples(levels, 10)}, or leave the cell "
            "blank."
        )
    return pd.Categorical.from_codes(levels.get_indexer(labels), levels)


def with_subjects_values(
    column: pd.Series, subjects: np.ndarray, times: np.ndarray, notes: list[str]
) -> np.ndarray | pd.Categorical:
    """Fills blanks in a covariate that never changes within a subject.

    Such a column is often recorded at the first visit only. Left blank, the other visits would
    pass its effect off as the subject's own.
    """
    codes, distinct = pd.factorize(column.values)
    recorded = np.flatnonzero(codes >= 0)
    source = np.full(int(subjects.max()) + 1, -1)  # a row of each subject that has a value
    source[subjects[recorded]] = recorded
    rows = source[subjects]
    n_filled = ((codes < 0) & (rows >= 0)).sum()
    if not n_filled or len(distinct) < 2 or (codes[rows] != codes)[recorded].any():
        return column.values
    # It may change after all if each series has one value from somewhere along it (a measurement),
    # or if it is mostly blank at first and filled in later (a treatment).
    is_later = times > pd.Series(times).groupby(subjects).transform("min").to_numpy()
    is_single = len(recorded) == (source >= 0).sum() and is_later[recorded].any()
    begins_late = (codes[~is_later] >= 0).mean() < (codes >= 0).mean() / 2
    if is_single or (begins_late and (codes[is_later & (rows >= 0)] < 0).any()):
        return column.values
    notes.append(
        f"Column {column.name!r} never changes within a subject, so {counted(n_filled, 'blank')} "
        "took the value in the subject's other rows."
    )
    return pd.api.extensions.take(column.values, rows, allow_fill=True)


def check_filled(column: pd.Series) -> None:
    if (blank := column.isna().to_numpy()).any():
        raise InputError(
            f"Column {column.name!r} is blank, or says that the value is missing, for "
            f"{counted(blank.sum(), 'sample')}: {examples(column.index[blank])}. Fill it in, or "
            "drop those samples with `qiime feature-table filter-samples`."
        )


def _cleaned(column: pd.Series, notes: list[str]) -> pd.Series:
    """The column as QIIME 2 would have read it with blanks in place of missing-value terms."""
    if is_numeric(column):
        return column
    if is_text_for_want_of_numbers(column):
        return pd.Series(as_numbers(column, notes), index=column.index, name=column.name)
    return without_terms(column, notes, UNRECORDED)
