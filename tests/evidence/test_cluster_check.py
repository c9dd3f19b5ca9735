import biom
import numpy as np
import pandas as pd
import pytest
from scipy.stats import f as f_distribution

from q2_lgtm.evidence import cluster_check
from q2_lgtm.evidence.cluster_check import check_clusters, check_clusters_in
from q2_lgtm.study import Columns, InputError, read_study

MICE = np.arange(32).repeat(4)
CAGES = MICE % 8
ARMS = CAGES % 2


def check(alike_by, seed=0, covariates=("arm",), cluster=None, **columns):
    """Mice that share a code of `alike_by` resemble each other."""
    rng = np.random.default_rng(seed)
    logs = sum(rng.normal(0, 0.7, (128, 30))[codes] for codes in (alike_by, MICE, np.arange(128)))
    metadata = pd.DataFrame(
        {"mouse": MICE, "week": np.tile(range(4), 32), "arm": ARMS, **columns}
    ).rename(index=str)
    table = biom.Table(rng.poisson(50 * np.exp(logs)).T, list(map(str, range(30))), metadata.index)
    study = read_study(table, metadata, Columns("week", "mouse", covariates, cluster=cluster))
    check_clusters(study, metadata)
    return study.visits, metadata


@pytest.mark.parametrize(
    "columns",
    [
        {"cage": CAGES},
        {"cage": CAGES // 2},
        {"cage": np.where(MICE == 3, np.nan, CAGES)},
        {"cage": CAGES, "arm": ARMS * (np.tile(range(4), 32) > 1)},
        {"cage": CAGES, "arm": np.where(np.arange(128) == 5, 0, ARMS)},
    ],
    ids=["plain", "numbered in each arm", "a blank", "treated later", "a stray cell"],
)
def test_cages_stop_a_study_until_the_unit_is_named(columns):
    with pytest.raises(InputError, match=r"(?s)cluster_column='cage'.*cluster_column='mouse'"):
        check(CAGES, **columns)
    check(CAGES, cluster="mouse", **columns)


def test_a_factor_that_crosses_the_arms_is_no_cluster():
    sites = CAGES // 2
    check(sites, site=sites, arm_and_site=CAGES)


def test_groups_that_a_covariate_accounts_for_are_no_clusters():
    check(CAGES // 4, covariates=("arm", "sex"), sex=CAGES // 4, cage=CAGES)


def test_many_nested_columns_seldom_stop_independent_subjects():
    rng, n_stopped = np.random.default_rng(0), 0
    for seed in range(30):
        nested = {f"c{i}": ARMS * 10 + rng.integers(0, 3, 32)[MICE] for i in range(30)}
        try:
            check(MICE, seed, **nested)
        except InputError:
            n_stopped += 1
    assert n_stopped <= 1


def test_one_response_gets_the_textbook_nested_analysis_of_variance():
    visits, metadata = check(MICE, cage=CAGES)
    values = np.random.default_rng(0).normal(size=(4, 4, 2))  # (mice, cages, arms)
    between = 4 * values.mean(axis=0).var(axis=0, ddof=1).mean()
    ratio = between / values.var(axis=0, ddof=1).mean()
    (grouping,) = cluster_check._groupings(visits, metadata)
    found = cluster_check._likeness(grouping, values.reshape(32, 1), np.ones((32, 1)))
    assert found == pytest.approx((f_distribution.sf(ratio, 6, 24), (ratio - 1) / (ratio + 3)))


def test_any_responses_can_show_cages():
    visits, metadata = check(MICE, cage=CAGES)
    weights = np.random.default_rng(0).normal(CAGES)[:, None]
    weights[::7] = np.nan
    with pytest.raises(InputError, match="'cage'"):
        check_clusters_in(weights, visits, metadata)
