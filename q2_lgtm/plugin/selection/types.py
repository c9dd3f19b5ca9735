"""The semantic types of choosing the number of topics."""

from qiime2.plugin import Plugin, SemanticType

from q2_lgtm.plugin.formats import ResultDirFmt, register_result
from q2_lgtm.results.topics import selection

TopicTrials = SemanticType("TopicTrials")


class TopicTrialsDirFmt(ResultDirFmt):
    holds = selection.TopicTrials


def register_types(plugin: Plugin) -> None:
    plugin.register_semantic_types(TopicTrials)
    register_result(
        plugin, TopicTrials, TopicTrialsDirFmt, "The fits of one task of `choose-topics`."
    )
