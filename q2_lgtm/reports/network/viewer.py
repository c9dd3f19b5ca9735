"""The report of a network."""

from pathlib import Path

import altair as alt
import numpy as np
import pandas as pd

from q2_lgtm.reports.charts import RED
from q2_lgtm.reports.network.drawing import graph_data
from q2_lgtm.reports.network.exports import downloads
from q2_lgtm.reports.network.findings import ASSOCIATIONS, POOLED, findings
from q2_lgtm.reports.network.methods import methods
from q2_lgtm.reports.network.prediction import prediction_finding, subjects_classified
from q2_lgtm.reports.network.scores import score_sections
from q2_lgtm.reports.network.shown import (
    KIND_NAMES,
    ShownNetwork,
    by_level,
    named_edges,
    node_labels,
)
from q2_lgtm.reports.page import (
    Block,
    Download,
    Figure,
    Findings,
    Notes,
    Section,
    Table,
    Widget,
    write_page,
)
from q2_lgtm.reports.references import methods_section
from q2_lgtm.reports.taxa import taxonomy_notes
from q2_lgtm.results.network.findings import BAYES_FACTOR_CUTS
from q2_lgtm.results.network.model import SELF, YES, DynamicBayesianNetwork
from q2_lgtm.results.scores import ModelScores
from q2_lgtm.results.spreadsheet import to_tsv
from q2_lgtm.study.errors import counted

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
    shown: ShownNetwork,
    taxonomy: pd.Series | None,
    scores: ModelScores | None = None,
) -> None:
    """`scores` come with their comparisons."""
    network = shown.network
    labels = node_labels(network, taxonomy)
    edges = named_edges(shown, labels)
    levels = by_level(shown, edges)
    found = [*findings(network, levels), prediction_finding(network, scores)]
    cautions = [POOLED] * (network.settings.dynamics == "pooled") + [ASSOCIATIONS]
    cautions += taxonomy_notes(network.nodes.query("layer == 'taxa'")["name"], taxonomy)
    files = [*_spreadsheets(edges, levels), *downloads(network, edges, labels)]
    sections = [
        Section("Findings", [Findings(found), Notes(cautions)]),
        Section("Network", [Widget("network", graph_data(shown, labels))]),
        Section("Edges", [Widget("edge-table", {}), *files]),
        *(score_sections(scores, network.notes) if scores else ()),
        Section("Data", _data(network)),
        methods_section(methods(network, edges)),
    ]
    write_page(folder, "Dynamic Bayesian network", _subtitle(network, scores), sections)


def _subtitle(network: DynamicBayesianNetwork, scores: ModelScores | None) -> str:
    n_subjects, n_classified = len(network.visits.subject_ids), subjects_classified(scores)
    return (
        f"{counted(len(network.nodes), 'variable')} · learnt from "
        f"{counted(len(network.visits), 'visit')} of the {counted(n_subjects, 'subject')} with at "
        f"least {network.settings.min_time_points} visits"
    ) + f" · phenotype predicted for all {n_classified:,}" * (n_classified > n_subjects)


def _headed(table: pd.DataFrame, headings: dict[str, str]) -> pd.DataFrame:
    return table.filter(headings).dropna(axis=1, how="all").rename(columns=headings)


def _spreadsheets(edges: pd.DataFrame, levels: pd.DataFrame) -> list[Download]:
    """The best evidence comes first."""
    keys = (-edges["log_bayes_factor"], edges["q_value"], edges["kind"] == SELF)
    edges = edges.iloc[np.lexsort((*keys, edges["credible"] != YES))]
    levels = levels.loc[edges.index].dropna(subset="reference")
    files = [Download("edges.tsv", to_tsv(edges), "TSV of all edges")]
    if len(levels):
        files.append(Download("effects-by-level.tsv", to_tsv(levels), "TSV of every level"))
    return files


def _data(network: DynamicBayesianNetwork) -> list[Block]:
    kinds = network.kinds.assign(kind=network.kinds["kind"].map(KIND_NAMES))
    blocks: list[Block] = [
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
            _headed(kinds, _KIND_HEADINGS),
            "The data behind each kind of edge. The smallest detectable coefficient is what a "
            "typical edge needs for an 80% chance of being credible. It is blank where such "
            "edges can't be tested.",
            full=network.kinds,
        ),
    ]
    if len(network.consensus_curve):
        blocks.append(_consensus(network))
    return blocks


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
    return Figure(
        "consensus",
        line + cut,
        f"The ring is where the consensus network is cut, as the edges of "
        f"{network.settings.phenotype_column} are added. This is no accuracy to report: it is of "
        "the subjects that chose the edges, the cut and perhaps the features. Report that of "
        "analyze-network or evaluate-network, under Phenotype.",
        values=curve,
    )
