"""The network's methods. A pipeline's steps take their settings from a fitted network."""

from dataclasses import replace

import biom
import qiime2

from q2_lgtm.plugin.layer_tables import by_layer
from q2_lgtm.plugin.runtime import announce, threads
from q2_lgtm.plugin.study_parameters import StudyParameters
from q2_lgtm.results.intervals import PredictionIntervals
from q2_lgtm.results.network.findings import FeatureRankings, NetworkComparison, NetworkPosterior
from q2_lgtm.results.network.model import SELF, YES, DynamicBayesianNetwork
from q2_lgtm.results.network.parts import LAYERS, NetworkSettings
from q2_lgtm.results.scores import ModelScores
from q2_lgtm.study import Columns, Study, read_layers
from q2_lgtm.study.subject_groups import with_group


def fit_network(
    taxa: biom.Table,
    metadata: qiime2.Metadata,
    design: StudyParameters,
    settings: NetworkSettings,
    pathways: biom.Table = None,
    metabolites: biom.Table = None,
    n_threads: int = 1,
) -> DynamicBayesianNetwork:
    from q2_lgtm.network import fitting

    columns = with_group(design.columns, settings.phenotype_column)
    study = _checked_layers(by_layer(taxa, pathways, metabolites), metadata, columns)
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
    from q2_lgtm.network.inference.forecast import forecast
    from q2_lgtm.network.preparation.layers import read_new_layers

    study = read_new_layers(by_layer(taxa, pathways, metabolites), metadata.to_dataframe(), network)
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
    from q2_lgtm.network.inference.posterior import infer
    from q2_lgtm.network.preparation.layers import read_new_layers

    study = read_new_layers(by_layer(taxa, pathways, metabolites), metadata.to_dataframe(), network)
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
    cluster_column: str | None = None,
) -> tuple[FeatureRankings, ModelScores]:
    settings = NetworkSettings(
        phenotype_column=phenotype_column,
        n_features=n_features,
        min_prevalence=min_prevalence,
        random_seed=random_seed,
    )
    from q2_lgtm.outcomes.feature_ranking import compare_rankings, rank, read_labelled

    data = read_labelled(
        table,
        metadata.to_dataframe(),
        individual_id_column,
        phenotype_column,
        compositional,
        cluster_column,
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
    columns = network.visits.columns
    study = read_layers(by_layer(taxa, pathways, metabolites), metadata.to_dataframe(), columns)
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
    columns = network.visits.columns
    study = read_layers(by_layer(taxa, pathways, metabolites), metadata.to_dataframe(), columns)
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
    columns = with_group(network.visits.columns, group_column)
    study = _checked_layers(by_layer(taxa, pathways, metabolites), metadata, columns)
    from q2_lgtm.network.edges.group_comparison import compare

    edges = network.table[network.table["credible"] == YES]
    links = edges[edges["source_layer"].isin(LAYERS) & (edges["kind"] != SELF)]
    settings = replace(network.settings, n_bootstraps=n_bootstraps)
    with threads(n_threads):
        comparison = compare(study, settings, group_column, links)
    announce(note for note in comparison.notes if note not in network.notes)
    # The fit's notes on the design name any covariate that it left out.
    return replace(comparison, notes=tuple(dict.fromkeys(network.visits.notes + comparison.notes)))


def _checked_layers(
    tables: dict[str, biom.Table], metadata: qiime2.Metadata, columns: Columns
) -> Study:
    """Refuses a study whose subjects plainly come in clusters that it doesn't name."""
    from q2_lgtm.evidence.cluster_check import check_clusters

    frame = metadata.to_dataframe()
    study = read_layers(tables, frame, columns)
    check_clusters(study, frame)
    return study
