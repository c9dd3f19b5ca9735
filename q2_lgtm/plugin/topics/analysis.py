"""What `summarize` computes for its report. It is imported late, as the mathematics is."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from q2_lgtm.evidence.curves import observed_curves
from q2_lgtm.evidence.design import Design
from q2_lgtm.evidence.diversity import diversity_metrics
from q2_lgtm.evidence.effects import estimate_effects, measured_families
from q2_lgtm.evidence.features import feature_families
from q2_lgtm.evidence.levels import reference_codes
from q2_lgtm.evidence.recovery import response_and_recovery
from q2_lgtm.plugin.runtime import announce
from q2_lgtm.reports.features.view import EffectsView
from q2_lgtm.reports.topics.analysis import Analysis
from q2_lgtm.results.feature_curves import FeatureCurves
from q2_lgtm.results.feature_effects import METRIC, FeatureEffects
from q2_lgtm.results.topic_model import TopicModel
from q2_lgtm.results.topics.findings import CovariateEffects, TopicContrasts
from q2_lgtm.study import InputError, Visits
from q2_lgtm.topics.effects.contrasts import contrast_levels
from q2_lgtm.topics.effects.curves import latent_curves
from q2_lgtm.topics.effects.topic_tests import covariate_effects, own_effects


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
    own = own_effects(model, measured, codes, seed)
    metrics = measured_families(METRIC, diversity_metrics(model.study, design)[0])
    work = [(name, metric) for name in design.names if name not in measured for metric in metrics]
    diversity = own["diversity"]
    if work:
        diversity = FeatureEffects.joined([diversity, estimate_effects(design, work, codes, seed)])
    features = None
    if families := list(feature_families(model.study)):
        observed = _only(observed_curves(design, families, codes), measured)
        features = EffectsView(own["features"], observed, taxonomy)
    tested = effects.table.dropna(subset="p_value")["covariate"].unique()
    return Analysis(
        model,
        latent_curves(model, seed),
        effects,
        topics=own["topics"],
        features=features,
        diversity=EffectsView(diversity, observed_curves(design, metrics, codes)),
        within_subjects=[x for x in tested if x in design.names and design.effect(x).own_controls],
        scheduled=[name for name in design.terms if design.is_scheduled(name)],
        recovery=response_and_recovery(model.study, codes, seed),
        contrasts=contrasts,
    )


def _only(curves: FeatureCurves, names: Sequence[str]) -> FeatureCurves:
    """A page holds only the curves that it can show."""
    families = (
        replace(family, covariates=tuple(x for x in family.covariates if x.covariate in names))
        for family in curves.families
    )
    compared = tuple(each for each in curves.compared if each.covariate in names)
    return replace(curves, families=tuple(families), compared=compared)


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
