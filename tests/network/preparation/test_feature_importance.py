import numpy as np
import pytest
from scipy.special import digamma
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import mutual_info_classif

from q2_lgtm.network.preparation.feature_importance import feature_importances


def labelled_levels(sizes):
    """Three of the features differ between the groups, and half of all have zeros."""
    rng = np.random.default_rng(0)
    labels = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    levels = rng.random((len(labels), 30)) + labels[:, None] * (np.arange(30) < 3)
    levels[:, ::2] *= rng.random((len(labels), 15)) < 0.6
    return levels.round(6), labels


@pytest.mark.parametrize(("sizes", "most"), [([25, 20, 15], None), ([1200, 1100], 2000)])
def test_the_forest_is_scikit_learns(sizes, most):
    levels, labels = labelled_levels(sizes)
    forest = RandomForestClassifier(200, max_samples=most, random_state=4)
    expected = forest.fit(levels, labels).feature_importances_
    assert feature_importances("random-forest", levels, labels, 4) == pytest.approx(expected)


@pytest.mark.parametrize("sizes", [[30, 30], [25, 20, 15], [40, 12, 1]])
def test_mutual_information_is_scikit_learns(sizes):
    levels, labels = labelled_levels(sizes)
    expected = mutual_info_classif(levels, labels, random_state=4)
    assert expected[1] > 0.3
    assert feature_importances("mutual-information", levels, labels, 4) == pytest.approx(
        expected, abs=1e-12
    )


def test_mutual_information_of_small_tied_groups_is_ross_by_brute_force():
    random = np.random.default_rng(0)
    labels = np.repeat([0, 1, 2], [7, 5, 3])
    levels = random.poisson(1 + labels[:, None], (15, 12)).astype(float)
    data = levels / levels.std(axis=0)
    jitter = np.random.RandomState(4).standard_normal(data.shape)
    data += 1e-10 * np.maximum(data.mean(axis=0), 1) * jitter
    sizes = np.bincount(labels)[labels]
    ks = np.minimum(sizes - 1, 3)
    gaps = np.abs(data[:, None] - data)  # (subjects, subjects, features)
    radii = np.array([np.sort(gaps[i, labels == labels[i]], axis=0)[k] for i, k in enumerate(ks)])
    nearer = (gaps < radii[:, None]).sum(axis=1)
    expected = digamma(15) + (digamma(ks) - digamma(sizes)).mean() - digamma(nearer).mean(axis=0)
    found = feature_importances("mutual-information", levels, labels, 4)
    assert found.max() > 0.1
    assert found == pytest.approx(expected.clip(min=0), abs=1e-12)
