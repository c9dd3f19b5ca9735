"""Each topic's share along each covariate, and how subjects differ."""

import altair as alt
import numpy as np
import pandas as pd

from q2_lgtm.reports.charts import GREY, INK
from q2_lgtm.reports.dots import BLURRED, evenly, microaggregated
from q2_lgtm.reports.page import Choice, Details, Figure, Section, Table, rich
from q2_lgtm.reports.topics.downloads import readable
from q2_lgtm.reports.topics.importance import SIGNIFICANT, ranked
from q2_lgtm.reports.topics.layers import field, layer
from q2_lgtm.reports.topics.names import Names
from q2_lgtm.reports.topics.panels import (
    MOST_LEVELS,
    NAME_AXIS,
    by_topic,
    curve_layers,
    level_colours,
    position_axis,
    topic_scale,
    with_segments,
)
from q2_lgtm.results.conventions import ALL, COVERAGE
from q2_lgtm.results.topic_model import TopicModel
from q2_lgtm.results.topics.findings import CovariateEffects, LatentCurves
from q2_lgtm.study import Visits

MOST_SAMPLE_DOTS, MOST_SUBJECT_DOTS = 10_000, 2000  # in one figure, over all topics

# One menu for the figures of all covariates, so that its choice holds between them.
_SAMPLES_MENU = rich(
    '<label>Samples <select id="show-samples"><option>shown</option><option>hidden</option>'
    "</select></label>"
)


def curves_section(
    model: TopicModel, curves: LatentCurves, effects: CovariateEffects, names: Names
) -> Section:
    overall = ranked(effects)
    tables = dict(list(curves.table.groupby("covariate")))
    # Significant covariates come first: the first is the one that a reader sees.
    found = overall.index[overall["verdict"] == SIGNIFICANT].drop(names.time, errors="ignore")
    options = {
        f"{name} ({overall.at[name, 'verdict']})": [
            _figure(model, tables[name], curves.calibrated, names)
        ]
        for name in dict.fromkeys([*found, names.time, *overall.index])
        if name in tables
    }
    return Section("Curves", [Choice("Covariate", options), _SAMPLES_MENU])


def _figure(model: TopicModel, table: pd.DataFrame, calibrated: bool, names: Names) -> Figure:
    visits, covariate = model.study.visits, table["covariate"].iloc[0]
    samples, x_title = _samples(visits, covariate, names)
    every_level = names.levels.get(covariate, [ALL])
    commonest = samples["level"].value_counts().index[:MOST_LEVELS]
    levels = [level for level in every_level if level in commonest]
    eligible = np.flatnonzero(samples["level"].isin(levels) & samples["position"].notna())
    drawn = eligible[evenly(len(eligible), MOST_SAMPLE_DOTS // len(names.long))]
    dots = _dots(model, samples.iloc[drawn]).assign(is_sample=True)
    lines = table[table["level"].isin(levels)].drop(columns="covariate").assign(is_sample=False)
    is_grouped = visits.is_categorical(covariate)
    lines = with_segments(lines, names.times) if is_grouped else lines
    legend = covariate if is_grouped else None
    encoding = {
        "detail": field("segment:N"),
        "x": position_axis(x_title),
        "y": field("share:Q", axis={"title": "Share", "format": "%"}),
        "color": level_colours(levels, names.levels.get(covariate, []), legend),
    }
    dot = {"type": "circle", "size": 9, "opacity": 0.3}
    layers = [
        layer(dot, encoding, {"filter": "datum.is_sample && samples == 'shown'"}),
        *curve_layers(encoding, {"filter": "!datum.is_sample"}),
    ]
    along_time = is_grouped or covariate == names.time
    chart = by_topic(layers, pd.concat([lines, dots]), names, along_time, same_scale=False)
    # add_params would copy the chart several times.
    chart.params = [alt.param("samples", bind=alt.BindDirect(element="#show-samples")).param]

    band = f"pointwise {COVERAGE:.0%} bands" if calibrated else "bands of one standard deviation"
    caption = (
        f"Lines are the modelled share of each topic against {x_title}"
        f"{f' for each level of {covariate}' if is_grouped else ''}, averaged over subjects and "
        f"other covariates, with {band}. Dots are single samples"
        f"{f' ({len(drawn):,} of {len(eligible):,})' if len(drawn) < len(eligible) else ''}. "
        f"{BLURRED} Each panel has its own scale.{names.episode_caption * along_time}"
    )
    if len(levels) < len(every_level):
        caption += f" Of {len(every_level):,} levels, these are the commonest; the TSV has all."
    values = readable(table, names, "share", "Share", "%", position=x_title)
    if not calibrated:
        values.columns = values.columns.str.replace(f"^{COVERAGE:.0%}", "One SD", regex=True)
    return Figure(f"curves-{names.files[covariate]}", chart, caption, values=values)


def _dots(model: TopicModel, samples: pd.DataFrame) -> pd.DataFrame:
    """Shares are blurred within levels, so that figures of two covariates can't be joined."""
    subjects = model.study.visits.subjects[samples.index]
    positions = microaggregated(samples["position"].to_numpy(), subjects)
    codes, levels = pd.factorize(samples["level"], sort=True)
    panels = model.shares[samples.index].round(3).T
    for code in range(len(levels)):
        rows = codes == code
        for shares in panels:
            shares[rows] = microaggregated(shares[rows], subjects[rows]).round(3)
    orders = np.array([np.lexsort((codes, shares, positions)) for shares in panels])
    return pd.DataFrame(
        {
            "position": positions[orders.ravel()],
            "level": levels[codes[orders.ravel()]],
            "topic": model.topic_ids.repeat(len(samples)),
            "share": np.take_along_axis(panels, orders, axis=1).ravel(),
        }
    )


def _samples(visits: Visits, covariate: str, names: Names) -> tuple[pd.DataFrame, str]:
    """Each sample's `position` and `level` on this covariate's curves, and what a position is."""
    values = visits.frame[covariate].to_numpy()
    if visits.is_categorical(covariate):
        return pd.DataFrame({"position": visits.times, "level": values}), names.time_axis
    if covariate in visits.columns.events:
        since = visits.times - values
        return pd.DataFrame({"position": since, "level": ALL}), names.clock(covariate)
    title = names.time_axis if covariate == names.time else covariate
    return pd.DataFrame({"position": values, "level": ALL}), title


def subjects_section(curves: LatentCurves, names: Names) -> Section:
    effects = curves.subject_effects.rename_axis("subject")
    drawn = effects.iloc[evenly(len(effects), MOST_SUBJECT_DOTS // len(names.long))]
    # Each subject keeps one height within the rows, spread by the golden ratio.
    heights = np.arange(len(drawn)) * 0.618034 % 1
    rows = (100 * drawn).rename(columns=names.long).assign(height=heights).reset_index()
    rows = rows.melt(["subject", "height"], var_name="topic", value_name="effect")
    topics = list(names.long.values())
    picked = alt.selection_point(
        "picked", fields=["subject"], on="pointerover", clear="pointerout", empty=False
    )
    if_picked = {"param": "picked", "empty": False}
    bands = {"domain": topics, "type": "band", "padding": 0.5}
    encoding = {
        "x": field("effect:Q", title="Difference in share (percentage points)"),
        "y": field("topic:N", scale=bands, axis=NAME_AXIS),
        "yOffset": field("height:Q"),
        "color": field("topic:N", scale=topic_scale(topics), legend=None),
        "size": {"condition": if_picked | {"value": 130}, "value": 24},
        "strokeWidth": {"condition": if_picked | {"value": 2}, "value": 0},
        "tooltip": [field("subject:N"), field("topic:N"), field("effect:Q", format="+.1f")],
    }
    dots = layer({"type": "circle", "opacity": 0.7, "stroke": INK}, encoding, data=rows)
    rule = {"type": "rule", "color": GREY}
    zero = layer(rule, {"x": field("effect:Q")}, data=pd.DataFrame({"effect": [0]}))
    caption = (
        "Each dot is a subject: how far its share of a topic lies from that of subjects with the "
        "same covariates. Point at a dot for that subject's ID and its place in every topic. "
        "Whoever gets this report gets these IDs, here and in the table below."
    )
    if len(drawn) < len(effects):
        caption += f" These are {len(drawn):,} of {len(effects):,} subjects; its TSV has all."
    chart = alt.layer(zero, dots.add_params(picked), width=640, height=48 * len(topics))
    listing = Details("Each subject, by ID", [_subject_table(effects, names)])
    return Section("Subjects", [Figure("subject-effects", chart, caption), listing])


def _subject_table(effects: pd.DataFrame, names: Names) -> Table:
    order = np.argsort(-effects.abs().max(axis=1).to_numpy(), kind="stable")
    shown = (100 * effects.iloc[order]).rename(columns=names.short).rename_axis("Subject")
    caption = "Differences in percentage points, the most unusual subjects first."
    named = (100 * effects).round(2).rename(columns=names.long).add_suffix(" (percentage points)")
    return Table("subject-effects", shown, caption, full=effects.round(5).join(named))
