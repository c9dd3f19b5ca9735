"""A panel for each topic, with a curve and its band for each level."""

from collections.abc import Iterable
from textwrap import fill

import altair as alt
import numpy as np
import pandas as pd

from q2_lgtm.reports.charts import colour_scale, palette
from q2_lgtm.reports.topics.names import Names
from q2_lgtm.reports.topics.schedules import episode_layers

MOST_LEVELS = 9  # in one figure

# Mostly Tol's muted colours, none of which a level ever has.
_TOPIC_COLOURS = (
    *("#ddcc77", "#aa4499", "#44aa99", "#8c613c", "#bbaadd"),
    *("#999933", "#cc6677", "#117733", "#bbdde6"),
)

NAME_AXIS = alt.Axis(title=None, ticks=False, labelLimit=340, labelPadding=5)


def topic_palette(n_topics: int) -> list[str]:
    return list(_TOPIC_COLOURS[:n_topics]) if n_topics <= len(_TOPIC_COLOURS) else palette(n_topics)


def topic_scale(labels: Iterable[str]) -> alt.Scale:
    labels = list(labels)
    return alt.Scale(domain=labels, range=topic_palette(len(labels)))


def level_colours(levels: list[str], known: list[str], title: str | None) -> alt.Color:
    """A level keeps its colour in all figures, unless too many are `known`. No title, no legend."""
    domain = known if set(levels) <= set(known) and len(known) <= MOST_LEVELS else levels
    legend = alt.Legend(title=title, values=levels, orient="top", columns=5, titleLimit=900)
    return alt.Color("level:N", scale=colour_scale(domain), legend=legend if title else None)


def with_segments(rows: pd.DataFrame, times: np.ndarray) -> pd.DataFrame:
    """A curve gets a new `segment` after each long stretch in which only other levels occur."""
    ends = rows["position"]
    starts = ends.groupby([rows["level"], rows["topic"]]).shift().fillna(ends)
    is_skipped = np.searchsorted(times, ends) > np.searchsorted(times, starts, "right")
    is_gap = is_skipped & (ends - starts > np.ptp(times) / 10)
    return rows.assign(segment=is_gap.groupby([rows["level"], rows["topic"]]).cumsum())


def curve_layers(base: alt.Chart, value: str) -> list[alt.Chart]:
    """A band from `lower` to `upper`, and a line that shows its values under the pointer."""
    tooltip = [
        alt.Tooltip("level:N", title="Level"),
        alt.Tooltip("position:Q", title="At", format=".4~r"),
        *(alt.Tooltip(f"{name}:Q", format=".1%") for name in (value, "lower", "upper")),
    ]
    return [
        base.mark_area(opacity=0.2).encode(y=alt.Y("lower:Q", stack=None), y2=alt.Y2("upper:Q")),
        base.mark_line(strokeWidth=2, strokeCap="round").encode(tooltip=tooltip),
    ]


def by_topic(
    layers: list[alt.Chart], rows: pd.DataFrame, names: Names, along_time: bool, same_scale: bool
) -> alt.FacetChart:
    """Each layer draws some of `rows`, which have a `topic` column."""
    n_topics = len(names.long)
    columns = 2 if n_topics == 4 else 3 if n_topics <= 9 else 4
    width = 275 if columns < 4 else 195
    titles = {topic: fill(name, width // 7) for topic, name in names.long.items()}
    rows = rows.assign(topic=rows["topic"].map(titles))
    header = alt.Header(
        title=None,
        labelExpr="split(datum.label, '\\n')",
        labelAnchor="start",
        labelPadding=4 + 14 * max(title.count("\n") for title in titles.values()),
    )
    facet = alt.Facet("topic:N", sort=list(titles.values()), header=header)
    layers = layers + episode_layers(names.episodes, labelled=False) if along_time else layers
    panel = alt.layer(*layers, data=rows).properties(width=width, height=0.55 * width)
    own = {"x": "independent", "y": "independent"}
    resolve = {"axis": own, "scale": {"y": "shared" if same_scale else "independent"}}
    return panel.facet(facet, columns=columns, spacing=14, resolve=resolve)


def position_axis(title: str) -> alt.X:
    return alt.X(
        "position:Q", title=title, scale=alt.Scale(zero=False, nice=False), axis={"grid": False}
    )
