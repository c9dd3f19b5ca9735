"""The inputs and parameters of predicting an outcome, each with its type and its help text."""

from qiime2.plugin import Bool, Float, Int, List, Range, Str

from q2_lgtm.plugin.network.parameters import INPUTS as LAYER_INPUTS
from q2_lgtm.plugin.outcomes.types import (
    OutcomeFindings,
    OutcomeModel,
    OutcomePredictions,
    OutcomeTrials,
)
from q2_lgtm.plugin.parameters import RUN, Described
from q2_lgtm.plugin.study_parameters import STUDY

_MOST_REPEATS = 100

INPUTS: Described = {
    "table": (LAYER_INPUTS["taxa"][0], "Counts, proportions or percentages of taxa."),
    **{name: LAYER_INPUTS[name] for name in ("pathways", "metabolites", "taxonomy")},
    "outcome_model": (OutcomeModel, "A model from `fit-outcome`."),
    "predictions": (OutcomePredictions, "From `predict-outcome` or `fit-outcome`."),
    "trials": (List[OutcomeTrials], "The folds of every task."),
    "findings": (OutcomeFindings, "The scores, and what carries them."),
}

FIT: Described = {
    **STUDY,
    **RUN,
    "covariates": (
        List[Str],
        "Metadata columns that are known when the prediction is made, such as age. The report says "
        "whether the microbiome adds to them. Cells may be blank.",
    ),
    "categorical": (List[Str], "Covariates, or the outcome, coded as numbers but really groups."),
    "outcome_column": (
        Str,
        "Metadata column to predict: groups, or a number. Without `horizon` it is fixed for each "
        "subject, and need be filled in only once. Subjects with no value are left out.",
    ),
    "until": (
        Float,
        "Use only samples up to and including this time (days, where times are dates). Give it "
        "whenever later samples may show the outcome's effects.",
    ),
    "horizon": (
        Float % Range(0, None),
        "For an outcome that changes: from each visit and those before it, predict the value at "
        "the first visit at least this much later. 0 is the next visit.",
    ),
    "n_topics": (Int % Range(0, 51), "Topics whose shares join the taxa. 0 uses none."),
    "n_folds": (Int % Range(3, None), "Folds of subjects, or of clusters, to hold out in turn."),
    "n_repeats": (
        Int % Range(1, _MOST_REPEATS, inclusive_end=True),
        "How many times to draw the folds. One is enough for thousands of subjects.",
    ),
    "n_permutations": (
        Int % Range(19, 10_000),
        "Shuffled outcomes to refit. The least p-value is 1 / (this + 1).",
    ),
    "fold_column": (
        Str,
        "Metadata column with your own folds, such as study sites, in place of `n_folds` and "
        "`n_repeats`.",
    ),
    "num_partitions": (
        Int % Range(1, None),
        "How many tasks share the repeats, for `--parallel`. It does not change the result.",
    ),
    "partition": (Int % Range(0, _MOST_REPEATS), "Which of the tasks this is, from 0."),
}

PREDICT: Described = {
    "metadata": STUDY["metadata"],
    "state_column": (Str, "The time column, if named otherwise. Its unit must be the model's."),
    "individual_id_column": (Str, "The subject column, if named otherwise."),
    "outcome_column": (Str, "The outcome's column, if named otherwise."),
    "cluster_column": (Str, "What the new subjects share. It becomes the unit of intervals."),
    "microbiome_only": (Bool, "Predict without the model's covariates or the outcome's past."),
    "n_threads": RUN["n_threads"],
}
