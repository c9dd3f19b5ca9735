import numpy as np
import pytest
from sklearn.gaussian_process.kernels import RBF, Matern

from q2_lgtm.topics.gp.basis import (
    HALF_RANGE,
    choose_basis,
    frequencies,
    positions,
    sines,
    spectral_sd,
)


@pytest.mark.parametrize(
    ("name", "exact", "tolerance"),
    [
        ("squared-exponential", RBF(0.3), 1e-3),
        ("matern52", Matern(0.3, nu=2.5), 5e-3),
        ("matern32", Matern(0.3, nu=1.5), 1e-2),
    ],
)
def test_the_expansion_approaches_the_exact_kernel(name, exact, tolerance):
    at = np.linspace(-HALF_RANGE, HALF_RANGE, 50)
    scaled = sines(at, 200) * spectral_sd(name, frequencies(200), 1.5, 0.3)
    np.testing.assert_allclose(scaled @ scaled.T, 1.5**2 * exact(at[:, None]), atol=tolerance)


def test_a_late_follow_up_leaves_early_visits_resolved():
    times = np.array([0, 1, 2, 3, 4, 5, 6, 3650.0])
    basis = choose_basis(times, 32)
    columns = np.column_stack([np.ones(8), sines(positions(basis, times), basis.size)])
    assert np.linalg.svd(columns, compute_uv=False).min() > 0.1


def test_positions_stop_at_the_edges_of_the_data():
    basis = choose_basis(np.arange(60.0), 32)
    beyond = positions(basis, np.array([-500, 0, 29.5, 59, 500]))
    np.testing.assert_allclose(beyond, HALF_RANGE * np.array([-1, -1, 0, 1, 1]), atol=1e-12)
