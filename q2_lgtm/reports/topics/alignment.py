"""The flow of topics from each count to the next (Figure C1 of the LGTM paper)."""

from dataclasses import replace

import altair as alt
import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from q2_lgtm.reports.charts import FAINT, GREY, INK
from q2_lgtm.reports.page import Block, Figure, Table
from q2_lgtm.reports.taxa import feature_names
from q2_lgtm.reports.topics.layers import Spec, field, layer
from q2_lgtm.reports.topics.names import Names
from q2_lgtm.reports.topics.panels import topic_palette
from q2_lgtm.reports.wording import percent
from q2_lgtm.results.topic_model import TopicModel
from q2_lgtm.results.topics.selection import TopicSelection

_MIXED = "Mixed"
_BAR = 0.16  # half a bar's width, in counts
_GAPS = 0.15  # between a model's bars together, in shares
_LEAST_FLOW = 0.004  # thinner ribbons would be a pixel wide
_LEAST_LIKENESS = 0.5  # a feature's part of a topic may differ by half between two fits


def named_as_in(selection: TopicSelection, model: TopicModel, names: Names) -> TopicSelection:
    """With a `label` and a `colour` for each recommended topic that the model has too.

    The model is a fit of its own, so its topics are matched by their largest features.
    """
    topics = selection.topics
    chosen = topics[topics["n_topics"] == selection.recommended]
    loadings = model.topic_loadings.reindex(chosen["feature"], fill_value=0.0).to_numpy()
    likeness = 1 - np.abs(loadings / chosen[["loading"]].to_numpy() - 1)
    rows, matches = linear_sum_assignment(likeness, maximize=True)
    is_alike = likeness[rows, matches] > _LEAST_LIKENESS
    known = pd.DataFrame({"label": names.long.values(), "colour": topic_palette(len(names.long))})
    matched = known.iloc[matches[is_alike]].set_axis(chosen.index[rows[is_alike]])
    return replace(selection, topics=topics.join(matched))


def alignment_blocks(selection: TopicSelection, taxonomy: pd.Series | None = None) -> list[Block]:
    if len(selection.table) == 1:
        return ["Only one count was fitted, so there is nothing to align."]
    topics = selection.topics.assign(
        name=selection.topics["feature"].map(feature_names(selection.topics["feature"], taxonomy))
    )
    chosen = topics[topics["n_topics"] == selection.recommended]
    colours = _colours(chosen)
    labels = list(colours)
    bars = _bars(topics, _descent(selection), labels)
    flow_caption = (
        "Each column is a model, and each bar a topic, as tall as its mean share. Ribbons carry "
        "shares to the most similar topics of the next model. A bar takes the colour of the topic "
        f"of the recommended model ({selection.recommended}, outlined) with which it shares most "
        "of its mass. A robust topic runs straight across; crossing ribbons mean that topics are "
        "being reshuffled."
    )
    scores = pd.DataFrame(
        {
            "Topic": labels,
            "Mean share": chosen["share"].to_numpy(),
            "Coherence": chosen["coherence"].to_numpy(),
            "Refinement": chosen["refinement"].to_numpy(),
        }
    )
    score_caption = (
        "Every model's topics, coloured as above. Coherence is 1 for a topic that is the same at "
        "every count. Refinement is 1 if, as counts rise, it persists or splits without mixing "
        "with others."
    )
    return [
        Figure("topic-flow", _flow(selection, bars, colours), flow_caption, values=selection.flows),
        Figure("topic-scores", _scores(bars, colours), score_caption),
        Table(
            "topic-alignment",
            scores,
            "The recommended topics.",
            {"Mean share": percent},
            selection.topics,
        ),
    ]


def _colours(chosen: pd.DataFrame) -> dict[str, str]:
    """Of each recommended topic, by its label."""
    numbered = [f"{number}: {name}" for number, name in enumerate(chosen["name"], 1)]
    if "label" not in chosen:
        labels = [f"Topic {name}" for name in numbered]
        return dict(zip(labels, topic_palette(len(labels)), strict=True))
    unmatched = pd.Series([f"Trial topic {name}" for name in numbered], chosen.index)
    return dict(zip(chosen["label"].fillna(unmatched), chosen["colour"].fillna(GREY), strict=True))


def _descent(selection: TopicSelection) -> np.ndarray:
    """(topics, recommended topics): how much of each topic flows from or to each of those."""
    names = selection.topics.groupby("n_topics")["topic"].agg(list)
    steps = {
        count: flows.pivot(index="source", columns="target", values="mass")
        .reindex(index=names[count], columns=names[count + 1])
        .to_numpy(float, na_value=0.0)
        for count, flows in selection.flows.groupby("n_topics")
    }

    def carried(mass: np.ndarray, descent: np.ndarray) -> np.ndarray:
        return mass @ descent / mass.sum(axis=1, keepdims=True).clip(min=1e-12)

    chosen = selection.recommended
    descent = {chosen: np.eye(chosen)}
    for count in range(chosen, names.index.max()):
        descent[count + 1] = carried(steps[count].T, descent[count])
    for count in reversed(range(names.index.min(), chosen)):
        descent[count] = carried(steps[count], descent[count + 1])
    return np.vstack([descent[count] for count in names.index])


def _bars(topics: pd.DataFrame, descent: np.ndarray, labels: list[str]) -> pd.DataFrame:
    """Stacked in the order of their descent, so that few ribbons cross."""
    nearest = descent.argmax(axis=1)
    bars = topics.assign(
        family=np.where(descent.max(axis=1) > 0.5, np.array(labels)[nearest], _MIXED),
        place=nearest + 0.01 * descent @ np.arange(len(labels)),
    ).sort_values(["n_topics", "place", "path"])
    gaps = _GAPS / bars["n_topics"]
    bottom = (bars["share"] + gaps).groupby(bars["n_topics"]).cumsum() - gaps / 2
    counts = bars["n_topics"]
    return bars.assign(
        top=bottom - bars["share"], bottom=bottom, left=counts - _BAR, right=counts + _BAR
    )


def _ribbons(flows: pd.DataFrame, bars: pd.DataFrame) -> pd.DataFrame:
    """Four points along each ribbon, which leaves and meets its bars level."""
    bars = bars.set_index(["n_topics", "topic"])
    source = bars.loc[list(zip(flows["n_topics"], flows["source"], strict=True))].reset_index()
    target = bars.loc[list(zip(flows["n_topics"] + 1, flows["target"], strict=True))].reset_index()
    mass = flows["mass"].reset_index(drop=True)

    def tops(end: pd.DataFrame, other: pd.DataFrame) -> pd.Series:
        stacked = mass[other["top"].argsort()].groupby([end["n_topics"], end["topic"]]).cumsum()
        return end["top"] + stacked - mass

    leaves, meets = tops(source, target), tops(target, source)
    points = [
        pd.DataFrame({"x": x, "top": top, "bottom": top + mass, "family": target["family"]})
        for x, top in (
            (source["right"], leaves),
            (source["right"] + 0.05, leaves),
            (target["left"] - 0.05, meets),
            (target["left"], meets),
        )
    ]
    return pd.concat([each[mass >= _LEAST_FLOW] for each in points]).reset_index(names="ribbon")


def _colour(colours: dict[str, str], **options: object) -> Spec:
    scale = {"domain": [*colours, _MIXED], "range": [*colours.values(), FAINT]}
    return field("family:N", title=None, scale=scale, **options)


_TOOLTIP = [
    field("n_topics:Q", title="Topics in the model"),
    field("name:N", title="Largest feature"),
    field("loading:Q", title="Its part of the topic", format=".0%"),
    field("share:Q", title="Mean share", format=".1%"),
    field("coherence:Q", title="Coherence", format=".2f"),
    field("refinement:Q", title="Refinement", format=".2f"),
]


def _flow(selection: TopicSelection, bars: pd.DataFrame, colours: dict[str, str]) -> alt.LayerChart:
    counts = selection.table["n_topics"].tolist()
    across = {
        "title": "Topics",
        "scale": {"domain": [counts[0] - 0.3, counts[-1] + 0.3], "nice": False, "zero": False},
        "axis": {"values": counts, "tickCount": len(counts), "format": "d", "grid": False},
    }
    down = {
        "y": field("top:Q", axis=None, scale={"domain": [0, 1 + _GAPS], "reverse": True}),
        "y2": {"field": "bottom"},
        "color": _colour(colours, legend={"orient": "bottom", "columns": 2, "labelLimit": 440}),
    }
    curves = {"x": field("x:Q", **across), "detail": field("ribbon:N"), **down}
    spans = {"x": field("left:Q", **across), "x2": {"field": "right"}, "tooltip": _TOOLTIP, **down}
    ribbon = {"type": "area", "interpolate": "monotone", "opacity": 0.35}
    chosen = bars[bars["n_topics"] == selection.recommended]
    return alt.layer(
        layer(ribbon, curves, data=_ribbons(selection.flows, bars)),
        layer({"type": "rect"}, spans, data=bars),
        layer({"type": "rect", "stroke": INK, "strokeWidth": 1.5}, spans, data=chosen),
        width=min(940, 110 * len(counts)),
        height=400,
    )


def _scores(bars: pd.DataFrame, colours: dict[str, str]) -> alt.HConcatChart:
    axis = {"labelAngle": 0, "labelOverlap": True}

    def panel(score: str) -> alt.LayerChart:
        encoding = {
            "x": {"field": "n_topics", "type": "ordinal", "title": "Topics", "axis": axis},
            "y": field(f"{score}:Q", title=score.capitalize(), scale={"domain": [0, 1]}),
            "color": _colour(colours, legend=None),
            "tooltip": _TOOLTIP,
        }
        dots = layer({"type": "circle", "size": 36, "opacity": 0.9}, encoding)
        return alt.layer(dots, width=430, height=170)

    return alt.hconcat(panel("coherence"), panel("refinement"), data=bars)
