"""The topic model's methods. Each imports its mathematics late, since every command loads this."""

from dataclasses import replace
from typing import Any

import biom
import pandas as pd
import qiime2

from q2_lgtm.plugin.parameters import settings_from, study_columns
from q2_lgtm.plugin.runtime import announce, threads
from q2_lgtm.results.topic_model import TopicModel, TopicSettings
from q2_lgtm.results.topics.findings import CovariateEffects, TopicContrasts
from q2_lgtm.study import FittedFeatures, Study, read_new_table, read_study
from q2_lgtm.study.simulate import SimulationSettings, simulate_study


def fit(
    table: biom.Table,
    metadata: qiime2.Metadata,
    state_column: str,
    individual_id_column: str,
    covariates: list[str] | None = None,
    categorical: list[str] | None = None,
    n_topics: int = TopicSettings.n_topics,
    mixing: str = TopicSettings.mixing,
    kernel: str = TopicSettings.kernel,
    event_columns: list[str] | None = None,
    subject_curves: bool = TopicSettings.subject_curves,
    n_steps: int | None = TopicSettings.n_steps,
    learning_rate: float = TopicSettings.learning_rate,
    batch_size: int = TopicSettings.batch_size,
    hidden_size: int = TopicSettings.hidden_size,
    device: str = TopicSettings.device,
    random_seed: int = TopicSettings.random_seed,
    n_threads: int = 1,
    allow_mixed_samples: bool = False,
) -> tuple[TopicModel, biom.Table, pd.DataFrame]:
    study = checked_study(locals())
    from q2_lgtm.topics.fitting import fit_topics

    with threads(n_threads):
        model = fit_topics(study, settings_from(TopicSettings, locals()))
    announce(model.notes)
    return model, shares_table(model.topic_proportions), model.topic_loadings


def transform(model: TopicModel, table: biom.Table, n_threads: int = 1) -> biom.Table:
    profiles = read_new_table(table, FittedFeatures(model.study.feature_ids))
    from q2_lgtm.topics.factorisation.shares import infer_shares

    with threads(n_threads):
        shares = infer_shares(profiles.values, model.loadings)
    announce(profiles.notes)
    return shares_table(pd.DataFrame(shares, profiles.sample_ids, model.topic_ids))


def score_covariates(
    model: TopicModel, random_seed: int = 0, n_threads: int = 1
) -> CovariateEffects:
    from q2_lgtm.topics.effects.sobol import covariate_effects

    with threads(n_threads):
        return covariate_effects(model, random_seed)


def _contrast(
    model: TopicModel,
    covariates: list[str] | None = None,
    reference_levels: list[str] | None = None,
    random_seed: int = 0,
    n_threads: int = 1,
) -> TopicContrasts:
    from q2_lgtm.topics.effects.contrasts import contrast_levels

    with threads(n_threads):
        contrasts = contrast_levels(model, covariates, reference_levels or (), random_seed)
    announce(contrasts.notes)
    return contrasts


def simulate(
    n_subjects: int = SimulationSettings.n_subjects,
    n_time_points: int = SimulationSettings.n_time_points,
    n_features: int = SimulationSettings.n_features,
    n_topics: int = SimulationSettings.n_topics,
    time_effect: float = SimulationSettings.time_effect,
    group_effect: float = SimulationSettings.group_effect,
    exposure_effect: float = SimulationSettings.exposure_effect,
    subject_sd: float = SimulationSettings.subject_sd,
    noise_sd: float = SimulationSettings.noise_sd,
    autocorrelation: float = SimulationSettings.autocorrelation,
    missing_visits: float = SimulationSettings.missing_visits,
    missing_values: float = SimulationSettings.missing_values,
    depth: int = SimulationSettings.depth,
    random_seed: int = SimulationSettings.random_seed,
) -> tuple[biom.Table, qiime2.Metadata, pd.DataFrame, biom.Table]:
    made = simulate_study(settings_from(SimulationSettings, locals()))
    return made.table, qiime2.Metadata(made.metadata), made.loadings, shares_table(made.proportions)


def checked_study(arguments: dict[str, Any]) -> Study:
    """The study of an action's arguments, with notes on what its design can't separate."""
    from q2_lgtm.evidence.design_checks import check_design

    metadata = arguments["metadata"].to_dataframe()
    study = read_study(arguments["table"], metadata, study_columns(arguments))
    return replace(study, notes=study.notes + check_design(study.visits))


def shares_table(shares: pd.DataFrame) -> biom.Table:
    """Samples x topics, as a feature table."""
    return biom.Table(shares.to_numpy().T, shares.columns.to_numpy(), shares.index.to_numpy())
