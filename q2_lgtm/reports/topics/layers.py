"""Chart layers from Vega-Lite's own dictionaries, for figures that a report repeats.

Altair's `encode` and `mark_*` copy and check a chart's objects at every call, which takes longer
than computing what the chart shows.
"""

from typing import Any

import altair as alt
import pandas as pd
from altair.utils.schemapi import debug_mode

Spec = dict[str, Any]
_TYPES = {"Q": "quantitative", "N": "nominal"}


def field(shorthand: str, **options: object) -> Spec:
    """As Altair reads `share:Q`. The name is always one of ours."""
    name, kind = shorthand.split(":")
    return {"field": name, "type": _TYPES[kind], **options}


def layer(
    mark: Spec, encoding: Spec, *transforms: Spec, data: pd.DataFrame | None = None
) -> alt.Chart:
    """Without `data`, it draws those of the chart that holds it."""
    given: Spec = {"mark": mark, "transform": list(transforms)}
    with debug_mode(False):  # no check against the schema: the tests draw every figure
        channels = alt.FacetedEncoding(**encoding)
    return alt.Chart(alt.Undefined if data is None else data, encoding=channels, **given)
