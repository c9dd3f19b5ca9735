"""Tables of taxa, pathways and metabolites, matched on subject and time."""

from dataclasses import dataclass, replace
from functools import reduce

import biom
import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix, diags

from q2_lgtm.results.network.model import DynamicBayesianNetwork
from q2_lgtm.results.network.parts import LogScale
from q2_lgtm.study import (
    Columns,
    InputError,
    Table,
    Visits,
    check_sample_ids,
    check_sample_kinds,
    read_new_visits,
    read_profiles,
    read_table,
    read_visits,
)
from q2_lgtm.study.errors import counted, examples
from q2_lgtm.study.table import closed

COMPOSITIONAL = ("taxa", "pathways")


@dataclass(frozen=True, eq=False)
class Layer:
    name: str
    values: csr_matrix  # (visits, features); a visit without this assay has an empty row
    feature_ids: pd.Index

    @property
    def assayed(self) -> np.ndarray:
        return self.values.getnnz(axis=1) > 0

    def only_at(self, visits: np.ndarray) -> "Layer":
        values = csr_matrix(diags(visits.astype(float)) @ self.values)
        values.eliminate_zeros()
        return replace(self, values=values)


@dataclass(frozen=True, eq=False)
class LayeredStudy:
    visits: Visits  # a row per subject and time
    layers: tuple[Layer, ...]
    notes: tuple[str, ...] = ()

    def subset(self, rows: np.ndarray) -> "LayeredStudy":
        layers = tuple(replace(layer, values=layer.values[rows]) for layer in self.layers)
        return replace(self, visits=self.visits.subset(rows), layers=layers)


def with_group(columns: Columns, name: str | None) -> Columns:
    """The columns with a phenotype or group as their last, categorical, covariate."""
    if name is None:
        return columns
    covariates = (*(other for other in columns.covariates if other != name), name)
    categorical = tuple(dict.fromkeys((*columns.categorical, name)))
    return replace(columns, covariates=covariates, categorical=categorical)


def read_layers(
    tables: dict[str, biom.Table], metadata: pd.DataFrame, columns: Columns
) -> LayeredStudy:
    read = {}
    for name, table in tables.items():
        check_sample_ids(table, metadata, f"{name} table")
        read[name] = (read_profiles if name in COMPOSITIONAL else read_table)(
            table, f"{name} table"
        )
    samples = read_visits(metadata, columns, _all_samples(read))
    for values in read.values():
        check_sample_kinds(values, samples, metadata, averaged=True)
    study = _matched(read, samples)
    for layer in study.layers[1:]:
        _check_overlap(layer, study)
    return study


def read_new_layers(
    tables: dict[str, biom.Table], metadata: pd.DataFrame, network: DynamicBayesianNetwork
) -> LayeredStudy:
    """New samples, with the features that the network needs. A layer may be absent altogether."""
    scales = {layer.name: layer.logs for layer in network.parameters.layers}
    if unknown := [name for name in tables if name not in scales]:
        raise InputError(
            f"The network has no {examples(unknown)} layer, only {examples(scales)}. Leave that "
            "table out, or fit a network with it."
        )
    if not tables:
        raise InputError(f"Pass at least one table of {examples(scales)}.")
    phenotype = network.settings.phenotype_column
    if phenotype is not None and phenotype not in metadata:
        metadata = metadata.assign(**{phenotype: np.nan})
    read = {}
    for name, table in tables.items():
        check_sample_ids(table, metadata, f"{name} table")
        read[name] = _read_new(table, scales[name], f"{name} table")
    return _matched(read, read_new_visits(metadata, network.visits, _all_samples(read)))


def subject_values(visits: Visits, column: str) -> np.ndarray:
    """Each subject's level of a categorical column as a code, or -1 where it is blank."""
    return visits.frame[column].groupby(visits.subjects).first().array.codes.astype(np.intp)


def check_groups(cells: pd.Series, subjects: pd.Series, role: str) -> None:
    """A phenotype or group is fixed for each subject, and has subjects to compare."""
    by_subject = cells.groupby(subjects, observed=True)
    if len(changing := (counts := by_subject.nunique()).index[counts > 1]):
        raise InputError(
            f"The {role} {cells.name!r} changes over time for {counted(len(changing), 'subject')}: "
            f"{examples(changing)}. It must be fixed for each subject. A column that changes can "
            "be a covariate of a network."
        )
    sizes = by_subject.first().value_counts(sort=False)
    if len(sizes) < 2 or sizes.min() < 2:
        shown = examples(f"{name}: {size}" for name, size in sizes.sort_values().items())
        raise InputError(
            f"The {role} {cells.name!r} needs two or more groups, each of at least two subjects "
            f"with enough samples, and has {shown or 'none'}. Merge or remove the small groups. A "
            "quantity can be a covariate of a network."
        )


def _read_new(table: biom.Table, scale: LogScale, name: str) -> Table:
    needed = scale.feature_ids.union(scale.reference_ids)
    lacking = scale.feature_ids.difference(table.ids("observation"))
    if 2 * len(lacking) > len(scale.feature_ids):
        raise InputError(
            f"The {name} lacks {len(lacking)} of the network's {len(scale.feature_ids)} features: "
            f"{examples(lacking)}. It has {examples(table.ids('observation'), 3)}. Process and "
            "name features as for the fit."
        )
    read = read_table(table, name, keep=needed)
    if scale.compositional:
        read = replace(read, values=closed(read.values))
    if len(lacking):
        note = f"The {name} lacks {examples(lacking)}, which count as zero in every sample."
        return replace(read, notes=(*read.notes, note))
    return read


def _all_samples(tables: dict[str, Table]) -> pd.Index:
    return reduce(pd.Index.union, (table.sample_ids for table in tables.values()))


def _matched(tables: dict[str, Table], samples: Visits) -> LayeredStudy:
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
        layers.append(Layer(name, mean @ table.values[order], table.feature_ids))
        if n_repeated := (repeats > 1).sum():
            notes.append(f"Averaged repeated {name} samples at {counted(n_repeated, 'visit')}.")
    return LayeredStudy(replace(samples, frame=frame), tuple(layers), tuple(notes))


def _check_overlap(layer: Layer, study: LayeredStudy) -> None:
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
