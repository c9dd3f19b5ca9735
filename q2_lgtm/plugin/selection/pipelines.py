"""`choose_topics`, and the quicker choice that `analyze` makes."""

from q2_lgtm.plugin.settings_objects import as_arguments
from q2_lgtm.plugin.study_parameters import StudyParameters
from q2_lgtm.results.topic_model import TopicSettings
from q2_lgtm.results.topics.selection import SelectionSettings


def choose_topics(
    ctx,
    table,
    metadata,
    design: StudyParameters,
    settings: TopicSettings,
    search: SelectionSettings,
    n_threads=1,
):
    try_counts = ctx.get_action("lgtm", "_try_topic_counts")
    # Start every task before reading any result, so that they can run side by side.
    tasks = [
        try_counts(
            table=table,
            metadata=metadata,
            partition=number,
            n_threads=n_threads,
            **as_arguments(design, settings, search),
        )
        for number in range(search.n_tasks)
    ]
    # Older frameworks refuse a list that mixes recycled results with running ones.
    trials = [task.trials.result() for task in tasks]
    (selection,) = ctx.get_action("lgtm", "_select_topics")(trials=trials)
    (visualization,) = ctx.get_action("lgtm", "_view_selection")(selection=selection)
    return selection, visualization


def select_topics(ctx, table, metadata, design, settings, search, n_threads):
    """A TopicSelection artifact for `auto`. Each count starts from the last, so it is one task."""
    (selection,) = ctx.get_action("lgtm", "_auto_topics")(
        table=table,
        metadata=metadata,
        n_threads=n_threads,
        **as_arguments(design, settings, search),
    )
    return selection
