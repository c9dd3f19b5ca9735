"""The hidden steps of `choose_topics`."""

from pathlib import Path

import biom
import qiime2

from q2_lgtm.plugin.parameters import settings_from
from q2_lgtm.plugin.runtime import announce, threads
from q2_lgtm.plugin.topics.methods import checked_study
from q2_lgtm.results.topic_model import TopicSettings
from q2_lgtm.results.topics.selection import SelectionSettings, TopicSelection, TopicTrials


def _try_topic_counts(
    table: biom.Table,
    metadata: qiime2.Metadata,
    state_column: str,
    individual_id_column: str,
    partition: int,
    covariates: list[str] | None = None,
    categorical: list[str] | None = None,
    min_topics: int = SelectionSettings.min_topics,
    max_topics: int = SelectionSettings.max_topics,
    n_repeats: int = SelectionSettings.n_repeats,
    num_partitions: int = SelectionSettings.num_partitions,
    mixing: str = TopicSettings.mixing,
    kernel: str = TopicSettings.kernel,
    event_columns: list[str] | None = None,
    subject_curves: bool = TopicSettings.subject_curves,
    n_steps: int | None = TopicSettings.n_steps,
    learning_rate: float = TopicSettings.learning_rate,
    batch_size: int = TopicSettings.batch_size,
    hidden_size: int = TopicSettings.hidden_size,
    device: str = TopicSettings.device,
    random_seed: int = TopicSettings.random_seed,
    n_threads: int = 1,
    allow_mixed_samples: bool = False,
) -> TopicTrials:
    study = checked_study(locals())
    from q2_lgtm.topics.selection.trials import run_trials

    search = settings_from(SelectionSettings, locals())
    with threads(n_threads):
        return run_trials(study, settings_from(TopicSettings, locals()), search, partition)


def _select_topics(trials: TopicTrials) -> TopicSelection:
    from q2_lgtm.topics.selection.rules import select

    with threads(1):
        return select(trials)  # type: ignore[arg-type]  # the framework passes a list of them


def _view_selection(output_dir: str, selection: TopicSelection) -> None:
    from q2_lgtm.reports.topics.selection import write_selection

    announce(selection.notes)
    write_selection(Path(output_dir), selection)
