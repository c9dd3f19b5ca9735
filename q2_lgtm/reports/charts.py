"""How charts look, and how their data reach the page.

Vega reads field names, tooltip titles and expressions as code. So users' text goes only into data
values, scale domains, and the titles of axes, legends and charts.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

if TYPE_CHECKING:  # importing it takes longer than writing a page that doesn't need it
    import altair as alt

INK, GREY, FAINT = "#1f2933", "#7b8794", "#d5dbe1"
BLUE, RED = "#0072b2", "#d55e00"

# Okabe and Ito's colours, with two of Tol's in place of their yellow and black.
_DISTINCT = (BLUE, RED, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#332288", "#882255", "#999999")
_VIRIDIS = np.array([(68, 1, 84), (59, 82, 139), (33, 145, 140), (94, 201, 98), (229, 212, 25)])

_TITLES = {"titleFontSize": 12, "titleFontWeight": "normal", "titleColor": INK, "labelColor": INK}
THEME = {
    "font": "Helvetica, Arial, sans-serif",
    "background": "white",
    "aria": False,  # its descriptions splice titles into expressions; captions describe figures
    "view": {"stroke": None, "continuousWidth": 420, "continuousHeight": 240},
    "axis": {
        **_TITLES,
        "labelFontSize": 11,
        "labelLimit": 260,
        "titleLimit": 400,
        "gridColor": "#eef1f4",
        "domainColor": GREY,
        "tickColor": GREY,
    },
    "axisQuantitative": {"tickCount": 5},
    "legend": {**_TITLES, "labelFontSize": 12, "labelLimit": 300, "symbolOpacity": 1},
    "header": {**_TITLES, "labelFontSize": 12, "labelFontWeight": "bold"},
    "title": {"fontSize": 12, "color": INK, "subtitleColor": INK, "anchor": "start"},
    "mark": {"color": BLUE},
    "text": {"color": INK},
    "range": {"category": _DISTINCT},
}


def palette(n_levels: int) -> list[str]:
    """Colours that colour-blind readers tell apart. Past nine, neighbours differ in lightness."""
    if n_levels <= len(_DISTINCT):
        return list(_DISTINCT[:n_levels])
    order = np.arange(n_levels)
    dark_light_dark = order // 2 + order % 2 * ((n_levels + 1) // 2)
    stops = np.linspace(0, n_levels - 1, len(_VIRIDIS))
    channels = [np.interp(dark_light_dark, stops, channel) for channel in _VIRIDIS.T]
    return [f"#{bytes(colour).hex()}" for colour in np.column_stack(channels).astype(np.uint8)]


def colour_scale(levels: Iterable[str]) -> "alt.Scale":
    """A colour for each level, with the legend in this order."""
    import altair as alt

    levels = list(levels)
    return alt.Scale(domain=levels, range=palette(len(levels)))


class ChartData:
    """The data of a page's charts, by column. Charts that repeat a column share one copy."""

    def __init__(self) -> None:
        self.columns: list[dict[str, Any]] = []
        self._places: dict[str, int] = {}

    def specify(self, chart: "alt.TopLevelMixin") -> dict[str, Any]:
        """The chart's Vega-Lite, and the place in `columns` of each field of each data set."""
        import altair as alt

        datasets: dict[str, dict[str, int]] = {}

        def named(frame: pd.DataFrame) -> dict[str, str]:
            name = f"data{len(datasets)}"
            datasets[name] = {field: self._place(values) for field, values in frame.items()}
            return {"name": name}

        alt.data_transformers.register("q2-lgtm", named)
        with alt.data_transformers.enable("q2-lgtm"), alt.theme.enable("none"):
            return {"spec": chart.to_dict(validate=False), "datasets": datasets}

    def _place(self, values: pd.Series) -> int:
        column = _compact(values)
        place = self._places.setdefault(repr(column), len(self.columns))
        if place == len(self.columns):
            self.columns.append(column)
        return place


def _compact(values: pd.Series) -> dict[str, Any]:
    """Distinct values, and a code for each row or run of rows; -1 is a missing value."""
    if values.dtype.kind == "f":
        values = pd.Series(rounded(values.to_numpy(float)))
    codes, distinct = pd.factorize(values)
    if len(distinct) > len(values) / 2 and codes.min() >= 0:
        return {"values": values.tolist()}
    starts = np.flatnonzero(np.diff(codes, prepend=-2))
    if len(starts) > len(codes) / 2:
        return {"values": distinct.tolist(), "codes": codes.tolist()}
    runs = np.diff(starts, append=len(codes))
    return {"values": distinct.tolist(), "codes": codes[starts].tolist(), "runs": runs.tolist()}


def rounded(values: np.ndarray, digits: int = 4) -> np.ndarray:
    """Leading digits of each value, or of their range where that is finer (dates, say)."""
    is_finite = np.isfinite(values)
    extent = np.ptp(values[is_finite]) if is_finite.any() else 0
    values = np.where(is_finite, values, np.nan)
    size = np.minimum(np.abs(values), extent or np.inf)
    scale = 10.0 ** (digits - 1 - np.floor(np.log10(size.clip(min=1e-300)))).clip(min=0)
    return (values * scale).round() / scale
