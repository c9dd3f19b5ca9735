"""Designs in which a curve over time, the order of IDs or a cage could distort the effects."""

from dataclasses import replace

import biom
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from benchmarks.perturbations import against_raw_change, returned
from q2_lgtm.results.topic_model import TopicSettings
from q2_lgtm.study import Columns, read_study
from q2_lgtm.topics.effects.contrasts import contrast_levels
from q2_lgtm.topics.effects.curves import latent_curves
from q2_lgtm.topics.effects.sobol import sobol_indices
from q2_lgtm.topics.fitting import fit_topics
from q2_lgtm.topics.gp import components
from q2_lgtm.topics.gp.mixing import expected_shares


def visits_of(n_subjects, n_times):
    subjects, times = np.divmod(np.arange(n_subjects * n_times), n_times)
    return pd.DataFrame({"subject": subjects, "time": times})


def fitted(metadata, logits, seed=0, **columns):
    """A model of two taxa, with these log odds of `a` and some noise."""
    random, metadata = np.random.default_rng(seed), metadata.reset_index(drop=True)
    noise = random.normal(0, 0.3, len(metadata))[metadata["subject"]]
    share = expit(np.asarray(logits) + noise + random.normal(0, 0.3, len(metadata)))
    metadata = metadata.rename("s{}".format)
    table = biom.Table(np.stack([share, 1 - share]), ["a", "b"], metadata.index)
    study = read_study(table, metadata, Columns("time", "subject", **columns))
    model = fit_topics(study, TopicSettings(2))
    model.validate()
    return model


def of_a(model, table, value="difference", axis="time"):
    return table.pivot(index=axis, columns="topic")[value] @ model.topic_loadings.loc["a"]


def contrast(model, covariate):
    return of_a(model, contrast_levels(model, [covariate], (), 0).table)


def indices(model):
    return sobol_indices(model, 0).query("topic == 'all'").set_index("covariate")["sobol"]


@pytest.mark.parametrize(
    ("n_subjects", "stagger", "given_as"),
    [
        (3, 0, "level"),
        (30, 0, "event"),
        (8, 0, "dose"),
        (8, 2, "level"),
        (8, 4, "level"),
        (3, 2, "event"),
        (8, 12, "level"),
    ],
)
def test_a_planted_perturbation_comes_back_at_its_size(n_subjects, stagger, given_as):
    assert 0.8 < returned(n_subjects, stagger, given_as, seed=0) < 1.2


def test_each_of_three_shared_events_gets_its_own_response():
    metadata, sizes = visits_of(5, 60), {"first": 2.0, "second": -2.0, "third": 1.5}
    metadata = metadata.assign(first=10, second=27, third=44)

    def response(name, since):
        return np.where(since >= 0, sizes[name] * np.exp(-np.abs(since) / 4), 0)

    logits = sum(response(name, metadata["time"] - metadata[name]) for name in sizes)
    model = fitted(metadata, logits, events=tuple(sizes))
    observed = (model.shares @ model.topic_loadings.loc["a"].to_numpy()).reshape(5, 60).mean(axis=0)
    for name in sizes:
        found, onset = contrast(model, name), metadata[name][0]
        assert found.index.max() < 17
        change = observed[onset : onset + len(found)] - observed[onset - 8 : onset].mean()
        assert abs(change[0]) > 0.15
        np.testing.assert_allclose(found, change, atol=0.08)
    found = indices(model)
    assert found[list(sizes)].min() > 0.1 > 0.03 > found["time"]


@pytest.fixture(scope="module")
def course():
    metadata = visits_of(6, 30)
    is_treated = metadata["time"].between(12, 17)
    return metadata.assign(drug=np.where(is_treated, "on", "off")), 2.0 * is_treated - 1


def test_a_shared_course_and_not_time_moves_the_model(course):
    model = fitted(*course, covariates=("drug",))
    found = indices(model)
    assert found["drug"] > 0.7
    assert found["time"] < 0.03
    visits = model.study.visits

    def predicted(level):
        drug = pd.Categorical([level] * len(visits), ["off", "on"])
        changed = replace(visits, frame=visits.frame.assign(drug=drug))
        shares = expected_shares(model.gp, visits, changed)
        return (shares @ model.topic_loadings.loc["a"])[visits.times == 14].mean()

    assert predicted("on") - predicted("off") == pytest.approx(expit(1) - expit(-1), abs=0.07)
    assert predicted(None) == predicted("on")


def test_a_stored_model_whose_time_curve_took_the_course_is_read_aright(course, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(components, "shared_schedules", lambda visits: {})
        model = fitted(*course, covariates=("drug",))
    assert not model.gp.schedules
    assert contrast(model, "drug").mean() == pytest.approx(expit(1) - expit(-1), abs=0.05)
    assert indices(model)["drug"] > 0.7


@pytest.mark.parametrize("sequences", [("AB", "BA"), (1, 2)])
def test_a_crossovers_sequence_takes_nothing_from_its_treatment(sequences):
    metadata = visits_of(16, 8)
    is_first, is_late = metadata["subject"] % 2 == 0, metadata["time"] >= 4
    metadata = metadata.assign(
        sequence=np.where(is_first, *sequences),
        period=1 + is_late,
        treatment=np.where(is_first == is_late, "drug", "control"),
    )
    logits = 1.0 * (is_first == is_late) + 0.4 * is_late - 0.7
    model = fitted(metadata, logits, covariates=("treatment", "period", "sequence"))
    assert contrast(model, "treatment").mean() == pytest.approx(0.24, abs=0.03)
    assert np.ptp(contrast(model, "sequence")) < 0.02
    found = indices(model)
    assert found["treatment"] > 0.55
    assert found["sequence"] < 0.06


def test_a_period_needs_samples_of_both_levels():
    metadata = visits_of(40, 16).assign(arm=lambda x: np.where(x["subject"] % 2, "b", "a"))
    metadata = metadata.query("arm == 'b' or time <= 7")
    contrasts = contrast_levels(
        fitted(metadata, 2.0 * (metadata["arm"] == "b"), covariates=("arm",)), None, (), 0
    )
    assert contrasts.periods["end"].tolist() == [7, 7]
    assert contrasts.table["time"].max() == 7


def test_groups_never_sampled_at_the_same_times_have_no_period():
    metadata = visits_of(20, 6).assign(arm=lambda x: np.where(x["subject"] % 2, "b", "a"))
    metadata["time"] += 20 * (metadata["arm"] == "b")
    model = fitted(metadata, 4.0 * (metadata["arm"] == "b"), covariates=("arm",))
    contrasts = contrast_levels(model, None, (), 0)
    assert contrasts.periods.empty
    assert "never seen" in contrasts.notes[-1]


@pytest.mark.parametrize("design", ["two sites", "a site in some subjects", "alternating IDs"])
def test_the_curve_over_time_is_the_mean_of_the_study(design):
    if design == "alternating IDs":
        metadata = visits_of(599, 3).assign(kind=lambda x: np.where(x["subject"] % 2, "b", "a"))
    else:
        n_with_both = 8 if design == "two sites" else 3
        metadata = pd.concat(
            [visits_of(8, 12).assign(kind="a"), visits_of(n_with_both, 12).assign(kind="b")]
        )
    model = fitted(metadata, 4.0 * (metadata["kind"] == "b") - 2, covariates=("kind",))
    curve = latent_curves(model, 0).table.query("covariate == 'time'")
    np.testing.assert_allclose(
        curve.groupby("topic")["share"].mean(), model.shares.mean(axis=0), atol=0.01
    )


def test_bands_allow_for_cages():
    metadata = visits_of(64, 3).assign(cage=lambda x: x["subject"] // 8)
    metadata["diet"] = np.where(metadata["cage"] % 2, "b", "a")

    def is_found(seed, **cluster):
        cages = np.random.default_rng([1, seed]).normal(size=8)[metadata["cage"]]
        model = fitted(metadata, cages, seed, covariates=("diet",), **cluster)
        return len(contrast_levels(model, None, (), 0).periods) > 0

    assert sum(is_found(seed, cluster="cage") for seed in range(16)) <= 2
    assert sum(is_found(seed, cluster="subject") for seed in range(16)) >= 4


@pytest.mark.parametrize(("name", "covariate"), [("antibiotics", "condition"), ("farmm", "phase")])
def test_large_contrasts_match_the_subjects_own_changes(cohorts, name, covariate):
    ratios = against_raw_change(fit_topics(cohorts[name].study(), TopicSettings(6)), covariate)
    ratios = ratios.query("abs(contrast) >= 0.1")["ratio"]
    assert len(ratios) > 5
    assert ratios.between(0.7, 1.3).all()
