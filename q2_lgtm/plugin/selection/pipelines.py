"""`choose_topics`, and the part of it that `analyze` uses."""

from inspect import signature

from q2_lgtm.plugin.parameters import settings_from
from q2_lgtm.plugin.selection import methods
from q2_lgtm.results.topic_model import TopicSettings
from q2_lgtm.results.topics.selection import SelectionSettings


def choose_topics(
    ctx,
    table,
    metadata,
    state_column,
    individual_id_column,
    covariates=None,
    categorical=None,
    min_topics=SelectionSettings.min_topics,
    max_topics=SelectionSettings.max_topics,
    n_repeats=SelectionSettings.n_repeats,
    num_partitions=SelectionSettings.num_partitions,
    mixing=TopicSettings.mixing,
    kernel=TopicSettings.kernel,
    event_columns=None,
    subject_curves=TopicSettings.subject_curves,
    n_steps=TopicSettings.n_steps,
    learning_rate=TopicSettings.learning_rate,
    batch_size=TopicSettings.batch_size,
    hidden_size=TopicSettings.hidden_size,
    device=TopicSettings.device,
    random_seed=TopicSettings.random_seed,
    n_threads=1,
    allow_mixed_samples=False,
):
    selection = select_topics(ctx, locals())
    (visualization,) = ctx.get_action("lgtm", "_view_selection")(selection)
    return selection, visualization


def select_topics(ctx, arguments):
    """A TopicSelection artifact from a pipeline's arguments, as `locals()` gives them."""
    search = settings_from(SelectionSettings, arguments)
    names = signature(methods._try_topic_counts).parameters
    passed = {name: value for name, value in arguments.items() if name in names}
    try_counts = ctx.get_action("lgtm", "_try_topic_counts")
    # Start every task before reading any result, so that they can run side by side.
    tasks = [try_counts(**passed, partition=number) for number in range(search.n_tasks)]
    # Older frameworks refuse a list that mixes recycled results with running ones.
    trials = [task.trials.result() for task in tasks]
    (selection,) = ctx.get_action("lgtm", "_select_topics")(trials)
    return selection
