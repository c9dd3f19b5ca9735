"""All that the report of a topic model shows."""

from collections.abc import Sequence
from dataclasses import dataclass

from q2_lgtm.reports.features.view import EffectsView
from q2_lgtm.results.feature_effects import FeatureEffects
from q2_lgtm.results.recovery import Recovery
from q2_lgtm.results.topic_model import TopicModel
from q2_lgtm.results.topics.findings import CovariateEffects, LatentCurves, TopicContrasts
from q2_lgtm.results.topics.selection import TopicSelection


@dataclass(frozen=True, eq=False)
class Analysis:
    model: TopicModel
    curves: LatentCurves
    effects: CovariateEffects
    topics: FeatureEffects  # their sizes under time and the significant covariates
    within_subjects: Sequence[
        str
    ] = ()  # the covariates under which subjects are their own controls
    scheduled: Sequence[str] = ()  # those that all subjects have at the same times
    features: EffectsView | None = None  # under time and the significant covariates
    diversity: EffectsView | None = None  # under all
    recovery: Recovery | None = None
    contrasts: TopicContrasts | None = None
    selection: TopicSelection | None = None
