from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.linalg import block_diag, toeplitz
from scipy.signal import lfilter

from benchmarks.made_up import with_columns
from q2_lgtm.evidence.comparison import UntestableError
from q2_lgtm.evidence.design import Design
from q2_lgtm.evidence.linear_algebra import orthonormal
from q2_lgtm.evidence.p_values import randomisation_p_values
from q2_lgtm.evidence.responses import Measurements
from q2_lgtm.evidence.score_test import ScoreTest
from q2_lgtm.evidence.working_covariance import Precision, WorkingCovariance, weighted_residuals
from tests.evidence.designs import grid


def covariance_matrix(lengths, correlation, intercept_variance):
    return block_diag(
        *(toeplitz(correlation ** np.arange(n)) + intercept_variance for n in lengths)
    )


def precision_of(recorded, subjects, correlation=0.6, intercept_variance=2.0):
    parameters = (np.full(recorded.shape[1], it) for it in (correlation, intercept_variance))
    return Precision(WorkingCovariance(*parameters), recorded, subjects)


def p_values(visits, name, values):
    test = ScoreTest(Design(visits).effect(name), np.zeros((len(visits), 0)), 0)
    return test.p_values(Measurements(values))


def test_the_precision_is_the_inverse_of_the_covariance():
    precision = precision_of(np.ones((8, 8)), np.repeat(range(3), [4, 1, 3]))
    np.testing.assert_allclose(
        precision(covariance_matrix([4, 1, 3], 0.6, 2)), np.eye(8), atol=1e-9
    )


def test_a_blank_breaks_the_series_and_has_no_weight():
    recorded = np.ones((5, 4)) * np.c_[[1, 1, 0, 1, 1]]
    covariance = np.insert(covariance_matrix([2, 2], 0.6, 0) + 2, 2, 0, axis=0)
    found = precision_of(recorded, np.zeros(5, int))(covariance)
    np.testing.assert_allclose(found, np.insert(np.eye(4), 2, 0, axis=0), atol=1e-9)


def test_the_working_covariance_is_recovered_from_long_series():
    rng = np.random.default_rng(0)
    series = lfilter([0.8], [1, -0.6], rng.normal(size=(400, 200)))
    values = (series + np.sqrt(2) * rng.choice([-1, 1], (400, 1))).reshape(-1, 1)
    found = WorkingCovariance.of(values, np.ones_like(values), np.repeat(range(400), 200))
    assert found.correlation == pytest.approx(0.6, abs=0.02)
    assert found.intercept_variance == pytest.approx(2, abs=0.3)


def test_conjugate_gradients_reach_the_residuals_of_statsmodels_gls():
    rng, subjects = np.random.default_rng(0), np.repeat(range(20), 5)
    design = np.column_stack([np.ones(100), subjects % 2, rng.normal(size=(100, 3))])
    values = rng.normal(size=(100, 1)) + 3 * design[:, 1:2]
    covariance = covariance_matrix([5] * 20, 0.6, 2.0)
    expected = np.linalg.solve(covariance, sm.GLS(values, design, covariance).fit().resid)
    found = weighted_residuals(values, orthonormal(design), precision_of(values * 0 + 1, subjects))
    np.testing.assert_allclose(found[:, 0], expected, atol=0.03 * expected.std())


def test_a_basis_leaves_out_repeated_and_empty_columns():
    columns = np.random.default_rng(0).normal(size=(20, 3)) * [1e-3, 1, 1e4]
    basis = orthonormal(np.column_stack([columns, columns.sum(axis=1), np.zeros(20)]))
    np.testing.assert_allclose(basis.T @ basis, np.eye(3), atol=1e-9)
    np.testing.assert_allclose(basis @ basis.T @ columns, columns, atol=1e-8)


def test_before_and_after_agrees_with_the_paired_t_test():
    rng, visits = np.random.default_rng(0), grid(30, 2)
    after = visits.times[:, None]
    values = rng.normal(size=(60, 40)) + rng.normal(size=(30, 40))[visits.subjects]
    values += after * np.linspace(0, 1.2, 40)
    found = p_values(with_columns(visits, after=visits.times), "after", values)
    expected = stats.ttest_rel(values[::2], values[1::2]).pvalue
    assert expected.min() < 1e-4
    assert np.median(np.abs(np.log10(found / expected))) < 0.1
    assert np.abs(np.log10(found / expected)).max() < 1


def test_a_changing_exposure_agrees_with_gee():
    rng, visits = np.random.default_rng(0), grid(80, 6)
    exposed = (rng.random(len(visits)) < 0.4).astype(float)
    values = rng.normal(size=(480, 15)) + rng.normal(size=(80, 15))[visits.subjects]
    values += np.outer(exposed, np.linspace(0, 0.45, 15))
    design = np.column_stack([exposed, pd.get_dummies(visits.times)])
    expected = [
        sm.GEE(column, design, visits.subjects, cov_struct=sm.cov_struct.Exchangeable())
        .fit()
        .pvalues[0]
        for column in values.T
    ]
    found = p_values(with_columns(visits, exposed=exposed), "exposed", values)
    assert np.corrcoef(np.log(found), np.log(expected))[0, 1] > 0.95


def test_a_small_design_is_enumerated():
    visits = grid(8, 3)
    comparison = Design(with_columns(visits, arm=visits.subjects % 2)).effect("arm")
    n_splits = len(list(combinations(range(8), 4))) / 2
    assert ScoreTest(comparison, np.zeros((24, 0)), 0).n_arrangements == n_splits


def test_three_against_three_have_no_test():
    visits = grid(6, 3)
    with pytest.raises(UntestableError, match="too few"):
        p_values(with_columns(visits, arm=visits.subjects % 2), "arm", np.eye(18))


@pytest.mark.parametrize("n_arrangements", [35, 500])
def test_p_values_hold_their_level_past_the_smallest_that_can_be_counted(n_arrangements):
    statistics = np.random.default_rng(0).exponential(size=(n_arrangements, 20_000))
    found = randomisation_p_values(statistics)
    assert (found <= 0.05).mean() <= 0.055
    level = 0.5 / n_arrangements
    assert (found <= level).mean() == pytest.approx(level, rel=0.5)


def test_ties_are_no_evidence():
    assert randomisation_p_values(np.ones((100, 1))) == 1
