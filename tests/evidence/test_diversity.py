from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import braycurtis

from benchmarks.made_up import with_columns
from q2_lgtm.evidence.design import Design
from q2_lgtm.evidence.diversity import diversity_metrics
from q2_lgtm.evidence.variance import explained_sums_of_squares
from q2_lgtm.results.feature_effects import CHANGE, DISTANCE, RICHNESS, SHANNON
from tests.evidence.designs import counts_of, grid, study_of


def metrics_of(visits, counts):
    return diversity_metrics(study_of(visits, counts), Design(visits))


def test_the_measures_are_scipys():
    rng, visits = np.random.default_rng(0), grid(10, 3)
    counts = counts_of(visits, rng, depths=np.r_[20, 200, rng.integers(300, 900, 28)])
    metrics, (note,) = metrics_of(visits, counts)
    shares = counts / counts.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(metrics[SHANNON], stats.entropy(counts, base=2, axis=1))
    expected = stats.hypergeom.sf(0, counts.sum(axis=1, keepdims=True), counts, 200).sum(axis=1)
    np.testing.assert_allclose(metrics[RICHNESS], expected)
    assert "200 reads. That leaves out 1 sample" in note
    assert metrics[CHANGE].iloc[5] == pytest.approx(braycurtis(shares[5], shares[4]))
    assert metrics[DISTANCE].iloc[5] == pytest.approx(braycurtis(shares[5], shares[3]))
    assert metrics.loc[visits.times == 0, [CHANGE, DISTANCE]].isna().all(axis=None)


def test_proportions_have_no_richness():
    visits = grid(4, 3)
    metrics, notes = metrics_of(visits, counts_of(visits, np.random.default_rng(0)) / 20_000)
    assert RICHNESS not in metrics
    assert "whole counts" in notes[0]


def test_a_group_that_is_sampled_less_often_is_no_less_stable():
    rng, visits = np.random.default_rng(0), grid(60, 24)
    drift = 0.3 * rng.normal(size=(60, 24, 40)).cumsum(axis=1).reshape(-1, 40)
    sparse = visits.subjects % 2 == 1
    kept = rng.random(len(visits)) < np.where(sparse, 0.25, 0.8)
    visits = with_columns(visits, sparse=sparse).subset(kept)
    values = np.exp(drift[kept])
    change = metrics_of(visits, values)[0][CHANGE].groupby(sparse[kept]).mean()
    assert change[True] == pytest.approx(change[False], abs=0.015)


@pytest.mark.parametrize("effect", [0, 1])
def test_variance_explained_leaves_out_what_chance_explains(effect):
    rng, visits = np.random.default_rng(0), grid(16, 6)
    arm = visits.subjects % 2 * 2.0 - 1
    values = rng.normal(size=(16, 400))[visits.subjects] + rng.normal(size=(96, 400))
    design = Design(with_columns(visits, arm=arm))
    explained = explained_sums_of_squares(design, "arm", values + effect * arm[:, None])
    assert explained.mean() / 96 == pytest.approx(effect, abs=0.06)


def test_without_a_shared_baseline_distance_is_from_the_first_visit():
    visits = grid(10, 8)
    visits = visits.subset(visits.times >= visits.subjects % 4)
    counts = counts_of(visits, np.random.default_rng(0))
    distances = metrics_of(visits, counts)[0][DISTANCE]
    assert distances.iloc[14] == pytest.approx(braycurtis(counts[14], counts[8]))


def test_an_uneven_schedule_that_all_share_is_left_to_time():
    visits = grid(30, 4)
    visits = replace(visits, frame=visits.frame.assign(time=np.tile([0, 7, 14, 90.0], 30)))
    counts = counts_of(visits, np.random.default_rng(0))
    assert metrics_of(visits, counts)[0][CHANGE].iloc[3] == pytest.approx(
        braycurtis(counts[3], counts[2])
    )
