"""What the search finds in whole simulated studies."""

import networkx as nx
import numpy as np
import pytest

from q2_lgtm.network.preparation.edge_rules import DEFAULT_RULES
from q2_lgtm.network.simulate import NetworkSimulation, simulate_layers

EDGE = ["source", "target", "lag"]


def test_edges_keep_to_the_rules_and_the_parent_limit(network):
    edges = network.table.query("kind != 'self' and source_layer != 'phenotype'")
    kinds = edges[["source_layer", "target_layer", "lag"]].itertuples(index=False, name=None)
    assert set(kinds) == set(DEFAULT_RULES)
    assert network.table.groupby("target").size().max() == 3
    graph = network.graph()
    assert nx.is_directed_acyclic_graph(graph)
    assert (len(graph), len(graph.edges)) == (2 * 20 + 1, len(network.table))


def test_chance_edges_have_little_support(fit):
    made = simulate_layers(
        NetworkSimulation(40, 6, (20, 0, 0), 0, persistence=(0, 0), intercept_spread=0)
    )
    edges = fit(made.tables, made.metadata, n_bootstraps=20, dynamics="pooled", score="aic").table
    assert 0.2 < edges.query("kind == 'lagged'")["support"].mean() < 0.6
    assert edges.query("kind == 'self'")["support"].mean() < 0.6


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
