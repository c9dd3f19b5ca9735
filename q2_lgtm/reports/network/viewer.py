"""The report of a network."""

from collections.abc import Sequence
from pathlib import Path

import altair as alt
import numpy as np
import pandas as pd

from q2_lgtm.reports.charts import GREY, RED
from q2_lgtm.reports.network.drawing import graph_data, node_labels, reference_levels
from q2_lgtm.reports.network.exports import downloads
from q2_lgtm.reports.network.findings import ASSOCIATIONS, POOLED, findings, methods, source_name
from q2_lgtm.reports.page import Block, Figure, Findings, Notes, Section, Table, Widget, write_page
from q2_lgtm.reports.references import methods_section
from q2_lgtm.reports.taxa import taxonomy_notes
from q2_lgtm.reports.wording import chance, percent
from q2_lgtm.results.network.findings import BAYES_FACTOR_CUTS
from q2_lgtm.results.network.model import SELF, YES, DynamicBayesianNetwork
from q2_lgtm.study.errors import counted

_EDGE_HEADINGS = {
    "from": "From",
    "to": "To",
    "kind": "Kind",
    "coefficient": "Coefficient",
    "support": "Support",
    "log_bayes_factor": "Log Bayes factor",
    "q_value": "q",
    "credible": "Credible",
    "n_rows": "Rows",
}
_KIND_HEADINGS = {
    "source_layer": "From",
    "target_layer": "To",
    "kind": "Kind",
    "n_rows": "Rows",
    "n_subjects": "Subjects",
    "typical_gap": "Typical gap",
    "n_candidates": "Possible edges",
    "n_edges": "Learnt",
    "n_credible": "Credible",
    "smallest_effect": "Smallest detectable coefficient",
}
_LAYER_HEADINGS = {
    "layer": "Layer",
    "n_samples": "Samples",
    "n_subjects": "Subjects",
    "n_transitions": "Transitions",
    "max_gap": "Longest gap allowed",
    "n_long_gaps": "Longer gaps left out",
    "n_features_read": "Features read",
    "n_features_screened": "Passed the filters",
    "n_features": "In the network",
    **{f"above_{cut}": f"Log Bayes factor over {cut}" for cut in BAYES_FACTOR_CUTS},
}


def write_network(
    folder: Path,
    network: DynamicBayesianNetwork,
    taxonomy: pd.Series | None,
    more: Sequence[Section] = (),
) -> None:
    """`more` sections go before the methods."""
    labels = node_labels(network, taxonomy)
    edges = network.table.assign(
        reference=reference_levels(network),
        **{"from": labels[network.ends("source")], "to": labels[network.ends("target")]},
    )
    order = np.lexsort(
        (
            -edges["log_bayes_factor"],
            edges["q_value"],
            edges["kind"] == SELF,
            edges["credible"] != YES,
        )
    )
    edges = edges.iloc[order]
    cautions = [POOLED] * (network.settings.dynamics == "pooled") + [ASSOCIATIONS]
    cautions += taxonomy_notes(network.nodes.query("layer == 'taxa'")["name"], taxonomy)
    sections = [
        Section("Findings", [Findings(findings(network, edges)), Notes(cautions)]),
        Section("Network", [Widget("network", graph_data(network, labels))]),
        Section("Edges", [_edge_table(edges), *downloads(network, labels)]),
        Section("Data", _data(network)),
        *([Section("Consensus", [_consensus(network)])] if len(network.consensus_curve) else []),
        *more,
        methods_section(methods(network)),
    ]
    visits = network.visits
    size = (
        f"{counted(len(visits), 'visit')} of {counted(len(visits.subject_ids), 'subject')} · "
        f"{counted(len(network.nodes), 'node')}"
    )
    write_page(folder, "Dynamic Bayesian network", size, sections)


def _headed(table: pd.DataFrame, headings: dict[str, str]) -> pd.DataFrame:
    return table.filter(headings).dropna(axis=1, how="all").rename(columns=headings)


def _edge_table(edges: pd.DataFrame) -> Table:
    shown = edges.assign(**{"from": [source_name(edge) for _, edge in edges.iterrows()]})
    return Table(
        "edges",
        _headed(shown, _EDGE_HEADINGS),
        "Credible edges first. A coefficient is the change in the target, in standard deviations, "
        "for one standard deviation of the source, or between two of its levels. Support "
        "is the share of bootstrap samples with the edge; only q says whether chance explains it.",
        formats={"Support": percent, "q": chance, "Coefficient": _signed},
        full=edges.rename(columns={"from": "source_name", "to": "target_name"}),
    )


def _signed(coefficient: float) -> str:
    return f"{coefficient:+.2f}".replace("-", "−")


def _data(network: DynamicBayesianNetwork) -> list[Block]:
    return [
        Notes(network.notes),
        Table(
            "layers",
            _headed(network.layers, _LAYER_HEADINGS),
            "A transition is two consecutive visits of one subject. Gaps are in units of "
            f"{network.visits.columns.state}.",
            full=network.layers,
        ),
        Table(
            "kinds-of-edge",
            _headed(network.kinds, _KIND_HEADINGS),
            "The data behind each kind of edge. The smallest detectable coefficient is what a "
            "typical edge needs for an 80% chance of being credible.",
            full=network.kinds,
        ),
    ]


def _consensus(network: DynamicBayesianNetwork) -> Figure:
    curve = network.consensus_curve
    y = alt.Y("accuracy:Q", title="Accuracy", axis={"format": "%"}, scale={"domain": [0, 1]})
    x = alt.X(
        "n_edges:Q", title="Edges from the phenotype, most frequent first", axis={"tickMinStep": 1}
    )
    line = (
        alt.Chart(curve).mark_line(point=True).encode(x=x, y=y, tooltip=["n_edges:Q", "accuracy:Q"])
    )
    cut = alt.Chart(curve[curve["chosen"]]).mark_point(size=200, color=RED).encode(x=x, y=y)
    majority = alt.Chart(curve.head(1)).mark_rule(color=GREY, strokeDash=[4, 3]).encode(y=y)
    return Figure(
        "consensus",
        majority + line + cut,
        f"How well {network.settings.phenotype_column} is predicted for held-out subjects as its "
        "edges are added. The dashed line is always guessing the commonest group "
        f"({percent(curve['accuracy'].iloc[0])}), and the ring is where the consensus network is "
        "cut. This accuracy is optimistic: the same subjects chose the edges, the cut and perhaps "
        "the features. Report that of analyze-network or evaluate-network instead.",
        values=curve,
    )
