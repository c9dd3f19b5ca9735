"""Usage examples, on the small simulated study of the topic model's."""

from functools import cache
from typing import Any

from qiime2.sdk import PluginManager, usage

from q2_lgtm.plugin.topics.examples import run, study_inputs

_SETTINGS = {"covariates": ["sex"], "outcome_column": "group", "n_repeats": 1}


@cache
def _fitted() -> Any:
    given: dict[str, Any] = study_inputs(usage.ExecutionUsage()) | _SETTINGS
    data = {name: given[name].execute() for name in ("table", "metadata")}
    return PluginManager().plugins["lgtm"].actions["fit_outcome"](**given | data)


def fit_outcome(use: Any) -> None:
    outputs = {
        "outcome_model": "OutcomeModel",
        "predictions": "OutcomePredictions",
        "scores": "ModelScores",
        "visualization": "Visualization",
    }
    run(use, "fit_outcome", outputs, **study_inputs(use) | _SETTINGS)


def predict_outcome(use: Any) -> None:
    study = study_inputs(use)
    inputs = {name: study[name] for name in ("table", "metadata")}
    model = use.init_artifact("outcome_model", lambda: _fitted().outcome_model)
    outputs = {"predictions": "OutcomePredictions"}
    run(use, "predict_outcome", outputs, outcome_model=model, **inputs)


def view_outcome_predictions(use: Any) -> None:
    predictions = use.init_artifact("predictions", lambda: _fitted().predictions)
    outputs = {"visualization": "Visualization"}
    run(use, "view_outcome_predictions", outputs, predictions=predictions)
