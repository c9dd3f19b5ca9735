"""Nothing leaks into a held-out prediction, and shuffled outcomes look like chance."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from q2_lgtm.outcomes.cross_validation import cross_validate
from q2_lgtm.outcomes.fitting import stratified_folds
from q2_lgtm.outcomes.permutation import p_values, permutations
from tests.outcomes.made_up import QUICK, analysed, histories, study

COUNTS, METADATA = study()
IS_OWN = METADATA["subject"] == "S04"


def predicted(counts, metadata, **changes):
    read = histories(counts, metadata, ("bmi", "exposure"), **changes)
    rows, _ = cross_validate(read, read.subjects % 3, QUICK)
    subjects = read.study.visits.subject_ids[read.subjects]
    rows = rows.assign(subject=subjects[rows["history"]], time=read.times[rows["history"]])
    return rows.set_index(["subject", "time", "method"])["value"].sort_index()


def scrambled(is_changed):
    """Other counts and covariates in these samples, and a taxon that only they have."""
    counts = COUNTS.assign(new=500.0 * is_changed)
    counts.loc[is_changed] = counts.loc[is_changed].to_numpy()[:, ::-1] + 1
    return counts, METADATA.assign(exposure=METADATA["exposure"].mask(is_changed, "yes"))


@pytest.mark.parametrize(("column", "value"), [("group", "treated"), ("dose", 500.0)])
def test_a_subjects_outcome_changes_others_predictions_but_not_its_own(column, value):
    subject = METADATA.query("group == 'control'")["subject"].iloc[0]
    changed = METADATA.assign(**{column: METADATA[column].mask(METADATA.subject == subject, value)})
    before, after = (predicted(COUNTS, m, outcome_column=column) for m in (METADATA, changed))
    pd.testing.assert_series_equal(before[subject], after[subject], check_exact=True)
    assert not np.allclose(before, after)


def test_samples_after_until_change_nothing():
    before = predicted(COUNTS, METADATA, until=3)
    after = predicted(*scrambled(METADATA["time"] > 3), until=3)
    pd.testing.assert_series_equal(before, after, check_exact=True)
    assert not np.allclose(before, predicted(*scrambled(METADATA["time"] > 2), until=3))


def test_a_subjects_future_changes_none_of_its_earlier_predictions():
    is_future = IS_OWN & (METADATA["time"] > 2)
    counts, metadata = scrambled(is_future)
    metadata["flare"] = metadata["flare"].mask(
        is_future, metadata["flare"].map({"no": "yes", "yes": "no"})
    )
    asked = {"outcome_column": "flare", "horizon": 0}
    before, after = (
        predicted(*d, **asked)["S04"] for d in ((COUNTS, METADATA), (counts, metadata))
    )
    pd.testing.assert_series_equal(before.loc[:2], after.loc[:2], check_exact=True)
    assert not np.allclose(before, after)


def test_a_held_out_subjects_samples_do_not_shape_the_model_of_its_fold():
    before, after = predicted(COUNTS, METADATA), predicted(*scrambled(IS_OWN))
    pd.testing.assert_series_equal(before["S07"], after["S07"], check_exact=True)
    assert not np.allclose(before["S05"], after["S05"])


def test_folds_and_permutations_keep_clusters_whole():
    cages = METADATA["group"] + (METADATA["subject"].str[1:].astype(int) % 6).astype(str)
    read = histories(COUNTS, METADATA.assign(cage=cages), cluster="cage")
    folds = stratified_folds(read, 3, 0)
    shuffled = read.values[permutations(read, 20, 0)]
    assert (pd.DataFrame(np.c_[folds, shuffled]).groupby(read.clusters).nunique() == 1).all(
        axis=None
    )
    assert len(np.unique(shuffled, axis=1).T) > 15
    n_cages = pd.Series(read.clusters).groupby([read.values, folds]).nunique().unstack()
    assert (np.ptp(n_cages.to_numpy(), axis=1) <= 1).all()


def test_a_permutations_statistic_is_that_of_a_fresh_fit_to_its_outcome():
    read = histories(COUNTS, METADATA)
    folds, sources = read.subjects % 3, permutations(read, 2, 0)
    names = np.array(read.outcome.levels)[read.values[sources[:, 2]].astype(int)]
    relabelled = METADATA.assign(group=names[pd.factorize(METADATA["subject"])[0]])
    fresh = cross_validate(histories(COUNTS, relabelled), folds, QUICK, sources[:, :1])[1]
    assert cross_validate(read, folds, QUICK, sources)[1][2] == pytest.approx(fresh[0], abs=1e-6)


def test_meaningless_outcomes_look_like_chance():
    rows = []
    for seed in range(30):
        read = histories(*study(seed=seed), outcome_column="sex")
        held_out, statistics = cross_validate(
            read, stratified_folds(read, 3, seed), QUICK, permutations(read, 39, seed)
        )
        values = held_out.query("method == 'microbiome'").sort_values("history")["value"]
        brier = np.mean((values - read.values) ** 2)
        rows.append(
            (roc_auc_score(read.values, values), brier, p_values(statistics[0], statistics[1:]))
        )
    auc, brier, p_value = np.transpose(rows)
    assert 0.44 < auc.mean() < 0.56
    assert brier.mean() < 1.08 * 0.25
    assert (p_value <= 0.05).sum() <= 4


def test_subjects_with_the_same_covariate_tie_in_the_baselines_auc():
    numbers = METADATA["subject"].str[1:].astype(int)
    marker = (METADATA["group"] == "treated") ^ (numbers % 5 == 0)
    metadata = METADATA.assign(marker=marker.astype(str))
    accuracy = analysed(COUNTS, metadata, ("marker",), n_folds=5)[3].accuracy
    subjects = metadata.groupby("subject").first()
    expected = roc_auc_score(subjects["group"], subjects["marker"] == "True")
    assert accuracy.score("baseline", "auc")["value"] == pytest.approx(expected)
