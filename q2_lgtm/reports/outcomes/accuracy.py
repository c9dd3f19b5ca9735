"""The table of scores, and the ROC and calibration curves."""

import altair as alt
import pandas as pd

from q2_lgtm.reports.charts import GREY, colour_scale
from q2_lgtm.reports.outcomes.sentences import METRICS, method_names, with_interval
from q2_lgtm.reports.page import Block, Figure, Table
from q2_lgtm.reports.wording import percent
from q2_lgtm.results.outcomes.findings import Accuracy, main_metric
from q2_lgtm.results.outcomes.model import Outcome

_SIDE = 280


def accuracy_blocks(accuracy: Accuracy, outcome: Outcome) -> list[Block]:
    roc = [_roc(accuracy, outcome)] if outcome.levels else []
    return [_scores(accuracy, outcome), *roc, _calibration(accuracy, outcome)]


def _scores(accuracy: Accuracy, outcome: Outcome) -> Table:
    names, main = method_names(outcome), main_metric(outcome)
    scores = accuracy.scores
    shown = scores.pivot(index="method", columns="metric", values="value")
    shown = shown.loc[[m for m in names if m in shown.index], [m for m in METRICS if m in shown]]
    intervals = scores[scores["metric"] == main].set_index("method")
    shown[main] = intervals.apply(with_interval, axis=1, label="")
    shown = shown.rename(index=names, columns=METRICS).rename_axis("Predicted from")
    caption = (
        "R² is the share of the variance that is predicted, with its 95% interval. It is negative "
        f"for predictions worse than these subjects' mean. Errors are in units of {outcome.column}."
    )
    if outcome.levels:
        caption = (
            "The AUC, with its 95% interval, is the chance that one with a level is given a higher "
            "probability of it than one without"
            f"{', averaged over levels' if len(outcome.levels) > 2 else ''}. The Brier score is "
            "the probabilities' mean squared error: lower is better."
        )
    full = scores.assign(name=scores["method"].map(names))
    return Table("scores", shown, caption, formats={METRICS["accuracy"]: percent}, full=full)


def _roc(accuracy: Accuracy, outcome: Outcome) -> Figure:
    points, colour = _named(accuracy.roc, outcome)
    lines = (
        alt.Chart(points.assign(step=range(len(points))))
        .mark_line()
        .encode(
            x=alt.X("false_positive_rate:Q", title="False positive rate"),
            y=alt.Y("true_positive_rate:Q", title="True positive rate"),
            order="step:Q",
            color=colour,
        )
    )
    chart = _diagonal(0, 1, "false_positive_rate", "true_positive_rate") + lines
    caption = f"ROC curves for finding {_level(outcome)}. The diagonal is chance."
    return _square("roc", chart, caption, points, outcome)


def _calibration(accuracy: Accuracy, outcome: Outcome) -> Figure:
    points, colour = _named(accuracy.calibration, outcome)
    titles, (low, high) = ("Predicted probability", "Observed share"), (0, 1)
    caption = f"Calibration of the probability of {_level(outcome)}."
    if not outcome.levels:
        titles = (f"Predicted {outcome.column}", f"Observed {outcome.column}")
        values = points[["predicted", "observed"]].to_numpy()
        low, high, caption = values.min(), values.max(), "Calibration."
    lines = (
        alt.Chart(points)
        .mark_line(point=True)
        .encode(
            x=alt.X("predicted:Q", title=titles[0], scale=alt.Scale(zero=False)),
            y=alt.Y("observed:Q", title=titles[1], scale=alt.Scale(zero=False)),
            color=colour,
            tooltip=["method:N", "predicted:Q", "observed:Q", "n:Q"],
        )
    )
    caption += (
        f" Each point is the mean of about {points['n'].median():,.0f} similar predictions. On the "
        "diagonal, they can be taken at face value."
    )
    chart = _diagonal(low, high, "predicted", "observed") + lines
    return _square("calibration", chart, caption, points, outcome)


def _named(points: pd.DataFrame, outcome: Outcome) -> tuple[pd.DataFrame, alt.Color]:
    names = {m: name for m, name in method_names(outcome).items() if m in set(points["method"])}
    colour = alt.Color("method:N", title="Predicted from", scale=colour_scale(names.values()))
    return points.assign(method=points["method"].map(names)), colour


def _level(outcome: Outcome) -> str:
    is_binary = len(outcome.levels) == 2
    return f"{outcome.column} = {outcome.levels[1]}" if is_binary else "the chosen level"


def _diagonal(low: float, high: float, x: str, y: str) -> alt.Chart:
    ends = pd.DataFrame({x: [low, high], y: [low, high]})
    return alt.Chart(ends).mark_line(color=GREY, strokeDash=[4, 4]).encode(x=f"{x}:Q", y=f"{y}:Q")


def _square(
    name: str, chart: alt.LayerChart, caption: str, points: pd.DataFrame, outcome: Outcome
) -> Figure:
    choose = {"level": "Level"} if len(outcome.levels) > 2 else {}
    return Figure(name, chart.properties(width=_SIDE, height=_SIDE), caption, choose, points)
