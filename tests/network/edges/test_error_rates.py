"""A few repeats of benchmarks/network_errors.py, with limits that allow for being few."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from benchmarks import network_checks as checks
from q2_lgtm.network.edges.group_comparison import compare
from q2_lgtm.network.simulate import NetworkSimulation, simulate_layers
from q2_lgtm.results.network.parts import NetworkSettings
from q2_lgtm.study.simulate import SimulationSettings, simulate_study


def means(check, n):
    return pd.DataFrame(map(check, range(n))).astype(float).mean()


@pytest.fixture(scope="module")
def series():
    """Forty taxa with zeros, subject intercepts, trends and persistence."""
    made = simulate_layers(NetworkSimulation(n_features=(40, 0, 0), n_edges=0, depth=2000))
    values, metadata = made.tables["taxa"].matrix_data.T.toarray(), made.metadata
    return checks.Series(
        values / 2000, pd.factorize(metadata["subject"])[0], metadata["week"].to_numpy()
    )


@pytest.mark.parametrize("n_visits", [6, 12])
def test_short_series_give_unbiased_coefficients_and_calibrated_tests(n_visits):
    found = means(lambda seed: checks.short_series_test(n_visits, seed), 15)
    assert found.filter(like="bias").abs().max() < 0.05
    assert 0.03 < found["null edges rejected"] < 0.08
    assert found["those with correlated innovations"] < 0.09


def test_three_layers_are_recovered():
    found = means(checks.recovery_test, 3)
    assert found["precision"] >= 0.9
    assert found["recall"] >= 0.8


def test_closure_makes_no_edges():
    found = means(lambda seed: checks.closure_test(6, 50, seed), 20)
    assert found["zeros"] > 0.1
    assert found.filter(like="false").max() <= 0.2


def test_true_same_slice_edges_survive_closure(fit):
    """Taxa 1 and 2 share their innovations, as do 3 and 4, and 5 and 6."""
    sizes, found = (
        NetworkSimulation(n_features=(6, 0, 0), n_edges=0, innovation_correlation=0.5),
        [],
    )
    for seed in range(10):
        made = simulate_layers(replace(sizes, seed=seed))
        found.append(fit(made.tables, made.metadata).table.query("lag == 0 and credible == 'yes'"))
    edges = pd.concat(found)
    source, target = ((edges[end].str[-1].astype(int) + 1) // 2 for end in ("source", "target"))
    assert (source == target).sum() == 30
    assert (source != target).mean() <= 0.1
    assert (edges["directed"] == "no").all()
    assert (edges["coefficient"][source == target] > 0).all()


def test_shuffled_visits_have_no_dynamics(series):
    found = means(lambda seed: checks.shuffle_test(series, seed), 10)
    assert abs(found["median self coefficient"]) < 0.02
    assert found["no credible lagged edge"] >= 0.7
    assert checks.shuffle_test(series, None)["credible self-edges"] == 40


def test_planted_edges_are_found_between_spliced_subjects(series):
    found = means(lambda seed: checks.splice_test(series, seed), 3)
    assert found["planted edges credible"] >= 0.85
    assert found["false share of credible lagged edges"] <= 0.15


@pytest.mark.parametrize("name", ["hmp2", "diabimmune"])
def test_splices_of_real_cohorts(cohorts, name):
    series = checks.Series.of(cohorts[name].study(covariates=()))
    found = means(lambda seed: checks.splice_test(series, seed), 5)
    assert found["planted edges credible"] >= 0.7
    assert found["false share of credible lagged edges"] <= 0.15


def test_a_phenotype_that_chose_the_features_gains_no_credible_edge_by_it(series):
    found = means(lambda seed: checks.random_phenotype_test(series, seed), 20)
    assert found["selected edges"] > 0.3
    assert found["any credible"] <= 0.2


def test_random_halves_dont_differ(series):
    assert means(lambda seed: checks.split_test(series, seed), 5)["no difference"] >= 0.8


def test_an_edge_with_opposite_signs_differs(layered):
    """The joint network has no such edge. A metabolite's reciprocal negates its log."""
    made = simulate_layers(NetworkSimulation(n_features=(8, 0, 4), n_edges=1, effects=(0.5, 0.5)))
    edge = made.edges.query("source.str.startswith('metabolite') and source != target").iloc[0]
    metabolites = made.tables["metabolites"].to_dataframe(dense=True)
    is_case = made.metadata.loc[metabolites.columns, "diagnosis"] == "disease"
    metabolites.loc[edge["source"], is_case] **= -1
    study = layered(made.tables | {"metabolites": metabolites}, made.metadata, (), "diagnosis")
    settings = NetworkSettings(edge_rules=("metabolites:taxa:1",), n_bootstraps=3)
    comparison = compare(study, settings, "diagnosis")
    rows = comparison.table.query("differs == 'yes' and kind == 'lagged'")
    assert rows[["source", "target", "group"]].to_numpy().tolist() == [
        [edge["source"], edge["target"], group] for group in ("control", "disease")
    ]
    control, disease = rows["coefficient"] * np.sign(edge["coefficient"])
    assert control > 0.25 > -0.25 > disease
    assert rows["difference"].tolist() == pytest.approx([0, np.diff(rows["coefficient"])[0]])
    assert (rows[["credible", "support"]] == ["yes", 1]).all(axis=None)
    assert comparison.groups.query("layer == 'taxa'")["n_transitions"].tolist() == [550, 550]


def test_small_drifting_studies_give_bounded_coefficients(fit):
    """Taxa of one topic are nearly collinear, and their moment equations often have no root."""
    for seed in range(15):
        sizes = SimulationSettings(n_subjects=20, n_time_points=6, n_features=12)
        made = simulate_study(replace(sizes, random_seed=seed))
        edges = fit({"taxa": made.table}, made.metadata.rename(columns={"time": "week"})).table
        assert edges["coefficient"].abs().max() < 2


def test_true_edges_in_a_small_composition_make_few_false_ones():
    of_five = means(lambda seed: checks.small_composition_test(5, seed), 16)
    assert of_five["false"] < 0.1 * of_five["true"]
    assert of_five["true"] > 0.9 * of_five["planted"]


def test_edges_among_four_shares_are_said_to_have_no_test(fit):
    made = simulate_layers(NetworkSimulation(n_features=(4, 0, 0), n_edges=3))
    network = fit(made.tables, made.metadata)
    assert set(network.table.query("credible == 'yes'")["kind"]) == {"self"}
    assert network.kinds.query("kind != 'self'")["smallest_effect"].isna().all()
    assert any("fewer than five can't be tested" in note for note in network.notes)


def test_the_smallest_difference_is_found_about_four_times_in_five(layered):
    """A metabolite follows a taxon more closely in the cases."""

    def compared(seed, difference):
        made = simulate_layers(NetworkSimulation(60, 8, (8, 0, 3), 0, missing=0, seed=seed))
        taxa, metabolites = (np.log(t.to_dataframe(dense=True)) for t in made.tables.values())
        source = taxa.iloc[0] - taxa.mean()
        slopes = 0.5 + difference * (made.metadata["diagnosis"] == "disease")
        metabolites.iloc[0] += slopes * source
        study = layered(
            made.tables | {"metabolites": np.exp(metabolites)}, made.metadata, (), "diagnosis"
        )
        found = compare(study, NetworkSettings(n_bootstraps=0), "diagnosis")
        edge = found.table.query("source == 'taxon_001' and target == 'metabolite_001'").iloc[-1]
        least = found.kinds.query("kind == 'same slice'")["smallest_difference"].item()
        return edge["difference"] / least, edge["differs"] == "yes"

    sizes, differs = np.transpose([compared(seed, 0.45) for seed in range(12)])
    assert 0.8 < sizes.mean() < 1.2
    assert 0.55 < differs.mean() < 1
