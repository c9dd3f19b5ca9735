"""P-values against SciPy's tests, and q-values against a calculation by hand."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from q2_lgtm.network.edges.q_values import benjamini_hochberg, edge_q_values
from q2_lgtm.network.edges.score_test import joint_p_value


def test_one_column_of_scores_gets_students_test():
    scores = np.random.default_rng(0).normal(0.5, 1, (12, 1))
    assert joint_p_value(scores, 12) == pytest.approx(stats.ttest_1samp(scores[:, 0], 0).pvalue)


def test_several_columns_get_hotellings_test():
    n, k = 15, 3
    scores = np.random.default_rng(0).normal(0.4, 1, (n, k))
    t_squared = n * scores.mean(axis=0) @ np.linalg.solve(np.cov(scores.T), scores.mean(axis=0))
    expected = stats.f.sf(t_squared * (n - k) / (k * (n - 1)), k, n - k)
    assert joint_p_value(scores, n) == pytest.approx(expected)


def test_untested_hypotheses_count():
    assert benjamini_hochberg(np.array([0.01, 0.03]), 10) == pytest.approx([0.1, 0.15])


class Family:
    def __init__(self, kind, layer, *p_values):
        self.kind, self.source = kind, SimpleNamespace(layer=layer)
        self.p_values, self.n_counted = np.array(p_values), len(p_values)


def test_each_kind_of_edge_is_adjusted_among_its_own_hypotheses():
    families = [
        Family("lagged", 0, 0.001),  # 0.001 alone, and 0.004 among the four between features
        Family("same slice", 0, 0.01, 0.5, 0.9),  # 0.03 in its family, and 0.02 among the four
        Family("self", 0, 0.01),
        Family("self", 1, 0.04),
        Family("subject level", None, 0.01, 0.5),
    ]
    expected = [0.004, 0.03, 0.75, 0.9, 0.02, 0.04, 0.02, 0.5]
    assert np.concatenate(edge_q_values(families)) == pytest.approx(expected)
