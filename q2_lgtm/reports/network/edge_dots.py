"""The dots behind each edge. A page gets these, and never the table of visits."""

from typing import Any

import numpy as np
import pandas as pd

from q2_lgtm.reports.charts import rounded
from q2_lgtm.reports.dots import evenly, microaggregated
from q2_lgtm.results.network.model import SUBJECT_LEVEL, DynamicBayesianNetwork

MOST_DOTS, MOST_DOTS_OF_AN_EDGE = 500_000, 2000


def edge_dots(network: DynamicBayesianNetwork) -> list[dict[str, Any]]:
    """For each edge, the values of its source, the target's values at each, and the `total` of
    the transitions in which both ends were measured, or of the subjects."""
    edges, subjects = network.table, network.visits.subjects
    at_visits, usual = _node_values(network)
    layers = [layer.name for layer in network.parameters.layers]
    first_visits = np.unique(subjects, return_index=True)[1]
    most = min(MOST_DOTS_OF_AN_EDGE, MOST_DOTS // max(len(edges), 1))
    plots = []
    for edge, source, target in zip(
        edges.itertuples(), network.ends("source"), network.ends("target"), strict=True
    ):
        if edge.kind == SUBJECT_LEVEL:
            values, before, now = usual, first_visits, first_visits
        else:
            previous = network.previous[:, layers.index(edge.target_layer)]
            values, now = at_visits, np.flatnonzero(previous >= 0)
            before = previous[now] if edge.lag else now
        pairs = {"source": values[source][before], "target": values[target][now]}
        measured = pd.DataFrame(pairs, subjects[now]).dropna()
        drawn = measured.iloc[evenly(len(measured), most)]
        plots.append(_by_source(_untraceable(drawn), len(measured)))
    return plots


def _node_values(network: DynamicBayesianNetwork) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """For each node, a value at each visit: as the dynamics see it, and its subject's usual one."""
    features = pd.DataFrame(network.values.astype(float))
    subjects = network.visits.subjects
    means = features.groupby(subjects).transform("mean")
    if network.settings.dynamics == "within":
        features -= means
    variables = network.visits.frame[network.nodes["name"].iloc[features.shape[1] :]]

    def columns(*frames: pd.DataFrame) -> list[np.ndarray]:
        return [values.to_numpy() for frame in frames for _, values in frame.items()]

    return (
        columns(features.round(2), variables),
        columns(means.round(2), variables.groupby(subjects).transform("last")),
    )


def _untraceable(dots: pd.DataFrame) -> pd.DataFrame:
    """The index of `dots` has their subjects."""
    blurred = {
        end: microaggregated(values.to_numpy(float), dots.index.to_numpy())
        for end, values in dots.select_dtypes("number").items()
    }
    return dots.assign(**blurred).sort_values(["source", "target"], ignore_index=True)


def _by_source(dots: pd.DataFrame, total: int) -> dict[str, Any]:
    sources, starts = np.unique(dots["source"].to_numpy(), return_index=True)
    targets = np.split(dots["target"].to_numpy().round(2), starts)[1:]
    return {
        "sources": (rounded(sources) if sources.dtype.kind == "f" else sources).tolist(),
        "targets": [each.tolist() for each in targets],
        "total": total,
    }
