"""The topic model's inputs and parameters, each with its type and its help text."""

from typing import get_args

from q2_types.feature_data import FeatureData, Taxonomy
from q2_types.feature_table import FeatureTable, Frequency, RelativeFrequency
from qiime2.plugin import Bool, Choices, Float, Int, List, Range, Str

from q2_lgtm.plugin.parameters import RUN, Described
from q2_lgtm.plugin.study_parameters import DESIGN, STUDY
from q2_lgtm.plugin.topics.types import (
    CovariateEffects,
    TopicContrasts,
    TopicLoading,
    TopicModel,
    TopicSelection,
)
from q2_lgtm.results.topics.additive_gp import Kernel, Mixing

MAX_TOPICS = 50

INPUTS: Described = {
    "table": (
        FeatureTable[Frequency | RelativeFrequency],
        "Counts, proportions or percentages. Don't rarefy or log-transform them.",
    ),
    "model": (TopicModel, "A topic model from `fit` or `analyze`."),
    "taxonomy": (FeatureData[Taxonomy], "Names for the features. It may cover only some of them."),
    "effects": (CovariateEffects, "This model's effects, from `score-covariates`."),
    "contrasts": (TopicContrasts, "This model's contrasts, from `contrast`."),
    "selection": (TopicSelection, "How the number of topics was chosen, from `choose-topics`."),
    "reference_topics": (
        FeatureData[TopicLoading],
        "Another study's `topic_loadings`, to hold fixed so that the two can be compared topic by "
        "topic. They take the place of `n_topics`. Features must be named alike.",
    ),
}

FIT: Described = {
    **STUDY,
    **RUN,
    "n_topics": (Int % Range(1, MAX_TOPICS, inclusive_end=True), "How many topics to find."),
    "mixing": (
        Str % Choices(get_args(Mixing)),
        "How the effects of time, subject and covariates combine. `additive` sums them before one "
        "softmax. `average` is the published model, in which each added covariate dilutes the "
        "others. Leave it alone, except to reproduce the paper.",
    ),
    "kernel": (
        Str % Choices(get_args(Kernel)),
        "How smooth the curves are, from `squared-exponential` (gradual change) through "
        "`matern52` to `matern32` (abrupt change). It can usually be left alone.",
    ),
    "event_columns": (
        List[Str],
        "Metadata columns that each hold the time of a subject's event, such as weaning, in the "
        "unit of the state column, and blank if it never happened. Each adds a curve over the "
        "time since the event.",
    ),
    "subject_curves": (Bool, "Let each subject's own effect change over time."),
    "n_steps": (
        Int % Range(10, 100_000, inclusive_end=True),
        "Training steps. By default, as many as convergence takes, within a limit. Leave it "
        "alone, unless the report says that training did not converge.",
    ),
    "learning_rate": (
        Float % Range(0, 1, inclusive_start=False, inclusive_end=True),
        "The largest step size in training. Leave it alone.",
    ),
    "batch_size": (
        Int % Range(16, None),
        "The most samples in one training step. Lower it only if memory runs out.",
    ),
    "hidden_size": (
        Int % Range(1, 1024, inclusive_end=True),
        "Width of the encoder's layer. Leave it alone.",
    ),
    "device": (Str % Choices("cpu", "cuda"), "Where to train. A model opens on either."),
}

CONTRAST: Described = {
    **RUN,
    "covariates": (List[Str], "The model's covariates and events to contrast. By default, all."),
    "reference_levels": (
        List[Str],
        "Levels to compare the others with, each as `column::level`. By default, a column's "
        "first level, in alphabetical or numerical order, that any subject starts in.",
    ),
}

ANALYZE: Described = {
    **FIT,
    **DESIGN,
    "n_topics": (
        FIT["n_topics"][0] | Str % Choices("auto"),
        "How many topics to find. `auto` adds topics until they stop explaining held-out samples.",
    ),
    "reference_levels": CONTRAST["reference_levels"],
}

_EFFECT = Float % Range(-10, 10, inclusive_end=True)
_SPREAD = Float % Range(0, 10, inclusive_end=True)
_FRACTION = Float % Range(0, 1)

SIMULATE: Described = {
    **RUN,
    "n_subjects": (Int % Range(1, 100_000, inclusive_end=True), "Subjects, in two equal groups."),
    "n_time_points": (Int % Range(2, 1000, inclusive_end=True), "Planned visits of each subject."),
    "n_features": (Int % Range(2, 10**6, inclusive_end=True), "Features in the table."),
    "n_topics": (FIT["n_topics"][0], "True topics."),
    "time_effect": (_EFFECT, "How far each topic's log odds wax and wane over the study."),
    "group_effect": (_EFFECT, "Mean rise in the first topic's log odds in the `treated` group."),
    "exposure_effect": (_EFFECT, "Fall in the second topic's log odds under `exposure`."),
    "subject_sd": (_SPREAD, "Standard deviation of log odds between subjects."),
    "noise_sd": (_SPREAD, "Standard deviation of log odds between a subject's visits."),
    "autocorrelation": (_FRACTION, "Correlation of that noise from one visit to the next."),
    "missing_visits": (_FRACTION, "Chance that a visit after the first is missed."),
    "missing_values": (_FRACTION, "Chance that a sample's `exposure` is blank."),
    "depth": (Int % Range(1, 10**9, inclusive_end=True), "Reads in each sample."),
}
