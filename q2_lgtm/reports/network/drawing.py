"""What the graph's script needs: nodes in order, edges, and the data behind them."""

from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from q2_lgtm.reports.charts import BLUE, INK, RED
from q2_lgtm.reports.dots import BLURRED
from q2_lgtm.reports.network.edge_dots import edge_dots
from q2_lgtm.reports.network.shown import DECIMALS, KIND_NAMES, ShownNetwork
from q2_lgtm.results.network.model import SELF, YES, DynamicBayesianNetwork
from q2_lgtm.results.network.parts import COVARIATES, PHENOTYPE

# Shapes have Cytoscape's names.
LAYER_STYLES = {
    PHENOTYPE: {"shape": "HEXAGON", "colour": INK},
    COVARIATES: {"shape": "TRIANGLE", "colour": "#999999"},
    "taxa": {"shape": "ELLIPSE", "colour": "#009e73"},
    "pathways": {"shape": "RECTANGLE", "colour": "#882255"},
    "metabolites": {"shape": "DIAMOND", "colour": "#e69f00"},
}
SIGN_COLOURS = {"positive": BLUE, "negative": RED}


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


def graph_data(shown: ShownNetwork, labels: np.ndarray) -> dict[str, Any]:
    """An edge from a categorical node has `effects`, which the page takes against the node's
    `reference`, a position among its `levels`."""
    network, table = shown.network, shown.network.table
    nodes = _records(
        network.nodes[["name", "layer"]].assign(
            index=np.arange(len(labels)),
            label=labels,
            isFeature=np.arange(len(labels)) < network.values.shape[1],
            inBlanket=network.markov_blanket,
            place=np.argsort(cluster_order(network)),
        )
    )
    edges = _records(
        table[["lag", "coefficient", "support", "log_bayes_factor", "q_value", "n_rows"]].assign(
            source=network.ends("source"),
            target=network.ends("target"),
            kind=table["kind"].map(KIND_NAMES),
            directed=table["directed"] == YES,
            credible=table["credible"] == YES,
            consensus=network.consensus,
            dots=edge_dots(shown),
        )
    )
    for edge, effects in shown.level_effects.items():
        edges[edge]["effects"] = [
            None if np.isnan(size) else round(size, DECIMALS) for size in effects
        ]
        source = nodes[edges[edge]["source"]]
        source.update(levels=effects.index.tolist(), reference=shown.references[source["name"]])
    present = set(network.nodes["layer"])
    return {
        "nodes": nodes,
        "edges": edges,
        "layers": {name: style for name, style in LAYER_STYLES.items() if name in present},
        "signColours": SIGN_COLOURS,
        "hasSupport": bool(table["support"].notna().any()),
        "hasLayers": len(network.parameters.layers) > 1,
        "hasPhenotype": PHENOTYPE in present,
        "isWithin": network.settings.dynamics == "within",
        "blurredNote": BLURRED,
    }


def _records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    return frame.astype(object).where(frame.notna(), None).to_dict("records")
