import json
import re
from dataclasses import replace
from itertools import combinations
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from q2_lgtm.network import fitting
from q2_lgtm.network.simulate import NetworkSimulation, simulate_layers
from q2_lgtm.plugin.network.visualizers import view_network
from q2_lgtm.reports.network import edge_dots
from q2_lgtm.results.scores import ModelScores
from q2_lgtm.study import InputError
from tests.browser import HOSTILE, svg_texts
from tests.plugin.released_outputs import stored
from tests.reports.made_up_network import N_SUBJECTS, N_VISITS, fitted_network

VIEWS = ["layers", "graph", "two slices"]
SIDES = [("left", "right"), ("top", "bottom")]
LAGGED, PHENOTYPE = "metabolites 0 → taxa 1, lagged", "diagnosis → taxa 0, between subjects"
# Where to click each edge: its middle, or for a line a point at which no other crosses it.
SPOTS = """marks => {
    const lines = [...document.querySelectorAll("path.reach")];
    lines.forEach((line) => (line.style.strokeWidth = 4));
    const spots = marks.map((mark) => {
        const [own, box] = [mark.querySelector("path.reach"), mark.getBoundingClientRect()];
        const isClear = (at) => lines.every((line) => line === own || !line.isPointInStroke(at));
        const along = (share) => own.getPointAtLength(share * own.getTotalLength());
        const { x, y } = own
            ? [0.5, 0.4, 0.3, 0.2].map(along).find(isClear).matrixTransform(own.getScreenCTM())
            : { x: box.x + box.width / 2, y: box.y + box.height / 2 };
        return [mark.getAttribute("aria-label"), x, y];
    });
    lines.forEach((line) => (line.style.strokeWidth = ""));
    return spots;
}"""


@pytest.fixture
def view(tmp_path, open_report):
    def write_and_open(fitted, **options):
        view_network(tmp_path, fitted, **options)
        return open_report(tmp_path)

    return write_and_open


def drawn_edges(report, marks=".line, .cells"):
    found = report.drawn().page.locator("#figure-network").locator(marks)
    return found.evaluate_all("marks => marks.map(mark => mark.getAttribute('aria-label'))")


def click_edge(report, name):
    report.drawn().page.get_by_role("button", name=name, exact=True).first.dispatch_event("click")
    return report.text("#edge-detail")


def column(report, place):
    return report.drawn().page.locator(f"#table-edges td:nth-child({place})").all_inner_texts()


def test_findings_give_the_largest_edges_their_signs_and_every_level(view):
    report = view(fitted_network())
    assert "the best 50 of each layer by random-forest ranking against diagnosis" in report.text()
    text = report.text("#section-1")
    assert "11 edges between different variables are credible, of 12 learnt" in text
    assert "Showing 11 of the 12 learnt edges between different" in report.text("[role=status]")
    assert "more metabolites 0 precedes less taxa 1 (−0.40)" in text
    assert "Of these, all are positive. The largest: more taxa 0 goes with more pathways 0" in text
    assert "With diagnosis “ill”, against “well”: taxa 0 is higher (+0.70)" in text
    assert "With diagnosis “cured”, against “well”" in text
    assert "Prediction: not measured" in text
    assert "associations, not causes" in text
    assert "pooled" not in text


def test_findings_say_how_well_the_network_predicts(view):
    errors = {"network": 6.0, "persistence": 10.0, "subject's mean": 5.0, "self-edges": 6.0}
    subjects = pd.DataFrame({"subject": list("abc")} | errors).melt("subject", var_name="method")
    subjects = subjects.assign(task="forecast", layer="taxa", metric="mse", fold=1, n=5)
    accuracy = pd.DataFrame({"method": ["network", "majority"], "value": [0.8, 0.4]})
    accuracy = accuracy.assign(task="phenotype", metric="accuracy", fold=1, n=N_SUBJECTS + 3)
    table = pd.concat([subjects.query("subject == 'a'").drop(columns="subject"), accuracy])
    report = view(fitted_network(), scores=ModelScores(table, subjects=subjects))
    text = report.text("#section-1")
    assert "last sample, 40% lower; against the subject's mean, 20% higher; against self-" in text
    assert "edges alone, not clearly different." in text
    assert "80% of 15 held-out subjects (3 of them have too few visits to learn from)" in text
    assert "better than the 40% of always guessing" in text
    assert re.search("the 12 subjects .* predicted for all 15", report.text("header"))


def test_a_network_with_nothing_credible_says_what_it_could_have_found(view):
    fitted = fitted_network(q_value=0.5, dynamics="pooled")
    is_blank = fitted.kinds["source_layer"].isin(["phenotype", "metabolites"])
    fitted.kinds.loc[is_blank, "smallest_effect"] = np.nan
    report = view(fitted)
    text = report.text("#section-1")
    assert "No edge between different variables is credible" in text
    assert "find reliably is 0.35 standard deviations" in text
    assert "From the phenotype: edges from the phenotype to taxa can't be tested" in text
    assert re.search("none of 16 possible .* from metabolites to taxa can't be tested", text)
    assert "pooled over subjects" in text
    report.page.get_by_role("button", name="Reset").click()
    assert len(drawn_edges(report, ":is(.line, .cells)[opacity='0.4']")) == 12


def test_lagged_edges_are_dashed_arrows_and_self_edges_are_marks_on_names(view):
    report = view(fitted_network())
    assert drawn_edges(report, ".line:has([stroke-dasharray][marker-end])") == [LAGGED]
    assert len(drawn_edges(report, ".line:not(:has([stroke-dasharray], [marker-end]))")) == 9
    assert len(set(drawn_edges(report, ".loop"))) == 12
    report.choose("View", "two slices")
    assert len(drawn_edges(report, ".line:has([stroke-dasharray][marker-end])")) == 1 + 12


def test_filters_choose_the_edges_of_the_figure_and_the_table(view):
    report = view(fitted_network())
    page = report.page
    report.choose("Edges", "all that were learnt").choose("Kind", "lagged")
    assert drawn_edges(report) == [LAGGED, "taxa 2 → taxa 3, lagged"]
    assert column(report, 1) == ["metabolites 0", "taxa 2"]
    page.get_by_label("Least support").fill("0.5")
    assert drawn_edges(report) == [LAGGED]
    page.get_by_label("metabolites", exact=True).uncheck()
    assert "Showing 0 of the 12" in report.text("[role=status]")
    assert not column(report, 1)

    page.get_by_role("button", name="Reset").click()
    report.drawn().page.get_by_label("Least support").fill("0.95")  # only self-edges have that
    assert not drawn_edges(report, "[data-edge]")
    page.get_by_label("features with no edge to another").check()
    assert len(drawn_edges(report, ".loop")) == 12

    page.get_by_role("button", name="Reset").click()
    report.choose("Edges", "the phenotype's Markov blanket")
    assert drawn_edges(report) == ["taxa 0 — taxa 2, same visit", PHENOTYPE]
    assert "The Markov blanket is the phenotype" in report.text("[role=status]")


def test_search_takes_abbreviations_and_says_when_no_name_matches(view):
    report = view(fitted_network(), taxonomy=pd.Series({"taxa 3": "s__Escherichia_coli"}))
    find = report.page.get_by_label("Find")
    find.fill("E. coli")
    assert drawn_edges(report) == ["Escherichia coli → pathways 3, same visit"]
    report.page.locator("[data-node]", has_text="pathways 3").click()
    assert len(drawn_edges(report)) == 2
    for query in ("zzz", "(["):
        find.fill(query)
        assert report.text("[role=status]").startswith("No such name")


def test_the_table_is_searched_and_sorted(view):
    report = view(fitted_network(n_features=41))
    assert len(column(report, 1)) == 3 + 5 * 41
    heading = report.page.get_by_role("button", name="Coefficient")
    heading.click()
    assert column(report, 4)[:2] == ["−0.40", "+0.30"]
    heading.click()
    assert column(report, 4)[-1] == "−0.40"
    report.page.get_by_label("Search the table").fill("diagn")
    assert column(report, 2) == ["taxa 0"]


def test_every_level_is_shown_against_the_chosen_reference(view, tmp_path):
    report = view(fitted_network(), reference_levels=["diagnosis::ill"])
    assert "“well”, against “ill”: taxa 0 is lower (−0.70)" in report.text("#section-1")
    assert "Levels were compared with “ill” for diagnosis" in report.text()
    saved = pd.read_csv(tmp_path / "effects-by-level.tsv", sep="\t", index_col="level")
    assert set(saved["reference"]) == {"ill"}
    well, cured = saved.loc[["well", "cured"], "coefficient"]
    edges = pd.read_csv(tmp_path / "edges.tsv", sep="\t").set_index("source")
    assert edges.loc["diagnosis", "coefficient"] == max(well, cured, key=abs)

    def cells():
        texts = report.drawn().page.locator(".cells text").all_text_contents()
        return [float(text.replace("−", "-")) for text in texts]

    assert cells() == pytest.approx([-0.7, cured], abs=0.005)
    report.choose("diagnosis against", "well")
    assert cells() == pytest.approx([0.7, cured - well], abs=0.005)


def test_the_actions_take_reference_levels_and_refuse_a_wrong_one_early(tmp_path, monkeypatch):
    from qiime2 import Artifact, Metadata
    from qiime2.plugins.lgtm import actions

    released = stored("DynamicBayesianNetwork")
    page = actions.view_network(released, reference_levels=["diagnosis::disease"]).visualization
    page.export_data(tmp_path)
    assert "“control”, against “disease”" in (tmp_path / "index.html").read_text("utf-8")

    made = simulate_layers(NetworkSimulation(8, 4, (5, 0, 0), n_edges=0))
    taxa = Artifact.import_data("FeatureTable[Frequency]", made.tables["taxa"])
    study = taxa, Metadata(made.metadata), "week", "subject"
    monkeypatch.delattr(fitting, "fit_network")
    with pytest.raises(InputError, match="no level 'healthy'"):
        actions.analyze_network(
            *study, phenotype_column="diagnosis", reference_levels=["diagnosis::healthy"]
        )


@pytest.mark.parametrize("name", VIEWS)
def test_a_click_on_an_edge_opens_that_edge(view, name):
    report = view(fitted_network()).choose("Edges", "all that were learnt").choose("View", name)
    page = report.page
    page.set_viewport_size({"width": 1200, "height": 2000})
    spots = page.locator("[data-edge]").evaluate_all(SPOTS)
    assert len({label for label, _, _ in spots}) == 24
    page.evaluate("embed = async () => ({})")  # the plots are slow, and are tested below
    for label, x, y in spots:
        page.mouse.click(x, y)
        assert label.startswith(page.inner_text("#edge-title") + ",")
        page.keyboard.press("Escape")


def test_the_keyboard_opens_an_edge_and_escape_and_reset_close_it(view):
    report = view(fitted_network())
    page, panel = report.page, report.page.locator("#edge-detail")
    page.get_by_label("features with no edge to another").focus()
    for key in ("Tab", "ArrowDown", "ArrowUp", "Enter"):
        page.keyboard.press(key)
    assert "metabolites 0 → taxa 1" in report.text("#edge-detail")
    page.keyboard.press("Escape")
    assert panel.is_hidden()
    assert page.locator(":focus").get_attribute("aria-label") == LAGGED
    page.locator("#table-edges td button").first.press("Enter")
    assert panel.is_visible()
    page.get_by_role("button", name="Reset").click()
    assert panel.is_hidden()


def test_an_edge_shows_its_dots_and_a_line_of_its_coefficient(view):
    """The values are independent, so a line fitted to a self-edge's dots would fall."""
    report = view(fitted_network())
    assert "Dots are 47 visits" in click_edge(report, LAGGED)
    assert report.page.locator("#edge-detail .mark-symbol path").count() == 47
    assert f"Dots are {N_SUBJECTS} subjects" in click_edge(report, PHENOTYPE)
    assert "corrected for that bias" in click_edge(report, "taxa 3 → taxa 3, self")
    line = report.page.locator("#edge-detail .mark-line path").get_attribute("d")
    _, left_height, _, right_height = map(float, re.findall(r"[\d.]+", line))
    assert right_height < left_height  # from the top


def test_an_edge_says_when_it_leaves_dots_out(view, monkeypatch):
    monkeypatch.setattr(edge_dots, "MOST_DOTS_OF_AN_EDGE", 20)
    assert "20 of 47 visits" in click_edge(view(fitted_network()), LAGGED)


def written(fitted, folder):
    view_network(folder, fitted)
    return {path.name: path.read_text("utf-8") for path in folder.iterdir()}


def test_no_file_depends_on_who_the_subjects_are_or_on_their_order(tmp_path):
    fitted = fitted_network()
    order = np.random.default_rng(0).permutation(N_SUBJECTS)
    rows = np.arange(N_SUBJECTS * N_VISITS).reshape(N_SUBJECTS, -1)[order].ravel()
    frame = fitted.visits.frame
    frame = frame.iloc[rows].assign(subject=frame["subject"].array.rename_categories("P{}".format))
    others = replace(fitted, visits=replace(fitted.visits, frame=frame), values=fitted.values[rows])
    assert written(fitted, tmp_path / "first") == written(others, tmp_path / "second")


def test_no_value_behind_an_edge_belongs_to_one_dot(tmp_path):
    page = written(fitted_network(), tmp_path)["index.html"]
    for edge in json.loads(re.search('id="network-data">(.*?)</script>', page)[1])["edges"]:
        targets = edge["dots"]["targets"]
        assert min(map(len, targets)) >= 3
        assert np.unique(np.concatenate(targets), return_counts=True)[1].min() >= 3


def test_exports_keep_cytoscapes_names_and_give_reference_levels(tmp_path):
    files = written(fitted_network(), tmp_path)
    graph = nx.parse_graphml(files["network.graphml"])
    assert not nx.get_node_attributes(graph, "name")
    assert graph.nodes["taxa:taxa 0:t-1"]["variable"] == "taxa 0"
    edge = ("phenotype:diagnosis:t", "taxa:taxa 0:t")
    assert nx.get_edge_attributes(graph, "reference") == {edge: "well"}
    assert re.findall(".*against.*", files["network.tgf"]) == ["25 2 +0.700 for ill against well"]


@pytest.mark.parametrize("name", VIEWS)
def test_long_names_are_whole_and_do_not_overlap(view, name):
    suffix = ": superpathway of L-lysine, L-threonine and L-methionine " + "x" * 40
    fitted = fitted_network(suffix, n_features=15)
    report = view(fitted).choose("View", name)
    boxes = report.page.locator("[data-node] text").evaluate_all(
        "labels => labels.map(label => label.getBoundingClientRect().toJSON())"
    )
    assert min(box["height"] for box in boxes) >= 12
    for a, b in combinations(boxes, 2):
        assert any(a[end] <= b[start] or b[end] <= a[start] for start, end in SIDES)
    assert set(fitted.nodes["name"][:-1]) <= set(svg_texts(report.download("#figure-network")))


def test_users_text_stays_text_in_the_page_and_its_downloads(view, tmp_path):
    report = view(fitted_network(suffix=HOSTILE))
    assert HOSTILE in click_edge(report, f"diagnosis{HOSTILE} → taxa 0{HOSTILE}, between subjects")
    assert report.page.locator("img").count() == 0
    assert f"taxa 0{HOSTILE}" in svg_texts(report.download("#figure-network"))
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
