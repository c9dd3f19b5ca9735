import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_1samp

from q2_lgtm.results.scores import ModelScores
from q2_lgtm.study import Columns, read_visits
from q2_lgtm.validation.paired_comparison import jackknife_interval, with_clusters, with_comparisons


def test_with_equal_subjects_the_comparison_is_a_paired_t_interval():
    values = np.random.default_rng(0).normal(size=(3, 12))
    subjects = pd.concat(
        pd.DataFrame({"method": method, "subject": list("abcdefghijkl"), "value": row})
        for method, row in zip(["first", "second", "mean"], values, strict=True)
    ).assign(task="forecast", n=4)
    scores = with_comparisons(ModelScores(pd.DataFrame(), (), subjects), ["first", "second"])
    assert list(scores.comparisons["baseline"]) == ["second", "mean", "mean"]
    row = scores.comparisons.iloc[1]
    assert (row["method"], row["baseline"]) == ("first", "mean")
    expected = ttest_1samp(values[0] - values[2], 0).confidence_interval()
    assert (row["lower"], row["upper"]) == pytest.approx(expected)
    assert row["n_better"] == (values[0] < values[2]).sum()


def test_equal_methods_seldom_differ_with_few_unequal_subjects():
    rng = np.random.default_rng(0)
    counts = rng.integers(2, 20, (2000, 4))
    totals = rng.normal(size=counts.shape) * np.sqrt(counts + 0.3 * counts**2)
    found = pd.DataFrame(map(jackknife_interval, totals, counts))
    # The jackknife is a little liberal here, where two standard errors are wrong twice as often.
    assert 0.03 < ((found["lower"] > 0) | (found["upper"] < 0)).mean() < 0.08


def test_cage_mates_count_as_one_unit():
    values = np.random.default_rng(0).normal(size=(2, 12))
    names = list("abcdefghijkl")
    metadata = pd.DataFrame({"subject": names * 2, "cage": list("wxyz") * 6, "week": range(24)})
    visits = read_visits(metadata, Columns("week", "subject", cluster="cage"), metadata.index)
    subjects = pd.concat(
        pd.DataFrame({"method": method, "subject": names, "value": row})
        for method, row in zip(["model", "mean"], values, strict=True)
    ).assign(task="forecast", n=4)
    scores = with_clusters(ModelScores(pd.DataFrame(), (), subjects), visits)
    row = with_comparisons(scores, ["model"]).comparisons.iloc[0]
    expected = ttest_1samp((values[0] - values[1]).reshape(3, 4).mean(axis=0), 0)
    assert (row["lower"], row["upper"]) == pytest.approx(expected.confidence_interval())
    assert (row["n_subjects"], row["n_units"]) == (12, 4)
