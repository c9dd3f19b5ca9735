"""What `summarize` computes for its report. It is imported late, as the mathematics is."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd

from q2_lgtm.evidence.curves import observed_curves
from q2_lgtm.evidence.design import Design
from q2_lgtm.evidence.diversity import diversity_metrics
from q2_lgtm.evidence.effects import estimate_effects, measured_families
from q2_lgtm.evidence.features import feature_families, feature_notes
from q2_lgtm.evidence.levels import reference_codes
from q2_lgtm.evidence.recovery import response_and_recovery
from q2_lgtm.plugin.runtime import announce
from q2_lgtm.reports.features.view import EffectsView
from q2_lgtm.reports.topics.analysis import Analysis
from q2_lgtm.results.conventions import MIN_PREVALENCE
from q2_lgtm.results.feature_effects import FEATURE, METRIC, TOPIC, FeatureEffects
from q2_lgtm.results.topic_model import TopicModel
from q2_lgtm.results.topics.findings import CovariateEffects, TopicContrasts
from q2_lgtm.study import InputError, Visits
from q2_lgtm.topics.effects.contrasts import contrast_levels
from q2_lgtm.topics.effects.curves import latent_curves
from q2_lgtm.topics.effects.topic_tests import covariate_effects, topic_family


def analysis_of(
    model: TopicModel,
    effects: CovariateEffects | None,
    contrasts: TopicContrasts | None,
    reference_levels: Sequence[str],
    taxonomy: pd.Series | None,
    seed: int,
) -> Analysis:
    visits, design = model.study.visits, Design(model.study.visits)
    references = _references(visits, reference_levels, contrasts)
    reference_levels = [f"{name}::{level}" for name, level in references.items()]
    codes = reference_codes(visits, reference_levels)
    effects = effects or covariate_effects(model, seed)
    significant = [name for name in effects.significant if name in design.names]
    if not contrasts and (found := [name for name in significant if name in design.terms]):
        contrasts = contrast_levels(model, found, reference_levels, seed)
        announce(contrasts.notes)

    measured = [name for name in design.names if name in (visits.columns.state, *significant)]
    topics, features, diversity = _own_effects(model, design, measured, codes, taxonomy, seed)
    tested = effects.table.dropna(subset="p_value")["covariate"].unique()
    return Analysis(
        model,
        latent_curves(model, seed),
        effects,
        topics=topics,
        features=features,
        diversity=diversity,
        within_subjects=[x for x in tested if x in design.names and design.effect(x).own_controls],
        scheduled=[name for name in design.terms if design.is_scheduled(name)],
        recovery=response_and_recovery(model.study, codes, seed),
        contrasts=contrasts,
    )


def _own_effects(
    model: TopicModel,
    design: Design,
    measured: Sequence[str],
    references: Mapping[str, int],
    taxonomy: pd.Series | None,
    seed: int,
) -> tuple[FeatureEffects, EffectsView | None, EffectsView]:
    """The effects of the `measured` names on topics and on features, and of all on diversity."""
    study, features = model.study, list(feature_families(model.study))
    values, metric_notes = diversity_metrics(study, design)
    metrics = measured_families(METRIC, values)
    families = (topic_family(model), *features, *metrics)
    work = [(name, family) for name in measured for family in families]
    work += [(name, metric) for name in design.names if name not in measured for metric in metrics]
    found = estimate_effects(design, work, references, seed)

    of_features = None
    if features:
        notes = tuple(feature_notes(study, features, MIN_PREVALENCE))
        curves = observed_curves(design, features, references, measured)
        of_features = EffectsView(replace(_of_rank(found, FEATURE), notes=notes), curves, taxonomy)
    of_metrics = replace(_of_rank(found, METRIC), notes=tuple(metric_notes), unit="own units")
    diversity = EffectsView(of_metrics, observed_curves(design, metrics, references))
    return _of_rank(found, TOPIC), of_features, diversity


def _of_rank(effects: FeatureEffects, rank: str) -> FeatureEffects:
    table, periods = (
        rows[rows["rank"] == rank].reset_index(drop=True)
        for rows in (effects.table, effects.periods)
    )
    return replace(effects, table=table, periods=periods)


def _references(
    visits: Visits, reference_levels: Sequence[str], contrasts: TopicContrasts | None
) -> dict[str, str]:
    """Each categorical covariate's level. One that the contrasts compare has theirs."""
    references = {
        name: visits.frame[name].cat.categories[code]
        for name, code in reference_codes(visits, reference_levels).items()
    }
    if not contrasts:
        return references
    used = contrasts.table.groupby("covariate")["reference"].first()
    for name, level in used[used.index.isin(references)].items():
        is_chosen = any(text.startswith(f"{name}::") for text in reference_levels)
        if is_chosen and level != references[name]:
            raise InputError(
                f"The contrasts compare {name!r} with {level!r}, and `reference_levels` with "
                f"{references[name]!r}. Leave that level out, or compute the contrasts with it."
            )
        references[name] = level
    return references
