"""The phenotype's probabilities for subjects that the network has not seen."""

import pandas as pd
import pytest

from benchmarks import network_checks as checks
from q2_lgtm.network.inference.posterior import infer
from q2_lgtm.network.preparation.layers import read_new_layers


def losses(n_shifted, **settings):
    found = (
        checks.calibration_test(30, n_shifted, seed, feature_selection="anova", **settings)
        for seed in range(3)
    )
    return pd.DataFrame(found)


@pytest.mark.parametrize("dynamics", ["within", "pooled"])
def test_features_that_were_the_best_of_many_by_chance_give_no_confidence(dynamics):
    assert losses(0, dynamics=dynamics).max(axis=None) < 0.05


def test_a_signal_beats_the_frequencies_and_more_so_with_more_visits():
    found = losses(6).mean()
    assert found["last visit"] < found["first visit"] < -0.1


def test_probabilities_use_no_later_sample(network, simulated):
    study = read_new_layers(simulated.tables, simulated.metadata, network)
    early, whole = (
        infer(network, each, None).table.query("layer == 'phenotype' and time <= 4")["probability"]
        for each in (study.subset(study.visits.times <= 4), study)
    )
    assert early.std() > 0.2
    assert early.tolist() == pytest.approx(whole.tolist())
