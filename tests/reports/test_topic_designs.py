"""The topic report, from a table to its words, on designs whose answers are planted."""

from dataclasses import replace

import biom
import numpy as np
import pandas as pd
import pytest
from markupsafe import Markup

from q2_lgtm.evidence.design_checks import check_design
from q2_lgtm.plugin.topics.analysis import analysis_of
from q2_lgtm.reports.topics.alignment import named_as_in
from q2_lgtm.reports.topics.findings import findings
from q2_lgtm.reports.topics.names import Names
from q2_lgtm.reports.topics.summary import write_summary
from q2_lgtm.results.topic_model import TopicSettings
from q2_lgtm.results.topics.selection import TopicSelection
from q2_lgtm.study import Columns, InputError, read_study
from q2_lgtm.topics.effects.contrasts import contrast_levels
from q2_lgtm.topics.fitting import fit_topics
from tests.browser import svg_texts
from tests.reports.made_up_topics import topic_findings


def visits(n_subjects=24, n_weeks=4):
    subject, week = np.divmod(np.arange(n_subjects * n_weeks), n_weeks)
    columns = {
        "subject": [f"s{each}" for each in subject],
        "week": week.astype(float),
        "arm": np.where(subject % 2, "treated", "placebo"),
        "sex": np.where(subject // 2 % 2, "M", "F"),
        "cage": [f"c{each % 2}-{each // 4}" for each in subject],
    }
    return pd.DataFrame(columns).rename(index=str)


def fitted(metadata, covariates, topic_effect=0.0, feature_effect=0.0, **design):
    """Effects are on the log of the first of three topics, and of the rare feature f12."""
    random = np.random.default_rng(0)
    topics = np.c_[np.kron(np.eye(3), [4, 3, 2, 1]), np.full(3, 0.01)]
    subjects = pd.factorize(metadata["subject"])[0]
    logs = random.normal(0, 0.3, (2, len(metadata), 3))
    logs = logs[0, subjects] + logs[1]
    logs[:, 0] += topic_effect
    means = np.exp(logs) @ topics * random.lognormal(0, 0.2, (len(metadata), 13))
    means[:, 12] *= np.exp(feature_effect)
    reads = random.multinomial(50_000, means / means.sum(axis=1, keepdims=True))
    table = biom.Table(reads.T, [f"f{number}" for number in range(13)], metadata.index)
    study = read_study(table, metadata, Columns("week", "subject", covariates, **design))
    study = replace(study, notes=study.notes + check_design(study.visits))
    return fit_topics(study, TopicSettings(n_topics=3))


def abstract(model):
    analysis = analysis_of(model, None, None, [], None, 0)
    items, _ = findings(analysis, Names(model, None, analysis.scheduled))
    return Markup(" ").join(items).striptags()


@pytest.fixture(scope="module")
def trial():
    metadata = visits()
    given = (metadata["arm"] == "treated") & (metadata["week"] > 0)
    return fitted(metadata, ("arm", "sex"), feature_effect=2.0 * given, cluster="cage")


def test_a_covariate_that_moves_one_rare_feature_passes_through_it(trial, tmp_path, open_report):
    analysis = analysis_of(trial, None, None, [], None, 0)
    assert set(analysis.features.effects.table["covariate"]) == {"week", "arm"}
    assert set(analysis.diversity.effects.table["covariate"]) == {"week", "arm", "sex"}
    write_summary(tmp_path, analysis, None)
    report = open_report(tmp_path).show_everything()
    for expected in (
        "It passes through single features, and no topic",
        "f12",
        "The 12 groups of cage were the independent units",
    ):
        assert expected in report.text("#section-1 > .findings")
    assert "Features\nDiversity and stability" in report.text("nav")
    assert "“placebo” for arm and “F” for sex" in report.text("blockquote")


def test_the_report_takes_its_reference_levels_from_the_contrasts(trial):
    contrasts = contrast_levels(trial, ["arm"], ["arm::treated"], 0)
    analysis = analysis_of(trial, None, contrasts, ["sex::M"], None, 0)
    references = analysis.diversity.effects.table.groupby("covariate")["reference"].first()
    assert references[["arm", "sex"]].tolist() == ["treated", "M"]
    with pytest.raises(InputError, match="compare 'arm' with 'treated'"):
        analysis_of(trial, None, contrasts, ["arm::placebo"], None, 0)


def test_an_interaction_gives_the_effect_within_each_level():
    metadata = visits()
    effect = 2.0 * ((metadata["arm"] == "treated") & (metadata["sex"] == "M"))
    text = abstract(fitted(metadata, ("arm", "sex"), effect, interactions=("arm::sex",)))
    assert "The association with arm differs with sex" in text
    for sex in "FM":
        assert f"for “treated in {sex}” than for “placebo in {sex}”" in text


def test_two_covariates_that_go_together_are_both_named():
    metadata = visits()
    metadata["site"] = metadata["arm"].mask(metadata["subject"] == "s0", "treated")
    text = abstract(fitted(metadata, ("arm", "site"))).partition("Hard to tell apart:")[2]
    assert "'arm'" in text
    assert "'site'" in text


@pytest.mark.parametrize("change_q_value", [0.01, 0.08])
def test_a_lasting_exposure_is_not_associated_by_its_test_of_change(change_q_value):
    metadata = visits(24, 6)
    onset = 1 + pd.factorize(metadata["subject"])[0] % 3
    is_exposed = (metadata["arm"] == "treated") & (metadata["week"] >= onset)
    metadata["drug"] = np.where(is_exposed, "yes", "no")
    model = fitted(metadata, ("drug",), 1.0 * is_exposed)
    analysis = analysis_of(model, None, None, [], None, 0)
    table = analysis.effects.table
    tests = ["p_value", "q_value", "change_q_value"]
    table.loc[table["covariate"] == "drug", tests] = 0.9, 0.9, change_q_value
    text = Markup(" ").join(findings(analysis, Names(model, None))[0]).striptags()
    assert "associated" not in text
    assert "A lasting switch in some subjects (drug)" in text
    if change_q_value < 0.05:
        assert "moved away from the rest (q = 0.01)" in text
    else:
        assert "drug (q = 0.9; as a change, q = 0.08)" in text


def test_a_shared_schedule_is_a_change_whose_episodes_are_marked(tmp_path, open_report):
    metadata = visits(10, 9)
    metadata["phase"] = np.array(["before", "during", "after"])[metadata["week"].astype(int) // 3]
    model = fitted(metadata, ("phase",), 2.0 * (metadata["phase"] == "during"))
    write_summary(tmp_path, analysis_of(model, None, None, [], None, 0), None)
    report = open_report(tmp_path)
    assert "phase: the community changed between these times" in report.text("#section-1")
    assert "associated" not in report.text("#section-1")
    notes = report.page.locator(".notes li").all_text_contents()
    assert sum(note.startswith("'phase' ") for note in notes) == 1
    methods = report.text("blockquote")
    assert "shared one schedule of phase" in methods
    assert methods.count("q2-lgtm") == methods.count("rearrangements") == 1
    assert "Response and recovery" in report.text("nav")
    assert "the start of “during” at 3 and “after” at 6" in report.text("#figure-curves-phase")
    labels = svg_texts(report.download("#figure-curves-phase"))
    assert labels.index("before") < labels.index("during") < labels.index("after")
    assert "during" in svg_texts(report.download("#figure-topics-over-time"))


def test_the_alignments_topics_take_the_names_of_those_that_they_resemble():
    made_up = topic_findings()
    topics = pd.DataFrame({"n_topics": 3, "feature": ["f1", "f9", "f0"], "loading": 0.6})
    selection = TopicSelection(pd.DataFrame({"n_topics": [3], "recommended": "yes"}), topics=topics)
    named = named_as_in(selection, made_up.model, Names(made_up.model, made_up.taxonomy))
    labels = named.topics["label"].fillna("none").tolist()
    assert labels == ["Topic 2: Blautia", "none", "Topic 1: Bacteroides"]
