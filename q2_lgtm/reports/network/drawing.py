"""What the graph's script needs: nodes in order, edges, and the data behind them."""

from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from q2_lgtm.reports.charts import BLUE, INK, RED
from q2_lgtm.reports.dots import BLURRED
from q2_lgtm.reports.network.edge_dots import edge_dots
from q2_lgtm.reports.taxa import feature_names
from q2_lgtm.results.network.model import SELF, YES, DynamicBayesianNetwork
from q2_lgtm.results.network.parts import COVARIATES, LAYERS, PHENOTYPE

# Shapes have Cytoscape's names.
LAYER_STYLES = {
    PHENOTYPE: {"shape": "HEXAGON", "colour": INK},
    COVARIATES: {"shape": "TRIANGLE", "colour": "#999999"},
    "taxa": {"shape": "ELLIPSE", "colour": "#009e73"},
    "pathways": {"shape": "RECTANGLE", "colour": "#882255"},
    "metabolites": {"shape": "DIAMOND", "colour": "#e69f00"},
}
SIGN_COLOURS = {"positive": BLUE, "negative": RED}


def node_labels(network: DynamicBayesianNetwork, taxonomy: pd.Series | None) -> np.ndarray:
    labels = network.nodes["name"].copy()
    is_taxon = network.nodes["layer"] == "taxa"
    labels[is_taxon] = labels[is_taxon].map(feature_names(labels[is_taxon], taxonomy))
    return labels.to_numpy()


def reference_levels(network: DynamicBayesianNetwork) -> pd.Series:
    """What each edge's `level` is compared with; blank unless its source is categorical."""
    groups = network.visits.frame.select_dtypes("category")
    first = {name: values.cat.categories[0] for name, values in groups.items()}
    return network.table["source"].map(first).mask(network.table["source_layer"].isin(LAYERS))


def cluster_order(network: DynamicBayesianNetwork) -> list[int]:
    """Positions of nodes: variables, then features with each beside those that it is tied to."""
    n_features, edges = network.values.shape[1], network.table
    ties = pd.DataFrame({end: network.ends(end) for end in ("source", "target")})
    between_features = (ties["source"] < n_features) & (edges["kind"] != SELF).to_numpy()
    weights = np.where(edges["credible"] == YES, 1, 0.05)
    graph = nx.from_pandas_edgelist(ties.assign(weight=weights)[between_features], edge_attr=True)
    graph.add_nodes_from(range(n_features))
    order = list(range(n_features, len(network.nodes)))[::-1]
    # Older networkx divides by zero on a graph with no edges.
    clusters = nx.community.louvain_communities(graph, seed=0) if graph.size() else [set(graph)]
    for cluster in sorted(clusters, key=len, reverse=True):
        order += nx.utils.reverse_cuthill_mckee_ordering(graph.subgraph(cluster))
    return order


def graph_data(network: DynamicBayesianNetwork, labels: np.ndarray) -> dict[str, Any]:
    nodes = network.nodes[["name", "layer"]].assign(
        label=labels,
        isFeature=np.arange(len(labels)) < network.values.shape[1],
        inBlanket=network.markov_blanket,
        place=np.argsort(cluster_order(network)),
    )
    edges = network.table.assign(
        source=network.ends("source"),
        target=network.ends("target"),
        directed=network.table["directed"] == YES,
        credible=network.table["credible"] == YES,
        consensus=network.consensus,
        reference=reference_levels(network),
        dots=edge_dots(network),
    ).drop(columns=["source_layer", "target_layer", "p_value"])
    present = set(nodes["layer"])
    return {
        "nodes": _records(nodes),
        "edges": _records(edges),
        "layers": {name: style for name, style in LAYER_STYLES.items() if name in present},
        "signColours": SIGN_COLOURS,
        "hasSupport": bool(edges["support"].notna().any()),
        "hasPhenotype": PHENOTYPE in present,
        "isWithin": network.settings.dynamics == "within",
        "blurredNote": BLURRED,
    }


def _records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    return frame.astype(object).where(frame.notna(), None).to_dict("records")
