import numpy as np
import pandas as pd
import pytest
from scipy.stats import wasserstein_distance

from q2_lgtm.topics.selection.alignment import align, optimal_transports


def test_transport_on_a_line_costs_the_wasserstein_distance():
    rng = np.random.default_rng(0)
    here, there = rng.random(4), rng.random(7)
    supply, demand = rng.dirichlet(np.ones(4)), rng.dirichlet(np.ones(7))
    costs = np.abs(here[:, None] - there)
    _, plan = optimal_transports([(demand, supply, 1 - costs.T), (supply, demand, costs)])
    np.testing.assert_allclose(plan.sum(axis=1), supply)
    np.testing.assert_allclose(plan.sum(axis=0), demand)
    assert (plan * costs).sum() == pytest.approx(wasserstein_distance(here, there, supply, demand))


def aligned(*models):
    """Each model is a list of (share, loadings)."""
    rows = [
        (len(model), f"topic_{number}", share)
        for model in models
        for number, (share, _) in enumerate(model, 1)
    ]
    loadings = np.array([topic for model in models for _, topic in model], dtype=float)
    return align(pd.DataFrame(rows, columns=["n_topics", "topic", "share"]), loadings)


def test_a_topic_that_persists_is_coherent_and_one_that_splits_is_refined():
    topics, flows = aligned(
        [(0.6, [0.7, 0.3, 0]), (0.4, [0, 0, 1])],
        [(0.42, [1, 0, 0]), (0.4, [0, 0, 1]), (0.18, [0, 1, 0])],
    )
    assert topics["path"].tolist() == [1, 2, 1, 2, 3]
    np.testing.assert_allclose(topics["coherence"], [0.7, 1, 0.7, 1, 0])
    np.testing.assert_allclose(topics["refinement"], [1, 1, np.nan, np.nan, np.nan])
    assert flows["target"].tolist() == ["topic_1", "topic_3", "topic_2"]
    np.testing.assert_allclose(flows["mass"], [0.42, 0.18, 0.4])


def test_topics_that_mix_are_not_refined():
    topics, _ = aligned(
        [(0.5, [0.6, 0.4, 0]), (0.5, [0, 0.4, 0.6])],
        [(0.3, [1, 0, 0]), (0.4, [0, 1, 0]), (0.3, [0, 0, 1])],
    )
    np.testing.assert_allclose(topics["refinement"][:2], 0.6 * 1 + 0.4 * 0.5)
