from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from q2_lgtm.reports.topics.contrasts import write_contrasts
from q2_lgtm.reports.topics.panels import with_segments
from q2_lgtm.results.topics.findings import CovariateEffects
from tests.browser import HOSTILE, svg_texts
from tests.reports.made_up_topics import topic_findings


def page_text(findings, folder):
    return (findings.write(folder) / "index.html").read_text("utf-8")


def test_the_opening_tells_significant_from_top_ranked(tmp_path, open_report):
    text = open_report(topic_findings().write(tmp_path)).text(".findings")
    for expected in (
        "1 of 3 tested covariates is significantly associated with the community: delivery",
        "Topic 1 (Bacteroides) is up to 20 percentage points lower at month 0 to 4",
        "Topic 2 reaches the same share 2.1 months later (95% interval 1.2 to 3.0)",
        "The highest-ranked, dose, accounts for 15% of the modelled variation (q = 0.4)",
        "Could not be tested: site (too few subjects)",
        "Topic 1 (Bacteroides) falls from 53% to 13%",
    ):
        assert expected in text


@pytest.mark.parametrize(
    ("q_value", "expected"),
    [(0.3, "No covariate is significant"), (np.nan, "No covariate could be tested")],
)
def test_the_opening_says_when_nothing_is_significant(tmp_path, q_value, expected):
    findings = topic_findings()
    findings.effects = CovariateEffects(findings.effects.table.assign(q_value=q_value))
    text = page_text(findings, tmp_path)
    assert expected in text
    assert "percentage points lower" not in text


def test_methods_and_cautions_follow_the_fit(tmp_path):
    findings = topic_findings()
    text = page_text(findings, tmp_path)
    for expected in ("additive mixing", "random seed 7", "Training converged", "pointwise 95%"):
        assert expected in text
    assert "[2] Solin, Särkkä. Hilbert space methods" in text
    assert "Left out 2 features" in text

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
    report.choose("Covariate", "weaning (2.0%, not significant)")
    assert "months since weaning" in report.text(".option:visible [id^=figure-curves] .chart")
    assert dots.count() == 3 * findings.model.study.visits.frame["weaning"].count()
    report.page.locator("input[name=samples]:visible").uncheck()
    dots.first.wait_for(state="detached")
    assert "Bacteroides" in svg_texts(report.download("#figure-topic-composition"))
    effects = pd.read_csv(tmp_path / "covariate-effects.tsv", sep="\t")
    pd.testing.assert_frame_equal(effects, findings.effects.table)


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
    assert f"delivery{HOSTILE}" in report.text(".findings")
    assert f"dose{HOSTILE}" in report.text("blockquote")
    # A wide font leaves no room for the end of the name.
    assert f"dose{HOSTILE[:50]}" in " ".join(svg_texts(report.download("#figure-curves-3")))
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
    write_contrasts(tmp_path, findings.model, findings.contrasts, findings.taxonomy)
    report = open_report(tmp_path)
    assert "20 percentage points lower" in report.text(".findings")
    assert "−20.0 points" in report.text("#table-periods-1")

    empty = {part: getattr(findings.contrasts, part).head(0) for part in ("periods", "delays")}
    write_contrasts(tmp_path, findings.model, replace(findings.contrasts, **empty), None)
    assert "No topic differs clearly at any time for delivery" in open_report(tmp_path).text()


def test_dates_read_as_days(tmp_path):
    findings = topic_findings()
    study = findings.model.study
    dated = replace(study, visits=replace(study.visits, time_origin="2020-01-31"))
    findings.model = replace(findings.model, study=dated)
    text = page_text(findings, tmp_path)
    for expected in ("lower at day 0 to 4", "2.1 days later", "days since 2020-01-31"):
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
