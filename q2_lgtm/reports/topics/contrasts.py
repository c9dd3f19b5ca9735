"""Each level against its reference: by how much, when, and in which features."""

from collections.abc import Sequence
from dataclasses import replace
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
from q2_lgtm.reports.topics.contrast_findings import differences, longest_delay
from q2_lgtm.reports.topics.downloads import POINTS, readable
from q2_lgtm.reports.topics.findings import study_size
from q2_lgtm.reports.topics.importance import passed
from q2_lgtm.reports.topics.layers import Spec, field, layer
from q2_lgtm.reports.topics.methods import band_methods, model_methods, reference_methods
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
from q2_lgtm.results.conventions import COVERAGE, FALSE_DISCOVERY_RATE, N_REARRANGEMENTS
from q2_lgtm.results.topic_model import TopicModel
from q2_lgtm.results.topics.findings import CovariateEffects, TopicContrasts

_MOST_FEATURES = 12  # drawn for each level
_ONLY_A_CHANGE = ": the community changed between these times, for whatever reason."
_FEATURE_METHODS = (
    "Each topic and each feature was tested by randomisation on its own values, with up to "
    f"{N_REARRANGEMENTS:,} rearrangements, at a false discovery rate of "
    f"{FALSE_DISCOVERY_RATE:.0%}. Features' differences are adjusted differences of their own "
    "means, with jackknife intervals."
)


def write_contrasts(
    folder: Path,
    model: TopicModel,
    contrasts: TopicContrasts,
    scheduled: Sequence[str],
    taxonomy: pd.Series | None,
) -> None:
    names = Names(model, taxonomy, scheduled)
    covariates = contrasts.table["covariate"].unique()
    found = {name: differences(contrasts, name, names) for name in covariates}
    items: list[str] = [
        rich("<b>{}</b>{}<br>{}", name, _ONLY_A_CHANGE * (name in scheduled), text)
        for name, text in found.items()
        if text
    ]
    if quiet := [name for name, text in found.items() if not text]:
        text = "Nothing both passes its test and differs clearly for {}."
        items.append(rich(text, listed(quiet, 20)))
    items.append(
        f"Only topics and {names.noun} that passed their own tests are named. Sizes are in "
        f"percentage points, with {COVERAGE:.0%} intervals."
    )
    opening = Section("Findings", [Findings(items), Notes([*names.notes, *contrasts.notes])])
    first = [name for name, text in found.items() if text]
    references = contrasts.table.groupby("covariate")["reference"].first()
    references = references[references.index.isin(names.levels)].to_dict()
    methods = [*model_methods(model), *reference_methods(references), *band_methods(model, True)]
    methods.append(_FEATURE_METHODS * contrasts.features_are_tested)
    sections = [opening, contrasts_section(contrasts, first, names), methods_section(methods)]
    write_page(folder, "Contrasts", study_size(model), sections)


def of_passed_topics(contrasts: TopicContrasts, effects: CovariateEffects) -> TopicContrasts:
    """With the periods and delays of just the topics that the heatmap stars."""
    starred = passed(effects)
    periods, delays = contrasts.periods.merge(starred), contrasts.delays.merge(starred)
    return replace(contrasts, periods=periods, delays=delays)


def contrasts_section(contrasts: TopicContrasts, first: Sequence[str], names: Names) -> Section:
    """The menu starts with the covariates in `first`."""
    present = contrasts.table["covariate"].unique().tolist()
    order = [name for name in dict.fromkeys([*first, *present]) if name in present]
    options = {name: _blocks(contrasts, name, names) for name in order}
    return Section("Contrasts", [Choice("Covariate", options)])


def _blocks(contrasts: TopicContrasts, covariate: str, names: Names) -> list[Block]:
    table, periods, features, delays = (
        frame[frame["covariate"] == covariate]
        for frame in (contrasts.table, contrasts.periods, contrasts.features, contrasts.delays)
    )
    clearance = pd.concat([table["lower"], -table["upper"]], axis=1).max(axis=1)
    clearest = clearance.groupby(table["level"], sort=False).max().nlargest(MOST_LEVELS).index
    known = names.levels.get(covariate, [])
    levels = [level for level in known or table["level"].unique() if level in clearest]
    reference, file = table["reference"].iloc[0], names.files[covariate]
    colours = level_colours(levels, known, f"{covariate}, against {reference}")
    caption = (
        f"Each topic's modelled share minus its share at “{reference}”, in percentage points, with "
        f"a {COVERAGE:.0%} band that holds for all times at once. A line is thick where the topic "
        "passed its test and its band leaves zero."
    )
    caption += names.episode_caption * (covariate not in names.events)
    if (n_levels := table["level"].nunique()) > len(levels):
        caption += f" These are the {len(levels)} clearest of {n_levels:,} levels; the TSV has all."
    has_periods = _keys(table).isin(_keys(periods))
    rows = table.assign(is_clear=(clearance > 0) & has_periods)[table["level"].isin(levels)]
    values = readable(table, names, "difference", "Difference", POINTS, time=names.clock(covariate))
    chart = _differences(rows, colours, names)
    blocks: list[Block] = [Figure(f"contrasts-{file}", chart, caption, values=values)]
    if len(periods):
        blocks.append(_periods(f"periods-{file}", periods, names))
    else:
        blocks.append("No topic that passed its test has a band that leaves zero.")
    if len(features) and contrasts.features_are_tested:
        largest = features[features["level"].isin(levels)].groupby("level").head(_MOST_FEATURES)
        caption = (
            f"The largest differences among the {names.noun} that passed their own test, averaged "
            f"over the study, with {COVERAGE:.0%} intervals. The TSV has all that passed."
        )
        values = features.assign(name=names.features(features["feature"]))
        values = readable(values, names, "difference", "Difference", POINTS)
        chart = _features(largest, colours, names)
        blocks.append(Figure(f"contrast-features-{file}", chart, caption, values=values))
    if len(delays):
        blocks += [*longest_delay(delays, names), _delays(f"delays-{file}", delays, names)]
    return blocks


def _keys(rows: pd.DataFrame) -> pd.MultiIndex:
    return pd.MultiIndex.from_frame(rows[["level", "topic"]])


def _differences(rows: pd.DataFrame, colours: Spec, names: Names) -> alt.FacetChart:
    covariate = rows["covariate"].iloc[0]
    rows = rows.drop(columns=["covariate", "reference"]).rename(columns={"time": "position"})
    rows = with_segments(rows, names.times) if covariate in names.levels else rows
    axis = {"title": "Difference (points)", "labelExpr": "format(100 * datum.value, '~g')"}
    encoding = {
        "detail": field("segment:N"),
        "x": position_axis(names.clock(covariate)),
        "y": field("difference:Q", axis=axis),
        "color": colours,
    }
    thick = {
        "type": "line",
        "strokeWidth": 4.5,
        "strokeCap": "round",
        "invalid": "break-paths-filter-domains",
    }
    where_clear = {"calculate": "datum.is_clear ? datum.difference : null", "as": "difference"}
    layers = [_zero_line("y"), layer(thick, encoding, where_clear), *curve_layers(encoding)]
    return by_topic(layers, rows, names, covariate not in names.events, same_scale=True)


def _features(features: pd.DataFrame, colours: Spec, names: Names) -> alt.FacetChart:
    rows = (100 * features[["difference", "lower", "upper"]]).assign(
        name=names.features(features["feature"]),
        level=features["level"],
        pair=features["level"] + " against " + features["reference"],
    )
    order = {"field": "difference", "op": "min", "order": "descending"}
    encoding = {
        "y": field("name:N", sort=order, axis=NAME_AXIS),
        "color": colours | {"legend": None},
        "tooltip": [field(name) for name in ("name:N", "difference:Q", "lower:Q", "upper:Q")],
    }
    interval = {"x": field("lower:Q"), "x2": {"field": "upper"}}
    estimate = {"x": field("difference:Q", title="Difference in relative abundance (points)")}
    layers = [
        _zero_line("x"),
        layer({"type": "rule", "strokeWidth": 1.5}, encoding | interval),
        layer({"type": "circle", "size": 45, "opacity": 1}, encoding | estimate),
    ]
    header = alt.Header(title=None, labelPadding=4, labelLimit=400)
    return alt.layer(*layers, data=rows, width=300, height=alt.Step(17)).facet(
        alt.Facet("pair:N", sort=rows["pair"].unique().tolist(), header=header),
        columns=2,
        resolve={"scale": {"y": "independent"}, "axis": {"x": "independent"}},
    )


def _zero_line(axis: str) -> alt.Chart:
    once = {"aggregate": [{"op": "count", "as": "n"}]}
    return layer({"type": "rule", "color": GREY}, {axis: {"datum": 0}}, once)


def _periods(name: str, periods: pd.DataFrame, names: Names) -> Table:
    periods = periods.sort_values("difference", key=abs, ascending=False)
    shown = _level_and_topic(periods, names).assign(
        From=periods["start"], To=periods["end"], **{"Largest difference": periods["difference"]}
    )
    clock = names.clock(periods["covariate"].iloc[0])
    caption = (
        f"Where a band leaves zero ({clock}), among the topics that passed their test. A period "
        "starts and ends where the evidence or the samples do: the difference itself may begin "
        "earlier and last longer."
    )
    full = readable(
        periods, names, "difference", "Largest difference", POINTS, start=clock, end=clock
    )
    formats = {"Largest difference": lambda share: f"{100 * share:+.1f} points".replace("-", "−")}
    return Table(name, shown, caption, formats=formats, full=full)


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
    timed = shown.iloc[:, -2:].add_suffix(f" ({names.time_unit})")
    full = delays.assign(**{"Topic name": shown["Topic"]}).join(timed)
    return Table(name, shown, caption, formats={"Delay": rounded}, full=full)


def _level_and_topic(rows: pd.DataFrame, names: Names) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Level": rows["level"],
            "Against": rows["reference"],
            "Topic": rows["topic"].map(names.long),
        }
    )
