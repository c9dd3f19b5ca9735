import numpy as np
from scipy.stats import norm
from sklearn.linear_model import Ridge

from q2_lgtm.outcomes.learners import Learners
from q2_lgtm.outcomes.summaries import fit_encoding, summarise
from q2_lgtm.outcomes.topic_shares import fit_topics, topic_shares
from tests.outcomes.made_up import histories, study


def test_weights_are_a_ridge_regressions_plus_a_spike_and_slab_posterior_mean():
    read = histories(*study(fold_change=2))
    encoding = fit_encoding(read, 3)
    learners = Learners(summarise(read, encoding), encoding)
    inputs, target = learners.inputs.astype(float), read.values

    ridge = Ridge(alpha=1.5 * (inputs**2).sum(axis=1).mean()).fit(inputs, target).coef_
    r = np.array([np.corrcoef(x, target)[0, 1] if x.std() > 1e-6 else 0 for x in inputs.T])
    z = np.sign(r) * np.sqrt(-len(target) * np.log(1 - r**2))
    z = (z / max(np.sqrt(np.mean(z**2)), 1)).reshape(-1, 11)
    odds = 0.05 / 0.95 * np.r_[0.3, [0.07] * 10] * norm.pdf(z, scale=np.sqrt(5)) / norm.pdf(z)
    bayes = (z * odds / (1 + odds.sum(axis=1, keepdims=True))).ravel()
    expected = sum(weights / (inputs @ weights).std() for weights in (ridge, bayes))
    np.testing.assert_allclose(learners.weights(read.targets)[:, 0], expected, 1e-3, 1e-5)


def test_topics_give_back_their_mixtures_and_none_is_one_subjects_profile():
    random = np.random.default_rng(0)
    loadings = np.kron(np.eye(3), [0.5, 0.3, 0.2])
    shares = np.c_[random.dirichlet([0.5, 0.5], 100), np.zeros(100)]
    shares[:10] = [0, 0, 1]  # the first subject's own
    found = fit_topics(shares @ loadings, np.arange(100) // 10, 3)
    np.testing.assert_allclose(found[found.argmax(axis=1).argsort()], loadings[:2], atol=0.05)
    np.testing.assert_allclose(topic_shares(shares @ loadings, loadings), shares, atol=1e-3)
