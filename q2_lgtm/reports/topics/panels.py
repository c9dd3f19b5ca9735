"""A panel for each topic, with a curve and its band for each level."""

from collections.abc import Iterable
from textwrap import fill

import altair as alt
import numpy as np
import pandas as pd

from q2_lgtm.reports.charts import palette
from q2_lgtm.reports.topics.layers import Spec, field, layer
from q2_lgtm.reports.topics.names import Names
from q2_lgtm.reports.topics.schedules import episode_layers

MOST_LEVELS = 9  # in one figure

# Mostly Tol's muted colours, none of which a level ever has.
_TOPIC_COLOURS = (
    *("#ddcc77", "#aa4499", "#44aa99", "#8c613c", "#bbaadd"),
    *("#999933", "#cc6677", "#117733", "#bbdde6"),
)

NAME_AXIS = {"title": None, "ticks": False, "labelLimit": 380, "labelPadding": 5}


def topic_palette(n_topics: int) -> list[str]:
    return list(_TOPIC_COLOURS[:n_topics]) if n_topics <= len(_TOPIC_COLOURS) else palette(n_topics)


def topic_scale(labels: Iterable[str]) -> alt.Scale:
    labels = list(labels)
    return alt.Scale(domain=labels, range=topic_palette(len(labels)))


def level_colours(levels: list[str], known: list[str], title: str | None) -> Spec:
    """A level keeps its colour in all figures, unless too many are `known`. No title, no legend."""
    domain = known if set(levels) <= set(known) and len(known) <= MOST_LEVELS else levels
    legend = {"title": title, "values": levels, "orient": "top", "columns": 5, "titleLimit": 900}
    scale = {"domain": domain, "range": palette(len(domain))}
    return field("level:N", scale=scale, legend=legend if title else None)


def with_segments(rows: pd.DataFrame, times: np.ndarray) -> pd.DataFrame:
    """A curve gets a new `segment` after each long stretch in which only other levels occur."""
    ends = rows["position"]
    starts = ends.groupby([rows["level"], rows["topic"]]).shift().fillna(ends)
    is_skipped = np.searchsorted(times, ends) > np.searchsorted(times, starts, "right")
    is_gap = is_skipped & (ends - starts > np.ptp(times) / 10)
    return rows.assign(segment=is_gap.groupby([rows["level"], rows["topic"]]).cumsum())


def curve_layers(encoding: Spec, *transforms: Spec) -> list[alt.Chart]:
    """A band from `lower` to `upper`, and a line that shows its values under the pointer."""
    tooltip = [
        field("level:N", title="Level"),
        field("position:Q", title="At", format=".4~r"),
        *(field(f"{name}:Q", format=".1%") for name in (encoding["y"]["field"], "lower", "upper")),
    ]
    band = {"y": field("lower:Q", stack=None), "y2": {"field": "upper"}}
    line = {"type": "line", "strokeWidth": 2, "strokeCap": "round"}
    return [
        layer({"type": "area", "opacity": 0.2}, encoding | band, *transforms),
        layer(line, encoding | {"tooltip": tooltip}, *transforms),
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
    header = {
        "title": None,
        "labelExpr": "split(datum.label, '\\n')",
        "labelAnchor": "start",
        "labelPadding": 4 + 14 * max(title.count("\n") for title in titles.values()),
    }
    layers = layers + episode_layers(names.episodes, labelled=False) if along_time else layers
    own = {"x": "independent", "y": "independent"}
    return alt.FacetChart(
        rows,
        spec=alt.layer(*layers, width=width, height=0.55 * width),
        facet=field("topic:N", sort=list(titles.values()), header=header),
        columns=columns,
        spacing=14,
        resolve={"axis": own, "scale": {"y": "shared" if same_scale else "independent"}},
    )


def position_axis(title: str) -> Spec:
    scale = {"zero": False, "nice": False}
    return field("position:Q", title=title, scale=scale, axis={"grid": False})
