from dataclasses import replace

import biom
import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_matrix

from q2_lgtm.results import storage
from q2_lgtm.results.result import FormatError
from q2_lgtm.results.topic_model import TopicModel, TopicSettings
from q2_lgtm.study import InputError, read_new_visits
from q2_lgtm.study.simulate import SimulationSettings, simulate_study
from q2_lgtm.topics.evaluation.fold_scores import as_new_visits
from q2_lgtm.topics.factorisation.shares import infer_shares
from q2_lgtm.topics.fitting import fit_topics
from q2_lgtm.topics.prediction import predictions
from q2_lgtm.topics.prediction.calibration import covered
from q2_lgtm.topics.prediction.predictions import predict
from q2_lgtm.topics.prediction.tables import read_history


def predicted(model, study, **options):
    return predict(model, as_new_visits(study.visits, model.study.visits), **options)


def nll(study, abundances):
    return -(study.profiles.toarray() * np.log(abundances)).sum(axis=1)


def history_of(study, model):
    table = biom.Table(study.profiles.T, study.feature_ids, study.visits.sample_ids)
    return read_history(table, model)


def visits_of(model, subject, times):
    frame = pd.DataFrame({"subject": subject, "time": times, "group": "treated", "exposure": "no"})
    frame = frame.assign(sex="male", bmi=25.0).rename(index="visit{:03}".format)
    return read_new_visits(frame, model.study.visits)


def width(made):
    return np.diff(made.share_bounds(0.9), axis=0)[0].mean(axis=1)


@pytest.mark.parametrize("part", ["missed", "later"])
def test_a_subjects_own_samples_improve_on_covariates(cohort, parts, model, part):
    hidden = cohort.subset(parts == part)
    personal, plain = (predicted(model, hidden, personalize=on) for on in (True, False))
    assert nll(hidden, personal.abundances).mean() < nll(hidden, plain.abundances).mean() - 0.2
    for values in (personal.abundances, personal.shares, plain.abundances):
        np.testing.assert_allclose(values.sum(axis=1), 1, atol=1e-6)
    np.testing.assert_allclose(plain.abundances, plain.shares @ model.loadings)


@pytest.mark.parametrize("subject_sd", [0.0, 0.7])
def test_personalising_does_no_harm_where_topics_tell_the_whole_story(subject_sd):
    settings = SimulationSettings(time_effect=2.5, subject_sd=subject_sd, autocorrelation=0)
    study = simulate_study(settings).study()
    is_later = (study.visits.subjects % 2 == 0) & (study.visits.times > 5)
    model = fit_topics(study.subset(~is_later), TopicSettings(n_topics=4))
    hidden = study.subset(is_later)
    personal, plain = (predicted(model, hidden, personalize=on) for on in (True, False))
    assert nll(hidden, personal.abundances).mean() < nll(hidden, plain.abundances).mean() + 0.008


@pytest.mark.parametrize("personalize", [True, False])
@pytest.mark.parametrize("part", ["missed", "later", "new"])
def test_intervals_cover_as_they_claim(cohort, parts, model, part, personalize):
    hidden = cohort.subset(parts == part)
    made = predicted(model, hidden, personalize=personalize)
    shares = infer_shares(hidden.profiles, model.loadings)
    assert 0.84 < covered(shares, made.share_bounds(0.9)).mean() < 0.96
    assert 0.40 < covered(shares, made.share_bounds(0.5)).mean() < 0.62
    assert 0.84 < covered(hidden.profiles.toarray(), made.abundance_bounds(0.9)).mean() < 0.96


def test_a_small_study_does_not_claim_more_than_it_knows():
    hits = []
    for seed in range(6):
        settings = SimulationSettings(n_subjects=40, n_time_points=6, n_features=30)
        study = simulate_study(replace(settings, random_seed=seed)).study()
        is_new = study.visits.subjects >= 10
        model = fit_topics(study.subset(~is_new), TopicSettings(n_topics=4))
        hidden = study.subset(is_new)
        bounds = predicted(model, hidden).share_bounds(0.9)
        hits.append(covered(infer_shares(hidden.profiles, model.loadings), bounds).mean())
    assert np.mean(hits) > 0.85


def test_an_unseen_subject_gets_the_populations_prediction_with_wider_intervals(model):
    times = np.arange(1, 11) + 0.5
    stranger = predict(model, visits_of(model, "stranger", times))
    plain = predict(model, visits_of(model, "another", times), personalize=False)
    np.testing.assert_allclose(stranger.abundances, plain.abundances)
    assert "1 unseen subject: 'stranger'" in stranger.notes[0]
    seen = [predict(model, visits_of(model, f"S0{number}", times)) for number in range(40, 50)]
    assert not seen[0].notes
    assert width(stranger).mean() > np.mean([width(made) for made in seen])


@pytest.mark.parametrize("personalize", [True, False])
@pytest.mark.parametrize("subject", ["S050", "stranger"])
@pytest.mark.parametrize("direction", [1, -1])
def test_far_predictions_level_off_and_widen(model, subject, personalize, direction):
    times = 5.5 + direction * np.r_[5.6, 20, 50, 200, 1e3, 1e4, 1e9]
    made = predict(model, visits_of(model, subject, times), personalize=personalize)
    shares, widths = made.shares[::direction], width(made)[::direction]
    assert np.abs(shares[3:] - shares[-1]).max() < 0.01
    assert np.abs(np.diff(shares[1:], axis=0)).sum(axis=0).max() < 0.1
    assert widths[-1] >= widths[2] > widths[0]
    assert "7 visits outside the fitted times (0 to 11)" in made.notes[-1]


def test_a_history_personalises_new_subjects_without_a_refit(cohort, parts, model):
    new = cohort.subset(parts == "new")
    is_later = new.visits.times > 5
    informed = predicted(model, new, history=history_of(new.subset(~is_later), model))
    gain = nll(new, predicted(model, new).abundances) - nll(new, informed.abundances)
    assert gain[is_later].mean() > 0.2
    assert set(informed.basis[is_later]) == {"personalised"}


def test_a_history_leaves_other_subjects_alone(cohort, parts, model):
    wanted = cohort.subset(parts != "training")
    history = history_of(cohort.subset(parts == "later"), model)
    before, after = predicted(model, wanted), predicted(model, wanted, history=history)
    change = np.abs(after.abundances - before.abundances).sum(axis=1)
    is_later = parts[parts != "training"] == "later"
    assert change[~is_later].max() < 1e-4
    assert change[is_later].min() > 1e-3


def test_no_sample_in_a_history_predicts_itself_or_its_replicate(cohort, parts, model):
    new = cohort.subset(np.flatnonzero(parts == "new")[np.r_[0, :100]])
    frame = new.visits.frame.set_axis(["replicate", *new.visits.sample_ids[1:]])
    new = replace(new, visits=replace(new.visits, frame=frame))
    changed = new.profiles.toarray()
    changed[:2] = changed[-1]
    first, second = (
        predicted(model, new, history=history_of(study, model)).abundances
        for study in (new, new.with_profiles(csr_matrix(changed)))
    )
    np.testing.assert_allclose(first[:2], second[:2], rtol=1e-4)
    assert np.abs(first[2] - second[2]).sum() > 0.05


def test_a_fitted_sample_is_predicted_from_its_subjects_other_visits(model):
    study = model.study
    renamed = replace(study.visits, frame=study.visits.frame.rename(index="new {}".format))
    own = nll(study, predict(model, renamed).abundances)
    without = nll(study, predict(model, study.visits).abundances)
    assert without.mean() > own.mean() + 0.03


def test_predictions_depend_on_neither_blocks_nor_chosen_features(model, monkeypatch):
    whole = predict(model, model.study.visits)
    monkeypatch.setattr(predictions, "VISITS_AT_ONCE", 100)
    monkeypatch.setattr(predictions, "FEATURES_AT_ONCE", 37)
    columns = np.array([140, 3, 77])
    part = predict(model, model.study.visits, columns=columns)
    np.testing.assert_allclose(part.abundances, whole.abundances[:, columns], rtol=1e-3)


def test_the_unit_of_time_changes_nothing(cohort, parts, model):
    frame = cohort.visits.frame.assign(time=cohort.visits.times * 7 + 100)
    in_days = replace(cohort, visits=replace(cohort.visits, frame=frame))
    refitted = fit_topics(in_days.subset(parts == "training"), model.settings)
    np.testing.assert_allclose(
        predicted(refitted, in_days.subset(parts == "later")).abundances,
        predicted(model, cohort.subset(parts == "later")).abundances,
        atol=1e-3,
    )


def test_a_history_needs_metadata_and_personalising(cohort, parts, model):
    new = cohort.subset(parts == "new")
    history = history_of(new, model)
    with pytest.raises(InputError, match="no row for 1 sample of the history"):
        predicted(model, new.subset(np.arange(1, len(new.visits))), history=history)
    with pytest.raises(InputError, match="A history only personalises"):
        predicted(model, new, history=history, personalize=False)


@pytest.mark.parametrize(
    "damage",
    [
        {"reference_samples": np.array([10**6])},
        {"difficulty_classes": np.zeros(9)},
        {"difficulty_coefficients": np.full(3, np.nan)},
    ],
)
def test_a_damaged_layer_is_refused(model, damage, tmp_path):
    storage.save(replace(model, personal=replace(model.personal, **damage)), tmp_path)
    with pytest.raises(FormatError):
        storage.load(TopicModel, tmp_path)


def test_a_history_may_repeat_a_fitted_sample_but_not_reuse_its_id(model):
    study = model.study
    profiles, ids = study.profiles[:3].toarray(), study.visits.sample_ids[:3]
    counts = biom.Table((1e5 * profiles).round().T, study.feature_ids, ids)
    assert len(read_history(counts, model).shares) == 3
    with pytest.raises(InputError, match=r"2 samples that it was fitted to.*new IDs"):
        read_history(biom.Table(profiles[::-1].T, study.feature_ids, ids), model)


@pytest.mark.parametrize("mixing", ["additive", "average"])
def test_covariate_only_intervals_cover_forecasts_of_few_subjects(mixing):
    coverage = []
    for seed in range(8):
        study = simulate_study(SimulationSettings(10, n_features=30, random_seed=seed)).study()
        is_later = (study.visits.subjects % 3 == 0) & (study.visits.times > 5)
        model = fit_topics(study.subset(~is_later), TopicSettings(4, mixing))
        later = study.subset(is_later)
        bounds = predicted(model, later, personalize=False).share_bounds(0.9)
        coverage.append(covered(infer_shares(later.profiles, model.loadings), bounds).mean())
    assert 0.85 <= np.mean(coverage) <= 0.95
