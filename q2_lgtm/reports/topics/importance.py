"""How much each covariate matters, and whether that is more than chance."""

from dataclasses import dataclass
from textwrap import fill

import altair as alt
import numpy as np
import pandas as pd

from q2_lgtm.reports.charts import BLUE, FAINT, GREY, INK
from q2_lgtm.reports.page import Block, Details, Figure, Section, Table
from q2_lgtm.reports.topics.names import Names
from q2_lgtm.reports.topics.sizes import evidence
from q2_lgtm.reports.wording import chance, percent
from q2_lgtm.results.conventions import ALL, COVERAGE, FALSE_DISCOVERY_RATE, NO_TEST
from q2_lgtm.results.topics.findings import CovariateEffects

SIGNIFICANT, NOT_SIGNIFICANT, UNTESTED = "significant", "not significant", "not tested"


@dataclass(frozen=True)
class _Measure:
    """One way to say how large a covariate's part is."""

    column: str
    of_topic: str  # the titles of a cell and of a bar
    in_total: str


_OBSERVED = _Measure("variance_explained", "Part of the topic's variation", "Whole community")
_MODELLED = _Measure("sobol", "Part of all modelled variation", "Total over all topics")
_STARS = f"* marks a topic that passes its own test (q ≤ {FALSE_DISCOVERY_RATE})."


def _least_q_values(rows: pd.DataFrame) -> pd.Series:
    """A row passes as a difference or as a change."""
    return rows[["q_value", "change_q_value"]].min(axis=1)


def ranked(effects: CovariateEffects) -> pd.DataFrame:
    """The aggregate of each covariate with its `verdict`, the largest first."""
    rows = effects.table[effects.table["topic"] == ALL]
    rows = rows.sort_values(["variance_explained", "sobol"], ascending=False)
    least = _least_q_values(rows)
    rows = rows.assign(
        verdict=np.select(
            [least <= FALSE_DISCOVERY_RATE, least.notna()], [SIGNIFICANT, NOT_SIGNIFICANT], UNTESTED
        ),
        least_q_value=least,
        reason=rows["test"].str.removeprefix(NO_TEST),
    )
    return rows.set_index("covariate", drop=False).rename_axis(None)


def passed(effects: CovariateEffects) -> pd.DataFrame:
    """Each `covariate` and `topic` that the heatmap stars."""
    rows = effects.table[effects.table["topic"] != ALL]
    return rows.loc[_least_q_values(rows) <= FALSE_DISCOVERY_RATE, ["covariate", "topic"]]


def passed_topics(effects: CovariateEffects, covariate: str) -> pd.Index:
    rows = passed(effects)
    return pd.Index(rows.loc[rows["covariate"] == covariate, "topic"])


def importance_section(effects: CovariateEffects, names: Names) -> Section:
    overall = ranked(effects)
    modelled = _sobol_blocks(effects, overall, names)
    tests = Details("The tests", [_tests(effects, overall, names)])
    if overall["variance_explained"].isna().all():  # as in version 1
        return Section("What matters", [*modelled, tests])
    figure = Figure(
        "variance-explained",
        _chart(effects, overall, effects.table["variance_explained"], _OBSERVED, names),
        "The part of the observed variation that each covariate explains, given the others and "
        "less what chance explains. Left: of each topic's share. Right: of the whole community, as "
        f"in a PERMANOVA on Hellinger distances. {_STARS}",
    )
    return Section("What matters", [figure, tests, Details("Sobol' indices", modelled)])


def _sobol_blocks(effects: CovariateEffects, overall: pd.DataFrame, names: Names) -> list[Block]:
    rows = effects.table[effects.table["topic"] != ALL]
    row_sums = rows.groupby("covariate")["weighted_sobol"].transform("sum")
    parts = (rows["weighted_sobol"] / row_sums).fillna(0) * rows["covariate"].map(overall["sobol"])
    indexed = overall.dropna(subset="sobol").sort_values("sobol", ascending=False, kind="stable")
    caption = (
        "Left: variance-weighted Sobol' indices, scaled so that each row adds up to its total. "
        f"{_STARS} Right: the total over all topics."
    )
    if overall["sobol_lower"].notna().any():
        caption += (
            f" Lines are {COVERAGE:.0%} intervals. An index can't be negative, so an interval "
            "above zero is no evidence of an effect."
        )
    return [
        "A Sobol' index is the part of the modelled variation in topic shares that depends on a "
        "covariate. The model leaves out noise, so it is larger than a part of the observed "
        "variation. Covariates that act together are each credited, so indices can add up to over "
        "100%.",
        Figure("sobol-indices", _chart(effects, indexed, parts, _MODELLED, names), caption),
    ]


def _chart(
    effects: CovariateEffects,
    overall: pd.DataFrame,
    parts: pd.Series,
    measure: _Measure,
    names: Names,
) -> alt.HConcatChart:
    """`parts` has a value for each topic's row in `effects`."""
    rows = effects.table.assign(part=parts)
    rows = rows[(rows["topic"] != ALL) & rows["covariate"].isin(overall.index)]
    y = alt.Y("covariate:N", scale={"domain": overall.index.tolist()}, title=None)
    panels = _heatmap(rows, measure, names, y), _totals(overall, measure, y)
    return alt.hconcat(*panels, spacing=18, resolve={"scale": {"color": "independent"}})


def _heatmap(rows: pd.DataFrame, measure: _Measure, names: Names, y: alt.Y) -> alt.LayerChart:
    headings, axis = _topic_headings(names)
    parts, q_values = rows["part"], _least_q_values(rows)
    stars = np.where(q_values <= FALSE_DISCOVERY_RATE, "*", "")
    cells = rows[["covariate", "part"]].assign(
        topic=rows["topic"].map(headings),
        label=parts.map(lambda part: "" if np.isnan(part) else percent(part)) + stars,
        q=q_values.map(chance, na_action="ignore").fillna(UNTESTED),
        is_dark=parts > 0.4 * parts.max(),
    )
    base = alt.Chart(cells).encode(
        x=alt.X("topic:N", scale={"domain": list(headings.values())}, axis=axis),
        y=y.axis(ticks=False, domain=False, labelPadding=6, labelFontSize=12, labelLimit=170),
        tooltip=[
            "covariate:N",
            "topic:N",
            alt.Tooltip("part:Q", title="Part", format=".2%"),
            "q:N",
        ],
    )
    shades = alt.Scale(type="sqrt", scheme={"name": "blues", "extent": [-0.2, 1]}, zero=True)
    legend = alt.Legend(
        title=measure.of_topic,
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
    step = np.clip(680 // len(headings), 40, 110)
    return (tiles + text).properties(width=alt.Step(int(step)), height=alt.Step(24))


def _topic_headings(names: Names) -> tuple[dict[str, str], alt.Axis]:
    """On several lines where the columns are wide enough, and slanted where they are not."""
    common = {"orient": "top", "title": None, "domain": False, "ticks": False, "labelLimit": 360}
    longest_word = max(len(word) for name in names.long.values() for word in name.split())
    if len(names.long) > 8 or longest_word > 17:
        return names.long, alt.Axis(labelAngle=-50, labelAlign="left", labelPadding=6, **common)
    headings = {
        topic: f"{names.short[topic]}\n" + fill(lead, 16, break_long_words=False)
        for topic, lead in names.titles.items()
    }
    n_lines = 1 + max(heading.count("\n") for heading in headings.values())
    lines = "split(datum.label, '\\n')"
    return headings, alt.Axis(
        labelExpr=lines, labelAngle=0, labelBaseline="top", labelPadding=13 * n_lines + 2, **common
    )


def _totals(overall: pd.DataFrame, measure: _Measure, y: alt.Y) -> alt.LayerChart:
    rows = overall[["covariate", "verdict"]].assign(size=overall[measure.column].fillna(0))
    for end in ("lower", "upper"):
        rows[end] = overall.get(f"{measure.column}_{end}", np.nan)
    rows["end"] = rows[["size", "upper"]].max(axis=1)
    rows["label"] = [_bar_label(row[measure.column], row) for _, row in overall.iterrows()]
    base = alt.Chart(rows).encode(y=y.axis(None))
    colours = alt.Color(
        "verdict:N",
        scale={"domain": [SIGNIFICANT, NOT_SIGNIFICANT, UNTESTED], "range": [BLUE, FAINT, "white"]},
        legend=alt.Legend(title=None, orient="bottom"),
    )
    x = alt.X("size:Q", title=measure.in_total, axis={"format": "%", "tickCount": 4})
    weight = alt.expr(f"datum.verdict == '{SIGNIFICANT}' ? 'bold' : 'normal'")
    return alt.layer(
        base.mark_bar(height=15, stroke=GREY, strokeWidth=0.6).encode(x=x, color=colours),
        base.mark_rule(color=INK).encode(x="lower:Q", x2="upper:Q"),
        base.mark_text(align="left", dx=4, fontWeight=weight).encode(x="end:Q", text="label:N"),
    ).properties(width=220, height=alt.Step(24))


def _bar_label(size: float, row: pd.Series) -> str:
    if row.verdict == UNTESTED:
        test = UNTESTED
    elif row.verdict == SIGNIFICANT and not row.q_value <= FALSE_DISCOVERY_RATE:
        test = f"{evidence('q', row.change_q_value)} as a change"
    else:
        test = evidence("q", row.q_value)
    return test if np.isnan(size) else f"{percent(size)}, {test}"


def _tests(effects: CovariateEffects, overall: pd.DataFrame, names: Names) -> Table:
    headings = {
        "covariate": "Covariate",
        "variance_explained": "Variation explained",
        "sobol": "Sobol' index",
        "p_value": "p",
        "q_value": "q",
        "baseline_p_value": "p at baseline",
        "change_q_value": "q of the change",
        "verdict": "Verdict",
        "test": "Test",
    }
    shown = overall[list(headings)].dropna(axis=1, how="all").rename(columns=headings)
    shares = ["variance_explained", "sobol"]
    formats = {title: percent if name in shares else chance for name, title in headings.items()}
    formats = {title: formats[title] for title in shown.select_dtypes("number")}
    table = effects.table
    readable = {"Topic name": table["topic"].map(names.long).fillna("All topics")}
    readable |= {f"{headings[column]} (%)": (100 * table[column]).round(2) for column in shares}
    caption = (
        "Each covariate over all topics and features, given the other covariates. A q-value allows "
        "for the number of covariates tested. The download has a row for each topic too."
    )
    return Table("covariate-effects", shown, caption, formats, full=table.assign(**readable))
