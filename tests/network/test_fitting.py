from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from q2_lgtm.network.edges.edge_table import edge_tables
from q2_lgtm.network.fitting import pool_bootstraps, with_bootstraps
from q2_lgtm.network.inference.forecast import forecast
from q2_lgtm.network.inference.parameters import fit_parameters
from q2_lgtm.network.inference.posterior import infer
from q2_lgtm.network.preparation.panel import prepare
from q2_lgtm.network.search.bootstrap import bootstrap_counts
from q2_lgtm.network.search.structure import Structure
from q2_lgtm.network.simulate import NetworkSimulation, simulate_layers
from q2_lgtm.results.result import FormatError

EDGE = ["source", "target", "lag"]


def assert_same_edges(found, expected):
    pd.testing.assert_frame_equal(found.table, expected.table, rtol=1e-3, atol=1e-9)


def test_true_edges_have_their_signs_and_support(network, simulated):
    edges = network.table.merge(simulated.edges, "left", on=EDGE, suffixes=("", "_true"))
    edges = edges[edges["source_layer"] != "phenotype"]
    true = edges.dropna(subset="coefficient_true")
    assert (np.sign(true["coefficient"]) == np.sign(true["coefficient_true"])).all()
    assert true["support"].mean() > 0.85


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


def test_edges_among_three_shares_are_never_credible(fit, frames, simulated):
    network = fit({"taxa": frames["taxa"].iloc[:3]}, simulated.metadata)
    assert set(network.table.query("kind != 'self'")["credible"]) == {"no"}
    assert any("can't be tested" in note for note in network.notes)


def test_inconsistent_networks_are_refused(network):
    network.validate()
    transitions, parameters = network.parameters.transitions, network.parameters
    for changes in (
        {"table": network.table.assign(source="nobody")},
        {"table": network.table.assign(credible="yes")},
        {"values": network.values[1:]},
        {"values": network.values * np.nan},
        {"visits": replace(network.visits, columns=replace(network.visits.columns, covariates=()))},
        {"nodes": network.nodes.iloc[::-1]},
        {"parameters": replace(parameters, transitions=transitions[1:])},
        {
            "parameters": replace(
                parameters, transitions=(replace(transitions[0], parents=(99,)), *transitions[1:])
            )
        },
        {
            "parameters": replace(
                parameters,
                transitions=(replace(transitions[0], variances=(0.0,)), *transitions[1:]),
            )
        },
    ):
        with pytest.raises(FormatError):
            replace(network, **changes).validate()


def test_learning_and_inference_write_to_none_of_their_inputs(network, layered, simulated):
    study = layered(simulated.tables, simulated.metadata, (), "diagnosis")
    for layer in study.layers:
        layer.values.data.flags.writeable = False
    panel = prepare(study, network.settings)
    for array in (panel.values, panel.abundances, panel.previous, panel.subject_means):
        array.flags.writeable = False
    structure = Structure(panel)
    for equations in structure.intercepts + structure.transitions + structure.contemporaneous:
        for array in (equations.coefficients, equations.design.children, equations.design.columns):
            array.flags.writeable = False
    assert len(edge_tables(structure)[0]) == len(network.table)
    assert bootstrap_counts(structure, range(2))
    assert fit_parameters(structure).transitions == network.parameters.transitions
    assert len(infer(network, study, None).table)
    assert len(forecast(network, study, 1, 0.9, 0).table)


def test_inference_leaves_out_the_faint_edges_of_a_large_study(fit):
    made = simulate_layers(NetworkSimulation(1500, 10, (20, 0, 0), n_edges=2))
    network = fit(made.tables, made.metadata, edge_rules=("taxa:taxa:1",))
    links = network.table.query("kind == 'lagged'")
    is_used = (links["coefficient"].abs() >= 0.05) | (links["credible"] == "yes")
    assert 0 < is_used.sum() < len(links)
    assert sum(len(f.parents) - 1 for f in network.parameters.transitions) == is_used.sum()
