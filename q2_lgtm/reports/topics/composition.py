"""What the topics are made of, and how their shares move over time."""

import altair as alt
import pandas as pd

from q2_lgtm.reports.page import Details, Figure, Section, Table
from q2_lgtm.reports.topics.downloads import readable
from q2_lgtm.reports.topics.layers import field, layer
from q2_lgtm.reports.topics.names import MOST_FEATURES, Names
from q2_lgtm.reports.topics.panels import NAME_AXIS, position_axis, topic_scale
from q2_lgtm.reports.topics.schedules import episode_layers
from q2_lgtm.reports.wording import percent
from q2_lgtm.results.topic_model import TopicModel
from q2_lgtm.results.topics.findings import LatentCurves

SHOWN_FEATURES, LEAST_LOADING = 5, 0.01  # as in the LGTM paper's figures


def topics_section(model: TopicModel, curves: LatentCurves, names: Names) -> Section:
    return Section(
        "Topics",
        [
            f"A topic is a group of {names.noun} that rise and fall together, and each sample is a "
            "mixture of topics. Topics are named after their "
            "main member, but a topic's share is not that member's abundance. Topics show "
            "co-occurrence, which need not mean interaction.",
            Figure(
                "topic-composition",
                _composition(model, names),
                f"The largest {names.noun} of each topic, as a percentage of that topic: up to "
                f"{SHOWN_FEATURES} that exceed {LEAST_LOADING:.0%}.",
            ),
            Details(f"More {names.noun} of each topic", [_members(names)]),
            Figure(
                "topics-over-time",
                _shares_over_time(curves, names),
                "Each topic's modelled share over time, averaged over subjects and covariates.",
            ),
        ],
    )


def _composition(model: TopicModel, names: Names) -> alt.FacetChart:
    leaders = names.leaders
    shown = (leaders["rank"] <= SHOWN_FEATURES) & (leaders["loading"] > LEAST_LOADING)
    titles = {
        topic: f"{names.short[topic]} · mean share {percent(share)}"
        for topic, share in zip(model.topic_ids, model.shares.mean(axis=0), strict=True)
    }
    rows = leaders[shown | (leaders["rank"] == 1)]
    rows = rows.assign(topic=rows["topic"].map(titles), label=rows["loading"].map(percent))
    encoding = {
        "x": field("loading:Q", axis=None),
        "y": field("name:N", sort={"field": "rank", "op": "min"}, axis=NAME_AXIS),
        "tooltip": [field("name:N"), field("feature:N"), field("loading:Q", format=".1%")],
    }
    colours = field("topic:N", scale=topic_scale(titles.values()), legend=None)
    bars = layer({"type": "bar"}, encoding | {"color": colours})
    text = {"type": "text", "align": "left", "dx": 3}
    labels = layer(text, encoding | {"text": field("label:N")})
    header = {"title": None, "labelAnchor": "middle", "labelPadding": 4}
    n_columns = 3 if rows["name"].str.len().max() <= 32 else 2  # so that names stay whole
    return alt.FacetChart(
        rows,
        spec=alt.layer(bars, labels, width=135, height={"step": 18}),
        facet=field("topic:N", sort=list(titles.values()), header=header),
        columns=n_columns,
        align="all",
        resolve={"scale": {"y": "independent"}},
    )


def _members(names: Names) -> Table:
    leaders = names.leaders
    shown = pd.DataFrame(
        {
            "Topic": leaders["topic"].map(names.short),
            "Name": leaders["name"],
            "Share of the topic": leaders["loading"],
            "Feature ID": leaders["feature"],
        }
    )
    if names.taxonomy is not None:
        leaders = leaders.assign(lineage=leaders["feature"].map(names.taxonomy))
    download = readable(leaders, names, "loading", "Share of the topic", "%")
    return Table(
        "topic-members",
        shown[leaders["rank"] <= 10],
        f"The download has each topic's {MOST_FEATURES} largest; topic_loadings has them all.",
        formats={"Share of the topic": percent},
        full=download,
    )


def _shares_over_time(curves: LatentCurves, names: Names) -> alt.LayerChart:
    rows = curves.table[curves.table["covariate"] == names.time]
    rows = rows[["position", "share"]].assign(
        topic=rows["topic"].map(names.long),
        number=pd.Index(names.long).get_indexer(rows["topic"]),
    )
    legend = {"title": None, "labelLimit": 400}
    encoding = {
        "x": position_axis(names.time_axis),
        "y": field("share:Q", title="Share", axis={"format": "%"}, scale={"domain": [0, 1]}),
        "color": field("topic:N", scale=topic_scale(names.long.values()), legend=legend),
        "order": field("number:Q", sort="descending"),
        "tooltip": [field("topic:N"), field("share:Q", format=".1%")],
    }
    areas = layer({"type": "area", "stroke": "white", "strokeWidth": 0.75}, encoding, data=rows)
    height = max(240, 17 * len(names.long))
    return alt.layer(
        areas, *episode_layers(names.episodes, labelled=True), width=600, height=height
    )
