import numpy as np
import pytest
from scipy.stats import qmc

from q2_lgtm.results.topic_model import TopicSettings
from q2_lgtm.study import Columns
from q2_lgtm.study.simulate import SimulationSettings, simulate_study
from q2_lgtm.topics.effects.sobol import sobol_indices, total_effects
from q2_lgtm.topics.effects.topic_tests import covariate_effects
from q2_lgtm.topics.fitting import fit_topics
from q2_lgtm.topics.gp.components import encode_inputs
from q2_lgtm.topics.gp.mixing import mix, summed_contributions


def test_the_ishigami_function_has_its_known_total_indices():
    def ishigami(x):
        return np.sin(x[0]) + 7 * np.sin(x[1]) ** 2 + 0.1 * x[2] ** 4 * np.sin(x[0])

    base, fresh = np.pi * (2 * qmc.Sobol(6, seed=0).random(4096).T.reshape(2, 3, -1) - 1)
    changed = [np.where(np.eye(3)[:, [i]], fresh, base) for i in range(3)]
    weighted, variance = total_effects(map(ishigami, [base, *changed]))
    np.testing.assert_allclose(weighted / variance, [0.5576, 0.4424, 0.2437], atol=0.01)


@pytest.mark.parametrize("mixing", ["additive", "average"])
def test_indices_equal_those_from_listing_every_combination_of_inputs(mixing):
    made = simulate_study(SimulationSettings(12, 5, 30, 3, missing_values=0.1))
    study = made.study(Columns("time", "subject", ("group", "exposure")))
    model = fit_topics(study, TopicSettings(3, mixing, n_steps=60))
    names = ["time", "group", "exposure", "subject"]
    seen = encode_inputs(study.visits, study.visits)
    values, counts = zip(
        *(np.unique(seen[x][seen[x] >= 0], return_counts=True) for x in names), strict=True
    )
    grid = np.meshgrid(*values, indexing="ij")
    probabilities = np.meshgrid(*(count / count.sum() for count in counts), indexing="ij")
    inputs = {name: axis.ravel() for name, axis in zip(names, grid, strict=True)}
    shares = mix(model.gp, summed_contributions(model.gp, inputs, model.gp.weights)).reshape(
        3, *grid[0].shape
    )

    def mean_square(deviations):
        return (deviations**2 * np.prod(probabilities, axis=0)).reshape(3, -1).sum(axis=1)

    mean = (shares * np.prod(probabilities, axis=0)).sum(axis=(1, 2, 3, 4), keepdims=True)
    variance = mean_square(shares - mean)
    found = sobol_indices(model, 0).set_index("covariate")
    for axis, name in enumerate(names):
        weighted = mean_square(shares - (shares * probabilities[axis]).sum(axis + 1, keepdims=True))
        expected = np.append(weighted / variance, weighted.sum() / variance.sum())
        np.testing.assert_allclose(found.loc[name, "sobol"], expected, atol=0.02)
        np.testing.assert_allclose(found.loc[name, "weighted_sobol"][:3], weighted, rtol=0.1)


def test_real_covariates_are_credited_and_idle_ones_are_not():
    made = simulate_study(SimulationSettings(60, group_effect=2, subject_sd=0.3))
    effects = covariate_effects(fit_topics(made.study(), TopicSettings(4)), 0)
    effects.validate()
    overall = effects.table.query("topic == 'all'").set_index("covariate")
    assert {"group", "exposure"} <= set(effects.significant)
    assert overall["sobol_lower"]["group"] > overall["sobol_upper"]["subject"]
    assert overall["sobol"][["sex", "bmi"]].max() < 0.01


def test_a_covariate_that_time_fixes_takes_nothing_from_time():
    made = simulate_study(SimulationSettings(n_features=30))
    made.metadata["age"] = made.metadata["time"] + 3

    def indices(*covariates):
        model = fit_topics(made.study(Columns("time", "subject", covariates)), TopicSettings(4))
        return sobol_indices(model, 0).query("topic == 'all'").set_index("covariate")["sobol"]

    alone, beside = indices("group"), indices("group", "age")
    assert beside["time"] == pytest.approx(alone["time"], abs=0.02)
    assert beside["age"] == 0
