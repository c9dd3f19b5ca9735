"""The dots behind each edge. A page gets these, and never the table of visits."""

from typing import Any

import numpy as np
import pandas as pd

from q2_lgtm.reports.dots import evenly, microaggregated
from q2_lgtm.reports.network.shown import ShownNetwork

MOST_DOTS, MOST_DOTS_OF_AN_EDGE = 500_000, 2000
_DECIMALS = 2  # of a standard deviation


def edge_dots(shown: ShownNetwork) -> list[dict[str, Any]]:
    """For each edge, the values of its source, the target's values at each, and the `total` of
    the visits or subjects that they were drawn from."""
    n_edges = len(shown.network.table)
    most = min(MOST_DOTS_OF_AN_EDGE, MOST_DOTS // max(n_edges, 1))
    return [_plot(shown.partial_residuals(edge), most) for edge in range(n_edges)]


def _plot(dots: pd.DataFrame, most: int) -> dict[str, Any]:
    """Microaggregated, and sorted by value. The index of `dots` has their subjects."""
    drawn = dots.iloc[evenly(len(dots), most)]
    sources, targets = drawn["source"], _blurred(drawn["target"])
    if sources.dtype != "category":
        sources = _blurred(sources)
    codes, distinct = pd.factorize(sources, sort=True)
    order = np.lexsort((targets, codes))
    by_source = np.split(targets[order], np.bincount(codes).cumsum())[:-1]
    return {
        "sources": distinct.tolist(),
        "targets": [each.tolist() for each in by_source],
        "total": len(dots),
    }


def _blurred(values: pd.Series) -> np.ndarray:
    return _rounded(microaggregated(_rounded(values.to_numpy(float)), values.index.to_numpy()))


def _rounded(values: np.ndarray) -> np.ndarray:
    return values.round(_DECIMALS) + 0  # with no minus zero
