import numpy as np
import pytest
from scipy import linalg, stats

from q2_lgtm.network.preparation.group_differences import anova_p_values, log_bayes_factors


def test_factors_and_p_values_are_those_of_a_linear_model_of_normal_scores():
    n, labels = 30, np.arange(30) % 3
    means = np.random.default_rng(0).exponential(size=(n, 1)) + labels[:, None]
    y = stats.norm.ppf(stats.rankdata(means[:, 0]) / (n + 1))
    # The marginal likelihood of the contrasts is their angular Gaussian density.
    contrasts = linalg.null_space(np.ones((1, n)))
    x, z = contrasts.T @ np.eye(3)[labels][:, 1:], contrasts.T @ y
    covariance = np.eye(n - 1) + n * x @ np.linalg.pinv(x)
    ratio = z @ np.linalg.solve(covariance, z) / (z @ z)
    expected = -(np.linalg.slogdet(covariance)[1] + (n - 1) * np.log(ratio)) / 2
    assert log_bayes_factors(means, labels, np.arange(n), 0) == pytest.approx([expected])
    p_value = stats.f_oneway(*(y[labels == label] for label in range(3))).pvalue
    assert anova_p_values(means, labels, np.arange(n)) == pytest.approx([p_value])


@pytest.mark.parametrize("cage_size", [1, 4])
def test_shuffled_labels_give_no_evidence_in_sparse_features(cage_size):
    rng, cages = np.random.default_rng(0), np.arange(40).repeat(cage_size)
    means = (rng.exponential(size=(40, 600)) * (rng.random((40, 600)) < 0.15))[cages]
    shuffles = (rng.permutation(np.arange(40) < 6)[cages].astype(int) for _ in range(30))
    assert sum(log_bayes_factors(means, labels, cages, 0).max() > 5 for labels in shuffles) <= 3
