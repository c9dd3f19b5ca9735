"""Each fold is an action of its own, so that QIIME 2 can run folds at once and resume them."""

import biom

from q2_lgtm.plugin.prediction.methods import N_FOLDS
from q2_lgtm.plugin.prediction.parameters import TASKS
from q2_lgtm.plugin.runtime import announce
from q2_lgtm.plugin.topics.methods import checked_study
from q2_lgtm.results.topic_model import TopicSettings


def evaluate(
    ctx,
    table,
    metadata,
    state_column,
    individual_id_column,
    taxonomy=None,
    covariates=None,
    categorical=None,
    n_topics=TopicSettings.n_topics,
    mixing=TopicSettings.mixing,
    kernel=TopicSettings.kernel,
    event_columns=None,
    subject_curves=TopicSettings.subject_curves,
    n_steps=TopicSettings.n_steps,
    learning_rate=TopicSettings.learning_rate,
    batch_size=TopicSettings.batch_size,
    hidden_size=TopicSettings.hidden_size,
    device=TopicSettings.device,
    n_folds=N_FOLDS,
    tasks=None,
    compare_with=None,
    random_seed=TopicSettings.random_seed,
    n_threads=1,
    allow_mixed_samples=False,
):
    shared = {k: v for k, v in locals().items() if k not in ("ctx", "taxonomy", "tasks")}
    from q2_lgtm.validation.tasks import plan_notes, planned_folds

    study = checked_study(shared | {"table": table.view(biom.Table)})
    wanted = [task for task in TASKS if task in (tasks or TASKS)]
    plan = planned_folds(study.visits, wanted, n_folds, random_seed)
    notes = [*study.notes, *plan_notes(plan, n_folds)]
    announce(notes)

    score_fold = ctx.get_action("lgtm", "_score_fold")
    folds = [
        score_fold(task=task, fold=fold + 1, **shared)[0]
        for task, count in plan.items()
        for fold in range(count)
    ]
    # Older frameworks refuse a list that mixes resumed folds with running ones.
    folds = [fold.result() for fold in folds]
    (scores,) = ctx.get_action("lgtm", "_join_folds")(folds, notes or None)
    (visualization,) = ctx.get_action("lgtm", "_view_evaluation")(scores, taxonomy)
    return scores, visualization
