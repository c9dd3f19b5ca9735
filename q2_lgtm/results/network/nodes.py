"""The nodes of a two-slice network, and the one place that knows how they are numbered."""

from dataclasses import dataclass
from typing import NewType, TypeVar, overload

import numpy as np

Node = NewType("Node", int)
Edge = tuple[Node, Node]  # the source, and the target
_OneOrMany = TypeVar("_OneOrMany", int, np.ndarray)


@dataclass(frozen=True)
class NodeNumbering:
    """Features at this visit, then features at the previous visit, then variables.

    Features run layer by layer, and a feature's position is also its node at this visit. The
    variables are the covariates, the phenotype and, if it is a node, time. Stored networks hold
    these numbers, so the order can't change. Each method takes one value or an array.
    """

    n_features: int

    @property
    def n_feature_nodes(self) -> int:
        return 2 * self.n_features

    @overload
    def of_feature(self, feature: int, lag: int = 0) -> Node: ...
    @overload
    def of_feature(self, feature: np.ndarray, lag: int | np.ndarray = 0) -> np.ndarray: ...
    def of_feature(self, feature: int | np.ndarray, lag: int | np.ndarray = 0) -> int | np.ndarray:
        """The node of a feature at this visit (lag 0) or at the previous one (lag 1)."""
        return feature + lag * self.n_features

    @overload
    def of_variable(self, variable: int) -> Node: ...
    @overload
    def of_variable(self, variable: np.ndarray) -> np.ndarray: ...
    def of_variable(self, variable: int | np.ndarray) -> int | np.ndarray:
        return self.n_feature_nodes + variable

    def is_feature(self, node: Node | np.ndarray) -> np.ndarray:
        return np.less(node, self.n_feature_nodes)

    def is_variable(self, node: Node | np.ndarray) -> np.ndarray:
        return ~self.is_feature(node)

    def feature(self, node: _OneOrMany) -> _OneOrMany:
        """A feature's node as a position among the features."""
        return node % self.n_features

    def lag(self, node: _OneOrMany) -> _OneOrMany:
        """1 for a feature at the previous visit, and 0 for any other node."""
        return node // self.n_features * (node < self.n_feature_nodes)

    def variable(self, node: _OneOrMany) -> _OneOrMany:
        """A variable's node as a position among the variables."""
        return node - self.n_feature_nodes

    def to_rows(self, nodes: np.ndarray) -> np.ndarray:
        """Rows of a network's table of nodes, which has each feature once, then the variables."""
        after_features = self.n_features + self.variable(nodes)
        return np.where(self.is_feature(nodes), self.feature(nodes), after_features)

    def of_rows(self, rows: np.ndarray, lags: int | np.ndarray = 0) -> np.ndarray:
        """The inverse of `to_rows`."""
        variables = self.of_variable(rows - self.n_features)
        return np.where(rows < self.n_features, self.of_feature(rows, lags), variables)

    def by_lag(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From a column for each node: those of features at this visit, and at the previous."""
        return columns[:, : self.n_features], columns[:, self.n_features : self.n_feature_nodes]
