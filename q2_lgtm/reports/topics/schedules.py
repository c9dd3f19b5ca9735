"""The episodes of covariates that all subjects have at the same times."""

from collections.abc import Sequence

import altair as alt
import pandas as pd

from q2_lgtm.reports.charts import INK
from q2_lgtm.reports.topics.layers import field, layer
from q2_lgtm.study import Visits

_MOST_EPISODES = 12  # more would hide the figure that they mark


def episodes(visits: Visits, scheduled: Sequence[str]) -> pd.DataFrame:
    """The `position` in time at which most subjects start a level or have an event, and a `label`.

    A quantity has no episodes.
    """
    rows = []
    for name in scheduled:
        if name in visits.columns.events:
            rows.append((visits.frame[name].median(), name))
        elif visits.is_categorical(name):
            usual = pd.crosstab(visits.times, visits.frame[name].array).idxmax(axis=1)
            starts = usual[usual != usual.shift()].iloc[1:]
            prefix = f"{name}: " * (len(scheduled) > 1)
            rows += [(time, prefix + level) for time, level in starts.items()]
    return pd.DataFrame(rows if len(rows) <= _MOST_EPISODES else [], columns=["position", "label"])


def levels_in_order(visits: Visits, name: str, is_scheduled: bool) -> list[str]:
    """As they occur, on a schedule."""
    column = visits.frame[name]
    if not is_scheduled:
        return column.cat.categories.tolist()
    starts = visits.frame[visits.columns.state].groupby([column, visits.subjects], observed=True)
    typical = starts.min().groupby(level=0, observed=True).median()
    return typical.sort_values(kind="stable").index.tolist()


def episode_layers(starts: pd.DataFrame, labelled: bool) -> list[alt.Chart]:
    """A line where each starts, for a chart along the study's time."""
    if starts.empty:
        return []
    x = {"x": field("position:Q")}
    rule = {"type": "rule", "color": INK, "opacity": 0.6, "strokeDash": [3, 3]}
    layers = [layer(rule, x, data=starts)]
    if labelled:
        text = {"type": "text", "angle": 330, "align": "left", "fontSize": 11, "limit": 160}
        layers.append(layer(text, x | {"y": {"value": -6}, "text": field("label:N")}, data=starts))
    return layers
