import json
import re
from dataclasses import replace
from itertools import pairwise
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from q2_lgtm.reports.network import edge_dots
from q2_lgtm.reports.network.viewer import write_network
from tests.browser import HOSTILE, svg_texts
from tests.reports.made_up_network import N_SUBJECTS, N_VISITS, network


@pytest.fixture
def view(tmp_path, open_report):
    def write_and_open(fitted):
        write_network(tmp_path, fitted, None)
        return open_report(tmp_path)

    return write_and_open


def drawn_edges(report):
    return report.drawn().page.locator(".edge title").all_text_contents()


def click_edge(report, title):
    report.page.locator(".edge").nth(drawn_edges(report).index(title)).dispatch_event("click")
    return report.text("#edge-detail")


def test_findings_name_the_credible_edges(view):
    report = view(network())
    assert "the best 50 of each layer by random-forest ranking against diagnosis" in report.text()
    text = report.text("#section-1")
    assert "11 edges between different variables are credible, of 12 learnt" in text
    assert "more metabolites 0 precedes less taxa 1 (−0.4)" in text
    assert "diagnosis “ill” (against “well”) goes with more taxa 0" in text
    assert "associations, not causes" in text
    assert "pooled" not in text


def test_a_network_with_nothing_credible_says_what_it_could_have_found(view):
    report = view(network(q_value=0.5, dynamics="pooled"))
    text = report.text("#section-1")
    assert "No edge between different variables is credible" in text
    assert "find reliably is 0.35 standard deviations" in text
    assert "pooled over subjects" in text
    assert report.page.locator(".edge path[stroke-dasharray='4 3']").count() == 23
    assert report.page.locator(".edge path[fill=white]").count() == 1


def test_filters_and_search(view):
    report = view(network())
    page = report.page
    assert "taxa 0 — taxa 2" in drawn_edges(report)
    assert "taxa 2 → taxa 3" not in drawn_edges(report)
    report.choose("Edges", "all that were learnt").choose("Kind", "lagged")
    assert drawn_edges(report) == ["metabolites 0 → taxa 1", "taxa 2 → taxa 3"]
    page.get_by_label("Least support").fill("0.5")
    assert drawn_edges(report) == ["metabolites 0 → taxa 1"]
    page.get_by_label("metabolites", exact=True).uncheck()
    assert "No edge passes" in report.text("[role=status]")
    page.get_by_role("button", name="Reset").click()
    report.drawn().page.locator(".node rect + text", has_text="pathways 3").click()
    assert drawn_edges(report) == [
        "taxa 3 → pathways 3",
        "pathways 3 → metabolites 3",
        "pathways 3 → pathways 3",
    ]
    page.get_by_label("Find").fill("")
    report.choose("Edges", "the phenotype's Markov blanket")
    assert report.page.locator(".node rect + text").all_text_contents() == [
        "diagnosis",
        "taxa 2",
        "taxa 0",
    ]


def test_an_edge_shows_the_rows_behind_it(view):
    fitted = network()
    series = fitted.values.reshape(N_SUBJECTS, N_VISITS, -1)
    series[:, 1:, 1] -= np.nan_to_num(series[:, :-1, 8])
    report = view(fitted)
    deviations = series - np.nanmean(series, axis=1, keepdims=True)
    expected = pd.DataFrame(
        {"source": deviations[:, :-1, 8].ravel(), "target": deviations[:, 1:, 1].ravel()}
    ).dropna()
    rows = pd.DataFrame(report.page.evaluate("edgeRows(edges[0])"))
    np.testing.assert_allclose(rows.mean(), expected.mean(), atol=0.01)
    np.testing.assert_allclose(rows.cov(), expected.cov(), rtol=0.06)
    assert f"are {len(expected)} visits" in click_edge(report, "metabolites 0 → taxa 1")
    assert report.page.locator("#edge-detail .mark-symbol path").count() == len(expected)
    assert f"are {N_SUBJECTS} subjects" in click_edge(report, "diagnosis → taxa 0")


def test_an_edge_says_when_it_leaves_dots_out(view, monkeypatch):
    monkeypatch.setattr(edge_dots, "MOST_DOTS_OF_AN_EDGE", 20)
    assert "20 of 47 visits" in click_edge(view(network()), "metabolites 0 → taxa 1")


def written(fitted, folder):
    write_network(folder, fitted, None)
    return {path.name: path.read_text("utf-8") for path in folder.iterdir()}


def test_no_file_depends_on_who_the_subjects_are_or_on_their_order(tmp_path):
    fitted = network()
    order = np.random.default_rng(0).permutation(N_SUBJECTS)
    rows = np.arange(N_SUBJECTS * N_VISITS).reshape(N_SUBJECTS, -1)[order].ravel()
    frame = fitted.visits.frame
    frame = frame.iloc[rows].assign(subject=frame["subject"].array.rename_categories("P{}".format))
    others = replace(fitted, visits=replace(fitted.visits, frame=frame), values=fitted.values[rows])
    assert written(fitted, tmp_path / "first") == written(others, tmp_path / "second")


def test_no_value_behind_an_edge_belongs_to_one_dot(tmp_path):
    page = written(network(), tmp_path)["index.html"]
    for edge in json.loads(re.search('id="network-data">(.*?)</script>', page)[1])["edges"]:
        targets = edge["dots"]["targets"]
        assert min(map(len, targets)) >= 3
        assert np.unique(np.concatenate(targets), return_counts=True)[1].min() >= 3


def test_exports_keep_cytoscapes_names_and_give_reference_levels(tmp_path):
    files = written(network(), tmp_path)
    graph = nx.parse_graphml(files["network.graphml"])
    assert not nx.get_node_attributes(graph, "name")
    assert graph.nodes["taxa:taxa 0:t-1"]["variable"] == "taxa 0"
    edge = ("phenotype:diagnosis:t", "taxa:taxa 0:t")
    assert nx.get_edge_attributes(graph, "reference") == {edge: "well"}
    assert re.findall(".*against.*", files["network.tgf"]) == ["25 2 +0.700 for ill against well"]


def test_labels_of_150_nodes_do_not_overlap(view):
    report = view(network(n_features=50))
    boxes = report.page.locator(".node rect + text").evaluate_all(
        "labels => labels.map(label => label.getBoundingClientRect().toJSON())"
    )
    assert len(boxes) == 151
    assert all(upper["bottom"] <= lower["top"] for upper, lower in pairwise(boxes))
    assert min(box["height"] for box in boxes) >= 12


def test_users_text_stays_text_in_the_page_and_its_downloads(view, tmp_path):
    report = view(network(suffix=HOSTILE))
    assert HOSTILE in click_edge(report, f"diagnosis{HOSTILE} → taxa 0{HOSTILE}")
    assert report.page.locator("img").count() == 0
    assert any(
        text.startswith("taxa 0=<img") for text in svg_texts(report.download("#figure-network"))
    )
    graph = nx.read_graphml(tmp_path / "network.graphml")
    lagged = graph.edges[f"metabolites:metabolites 0{HOSTILE}:t-1", f"taxa:taxa 1{HOSTILE}:t"]
    assert (lagged["coefficient"], lagged["sign"]) == (-0.4, "negative")
    nodes, edges = (tmp_path / "network.tgf").read_text("utf-8").split("\n#\n")
    assert (len(nodes.splitlines()), len(edges.splitlines())) == (25, 24)

    style = ElementTree.parse(tmp_path / "cytoscape-style.xml")
    for part, (*_, attributes) in (
        ("node", next(iter(graph.nodes(data=True)))),
        ("edge", [lagged]),
    ):
        mapped = {m.get("attributeName") for m in style.findall(f".//{part}//*[@attributeName]")}
        assert mapped
        assert mapped <= set(attributes)
