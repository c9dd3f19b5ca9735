"""Rankings of features, and their held-out accuracy."""

from dataclasses import replace

import numpy as np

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
