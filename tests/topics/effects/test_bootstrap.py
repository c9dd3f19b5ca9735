import numpy as np
import pytest
from scipy import stats

from q2_lgtm.results.topics.findings import N_DRAWS
from q2_lgtm.topics.effects.bootstrap import (
    pointwise_margin,
    simultaneous_margin,
    standard_error,
    welch_degrees_of_freedom,
)


def test_a_band_over_independent_points_has_sidaks_width():
    values = np.random.default_rng(0).normal(size=(1 + N_DRAWS, 10))
    expected = stats.t.isf((1 - 0.95 ** (1 / 10)) / 2, N_DRAWS)
    found = simultaneous_margin(values, 1e9) / standard_error(values)
    np.testing.assert_allclose(found, expected, rtol=0.03)


def test_a_band_over_one_point_is_its_interval_and_never_narrower():
    values = np.random.default_rng(0).normal(size=(1 + N_DRAWS, 50, 1))
    ratios = simultaneous_margin(values, 10) / pointwise_margin(values, 10)
    assert ratios.min() >= 1
    assert ratios.max() < 1.1


def test_degrees_of_freedom_are_those_of_welchs_test_on_subjects(cohort):
    subjects = cohort.visits.subjects
    groups = [subjects < 5, subjects >= 70]
    equally_spread = [stats.zscore(np.unique(subjects[group]), ddof=1) for group in groups]
    expected = stats.ttest_ind(*equally_spread, equal_var=False).df
    assert welch_degrees_of_freedom(cohort.visits, groups, True) == pytest.approx(expected)
