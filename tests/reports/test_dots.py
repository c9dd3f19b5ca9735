from itertools import combinations

import numpy as np
import pytest

from q2_lgtm.reports.dots import microaggregated


@pytest.mark.parametrize("seed", range(10))
def test_groups_have_the_least_error_of_all_that_are_large_enough(seed):
    values = np.sort(np.random.default_rng(seed).standard_t(2, 13))
    partitions = (np.split(values, cuts) for n in range(4) for cuts in combinations(range(13), n))
    least = min(
        sum(len(group) * group.var() for group in groups)
        for groups in partitions
        if min(map(len, groups)) >= 3
    )
    blurred = microaggregated(values, np.arange(13))
    assert np.unique(blurred, return_counts=True)[1].min() >= 3
    assert ((blurred - values) ** 2).sum() == pytest.approx(least)


def test_an_age_is_shared_by_three_subjects_and_a_schedule_stays_exact():
    subjects, weeks = np.indices((7, 4)).reshape(2, -1)
    ages = np.array([20.0, 21, 22, 60, 61, 62, 97])
    assert microaggregated(ages[subjects], subjects)[::4].tolist() == [21] * 3 + [70] * 4
    assert microaggregated(weeks * 1.0, subjects).tolist() == weeks.tolist()


@pytest.mark.parametrize(("values", "expected"), [([], []), ([1.0], [1]), ([1.0, 2.0], [1.5, 1.5])])
def test_too_few_values_make_one_group(values, expected):
    assert microaggregated(np.array(values), np.arange(len(values))).tolist() == expected
