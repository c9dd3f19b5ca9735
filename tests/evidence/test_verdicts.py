from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from scipy.stats import false_discovery_control

from benchmarks.known_effects import ciprofloxacin_study
from benchmarks.made_up import KINDS, per_subject, wandering, with_columns
from benchmarks.null_rates import fitted_shares
from q2_lgtm.evidence.design import Design
from q2_lgtm.evidence.verdicts import Verdicts
from q2_lgtm.results.conventions import Test
from q2_lgtm.results.topic_model import topic_ids
from q2_lgtm.topics.effects.topic_tests import log_shares, study_verdicts
from tests.evidence.designs import counts_of, grid, study_of, two_arms


def shares_of(visits, rng, effect=0.0, n_topics=3):
    """Skewed, autocorrelated and personal, with a trend. The effect is on the first topic."""
    logits = np.column_stack([1.5 * wandering(visits, rng) for _ in range(n_topics)])
    logits[:, 0] += effect
    logits[:, -1] += 2 * np.sin(3 * visits.times / visits.times.max())
    return softmax(logits, axis=1)


def outcome(shares, visits, name, seed=0):
    return Verdicts(Design(visits), log_shares(shares), seed).of(name)


def topic_p_values(shares, visits, seed):
    table = Verdicts(Design(visits), log_shares(shares), seed).table(topic_ids(shares.shape[1]))
    return table.rename(columns={"response": "topic"})


def rejection_rate(study, name, n_studies=150):
    rng = np.random.default_rng(0)
    return np.mean([outcome(*study(rng), name, n).p_values[0] <= 0.05 for n in range(n_studies)])


@pytest.mark.parametrize("kind", KINDS)
def test_null_covariates_are_rejected_at_the_stated_rate(kind):
    visits = grid(10, 10)

    def study(rng):
        return shares_of(visits, rng), with_columns(visits, **{kind: KINDS[kind](visits, rng)})

    assert 0.01 < rejection_rate(study, kind) < 0.1


@pytest.mark.parametrize("varies", [False, True])
@pytest.mark.parametrize("blank", [0.0, 0.4])
def test_a_confounders_effect_is_not_credited_to_its_companion(varies, blank):
    visits = grid(40, 6)

    def study(rng):
        cause = wandering(visits, rng) if varies else per_subject(visits, rng, rng.normal(size=40))
        noise = wandering(visits, rng) if varies else per_subject(visits, rng, rng.normal(size=40))
        is_blank = per_subject(visits, rng, np.arange(10) < 10 * blank)
        columns = {"cause": np.where(is_blank, np.nan, cause > 0), "companion": cause + noise > 0}
        return shares_of(visits, rng, 4.0 * (cause > 0)), with_columns(visits, **columns)

    assert rejection_rate(study, "companion", 80) < 0.12
    assert rejection_rate(study, "cause", 10) > 0.7


@pytest.mark.parametrize("kind", ["a course in each subject", "an event"])
def test_a_lasting_difference_of_its_carriers_is_not_credited_to_an_exposure(kind):
    visits = grid(40, 10)
    carries = visits.subjects % 2 == 0

    def study(rng):
        values = np.where(carries, KINDS[kind](visits, rng), np.nan if "event" in kind else 0)
        return shares_of(visits, rng, 3.0 * carries), with_columns(visits, **{kind: values})

    assert rejection_rate(study, kind, 60) < 0.12


@pytest.mark.parametrize("n_times", [2, 12])
def test_a_trial_with_controls_is_tested_by_the_difference_in_their_changes(n_times):
    visits = grid(40, n_times)
    treated = (visits.subjects % 2 == 0) & (visits.times >= n_times / 2)
    shares = shares_of(visits, np.random.default_rng(0), 2.0 * treated)
    assert outcome(shares, with_columns(visits, treated=treated), "treated").p_values[0] < 0.01


def test_what_befalls_everyone_at_one_time_is_not_credited_to_a_covariate_that_peaks_then():
    visits = grid(40, 20)

    def study(rng):
        festival = visits.times == 11
        feast = rng.random(len(visits)) < np.where(festival, 0.7, 0.03)
        return shares_of(visits, rng, 4.0 * festival), with_columns(visits, feast=feast)

    assert rejection_rate(study, "feast", 60) < 0.12


@pytest.mark.parametrize(
    ("name", "n_subjects", "n_times", "test"),
    [
        ("two groups", 40, 8, Test.PERMUTATION),
        ("a skewed number per subject", 60, 8, Test.PERMUTATION),
        ("a changing state, 30% blank", 20, 8, Test.SIGN_FLIP),
        ("a course in three subjects", 3, 50, Test.SHIFT),
        ("a course in three subjects", 30, 30, Test.SHIFT),
        ("an event", 20, 8, Test.SIGN_FLIP),
    ],
)
def test_an_effect_is_found_overall_and_in_its_topic(name, n_subjects, n_times, test):
    rng, visits = np.random.default_rng(1), grid(n_subjects, n_times)
    values = KINDS[name](visits, rng)
    exposed = visits.times >= values if "event" in name else values > np.nanmean(values)
    shares = shares_of(visits, rng, 4.0 * exposed, n_topics=5)
    found = outcome(shares, with_columns(visits, **{name: values}), name)
    assert found.test == test
    assert found.p_values[0] < 0.01
    assert found.p_values[1] < 0.01


def test_an_effect_that_reverses_over_time_is_found():
    rng, visits = np.random.default_rng(0), grid(40, 9)
    group = KINDS["two groups"](visits, rng)
    shares = shares_of(visits, rng, (group - 0.5) * (visits.times - 4) * 0.6)
    assert outcome(shares, with_columns(visits, group=group), "group").p_values[0] < 0.01


def test_an_effect_at_both_ends_of_a_scale_is_found():
    rng, visits = np.random.default_rng(0), grid(40, 9)
    dose = rng.uniform(-1, 1, len(visits))
    shares = shares_of(visits, rng, 2 * dose**2)
    assert outcome(shares, with_columns(visits, number=dose), "number").p_values[0] < 0.01


@pytest.mark.parametrize(
    ("n_subjects", "n_times", "values", "reason"),
    [
        (6, 30, lambda visits: visits.subjects % 2, "too few subjects"),
        (2, 4, lambda visits: visits.times == visits.subjects, "too few subjects"),
    ],
)
def test_a_design_that_cannot_reach_significance_gets_a_reason(n_subjects, n_times, values, reason):
    visits = grid(n_subjects, n_times)
    shares = shares_of(visits, np.random.default_rng(0), 5.0 * values(visits))
    table = topic_p_values(shares, with_columns(visits, group=values(visits)), 0)
    rows = table[table["covariate"] == "group"]
    assert rows[["p_value", "q_value"]].isna().all(axis=None)
    assert rows["test"].str.startswith(f"none: {reason}").all()


def test_a_treatment_nested_in_cages_is_not_tested_but_the_cages_are():
    visits = grid(24, 5)
    nested = with_columns(visits, cage=visits.subjects // 4, treated=visits.subjects // 12)
    shares = shares_of(visits, np.random.default_rng(0))
    assert "can't be separated from 'cage'" in outcome(shares, nested, "treated").test
    assert outcome(shares, nested, "cage").test == Test.PERMUTATION


@pytest.mark.parametrize("n_subjects", [1, 3])
def test_a_shared_schedule_is_tested_against_a_trend_and_says_so(n_subjects):
    visits = grid(n_subjects, 60)
    course = (visits.times >= 20) & (visits.times < 28)
    shares = shares_of(visits, np.random.default_rng(0), 6.0 * course)
    found = outcome(shares, with_columns(visits, course=course), "course")
    assert found.test == Test.SCHEDULE_SHIFT
    assert found.p_values[0] <= 0.05


def test_time_is_credited_with_a_covariate_that_it_fixes():
    visits = grid(12, 4)
    after = visits.times > 1
    shares = softmax(np.random.default_rng(0).normal(size=(48, 2)) + np.outer(after, [3, 0]), 1)
    assert outcome(shares, with_columns(visits, after=after), "time").p_values[0] < 0.01


def test_time_and_subject_are_found_only_where_they_matter():
    visits = grid(20, 9)

    def noise(rng):
        return softmax(rng.normal(size=(len(visits), 3)), axis=1), visits

    for name in ("time", "subject"):
        assert rejection_rate(noise, name, 100) < 0.1
        assert rejection_rate(lambda rng: (shares_of(visits, rng), visits), name, 10) > 0.7


def test_one_topic_has_nothing_to_test():
    visits = grid(10, 4)
    table = topic_p_values(np.ones((40, 1)), with_columns(visits, g=visits.subjects % 2), 0)
    assert table["topic"].tolist() == ["all", "topic_1"] * 3
    assert table["q_value"].isna().all()


@pytest.fixture(scope="module")
def study():
    rng, visits = np.random.default_rng(0), grid(24, 8)
    names = ("three groups", "a changing number", "a changing state", "an event")
    columns = {name: KINDS[name](visits, rng) for name in names}
    shares = shares_of(visits, rng, 2.0 * columns["a changing state"])
    return np.column_stack([shares, np.zeros(len(shares))]), with_columns(visits, **columns)


def test_q_values_count_covariates_apart_from_time_and_subject(study):
    table = topic_p_values(*study, 0)
    overall = table[table["topic"] == "all"].set_index("covariate")
    covariates = overall.drop(["time", "subject"])
    np.testing.assert_allclose(
        covariates["q_value"], false_discovery_control(covariates["p_value"])
    )
    assert covariates.index[covariates["q_value"] <= 0.05].tolist() == ["a changing state"]
    assert (table["q_value"] >= table["covariate"].map(overall["q_value"])).all()
    assert (table.loc[table["topic"] == "topic_4", "p_value"] == 1).all()


def test_units_level_names_and_the_order_of_covariates_change_nothing(study):
    shares, visits = study
    frame = visits.frame.copy()
    frame[["time", "an event"]] = frame[["time", "an event"]] * 30.4 + 1000
    frame["a changing number"] *= 1e6
    frame["three groups"] = frame["three groups"].cat.reorder_categories(["2.0", "0.0", "1.0"])
    columns = replace(visits.columns, covariates=visits.columns.covariates[::-1])
    before, after = (
        topic_p_values(shares, each, 0).set_index(["covariate", "topic"]).sort_index()
        for each in (visits, replace(visits, frame=frame, columns=columns))
    )
    pd.testing.assert_frame_equal(before, after)


def test_ciprofloxacin_is_found_in_three_subjects(cohorts):
    study = ciprofloxacin_study()
    verdicts = study_verdicts(study, fitted_shares(study), 0)
    assert verdicts.of("ciprofloxacin").p_values[0] <= 0.05
    assert verdicts.of("ciprofloxacin", verdicts.design.change).p_values[0] < 0.01


def test_age_is_tested_between_subjects_unless_it_repeats_time():
    rng, visits = np.random.default_rng(0), grid(40, 8)
    visits = replace(visits, frame=visits.frame.assign(time=visits.times + rng.random(320)))
    age = visits.times + per_subject(visits, rng, np.arange(40.0))
    shares = shares_of(visits, rng, age / 10)
    assert outcome(shares, with_columns(visits, number=age), "number").p_values[0] < 0.01
    in_days = with_columns(visits, number=30 * visits.times)
    assert "fixed by time" in outcome(shares, in_days, "number").test
    assert outcome(shares, in_days, "time").p_values[0] < 0.01


def test_a_covariate_with_many_levels_is_found():
    rng, visits = np.random.default_rng(0), grid(100, 8)
    batch = rng.integers(80, size=len(visits))
    shares = shares_of(visits, rng, rng.normal(size=80)[batch])
    assert outcome(shares, with_columns(visits, batch=batch), "batch").p_values[0] < 0.01


def test_one_subject_who_switches_does_not_hide_a_difference_between_the_rest():
    rng, visits = np.random.default_rng(0), grid(40, 20)
    treated = np.where(visits.subjects == 0, visits.times > 9, visits.subjects % 2)
    shares = shares_of(visits, rng, 3.0 * treated + per_subject(visits, rng, rng.normal(size=40)))
    found = outcome(shares, with_columns(visits, treated=treated), "treated")
    assert found.test == Test.PERMUTATION
    assert found.p_values[0] < 0.01


def test_an_effect_on_one_taxon_that_leads_no_topic_makes_its_covariate_significant():
    rng, (visits, arm) = np.random.default_rng(0), two_arms(24, 3)
    fold = np.where((arm & (visits.times > 0))[:, None] & (np.arange(40) == 20), 30, 1)
    study = study_of(visits, counts_of(visits, rng, fold))
    table = study_verdicts(study, shares_of(visits, rng), 0).table(topic_ids(3))
    overall, *topics = table[table["covariate"] == "arm"].itertuples()
    assert max(overall.q_value, overall.change_q_value) < 0.01 < overall.baseline_p_value
    assert min(topic.q_value for topic in topics) > 0.05


def test_cages_are_the_unit_where_they_are_named():
    visits = grid(32, 4)
    cage = visits.subjects // 4
    caged = replace(
        visits,
        frame=visits.frame.assign(cage=pd.Categorical(cage.astype(str))),
        columns=replace(visits.columns, cluster="cage"),
    )

    def study_of_cages(named):
        def study(rng):
            shares = shares_of(visits, rng, 6 * rng.normal(size=8)[cage])
            return shares, with_columns(named, arm=cage % 2)

        return study

    assert rejection_rate(study_of_cages(caged), "arm", 60) < 0.1
    assert rejection_rate(study_of_cages(visits), "arm", 30) > 0.2


def test_naming_the_sequence_does_not_cost_a_crossover_its_treatment():
    visits = grid(16, 8)
    period, sequence = visits.times >= 4, visits.subjects % 2
    treatment = period == sequence
    shares = shares_of(visits, np.random.default_rng(0), 2.0 * treatment + 2.0 * period)
    named = with_columns(visits, treatment=treatment, period=period, sequence=sequence)
    assert outcome(shares, named, "treatment").p_values[0] < 0.01
    assert outcome(shares, named, "period").test == Test.PAIRED_SIGN_FLIP


def test_a_lasting_exposure_is_tested_as_a_change_too():
    rng, visits = np.random.default_rng(0), grid(40, 10)
    exposed = (visits.subjects % 2 == 0) & (visits.times >= 2 + visits.subjects % 7)
    design = Design(with_columns(visits, exposed=exposed))
    verdicts = Verdicts(design, log_shares(shares_of(visits, rng, 2.0 * exposed)), 0)
    assert verdicts.of("exposed", design.change).p_values[0] < 0.01
