"""The reports of features and metrics. They read the study again, to show the observed values."""

from pathlib import Path

import biom
import pandas as pd
import qiime2

from q2_lgtm.plugin.features.inputs import FeatureSettings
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
    from q2_lgtm.reports.features.summary import write_effects

    write_effects(Path(output_dir), feature_effects)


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
    from q2_lgtm.reports.features.summary import write_effects

    write_effects(Path(output_dir), feature_effects)
