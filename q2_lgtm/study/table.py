"""Feature tables as sparse matrices with a sample in each row."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import biom
import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from q2_lgtm.study.errors import InputError, counted, examples
from q2_lgtm.study.limits import MAX_CELLS, MAX_FEATURES, MAX_SAMPLES, check_limit
from q2_lgtm.study.nested import left_out_note, notes_on_taxon_zero, redundant_rows

_ROUNDING = 0.01  # how far rounded proportions may sum from 1


@dataclass(frozen=True, eq=False)
class Table:
    values: csr_matrix  # (samples, features)
    sample_ids: pd.Index
    feature_ids: pd.Index
    notes: tuple[str, ...] = ()
    compositional: bool = False  # whether the values were made proportions
    depths: np.ndarray | None = None  # (samples,) reads, where those were made from whole counts
    empty_ids: tuple[str, ...] = ()  # the samples that were left out for having nothing in them

    def for_samples(self, sample_ids: pd.Index) -> "Table":
        rows = self.sample_ids.get_indexer(sample_ids)
        depths = None if self.depths is None else self.depths[rows]
        return replace(self, values=self.values[rows], sample_ids=sample_ids, depths=depths)


def read_table(table: biom.Table, name: str = "table", keep: Collection[str] = ()) -> Table:
    """Non-negative values as they stand, with features sorted so that their order can't matter.

    Empty samples are left out. So are rows that repeat others, but for the features to `keep`.
    """
    _check_size(table, name)
    sample_ids = pd.Index(table.ids("sample"), dtype=object)
    feature_ids = pd.Index(table.ids("observation"), dtype=object)
    by_feature = table.matrix_data.tocsr()
    _check_values(by_feature, sample_ids, name)
    kept, notes = np.ones(len(feature_ids), dtype=bool), []
    for reason, is_redundant in redundant_rows(feature_ids, by_feature).items():
        if is_redundant.any() and (left_out := is_redundant & ~feature_ids.isin(keep)).any():
            kept &= ~left_out
            notes.append(left_out_note(feature_ids[left_out], reason, name))
    order = np.flatnonzero(kept)[feature_ids[kept].argsort()]
    values = csr_matrix(by_feature[order].T, dtype=np.float64)
    values.eliminate_zeros()
    empty = np.diff(values.indptr) == 0
    if empty.all():
        raise InputError(f"Every sample of the {name} is empty. {' '.join(notes)}".strip())
    empty_ids = tuple(sample_ids[empty].sort_values())
    if empty_ids:
        lost = counted(len(empty_ids), "empty sample")
        notes.append(f"Left out {lost} of the {name}: {examples(empty_ids)}.")
        values, sample_ids = values[~empty], sample_ids[~empty]
    return Table(values, sample_ids, feature_ids[order], tuple(notes), empty_ids=empty_ids)


def read_profiles(table: biom.Table, name: str = "table") -> Table:
    return as_profiles(read_table(table, name), name)


def as_profiles(read: Table, name: str = "table") -> Table:
    """Counts, proportions or percentages as proportions, without the features never seen."""
    values, notes = read.values, list(read.notes)
    seen = np.zeros(values.shape[1], dtype=bool)
    seen[values.indices] = True
    if not seen.all():
        notes.append(
            f"Left out {counted((~seen).sum(), 'feature')} found in no sample of the {name}."
        )
        values = with_columns(values, seen.cumsum() - 1, seen.sum())
    notes += _notes_on_missing_abundance(values, name)
    read = as_proportions(replace(read, values=values, feature_ids=read.feature_ids[seen]))
    return replace(read, notes=(*notes, *notes_on_taxon_zero(read.feature_ids, read.values, name)))


def as_proportions(table: Table) -> Table:
    """Each sample over its total. The totals are kept as read depths if they are of whole counts.

    A table of nothing but ones holds presence, or the proportions of single features.
    """
    cells = table.values.data
    is_counts = cells.max() > 1 and np.array_equal(cells, np.rint(cells))
    depths = row_totals(table.values) if is_counts else None
    return replace(table, values=closed(table.values), compositional=True, depths=depths)


def closed(values: csr_matrix) -> csr_matrix:
    """The closure: each row divided by its total. It shares its indices with `values`."""
    shares = np.repeat(row_totals(values), np.diff(values.indptr))
    np.divide(values.data, shares, out=shares)
    return csr_matrix((shares, values.indices, values.indptr), shape=values.shape)


def row_totals(values: csr_matrix) -> np.ndarray:
    return values @ np.ones(values.shape[1])


def with_columns(values: csr_matrix, columns: np.ndarray, n_columns: int) -> csr_matrix:
    """The matrix with column i moved to `columns[i]`. It shares its data with the original."""
    indices = columns.astype(values.indices.dtype)[values.indices]
    return csr_matrix((values.data, indices, values.indptr), shape=(values.shape[0], n_columns))


def _notes_on_missing_abundance(values: csr_matrix, name: str) -> list[str]:
    """A note if the table holds proportions or percentages of which a part is missing."""
    totals = row_totals(values)
    whole = 1 if totals.max() < 1 + _ROUNDING else 100
    short = totals < (1 - _ROUNDING) * whole
    if totals.max() > (1 + _ROUNDING) * whole or not short.any() or not (values.data % 1).any():
        return []
    return [
        f"In the {name}, {counted(short.sum(), 'sample')} summed to less than {whole} (the least "
        f"to {totals.min():.3g}). Each sample was rescaled, so shares are of the features listed."
    ]


def _check_size(table: biom.Table, name: str) -> None:
    if table.is_empty():
        raise InputError(f"The {name} has no samples or no features. Was all of it filtered out?")
    n_features, n_samples = table.shape
    rare = "Drop rare features with `qiime feature-table filter-features --p-min-samples`."
    for count, limit, things, remedy in (
        (n_samples, MAX_SAMPLES, "samples", "Analyse a part of the subjects."),
        (n_features, MAX_FEATURES, "features", rare),
        (table.matrix_data.nnz, MAX_CELLS, "non-zero cells", rare),
    ):
        check_limit(count, limit, f"The {name}", things, remedy)


def _check_values(by_feature: csr_matrix, sample_ids: pd.Index, name: str) -> None:
    for is_bad, kind, remedy in (
        (~np.isfinite(by_feature.data), "missing or infinite", "Write 0 for an absent feature."),
        (by_feature.data < 0, "negative", "Pass abundances, not CLR or other log values."),
    ):
        if is_bad.any():
            samples = sample_ids[np.unique(by_feature.indices[is_bad])]
            raise InputError(
                f"The {name} has {kind} values, such as {by_feature.data[is_bad][0]:.3g}, in "
                f"{counted(len(samples), 'sample')}: {examples(samples)}. {remedy}"
            )
