"""Two kinds of sample under one subject ID, such as body sites, or a mother and her infant.

Samples of one subject at one time are *repeats*. If they are replicates, the differences within
repeats point every way. If a column marks two kinds, the differences all point the same way.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from q2_lgtm.study.errors import InputError, examples
from q2_lgtm.study.labels import as_labels
from q2_lgtm.study.numbers import is_numeric
from q2_lgtm.study.table import Table, closed
from q2_lgtm.study.visits import Visits

_MOST_KINDS = 10  # a column with more numbers than this measures something
_FEWEST_REPEATS = 4  # fewer give too poor a standard error to refuse a study on
_LEAST_DISTANCE = 0.1  # squared Hellinger distance: 0 for equal communities, 1 for disjoint ones
_LEAST_T = 3.0  # standard errors; strict, since every level of every column is tried


@dataclass(frozen=True)
class _Split:
    column: str
    n_repeats: int


def check_sample_kinds(
    table: Table, visits: Visits, metadata: pd.DataFrame, averaged: bool = False
) -> None:
    """Refuse a study in which an unmodelled column splits repeats into different communities.

    A reader that has `averaged` the repeats mixes them whatever the covariates are.
    """
    if visits.columns.allow_mixed_samples:
        return
    repeats = _repeats(visits, table.sample_ids, () if averaged else visits.columns.covariates)
    if repeats.nunique() < _FEWEST_REPEATS:
        return
    roots = closed(table.for_samples(repeats.index).values).sqrt()
    described = metadata.loc[visits.sample_ids]
    rows, groups = described.loc[repeats.index], pd.factorize(repeats)[0]
    splits = [
        _Split(name, n_repeats)
        for name in rows
        if _could_be_kinds(described[name])
        for n_repeats in _separating_levels(roots, groups, rows[name])
    ]
    if splits:
        # Columns that are merely blank for one kind split it too, but don't say what it is.
        def rank(split: _Split) -> tuple[bool, int, int, str]:
            column = rows[split.column]
            return column.hasnans, -split.n_repeats, column.nunique(), split.column

        split = min(splits, key=rank)
        raise InputError(_refusal(split, described[split.column], visits, averaged))


def _repeats(visits: Visits, sample_ids: pd.Index, covariates: tuple[str, ...]) -> pd.Series:
    """A number for each set of repeats that the covariates don't tell apart, by sample ID."""
    is_new = (np.diff(visits.subjects, prepend=-1) != 0) | (np.diff(visits.times, prepend=0) != 0)
    rows = np.flatnonzero(visits.sample_ids.isin(sample_ids))
    repeats = is_new.cumsum()[rows]
    is_repeat = np.bincount(repeats)[repeats] > 1
    rows, repeats = rows[is_repeat], repeats[is_repeat]
    if not len(rows):
        return pd.Series()
    keys = [repeats]
    for name in covariates:
        if _could_be_kinds(visits.frame[name]):
            codes = pd.factorize(visits.frame[name].values[rows])[0]
            # A blank tells nothing apart, so it takes the first value among its repeats.
            filled, first = np.unique(repeats[codes >= 0], return_index=True)
            own = np.full(repeats[-1] + 1, -1)
            own[filled] = codes[codes >= 0][first]
            keys.append(np.where(codes >= 0, codes, own[repeats]))
    groups = np.unique(np.column_stack(keys), axis=0, return_inverse=True)[1]
    return pd.Series(groups.ravel(), visits.sample_ids[rows])


def _could_be_kinds(column: pd.Series) -> bool:
    """Whether a column might name kinds of sample, and is not a measurement."""
    return not is_numeric(column) or column.nunique() <= _MOST_KINDS


def _separating_levels(roots: csr_matrix, repeats: np.ndarray, column: pd.Series) -> Iterator[int]:
    """For each level that differs plainly from the rest of its repeats, how many it splits."""
    levels = pd.factorize(column.to_numpy())[0]
    sizes = np.bincount(repeats)
    for level in np.flatnonzero(np.bincount(levels[levels >= 0]) >= _FEWEST_REPEATS):
        has_level = levels == level
        n_with = np.bincount(repeats, has_level)
        is_split = (n_with > 0) & (n_with < sizes)
        if is_split.sum() < _FEWEST_REPEATS:
            continue
        samples = np.flatnonzero(is_split[repeats])
        weights = 1 / np.where(has_level, n_with[repeats], (n_with - sizes)[repeats])[samples]
        contrast = csr_matrix((weights, (repeats[samples], samples)), (len(sizes), len(repeats)))
        if _share_a_direction(contrast[is_split] @ roots):
            yield int(is_split.sum())


def _share_a_direction(differences: csr_matrix) -> bool:
    """Whether (repeats, features) differences of root proportions share a large common part.

    Half the mean product of two different repeats' differences is a U-statistic for the squared
    Hellinger distance between the two kinds, which replicates' noise does not bias.
    """
    n_repeats = differences.shape[0]
    own = differences.power(2) @ np.ones(differences.shape[1])
    distances = (differences @ (differences.T @ np.ones(n_repeats)) - own) / (2 * (n_repeats - 1))
    # Each repeat is on both sides of the products, which doubles the standard error.
    error = 2 * distances.std(ddof=1) / np.sqrt(n_repeats)
    return distances.mean() >= max(_LEAST_DISTANCE, _LEAST_T * error)


def _refusal(split: _Split, column: pd.Series, visits: Visits, averaged: bool) -> str:
    levels = pd.Series(as_labels(column)).value_counts().index
    subject = visits.columns.individual_id
    own_subjects = f"use a subject column that joins {subject!r} and {split.column!r}"
    commonest = column.mode()[0]
    return (
        f"Samples of different kinds share one subject ID. Column {split.column!r} "
        f"({examples(levels)}) separates samples of the same subject and time into plainly "
        f"different communities, at {split.n_repeats:,} visits. Mixing them hides or invents "
        "effects. Choose one:\n"
        "- keep one kind: qiime feature-table filter-samples --i-table TABLE --m-metadata-file "
        f"METADATA --p-where \"[{split.column}]='{commonest}'\" --o-filtered-table FILTERED\n"
        f"- model it: {'' if averaged else f'add {split.column!r} to the covariates, or '}"
        f"{own_subjects}\n"
        "- accept the mixture: --p-allow-mixed-samples (allow_mixed_samples=True)"
    )
