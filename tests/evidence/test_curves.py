import numpy as np
import pandas as pd
import pytest
from scipy import stats

from q2_lgtm.evidence import curves
from q2_lgtm.evidence.design import Design
from q2_lgtm.evidence.effects import measured_families
from q2_lgtm.study import Columns, read_visits


def observed(frame, **columns):
    """The curves of `value` by `arm`, and all that was found."""
    frame = frame.set_axis([f"sample{n}" for n in range(len(frame))])
    visits = read_visits(frame, Columns("time", "subject", ("arm",), **columns), frame.index)
    families = measured_families("metric", frame.loc[visits.sample_ids, ["value"]])
    found = curves.observed_curves(Design(visits), families, {"arm": 0})
    return found.families[0].covariates[1], found


def trial(n_subjects=12, n_times=3):
    subjects, times = np.indices((n_subjects, n_times)).reshape(2, -1)
    return pd.DataFrame(
        {
            "subject": [f"s{n}" for n in subjects],
            "cage": [f"c{n // 2}" for n in subjects],
            "time": times.astype(float),
            "arm": np.where(subjects < n_subjects / 2, "a", "b"),
            "value": np.random.default_rng(0).normal(size=len(times)),
        }
    )


@pytest.mark.parametrize("unit", ["subject", "cage"])
def test_bands_are_t_intervals_over_the_units(unit):
    frame = trial()
    found, _ = observed(frame, cluster=unit)
    cells = frame.groupby(["arm", "time", unit])["value"].mean().groupby(["arm", "time"])
    expected = [stats.ttest_1samp(values, 0).confidence_interval() for _, values in cells]
    np.testing.assert_allclose(found.mean[0], cells.mean())
    np.testing.assert_allclose(np.c_[found.lower[0], found.upper[0]], expected)


def test_dots_are_true_values_whose_order_and_time_name_no_sample():
    frame = trial()
    frame["time"] += np.random.default_rng(1).random(len(frame))
    frame.loc[0, "value"] = np.nan
    found, _ = observed(frame)
    assert sorted(found.dots[0]) == sorted(frame["value"].dropna())
    assert found.cells["n_dots"].min() >= 3
    assert not np.isin(found.cells["time"], frame["time"]).any()
    for dots in np.split(found.dots[0], found.cells["n_dots"].cumsum()[:-1]):
        assert (np.diff(dots) >= 0).all()


def test_a_large_study_has_few_dots_that_keep_its_distribution():
    frame = trial(n_subjects=2000)
    found, _ = observed(frame)
    assert found.dots.shape == (1, 600)
    assert found.cells["n_samples"].sum() == 6000
    assert stats.ks_2samp(found.dots[0], frame["value"]).statistic < 0.01


def test_a_line_breaks_where_its_level_has_no_samples():
    frame = trial(n_times=6)
    frame["arm"] = np.where(frame["time"].isin([2, 3]), "b", "a")
    found, everything = observed(frame)
    assert found.cells["time"].tolist() == [0, 1, 4, 5, 2, 3]
    assert found.cells["segment"].tolist() == [1, 1, 2, 2, 3, 3]
    assert everything.compared[1].is_scheduled


def test_a_quantity_is_cut_where_its_plain_means_are():
    frame = trial()
    frame["arm"] = 2.5 ** (frame.index // 3)
    found, everything = observed(frame)
    cut = everything.compared[1].cut
    assert found.levels == ("below 244.1", "244.1 or more")
    means = frame.groupby([frame["arm"] >= cut, "time"])["value"].mean()
    np.testing.assert_allclose(found.mean[0], means)


def test_plain_means_at_baseline_and_after_it():
    frame = trial()
    _, found = observed(frame)
    expected = frame.groupby(["arm", frame["time"] > 0])["value"].mean().unstack()
    np.testing.assert_allclose(found.compared[1].four_means["metric", "value"], expected)
