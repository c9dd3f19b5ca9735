from itertools import combinations, product

import numpy as np
import pytest
from scipy.linalg import block_diag, toeplitz
from scipy.signal import lfilter

from q2_lgtm.evidence.clustered_tests import ClusteredTest, arrangements
from q2_lgtm.evidence.randomisation import NullFit, monte_carlo_p_values, orthonormal
from q2_lgtm.evidence.working_covariance import WorkingCovariance


def test_whitening_undoes_the_covariance():
    counts = [4, 1, 3]
    subjects = np.repeat(range(3), counts)
    covariance = block_diag(*(toeplitz(0.6 ** np.arange(count)) + 2.0 for count in counts))
    whitener = WorkingCovariance(0.6, 2.0).whiten(np.eye(8), subjects)
    np.testing.assert_allclose(whitener @ covariance @ whitener.T, np.eye(8), atol=1e-12)


def test_working_covariance_is_recovered_from_long_series():
    rng = np.random.default_rng(0)
    series = lfilter([0.8], [1, -0.6], rng.normal(size=(400, 200)))
    values = (series + np.sqrt(2) * rng.choice([-1, 1], (400, 1))).reshape(-1, 1)
    found = WorkingCovariance.of(values, np.repeat(range(400), 200))
    assert found.correlation == pytest.approx(0.6, abs=0.02)
    assert found.level_variance == pytest.approx(2, abs=0.3)


def test_a_basis_leaves_out_repeated_and_empty_columns():
    columns = np.random.default_rng(0).normal(size=(20, 3)) * [1e-3, 1, 1e4]
    basis = orthonormal(np.column_stack([columns, columns.sum(axis=1), np.zeros(20)]))
    np.testing.assert_allclose(basis.T @ basis, np.eye(3), atol=1e-9)
    np.testing.assert_allclose(basis @ basis.T @ columns, columns, atol=1e-8)


def test_a_copy_scores_as_its_own_regression_does():
    rng = np.random.default_rng(0)
    subjects, nuisance = np.repeat(range(5), 4), rng.normal(size=(20, 3))
    response, regressor = rng.normal(size=(2, 20, 1))
    multipliers = rng.normal(size=5)
    pieces = NullFit.of(response, nuisance).pieces(regressor, subjects)

    copy = regressor * multipliers[subjects, None]
    without = np.linalg.lstsq(nuisance, response, rcond=None)[1]
    with_copy = np.linalg.lstsq(np.hstack([nuisance, copy]), response, rcond=None)[1]
    expected = (without - with_copy) / (without / 17)
    np.testing.assert_allclose(pieces.squared_scores(multipliers[None]).ravel(), expected)


def test_randomisation_reaches_the_exact_smallest_p_values():
    subjects, ones = np.arange(8), np.ones((8, 1))
    groups = np.repeat([-1.0, 1.0], 4)[:, None]
    response = 10 * groups + np.random.default_rng(0).normal(size=(8, 1))

    permuted = ClusteredTest(NullFit.of(response, ones), subjects, np.ones(1), 0, 10_000)
    n_splits = len(list(combinations(range(8), 4))) / 2
    assert permuted.permute(groups, orthonormal(ones), ones) == pytest.approx(1 / n_splits, rel=0.2)

    flipped = ClusteredTest(NullFit.of(response, ones[:, :0]), subjects, np.ones(1), 0, 30_000)
    n_patterns = len(list(product([-1, 1], repeat=8))) / 2
    assert flipped.flip_signs(groups) == pytest.approx(1 / n_patterns, rel=0.2)


def test_draws_go_on_only_while_a_p_value_is_small():
    rng, drawn = np.random.default_rng(0), []

    def draw(count):
        drawn.append(count)
        return rng.random((count, 1))

    assert monte_carlo_p_values(np.array([0.4]), draw, 20_000) == pytest.approx(0.6, abs=0.06)
    assert sum(drawn) < 1_000
    assert monte_carlo_p_values(np.array([2.0]), draw, 20_000) == 1 / 20_001


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (np.array([[0], [0], [0], [1], [1], [1]]), 10),
        (np.array([[0], [0], [0], [1], [1], [1], [1]]), 35),
        (np.eye(3).repeat(2, axis=0), 15),
        (np.arange(4)[:, None], 12),
    ],
)
def test_arrangements_count_relabellings_once(values, expected):
    assert arrangements(values.astype(float)) == expected
