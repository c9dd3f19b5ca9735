from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from q2_lgtm.results.topic_model import TopicSettings
from q2_lgtm.study.simulate import SimulationSettings, simulate_study
from q2_lgtm.topics.fitting import fit_topics
from q2_lgtm.topics.gp.components import build_design, encode_inputs
from q2_lgtm.topics.gp.fitting import prior_precision
from q2_lgtm.topics.gp.mixing import expected_shares
from q2_lgtm.topics.gp.posterior_mode import DesignOperator, InverseHessian, Objective


@pytest.fixture(scope="module")
def study():
    settings = SimulationSettings(8, 5, 20, 3, missing_values=0.2, random_seed=2)
    return simulate_study(settings).study()


def dense_design(model):
    visits = model.study.visits
    design = build_design(model.gp.components, encode_inputs(visits, visits))
    members = np.eye(len(visits.subject_ids))[design.subjects]
    per_subject = (members[:, :, None] * design.per_subject[:, None, :]).reshape(len(visits), -1)
    return design, np.hstack([design.shared[design.strata], per_subject])


@pytest.mark.parametrize("subject_curves", [False, True])
def test_the_weights_are_the_posterior_mode(study, subject_curves):
    model = fit_topics(study, TopicSettings(3, subject_curves=subject_curves))
    gp, (_, dense) = model.gp, dense_design(model)
    scaled = dense / np.sqrt(prior_precision(gp))

    def loss(unit):
        log_shares = log_softmax(scaled @ unit.reshape(-1, 3), axis=1)
        slope = scaled.T @ (np.exp(log_shares) - model.shares) / gp.dispersion
        return unit @ unit / 2 - (
            model.shares * log_shares
        ).sum() / gp.dispersion, unit + slope.ravel()

    mode = minimize(loss, np.zeros(gp.weights.size), jac=True, method="L-BFGS-B", tol=1e-14).x
    np.testing.assert_allclose(
        expected_shares(gp, study.visits, study.visits),
        softmax(scaled @ mode.reshape(-1, 3), axis=1),
        atol=0.003,
    )


def test_eliminating_subjects_gives_the_dense_inverse(study):
    model = fit_topics(study, TopicSettings(3, subject_curves=True))
    (design, dense), precision = dense_design(model), prior_precision(model.gp)
    fitted = model.shares.T
    inverse_hessian = InverseHessian(
        DesignOperator(design), Objective(fitted, 4.0, precision), fitted
    )
    for share, variances in zip(fitted, inverse_hessian.variances(), strict=True):
        hessian = dense.T * (4 * 1.5 * share * (1 - share)) @ dense + np.diag(precision)
        np.testing.assert_allclose(variances, np.diag(np.linalg.inv(hessian)), rtol=1e-5)


def test_average_mixing_is_the_mean_softmax_of_the_observed_components(study):
    model = fit_topics(study, TopicSettings(3, mixing="average", n_steps=20))
    design, dense = dense_design(model)
    ends = np.cumsum([part.width for part in model.gp.components[:-1]])
    parts = zip(
        np.split(dense, ends, axis=1), np.split(model.gp.weights, ends, axis=1), strict=True
    )
    outputs = np.array([softmax(columns @ weights.T, axis=1) for columns, weights in parts])
    assert not design.observed.all()
    outputs[~design.observed] = np.nan
    found = expected_shares(model.gp, study.visits, study.visits)
    np.testing.assert_allclose(found, np.nanmean(outputs, axis=0))


@pytest.mark.parametrize("changes", [{}, {"subject_curves": True}, {"mixing": "average"}])
def test_the_population_is_the_mean_of_its_subjects(study, changes):
    model = fit_topics(study, TopicSettings(3, n_steps=20, **changes))
    visits = study.visits

    def as_subject(name):
        frame = visits.frame.copy()
        frame.loc[:, "subject"] = name
        return expected_shares(model.gp, visits, replace(visits, frame=frame))

    np.testing.assert_allclose(
        expected_shares(model.gp, visits, visits, subject_effects=False),
        np.mean([as_subject(name) for name in visits.subject_ids], axis=0),
    )
