"""Cross-products under resampling, against the resampled rows themselves."""

import numpy as np

from q2_lgtm.network.regression.cross_products import weighted_products


def test_weighted_products_are_those_of_the_repeated_rows():
    rng = np.random.default_rng(0)
    subjects = np.repeat(np.arange(90), rng.integers(5, size=90))
    left, right = rng.normal(size=(2, len(subjects), 130))
    weights = rng.integers(3, size=(5, 95))
    repeats = [np.repeat(np.arange(len(subjects)), drawn[subjects]) for drawn in weights]
    expected = [left[rows].T @ right[rows] for rows in repeats]
    np.testing.assert_allclose(
        weighted_products(left, right, subjects, weights), expected, atol=1e-9
    )
