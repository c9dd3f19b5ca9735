import re
import zipfile
from functools import partial

import biom
import networkx as nx
import pandas as pd
import pytest
from parsl import Config, ThreadPoolExecutor
from qiime2 import Artifact, Metadata
from qiime2.sdk.parallel_config import ParallelConfig

from benchmarks import network_checks
from q2_lgtm.network.simulate import NetworkSimulation, simulate_layers
from q2_lgtm.results.scores import ModelScores
from q2_lgtm.study import InputError
from tests.browser import HOSTILE
from tests.plugin.released_outputs import stored

MADE = simulate_layers(NetworkSimulation(40, 6, (6, 0, 4), n_edges=1, n_shifted=1, shift=3))
FIT = {"state_column": "week", "individual_id_column": "subject", "n_bootstraps": 4}


def artifact(table):
    return Artifact.import_data("FeatureTable[Frequency]", table)


@pytest.fixture(scope="module")
def study():
    tables = {name: artifact(table) for name, table in MADE.tables.items()}
    return tables | {"metadata": Metadata(MADE.metadata)}


@pytest.fixture(scope="module")
def network(lgtm, study):
    return lgtm.fit_network(**study, **FIT, phenotype_column="diagnosis").network


def test_a_saved_network_views_as_edges_metadata_and_a_graph(network, tmp_path):
    loaded = Artifact.load(network.save(str(tmp_path / "network")))
    loaded.validate("max")
    edges = loaded.view(pd.DataFrame)
    found = edges.query("credible == 'yes' and source == 'diagnosis'")
    assert {"taxon_001", "metabolite_001"} <= set(found["target"])
    assert loaded.view(Metadata).id_count == len(loaded.view(nx.DiGraph).edges) == len(edges)


def test_folds_and_bootstraps_under_parsl_give_the_serial_network(lgtm, study, network, tmp_path):
    config = Config([ThreadPoolExecutor("default", 2)], run_dir=str(tmp_path / "parsl"))
    options = FIT | {"phenotype_column": "diagnosis", "n_folds": 2, "n_partitions": 2}
    with ParallelConfig(config, {}):
        results = lgtm.analyze_network.parallel(**study, **options)._result()
    pd.testing.assert_frame_equal(results.network.view(pd.DataFrame), network.view(pd.DataFrame))
    scores = results.scores.view(Metadata).to_dataframe()
    assert set(scores["fold"]) == {1, 2}
    assert scores.query("metric == 'accuracy' and method == 'network'")["value"].mean() > 0.8
    with zipfile.ZipFile(results.network.save(str(tmp_path / "network"))) as archive:
        steps = [archive.read(name) for name in archive.namelist() if name.endswith("action.yaml")]
    assert sum(b"action: _bootstrap_network" in step for step in steps) == 2


def test_new_subjects_are_inferred_and_forecast_from_taxa_alone(lgtm, study, network):
    metadata = Metadata(
        MADE.metadata.drop(columns="diagnosis").assign(subject=lambda m: "new " + m["subject"])
    )
    posterior = lgtm.infer_network(network, metadata, study["taxa"]).posterior.view(Metadata)
    chances = posterior.to_dataframe().query("level == 'disease' and time == 10")["probability"]
    assert chances.iloc[1::2].mean() > 0.7 > 0.3 > chances.iloc[::2].mean()
    intervals = lgtm.forecast_network(network, metadata, study["taxa"], steps=2).intervals
    table = intervals.view(pd.DataFrame)
    assert len(table) == 40 * 2 * 10
    assert table["predicted"].between(table["lower"], table["upper"]).all()
    with pytest.raises(InputError, match="no 'pathways' layer"):
        lgtm.forecast_network(network, metadata, pathways=study["taxa"])


def test_one_subject_gets_a_network_and_no_scores(lgtm):
    made = simulate_layers(NetworkSimulation(1, 60, (5, 0, 0), n_edges=0))
    inputs = {"taxa": artifact(made.tables["taxa"]), "metadata": Metadata(made.metadata)}
    with pytest.warns(Warning, match="With 1 subject"):
        network, scores, _ = lgtm.analyze_network(**inputs, **FIT, n_folds=2)
    assert len(network.view(pd.DataFrame).query("kind == 'self'")) == 5
    assert scores.view(pd.DataFrame).empty


def test_the_smaller_reports_keep_names_as_text(lgtm, open_report, tmp_path):
    taxa = MADE.tables["taxa"]
    stem = HOSTILE.encode("ascii", "ignore").decode()  # biom reads back only ASCII IDs
    names = [stem + name for name in taxa.ids("observation")]
    table = artifact(biom.Table(taxa.matrix_data, names, taxa.ids()))
    metadata = Metadata(MADE.metadata.assign(diagnosis=HOSTILE + MADE.metadata["diagnosis"]))

    def opened(results, name):
        results.visualization.export_data(str(tmp_path / name))
        report = open_report(tmp_path / name)
        report.show_everything()
        return report.text("body")

    ranked = lgtm.rank_features(table, metadata, "subject", "diagnosis", n_features=2, n_folds=2)
    assert ranked.rankings.view(Metadata).to_dataframe()["anova_rank"].idxmin() == names[0]
    text = opened(ranked, "rankings")
    assert f"the best are {names[0]} (higher in " in text
    assert f"Mean, {HOSTILE}control" in text
    assert "2-fold cross-validation over subjects" in text
    compared = lgtm.compare_networks(table, metadata, group_column="diagnosis", **FIT)
    assert set(compared.comparison.view(Metadata).to_dataframe()["differs"]) == {"no"}
    text = opened(compared, "comparison")
    assert "No edge differs" in text
    assert re.search(r"The networks have \d+ taxa, chosen by", text)
    assert re.search(r"would have to differ by about 0\.\d+", text)
    assert "score test of one coefficient in all groups, clustered by subject" in text
    assert f"Group {HOSTILE}control has the fewest transitions: 100" in text
    evaluated = lgtm.evaluate_network(
        table, metadata, **FIT, phenotype_column="diagnosis", n_folds=2
    )
    text = opened(evaluated, "scores")
    assert re.search(r"\d+% lower than that of persistence", text)
    assert "better than the 50% of always guessing" in text


@pytest.mark.parametrize(
    ("gains", "verdict"),
    [([1, 2, 4], "not clearly different from"), ([2.9, 3, 3.1], "<b>30% lower</b> than")],
)
def test_three_subjects_need_more_than_two_standard_errors(lgtm, tmp_path, gains, verdict):
    """The first gains are 2.6 standard errors from zero, and t with two degrees needs 4.3."""
    errors = dict.fromkeys(["persistence", "subject's mean", "self-edges"], 10.0)
    errors["network"] = [10.0 - gain for gain in gains]
    subjects = pd.DataFrame({"subject": list("abc")} | errors).melt("subject", var_name="method")
    subjects = subjects.assign(task="forecast", layer="taxa", metric="mse", fold=1, n=5)
    table = subjects.groupby(["task", "layer", "metric", "fold", "method"], as_index=False).agg(
        value=("value", "mean"), n=("n", "sum")
    )
    scores = Artifact.import_data("ModelScores", ModelScores(table, subjects=subjects))
    page = lgtm.view_network(stored("DynamicBayesianNetwork"), scores=scores).visualization
    page.export_data(tmp_path)
    assert f"error is {verdict} that of persistence" in (tmp_path / "index.html").read_text()


def test_unnamed_cages_stop_networks_and_rankings(lgtm):
    tables, frame = network_checks.caged(8, 0, n_taxa=8)
    table = Artifact.import_data("FeatureTable[Frequency]", tables["taxa"])
    metadata = Metadata(frame.rename_axis("id"))
    study = (table, metadata, "week", "subject")
    actions = (
        partial(lgtm.fit_network, *study, phenotype_column="group", n_bootstraps=0),
        partial(lgtm.compare_networks, *study, "group", n_bootstraps=0),
        partial(lgtm.rank_features, table, metadata, "subject", "group", n_folds=2),
    )
    for action in actions:
        with pytest.raises(ValueError, match="--p-cluster-column cage"):
            action()
        action(cluster_column="cage")
