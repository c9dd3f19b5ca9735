"""The network's semantic types."""

import networkx as nx
from q2_types.feature_data import FeatureData
from qiime2.plugin import Plugin, SemanticType

from q2_lgtm.plugin.formats import ResultDirFmt, register_result, register_view
from q2_lgtm.results.network import findings, model

DynamicBayesianNetwork = SemanticType("DynamicBayesianNetwork")
NetworkPosterior = SemanticType("NetworkPosterior")
NetworkComparison = SemanticType("NetworkComparison")
FeatureRanking = SemanticType("FeatureRanking", variant_of=FeatureData.field["type"])


class DynamicBayesianNetworkDirFmt(ResultDirFmt):
    holds = model.DynamicBayesianNetwork


class NetworkPosteriorDirFmt(ResultDirFmt):
    holds = findings.NetworkPosterior


class NetworkComparisonDirFmt(ResultDirFmt):
    holds = findings.NetworkComparison


class FeatureRankingDirFmt(ResultDirFmt):
    holds = findings.FeatureRankings


def register(plugin: Plugin) -> None:
    plugin.register_semantic_types(
        DynamicBayesianNetwork, NetworkPosterior, NetworkComparison, FeatureRanking
    )
    register_result(
        plugin,
        DynamicBayesianNetwork,
        DynamicBayesianNetworkDirFmt,
        "A two-slice network over taxa, pathways and metabolites. It holds its features' "
        "transformed values and the metadata columns that it used.",
    )
    register_view(plugin, DynamicBayesianNetworkDirFmt, nx.DiGraph, lambda d: d.load().graph())
    register_result(
        plugin,
        NetworkPosterior,
        NetworkPosteriorDirFmt,
        "What a network infers at each visit, and how surprising each observed value is.",
    )
    register_result(
        plugin,
        NetworkComparison,
        NetworkComparisonDirFmt,
        "Each edge's coefficient in each group, with a test of the difference.",
    )
    register_result(
        plugin,
        FeatureData[FeatureRanking],
        FeatureRankingDirFmt,
        "Each feature's relevance to a phenotype, by four methods.",
    )
