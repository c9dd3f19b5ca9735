"""Usage examples, on a small simulated study with three layers."""

from functools import cache, partial
from typing import Any

import qiime2

from q2_lgtm.plugin.topics.examples import run
from q2_lgtm.results.network.parts import LAYERS

_NETWORK = {"network": "DynamicBayesianNetwork"}
_SCORES = {"scores": "ModelScores"}
_PAGE = {"visualization": "Visualization"}
_COLUMNS = {"state_column": "week", "individual_id_column": "subject"}
_FIT = _COLUMNS | {"phenotype_column": "diagnosis", "n_bootstraps": 10}


@cache
def _simulation() -> Any:
    from q2_lgtm.network.simulate import NetworkSimulation, simulate_layers

    return simulate_layers(
        NetworkSimulation(n_subjects=40, n_visits=8, n_features=(10, 8, 8), n_edges=2, n_shifted=2)
    )


def _artifact(layer: str) -> qiime2.Artifact:
    kind = "Frequency" if layer == "metabolites" else "RelativeFrequency"
    return qiime2.Artifact.import_data(f"FeatureTable[{kind}]", _simulation().tables[layer])


@cache
def _network() -> qiime2.Artifact:
    fit = qiime2.sdk.PluginManager().plugins["lgtm"].actions["fit_network"]
    tables = {layer: _artifact(layer) for layer in LAYERS}
    return fit(**tables, metadata=qiime2.Metadata(_simulation().metadata), **_FIT).network


def _study(use: Any, layers: tuple[str, ...] = LAYERS) -> dict:
    tables = {layer: use.init_artifact(layer, partial(_artifact, layer)) for layer in layers}
    metadata = use.init_metadata("metadata", lambda: qiime2.Metadata(_simulation().metadata))
    return tables | {"metadata": metadata}


def analyze_network(use: Any) -> None:
    run(use, "analyze_network", _NETWORK | _SCORES | _PAGE, **_study(use), **_FIT, n_folds=2)


def fit_network(use: Any) -> None:
    run(use, "fit_network", _NETWORK, **_study(use), **_FIT)


def forecast_network(use: Any) -> None:
    outputs, network = {"intervals": "PredictionIntervals"}, use.init_artifact("network", _network)
    run(use, "forecast_network", outputs, network=network, **_study(use), steps=2)


def infer_network(use: Any) -> None:
    outputs, network = {"posterior": "NetworkPosterior"}, use.init_artifact("network", _network)
    run(
        use,
        "infer_network",
        outputs,
        network=network,
        **_study(use),
        targets=["diagnosis", "metabolites"],
    )


def view_network(use: Any) -> None:
    run(use, "view_network", _PAGE, network=use.init_artifact("network", _network))


def evaluate_network(use: Any) -> None:
    run(use, "evaluate_network", _SCORES | _PAGE, **_study(use, ("taxa",)), **_FIT, n_folds=2)


def compare_networks(use: Any) -> None:
    outputs, study = {"comparison": "NetworkComparison"} | _PAGE, _study(use, ("taxa",))
    run(
        use,
        "compare_networks",
        outputs,
        **study,
        **_COLUMNS,
        group_column="diagnosis",
        n_bootstraps=10,
    )


def rank_features(use: Any) -> None:
    study = _study(use, ("taxa",))
    run(
        use,
        "rank_features",
        {"rankings": "FeatureData[FeatureRanking]"} | _SCORES | _PAGE,
        table=study["taxa"],
        metadata=study["metadata"],
        individual_id_column="subject",
        phenotype_column="diagnosis",
        n_features=3,
        n_folds=2,
    )
