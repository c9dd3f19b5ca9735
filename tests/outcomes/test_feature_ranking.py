"""Rankings of features, and their held-out accuracy."""

from dataclasses import replace

import numpy as np

from benchmarks import network_checks as checks
from q2_lgtm.network.simulate import NetworkSimulation, simulate_layers
from q2_lgtm.outcomes.feature_ranking import compare_rankings, rank, read_labelled
from q2_lgtm.results.network.parts import NetworkSettings


def test_rankings_put_the_shifted_feature_first_and_know_noise():
    simulated = simulate_layers(
        NetworkSimulation(60, 8, (8, 6, 6), 2, innovation_correlation=0.4, n_shifted=1, shift=2.5)
    )
    settings = NetworkSettings(phenotype_column="diagnosis", n_features=2)
    taxa = simulated.tables["taxa"]
    data = read_labelled(taxa, simulated.metadata, "subject", "diagnosis", True)
    rankings = rank(data, settings)
    rankings.validate()
    assert (rankings.table.loc["taxon_001"].filter(like="_rank") == 1).all()
    shuffled = replace(data, labels=np.random.default_rng(0).permutation(data.labels))
    real, noise = (
        compare_rankings(labelled, settings, 3)
        .table.query("metric == 'accuracy'")
        .groupby("method")["value"]
        .mean()
        for labelled in (data, shuffled)
    )
    assert real.drop("majority").min() > 0.75 > 0.68 > noise.max()


def test_each_feature_has_its_groups_means_and_its_direction():
    made = simulate_layers(NetworkSimulation(30, 4, (8, 0, 0), 0, n_shifted=2, shift=3))
    taxa = made.tables["taxa"].filter(made.metadata.index[3:], inplace=False)
    data = read_labelled(taxa, made.metadata, "subject", "diagnosis", True)
    table = rank(data, NetworkSettings("diagnosis")).table
    samples = taxa.to_dataframe(dense=True).T.join(made.metadata[["diagnosis", "subject"]])
    expected = samples.groupby(["diagnosis", "subject"]).mean().groupby("diagnosis").mean().T
    np.testing.assert_allclose(table[["mean_in_control", "mean_in_disease"]], expected)
    assert table["direction"].tolist()[:2] == ["higher in disease", "higher in control"]
    assert (table["log_bayes_factor"].iloc[:2] > 5).all()


def test_cage_mates_count_once_and_are_held_out_together():
    tables, metadata = checks.caged(10, 0, n_mice=8, n_visits=2, n_taxa=40)
    settings = NetworkSettings("group", n_features=10)
    mice, cages = (
        read_labelled(tables["taxa"], metadata, "subject", "group", True, cluster)
        for cluster in ("subject", "cage")
    )
    by_mouse, by_cage = (rank(d, settings).table["log_bayes_factor"].max() for d in (mice, cages))
    assert by_mouse > 5 > by_cage
    by_mouse, by_cage = (
        compare_rankings(d, settings, 2).table.query("metric == 'accuracy' and method == 'anova'")
        for d in (mice, cages)
    )
    assert by_mouse["value"].mean() > 0.85 > 0.75 > by_cage["value"].mean()
    assert by_cage["n_clusters"].sum() == 10


def test_a_control_with_no_subject_is_left_out_with_a_note():
    made = simulate_layers(NetworkSimulation(10, 3, (8, 0, 0), 0))
    made.metadata.iloc[0] = np.nan
    data = read_labelled(made.tables["taxa"], made.metadata, "subject", "diagnosis", True)
    assert len(data.subjects) == 29
    assert "Left out 1 sample with no 'subject'" in data.table.notes[-1]
