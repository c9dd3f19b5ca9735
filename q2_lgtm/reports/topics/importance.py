"""How much each covariate matters, and whether that is more than chance."""

from dataclasses import dataclass
from textwrap import fill

import altair as alt
import numpy as np
import pandas as pd

from q2_lgtm.reports.charts import BLUE, FAINT, GREY, INK
from q2_lgtm.reports.page import Block, Details, Figure, Section, Table
from q2_lgtm.reports.topics.layers import Spec, field, layer
from q2_lgtm.reports.topics.names import Names
from q2_lgtm.reports.wording import chance, evidence, percent
from q2_lgtm.results.conventions import ALL, COVERAGE, FALSE_DISCOVERY_RATE, NO_TEST
from q2_lgtm.results.result import least_q_values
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


def ranked(effects: CovariateEffects) -> pd.DataFrame:
    """The aggregate of each covariate with its `verdict`, the largest first."""
    rows = effects.table[effects.table["topic"] == ALL]
    rows = rows.sort_values(["variance_explained", "sobol"], ascending=False)
    least = least_q_values(rows)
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
    return rows.loc[least_q_values(rows) <= FALSE_DISCOVERY_RATE, ["covariate", "topic"]]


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
    y = field("covariate:N", scale={"domain": overall.index.tolist()}, title=None)
    panels = _heatmap(rows, measure, names, y), _totals(overall, measure, y)
    return alt.hconcat(*panels, spacing=18, resolve={"scale": {"color": "independent"}})


def _heatmap(rows: pd.DataFrame, measure: _Measure, names: Names, y: Spec) -> alt.LayerChart:
    headings, axis = _topic_headings(names)
    parts, q_values = rows["part"], least_q_values(rows)
    stars = np.where(q_values <= FALSE_DISCOVERY_RATE, "*", "")
    cells = rows[["covariate", "part"]].assign(
        topic=rows["topic"].map(headings),
        label=parts.map(lambda part: "" if np.isnan(part) else percent(part)) + stars,
        q=q_values.map(chance, na_action="ignore").fillna(UNTESTED),
        is_dark=parts > 0.4 * parts.max(),
    )
    row_names = {
        "ticks": False,
        "domain": False,
        "labelPadding": 6,
        "labelFontSize": 12,
        "labelLimit": 170,
    }
    encoding = {
        "x": field("topic:N", scale={"domain": list(headings.values())}, axis=axis),
        "y": y | {"axis": row_names},
        "tooltip": [
            *map(field, ("covariate:N", "topic:N")),
            field("part:Q", format=".2%"),
            field("q:N"),
        ],
    }
    shades = {"type": "sqrt", "scheme": {"name": "blues", "extent": [-0.2, 1]}, "zero": True}
    legend = {
        "title": measure.of_topic,
        "orient": "bottom",
        "format": "%",
        "gradientLength": 260,
        "titleLimit": 260,
        "labelSeparation": 6,
        "labelOverlap": "greedy",
    }
    shade = field("part:Q", scale=shades, legend=legend)
    ink = {"condition": {"test": "datum.is_dark", "value": "white"}, "value": INK}
    return alt.layer(
        layer({"type": "rect", "stroke": "white"}, encoding | {"color": shade}),
        layer({"type": "text"}, encoding | {"text": field("label:N"), "color": ink}),
        data=cells,
        width={"step": int(np.clip(680 // len(headings), 40, 110))},
        height={"step": 24},
    )


def _topic_headings(names: Names) -> tuple[dict[str, str], Spec]:
    """On several lines where the columns are wide enough, and slanted where they are not."""
    axis = {"orient": "top", "title": None, "domain": False, "ticks": False, "labelLimit": 360}
    longest_word = max(len(word) for name in names.long.values() for word in name.split())
    if len(names.long) > 8 or longest_word > 17:
        return names.long, axis | {"labelAngle": -50, "labelAlign": "left", "labelPadding": 6}
    headings = {
        topic: f"{names.short[topic]}\n" + fill(title, 16, break_long_words=False)
        for topic, title in names.titles.items()
    }
    n_lines = 1 + max(heading.count("\n") for heading in headings.values())
    return headings, axis | {
        "labelExpr": "split(datum.label, '\\n')",
        "labelAngle": 0,
        "labelBaseline": "top",
        "labelPadding": 13 * n_lines + 2,
    }


def _totals(overall: pd.DataFrame, measure: _Measure, y: Spec) -> alt.LayerChart:
    rows = overall[["covariate", "verdict"]].assign(size=overall[measure.column].fillna(0))
    for end in ("lower", "upper"):
        rows[end] = overall.get(f"{measure.column}_{end}", np.nan)
    rows["end"] = rows[["size", "upper"]].max(axis=1)
    rows["label"] = [_bar_label(row[measure.column], row) for _, row in overall.iterrows()]
    y = y | {"axis": None}
    colours = field(
        "verdict:N",
        scale={"domain": [SIGNIFICANT, NOT_SIGNIFICANT, UNTESTED], "range": [BLUE, FAINT, "white"]},
        legend={"title": None, "orient": "bottom"},
    )
    x = field("size:Q", title=measure.in_total, axis={"format": "%", "tickCount": 4})
    bar = {"type": "bar", "height": 15, "stroke": GREY, "strokeWidth": 0.6}
    weight = {"expr": f"datum.verdict == '{SIGNIFICANT}' ? 'bold' : 'normal'"}
    text = {"type": "text", "align": "left", "dx": 4, "fontWeight": weight}
    interval = {"x": field("lower:Q"), "x2": {"field": "upper"}, "y": y}
    return alt.layer(
        layer(bar, {"x": x, "y": y, "color": colours}),
        layer({"type": "rule", "color": INK}, interval),
        layer(text, {"x": field("end:Q"), "y": y, "text": field("label:N")}),
        data=rows,
        width=220,
        height={"step": 24},
    )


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
