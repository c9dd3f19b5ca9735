"""From an action's inputs to the responses that are scored. A report reads them the same way."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import biom
import pandas as pd
import qiime2

from q2_lgtm.plugin.study_parameters import StudyParameters, checked_study
from q2_lgtm.results.conventions import MIN_PREVALENCE
from q2_lgtm.results.feature_effects import METRIC, Unit
from q2_lgtm.study import InputError, Study, read_numbers, read_visits
from q2_lgtm.study.errors import examples

if TYPE_CHECKING:
    from q2_lgtm.evidence.design import Design
    from q2_lgtm.evidence.effects import Family


@dataclass(frozen=True)
class FeatureSettings:
    min_prevalence: float = MIN_PREVALENCE
    compositional: bool = True
    load_column: str | None = None


@dataclass(frozen=True, eq=False)
class ScoredStudy:
    design: "Design"
    families: "list[Family]"
    notes: tuple[str, ...]
    unit: Unit
    community: Study | None = None  # the table that the metrics were computed from


def read_features(
    table: biom.Table,
    metadata: qiime2.Metadata,
    parameters: StudyParameters,
    settings: FeatureSettings,
    taxonomy: pd.Series | None,
) -> ScoredStudy:
    from q2_lgtm.evidence import features
    from q2_lgtm.evidence.design import Design

    study, loads = checked_study(table, metadata, parameters, settings.compositional), None
    notes: list[str] = []
    if column := settings.load_column:
        given = read_numbers(metadata.to_dataframe(), column, study.visits.sample_ids, notes)
        study, loads = features.with_loads(study, given, column)
    features.require_prevalent(study, settings.min_prevalence)
    families = list(features.feature_families(study, settings.min_prevalence, taxonomy, loads))
    notes += features.feature_notes(study, families, settings.min_prevalence)
    unit = features.feature_unit(study, loads)
    return ScoredStudy(Design(study.visits), families, (*study.notes, *notes), unit)


def read_metrics(
    table: biom.Table | None,
    metadata: qiime2.Metadata,
    parameters: StudyParameters,
    names: Sequence[str],
) -> ScoredStudy:
    """Without a table, the samples are the metadata's rows that have one of the metrics."""
    from q2_lgtm.evidence.cluster_check import check_clusters_in
    from q2_lgtm.evidence.design import Design
    from q2_lgtm.evidence.design_checks import check_design
    from q2_lgtm.evidence.diversity import diversity_metrics
    from q2_lgtm.evidence.effects import measured_families

    frame, names = metadata.to_dataframe(), list(dict.fromkeys(names))
    if modelled := [name for name in names if name in parameters.columns.names]:
        raise InputError(
            f"{examples(modelled)} can't be both a metric and the time, subject or a covariate. "
            "Give each column one role."
        )
    study = None
    if table is not None:
        study = checked_study(table, metadata, parameters)
        design = Design(study.visits)
        values, notes = diversity_metrics(study, design)
        notes = [*study.notes, *notes]
    elif names:
        blank = [pd.isna(read_numbers(frame, name, frame.index, [])) for name in names]
        measured = frame.index[~pd.DataFrame(blank).all().to_numpy()]
        _require_values(names, len(measured))
        visits = read_visits(frame, parameters.columns, measured)
        design, values = Design(visits), pd.DataFrame(index=visits.sample_ids)
        notes = [*visits.notes, *check_design(visits)]
    else:
        raise InputError("Name numeric metadata columns under `metrics`, give a `table`, or both.")
    for name in names:
        numbers = read_numbers(frame, name, values.index, notes)
        _require_values([name], pd.notna(numbers).sum())
        values[f"{name} (metadata)" if name in values else name] = numbers
    if table is None:
        check_clusters_in(values.to_numpy(), design.visits, frame.drop(columns=names))
    families = measured_families(METRIC, values.dropna(axis=1, how="all"))
    return ScoredStudy(design, families, tuple(notes), "own units", study)


def _require_values(names: Sequence[str], n_values: int) -> None:
    if not n_values:
        raise InputError(f"The metric {examples(names)} is blank in every sample. Leave it out.")
