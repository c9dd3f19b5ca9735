"""The network's methods. A pipeline's steps take their settings from a fitted network."""

from dataclasses import replace
from typing import Any

import biom
import qiime2

from q2_lgtm.plugin.parameters import settings_from, study_columns
from q2_lgtm.plugin.runtime import announce, threads
from q2_lgtm.results.intervals import PredictionIntervals
from q2_lgtm.results.network.findings import FeatureRankings, NetworkComparison, NetworkPosterior
from q2_lgtm.results.network.model import DynamicBayesianNetwork
from q2_lgtm.results.network.parts import LAYERS, NetworkSettings
from q2_lgtm.results.scores import ModelScores
from q2_lgtm.study import Study, read_layers
from q2_lgtm.study.subject_groups import with_group


def fit_network(
    taxa: biom.Table,
    metadata: qiime2.Metadata,
    state_column: str,
    individual_id_column: str,
    pathways: biom.Table = None,
    metabolites: biom.Table = None,
    covariates: list[str] | None = None,
    categorical: list[str] | None = None,
    phenotype_column: str | None = None,
    n_features: int = NetworkSettings.n_features,
    min_time_points: int = NetworkSettings.min_time_points,
    min_prevalence: float = NetworkSettings.min_prevalence,
    feature_selection: str = NetworkSettings.feature_selection,
    min_log_bayes_factor: float | None = None,
    dynamics: str = NetworkSettings.dynamics,
    edge_rules: list[str] | None = None,
    max_gap: float | None = None,
    search: str = NetworkSettings.search,
    score: str = NetworkSettings.score,
    max_parents: int = NetworkSettings.max_parents,
    prior_sample_size: float = NetworkSettings.prior_sample_size,
    prior_variance: float = NetworkSettings.prior_variance,
    n_bootstraps: int = NetworkSettings.n_bootstraps,
    fdr: float = NetworkSettings.fdr,
    random_seed: int = NetworkSettings.random_seed,
    n_threads: int = 1,
    allow_mixed_samples: bool = False,
) -> DynamicBayesianNetwork:
    arguments = locals().copy()
    from q2_lgtm.network import fitting

    rules = None if edge_rules is None else tuple(edge_rules)
    settings = replace(settings_from(NetworkSettings, arguments), edge_rules=rules)
    columns = with_group(study_columns(arguments), phenotype_column)
    study = read_layers(_tables(arguments), metadata.to_dataframe(), columns)
    with threads(n_threads):
        network = fitting.fit_network(study, settings)
    announce(network.notes)
    return network


def forecast_network(
    network: DynamicBayesianNetwork,
    metadata: qiime2.Metadata,
    taxa: biom.Table = None,
    pathways: biom.Table = None,
    metabolites: biom.Table = None,
    steps: int = 1,
    level: float = 0.9,
    random_seed: int = NetworkSettings.random_seed,
    n_threads: int = 1,
) -> PredictionIntervals:
    tables = _tables(locals())
    from q2_lgtm.network.inference.forecast import forecast
    from q2_lgtm.network.preparation.layers import read_new_layers

    study = read_new_layers(tables, metadata.to_dataframe(), network)
    announce(study.notes)
    with threads(n_threads):
        return forecast(network, study, steps, level, random_seed)


def infer_network(
    network: DynamicBayesianNetwork,
    metadata: qiime2.Metadata,
    taxa: biom.Table = None,
    pathways: biom.Table = None,
    metabolites: biom.Table = None,
    targets: list[str] | None = None,
    n_threads: int = 1,
) -> NetworkPosterior:
    tables = _tables(locals())
    from q2_lgtm.network.inference.posterior import infer
    from q2_lgtm.network.preparation.layers import read_new_layers

    study = read_new_layers(tables, metadata.to_dataframe(), network)
    announce(study.notes)
    with threads(n_threads):
        return infer(network, study, targets)


def _rank_features(
    table: biom.Table,
    metadata: qiime2.Metadata,
    individual_id_column: str,
    phenotype_column: str,
    compositional: bool,
    n_features: int,
    min_prevalence: float,
    n_folds: int,
    random_seed: int,
    n_threads: int,
) -> tuple[FeatureRankings, ModelScores]:
    settings = settings_from(NetworkSettings, locals())
    from q2_lgtm.outcomes.feature_ranking import compare_rankings, rank, read_labelled

    data = read_labelled(
        table, metadata.to_dataframe(), individual_id_column, phenotype_column, compositional
    )
    with threads(n_threads):
        scores, rankings = compare_rankings(data, settings, n_folds), rank(data, settings)
    announce(rankings.notes)
    return rankings, scores


def _bootstrap_network(
    network: DynamicBayesianNetwork,
    taxa: biom.Table,
    metadata: qiime2.Metadata,
    first_bootstrap: int,
    n_bootstraps: int,
    pathways: biom.Table = None,
    metabolites: biom.Table = None,
    n_threads: int = 1,
) -> DynamicBayesianNetwork:
    study = _fitted_study(locals())
    from q2_lgtm.network.fitting import with_bootstraps

    with threads(n_threads):
        return with_bootstraps(
            network, study, range(first_bootstrap, first_bootstrap + n_bootstraps)
        )


def _pool_bootstraps(networks: DynamicBayesianNetwork) -> DynamicBayesianNetwork:
    from q2_lgtm.network.fitting import pool_bootstraps

    return pool_bootstraps(networks)  # type: ignore[arg-type]  # a List arrives as a list


def _score_network_fold(
    network: DynamicBayesianNetwork,
    taxa: biom.Table,
    metadata: qiime2.Metadata,
    fold: int,
    n_folds: int,
    n_bootstraps: int,
    pathways: biom.Table = None,
    metabolites: biom.Table = None,
    n_threads: int = 1,
) -> ModelScores:
    study = _fitted_study(locals())
    from q2_lgtm.network.evaluation.cross_validation import score_fold

    with threads(n_threads):
        scores = score_fold(
            study, replace(network.settings, n_bootstraps=n_bootstraps), fold, n_folds
        )
    return replace(scores, notes=network.notes + scores.notes)


def _join_network_folds(folds: ModelScores) -> ModelScores:
    return ModelScores.joined(folds)  # type: ignore[arg-type]  # a List arrives as a list


def _compare_groups(
    network: DynamicBayesianNetwork,
    taxa: biom.Table,
    metadata: qiime2.Metadata,
    group_column: str,
    n_bootstraps: int,
    pathways: biom.Table = None,
    metabolites: biom.Table = None,
    n_threads: int = 1,
) -> NetworkComparison:
    study = _fitted_study(locals())
    from q2_lgtm.network.edges.group_comparison import compare

    with threads(n_threads):
        comparison = compare(
            study, replace(network.settings, n_bootstraps=n_bootstraps), group_column
        )
    announce(note for note in comparison.notes if note not in network.notes)
    return comparison


def _tables(arguments: dict[str, Any]) -> dict[str, biom.Table]:
    return {name: arguments[name] for name in LAYERS if arguments[name] is not None}


def _fitted_study(arguments: dict[str, Any]) -> Study:

    columns = with_group(arguments["network"].visits.columns, arguments.get("group_column"))
    return read_layers(_tables(arguments), arguments["metadata"].to_dataframe(), columns)
