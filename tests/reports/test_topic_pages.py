from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from markupsafe import Markup

from q2_lgtm.reports.topics.contrasts import write_contrasts
from q2_lgtm.reports.topics.findings import findings as in_words
from q2_lgtm.reports.topics.names import Names, _file_names
from q2_lgtm.reports.topics.panels import with_segments
from q2_lgtm.results.conventions import Test
from q2_lgtm.results.topics.findings import CovariateEffects
from tests.browser import HOSTILE, svg_texts
from tests.reports.made_up_topics import sizes, topic_findings


def page_text(findings, folder):
    return (findings.write(folder) / "index.html").read_text("utf-8")


def opening(findings):
    names = Names(findings.model, findings.taxonomy, findings.scheduled)
    return Markup(" ").join(in_words(findings.analysis, names)[0]).striptags()


def test_the_opening_tells_significant_from_top_ranked(tmp_path, open_report):
    text = open_report(topic_findings().write(tmp_path)).text("#section-1")
    for expected in (
        "The community is significantly associated with delivery (3 tested",
        "delivery explains 2.5% of the variation (q = 0.002)",
        "Topic 1 (a group that is 61% Bacteroides) is 12 points lower (7 to 17)",
        "Not significant: dose (q = 0.4) and weaning (q = 0.6)",
        "Could not be tested: site (too few subjects)",
        "Against the samples at month 0, Topic 1",
        "is 40 points lower (35 to 45) at month 3 to 6, but has returned over half of the way",
        "dose and weaning within subjects, less what time did; delivery between subjects",
        "Subjects were taken as independent",
    ):
        assert expected in text


def test_a_course_that_its_plain_means_do_not_bear_out_gives_them():
    findings = topic_findings()
    findings.topics.periods[["reference_mean", "mean"]] = 0.5, 0.12
    assert "plain means from" not in opening(findings)
    findings.topics.periods["mean"] = 0.3
    assert "at month 3 to 6 (plain means from 50% to 30%)" in opening(findings)


def test_a_topic_without_a_star_is_neither_named_nor_given_a_period(tmp_path):
    findings = topic_findings().set_effects(
        "covariate == 'delivery' and topic != 'all'", q_value=0.1
    )
    text = page_text(findings, tmp_path)
    assert "12 points lower" not in text
    assert "No single topic passes its own test" in text
    assert not list(tmp_path.glob("periods-*")) + list(tmp_path.glob("delays-*"))


def test_a_difference_that_comes_and_goes_is_given_for_its_period():
    findings = topic_findings()
    row = findings.topics.table.iloc[0].to_dict() | {"difference": -0.02}
    findings.topics = sizes([row])
    assert "its size is uncertain: it is 2.0 points lower (−3.0 to 7.0)" in opening(findings)
    findings.topics = sizes([row], [row | {"start": 3, "end": 6, "difference": -0.2}])
    assert "is 20 points lower (15 to 25) at month 3 to 6" in opening(findings)


@pytest.mark.parametrize(
    ("at_baseline", "change", "expected", "absent"),
    [
        (0.01, 0.5, "differed already at baseline (p = 0.01), with no evidence", "diverged"),
        (0.5, 0.01, "diverged after it (q = 0.01)", "already"),
        (0.01, 0.01, "regression to the mean", "diverged"),
        (0.5, 0.5, "Neither the difference at baseline", "diverged"),
    ],
)
def test_groups_started_apart_or_moved_apart(at_baseline, change, expected, absent):
    findings = topic_findings().set_effects(
        "covariate == 'delivery'", baseline_p_value=at_baseline, change_q_value=change
    )
    assert expected in opening(findings)
    assert absent not in opening(findings)


@pytest.mark.parametrize(
    ("test", "q_value", "is_only_a_change"),
    [
        (Test.PAIRED_SIGN_FLIP, 0.01, True),
        (Test.SCHEDULE_SHIFT, 0.3, True),
        (Test.SCHEDULE_SHIFT, 0.01, False),
    ],
)
def test_a_change_without_controls_is_not_called_an_association(test, q_value, is_only_a_change):
    findings = topic_findings().set_effects(
        "covariate == 'delivery'", test=test.value, q_value=q_value, change_q_value=0.01
    )
    assert ("changed between these times" in opening(findings)) == is_only_a_change
    assert ("associated with delivery" in opening(findings)) != is_only_a_change


def test_version_1_findings_give_no_size_and_no_taxa_that_were_not_tested(tmp_path):
    findings = topic_findings().set_effects("sobol > 0", variance_explained=np.nan)
    findings.contrasts = replace(findings.contrasts, features_are_tested=False)
    assert "delivery is significant (q = 0.002)" in opening(findings)
    text = page_text(findings, tmp_path)
    assert "figure-sobol-indices" in text
    assert "figure-variance-explained" not in text
    assert "contrast-features" not in text


def test_topics_of_one_genus_have_different_names():
    findings = topic_findings()
    genus = pd.Series("g__Bacteroides", findings.model.study.feature_ids)
    assert list(Names(findings.model, genus).titles.values()) == [
        f"Bacteroides (f{number})" for number in range(3)
    ]


def test_each_covariate_has_a_file_name_of_its_own():
    names = _file_names(["age", "Age", "../a/b", "%"])
    assert list(names.values()) == ["age.1", "Age.2", "a-b", "4"]


@pytest.mark.parametrize(
    ("q_value", "expected"),
    [(0.3, "No covariate is significant"), (np.nan, "No covariate could be tested")],
)
def test_the_opening_says_when_nothing_is_significant(tmp_path, q_value, expected):
    findings = topic_findings()
    findings.effects = CovariateEffects(findings.effects.table.assign(q_value=q_value))
    text = page_text(findings, tmp_path)
    assert expected in text
    assert "points lower" not in text


def test_methods_and_cautions_follow_the_fit(tmp_path):
    findings = topic_findings()
    text = page_text(findings, tmp_path)
    for expected in ("additive mixing", "random seed 7", "Training converged", "pointwise 95%"):
        assert expected in text
    assert "[2] Solin, Särkkä. Hilbert space methods" in text
    assert "Left out 2 features" in text
    assert "2,000 rearrangements" in text

    model = findings.model
    findings.model = replace(
        model,
        settings=replace(model.settings, mixing="average", kernel="matern32"),
        training=replace(model.training, converged=False),
    )
    findings.curves = replace(findings.curves, calibrated=False)
    text = page_text(findings, tmp_path)
    for expected in ("average mixing", "Matérn 3/2", "did not converge", "one standard deviation"):
        assert expected in text
    assert "pointwise 95%" not in text


def test_controls_and_downloads(tmp_path, open_report):
    findings = topic_findings()
    report = open_report(findings.write(tmp_path))
    dots = report.page.locator(".option:visible [id^=figure-curves] .role-mark.mark-symbol path")
    assert dots.count() == findings.model.shares.size
    report.choose("Covariate", "weaning (not significant)")
    assert "months since weaning" in report.text(".option:visible [id^=figure-curves] .chart")
    assert dots.count() == 3 * findings.model.study.visits.frame["weaning"].count()
    report.choose("Samples", "hidden")
    dots.first.wait_for(state="detached")
    for drawn_or_not in ("delivery (significant)", "dose (not significant)"):
        report.choose("Covariate", drawn_or_not)
        assert "Topic 1" in report.text(".option:visible [id^=figure-curves] .chart")
        assert dots.count() == 0
    assert "Bacteroides" in svg_texts(report.download("#figure-topic-composition"))
    effects = pd.read_csv(tmp_path / "covariate-effects.tsv", sep="\t")
    pd.testing.assert_frame_equal(effects[list(findings.effects.table)], findings.effects.table)
    period = pd.read_csv(tmp_path / "periods-delivery.tsv", sep="\t").iloc[0]
    assert period[["topic", "Topic name"]].tolist() == ["topic_1", "Topic 1: Bacteroides"]
    assert period[["difference", "Largest difference (percentage points)"]].tolist() == [-0.2, -20]


def test_sample_dots_can_be_joined_neither_by_order_nor_by_value(tmp_path, open_report):
    report = open_report(topic_findings().write(tmp_path))
    figures = report.page.locator("[id^=figure-curves] script").evaluate_all(
        "all => all.map(s => chosenRows(Object.values(readJson(s).datasets)[0], new Map()))"
    )
    assert len(figures) == 5
    for rows in figures:
        for _, dots in pd.DataFrame(rows).query("is_sample").groupby(["topic", "level"]):
            points = dots[["position", "share"]].to_numpy().tolist()
            assert points == sorted(points)
            assert min(dots[axis].value_counts().min() for axis in ("position", "share")) >= 3


def test_users_text_stays_text_in_every_figure(tmp_path, open_report):
    report = open_report(topic_findings(suffix=HOSTILE).write(tmp_path)).show_everything()
    assert f"delivery{HOSTILE}" in report.text("#section-1")
    assert f"dose{HOSTILE}" in report.text("blockquote")
    # A wide font leaves no room for the end of the name.
    assert f"dose{HOSTILE[:50]}" in " ".join(svg_texts(report.download("[id^=figure-curves-dose]")))
    assert report.page.locator("img").count() == 0
    figures = report.page.locator("figure.vega")
    assert figures.count() == figures.locator("svg").count() >= 10


def test_a_large_study_makes_a_small_page(tmp_path):
    findings = topic_findings(n_subjects=4000, n_topics=20, n_sites=200, n_features=20_000)
    text = page_text(findings, tmp_path)
    assert len(text) < 2e6
    assert "Of 200 levels" in text
    assert "(500 of 20,000)" in text


def test_the_page_of_contrasts(tmp_path, open_report):
    findings = topic_findings()
    write_contrasts(tmp_path, findings.model, findings.contrasts, (), findings.taxonomy)
    report = open_report(tmp_path)
    for expected in (
        "Topic 1 (a group that is 61% Bacteroides) is modelled as up to 20 points lower (10 to 30)",
        "over the study, Bacteroides is 4.0 points lower (2.0 to 6.0)",
        "Topic 2 (a group that is 61% Blautia) changes steadily over time, and does so 2.1 months "
        "later in “caesarean” than in “vaginal” (95% interval 1.2 to 3.0)",
    ):
        assert expected in report.text(".findings")
    assert "The reference level was “vaginal” for delivery" in report.text("blockquote")
    assert "−20.0 points" in report.text("#table-periods-delivery")

    parts = ("periods", "features", "delays")
    empty = {part: getattr(findings.contrasts, part).head(0) for part in parts}
    write_contrasts(tmp_path, findings.model, replace(findings.contrasts, **empty), (), None)
    assert (
        "Nothing both passes its test and differs clearly for delivery"
        in open_report(tmp_path).text()
    )


def test_dates_read_as_days(tmp_path):
    findings = topic_findings()
    study = findings.model.study
    dated = replace(study, visits=replace(study.visits, time_origin="2020-01-31"))
    findings.model = replace(findings.model, study=dated)
    text = page_text(findings, tmp_path)
    for expected in ("at day 3 to 6", "2.1 days later", "days since 2020-01-31"):
        assert expected in text


def test_curves_break_only_where_the_study_has_times_that_the_level_lacks():
    rows = pd.DataFrame({"level": "a", "topic": "topic_1", "position": [0, 1, 10, 11, 40]})
    assert with_segments(rows, np.array([*range(12), 40]))["segment"].tolist() == [0, 0, 1, 1, 1]


def test_the_only_ids_in_the_page_are_those_that_its_table_of_subjects_shows(tmp_path, open_report):
    findings = topic_findings(suffix="-q7", n_features=10)  # no feature ends like subject 19
    report = open_report(findings.write(tmp_path)).show_everything()
    shown = report.page.locator("#table-subject-effects td:first-child").all_inner_texts()
    assert sorted(shown) == sorted(findings.model.study.visits.subject_ids)

    effects = findings.curves.subject_effects.reset_index(drop=True)
    findings.curves = replace(findings.curves, subject_effects=effects)
    findings.write(tmp_path)
    assert not [path for path in tmp_path.iterdir() if "19-q7" in path.read_text("utf-8")]
