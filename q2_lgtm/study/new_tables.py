"""New feature tables, read against the features of a fitted model."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import biom
import numpy as np
import pandas as pd

from q2_lgtm.study.errors import InputError, counted, examples
from q2_lgtm.study.table import Table, as_proportions, read_table, row_totals, with_columns

# A table that has less than this in common with the model was probably named another way.
_LEAST_KNOWN = 0.5
# A topic that has lost this share of itself is found less, or in place of another.
_MOST_LOST_OF_TOPIC = 0.1


@dataclass(frozen=True, eq=False)
class FittedFeatures:
    """What a model knows of one table."""

    feature_ids: pd.Index
    compositional: bool = True
    is_selection: bool = False  # whether it chose some of the table's features, or has them all
    reference_ids: Collection[str] = ()  # those that a selection's log-ratios are taken against
    loadings: np.ndarray | None = None  # (topics, features), of a topic model


def read_new_table(table: biom.Table, fitted: FittedFeatures, name: str = "table") -> Table:
    """A table for a fitted model: as proportions, if the model's was compositional.

    A model of all features gets exactly those, in its order, with 0 for any that the table lacks.
    It must know most of the abundance. A model of a selection gets the whole table, since its
    shares are of the whole. The table must have most of the selection.
    """
    read = read_table(table, name, keep=[*fitted.feature_ids, *fitted.reference_ids])
    match = _checked_for_selection if fitted.is_selection else _lined_up
    lacking = _notes_on_lacking(read, fitted, name)
    read = match(read, fitted.feature_ids, name)
    read = replace(read, notes=(*read.notes, *lacking))
    return as_proportions(read) if fitted.compositional else read


def _notes_on_lacking(read: Table, fitted: FittedFeatures, name: str) -> list[str]:
    """Names the main features of topics that the table lacks. A few samples may truly lack them."""
    if fitted.loadings is None:
        return []
    lost = fitted.loadings * ~fitted.feature_ids.isin(read.feature_ids)  # (topics, features)
    notes = []
    for topic in np.flatnonzero(lost.sum(axis=1) >= _MOST_LOST_OF_TOPIC):
        largest = np.argsort(-lost[topic], kind="stable")[: np.count_nonzero(lost[topic])]
        notes.append(
            f"The {name} lacks {lost[topic].sum():.0%} of topic {topic + 1}: "
            f"{examples(fitted.feature_ids[largest], 3)}. They count as absent. If they were "
            "renamed or filtered out, the topics' shares are wrong: name features as for the fit."
        )
    return notes


def _checked_for_selection(read: Table, feature_ids: pd.Index, name: str) -> Table:
    lacking = feature_ids.difference(read.feature_ids)
    if len(lacking) > (1 - _LEAST_KNOWN) * len(feature_ids):
        raise InputError(
            f"The {name} lacks {len(lacking)} of the model's {len(feature_ids)} features: "
            f"{examples(lacking)}. It has {examples(read.feature_ids, 3)}. Process and "
            "name features as for the fit."
        )
    if lacking.empty:
        return read
    note = f"The {name} lacks {examples(lacking)}, which count as zero in every sample."
    return replace(read, notes=(*read.notes, note))


def _lined_up(read: Table, feature_ids: pd.Index, name: str) -> Table:
    columns = feature_ids.get_indexer(read.feature_ids)
    is_known = columns >= 0
    known = read.values @ is_known / row_totals(read.values)  # (samples,) share of the abundance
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
    values = with_columns(read.values[:, is_known], columns[is_known], len(feature_ids))
    values.sort_indices()
    return Table(values, read.sample_ids, feature_ids, tuple(notes))
