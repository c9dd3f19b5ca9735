"""Each level against its reference: by how much, when, and in which features."""

from collections.abc import Sequence
from pathlib import Path

import altair as alt
import pandas as pd

from q2_lgtm.reports.charts import GREY
from q2_lgtm.reports.page import (
    Block,
    Choice,
    Figure,
    Findings,
    Notes,
    Section,
    Table,
    rich,
    write_page,
)
from q2_lgtm.reports.references import methods_section
from q2_lgtm.reports.topics.findings import differences, study_size
from q2_lgtm.reports.topics.methods import band_methods, model_methods
from q2_lgtm.reports.topics.names import Names
from q2_lgtm.reports.topics.panels import (
    MOST_LEVELS,
    NAME_AXIS,
    by_topic,
    curve_layers,
    level_colours,
    position_axis,
    with_segments,
)
from q2_lgtm.reports.wording import aligned, listed
from q2_lgtm.results.conventions import COVERAGE
from q2_lgtm.results.topic_model import TopicModel
from q2_lgtm.results.topics.findings import TopicContrasts


def write_contrasts(
    folder: Path, model: TopicModel, contrasts: TopicContrasts, taxonomy: pd.Series | None
) -> None:
    names = Names(model, taxonomy)
    covariates = contrasts.table["covariate"].unique()
    found = {name: differences(contrasts, name, names) for name in covariates}
    items = [rich("<b>{}</b><br>{}", name, text) for name, text in found.items() if text]
    if quiet := [name for name, text in found.items() if not text]:
        items.append(rich("No topic differs clearly at any time for {}.", listed(quiet, 20)))
    caution = (
        "Each band allows for looking at all times, but not for the number of topics, levels and "
        "covariates on this page: a few bands may leave zero by chance. score-covariates tests "
        "each covariate with that allowed for."
    )
    notes = Notes([*names.notes, caution, *contrasts.notes])
    opening = Section("Findings", [Findings(items), notes])
    first = [name for name, text in found.items() if text]
    methods = methods_section(model_methods(model) + band_methods(model, has_contrasts=True))
    sections = [opening, contrasts_section(contrasts, first, names), methods]
    write_page(folder, "Contrasts", study_size(model), sections)


def contrasts_section(contrasts: TopicContrasts, first: Sequence[str], names: Names) -> Section:
    """The menu starts with the covariates in `first`."""
    present = contrasts.table["covariate"].unique().tolist()
    order = [name for name in dict.fromkeys([*first, *present]) if name in present]
    options = {name: _blocks(contrasts, name, place, names) for place, name in enumerate(order, 1)}
    return Section("Contrasts", [Choice("Covariate", options)])


def _blocks(contrasts: TopicContrasts, covariate: str, place: int, names: Names) -> list[Block]:
    table, periods, features, delays = (
        frame[frame["covariate"] == covariate]
        for frame in (contrasts.table, contrasts.periods, contrasts.features, contrasts.delays)
    )
    clearance = pd.concat([table["lower"], -table["upper"]], axis=1).max(axis=1)
    clearest = clearance.groupby(table["level"], sort=False).max().nlargest(MOST_LEVELS).index
    levels = [level for level in table["level"].unique() if level in clearest]
    reference = table["reference"].iloc[0]
    title = f"{covariate}, against {reference}"
    colours = level_colours(levels, names.levels.get(covariate, []), title)
    caption = (
        f"Each topic's share minus its share at “{reference}”, in percentage points, with a "
        f"{COVERAGE:.0%} band that holds for all times at once. A line is thick where its band "
        "leaves zero."
    )
    if (n_levels := table["level"].nunique()) > len(levels):
        caption += f" These are the {len(levels)} clearest of {n_levels:,} levels; the TSV has all."
    rows = table.assign(is_clear=clearance > 0)[table["level"].isin(levels)]
    values = table.round({"difference": 5, "lower": 5, "upper": 5})
    chart = _differences(rows, colours, names)
    blocks: list[Block] = [Figure(f"contrasts-{place}", chart, caption, values=values)]
    if len(periods):
        blocks.append(_periods(f"periods-{place}", periods, names))
    else:
        blocks.append("No band leaves zero at any time.")
    if len(features):
        chart = _features(features[features["level"].isin(levels)], colours, names)
        caption = (
            f"The {names.noun} that carry most of the difference, averaged over time, with "
            f"{COVERAGE:.0%} intervals. These follow from the topics: they are not tests of single "
            f"{names.noun}."
        )
        values = features.assign(name=names.features(features["feature"]))
        blocks.append(Figure(f"contrast-features-{place}", chart, caption, values=values))
    if len(delays):
        blocks.append(_delays(f"delays-{place}", delays, names))
    return blocks


def _differences(rows: pd.DataFrame, colours: alt.Color, names: Names) -> alt.FacetChart:
    covariate = rows["covariate"].iloc[0]
    rows = rows.drop(columns=["covariate", "reference"]).rename(columns={"time": "position"})
    rows = with_segments(rows, names.times) if covariate in names.levels else rows
    axis = alt.Axis(title="Difference (points)", labelExpr="format(100 * datum.value, '~g')")
    base = alt.Chart().encode(
        detail=alt.Detail("segment:N"),
        x=position_axis(names.clock(covariate)),
        y=alt.Y("difference:Q", axis=axis),
        color=colours,
    )
    clear = base.transform_calculate(
        difference="datum.is_clear ? datum.difference : null"
    ).mark_line(strokeWidth=4.5, strokeCap="round", invalid="break-paths-filter-domains")
    layers = [_zero_line(y=alt.YDatum(0)), clear, *curve_layers(base, "difference")]
    return by_topic(layers, rows, names, same_scale=True)


def _features(features: pd.DataFrame, colours: alt.Color, names: Names) -> alt.FacetChart:
    rows = (100 * features[["difference", "lower", "upper"]]).assign(
        name=names.features(features["feature"]),
        level=features["level"],
        pair=features["level"] + " against " + features["reference"],
    )
    order = alt.EncodingSortField("difference", op="min", order="descending")
    base = alt.Chart().encode(
        y=alt.Y("name:N", sort=order, axis=NAME_AXIS),
        color=colours.legend(None),
        tooltip=[alt.Tooltip(field) for field in ("name:N", "difference:Q", "lower:Q", "upper:Q")],
    )
    x = alt.X("difference:Q", title="Difference in relative abundance (points)")
    layers = [
        _zero_line(x=alt.XDatum(0)),
        base.mark_rule(strokeWidth=1.5).encode(x=alt.X("lower:Q"), x2=alt.X2("upper:Q")),
        base.mark_circle(size=45, opacity=1).encode(x=x),
    ]
    header = alt.Header(title=None, labelPadding=4, labelLimit=400)
    return alt.layer(*layers, data=rows, width=300, height=170).facet(
        alt.Facet("pair:N", sort=rows["pair"].unique().tolist(), header=header),
        columns=2,
        resolve={"scale": {"y": "independent"}, "axis": {"x": "independent"}},
    )


def _zero_line(**position: alt.XDatum | alt.YDatum) -> alt.Chart:
    return alt.Chart().transform_aggregate(n="count()").mark_rule(color=GREY).encode(**position)


def _periods(name: str, periods: pd.DataFrame, names: Names) -> Table:
    periods = periods.sort_values("difference", key=abs, ascending=False)
    shown = _level_and_topic(periods, names).assign(
        From=periods["start"], To=periods["end"], **{"Largest difference": periods["difference"]}
    )
    caption = (
        f"The periods in which a band leaves zero ({names.clock(periods['covariate'].iloc[0])})."
    )
    formats = {"Largest difference": lambda share: f"{100 * share:+.1f} points".replace("-", "−")}
    return Table(name, shown, caption, formats=formats, full=periods)


def _delays(name: str, delays: pd.DataFrame, names: Names) -> Table:
    rounded = aligned(delays["upper"] - delays["lower"], digits=2)

    interval = delays["lower"].map(rounded) + " to " + delays["upper"].map(rounded)
    shown = _level_and_topic(delays, names).assign(
        Delay=delays["delay"], **{f"{COVERAGE:.0%} interval": interval}
    )
    caption = (
        "For topics that rise or fall steadily: how much later a level reaches the reference's "
        f"share, in {names.time_unit}. A negative delay is earlier."
    )
    return Table(name, shown, caption, formats={"Delay": rounded}, full=delays)


def _level_and_topic(rows: pd.DataFrame, names: Names) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Level": rows["level"],
            "Against": rows["reference"],
            "Topic": rows["topic"].map(names.long),
        }
    )
