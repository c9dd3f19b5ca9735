"""How much each covariate matters, and whether that is more than chance."""

from textwrap import fill

import altair as alt
import numpy as np
import pandas as pd

from q2_lgtm.reports.charts import BLUE, FAINT, GREY, INK
from q2_lgtm.reports.page import Details, Figure, Section, Table
from q2_lgtm.reports.topics.names import Names
from q2_lgtm.reports.wording import chance, percent
from q2_lgtm.results.conventions import ALL, COVERAGE, FALSE_DISCOVERY_RATE
from q2_lgtm.results.topics.findings import CovariateEffects

SIGNIFICANT, NOT_SIGNIFICANT, UNTESTED = "significant", "not significant", "not tested"


def ranked(effects: CovariateEffects) -> pd.DataFrame:
    """The aggregate of each covariate with its `verdict`, the largest first."""
    rows = effects.table[effects.table["topic"] == ALL]
    rows = rows.sort_values("sobol", ascending=False, kind="stable")
    verdicts = np.select(
        [rows["covariate"].isin(effects.significant), rows["q_value"].notna()],
        [SIGNIFICANT, NOT_SIGNIFICANT],
        UNTESTED,
    )
    rows = rows.assign(verdict=verdicts, reason=rows["test"].str.removeprefix("none: "))
    return rows.set_index("covariate", drop=False).rename_axis(None)


_INTERVALS = (
    f" Lines are {COVERAGE:.0%} intervals. An index can't be negative, so an interval above zero "
    "is no evidence of an effect."
)


def importance_section(effects: CovariateEffects, names: Names) -> Section:
    overall = ranked(effects)
    y = alt.Y("covariate:N", scale={"domain": overall.index.tolist()}, title=None)
    chart = alt.hconcat(_heatmap(effects, overall, names, y), _totals(overall, y), spacing=18)
    return Section(
        "What matters",
        [
            "A Sobol' index is the part of the modelled variation in topic shares that depends on "
            "a covariate. It measures size; the q-value says whether chance could explain it. "
            "Covariates that act together are each credited, so indices can add up to over 100%.",
            Figure(
                "sobol-indices",
                chart.resolve_scale(color="independent"),
                "Left: variance-weighted Sobol' indices, scaled so that each row adds up to its "
                f"total; * marks q ≤ {FALSE_DISCOVERY_RATE} for that topic. Right: the total over "
                f"all topics.{_INTERVALS if overall['sobol_lower'].notna().any() else ''}",
            ),
            Details("The tests", [_tests(effects, overall)]),
        ],
    )


def _heatmap(
    effects: CovariateEffects, overall: pd.DataFrame, names: Names, y: alt.Y
) -> alt.LayerChart:
    rows = effects.table[effects.table["topic"] != ALL]
    headings, axis = _topic_headings(names)
    row_sums = rows.groupby("covariate")["weighted_sobol"].transform("sum")
    parts = (rows["weighted_sobol"] / row_sums).fillna(0) * rows["covariate"].map(overall["sobol"])
    stars = np.where(rows["q_value"] <= FALSE_DISCOVERY_RATE, "*", "")
    cells = rows[["covariate", "sobol"]].assign(
        topic=rows["topic"].map(headings),
        part=parts,
        label=parts.map(percent) + stars,
        q=rows["q_value"].map(chance, na_action="ignore").fillna(UNTESTED),
        is_dark=parts > 0.4 * parts.max(),
    )
    base = alt.Chart(cells).encode(
        x=alt.X("topic:N", scale={"domain": list(headings.values())}, axis=axis),
        y=y.axis(ticks=False, domain=False, labelPadding=6, labelFontSize=12, labelLimit=170),
        tooltip=[
            "covariate:N",
            "topic:N",
            alt.Tooltip("part:Q", title="Part of all variation", format=".2%"),
            alt.Tooltip("sobol:Q", title="Part of this topic's variation", format=".1%"),
            "q:N",
        ],
    )
    shades = alt.Scale(type="sqrt", scheme={"name": "blues", "extent": [-0.2, 1]}, zero=True)
    legend = alt.Legend(
        title="Part of all variation",
        orient="bottom",
        format="%",
        gradientLength=260,
        labelSeparation=6,
        labelOverlap="greedy",
    )
    tiles = base.mark_rect(stroke="white").encode(
        color=alt.Color("part:Q", scale=shades, legend=legend)
    )
    ink = alt.condition("datum.is_dark", alt.value("white"), alt.value(INK))
    text = base.mark_text().encode(text="label:N", color=ink)
    step = np.clip(680 // len(headings), 40, 90)
    return (tiles + text).properties(width=alt.Step(int(step)), height=alt.Step(24))


def _topic_headings(names: Names) -> tuple[dict[str, str], alt.Axis]:
    """On several lines where the columns are wide enough, and slanted where they are not."""
    common = {"orient": "top", "title": None, "domain": False, "ticks": False}
    if len(names.long) > 8:
        return names.long, alt.Axis(labelAngle=-50, labelAlign="left", labelPadding=6, **common)
    headings = {
        topic: f"{names.short[topic]}\n" + fill(label.split(": ", 1)[1], 16, max_lines=4)
        for topic, label in names.long.items()
    }
    n_lines = 1 + max(heading.count("\n") for heading in headings.values())
    lines = "split(datum.label, '\\n')"
    return headings, alt.Axis(
        labelExpr=lines, labelAngle=0, labelBaseline="top", labelPadding=13 * n_lines + 2, **common
    )


def _totals(overall: pd.DataFrame, y: alt.Y) -> alt.LayerChart:
    q_values = [", not tested" if np.isnan(q) else f", q = {chance(q)}" for q in overall["q_value"]]
    rows = overall[["covariate", "sobol", "sobol_lower", "sobol_upper", "verdict"]].assign(
        end=overall[["sobol", "sobol_upper"]].max(axis=1),
        label=overall["sobol"].map(percent) + q_values,
    )
    base = alt.Chart(rows).encode(y=y.axis(None))
    colours = alt.Color(
        "verdict:N",
        scale={"domain": [SIGNIFICANT, NOT_SIGNIFICANT, UNTESTED], "range": [BLUE, FAINT, "white"]},
        legend=alt.Legend(title=None, orient="bottom"),
    )
    x = alt.X("sobol:Q", title="Total over all topics", axis={"format": "%", "tickCount": 4})
    weight = alt.expr(f"datum.verdict == '{SIGNIFICANT}' ? 'bold' : 'normal'")
    return alt.layer(
        base.mark_bar(height=15, stroke=GREY, strokeWidth=0.6).encode(x=x, color=colours),
        base.mark_rule(color=INK).encode(x="sobol_lower:Q", x2="sobol_upper:Q"),
        base.mark_text(align="left", dx=4, fontWeight=weight).encode(x="end:Q", text="label:N"),
    ).properties(width=220, height=alt.Step(24))


def _tests(effects: CovariateEffects, overall: pd.DataFrame) -> Table:
    lower, upper = (overall[f"sobol_{end}"].dropna().map(percent) for end in ("lower", "upper"))
    shown = pd.DataFrame(
        {
            "Covariate": overall["covariate"],
            "Sobol' index": overall["sobol"],
            f"{COVERAGE:.0%} interval": lower.astype(str) + " to " + upper.astype(str),
            "p": overall["p_value"],
            "q": overall["q_value"],
            "Verdict": overall["verdict"],
            "Test": overall["test"],
        },
        index=overall.index,
    )
    return Table(
        "covariate-effects",
        shown,
        "Each covariate over all topics, given the other covariates. The q-value allows for the "
        "number of covariates tested. The download has a row for each topic too.",
        formats={"Sobol' index": percent, "p": chance, "q": chance},
        full=effects.table,
    )
