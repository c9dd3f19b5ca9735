"""The network as files that other programs open."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd

from q2_lgtm.reports.network.drawing import LAYER_STYLES, SIGN_COLOURS
from q2_lgtm.reports.page import TEMPLATES, Download
from q2_lgtm.results.network.model import YES, DynamicBayesianNetwork


def downloads(
    network: DynamicBayesianNetwork, edges: pd.DataFrame, labels: np.ndarray
) -> list[Download]:
    """`edges` are the network's `named_edges`."""
    graph = _graph(network, edges, labels)
    graphml = "\n".join(nx.generate_graphml(graph, named_key_ids=True))
    style = TEMPLATES.get_template("cytoscape-style.xml")
    return [
        Download("network.graphml", graphml, "GraphML"),
        Download(
            "cytoscape-style.xml",
            style.render(layers=LAYER_STYLES, signs=SIGN_COLOURS),
            "Cytoscape style",
        ),
        Download("network.tgf", _trivial_graph_format(graph), "TGF"),
    ]


def _graph(network: DynamicBayesianNetwork, edges: pd.DataFrame, labels: np.ndarray) -> nx.DiGraph:
    edges = edges.drop(columns=["source_name", "target_name"]).assign(
        sign=np.where(edges["coefficient"] < 0, "negative", "positive")
    )
    graph = replace(network, table=edges).graph()
    keys = zip(network.nodes["layer"], network.nodes["name"], strict=True)
    label_of = dict(zip(keys, labels, strict=True))
    for _, node in graph.nodes(data=True):
        # Cytoscape would put a `name` in place of the node's ID, which tells the slices apart.
        node["variable"] = node.pop("name")
        node["label"] = f"{label_of[node['layer'], node['variable']]} ({node['slice']})"
    return graph


def _trivial_graph_format(graph: nx.DiGraph) -> str:
    graph = nx.convert_node_labels_to_integers(graph, first_label=1)
    nodes = [f"{node} {label}" for node, label in graph.nodes(data="label")]
    edges = [
        f"{source} {target} {edge['coefficient']:+.3f}"
        + (f" for {edge['level']} against {edge['reference']}" if "reference" in edge else "")
        + ("" if edge["directed"] == YES else " undirected")
        + ("" if edge["credible"] == YES else " not credible")
        for source, target, edge in graph.edges(data=True)
    ]
    return "".join(" ".join(line.split()) + "\n" for line in [*nodes, "#", *edges])
