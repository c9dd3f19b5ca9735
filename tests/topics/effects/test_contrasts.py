import biom
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import zscore

from benchmarks.bands import coverage
from q2_lgtm.results.topic_model import TopicSettings
from q2_lgtm.study import Columns, InputError, read_study
from q2_lgtm.study.simulate import SimulationSettings, simulate_study
from q2_lgtm.topics.effects.contrasts import contrast_levels
from q2_lgtm.topics.effects.curves import latent_curves
from q2_lgtm.topics.fitting import fit_topics


def two_taxa(logit_of, n_subjects=40, covariates=(), events=(), **settings):
    """A model of two taxa with the given log odds of `a`, and the topic that `a` leads."""
    random = np.random.default_rng(0)
    subjects, times = np.divmod(np.arange(n_subjects * 16), 16)
    onsets = np.where(np.arange(n_subjects) % 4, random.integers(3, 11, n_subjects), np.nan)
    metadata = pd.DataFrame(
        {
            "subject": subjects,
            "time": times,
            "group": np.where(subjects % 2, "late", "early"),
            "site": np.where(subjects == 0, "lone", "main"),
            "dose": random.uniform(0, 4, len(times)),
            "coded": subjects % 2,
            "marker": np.exp(3 * np.random.default_rng(1).normal(size=len(times))),
            "onset": onsets[subjects],
        }
    ).rename("s{}".format)
    noise = random.normal(0, 0.3, n_subjects)[subjects] + random.normal(0, 0.3, len(times))
    share = expit(logit_of(metadata).to_numpy() + noise)
    table = biom.Table(np.stack([share, 1 - share]), ["a", "b"], metadata.index)
    study = read_study(table, metadata, Columns("time", "subject", covariates, events=events))
    model = fit_topics(study, TopicSettings(2, **settings))
    return model, model.topic_loadings.loc["a"].idxmax()


def of_a(model, table, column):
    """The abundance of `a` that a table's topic shares imply, by time or position."""
    shares = table.pivot(index="time" if "time" in table else "position", columns="topic")[column]
    return shares @ model.topic_loadings.loc["a"]


def test_bands_cover_the_simulated_truth():
    runs = [coverage(SimulationSettings(24, 8, 20, 3, random_seed=seed)) for seed in range(25)]
    covered = pd.DataFrame(runs).mean()
    assert 0.9 <= covered.filter(like="curve").mean() <= 0.985
    assert 0.9 <= covered.filter(like="contrast").mean() <= 0.985


@pytest.mark.parametrize("mixing", ["additive", "average"])
def test_a_delay_is_measured_in_units_of_time(mixing):
    def logit(visits):
        return (visits["time"] - 6 - 2 * (visits["group"] == "late")) / 2.5

    model, topic = two_taxa(logit, covariates=("group",), mixing=mixing)
    contrasts = contrast_levels(model, None, (), 0)
    contrasts.validate()
    delay = contrasts.delays.set_index("topic").loc[topic]
    assert (delay["level"], delay["reference"]) == ("late", "early")
    assert 1 < delay["lower"] < 2 < delay["upper"] < 3
    reverse = contrast_levels(model, None, ["group::late"], 0)
    np.testing.assert_allclose(reverse.table["difference"], -contrasts.table["difference"])


def test_periods_say_when_groups_differ():
    def logit(visits):
        return 2 * (visits["group"] == "late") * np.exp(-(((visits["time"] - 8) / 2) ** 2))

    model, topic = two_taxa(logit, covariates=("group",))
    contrasts = contrast_levels(model, None, (), 0)
    (period,) = contrasts.periods[contrasts.periods["topic"] == topic].itertuples()
    assert 4 <= period.start <= 6
    assert 10 <= period.end <= 12
    assert of_a(model, contrasts.table, "difference")[8] == pytest.approx(expit(2) - 0.5, abs=0.05)
    assert contrasts.delays.empty


def test_an_event_shows_its_drop_and_recovery():
    def effect(since):
        return np.where(since >= 0, -2 * np.exp(-since / 2), 0)

    model, _ = two_taxa(lambda x: 0 * x["time"] + effect(x["time"] - x["onset"]), events=("onset",))
    change = of_a(model, contrast_levels(model, None, (), 0).table, "difference")
    np.testing.assert_allclose(change, expit(effect(change.index)) - 0.5, atol=0.05)
    curve = of_a(model, latent_curves(model, 0).table.query("covariate == 'onset'"), "share")
    np.testing.assert_allclose(curve, expit(effect(curve.index)), atol=0.05)


def test_a_number_is_contrasted_at_its_quartiles():
    model, _ = two_taxa(lambda visits: visits["dose"] - 2, covariates=("dose",))
    table = contrast_levels(model, None, (), 0).table
    assert table["level"][0].startswith("upper quartile")
    np.testing.assert_allclose(of_a(model, table, "difference"), expit(1) - expit(-1), atol=0.04)


def test_subject_curves_follow_each_subjects_own_slope():
    def logit(visits):
        return (visits["subject"] % 3 - 1) * (visits["time"] - 7.5) / 4

    flat, curved = (two_taxa(logit, subject_curves=on)[0].gp for on in (False, True))
    assert curved.dispersion < flat.dispersion / 5


def test_one_subject_is_no_evidence_about_its_level():
    model, _ = two_taxa(lambda visits: 2.0 * (visits["site"] == "lone"), covariates=("site",))
    contrasts = contrast_levels(model, None, (), 0)
    assert contrasts.periods.empty
    assert "one subject, cluster or sample" in contrasts.notes[0]


@pytest.mark.parametrize(
    ("covariates", "references", "message"),
    [
        (["sex"], [], "no covariate 'sex'"),
        (None, ["group::never"], "no level 'never'"),
        (None, ["late"], "column::level"),
    ],
)
def test_unknown_names_are_refused(covariates, references, message):
    model, _ = two_taxa(lambda visits: visits["dose"], n_subjects=4, covariates=("group",))
    with pytest.raises(InputError, match=message):
        contrast_levels(model, covariates, references, 0)


def test_one_topic_has_no_differences():
    model = fit_topics(simulate_study(SimulationSettings(10, 4)).study(), TopicSettings(1))
    assert contrast_levels(model, None, (), 0).table["difference"].abs().max() < 1e-6
    assert latent_curves(model, 0).table["share"].min() == pytest.approx(1)


def test_ciprofloxacin_lowers_a_topic_that_then_recovers(cohorts):
    cohort = cohorts["antibiotics"]
    metadata = cohort.frame("metadata")
    metadata["course"] = np.where(metadata["condition"].str[0].str.isdigit(), "yes", "no")
    study = read_study(cohort.table(), metadata, Columns("time", "subject", ("course",)))
    contrasts = contrast_levels(fit_topics(study, TopicSettings()), None, (), 0)
    drop = contrasts.periods.nsmallest(1, "difference").iloc[0]
    assert 12 <= drop["start"] <= drop["end"] <= 23
    curve = contrasts.table[contrasts.table["topic"] == drop["topic"]].set_index("time")
    assert drop["difference"] < 2 * curve["difference"][40] < 0.1  # as the second course begins


def test_the_default_reference_is_a_level_that_subjects_start_in(cohorts):
    model = fit_topics(cohorts["antibiotics"].study(), TopicSettings(3))
    contrasts = contrast_levels(model, None, (), 0)
    assert set(contrasts.table["reference"]) == {"Pre Cp"}
    assert "own samples at other times" in contrasts.notes[-1]


@pytest.mark.parametrize("column", ["coded", "dose"])
def test_a_numbers_effect_is_found_only_when_it_acts(column):
    def logit(visits):
        return zscore(visits[column]) * expit(visits["time"] - 9)

    model, topic = two_taxa(logit, covariates=(column,))
    model.validate()
    periods = contrast_levels(model, None, (), 0).periods
    (period,) = periods[periods["topic"] == topic].itertuples()
    assert 5 <= period.start <= 9
    assert period.end == 15


def test_a_skewed_number_is_resolved_where_most_of_its_values_lie():
    model, _ = two_taxa(lambda visits: np.log(visits["marker"]) / 3, covariates=("marker",))
    curve = of_a(model, latent_curves(model, 0).table.query("covariate == 'marker'"), "share")
    np.testing.assert_allclose(curve.iloc[1:-1], expit(np.log(curve.index[1:-1]) / 3), atol=0.05)
