"""The repeats of the cross-validation are tasks of their own, so QIIME 2 can run them at once."""

from q2_lgtm.plugin.settings_objects import as_arguments
from q2_lgtm.plugin.study_parameters import StudyParameters
from q2_lgtm.results.outcomes.model import OutcomeSettings


def fit_outcome(
    ctx,
    table,
    metadata,
    design: StudyParameters,
    settings: OutcomeSettings,
    pathways=None,
    metabolites=None,
    taxonomy=None,
    n_threads=1,
):
    study = {"table": table, "pathways": pathways, "metabolites": metabolites, "metadata": metadata}
    arguments = study | as_arguments(design, settings) | {"n_threads": n_threads}
    cross_validate = ctx.get_action("lgtm", "_cross_validate_outcome")
    # Start every task before reading any result, so that they can run side by side.
    tasks = [cross_validate(partition=number, **arguments) for number in range(settings.n_tasks)]
    # Older frameworks refuse a list that mixes recycled results with running ones.
    trials = [task.trials.result() for task in tasks]
    model, predictions, scores, findings = ctx.get_action("lgtm", "_evaluate_outcome")(
        trials=trials, **arguments
    )
    (visualization,) = ctx.get_action("lgtm", "_view_outcome")(findings=findings, taxonomy=taxonomy)
    return model, predictions, scores, visualization
