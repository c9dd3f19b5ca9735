from dataclasses import replace

import pandas as pd
import pytest

from q2_lgtm.reports.topics.evaluation import write_evaluation
from q2_lgtm.results.scores import MODELS, ModelScores
from q2_lgtm.results.topic_model import TopicSettings
from q2_lgtm.study.simulate import SimulationSettings, simulate_study
from q2_lgtm.topics.evaluation.fold_scores import score_fold
from q2_lgtm.topics.evaluation.topic_quality import score_stability
from q2_lgtm.validation.paired_comparison import with_comparisons
from tests.browser import HOSTILE, svg_texts

SETTINGS = TopicSettings(n_topics=4)


@pytest.fixture(scope="module")
def study():
    return simulate_study(SimulationSettings(n_subjects=30, n_features=12)).study()


@pytest.fixture(scope="module")
def scores(study):
    tasks = ["imputation", "forecast", "new_subjects"]
    folds = [score_fold(study, SETTINGS, task, fold, 2) for task in tasks for fold in (1, 2)]
    return with_comparisons(ModelScores.joined(folds), MODELS)


def test_the_page_plots_a_chosen_subject_and_feature(scores, open_report, tmp_path):
    series = scores.series.replace({"subject": {"S02": HOSTILE}})
    taxonomy = pd.Series({"taxon_03": "k__Bacteria; g__Blautia"})
    write_evaluation(tmp_path, replace(scores, series=series, notes=(HOSTILE,)), taxonomy)
    report = open_report(tmp_path)
    assert HOSTILE in report.text()
    assert "taxonomy" not in report.text()
    assert "Linear interpolation" in svg_texts(report.download("#figure-folds-nll"))
    assert len(report.download("#table-scores").splitlines()) == len(scores.table) + 1

    report.choose("Subject", HOSTILE).choose("Feature", "Blautia").choose("Task", "Later visits")
    chosen = series.query("subject == @HOSTILE and feature == 'taxon_03'")
    n_forecasts = len(chosen.query("task == 'forecast' and method == 'personalised'"))
    bars = report.page.locator("#figure-series .role-mark.mark-rule line")
    assert 0 < bars.count() == n_forecasts < chosen["observed"].count()
    title = f"Blautia in subject {HOSTILE} · Later visits"
    assert title in svg_texts(report.download("#figure-series"))
    report.show_everything()


@pytest.mark.parametrize(
    ("lower", "upper", "verdict"),
    [
        (-0.3, -0.1, "beats every baseline"),
        (-0.1, 0.2, "is not clearly different from the best baseline"),
        (0.1, 0.3, "loses to the best baseline"),
    ],
)
def test_the_verdict_follows_the_hardest_baseline(scores, lower, upper, verdict, tmp_path):
    limits = ["difference", "lower", "upper"]
    comparisons = scores.comparisons.assign(difference=-1.0, lower=-2.0, upper=-0.5)
    is_hardest = comparisons["baseline"] == "subject_mean"
    comparisons.loc[is_hardest, limits] = [(lower + upper) / 2, lower, upper]
    write_evaluation(tmp_path, replace(scores, comparisons=comparisons))
    text = (tmp_path / "index.html").read_text("utf-8")
    assert f"Later visits: the personalised model {verdict}." in text
    assert "Against the best, the subject&#39;s mean," in text


def test_topic_measures_alone_make_a_page(study, open_report, tmp_path):
    write_evaluation(tmp_path, score_stability(study, TopicSettings(n_topics=1), ["lgtm"]))
    text = open_report(tmp_path).text()
    assert "Topics from different seeds lie" in text
    assert "Prediction error" not in text


def test_the_findings_say_when_the_taxonomy_matches_no_feature(scores, open_report, tmp_path):
    write_evaluation(tmp_path, scores, pd.Series({"ASV1": "g__Blautia"}))
    text = open_report(tmp_path).text("#section-1")
    assert "matches no feature of this report. Its IDs are like “ASV1”" in text
