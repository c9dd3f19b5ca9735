from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from benchmarks.made_up import with_columns
from benchmarks.topic_counts import small_trial
from q2_lgtm.results.result import FormatError
from q2_lgtm.results.topic_model import TopicSettings
from q2_lgtm.results.topics.selection import SelectionSettings
from q2_lgtm.study import Columns, InputError
from q2_lgtm.study.simulate import SimulationSettings, simulate_study
from q2_lgtm.topics.fitting import fit_topics
from q2_lgtm.topics.selection.rules import select
from q2_lgtm.topics.selection.trials import _held_out, _SplitHalves, run_quick_trials, run_trials


def simulated(**settings):
    made = simulate_study(SimulationSettings(n_features=60, **settings))
    return made.study(Columns("time", "subject", ("exposure",)))


def chosen(study, **search):
    search = SelectionSettings(**{"num_partitions": 1} | search)
    trials = [run_trials(study, TopicSettings(), search, part) for part in range(search.n_tasks)]
    selection = select(trials)
    selection.validate()
    return selection


@pytest.mark.parametrize(
    ("truth", "n_subjects", "held_out"), [(3, 8, "visits"), (8, 30, "subjects")]
)
def test_the_true_count_is_recommended(truth, n_subjects, held_out):
    study = simulated(n_topics=truth, n_subjects=n_subjects)
    selection = chosen(study, min_topics=truth - 2, max_topics=truth + 2)
    assert (selection.recommended, selection.rule, selection.held_out) == (truth, "break", held_out)
    table = selection.table.set_index("n_topics")
    assert table["explained"][truth] > 0.9
    assert table["split_distance"][truth] < table["split_distance"][truth + 2]


def test_the_topics_shown_are_those_that_fit_gives():
    study = simulated(n_subjects=10)
    selection, model = (
        chosen(study, min_topics=4, max_topics=4),
        fit_topics(study, TopicSettings(4)),
    )
    np.testing.assert_allclose(selection.topics["share"], model.shares.mean(axis=0), atol=1e-6)
    assert selection.topics["feature"].tolist() == model.topic_loadings.idxmax().tolist()
    assert selection.elbow is None


@pytest.fixture(scope="module")
def tiny():
    return simulated(n_subjects=2, n_time_points=6, missing_visits=0)


def test_counts_stop_where_the_study_does_and_partitions_change_nothing(tiny):
    whole, parts = chosen(tiny), chosen(tiny, num_partitions=4)
    assert whole.table["n_topics"].tolist() == [1, 2, 3]
    assert "too small to compare more than 3 topics" in whole.notes[-1]
    for name in ("table", "topics", "flows"):
        pd.testing.assert_frame_equal(getattr(whole, name), getattr(parts, name))
    with pytest.raises(FormatError, match="recommend one count"):
        replace(whole, table=whole.table.assign(recommended="yes")).validate()


def test_impossible_ranges_are_refused(tiny):
    with pytest.raises(InputError, match="no more than 3 topics can be compared"):
        chosen(tiny, min_topics=4)
    with pytest.raises(InputError, match="above max_topics"):
        chosen(tiny, min_topics=4, max_topics=2)


def test_columns_that_one_half_lacks_do_no_harm():
    study = simulated(n_subjects=16, n_time_points=4)
    is_first = study.visits.subjects == 0
    visits = with_columns(
        study.visits,
        rare=is_first,
        sparse=np.where(is_first, study.visits.times % 2, np.nan),
        number=np.where(is_first, study.visits.times, np.nan),
        event=np.where(is_first, 1.0, np.nan),
    )
    table = chosen(replace(study, visits=visits), min_topics=4, max_topics=4, n_repeats=2).table
    assert table["explained"][0] > 0.9
    assert table["seed_distance"][0] < 0.1


@pytest.mark.parametrize(
    ("n_subjects", "n_times", "used"),
    [(700, 9, "4,995 samples from 555 subjects"), (6, 900, "5,000 samples from 6 subjects")],
)
def test_a_large_study_is_compared_on_a_part(n_subjects, n_times, used):
    study = simulated(n_subjects=n_subjects, n_time_points=n_times, missing_visits=0)
    selection = chosen(study, min_topics=4, max_topics=4)
    assert used in selection.notes[-1]
    assert selection.table["explained"][0] > 0.9


def quickly_chosen(study):
    selection = select([run_quick_trials(study, TopicSettings(), SelectionSettings())])
    selection.validate()
    return selection


@pytest.mark.parametrize(("truth", "n_subjects"), [(3, 8), (6, 12), (9, 30)])
def test_auto_finds_the_true_count_and_stops_soon_after(truth, n_subjects):
    study = simulated(n_topics=truth, n_subjects=n_subjects)
    selection = quickly_chosen(study)
    assert (selection.recommended, selection.rule) == (truth, "break")
    assert selection.table["n_topics"].max() == truth + 4
    shown, model = (
        selection.topics.query("n_topics == @truth"),
        fit_topics(study, TopicSettings(truth)),
    )
    assert shown["feature"].tolist() == model.topic_loadings.idxmax().tolist()


def test_auto_stops_where_a_tiny_study_does(tiny):
    assert "too small to compare more than 3 topics" in quickly_chosen(tiny).notes[-1]


def test_identical_samples_need_one_topic(tiny):
    same = tiny.with_profiles(tiny.profiles[np.zeros(len(tiny.visits), int)])
    assert quickly_chosen(same).recommended == 1


def test_a_small_trial_gets_enough_topics(cohorts):
    trial = small_trial(cohorts["hmp2"].study(), seed=0)
    assert 4 <= quickly_chosen(trial).recommended <= 9
    assert chosen(trial, max_topics=9).recommended >= 4


def test_each_half_has_both_of_two_visits():
    study = simulated(n_subjects=30, n_time_points=2, missing_visits=0)
    for half in _SplitHalves(study, "visits", 0).halves:
        assert 0.25 < half.visits.times.mean() < 0.75


def test_cage_mates_are_held_out_together():
    made = simulate_study(SimulationSettings(n_subjects=48, n_features=20))
    made.metadata["cage"] = pd.factorize(made.metadata["subject"])[0] // 3
    study = made.study(Columns("time", "subject", cluster="cage"))
    first, second = _SplitHalves(study, _held_out(study.visits), 0).halves
    assert not set(first.visits.frame["cage"]) & set(second.visits.frame["cage"])
