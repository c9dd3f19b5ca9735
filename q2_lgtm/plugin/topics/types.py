"""The semantic types of the topic model and its findings."""

import pandas as pd
from q2_types.feature_data import FeatureData
from qiime2.plugin import Plugin, SemanticType

from q2_lgtm.plugin.formats import ResultDirFmt, register_result, register_view
from q2_lgtm.results import topic_model
from q2_lgtm.results.topics import findings, selection

TopicModel = SemanticType("TopicModel")
TopicLoading = SemanticType("TopicLoading", variant_of=FeatureData.field["type"])
CovariateEffects = SemanticType("CovariateEffects")
TopicContrasts = SemanticType("TopicContrasts")
TopicSelection = SemanticType("TopicSelection")


class TopicModelDirFmt(ResultDirFmt):
    holds = topic_model.TopicModel


class TopicLoadingDirFmt(ResultDirFmt):
    holds = findings.TopicLoadings


class CovariateEffectsDirFmt(ResultDirFmt):
    holds = findings.CovariateEffects


class TopicContrastsDirFmt(ResultDirFmt):
    holds = findings.TopicContrasts


class TopicSelectionDirFmt(ResultDirFmt):
    holds = selection.TopicSelection


def register_types(plugin: Plugin) -> None:
    plugin.register_semantic_types(
        TopicModel, TopicLoading, CovariateEffects, TopicContrasts, TopicSelection
    )
    register_result(
        plugin,
        TopicModel,
        TopicModelDirFmt,
        "A fitted topic model, with its training profiles and the metadata columns that it used.",
    )
    register_result(
        plugin,
        FeatureData[TopicLoading],
        TopicLoadingDirFmt,
        "Each feature's proportion of each topic.",
    )
    register_result(
        plugin,
        CovariateEffects,
        CovariateEffectsDirFmt,
        "Each covariate's tests, variation explained and Sobol' indices, by topic and overall.",
    )
    register_result(
        plugin,
        TopicContrasts,
        TopicContrastsDirFmt,
        "Differences in topic shares between the levels of covariates, over time.",
    )
    register_result(
        plugin,
        TopicSelection,
        TopicSelectionDirFmt,
        "Fit, diversity and stability against the number of topics, and the number to use.",
    )
    register_view(plugin, pd.DataFrame, TopicLoadingDirFmt, _stored_loadings)


def _stored_loadings(table: pd.DataFrame) -> ResultDirFmt:
    return TopicLoadingDirFmt.holding(findings.TopicLoadings(table.rename_axis("Feature ID")))
