"""The network as files that other programs open."""

import networkx as nx
import numpy as np

from q2_lgtm.reports.network.drawing import LAYER_STYLES, SIGN_COLOURS
from q2_lgtm.reports.page import TEMPLATES, Download
from q2_lgtm.results.network.model import YES, DynamicBayesianNetwork


def downloads(network: DynamicBayesianNetwork, labels: np.ndarray) -> list[Download]:
    graph = network.graph()
    keys = zip(network.nodes["layer"], network.nodes["name"], strict=True)
    label_of = dict(zip(keys, labels, strict=True))
    for _, node in graph.nodes(data=True):
        node["label"] = f"{label_of[node['layer'], node['name']]} ({node['slice']})"
    for _, _, edge in graph.edges(data=True):
        edge["sign"] = "negative" if edge["coefficient"] < 0 else "positive"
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


def _trivial_graph_format(graph: nx.DiGraph) -> str:
    graph = nx.convert_node_labels_to_integers(graph, first_label=1)
    nodes = [f"{node} {' '.join(label.split())}" for node, label in graph.nodes(data="label")]
    edges = [
        f"{source} {target} {edge['coefficient']:+.3f}"
        + ("" if edge["directed"] == YES else " undirected")
        + ("" if edge["credible"] == YES else " not credible")
        for source, target, edge in graph.edges(data=True)
    ]
    return "\n".join([*nodes, "#", *edges, ""])
