"""What else is learnt with networks: posteriors, differences between groups, feature rankings."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from q2_lgtm.results.network.parts import NetworkSettings
from q2_lgtm.results.result import TableResult, require, require_columns

RANKING_METHODS = ("chi-squared", "anova", "mutual-information", "random-forest")
BAYES_FACTOR_CUTS = (5, 10, 15)
GROUP_MEAN, MIXED = "mean_in_", "mixed"


@dataclass(frozen=True, eq=False)
class NetworkPosterior(TableResult):
    """A row per visit and feature, and per visit and `level` of the phenotype.

    A `target` is given the subject's evidence up to and including that visit, and a value that is
    `evidence` is given all of that but itself. `log_mean` and `log_sd` describe the log-ratio, or
    a metabolite's log. `predicted` and `observed` are in the table's units. `surprise` is minus
    log10 of the probability of a value as far out as the one observed, or of the observed level.
    """

    columns: ClassVar = {
        "subject": str,
        "time": float,
        "layer": str,
        "variable": str,
        "role": str,
        "level": str,
        "probability": float,
        "predicted": float,
        "observed": float,
        "log_mean": float,
        "log_sd": float,
        "z_score": float,
        "surprise": float,
    }

    def validate(self) -> None:
        super().validate()
        levels = self.table.dropna(subset="level")
        totals = levels.groupby(["subject", "time"])["probability"].sum()
        require(np.allclose(totals, 1), "A visit's probabilities don't sum to 1.")
        require(not (self.table["log_sd"] <= 0).any(), "A standard deviation is not positive.")


@dataclass(frozen=True, eq=False, kw_only=True)
class NetworkComparison(TableResult):
    """A row per group and edge of any group's network.

    `difference` is from the first group. `p_value`, `q_value` and `differs` are the same in all of
    an edge's rows: they test whether it has one coefficient in every group. `selected`,
    `credible` and `support` say what the group's own network makes of the edge.
    """

    columns: ClassVar = {
        "source": str,
        "target": str,
        "source_layer": str,
        "target_layer": str,
        "lag": float,
        "kind": str,
        "group": str,
        "coefficient": float,
        "difference": float,
        "p_value": float,
        "q_value": float,
        "differs": str,
        "selected": str,
        "credible": str,
        "support": float,
    }

    groups: pd.DataFrame  # `group`, `layer`, `n_subjects`, `n_transitions`, `typical_gap`
    group_column: str
    fdr: float
    features: pd.DataFrame  # the `layer` and `name` of each that the networks have
    # A row per kind of edge: `source_layer`, `target_layer`, `lag`, `kind`, `n_tested`,
    # `n_differing`, and the `smallest_difference` that would be found, blank if there is none.
    kinds: pd.DataFrame
    # The credible edges between two features in the whole study's network, and those tested.
    n_links: int
    n_links_tested: int
    settings: NetworkSettings | None  # version 1 kept neither these nor `kinds` and the links
    cluster_column: str | None

    def validate(self) -> None:
        super().validate()
        table = self.table
        require_columns(self.groups, {"group": str, "layer": str, "n_transitions": float})
        require(set(table["group"]) == set(self.groups["group"]), "The groups don't match.")
        tests = table[["p_value", "q_value"]]
        require(((tests >= 0) & (tests <= 1)).all(axis=None), "A p-value is outside 0 to 1.")


@dataclass(frozen=True, eq=False, kw_only=True)
class FeatureRankings(TableResult):
    """A row per feature, with each method's score and its rank, 1 being the most relevant.

    `direction` is `higher in` a group, or `mixed` where abundances and their logs disagree. Each
    group has a column `mean_in_` and its name: a proportion, or else in the table's units.
    """

    columns: ClassVar = {"prevalence": float, "log_bayes_factor": float, "direction": str} | {
        f"{method.replace('-', '_')}_{part}": float
        for method in RANKING_METHODS
        for part in ("score", "rank")
    }

    phenotype_column: str
    settings: NetworkSettings | None  # version 1 didn't keep them
    compositional: bool = True
    cluster_column: str | None = None

    def validate(self) -> None:
        super().validate()
        require(self.table.index.is_unique, "Each feature needs one row.")
        ranks = np.sort(
            self.table[[name for name in self.columns if name.endswith("_rank")]].to_numpy(), axis=0
        )
        require((np.arange(1, len(ranks) + 1) == ranks.T).all(), "Ranks must run from 1, untied.")
