"""The reports of features and metrics. They read the study again, to show the observed values."""

from pathlib import Path

import biom
import pandas as pd
import qiime2

from q2_lgtm.plugin.features.inputs import FeatureSettings, ScoredStudy, read_features, read_metrics
from q2_lgtm.plugin.runtime import threads
from q2_lgtm.plugin.study_parameters import StudyParameters
from q2_lgtm.results.feature_effects import FeatureEffects


def _view_features(
    output_dir: str,
    feature_effects: FeatureEffects,
    table: biom.Table,
    metadata: qiime2.Metadata,
    design: StudyParameters,
    settings: FeatureSettings,
    taxonomy: pd.Series = None,
    reference_levels: list[str] | None = None,
    random_seed: int = 0,
) -> None:
    read = read_features(table, metadata, design, settings, taxonomy)
    _write(output_dir, feature_effects, read, reference_levels, taxonomy, settings.min_prevalence)


def _view_metrics(
    output_dir: str,
    feature_effects: FeatureEffects,
    metadata: qiime2.Metadata,
    design: StudyParameters,
    table: biom.Table = None,
    metrics: list[str] | None = None,
    reference_levels: list[str] | None = None,
    random_seed: int = 0,
) -> None:
    read = read_metrics(table, metadata, design, metrics or ())
    _write(output_dir, feature_effects, read, reference_levels, seed=random_seed)


def _write(
    output_dir: str,
    effects: FeatureEffects,
    read: ScoredStudy,
    reference_levels: list[str] | None,
    taxonomy: pd.Series | None = None,
    min_prevalence: float | None = None,
    seed: int = 0,
) -> None:
    from q2_lgtm.evidence.curves import observed_curves
    from q2_lgtm.evidence.levels import reference_codes
    from q2_lgtm.evidence.recovery import response_and_recovery
    from q2_lgtm.reports.features.summary import write_effects
    from q2_lgtm.reports.features.view import EffectsView

    references = reference_codes(read.design.visits, reference_levels or ())
    with threads(1):
        curves = observed_curves(read.design, read.families, references)
        study = read.community
        recovery = response_and_recovery(study, references, seed) if study else None
    write_effects(
        Path(output_dir), EffectsView(effects, curves, taxonomy), min_prevalence, recovery
    )
