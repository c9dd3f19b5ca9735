from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_matrix

from q2_lgtm.network.fitting import pool_bootstraps, with_bootstraps
from q2_lgtm.network.preparation import logs
from q2_lgtm.network.preparation.edge_rules import DEFAULT_RULES
from q2_lgtm.network.simulate import NetworkSimulation, simulate_layers
from q2_lgtm.results.result import FormatError
from q2_lgtm.study import InputError

EDGE = ["source", "target", "lag"]


def assert_same_edges(found, expected):
    pd.testing.assert_frame_equal(found.table, expected.table, rtol=1e-3, atol=1e-9)


def test_logs_are_centred_log_ratios_and_zeros_take_one_floor():
    values = np.random.default_rng(0).lognormal(size=(30, 5))
    ids = pd.Index(list("abcde"))

    def transformed(compositional):
        matrix = csr_matrix(values)
        return logs.logs(matrix, ids, logs.fit_log_scale(matrix, ids, compositional))

    assert transformed(True) == pytest.approx(np.log(values) - np.log(values).mean(axis=1)[:, None])
    assert transformed(False) == pytest.approx(np.log(values))
    values[:3, 0] = 0
    assert np.ptp(transformed(True)[:3, 0]) == 0
    floor = np.quantile(np.log(values[3:, 0]), 0.1) - np.log(2)
    assert transformed(False)[:3, 0] == pytest.approx(floor)


def test_edges_keep_to_the_rules_and_the_parent_limit(network):
    edges = network.table.query("kind != 'self' and source_layer != 'phenotype'")
    kinds = edges[["source_layer", "target_layer", "lag"]].itertuples(index=False, name=None)
    assert set(kinds) == set(DEFAULT_RULES)
    assert network.table.groupby("target").size().max() == 3
    graph = network.graph()
    assert nx.is_directed_acyclic_graph(graph)
    assert (len(graph), len(graph.edges)) == (2 * 20 + 1, len(network.table))


def test_true_edges_have_their_signs_and_support(network, simulated):
    edges = network.table.merge(simulated.edges, "left", on=EDGE, suffixes=("", "_true"))
    edges = edges[edges["source_layer"] != "phenotype"]
    true = edges.dropna(subset="coefficient_true")
    assert (np.sign(true["coefficient"]) == np.sign(true["coefficient_true"])).all()
    assert true["support"].mean() > 0.85


def test_chance_edges_have_little_support(fit):
    made = simulate_layers(
        NetworkSimulation(40, 6, (20, 0, 0), 0, persistence=(0, 0), level_spread=0)
    )
    edges = fit(made.tables, made.metadata, n_bootstraps=20, dynamics="pooled", score="aic").table
    assert 0.2 < edges.query("kind == 'lagged'")["support"].mean() < 0.6
    assert edges.query("kind == 'self'")["support"].mean() < 0.6


def test_the_phenotypes_children_form_its_blanket_and_consensus(network):
    edges, shifted = network.table, {"taxon_001", "pathway_001", "metabolite_001"}
    own = edges.query("source == 'diagnosis'")
    assert set(own.query("q_value < 0.001")["target"]) == shifted
    assert (own["n_rows"] == 60).all()
    own = own.query("credible == 'yes'")
    family = edges[edges["target"].isin(own["target"]) & (edges["credible"] == "yes")]
    assert set(network.nodes["name"][network.markov_blanket]) == {*family["source"], *own["target"]}
    assert set(edges["target"][network.consensus]) <= shifted
    accuracy = network.consensus_curve.set_index("chosen")["accuracy"]
    assert (accuracy.iloc[0], accuracy[True] > 0.85) == (0.5, True)


def test_each_kind_of_edge_uses_every_row_that_it_can(network, simulated):
    def weeks(layer):
        visits = simulated.metadata.loc[simulated.tables[layer].ids()]
        return visits.assign(before=visits.groupby("subject")["week"].shift())

    kinds = network.kinds.set_index(["source_layer", "target_layer", "lag", "kind"])["n_rows"]
    assert kinds["taxa", "taxa", 1, "lagged"] == 60 * 7
    assert kinds["metabolites", "taxa", 1, "lagged"] == (weeks("metabolites")["week"] < 14).sum()
    n_short = len(weeks("pathways").query("week - before <= 4"))
    assert kinds["taxa", "pathways", 0, "same slice"] == n_short
    layers = network.layers.set_index("layer")
    assert layers.loc["pathways", "n_long_gaps"] == len(weeks("pathways")) - 60 - n_short > 0


def test_order_scaling_time_units_and_sample_ids_change_nothing(fit, frames, simulated):
    metadata, settings = (
        simulated.metadata,
        {"phenotype_column": "diagnosis", "n_features": 5, "n_bootstraps": 2},
    )
    expected = fit(frames, metadata, **settings)
    changed = {
        name: frame.sample(frac=1, random_state=0).iloc[:, ::-1] * 7
        for name, frame in frames.items()
    }
    changed["taxa"] *= np.arange(1, len(metadata) + 1)
    changed["metabolites"] = changed["metabolites"].add_prefix("lc_")
    described = pd.concat([metadata, metadata.rename("lc_{}".format)]).iloc[::-1]
    assert_same_edges(
        fit(changed, described.assign(week=described["week"] / 7 - 1e3), **settings), expected
    )


def test_replicates_are_averaged(fit, frames, simulated):
    taxa, metadata = frames["taxa"], simulated.metadata
    noise = np.outer([1, -1, 0, 0, 0, 0, 0, 0], taxa.min() / 2)
    repeated = pd.concat([taxa + noise, (taxa - noise).add_prefix("again_") * 50], axis=1)
    found = fit({"taxa": repeated}, pd.concat([metadata, metadata.rename("again_{}".format)]))
    assert_same_edges(found, fit({"taxa": taxa}, metadata))
    assert "Averaged repeated taxa samples at 480 visits." in found.notes


def test_batches_of_bootstraps_pool_to_the_whole(network, layered, simulated):
    study = layered(simulated.tables, simulated.metadata, (), "diagnosis")
    parts = [with_bootstraps(network, study, batch) for batch in (range(3), range(3, 10))]
    assert not parts[0].table["support"].equals(network.table["support"])
    assert_same_edges(pool_bootstraps(parts), network)


@pytest.mark.parametrize("dynamics", ["within", "pooled"])
def test_covariates_with_blanks_point_at_the_features_that_they_move(
    fit, frames, simulated, dynamics
):
    rng, metabolites = np.random.default_rng(0), frames["metabolites"]
    diet = pd.Series(rng.choice(["fish", "meat", "vegan"], 480), simulated.metadata.index)
    dose = pd.Series(rng.normal(size=480), diet.index)
    metabolites.loc["metabolite_003"] *= np.exp(-1.5 * (diet == "vegan"))
    metabolites.loc["metabolite_004"] *= np.exp(0.8 * dose)
    metadata = simulated.metadata.assign(diet=diet.mask(rng.random(480) < 0.2), dose=dose)
    edges = fit(frames, metadata, ("diet", "dose"), dynamics=dynamics).table
    found = edges.query("source in ('diet', 'dose') and q_value < 0.01").set_index("source")
    assert found["target"].to_dict() == {"diet": "metabolite_003", "dose": "metabolite_004"}
    assert found.loc["diet", "level"] == "vegan"
    assert found.loc["diet", "coefficient"] < 0 < found.loc["dose", "coefficient"]
    n_transitions = edges.query("target_layer == 'metabolites'")["n_rows"].max()
    assert found.loc["diet", "n_rows"] < 0.9 * n_transitions


def test_pooled_dynamics_take_levels_for_persistence_and_time_for_a_node(fit):
    rng = np.random.default_rng(0)
    metadata = pd.DataFrame(
        {"subject": np.repeat(range(40), 6), "week": np.tile(range(6), 40)}
    ).rename(str)
    values = rng.normal(size=(3, 240)) + 1.5 * rng.normal(size=(3, 40)).repeat(6, axis=1)
    values[0] += metadata["week"]
    tables = {"metabolites": pd.DataFrame(np.exp(values), list("abc"), metadata.index)}
    within, pooled = (fit(tables, metadata, dynamics=d).table for d in ("within", "pooled"))
    assert within["coefficient"].abs().max() < 0.2
    assert pooled.query("kind == 'self'")["coefficient"].min() > 0.4
    assert pooled.query("source == 'week'")["target"].tolist() == ["a"]


@pytest.mark.parametrize(
    "options", [{"search": "k2"}, {"search": "annealing"}, {"score": "bic"}, {"score": "aic"}]
)
def test_other_searches_and_scores_find_the_true_edges(fit, simulated, options):
    edges = fit(simulated.tables, simulated.metadata, **options).table
    assert len(edges.query("credible == 'yes'").merge(simulated.edges, on=EDGE)) > 0.8 * len(
        simulated.edges
    )


@pytest.mark.parametrize("dynamics", ["within", "pooled"])
def test_the_phenotype_centred_search_learns_only_the_blanket(fit, simulated, dynamics):
    options = {"phenotype_column": "diagnosis", "search": "phenotype-centred", "dynamics": dynamics}
    edges = fit(simulated.tables, simulated.metadata, **options).table.query("kind != 'self'")
    children = set(edges.query("source == 'diagnosis'")["target"])
    assert "taxon_001" in children
    assert set(edges["target"]) == children
    assert (edges["source"] != "diagnosis").any()


def test_a_rule_can_give_the_phenotype_discrete_parents(fit, simulated):
    metadata, number = simulated.metadata, simulated.metadata["subject"].str[-2:].astype(int)
    smoker = np.where((metadata["diagnosis"] == "disease") ^ (number % 7 == 0), "yes", "no")
    metadata = metadata.assign(smoker=smoker, site=np.where(number < 30, "a", "b"))
    options = {
        "phenotype_column": "diagnosis",
        "edge_rules": ("covariates:phenotype:0",),
        "n_bootstraps": 3,
    }
    network = fit(simulated.tables, metadata, ("site", "smoker"), **options)
    (edge,) = network.table.query("target == 'diagnosis'").itertuples()
    assert (edge.source, edge.credible, edge.support, edge.n_rows) == ("smoker", "yes", 1, 60)
    assert np.array(network.parameters.phenotype.probabilities).diagonal().min() > 0.75


@pytest.mark.parametrize("method", ["chi-squared", "anova", "mutual-information", "random-forest"])
def test_each_ranking_selects_the_shifted_features(fit, simulated, method):
    network = fit(
        simulated.tables,
        simulated.metadata,
        phenotype_column="diagnosis",
        n_features=1,
        feature_selection=method,
    )
    assert network.nodes["name"].tolist() == [
        "taxon_001",
        "pathway_001",
        "metabolite_001",
        "diagnosis",
    ]
    assert network.kinds.query("source_layer == 'phenotype'")["n_candidates"].tolist() == [8, 6, 6]


def test_the_bayes_factor_filter_keeps_what_it_counts(fit, simulated):
    layers = fit(
        simulated.tables, simulated.metadata, phenotype_column="diagnosis", min_log_bayes_factor=5
    ).layers
    assert layers["n_features"].tolist() == layers["above_5"].tolist() == [1, 1, 1]


def test_without_a_phenotype_prevalence_then_variance_selects(fit, frames, simulated):
    metabolites = frames["metabolites"]
    metabolites.iloc[0, 20:], metabolites.iloc[1, ::2], metabolites.iloc[2] = 0, 0, 5
    metabolites.iloc[5] **= 3
    network = fit({"metabolites": metabolites}, simulated.metadata, n_features=1)
    assert network.nodes["name"].tolist() == ["metabolite_006"]
    assert network.layers["n_features_screened"].tolist() == [4]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"edge_rules": ("genes:taxa:1",)}, "'genes', which is not a layer"),
        ({"edge_rules": ("phenotype:taxa:0",)}, "which this study doesn't have"),
        ({"edge_rules": ("taxa->taxa",)}, "source:target:lag"),
        ({"edge_rules": ("taxa:pathways:0", "pathways:taxa:0")}, "run in a circle"),
        (
            {"edge_rules": ("taxa:phenotype:0",), "phenotype_column": "diagnosis"},
            "Reverse the rule",
        ),
        ({"max_gap": 1}, "0 of 420 pairs .* at most 1 apart .* Raise `max_gap`"),
        ({"min_time_points": 9}, "No subject has 9 time points .* the most is 8"),
        ({"feature_selection": "anova"}, "needs a phenotype"),
        ({"search": "phenotype-centred"}, "needs a phenotype"),
        ({"phenotype_column": "flare"}, "changes over time for 60 subjects"),
        ({"phenotype_column": "name"}, "at least two subjects"),
        ({"phenotype_column": "diagnosis", "min_log_bayes_factor": 99}, "the largest is"),
    ],
)
def test_impossible_settings_are_refused_with_their_cause(fit, simulated, options, message):
    metadata = simulated.metadata.assign(
        flare=simulated.metadata["week"] % 4, name=simulated.metadata["subject"]
    )
    with pytest.raises(InputError, match=message):
        fit(simulated.tables, metadata, **options)


def test_layers_that_share_no_visits_are_refused_and_few_are_noted(fit, frames, simulated):
    later = simulated.metadata.rename("lc_{}".format).assign(week=lambda m: m["week"] + 1)
    tables = {"taxa": frames["taxa"], "metabolites": frames["metabolites"].add_prefix("lc_")}
    with pytest.raises(InputError, match="No metabolites sample has the subject and time"):
        fit(tables, pd.concat([simulated.metadata, later]))
    later.loc[later["subject"] == "subject_001", "week"] -= 1
    metadata = pd.concat([simulated.metadata, later])
    assert any(
        "No edges of the kind taxa:metabolites:0" in note for note in fit(tables, metadata).notes
    )
    with pytest.raises(InputError, match="'taxa:metabolites:0' can't be met: only"):
        fit(tables, metadata, edge_rules=("taxa:metabolites:0",))


def test_edges_among_three_shares_are_never_credible(fit, frames, simulated):
    network = fit({"taxa": frames["taxa"].iloc[:3]}, simulated.metadata)
    assert set(network.table.query("kind != 'self'")["credible"]) == {"no"}
    assert any("can't be tested" in note for note in network.notes)


def test_inconsistent_networks_are_refused(network):
    network.validate()
    steps, parameters = network.parameters.steps, network.parameters
    for changes in (
        {"table": network.table.assign(source="nobody")},
        {"table": network.table.assign(credible="yes")},
        {"values": network.values[1:]},
        {"values": network.values * np.nan},
        {"visits": replace(network.visits, columns=replace(network.visits.columns, covariates=()))},
        {"nodes": network.nodes.iloc[::-1]},
        {"parameters": replace(parameters, steps=steps[1:])},
        {"parameters": replace(parameters, steps=(replace(steps[0], parents=(99,)), *steps[1:]))},
        {
            "parameters": replace(
                parameters, steps=(replace(steps[0], variances=(0.0,)), *steps[1:])
            )
        },
    ):
        with pytest.raises(FormatError):
            replace(network, **changes).validate()
