"""Feature tables as sparse matrices with a sample in each row."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import biom
import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from q2_lgtm.study.errors import InputError, counted, examples
from q2_lgtm.study.limits import MAX_CELLS, MAX_FEATURES, MAX_SAMPLES, check_limit
from q2_lgtm.study.nested import left_out_note, redundant_rows

_LEAST_KNOWN = 0.5  # of new samples' abundance; below it they were probably named another way


@dataclass(frozen=True, eq=False)
class Table:
    values: csr_matrix  # (samples, features)
    sample_ids: pd.Index
    feature_ids: pd.Index
    notes: tuple[str, ...] = ()

    def for_samples(self, sample_ids: pd.Index) -> "Table":
        rows = self.sample_ids.get_indexer(sample_ids)
        return replace(self, values=self.values[rows], sample_ids=sample_ids)


def read_table(table: biom.Table, name: str = "table", keep: Collection[str] = ()) -> Table:
    """Non-negative values as they stand, with features sorted so that their order can't matter.

    Rows that repeat others are left out, unless they are among the features to `keep`.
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
    if (empty := np.diff(values.indptr) == 0).any():
        raise InputError(
            f"The {name} has {counted(empty.sum(), 'empty sample')}: "
            f"{examples(sample_ids[empty])}. Remove empty samples with `qiime feature-table "
            f"filter-samples --p-min-features {2 if notes else 1}`. {' '.join(notes)}".strip()
        )
    return Table(values, sample_ids, feature_ids[order], tuple(notes))


def read_profiles(table: biom.Table, name: str = "table") -> Table:
    """Counts, proportions or percentages as proportions, without the features never seen."""
    read = read_table(table, name)
    values, notes = read.values, list(read.notes)
    seen = np.zeros(values.shape[1], dtype=bool)
    seen[values.indices] = True
    if not seen.all():
        notes.append(
            f"Left out {counted((~seen).sum(), 'feature')} found in no sample of the {name}."
        )
        values = _with_columns(values, seen.cumsum() - 1, seen.sum())
    notes += _shortfall(values, name)
    return Table(closed(values), read.sample_ids, read.feature_ids[seen], tuple(notes))


def read_new_profiles(table: biom.Table, feature_ids: pd.Index, name: str = "table") -> Table:
    """Proportions over a model's features, in its order. Features that the table lacks are 0."""
    read = read_table(table, name, keep=feature_ids)
    columns = feature_ids.get_indexer(read.feature_ids)
    is_known = columns >= 0
    known = read.values @ is_known / _totals(read.values)  # (samples,) share of the abundance
    unknown = read.feature_ids[~is_known]
    if known.mean() < _LEAST_KNOWN:
        raise InputError(
            f"The model knows {is_known.sum():,} of the {counted(len(is_known), 'feature')} in the "
            f"{name}, which hold {known.mean():.0%} of the abundance. The {name} has "
            f"{examples(unknown, 3)}; the model has {examples(feature_ids, 3)}. Process and name "
            "features as for the fit, or fit a model to both tables together."
        )
    if not known.all():
        raise InputError(
            f"The model knows no feature of {counted((known == 0).sum(), 'sample')} in the "
            f"{name}: {examples(read.sample_ids[known == 0])}. Remove them with "
            "`qiime feature-table filter-samples`."
        )
    notes = list(read.notes)
    if known.min() < 1 - 1e-9:
        notes.append(
            f"Left out {counted(len(unknown), 'feature')} of the {name} that the model never saw, "
            f"with {1 - known.mean():.1%} of the abundance."
        )
    if (poor := known < _LEAST_KNOWN).any():
        notes.append(
            f"The model knows less than half of the abundance in {counted(poor.sum(), 'sample')}, "
            f"whose results describe only that part: {examples(read.sample_ids[poor])}."
        )
    values = _with_columns(read.values[:, is_known], columns[is_known], len(feature_ids))
    values.sort_indices()
    return Table(closed(values), read.sample_ids, feature_ids, tuple(notes))


def closed(values: csr_matrix) -> csr_matrix:
    """Each row divided by its total."""
    shares = np.repeat(_totals(values), np.diff(values.indptr))
    np.divide(values.data, shares, out=shares)
    return csr_matrix((shares, values.indices, values.indptr), shape=values.shape)


def _totals(values: csr_matrix) -> np.ndarray:
    return values @ np.ones(values.shape[1])


def _with_columns(values: csr_matrix, columns: np.ndarray, n_columns: int) -> csr_matrix:
    """The matrix with column i moved to `columns[i]`. It shares its data with the original."""
    indices = columns.astype(values.indices.dtype)[values.indices]
    return csr_matrix((values.data, indices, values.indptr), shape=(values.shape[0], n_columns))


def _shortfall(values: csr_matrix, name: str) -> list[str]:
    """A note if the table holds proportions or percentages of which a part is missing."""
    totals = _totals(values)
    whole = 1 if totals.max() < 1.01 else 100
    short = totals < 0.99 * whole
    if totals.max() > 1.01 * whole or not short.any() or not (values.data % 1).any():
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
