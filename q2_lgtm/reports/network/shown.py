"""A network with what its report needs beside it, and its edges as the report words them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from q2_lgtm.reports.taxa import feature_names
from q2_lgtm.results.network.model import (
    LAGGED,
    SAME_SLICE,
    SELF,
    SUBJECT_LEVEL,
    DynamicBayesianNetwork,
)

DECIMALS = 6  # of a level's effect; later digits depend on the order of the subjects
KIND_NAMES = {
    LAGGED: "lagged",
    SAME_SLICE: "same visit",
    SUBJECT_LEVEL: "between subjects",
    SELF: "self",
}


@dataclass(frozen=True, eq=False)
class ShownNetwork:
    """An edge is named by its row in the network's table."""

    network: DynamicBayesianNetwork
    references: Mapping[str, int]  # the code of each categorical column's reference level
    level_effects: Mapping[int, pd.Series]  # of an edge from such a column, by level
    partial_residuals: Callable[[int], pd.DataFrame]  # an edge's `source` and `target`, by subject


def node_labels(network: DynamicBayesianNetwork, taxonomy: pd.Series | None) -> np.ndarray:
    labels = network.nodes["name"].copy()
    is_taxon = network.nodes["layer"] == "taxa"
    labels[is_taxon] = labels[is_taxon].map(feature_names(labels[is_taxon], taxonomy))
    return labels.to_numpy()


def named_edges(shown: ShownNetwork, labels: np.ndarray) -> pd.DataFrame:
    """The network's table with its ends' names. An edge from a categorical column has the `level`
    that is farthest from the `reference`, and the `coefficient` of that difference."""
    network = shown.network
    edges = network.table.reset_index(drop=True).assign(
        reference=None,
        source_name=labels[network.ends("source")],
        target_name=labels[network.ends("target")],
    )
    for edge, effects in shown.level_effects.items():
        differences = _from_reference(shown, edge).dropna()
        # The table is against the first level, which stays where the rows lack the chosen one.
        code = shown.references[edges.at[edge, "source"]] if len(differences) else 0
        edges.at[edge, "reference"] = effects.index[code]
        if code:
            level = differences.abs().idxmax()
            edges.loc[edge, ["level", "coefficient"]] = level, differences[level]
    return edges


def by_level(shown: ShownNetwork, edges: pd.DataFrame) -> pd.DataFrame:
    """`named_edges`, with a row for every level of a categorical source but the reference. The
    index still names the edge."""
    rows = []
    for edge, row in edges.to_dict("index").items():
        differences = _from_reference(shown, edge).dropna() if edge in shown.level_effects else {}
        changes = [{"level": level, "coefficient": size} for level, size in differences.items()]
        rows += [row | change | {"edge": edge} for change in changes or [{}]]
    return pd.DataFrame(rows, columns=[*edges, "edge"]).set_index("edge").rename_axis(None)


def _from_reference(shown: ShownNetwork, edge: int) -> pd.Series:
    effects = shown.level_effects[edge]
    reference = effects.index[shown.references[shown.network.table["source"].iloc[edge]]]
    return (effects.drop(reference) - effects[reference]).round(DECIMALS)
