"""All that the report of a topic model shows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from q2_lgtm.results.feature_effects import FeatureEffects
from q2_lgtm.results.topic_model import TopicModel
from q2_lgtm.results.topics.findings import CovariateEffects, LatentCurves, TopicContrasts
from q2_lgtm.results.topics.selection import TopicSelection


@dataclass(frozen=True, eq=False)
class Analysis:
    model: TopicModel
    curves: LatentCurves
    effects: CovariateEffects
    # Sizes from each response's own data: of the significant covariates, and for diversity of all.
    topics: FeatureEffects
    references: Mapping[str, str]  # the level of each categorical covariate
    within_subjects: Sequence[
        str
    ] = ()  # the covariates under which subjects are their own controls
    scheduled: Sequence[str] = ()  # those that all subjects have at the same times
    features: FeatureEffects | None = None
    diversity: FeatureEffects | None = None
    contrasts: TopicContrasts | None = None
    selection: TopicSelection | None = None
