"""The settings and parameters of a fitted network: all that inference needs."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from q2_lgtm.results.network.nodes import Node, NodeNumbering
from q2_lgtm.results.result import require

LAYERS = ("taxa", "pathways", "metabolites")
COVARIATES, PHENOTYPE = "covariates", "phenotype"  # the layers of metadata columns
# With fewer subjects, the tests of edges cut long series into segments. Their p-values are compared
# with thresholds far out in a t distribution's tail, which is heavy with few clusters.
ENOUGH_CLUSTERS = 100


@dataclass(frozen=True)
class NetworkSettings:
    phenotype_column: str | None = None
    n_features: int = 50
    min_time_points: int = 3
    min_prevalence: float = 0.1
    feature_selection: str = "auto"
    min_log_bayes_factor: float | None = None
    dynamics: str = "within"
    edge_rules: tuple[str, ...] | None = None
    max_gap: float | None = None
    search: str = "hill-climbing"
    score: str = "bayesian"
    max_parents: int = 3
    prior_sample_size: float = 10.0
    prior_variance: float = 1.0
    n_bootstraps: int = 100
    fdr: float = 0.1
    random_seed: int = 0

    @property
    def selection_method(self) -> str:
        """`feature_selection`, with `auto` settled."""
        by_default = "prevalence" if self.phenotype_column is None else "random-forest"
        return by_default if self.feature_selection == "auto" else self.feature_selection


@dataclass(frozen=True, eq=False)
class LogScale:
    """From a table to logs: centred log-ratios if it is compositional, and plain logs if not."""

    compositional: bool
    feature_ids: pd.Index
    floors: np.ndarray  # (features,) the value of a zero
    reference_ids: pd.Index  # the features whose geometric mean is the denominator
    reference_logs: np.ndarray  # (reference features,) mean log where present


@dataclass(frozen=True, eq=False)
class FittedLayer:
    """A feature's standard value is (its log - its trend at that time) / its spread."""

    name: str
    logs: LogScale
    knots: np.ndarray  # (knots,) times
    trend: np.ndarray  # (knots, features), linear between knots and flat beyond them
    spreads: np.ndarray  # (features,)
    typical_gap: float
    max_gap: float
    # The log-ratio of all that the network leaves out of a composition.
    remainder_mean: float
    remainder_spread: float

    def validate(self) -> None:
        logs, n = self.logs, len(self.logs.feature_ids)
        require(
            logs.floors.shape == self.spreads.shape == (n,)
            and self.trend.shape == (len(self.knots), n)
            and logs.reference_logs.shape == (len(logs.reference_ids),),
            f"The arrays of the {self.name} differ in size.",
        )
        arrays = (logs.floors, logs.reference_logs, self.knots, self.trend, self.spreads)
        require(
            all(np.isfinite(array).all() for array in arrays) and (self.spreads > 0).all(),
            f"The scale of the {self.name} has impossible numbers.",
        )


@dataclass(frozen=True)
class Family:
    """A feature's linear Gaussian distribution, for each configuration of `splits`."""

    parents: tuple[Node, ...]  # a categorical one has a coefficient for each level but the first
    splits: tuple[Node, ...]  # discrete parents; the last one's levels vary fastest
    coefficients: tuple[tuple[float, ...], ...]  # (configurations, 1 + columns), intercept first
    variances: tuple[float, ...]  # (configurations,)


@dataclass(frozen=True)
class PhenotypePrior:
    parents: tuple[Node, ...]
    probabilities: tuple[tuple[float, ...], ...]  # (configurations, levels)


@dataclass(frozen=True, eq=False)
class Parameters:
    """A standard value is a subject intercept plus a deviation. Each has a family per feature."""

    layers: tuple[FittedLayer, ...]
    intercepts: tuple[Family, ...]  # empty when the dynamics are pooled
    first_slices: tuple[Family, ...]  # deviations in a first slice
    transitions: tuple[Family, ...]  # deviations in later slices; the residual is the innovation
    innovations: tuple[Family, ...]  # given contemporaneous parents; a variance is the share left
    phenotype: PhenotypePrior | None

    @property
    def numbering(self) -> NodeNumbering:
        return NodeNumbering(sum(len(layer.spreads) for layer in self.layers))

    def validate(self, n_levels: list[int]) -> None:
        """`n_levels` has each variable's number of levels, and 0 if it is continuous."""
        for layer in self.layers:
            layer.validate()
        p = self.numbering.n_features
        counts = np.array([0] * self.numbering.n_feature_nodes + n_levels)
        widths = np.where(counts > 0, counts - 1, 1)
        require(
            len(self.first_slices) == len(self.transitions) == len(self.innovations) == p
            and len(self.intercepts) in (0, p),
            "Each feature needs one family.",
        )
        for family in self.intercepts + self.first_slices + self.transitions + self.innovations:
            members = family.parents + family.splits
            require(all(0 <= m < len(counts) for m in members), "A parent is not a node.")
            shape = (counts[list(family.splits)].prod(), 1 + widths[list(family.parents)].sum())
            require(
                np.shape(family.coefficients) == shape and len(family.variances) == shape[0],
                "A family's coefficients don't match its parents.",
            )
            require(min(family.variances) > 0, "A variance is not positive.")
        if self.phenotype:
            probabilities = np.array(self.phenotype.probabilities)
            require(
                len(probabilities) == counts[list(self.phenotype.parents)].prod()
                and (probabilities > 0).all()
                and np.allclose(probabilities.sum(axis=1), 1),
                "The phenotype's probabilities don't fit its parents or don't sum to 1.",
            )
