import numpy as np
import pandas as pd
import pytest

from q2_lgtm.study import InputError
from q2_lgtm.validation.folds import KEPT, forecast_folds, subject_folds, visit_folds


@pytest.fixture
def samples():
    """Unsorted, with replicates, and with subjects that were seen once."""
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {"subject": rng.integers(0, 40, 130), "time": rng.integers(0, 9, 130).astype(float)}
    )


def split(function, samples, n_folds=5, seed=0):
    folds = function(samples["subject"].to_numpy(), samples["time"].to_numpy(), n_folds, seed)
    return samples.assign(fold=folds)


def test_subjects_stay_whole_and_strata_are_spread_evenly(samples):
    subjects = samples["subject"].to_numpy()
    samples = samples.assign(fold=subject_folds(subjects, 4, 0, subjects % 3), group=subjects % 3)
    each = samples.drop_duplicates(["subject", "fold"])
    assert each["subject"].is_unique
    counts = pd.crosstab(each["group"], each["fold"])
    assert (counts.max(axis=1) - counts.min(axis=1)).max() <= 1


@pytest.mark.parametrize("n_folds", [2, 5])
def test_imputation_keeps_replicates_together_and_leaves_every_subject_a_visit(samples, n_folds):
    samples = split(visit_folds, samples, n_folds)
    assert samples.duplicated(["subject", "time"]).any()
    assert samples.groupby(["subject", "time"])["fold"].nunique().max() == 1
    seen_once = samples.groupby("subject")["time"].transform("nunique") == 1
    assert seen_once.any()
    assert ((samples["fold"] == KEPT) == seen_once).all()
    for fold in range(n_folds):
        assert set(samples["subject"][samples["fold"] != fold]) == set(samples["subject"])


@pytest.mark.parametrize("stagger", [0, 100])
def test_forecasts_hold_out_only_what_follows_a_subjects_kept_samples(samples, stagger):
    samples = split(forecast_folds, samples.eval("time = time + @stagger * subject"))
    held, kept = (samples[(samples["fold"] == KEPT) == is_kept] for is_kept in (False, True))
    assert set(held["fold"]) == set(range(5))
    assert held.groupby("subject")["fold"].nunique().max() == 1
    assert (held["time"] > held["subject"].map(kept.groupby("subject")["time"].max())).all()


def test_the_seed_alone_decides_the_folds(samples):
    first = split(visit_folds, samples)
    assert split(visit_folds, samples[::-1]).sort_index().equals(first)
    assert not split(visit_folds, samples, seed=1).equals(first)


def test_too_many_folds_are_refused():
    with pytest.raises(InputError, match="has 3 subjects"):
        subject_folds(np.arange(3), 5, 0)
