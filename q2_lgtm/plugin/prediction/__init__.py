"""Predictions of the topic model, and their evaluation."""

from q2_types.feature_table import FeatureTable, RelativeFrequency
from qiime2.plugin import Plugin, Visualization

from q2_lgtm.plugin import intervals, scores
from q2_lgtm.plugin.parameters import Described, register_action
from q2_lgtm.plugin.prediction import examples, methods, pipelines
from q2_lgtm.plugin.prediction.parameters import EVALUATE, INPUTS, PREDICT

_SCORES: Described = {"scores": (scores.ModelScores, "A row per task, method, fold and metric.")}


def register(plugin: Plugin) -> None:
    scores.register(plugin)
    intervals.register(plugin)
    _register_prediction(plugin)
    _register_evaluation(plugin)


def _register_prediction(plugin: Plugin) -> None:
    register_action(
        plugin.methods,
        methods.predict,
        inputs=INPUTS,
        parameters=PREDICT,
        outputs={
            "predicted_table": (
                FeatureTable[RelativeFrequency],
                "Each visit's expected profile. These are estimates: don't test them as if they "
                "were samples.",
            ),
            "topic_proportions": (FeatureTable[RelativeFrequency], "Each visit's expected topics."),
        },
        name="Predict missed and later visits",
        description="Predict profiles and topic shares at any times, from covariates and from "
        "each subject's own samples. A subject that the model never saw gets the population's "
        "prediction, unless its samples come as a history. Give the model, and metadata that "
        "lists the visits. Leave the rest alone.",
        cites=("lgtm",),
        examples={"predict_missed_visits": examples.predict},
    )
    register_action(
        plugin.methods,
        methods.predict_intervals,
        inputs=INPUTS,
        parameters=PREDICT,
        outputs={
            "intervals": (
                intervals.PredictionIntervals,
                "A row per visit and topic or feature: `predicted`, `lower` and `upper`.",
            )
        },
        name="Predict visits, with intervals",
        description="Predict topic shares and chosen features as `predict` does, each with the "
        "range in which a new sample's value should fall. The ranges come from errors on samples "
        "that were hidden while the model was fitted. Give the model, and metadata that lists the "
        "visits. Choose with `features` and `level`, and leave the rest alone.",
        cites=("lgtm",),
        examples={"intervals_for_missed_visits": examples.predict_intervals},
    )


def _register_evaluation(plugin: Plugin) -> None:
    register_action(
        plugin.pipelines,
        pipelines.evaluate,
        inputs=INPUTS,
        parameters=EVALUATE,
        outputs=_SCORES | {"visualization": (Visualization, "Whether the model beats baselines.")},
        name="Score the topic model on held-out samples",
        description="Refit the model without some visits or subjects, predict those, and compare "
        "it with the study's mean, the subject's mean, the last observation and linear "
        "interpolation. Also measures the topics' fit, diversity and stability. Give the table, "
        "metadata, `state_column`, `individual_id_column`, `covariates` and `n_topics`, and "
        "anything else that you gave `fit`. Fewer `tasks` take less time. Leave the rest alone.",
        cites=("lgtm",),
        examples={"score_imputation": examples.evaluate},
    )
    register_action(
        plugin.methods,
        methods._score_fold,
        inputs=INPUTS,
        parameters=EVALUATE,
        outputs=_SCORES,
        name="Score one fold",
        description="A step of `evaluate`.",
    )
    register_action(
        plugin.methods,
        methods._join_folds,
        inputs=INPUTS,
        parameters=EVALUATE,
        outputs=_SCORES,
        name="Join folds, and compare methods",
        description="A step of `evaluate`.",
    )
    register_action(
        plugin.visualizers,
        methods._view_evaluation,
        inputs=INPUTS,
        parameters={},
        name="Report an evaluation",
        description="A step of `evaluate`.",
    )
