"""The topic model's methods. Each imports its mathematics late, since every command loads this."""

from dataclasses import replace

import biom
import pandas as pd
import qiime2

from q2_lgtm.plugin.runtime import announce, threads
from q2_lgtm.plugin.study_parameters import StudyParameters, checked_study
from q2_lgtm.results.topic_model import TopicModel, TopicSettings
from q2_lgtm.results.topics.findings import CovariateEffects, TopicContrasts
from q2_lgtm.study import FittedFeatures, read_new_table
from q2_lgtm.study.simulate import SimulationSettings, simulate_study


def fit(
    table: biom.Table,
    metadata: qiime2.Metadata,
    design: StudyParameters,
    settings: TopicSettings,
    n_threads: int = 1,
    reference_topics: pd.DataFrame = None,
) -> tuple[TopicModel, biom.Table, pd.DataFrame]:
    study = checked_study(table, metadata, design)
    from q2_lgtm.topics.fitting import fit_topics

    with threads(n_threads):
        model = fit_topics(study, settings, reference_topics)
    announce(model.notes)
    return model, shares_table(model.topic_proportions), model.topic_loadings


def transform(model: TopicModel, table: biom.Table, n_threads: int = 1) -> biom.Table:
    profiles = read_new_table(
        table, FittedFeatures(model.study.feature_ids, loadings=model.loadings)
    )
    from q2_lgtm.topics.factorisation.shares import infer_shares

    with threads(n_threads):
        shares = infer_shares(profiles.values, model.loadings)
    announce(profiles.notes)
    return shares_table(pd.DataFrame(shares, profiles.sample_ids, model.topic_ids))


def score_covariates(
    model: TopicModel, random_seed: int = 0, n_threads: int = 1
) -> CovariateEffects:
    from q2_lgtm.topics.effects.topic_tests import covariate_effects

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
    from q2_lgtm.topics.effects.topic_tests import with_evidence

    with threads(n_threads):
        contrasts = contrast_levels(model, covariates, reference_levels or (), random_seed)
        contrasts = with_evidence(contrasts, model, reference_levels or (), random_seed)
    announce(contrasts.notes)
    return contrasts


def simulate(
    settings: SimulationSettings,
    group_effect: float = 1.5,  # the default study, on which people learn, then shows it reliably
) -> tuple[biom.Table, qiime2.Metadata, pd.DataFrame, biom.Table]:
    made = simulate_study(replace(settings, group_effect=group_effect))
    return made.table, qiime2.Metadata(made.metadata), made.loadings, shares_table(made.proportions)


def shares_table(shares: pd.DataFrame) -> biom.Table:
    """Samples x topics, as a feature table."""
    return biom.Table(shares.to_numpy().T, shares.columns.to_numpy(), shares.index.to_numpy())
