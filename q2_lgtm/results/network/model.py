"""A fitted dynamic Bayesian network, with the evidence for its edges."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import pandas as pd

from q2_lgtm.results.network.parts import PHENOTYPE, NetworkSettings, Parameters
from q2_lgtm.results.result import TableResult, require, require_columns
from q2_lgtm.study import Visits

if TYPE_CHECKING:
    import networkx as nx

YES, NO = "yes", "no"
# The kinds of edge. The last are the edges into subject intercepts.
SELF, LAGGED, SAME_SLICE, SUBJECT_LEVEL = "self", "lagged", "same slice", "subject level"
CONSENSUS_SUPPORT = 0.5  # a majority of the bootstrap's networks


@dataclass(frozen=True, eq=False, kw_only=True)
class DynamicBayesianNetwork(TableResult):
    """`table` has a row per edge.

    `kind` is `self`, `lagged`, `same slice` or `subject level`. `coefficient` is in standard
    deviations of the target for one of the source (a feature's is within subjects, unless the
    dynamics are pooled or the edge is on subject intercepts). For a categorical source it is the
    largest difference of a `level` from the first level. `support` is blank without bootstraps.
    """

    columns: ClassVar = {
        "source": str,
        "target": str,
        "source_layer": str,
        "target_layer": str,
        "lag": float,
        "directed": str,
        "coefficient": float,
        "log_bayes_factor": float,
        "support": float,
        "q_value": float,
        "credible": str,
        "n_rows": float,
        "p_value": float,
        "kind": str,
        "level": str,
    }

    # Features layer by layer, then variables: `name`, `layer`, `discrete` and `constant` (within a
    # subject; both boolean), and for features `prevalence` and `mean` (in the table's units).
    nodes: pd.DataFrame
    # A row per family of tests: `source_layer`, `target_layer`, `lag`, `kind`, `n_candidates`,
    # `n_rows`, `n_subjects`, `typical_gap`, `n_edges`, `n_credible`, and the `smallest_effect`:
    # the coefficient that a typical candidate needs for an 80% chance of being credible alone.
    # It is blank where edges of the kind can't be tested.
    kinds: pd.DataFrame
    # A row per layer: `layer`, `n_samples`, `n_subjects`, `n_transitions`, `n_long_gaps`,
    # `typical_gap`, `max_gap`, `n_features_read`, `n_features_screened`, `n_features`, and with a
    # phenotype the features whose log Bayes factor is `above_5`, `above_10` and `above_15`.
    layers: pd.DataFrame
    # With a phenotype, the `accuracy` on held-out subjects with its `n_edges` most frequent edges.
    # The first row has none, and so the majority rate. `chosen` (boolean) marks the cut.
    consensus_curve: pd.DataFrame
    settings: NetworkSettings
    visits: Visits  # a row per subject and time; the phenotype is among the covariates
    values: np.ndarray  # (visits, features) standard values; NaN where a layer wasn't assayed
    previous: np.ndarray  # (visits, layers) the visit that a transition starts from, or -1
    parameters: Parameters

    def validate(self) -> None:
        super().validate()
        edges, nodes, layers = self.table, self.nodes, self.parameters.layers
        require_columns(nodes, {"name": str, "layer": str, "prevalence": float, "mean": float})
        require_columns(self.kinds, {"kind": str, "n_rows": float, "smallest_effect": float})
        require_columns(self.layers, {"layer": str, "n_transitions": float})
        features = [(layer.name, name) for layer in layers for name in layer.logs.feature_ids]
        keys = list(zip(nodes["layer"], nodes["name"], strict=True))
        require(keys[: len(features)] == features, "The nodes are not the layers' features.")
        frame, columns = self.visits.frame, self.visits.columns
        timed = [columns.state] * (self.settings.dynamics == "pooled")
        names = [name for name in (*columns.covariates, *timed) if frame[name].nunique() > 1]
        require(names == [name for _, name in keys[len(features) :]], "A column has no node.")
        variables = [frame[name] for name in names]
        self.parameters.validate([len(getattr(v.dtype, "categories", ())) for v in variables])
        require(
            self.values.shape == (len(self.visits), len(features))
            and self.previous.shape == (len(self.visits), len(layers))
            and ((self.previous >= -1) & (self.previous < len(self.visits))).all(),
            "The stored data don't match the visits and features.",
        )
        require(np.isfinite(self.values).any(axis=0).all(), "A feature has no stored value.")
        require((self.ends("source") >= 0).all(), "An edge's source is not a node.")
        require((self.ends("target") >= 0).all(), "An edge's target is not a node.")
        require(edges["lag"].isin([0, 1]).all(), "A lag is neither 0 nor 1.")
        require(np.isfinite(edges["coefficient"]).all(), "A coefficient is missing.")
        shares = edges[["support", "p_value", "q_value"]]
        require(not ((shares < 0) | (shares > 1)).any(axis=None), "A share is outside 0 to 1.")
        require(
            (edges["credible"] == np.where(edges["q_value"] <= self.settings.fdr, YES, NO)).all(),
            "The credible edges are not those that pass the false discovery rate.",
        )

    def ends(self, end: str) -> np.ndarray:
        """The position in `nodes` of each edge's `source` or `target`."""
        nodes = pd.MultiIndex.from_frame(self.nodes[["layer", "name"]])
        return nodes.get_indexer(pd.MultiIndex.from_frame(self.table[[f"{end}_layer", end]]))

    @property
    def markov_blanket(self) -> np.ndarray:
        """A mask of `nodes`: the phenotype, its parents and children, and their other parents,
        by credible edges alone."""
        credible = (self.table["credible"] == YES).to_numpy()
        sources, targets = self.ends("source")[credible], self.ends("target")[credible]
        inside = (self.nodes["layer"] == PHENOTYPE).to_numpy().copy()
        inside[targets[inside[sources]]] = True
        undirected = (self.table["directed"] == NO).to_numpy()[credible]
        partners = np.r_[sources[inside[targets]], targets[inside[sources] & undirected]]
        inside[partners] = True
        return inside

    @property
    def consensus(self) -> np.ndarray:
        """A mask of edges: the phenotype's most frequent, and frequent ones into their targets."""
        edges, curve = self.table, self.consensus_curve
        size = int(curve.loc[curve["chosen"], "n_edges"].sum())
        own = edges["source_layer"] == PHENOTYPE
        ranked = edges[own].sort_values(["support", "log_bayes_factor"], ascending=False)
        kept = edges.index.isin(ranked.index[:size])
        targets = self.ends("target")
        frequent = (edges["support"] >= CONSENSUS_SUPPORT).to_numpy()
        return kept | (frequent & np.isin(targets, targets[kept]))

    def graph(self) -> "nx.DiGraph":
        """Nodes are `layer:name:t-1` (features only) and `layer:name:t`. No attribute is blank."""
        import networkx as nx

        graph = nx.DiGraph()
        keys = self.nodes["layer"] + ":" + self.nodes["name"]
        nodes = self.nodes.assign(markov_blanket=self.markov_blanket)
        for position, node in enumerate(_records(nodes)):
            for when in ("t-1", "t") if position < self.values.shape[1] else ("t",):
                graph.add_node(f"{keys.iloc[position]}:{when}", slice=when, **node)
        edges = self.table.assign(consensus=self.consensus).drop(columns=["source", "target"])
        sources, targets = (keys.to_numpy()[self.ends(end)] for end in ("source", "target"))
        for source, target, edge in zip(sources, targets, _records(edges), strict=True):
            graph.add_edge(f"{source}:{'t-1' if edge['lag'] else 't'}", f"{target}:t", **edge)
        return graph


def _records(table: pd.DataFrame) -> list[dict]:
    return [
        {name: cell for name, cell in row.items() if pd.notna(cell)}
        for row in table.to_dict("records")
    ]
