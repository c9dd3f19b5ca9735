from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

from benchmarks.made_up import KINDS, with_columns
from q2_lgtm.evidence.design import Design
from q2_lgtm.evidence.effects import estimate_effects, measured_families
from q2_lgtm.evidence.features import feature_families, with_loads
from q2_lgtm.evidence.levels import reference_codes
from q2_lgtm.results.conventions import Test
from q2_lgtm.study import InputError
from tests.evidence.designs import counts_of, grid, study_of, two_arms


def effects_of(visits, name, families):
    work = [(name, family) for family in families]
    effects = estimate_effects(Design(visits), work, reference_codes(visits, ()), 0)
    effects.validate()
    return effects


def on_counts(visits, name, counts, **options):
    return effects_of(visits, name, feature_families(study_of(visits, counts), **options))


def on_values(visits, name, values):
    return effects_of(visits, name, measured_families("metric", pd.DataFrame({"y": values})))


def on_first(rows, fold, n_changed=1):
    return np.where(rows[:, None] & (np.arange(40) < n_changed), fold, 1.0)


def test_before_and_after_has_the_paired_t_interval():
    visits, values = grid(15, 2), np.random.default_rng(0).normal(size=30) + np.tile([0, 1], 15)
    row = on_values(with_columns(visits, after=visits.times), "after", values).table.iloc[0]
    expected = stats.ttest_rel(values[1::2], values[::2]).confidence_interval()
    assert (row.difference_lower, row.difference_upper) == pytest.approx(expected)
    assert row.test == Test.PAIRED_SIGN_FLIP
    assert row.change_p_value == row.p_value
    assert np.isnan(row.log2_fold_change)  # some values are negative


def test_an_adjusted_difference_agrees_with_clustered_least_squares():
    rng, visits = np.random.default_rng(0), grid(80, 4)
    arm, sex = (rng.integers(2, size=80)[visits.subjects] for _ in range(2))
    values = (
        arm + 2 * sex + visits.times + rng.normal(size=80)[visits.subjects] + rng.normal(size=320)
    )
    row = on_values(with_columns(visits, arm=arm, sex=sex), "arm", values).table.iloc[0]
    design = np.column_stack([arm, sex, pd.get_dummies(visits.times)]).astype(float)
    fit = sm.OLS(values, design).fit(cov_type="cluster", cov_kwds={"groups": visits.subjects})
    assert row.difference == pytest.approx(fit.params[0])
    assert (row.difference_lower, row.difference_upper) == pytest.approx(
        fit.conf_int()[0], abs=0.03
    )
    assert (row["mean"], row.reference_mean) == pytest.approx(
        [values[arm == n].mean() for n in (1, 0)]
    )


def test_a_fold_change_is_the_ratio_of_means_with_zeros():
    (visits, arm), rng = two_arms(), np.random.default_rng(0)
    values = rng.lognormal(size=200) * (rng.random(200) < np.where(arm, 0.9, 0.5))
    row = on_values(visits, "arm", values).table.iloc[0]
    assert row.log2_fold_change == pytest.approx(
        np.log2(values[arm].mean() / values[~arm].mean()), abs=0.01
    )


@pytest.mark.parametrize(("fold", "n_changed"), [(16, 1), (1 / 8, 10)], ids=["bloom", "guild"])
def test_taxa_that_change_are_found_and_those_that_they_displace_are_not(fold, n_changed):
    (visits, arm), rng = two_arms(), np.random.default_rng(0)
    counts = (counts_of(visits, rng, on_first(arm, fold, n_changed)) for _ in range(10))
    table = pd.concat(on_counts(visits, "arm", each).table for each in counts)
    changed, rest = table[table.index < n_changed], table[table.index >= n_changed]
    assert (changed["q_value"] <= 0.05).all()
    assert changed["log2_fold_change"].mean() == pytest.approx(np.log2(fold), rel=0.15)
    assert (rest["p_value"] <= 0.05).mean() < 0.1
    assert rest["log2_fold_change"].mean() == pytest.approx(0, abs=0.2)
    assert (rest["difference"] * np.log(fold) < 0).mean() > 0.9  # their proportions do move


def test_depth_that_differs_between_arms_is_no_effect():
    (visits, arm), rng = two_arms(30, 4), np.random.default_rng(0)
    tables = [
        on_counts(visits, "arm", counts_of(visits, rng, depths=np.where(arm, 1000, 20_000))).table
        for _ in range(15)
    ]
    assert (pd.concat(tables)["p_value"] <= 0.05).mean() < 0.08
    assert abs(pd.concat(tables)["prevalence_difference"].mean()) < 0.02


def test_a_passing_effect_is_found_in_its_period():
    visits, arm = two_arms(40, 10)
    during = arm & np.isin(visits.times, [4, 5])
    effects = on_counts(
        visits, "arm", counts_of(visits, np.random.default_rng(0), on_first(during, 10))
    )
    assert effects.table["q_value"][0] <= 0.01
    periods = effects.periods.query("feature == 'f00' and lower > 1")
    assert periods[["start", "end"]].to_numpy().tolist() == [[4, 5]]


def test_a_period_needs_both_levels():
    visits, arm = two_arms(20, 10)
    visits = visits.subset(arm | (visits.times < 6))
    assert on_values(visits, "arm", np.arange(len(visits)) % 7.0).periods["end"].max() == 5


@pytest.mark.parametrize("from_time", [0, 1])
def test_a_change_is_told_from_a_difference_at_baseline(from_time):
    visits, arm = two_arms(30, 3)
    fold = on_first(arm & (visits.times >= from_time), 16)
    row = on_counts(visits, "arm", counts_of(visits, np.random.default_rng(0), fold)).table.iloc[0]
    assert row.q_value <= 0.05
    assert (row.change_q_value <= 0.05, row.baseline_p_value <= 0.01) == (
        from_time == 1,
        from_time == 0,
    )
    assert row.change_lower < 4 * from_time < row.change_upper


def test_a_trial_with_controls_has_the_ratio_of_their_ratios():
    visits = grid(40, 4)
    after, arm = visits.times > 1, visits.subjects % 2 == 1
    values = np.where(after, 0.1, 1) * np.where(arm, 3, 1) * np.where(arm & after, 4, 1)
    row = on_values(with_columns(visits, treated=arm & after), "treated", values).table.iloc[0]
    assert row.log2_fold_change == pytest.approx(2, abs=0.1)


def test_a_shared_schedule_keeps_its_whole_size_beside_a_trend():
    visits = grid(6, 40)
    drug = (visits.times >= 10) & (visits.times < 16)
    values = 0.1 * visits.times + 2 * drug + 0.1 * np.random.default_rng(0).normal(size=240)
    row = on_values(with_columns(visits, drug=drug), "drug", values).table.iloc[0]
    assert (row.test, row.difference) == (Test.SCHEDULE_SHIFT, pytest.approx(2, abs=0.1))
    assert max(row.p_value, row.change_p_value) <= 0.05


def test_an_interaction_gives_the_effect_within_each_level():
    rng, visits = np.random.default_rng(0), grid(60, 4)
    diet, sex = visits.subjects % 2, visits.subjects // 2 % 2
    visits = with_columns(visits, diet=diet, sex=sex)
    visits = replace(visits, columns=replace(visits.columns, interactions=("diet::sex",)))
    table = on_values(visits, "diet::sex", 2 * diet * sex + sex + rng.normal(size=240)).table
    assert table["level"].tolist() == ["1.0 in 0.0", "1.0 in 1.0", "1.0 against 0.0 in 1.0"]
    np.testing.assert_allclose(table["difference"], [0, 2, 2], atol=0.5)
    assert (table["q_value"] <= 0.05).tolist() == [False, True, True]


def test_loads_give_absolute_abundance():
    visits, arm = two_arms()
    study = study_of(visits, counts_of(visits, np.random.default_rng(0)))
    loads = np.where(visits.subjects == 0, np.nan, np.where(arm, 1e9, 16e9))
    study, loads = with_loads(study, loads, "cells")
    table = effects_of(study.visits, "arm", feature_families(study, loads=loads)).table
    assert table["log2_fold_change"].median() == pytest.approx(-4, abs=0.3)
    assert table["reference_mean"].sum() == pytest.approx(16e9, rel=0.01)
    assert "5 samples with no load" in study.notes[-1]
    with pytest.raises(InputError, match="not their logs"):
        with_loads(study, -loads, "cells")


def test_intensities_are_not_rescaled():
    visits, arm = two_arms()
    values = np.random.default_rng(0).lognormal(size=(200, 12)) * np.where(arm, 4, 1)[:, None]
    table = effects_of(visits, "arm", feature_families(study_of(visits, values, False))).table
    assert (table["q_value"] <= 0.05).all()
    assert table["log2_fold_change"].mean() == pytest.approx(2, abs=0.2)


def test_genera_and_families_are_their_own_families_of_tests():
    visits, arm = two_arms()
    counts = counts_of(visits, np.random.default_rng(0), on_first(arm, 8, 2))
    lineages = {f"f{n:02}": f"k__B; f__F{n // 4}; g__G{n // 2}; s__" for n in range(38)}
    table = on_counts(visits, "arm", counts, taxonomy=pd.Series(lineages)).table
    assert table["rank"].value_counts().to_dict() == {"feature": 40, "genus": 19, "family": 10}
    genera = table[table["rank"] == "genus"].set_index("feature")
    np.testing.assert_allclose(genera["q_value"], stats.false_discovery_control(genera["p_value"]))
    assert genera["mean"]["g__G0"] == pytest.approx(table["mean"][:2].sum())
    assert genera["q_value"]["g__G0"] <= 0.05


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("n_subjects", "n_times"), [(1, 25), (2, 2), (4, 3), (9, 6)])
def test_no_design_or_feature_makes_the_engine_fail(n_subjects, n_times):
    rng, visits = np.random.default_rng(n_subjects), grid(n_subjects, n_times)
    counts = counts_of(visits, rng, n_features=6)
    counts[:, 0], counts[1:, 1], counts[visits.subjects > 0, 2] = 7, 0, 0
    for kind, make in KINDS.items():
        values = make(visits, rng)
        if pd.Series(values).nunique() > 1:
            named = with_columns(visits, **{kind: values})
            for name in ("time", kind):
                table = on_counts(named, name, counts, min_prevalence=0).table
                assert (table["p_value"].notna() != table["test"].str.startswith("none: ")).all()
                assert not np.isinf(table.select_dtypes("number")).any(axis=None)


def test_a_side_that_is_nearly_absent_keeps_its_ratio_and_one_that_is_absent_has_no_interval():
    visits, arm = two_arms()
    values = np.where(arm, 1e4, np.arange(200) % 20 == 0)
    row = on_values(visits, "arm", values).table.iloc[0]
    assert row.lower < np.log2(values[arm].mean() / values[~arm].mean()) < row.upper
    assert np.isnan(on_values(visits, "arm", 1.0 * arm).table["lower"][0])


def test_a_constant_metric_has_no_test():
    visits, _ = two_arms()
    assert "same values" in on_values(visits, "arm", np.full(200, 0.1)).table["test"][0]


def test_a_constant_fold_change_is_no_change_however_far_time_moves_a_feature():
    visits, arm = two_arms(60, 4)
    fold = on_first(arm, 4, 5) * on_first(visits.times > 0, 8, 5)
    counts = counts_of(visits, np.random.default_rng(0), fold[:, ::-1], depths=500_000)
    assert (on_counts(visits, "arm", counts).table["change_q_value"] > 0.05).all()


def test_age_at_sampling_leaves_time_its_effect():
    rng, visits = np.random.default_rng(0), grid(30, 4)
    age = rng.uniform(20, 60, 30)[visits.subjects] + visits.times / 52
    values = visits.times + rng.normal(0, 0.3, 120)
    row = on_values(with_columns(visits, number=age), "time", values).table.iloc[0]
    assert row.difference == pytest.approx(1.5, abs=0.1)


def test_a_lone_genus_is_measured_against_the_features():
    visits, arm = two_arms()
    counts = counts_of(visits, np.random.default_rng(0), on_first(arm, 4, 3))
    taxonomy = pd.Series("g__G", ["f00", "f01", "f02"])
    row = on_counts(visits, "arm", counts, taxonomy=taxonomy).table.iloc[-1]
    assert (row.feature, row.log2_fold_change) == ("g__G", pytest.approx(2, abs=0.5))


def test_the_change_in_an_interaction_is_a_ratio_of_ratios():
    visits = grid(40, 4)
    arm, sex, after = visits.subjects % 2, visits.subjects // 2 % 2, visits.times > 0
    visits = with_columns(visits, arm=arm, sex=sex)
    visits = replace(visits, columns=replace(visits.columns, interactions=("arm::sex",)))
    row = on_values(visits, "arm::sex", 2.0 ** (2 * arm * sex * after + 3 * arm)).table.iloc[-1]
    assert row.change_log2_fold_change == pytest.approx(2, abs=0.05)


def test_a_partly_recorded_metric_is_compared_where_it_was_recorded():
    visits = grid(20, 10)
    values = np.where(visits.times < 2, visits.times + visits.subjects, np.nan)
    row = on_values(visits, "time", values).table.iloc[0]
    assert (row.level, row.difference) == ("upper quartile (1)", pytest.approx(1))


def test_a_stray_cell_is_left_out_of_a_pair_of_three_levels():
    visits = grid(15, 6)
    arm = np.where(np.arange(90) == 2, 1, visits.subjects % 3)
    table = on_values(with_columns(visits, arm=arm), "arm", np.sin(np.arange(90.0))).table
    assert (table["test"][0], table["n_samples"][0]) == (Test.PERMUTATION, 59)
