from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from q2_lgtm.results.topic_model import TopicSettings
from q2_lgtm.study import Columns, InputError, Layer, read_new_visits, read_study
from q2_lgtm.study.simulate import COLUMNS, SimulationSettings, simulate_study
from q2_lgtm.topics.factorisation.shares import infer_shares
from q2_lgtm.topics.fitting import fit_topics
from q2_lgtm.topics.gp.mixing import expected_shares
from q2_lgtm.validation.metrics import (
    greatest_topic_distance,
    js_distances,
    least_js_divergence,
    mixture_nll,
)


@pytest.fixture(scope="module")
def made():
    return simulate_study(SimulationSettings(random_seed=5))


def matched(made, model):
    """The fitted topic that stands for each true one."""
    truth = made.loadings.loc[model.study.feature_ids].to_numpy().T
    return js_distances(truth, model.loadings).argmin(axis=1)


@pytest.mark.parametrize(
    "changes",
    [{}, {"mixing": "average"}, {"kernel": "matern32"}, {"batch_size": 64}],
    ids=str,
)
def test_simulated_topics_and_shares_are_recovered(made, changes):
    model = fit_topics(made.study(), TopicSettings(4, **changes))
    model.validate()
    order = matched(made, model)
    truth = made.loadings.loc[model.study.feature_ids].to_numpy().T
    assert np.abs(model.loadings[order] - truth).sum(axis=1).max() < 0.1
    true_shares = made.proportions.loc[model.study.visits.sample_ids].to_numpy()
    assert np.abs(model.shares[:, order] - true_shares).mean() < 0.01
    assert (np.diff(model.shares.mean(axis=0)) <= 0).all()
    assert model.training.converged


def test_a_seed_fixes_the_result_and_leaves_global_generators_alone(made):
    before = torch.get_rng_state()
    first, again, other = (
        fit_topics(made.study(), TopicSettings(4, random_seed=seed)) for seed in (1, 1, 2)
    )
    assert first.fingerprint == again.fingerprint != other.fingerprint
    assert greatest_topic_distance([first.loadings, other.loadings]) < 0.04
    assert torch.equal(before, torch.get_rng_state())


@pytest.mark.parametrize(
    "changes", [{"n_steps": 4}, {"learning_rate": 1e-3, "n_steps": 30}], ids=str
)
def test_training_cut_short_is_not_called_converged(made, changes):
    assert not fit_topics(made.study(), TopicSettings(4, **changes)).training.converged


def test_a_group_effect_goes_to_the_group_and_not_to_its_subjects():
    made = simulate_study(SimulationSettings(group_effect=2, subject_sd=1, random_seed=1))
    model = fit_topics(made.study(), TopicSettings(4))
    topic, visits = matched(made, model)[0], model.study.visits
    control, treated = (
        expected_shares(model.gp, visits, read_new_visits(made.metadata.assign(group=x), visits))
        for x in ("control", "treated")
    )
    by_group = made.proportions["topic_1"].groupby(made.metadata["group"]).mean()
    real = by_group["treated"] - by_group["control"]
    assert (treated - control)[:, topic].mean() == pytest.approx(real, rel=0.1)


def test_a_numeric_covariate_may_act_along_a_curve(made):
    metadata = made.metadata.copy()
    share = made.proportions["topic_3"]
    sign = np.random.default_rng(0).choice([-1, 1], len(share))
    metadata["dose"] = sign * share.rank(pct=True)  # a U shape, with no linear trend
    model = fit_topics(
        read_study(made.table, metadata, Columns("time", "subject", ("dose",))), TopicSettings(4)
    )
    visits, topic = model.study.visits, matched(made, model)[2]
    low, middle, high = (
        expected_shares(model.gp, visits, read_new_visits(metadata.assign(dose=x), visits))
        for x in (-0.9, 0.0, 0.9)
    )
    assert min(low[:, topic].mean(), high[:, topic].mean()) > 4 * middle[:, topic].mean()


def test_a_brief_perturbation_in_a_long_study_is_followed():
    made = simulate_study(SimulationSettings(10, 60, 30, 3, time_effect=0, noise_sd=0.3))
    dip = np.exp(-(((made.metadata["time"] - 20) / 2.5) ** 2))
    counts = made.table.to_dataframe(dense=True)
    counts.iloc[::3] *= np.exp(-3 * dip)  # the first topic's features
    table = type(made.table)(counts.to_numpy(), counts.index, counts.columns)
    model = fit_topics(
        read_study(table, made.metadata, Columns("time", "subject")), TopicSettings(3)
    )
    visits, topic = model.study.visits, matched(made, model)[0]
    curves = (
        pd.DataFrame(
            {
                "fitted": expected_shares(model.gp, visits, visits)[:, topic],
                "seen": model.shares[:, topic],
            }
        )
        .groupby(visits.times)
        .mean()
    )
    assert curves["fitted"][20] < 0.25 * curves["fitted"][40]
    assert (curves["fitted"] - curves["seen"]).abs().max() < 0.1


def test_one_topic_is_the_mean_profile(made):
    study = made.study()
    model = fit_topics(study, TopicSettings(1))
    model.validate()
    assert np.abs(model.loadings - study.profiles.mean(axis=0)).sum() < 0.02


def test_more_topics_than_features_is_refused(made):
    study = made.study()
    few = replace(study, layers=(Layer("taxa", study.profiles[:, :3], study.feature_ids[:3]),))
    with pytest.raises(InputError, match="3 features, too few for 4 topics"):
        fit_topics(few, TopicSettings(4))


def test_a_gpu_gives_the_same_topics_or_a_clear_error(made):
    on_gpu = TopicSettings(4, device="cuda")
    if torch.cuda.is_available():
        runs = [fit_topics(made.study(), each).loadings for each in (on_gpu, TopicSettings(4))]
        assert greatest_topic_distance(runs) < 0.04
    else:
        with pytest.raises(InputError, match="finds no GPU"):
            fit_topics(made.study(), on_gpu)


@pytest.mark.parametrize("mixing", ["additive", "average"])
def test_every_tensor_is_made_on_the_device_asked_for(made, mixing):
    settings = TopicSettings(4, mixing, n_steps=5)
    with torch.device("meta"):  # a tensor made on this default can't meet one on the CPU
        elsewhere = fit_topics(made.study(), settings)
    np.testing.assert_array_equal(elsewhere.shares, fit_topics(made.study(), settings).shares)


@pytest.mark.parametrize(("mixing", "diversity"), [("additive", 0.75), ("average", 0.8)])
def test_hmp2_has_the_papers_topics(cohorts, mixing, diversity):
    model = fit_topics(cohorts["hmp2"].study(), TopicSettings(6, mixing))
    leaders = {name.split("_")[-1] for name in model.topic_loadings.idxmax()}
    assert leaders >= {"vulgatus", "uniformis", "prausnitzii", "copri"}
    assert least_js_divergence(model.loadings) >= diversity


def test_a_group_recorded_at_the_first_visit_only_gives_the_same_model(made):
    sparse = made.metadata.assign(group=made.metadata["group"].where(made.metadata["time"] == 0))
    full, filled = made.study(), read_study(made.table, sparse, COLUMNS)
    pd.testing.assert_frame_equal(filled.visits.frame, full.visits.frame)
    assert "never changes within a subject" in filled.notes[-1]
    later = read_new_visits(sparse.query("time > 0").assign(bmi=np.nan), full.visits)
    pd.testing.assert_frame_equal(later.frame, full.visits.frame.loc[later.sample_ids])


def test_topics_that_hold_nothing_are_pointed_out(made):
    assert not fit_topics(made.study(), TopicSettings(4)).notes
    assert "too many topics" in fit_topics(made.study(), TopicSettings(12)).notes[-1]


def test_a_drug_that_is_blank_until_it_is_taken_stays_blank(made):
    drug = made.metadata["group"].where(made.metadata["time"] > 5)
    visits = read_study(made.table, made.metadata.assign(group=drug), COLUMNS).visits
    assert visits.frame["group"].count() == drug.count()


@pytest.mark.parametrize("seed", range(3))
def test_long_training_on_a_small_study_loses_no_topic(seed):
    made = simulate_study(SimulationSettings(6, 4, 30, 4, group_effect=2, random_seed=seed))
    model = fit_topics(made.study(), TopicSettings(4, n_steps=200))
    profiles, truth = model.study.profiles, made.loadings.loc[model.study.feature_ids].to_numpy().T
    best = mixture_nll(profiles, infer_shares(profiles, truth), truth).mean()
    assert mixture_nll(profiles, model.shares, model.loadings).mean() < best + 0.01
