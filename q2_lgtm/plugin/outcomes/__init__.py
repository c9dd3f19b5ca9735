"""Predicting an outcome from subjects' series."""

from qiime2.plugin import Plugin, Visualization

from q2_lgtm.plugin.outcomes import examples, methods, pipelines
from q2_lgtm.plugin.outcomes.parameters import FIT, INPUTS, PREDICT
from q2_lgtm.plugin.outcomes.types import (
    OutcomeModel,
    OutcomePredictions,
    OutcomeTrials,
    register_types,
)
from q2_lgtm.plugin.parameters import Described, register_action
from q2_lgtm.plugin.scores import ModelScores

_FITTED: Described = {
    "outcome_model": (
        OutcomeModel,
        "The model of all subjects, for `predict-outcome`. It holds no sample, subject or ID, but "
        "its provenance holds your metadata: see docs/outcomes.md before you share it.",
    ),
    "predictions": (OutcomePredictions, "Each subject's prediction, made while it was held out."),
    "scores": (ModelScores, "Held-out scores: of all predictions as fold 0, and then by fold."),
}


def register(plugin: Plugin) -> None:
    register_types(plugin)
    register_action(
        plugin.pipelines,
        pipelines.fit_outcome,
        inputs=INPUTS,
        parameters=FIT,
        outputs={
            **_FITTED,
            "visualization": (Visualization, "How well, how early, and by which features."),
        },
        name="Predict an outcome from the microbiome's course",
        description="Learn to predict a group or a number from each subject's series, and test on "
        "held-out subjects whether that beats chance and the covariates. Name the time, subject "
        "and `outcome_column`. Add `until` to use early samples only, or `horizon` if the outcome "
        "changes. The numbers of topics, folds, repeats and permutations can be left alone.",
        cites=("scikit_learn", "permutation_test"),
        examples={"predict_a_group": examples.fit_outcome},
    )
    register_action(
        plugin.methods,
        methods.predict_outcome,
        inputs=INPUTS,
        parameters=PREDICT,
        outputs={"predictions": (OutcomePredictions, "For `view-outcome-predictions`, or export.")},
        name="Predict the outcome of new subjects",
        description="Apply a model from `fit-outcome` to new subjects or another cohort, and score "
        "it where their outcome is recorded. Features must be named as in the fit, and a table "
        "that has too few of the model's is refused. If columns are named as in the fit, no "
        "parameter is needed.",
        examples={"apply_a_model": examples.predict_outcome},
    )
    register_action(
        plugin.visualizers,
        methods.view_outcome_predictions,
        inputs=INPUTS,
        parameters={},
        name="Show predicted outcomes",
        description="Each subject's prediction, how much of the model the table had, and the "
        "accuracy and calibration where the outcome is recorded.",
        examples={"show_predictions": examples.view_outcome_predictions},
    )
    register_action(
        plugin.methods,
        methods._cross_validate_outcome,
        inputs=INPUTS,
        parameters=FIT,
        outputs={"trials": (OutcomeTrials, "Held-out predictions, and those of permutations.")},
        name="Cross-validate an outcome model",
        description="One task of `fit-outcome`.",
    )
    register_action(
        plugin.methods,
        methods._evaluate_outcome,
        inputs=INPUTS,
        parameters=FIT,
        outputs={**_FITTED, "findings": INPUTS["findings"]},
        name="Fit and score an outcome model",
        description="Score the folds of `fit-outcome`, and fit the model to all subjects.",
    )
    register_action(
        plugin.visualizers,
        methods._view_outcome,
        inputs=INPUTS,
        parameters={},
        name="Show an outcome model",
        description="The page of `fit-outcome`.",
    )
