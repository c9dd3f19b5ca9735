"""The steps of `score_features` and `score_metrics`."""

from dataclasses import replace

import biom
import numpy as np
import pandas as pd
import qiime2

from q2_lgtm.plugin.features.inputs import FeatureSettings, read_features, read_metrics
from q2_lgtm.plugin.runtime import announce, threads
from q2_lgtm.plugin.study_parameters import StudyParameters
from q2_lgtm.results.feature_effects import FeatureEffects


def _score_features(
    table: biom.Table,
    metadata: qiime2.Metadata,
    design: StudyParameters,
    settings: FeatureSettings,
    taxonomy: pd.Series = None,
    reference_levels: list[str] | None = None,
    partition: int = 0,
    num_partitions: int = 1,
    random_seed: int = 0,
    n_threads: int = 1,
) -> FeatureEffects:
    from q2_lgtm.evidence.effects import estimate_effects
    from q2_lgtm.evidence.levels import reference_codes

    read = read_features(table, metadata, design, settings, taxonomy)
    references = reference_codes(read.design.visits, reference_levels or ())
    # A covariate at one rank is a whole family of tests, so no part needs another's results.
    work = [(name, family) for name in read.design.names for family in read.families]
    mine = np.array_split(np.arange(len(work)), num_partitions)[partition]
    with threads(n_threads):
        effects = estimate_effects(read.design, [work[i] for i in mine], references, random_seed)
    if partition == 0:
        announce(read.notes)
    return replace(effects, notes=read.notes, unit=read.unit)


def _join_feature_effects(parts: FeatureEffects) -> FeatureEffects:
    return FeatureEffects.joined(parts)  # type: ignore[arg-type]  # the framework passes a list


def _score_metrics(
    metadata: qiime2.Metadata,
    design: StudyParameters,
    table: biom.Table = None,
    metrics: list[str] | None = None,
    reference_levels: list[str] | None = None,
    random_seed: int = 0,
    n_threads: int = 1,
) -> FeatureEffects:
    from q2_lgtm.evidence.effects import estimate_effects
    from q2_lgtm.evidence.levels import reference_codes

    read = read_metrics(table, metadata, design, metrics or ())
    references = reference_codes(read.design.visits, reference_levels or ())
    work = [(name, family) for name in read.design.names for family in read.families]
    with threads(n_threads):
        effects = estimate_effects(read.design, work, references, random_seed)
    announce(read.notes)
    return replace(effects, notes=read.notes, unit=read.unit)
