from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_matrix
from scipy.spatial.distance import braycurtis
from sklearn.metrics import mean_squared_error

from q2_lgtm.results.topic_model import TopicSettings
from q2_lgtm.study import InputError
from q2_lgtm.study.simulate import SimulationSettings, simulate_study
from q2_lgtm.topics.evaluation import fold_scores, topic_quality
from q2_lgtm.topics.evaluation.fold_scores import score_fold
from q2_lgtm.validation.tasks import plan_notes, planned_folds, task_folds

SETTINGS = TopicSettings(n_topics=4)
TASKS = ["imputation", "forecast", "new_subjects"]


def simulated(**sizes):
    sizes = {"n_subjects": 16, "n_time_points": 6, "n_features": 12} | sizes
    return simulate_study(SimulationSettings(**sizes)).study()


@pytest.mark.parametrize("task", TASKS)
def test_changing_the_held_out_samples_changes_no_prediction(task, monkeypatch):
    study, seen = simulated(), []
    score = fold_scores.sample_scores
    monkeypatch.setattr(fold_scores, "sample_scores", lambda *a: seen.append(a[1]) or score(*a))
    is_held_out = task_folds(study.visits, task, 3, 0) == 1
    changed = study.profiles.toarray()
    changed[is_held_out] = changed[is_held_out, ::-1]
    first, second = (
        score_fold(each, SETTINGS, task, 2, 3)
        for each in (study, study.with_profiles(csr_matrix(changed)))
    )
    assert len(seen) == (6 if task == "new_subjects" else 12)
    np.testing.assert_array_equal(*np.split(np.array(seen), 2))
    assert not np.allclose(first.table["value"], second.table["value"])
    columns = ["feature", "subject", "time"]
    bounds = [
        s.series.sort_values(columns, kind="stable")[["lower", "upper"]] for s in (first, second)
    ]
    np.testing.assert_array_equal(*bounds)


def test_the_scores_of_the_mean_are_what_other_libraries_give():
    study = simulated()
    is_held_out = task_folds(study.visits, "imputation", 3, 0) == 0
    observed = study.profiles.toarray()[is_held_out]
    mean = study.profiles.toarray()[~is_held_out].mean(axis=0)
    table = score_fold(study, SETTINGS, "imputation", 1, 3).table.query("method == 'mean'")
    scores = table.set_index("metric")["value"]
    assert set(table["n"]) == {len(observed)}
    assert scores["nll"] == pytest.approx(-(observed @ np.log(mean)).mean(), abs=0.005)
    assert scores["mse"] == pytest.approx(mean_squared_error(observed, [mean] * len(observed)))
    assert scores["bray_curtis"] == pytest.approx(np.mean([braycurtis(y, mean) for y in observed]))


def test_features_and_levels_that_only_a_held_out_subject_has_are_scored():
    study = simulated()
    is_first, frame = study.visits.subjects == 0, study.visits.frame.copy()
    frame["group"] = frame["group"].cat.add_categories("rare").mask(is_first, "rare")
    profiles = study.profiles.toarray()
    profiles[~is_first, 0] = 0
    study = replace(
        study.with_profiles(csr_matrix(profiles / profiles.sum(axis=1, keepdims=True))),
        visits=replace(study.visits, frame=frame),
    )
    fold = task_folds(study.visits, "new_subjects", 3, 0)[0] + 1
    assert np.isfinite(score_fold(study, SETTINGS, "new_subjects", fold, 3).table["value"]).all()


@pytest.mark.parametrize(("n_subjects", "n_time_points"), [(2, 8), (3, 8), (12, 2)])
def test_tiny_studies_get_the_folds_that_they_allow(n_subjects, n_time_points):
    study = simulated(n_subjects=n_subjects, n_time_points=n_time_points, missing_visits=0)
    plan = planned_folds(study.visits, TASKS, 5, 0)
    assert plan == {"imputation": 5} | dict.fromkeys(TASKS[1:], min(n_subjects, 5))
    assert len(plan_notes(plan, 5)) == (2 if n_subjects < 5 else 0)
    for task in TASKS:
        assert np.isfinite(score_fold(study, SETTINGS, task, 1, 5).table["value"]).all()


def test_a_single_subject_can_only_be_imputed():
    study = simulated(n_subjects=1, n_time_points=30)
    assert planned_folds(study.visits, TASKS, 5, 0) == dict(zip(TASKS, [5, 0, 0], strict=True))
    assert np.isfinite(score_fold(study, SETTINGS, "imputation", 1, 5).table["value"]).all()
    with pytest.raises(InputError, match="too small to hold anything out for forecast"):
        planned_folds(study.visits, ["forecast"], 5, 0)


def test_a_large_fold_is_sampled_and_says_so(cohort, monkeypatch):
    monkeypatch.setattr(fold_scores, "MOST_SCORED_CELLS", 60 * len(cohort.feature_ids))
    scores = score_fold(cohort, SETTINGS, "imputation", 1, 3)
    assert set(scores.table["n"]) == {60}
    assert "at most 60 of its samples" in scores.notes[0]


def test_every_method_finds_well_separated_topics(monkeypatch):
    monkeypatch.setattr(topic_quality, "LDA_ITERATIONS", 15)
    study, methods = simulated(noise_sd=2.0), ["lgtm", "nmf", "lda"]
    held_out = study.profiles[task_folds(study.visits, "reconstruction", 3, 0) == 0]
    entropy = -(held_out.data @ np.log(held_out.data)) / held_out.shape[0]
    rebuilt = topic_quality.score_reconstruction(study, SETTINGS, 1, 3, methods).table
    assert rebuilt["method"].tolist() == methods
    assert rebuilt["value"].between(entropy, entropy + 0.15).all()
    table = topic_quality.score_stability(study, SETTINGS, methods[:2]).table
    means = table.pivot_table("value", "method", "metric")
    assert (means["topic_distance"] < 0.05).all()
    assert (means["least_jensen_shannon"] > 0.7).all()
    assert (means["mean_bray_curtis"] > means["least_bray_curtis"]).all()
