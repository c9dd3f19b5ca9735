"""How well forecasts and predicted phenotypes hold on held-out subjects."""

from pathlib import Path

import altair as alt
import pandas as pd

from q2_lgtm.reports.charts import BLUE, GREY, INK
from q2_lgtm.reports.page import Block, Figure, Findings, Notes, Section, Table, rich, write_page
from q2_lgtm.reports.wording import percent
from q2_lgtm.results.scores import ModelScores

_NETWORKS = ("network", "credible edges")
_BASELINE = "persistence"


def write_scores(folder: Path, scores: ModelScores) -> None:
    subtitle = f"{scores.table['fold'].nunique()} folds, with features chosen inside each"
    sections = [
        *score_sections(scores, scores.notes),
        Section("Data", [Notes(scores.notes), all_scores(scores)]),
    ]
    write_page(folder, "A network on held-out subjects", subtitle, sections)


def score_sections(scores: ModelScores, shown_notes: tuple[str, ...]) -> list[Section]:
    tasks, sections = set(scores.table["task"]), []
    if notes := [note for note in scores.notes if note not in shown_notes]:
        sections.append(Section("Held-out subjects", [Notes(notes)]))
    if "forecast" in tasks:
        sections.append(Section("Forecasts", _forecasts(scores)))
    if "phenotype" in tasks:
        sections.append(Section("Phenotype", phenotype_blocks(scores, "network", "The network")))
    return sections


def all_scores(scores: ModelScores) -> Table:
    return Table("scores", scores.table, "Every score. n counts transitions or subjects.")


def phenotype_blocks(scores: ModelScores, method: str, name: str) -> list[Block]:
    """The finding is about `method`, which it calls `name`."""
    folds = scores.table[scores.table["task"] == "phenotype"]
    overall = _overall(folds, ["method"]).sort_index(key=lambda m: m == "majority", kind="stable")
    accuracy, majority = overall.loc[[method, "majority"], "accuracy"]
    gain = scores.comparisons.query("task == 'phenotype' and method == @method").iloc[0]
    n, margin = gain["n_subjects"], gain["upper"] - gain["difference"]
    verdict = "better than" if gain["lower"] > 0 else "no clear gain on"
    finding = rich(
        "{} classifies <b>{}</b> of {} held-out subjects correctly. That is {} the <b>{}</b> of "
        "always guessing the commonest group (give or take {} points).",
        *(name, percent(accuracy), f"{n:,.0f}", verdict, percent(majority), f"{100 * margin:.0f}"),
    )
    y = alt.Y("method:N", title=None, sort=overall.index.tolist())
    x = alt.X("value:Q", title="Accuracy", axis={"format": "%"}, scale={"domain": [0, 1]})
    means = overall["accuracy"].rename("value").reset_index()
    points = folds.loc[folds["metric"] == "accuracy", ["method", "fold", "value"]]
    chart = alt.layer(
        _bars(means.assign(is_model=means["method"] != "majority")).encode(x=x, y=y),
        alt.Chart(points).mark_point(color=INK).encode(x=x, y=y, tooltip=["fold:Q", "value:Q"]),
    ).properties(height=alt.Step(26))
    shown = overall.rename_axis("Method").rename(columns={"accuracy": "Accuracy", "auc": "AUC"})
    return [
        Findings([finding]),
        Figure(
            "accuracy", chart, "Bars are over all subjects, and rings are folds.", values=points
        ),
        Table(
            "phenotype-scores",
            shown,
            "Every subject is predicted once, from however many samples it has, by a model "
            "that saw none of them. AUC is for one group against the rest; 0.5 is chance.",
            formats={"Accuracy": percent},
        ),
    ]


def _forecasts(scores: ModelScores) -> list[Block]:
    overall = _overall(scores.table[scores.table["task"] == "forecast"], ["layer", "method"])
    errors = overall["mse"].unstack(sort=False)
    relative = errors.div(errors[_BASELINE], axis=0).stack().rename("value").reset_index()
    chart = (
        _bars(relative.assign(is_model=relative["method"].isin(_NETWORKS)))
        .encode(
            x=alt.X("value:Q", title="Squared error, against persistence", axis={"format": "%"}),
            y=alt.Y("method:N", title=None, sort=errors.columns.tolist()),
        )
        .properties(width=250, height=alt.Step(24))
        .facet(column=alt.Column("layer:N", title=None, sort=errors.index.tolist()))
    )
    headings = {"layer": "Layer", "method": "Method", "mse": "Squared error"}
    shown = overall.reset_index().rename(columns=headings | {"coverage": "In the 90% interval"})
    return [
        Findings([_forecast_finding(scores, layer, row) for layer, row in errors.iterrows()]),
        Figure(
            "forecasts",
            chart,
            "Each visit of a held-out subject is forecast from its earlier ones; short is good. "
            "Persistence repeats the last sample. Self-edges use each feature's trend, level and "
            "own past, so only a gain on those is due to other edges.",
            values=relative,
        ),
        Table(
            "forecast-scores",
            shown,
            "Mean squared errors of log-ratios, or of logs for metabolites.",
            formats={"In the 90% interval": percent},
            full=scores.table,
        ),
    ]


def _forecast_finding(scores: ModelScores, layer: str, errors: pd.Series) -> str:
    """A difference counts if its interval over subjects leaves out zero."""
    rows = scores.comparisons.query("layer == @layer and metric == 'mse' and method == 'network'")

    def against(method: str) -> str:
        row = rows.set_index("baseline").loc[method]
        if not (row["lower"] > 0 or row["upper"] < 0):
            return "not clearly different from"
        change = -row["difference"] / errors[method]
        return rich("<b>{} {}</b> than", percent(abs(change)), "lower" if change > 0 else "higher")

    return rich(
        "For {}, the network's error is {} that of persistence, {} that of the subject's mean, and "
        "{} that of self-edges alone.",
        layer,
        *map(against, (_BASELINE, "subject's mean", "self-edges")),
    )


def _overall(folds: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """A column per metric: its mean over folds, each by its size."""
    grouped = folds.assign(total=folds["value"] * folds["n"]).groupby([*keys, "metric"], sort=False)
    sums = grouped[["total", "n"]].sum()
    means = (sums["total"] / sums["n"]).unstack().rename_axis(columns=None)
    return means.loc[sums.index.droplevel("metric").unique()]


def _bars(values: pd.DataFrame) -> alt.Chart:
    colour = alt.Color(
        "is_model:N", scale={"domain": [True, False], "range": [BLUE, GREY]}, legend=None
    )
    tooltip = ["method:N", alt.Tooltip("value:Q", format=".1%")]
    return alt.Chart(values).mark_bar(opacity=0.8).encode(color=colour, tooltip=tooltip)
