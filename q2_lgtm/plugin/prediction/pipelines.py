"""Each fold is an action of its own, so that QIIME 2 can run folds at once and resume them."""

import biom

from q2_lgtm.plugin.prediction.methods import N_FOLDS
from q2_lgtm.plugin.prediction.parameters import TASKS
from q2_lgtm.plugin.runtime import announce
from q2_lgtm.plugin.settings_objects import as_arguments
from q2_lgtm.plugin.study_parameters import StudyParameters, checked_study
from q2_lgtm.results.topic_model import TopicSettings
from q2_lgtm.study.errors import counted


def evaluate(
    ctx,
    table,
    metadata,
    design: StudyParameters,
    settings: TopicSettings,
    taxonomy=None,
    n_folds=N_FOLDS,
    tasks=None,
    compare_with=None,
    n_threads=1,
):
    from q2_lgtm.validation.tasks import plan_notes, planned_folds

    study = checked_study(table.view(biom.Table), metadata, design)
    wanted = [task for task in TASKS if task in (tasks or TASKS)]
    plan = planned_folds(study.visits, wanted, n_folds, settings.random_seed)
    notes = [*study.notes, *plan_notes(plan, n_folds)]
    announce(notes)
    terms = ", ".join([design.columns.state, *design.columns.covariates, *design.columns.events])
    topics = counted(settings.n_topics, "topic")
    notes.insert(0, f"The model had {topics}, whose shares depended on {terms} and the subject.")

    score_fold = ctx.get_action("lgtm", "_score_fold")
    folds = [
        score_fold(
            table=table,
            metadata=metadata,
            task=task,
            fold=fold + 1,
            n_folds=n_folds,
            compare_with=compare_with,
            n_threads=n_threads,
            **as_arguments(design, settings),
        ).scores
        for task, count in plan.items()
        for fold in range(count)
    ]
    # Older frameworks refuse a list that mixes resumed folds with running ones.
    folds = [fold.result() for fold in folds]
    (scores,) = ctx.get_action("lgtm", "_join_folds")(folds=folds, notes=notes)
    (visualization,) = ctx.get_action("lgtm", "_view_evaluation")(scores=scores, taxonomy=taxonomy)
    return scores, visualization
