"""The page of `evaluate`: does the model predict this study better than simple rules do?"""

from pathlib import Path

import altair as alt
import pandas as pd

from q2_lgtm.reports.charts import BLUE, GREY, INK, RED
from q2_lgtm.reports.page import (
    Block,
    Choice,
    Details,
    Figure,
    Findings,
    Notes,
    Section,
    Table,
    rich,
    write_page,
)
from q2_lgtm.reports.taxa import feature_names, taxonomy_notes
from q2_lgtm.reports.topics.evaluation_findings import METHODS, TASKS, evaluation_findings, pooled
from q2_lgtm.reports.wording import percent
from q2_lgtm.results.scores import CHECKED_LEVEL, MODELS, ModelScores
from q2_lgtm.study.errors import counted

ERRORS = {"nll": "NLL", "bray_curtis": "Bray-Curtis", "mse": "MSE"}
COVERAGES = {"topic_coverage": "Topic shares", "feature_coverage": "Abundant features"}
TOPIC_MEASURES = {
    "nll": "Held-out NLL",
    "mean_jensen_shannon": "Mean JSD",
    "least_jensen_shannon": "Least JSD",
    "mean_bray_curtis": "Mean Bray-Curtis",
    "least_bray_curtis": "Least Bray-Curtis",
    "topic_distance": "Distance between seeds",
}


def write_evaluation(folder: Path, scores: ModelScores, taxonomy: pd.Series | None = None) -> None:
    is_prediction = scores.table["task"].isin(list(TASKS))
    predictions, topics = scores.table[is_prediction], scores.table[~is_prediction]
    notes = [*taxonomy_notes(scores.series.get("feature", ()), taxonomy), *scores.notes]
    sections = [Section("Findings", [Findings(evaluation_findings(scores)), Notes(notes)])]
    if len(predictions):
        sections += [
            Section("Prediction error", _errors(predictions, scores.comparisons)),
            Section("Observed and predicted", _series(scores.series, taxonomy)),
            Section("Intervals", _intervals(predictions)),
        ]
    if len(topics):
        sections.append(Section("Topics", _topics(topics)))
    sections.append(Section("How it was scored", _METHODS_TEXT))
    subtitle = "The topic model on samples that it had not seen"
    if len(predictions):
        n_subjects, n_folds = scores.subjects["subject"].nunique(), predictions["fold"].nunique()
        subtitle += f", from {counted(n_subjects, 'subject')} in {n_folds} folds"
    write_page(folder, "Evaluation", subtitle, sections)


def _named(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(task=table["task"].map(TASKS), method=table["method"].map(METHODS))


def _wide(table: pd.DataFrame, rows: list[str], metrics: dict[str, str]) -> pd.DataFrame:
    means = _named(pooled(table[table["metric"].isin(list(metrics))]))
    wide = means.pivot_table("value", rows, "metric", sort=False)
    wide = wide[[metric for metric in metrics if metric in wide]].rename(columns=metrics)
    return wide.reset_index().rename(columns={name: name.capitalize() for name in rows})


def _errors(table: pd.DataFrame, comparisons: pd.DataFrame) -> list[Block]:
    figures = {
        label: [
            Figure(
                f"folds-{metric}",
                _folds_chart(table[table["metric"] == metric], label),
                f"{label} of each method; lower is better. A dot is a fold, and the bar marks the "
                "mean over all held-out samples. Each task has its own scale.",
            )
        ]
        for metric, label in ERRORS.items()
    }
    shown = comparisons.query("method == 'personalised' and difference != 0")
    paired = _named(shown).assign(baseline=shown["baseline"].map(METHODS))
    paired = paired.drop(columns="n_units", errors="ignore")  # version 1 scores lack it
    paired.columns = [
        "Task",
        "Method",
        "Against",
        "Difference",
        "95% from",
        "95% to",
        "Subjects",
        "Better",
    ]
    tables = [
        Table(
            "scores",
            _wide(table, ["task", "method"], ERRORS),
            "Means over the held-out samples. A new subject has no samples of its own, so both "
            "models agree on it, and the other baselines would equal the mean. The download has "
            "every fold.",
            formats={
                "NLL": "{:.3f}".format,
                "Bray-Curtis": "{:.3f}".format,
                "MSE": "{:.2e}".format,
            },
            full=table,
        ),
        Table(
            "comparisons",
            paired.drop(columns="Method"),
            "The personalised model's NLL less each other method's, with a 95% interval over "
            "subjects, and the number of subjects that it predicted better.",
            formats=dict.fromkeys(
                ["Difference", "95% from", "95% to"], lambda x: f"{x:.3f}".replace("-", "−")
            ),
            full=comparisons,
        ),
    ]
    return [Choice("Measure", figures), Details("Scores and differences, as tables", tables)]


def _folds_chart(table: pd.DataFrame, label: str) -> alt.TopLevelMixin:
    order = [name for method, name in METHODS.items() if method in set(table["method"])]
    panels: list[alt.LayerChart] = []
    for task, folds in table.groupby("task", sort=False):
        axis = None if panels else alt.Axis(title=None, ticks=False, domain=False)
        position = {
            "x": alt.X("value:Q", title=label, scale=alt.Scale(zero=False, padding=10)),
            "y": alt.Y("method:N", scale=alt.Scale(domain=order), axis=axis),
        }
        colours = folds["method"].map({"personalised": BLUE, "covariates": RED}).fillna(GREY)
        dots = alt.Chart(_named(folds).assign(colour=colours)).mark_circle(size=55, opacity=0.7)
        means = alt.Chart(_named(pooled(folds))).mark_tick(color=INK, thickness=2, size=18)
        colour = alt.Color("colour:N", scale=None)
        panel = dots.encode(**position, color=colour, tooltip=["fold:O", "value:Q"])
        panel += means.encode(**position)
        panels.append(panel.properties(title=TASKS[task], width=255, height=30 * len(order)))
    return alt.hconcat(*panels)


def _series(series: pd.DataFrame, taxonomy: pd.Series | None) -> list[Block]:
    names = feature_names(series["feature"], taxonomy)
    series = series.assign(feature=series["feature"].map(names)).sort_values(
        "subject", kind="stable"
    )
    observed = series[series["method"] == "observed"][["subject", "feature", "time", "observed"]]
    predicted = _named(series[series["method"] != "observed"]).drop(
        columns=["observed", "state_column"]
    )
    x = alt.X("time:Q", title=series["state_column"].dropna().iloc[0], scale=alt.Scale(zero=False))
    y_axis = {"title": "Relative abundance", "axis": alt.Axis(format="~%")}
    domain = [METHODS[method] for method in MODELS] + ["Observed"]
    colour = alt.Color(
        "method:N", title=None, scale=alt.Scale(domain=domain, range=[BLUE, RED, INK])
    )
    personal = predicted[predicted["method"] == domain[0]].drop(columns=["predicted", "method"])
    chart = alt.layer(
        alt.Chart(personal)
        .mark_rule(color=BLUE, opacity=0.2, strokeWidth=7)
        .encode(x, alt.Y("lower:Q", **y_axis), y2="upper:Q"),
        alt.Chart(predicted.drop(columns=["lower", "upper"]))
        .mark_line(point=alt.OverlayMarkDef(size=18))
        .encode(x, alt.Y("predicted:Q", **y_axis), colour),
        alt.Chart(observed.assign(method="Observed"))
        .mark_circle(size=55, opacity=1)
        .encode(x, alt.Y("observed:Q", **y_axis), colour),
    )
    # A downloaded figure has no menus, so it says itself what it shows.
    chosen = predicted[["subject", "feature", "task"]].drop_duplicates()
    label = chosen["feature"] + " in subject " + chosen["subject"] + " · " + chosen["task"]
    title = alt.Chart(chosen.assign(label=label)).mark_text(
        align="left", fontWeight="bold", size=13
    )
    title = title.encode(x=alt.value(0), y=alt.value(-12), text="label:N")
    chart = (chart + title).properties(width=720, height=300)
    caption = (
        "Each prediction comes from the fold that held its sample out, so neighbours may come from "
        f"different fits. Bars are the personalised model's {percent(CHECKED_LEVEL)} intervals. "
        "The menus hold the most abundant features, and the subjects with the most samples."
    )
    menus = {"subject": "Subject", "feature": "Feature", "task": "Task"}
    return [Figure("series", chart, caption, choose=menus)]


def _intervals(table: pd.DataFrame) -> list[Block]:
    caption = (
        f"The share of held-out values inside their {percent(CHECKED_LEVEL)} intervals. Features "
        "are often absent, and a zero is inside every interval that starts at zero, so theirs "
        "can cover more than was asked."
    )
    formats = dict.fromkeys(COVERAGES.values(), percent)
    return [Table("coverage", _wide(table, ["task", "method"], COVERAGES), caption, formats)]


def _topics(table: pd.DataFrame) -> list[Block]:
    caption = (
        "Held-out NLL is that of samples rebuilt from the fixed topics with their best shares; "
        "lower is better. Jensen-Shannon divergence (JSD) and Bray-Curtis compare pairs of topics, "
        "from 0 (alike) to 1 (distinct). The distance between seeds is 0 where fits agree."
    )
    measures = _wide(table.assign(task="topics"), ["method"], TOPIC_MEASURES)
    formats = dict.fromkeys(TOPIC_MEASURES.values(), "{:.3f}".format)
    return [Table("topics", measures, caption, formats, full=table)]


_METHODS_TEXT: list[Block] = [
    rich(
        "The whole model was refitted for each fold, without that fold's samples. <b>Missed "
        "visits</b> (imputation) holds out visits, with all of a subject's samples at one time "
        "together. <b>Later visits</b> (forecast) holds out the later half of the study for some "
        "subjects. <b>New subjects</b> holds out whole subjects, so there is nothing to "
        "personalise from. The covariates of held-out samples are taken as known."
    ),
    "NLL is the cross-entropy of the observed proportions under the predicted ones, in nats. MSE "
    "is the squared error, averaged over features. Both are least for the true mean profile. "
    "Bray-Curtis is not: it favours methods that predict zero for features that are often absent.",
    "Each baseline built on a subject's own samples is moved towards the study's mean, as far as "
    "suits the training samples, so that a zero doesn't sink it. The intervals of differences "
    "allow for which subjects were enrolled, but not for the training samples that folds share.",
]
