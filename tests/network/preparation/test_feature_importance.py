import numpy as np
import pytest
from scipy.special import digamma

from q2_lgtm.network.preparation.feature_importance import feature_importances
from q2_lgtm.results.network.findings import RANKING_METHODS


def labelled_means(sizes):
    """Three of the features differ between the groups, and half of all have zeros."""
    rng = np.random.default_rng(0)
    labels = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    means = rng.random((len(labels), 30)) + labels[:, None] * (np.arange(30) < 3)
    means[:, ::2] *= rng.random((len(labels), 15)) < 0.6
    return means.round(6), labels


def test_mutual_information_of_tied_values_is_ross_by_brute_force():
    random = np.random.default_rng(0)
    labels = np.repeat([0, 1, 2], [12, 10, 8])
    means = random.poisson(1 + labels[:, None], (30, 12)).astype(float)
    data = means / means.std(axis=0)
    jitter = np.random.RandomState(4).standard_normal(data.shape)
    data += 1e-10 * np.maximum(data.mean(axis=0), 1) * jitter
    sizes = np.bincount(labels)[labels]
    ks = np.minimum(sizes - 1, 3)
    gaps = np.abs(data[:, None] - data)  # (subjects, subjects, features)
    radii = np.array([np.sort(gaps[i, labels == labels[i]], axis=0)[k] for i, k in enumerate(ks)])
    nearer = (gaps < radii[:, None]).sum(axis=1)
    expected = digamma(30) + (digamma(ks) - digamma(sizes)).mean() - digamma(nearer).mean(axis=0)
    found = feature_importances("mutual-information", means, labels, 4)
    assert found.max() > 0.1
    assert found == pytest.approx(expected.clip(min=0), abs=1e-12)


@pytest.mark.parametrize("method", RANKING_METHODS)
def test_the_features_that_differ_score_highest_and_a_constant_scores_nothing(method):
    means, labels = labelled_means([50, 40, 30])
    means[:, -1] = 2
    scores = feature_importances(method, means, labels, 4)
    assert set(np.argsort(-scores)[:3]) == {0, 1, 2}
    assert scores[-1] == 0


def test_groups_of_one_subject_give_no_mutual_information():
    assert not feature_importances("mutual-information", *labelled_means([1, 1]), 4).any()
