"""The hidden steps of `choose_topics`, and of `auto`."""

from pathlib import Path

import biom
import qiime2

from q2_lgtm.plugin.runtime import announce, threads
from q2_lgtm.plugin.study_parameters import StudyParameters, checked_study
from q2_lgtm.results.topic_model import TopicSettings
from q2_lgtm.results.topics.selection import SelectionSettings, TopicSelection, TopicTrials


def _try_topic_counts(
    table: biom.Table,
    metadata: qiime2.Metadata,
    design: StudyParameters,
    settings: TopicSettings,
    search: SelectionSettings,
    partition: int,
    n_threads: int = 1,
) -> TopicTrials:
    study = checked_study(table, metadata, design)
    from q2_lgtm.topics.selection.trials import run_trials

    with threads(n_threads):
        return run_trials(study, settings, search, partition)


def _auto_topics(
    table: biom.Table,
    metadata: qiime2.Metadata,
    design: StudyParameters,
    settings: TopicSettings,
    search: SelectionSettings,
    n_threads: int = 1,
) -> TopicSelection:
    study = checked_study(table, metadata, design)
    from q2_lgtm.topics.selection.rules import select
    from q2_lgtm.topics.selection.trials import run_quick_trials

    with threads(n_threads):
        return select([run_quick_trials(study, settings, search)])


def _select_topics(trials: TopicTrials) -> TopicSelection:
    from q2_lgtm.topics.selection.rules import select

    with threads(1):
        return select(trials)  # type: ignore[arg-type]  # the framework passes a list of them


def _view_selection(output_dir: str, selection: TopicSelection) -> None:
    from q2_lgtm.reports.topics.selection import write_selection

    announce(selection.notes)
    write_selection(Path(output_dir), selection)
