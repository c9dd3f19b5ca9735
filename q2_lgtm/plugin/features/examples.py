"""Usage examples, on the topic model's small simulated study."""

from typing import Any

from q2_lgtm.plugin.topics.examples import run, study_inputs

_OUTPUTS = {"feature_effects": "FeatureEffects", "visualization": "Visualization"}


def score_features(use: Any) -> None:
    run(use, "score_features", _OUTPUTS, **study_inputs(use))


def score_metrics(use: Any) -> None:
    run(use, "score_metrics", _OUTPUTS, **study_inputs(use))
