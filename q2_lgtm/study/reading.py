"""From feature tables and sample metadata to a Study."""

from dataclasses import replace
from functools import reduce

import biom
import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from q2_lgtm.study.columns import Columns
from q2_lgtm.study.covariates import as_ids
from q2_lgtm.study.errors import InputError, counted, examples
from q2_lgtm.study.left_out import check_few_lost
from q2_lgtm.study.new_tables import FittedFeatures, read_new_table
from q2_lgtm.study.reused_ids import check_averaging, notes_on_repeats
from q2_lgtm.study.sample_ids import check_sample_ids
from q2_lgtm.study.sample_kinds import check_sample_kinds
from q2_lgtm.study.study import COMPOSITIONAL, ONLY_LAYER, Layer, Study
from q2_lgtm.study.table import Table, as_profiles, read_table
from q2_lgtm.study.visits import Visits, read_new_visits, read_visits


def read_study(
    table: biom.Table, metadata: pd.DataFrame, columns: Columns, compositional: bool = True
) -> Study:
    """One table, with a row per sample: as proportions, or as it stands if not `compositional`."""
    check_sample_ids(table, metadata)
    read = read_table(table)
    visits = read_visits(metadata, columns, read.sample_ids, read.empty_ids)
    read = read.for_samples(visits.sample_ids)
    read = as_profiles(read) if compositional else read
    check_sample_kinds(read, visits, metadata)
    layer = Layer(ONLY_LAYER, read.values, read.feature_ids, compositional, read.depths)
    return Study(
        (layer,), visits, (*read.notes, *visits.notes, *notes_on_repeats(visits, metadata))
    )


def read_layers(tables: dict[str, biom.Table], metadata: pd.DataFrame, columns: Columns) -> Study:
    """Tables by the name of their layer, matched into a row per subject and time."""
    read = {}
    for name, table in tables.items():
        check_sample_ids(table, metadata, f"{name} table")
        read[name] = read_table(table, f"{name} table")
    empty_ids = {sample for table in read.values() for sample in table.empty_ids}
    samples = read_visits(metadata, columns, _all_samples(read), empty_ids)
    notes = list(samples.notes)
    for name, values in read.items():
        _check_losses(values, samples, metadata, name)
        values = _within(values, samples, name)
        read[name] = as_profiles(values, f"{name} table") if name in COMPOSITIONAL else values
        check_sample_kinds(read[name], samples, metadata, averaged=True)
        own = samples.subset(samples.sample_ids.isin(values.sample_ids))
        check_averaging(own)
        notes += notes_on_repeats(own, metadata)
    study = _merged_into_visits(read, replace(samples, notes=tuple(dict.fromkeys(notes))))
    for layer in study.layers[1:]:
        _check_overlap(layer, study)
    return study


def read_layers_for_model(
    tables: dict[str, biom.Table],
    metadata: pd.DataFrame,
    features: dict[str, FittedFeatures],
    fitted: Visits,
) -> Study:
    """As `read_layers`, for a model with these `features` in each layer and these `fitted` visits.

    A layer may be absent altogether.
    """
    if unknown := [name for name in tables if name not in features]:
        raise InputError(
            f"The model has no {examples(unknown)} layer, only {examples(features)}. Leave that "
            "table out, or fit a model with it."
        )
    if not tables:
        raise InputError(f"Pass at least one table of {examples(features)}.")
    read = {}
    for name, table in tables.items():
        check_sample_ids(table, metadata, f"{name} table")
        read[name] = read_new_table(table, features[name], f"{name} table")
    samples = read_new_visits(metadata, fitted, _all_samples(read))
    return _merged_into_visits({n: _within(t, samples, n) for n, t in read.items()}, samples)


def _within(table: Table, samples: Visits, name: str) -> Table:
    """The table without the samples that have no subject or time."""
    is_kept = table.sample_ids.isin(samples.sample_ids)
    if not is_kept.any():
        raise InputError(f"No sample of the {name} table has a subject and a time in the metadata.")
    return table if is_kept.all() else table.for_samples(table.sample_ids[is_kept])


def _check_losses(table: Table, samples: Visits, metadata: pd.DataFrame, name: str) -> None:
    """One layer's losses may be few among the samples of all."""
    offered = table.sample_ids.union(list(table.empty_ids))
    named = as_ids(metadata.loc[offered, samples.columns.individual_id]).dropna().index
    is_kept = named.isin(samples.sample_ids) & named.isin(table.sample_ids)
    check_few_lost(pd.Series(~is_kept, named), f"in the {name} table have no time, or are empty")


def _all_samples(tables: dict[str, Table]) -> pd.Index:
    return reduce(pd.Index.union, (table.sample_ids for table in tables.values()))


def _merged_into_visits(tables: dict[str, Table], samples: Visits) -> Study:
    """Samples of one subject at one time become one visit, and repeats of an assay their mean."""
    starts = np.r_[True, (np.diff(samples.subjects) != 0) | (np.diff(samples.times) != 0)]
    visit_of = starts.cumsum() - 1
    frame = samples.frame.groupby(visit_of).first().set_axis(samples.sample_ids[starts])
    notes = [*(note for table in tables.values() for note in table.notes), *samples.notes]
    for name in samples.columns.covariates:
        if n_mixed := (samples.frame[name].groupby(visit_of).nunique() > 1).sum():
            notes.append(
                f"At {counted(n_mixed, 'visit')} the samples disagree on {name!r}. The value of "
                "the first sample ID was used."
            )
    layers = []
    for name, table in tables.items():
        positions = samples.sample_ids.get_indexer(table.sample_ids)
        order = positions.argsort()
        rows = visit_of[positions[order]]
        repeats = np.bincount(rows)
        shape = (len(frame), len(rows))
        mean = csr_matrix((1 / repeats[rows], (rows, np.arange(len(rows)))), shape=shape)
        values = mean @ table.values[order]
        depths = None if table.depths is None else (mean > 0) @ table.depths[order]
        layers.append(Layer(name, values, table.feature_ids, table.compositional, depths))
        if n_repeated := (repeats > 1).sum():
            notes.append(f"Averaged repeated {name} samples at {counted(n_repeated, 'visit')}.")
    return Study(tuple(layers), replace(samples, frame=frame), tuple(notes))


def _check_overlap(layer: Layer, study: Study) -> None:
    others = [other for other in study.layers if other is not layer]
    if any((layer.assayed & other.assayed).any() for other in others):
        return

    def shown(layer: Layer) -> str:
        visits = study.visits.subset(layer.assayed)
        pairs = zip(visits.subject_ids[visits.subjects], visits.times, strict=True)
        listed = examples((f"{subject} at {time:g}" for subject, time in pairs), 3)
        return f"the {layer.name} have {counted(len(visits), 'visit')} ({listed})"

    raise InputError(
        f"No {layer.name} sample has the subject and time of a sample in another layer: "
        f"{shown(layer)}, and {shown(others[0])}. Give assays of one specimen the same subject "
        "and time in the metadata, rounding times if need be, or leave the layer out."
    )
