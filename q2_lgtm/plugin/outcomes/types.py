"""The semantic types of predicting an outcome."""

from qiime2.plugin import Plugin, SemanticType

from q2_lgtm.plugin.formats import ResultDirFmt, register_result
from q2_lgtm.results.outcomes import findings, model

OutcomeModel = SemanticType("OutcomeModel")
OutcomePredictions = SemanticType("OutcomePredictions")
OutcomeTrials = SemanticType("OutcomeTrials")
OutcomeFindings = SemanticType("OutcomeFindings")


class OutcomeModelDirFmt(ResultDirFmt):
    holds = model.OutcomeModel


class OutcomePredictionsDirFmt(ResultDirFmt):
    holds = findings.OutcomePredictions


class OutcomeTrialsDirFmt(ResultDirFmt):
    holds = findings.OutcomeTrials


class OutcomeFindingsDirFmt(ResultDirFmt):
    holds = findings.OutcomeFindings


def register_types(plugin: Plugin) -> None:
    for semantic_type, folder_format, description in (
        (OutcomeModel, OutcomeModelDirFmt, "Predicts an outcome. It holds no sample or subject."),
        (OutcomePredictions, OutcomePredictionsDirFmt, "Each subject's predicted outcome."),
        (OutcomeTrials, OutcomeTrialsDirFmt, "The folds of one task of `fit-outcome`."),
        (OutcomeFindings, OutcomeFindingsDirFmt, "What the report of `fit-outcome` shows."),
    ):
        plugin.register_semantic_types(semantic_type)
        register_result(plugin, semantic_type, folder_format, description)
