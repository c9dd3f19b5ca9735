"""Scores on held-out subjects."""

import pytest

from q2_lgtm.network.evaluation.cross_validation import score_fold
from q2_lgtm.network.simulate import NetworkSimulation, simulate_layers
from q2_lgtm.results.network.parts import NetworkSettings
from q2_lgtm.results.scores import ModelScores


def evaluated(study, **settings):
    settings = NetworkSettings(phenotype_column="diagnosis", n_bootstraps=5, **settings)
    scores = ModelScores.joined([score_fold(study, settings, fold, 3) for fold in (1, 2, 3)])
    scores.validate()
    return scores.table.groupby(["metric", "method"])["value"].mean()


def test_a_true_network_beats_the_baselines_on_held_out_subjects(layered, simulated):
    scores = evaluated(layered(simulated.tables, simulated.metadata, (), "diagnosis"))
    errors = scores["mse"]
    assert (
        errors["network"] < errors["self-edges"] < errors[["persistence", "subject's mean"]].min()
    )
    assert errors["credible edges"] == pytest.approx(errors["network"], rel=0.03)
    assert scores["coverage", "network"] == pytest.approx(0.9, abs=0.03)
    assert scores["accuracy"].drop("majority").min() > 0.8
    assert scores["accuracy", "majority"] == 0.5


def test_selection_inside_the_folds_finds_nothing_in_noise(layered):
    """Chosen on all subjects, 5 of these 400 features would classify them well."""
    made = simulate_layers(NetworkSimulation(60, 4, (0, 0, 400), n_edges=0, missing=0))
    study = layered(made.tables, made.metadata, (), "diagnosis")
    assert evaluated(study, n_features=5, feature_selection="anova")["accuracy"].max() < 0.66
