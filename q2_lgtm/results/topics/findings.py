"""What a topic model says about a study. Topics are named `topic_1`..., in falling mean share."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import pandas as pd

from q2_lgtm.results.conventions import ALL, FALSE_DISCOVERY_RATE
from q2_lgtm.results.result import TableResult, least_q_values, require, require_columns

N_DRAWS = 100  # refits behind each band and interval, which fix a standard error to 7%
# With fewer subjects, noise is drawn for each sample, and findings hold for these subjects only.
MIN_RESAMPLED_SUBJECTS = 8


@dataclass(frozen=True, eq=False)
class TopicLoadings(TableResult):
    """A row per feature, and a column per topic that sums to 1."""

    def validate(self) -> None:
        require(self.table.size and self.table.index.is_unique, "Each feature needs one row.")
        require_columns(self.table, dict.fromkeys(self.table.columns, float))
        values = self.table.to_numpy()
        require(
            (values >= 0).all() and np.allclose(values.sum(axis=0), 1, atol=1e-4),
            "Each topic's loadings must be non-negative and sum to 1.",
        )


@dataclass(frozen=True, eq=False)
class CovariateEffects(TableResult):
    """A row per covariate (time, subject and events too) and topic (`all` for the aggregate).

    `test` names the test behind `p_value` or, where that is blank, says why there is none.
    docs/evidence.md defines the other columns. An interaction has no Sobol' index.
    """

    columns: ClassVar = {
        "covariate": str,
        "topic": str,
        "sobol": float,
        "sobol_lower": float,
        "sobol_upper": float,
        "weighted_sobol": float,
        "p_value": float,
        "q_value": float,
        "test": str,
        "change_p_value": float,
        "change_q_value": float,
        "baseline_p_value": float,
        "variance_explained": float,
    }

    model_fingerprint: str = ""

    def validate(self) -> None:
        super().validate()
        table = self.table
        require(not table.duplicated(["covariate", "topic"]).any(), "A row is repeated.")
        indices = table[["sobol", "weighted_sobol"]]
        require(not (indices < 0).any(axis=None), "A Sobol' index is negative.")
        probabilities = table.filter(regex="[pq]_value$")
        require(
            not ((probabilities < 0) | (probabilities > 1)).any(axis=None),
            "A p-value is outside 0 to 1.",
        )

    @property
    def significant(self) -> list[str]:
        """Covariates whose aggregate passes the false discovery rate, as a difference or as a
        change, the largest first."""
        overall = self.table[self.table["topic"] == ALL].sort_values("sobol", ascending=False)
        passes = least_q_values(overall) <= FALSE_DISCOVERY_RATE
        return overall.loc[passes, "covariate"].tolist()


@dataclass(frozen=True, eq=False)
class TopicContrasts(TableResult):
    """Each level's share of each topic minus the reference level's, over time.

    `lower` and `upper` hold for all times of a curve at once. A numeric covariate's level is its
    upper quartile, against its lower. An event's is `after the event`, against `no event`, and its
    `time` is the time since the event.

    The other tables start with `covariate`, `level` and `reference` too:

    - `periods`, where the band of a topic that passed its test leaves zero: `topic`, `start`,
      `end`, and `difference` at its widest
    - `features` that passed their own test: `feature`, and the `difference` in its own mean
      relative abundance, with `lower` and `upper`
    - `delays` of topics that rise or fall steadily: `topic`, and the `delay` with which the level
      reaches the reference's share (negative if earlier), with `lower` and `upper`
    """

    columns: ClassVar = {
        "covariate": str,
        "level": str,
        "reference": str,
        "topic": str,
        "time": float,
        "difference": float,
        "lower": float,
        "upper": float,
    }

    periods: pd.DataFrame = field(default_factory=pd.DataFrame)
    features: pd.DataFrame = field(default_factory=pd.DataFrame)
    delays: pd.DataFrame = field(default_factory=pd.DataFrame)
    model_fingerprint: str = ""
    # Version 1 worked `features` out through the topics, which may give a feature the wrong sign.
    features_are_tested: bool = False

    def validate(self) -> None:
        super().validate()
        table = self.table
        require(
            table["difference"].between(table["lower"], table["upper"]).all(),
            "A difference lies outside its band.",
        )
        labels = dict.fromkeys(("covariate", "level", "reference"), str)
        for part, subject, numbers in (
            (self.periods, "topic", ("start", "end", "difference")),
            (self.features, "feature", ("difference", "lower", "upper")),
            (self.delays, "topic", ("delay", "lower", "upper")),
        ):
            require_columns(part, labels | {subject: str} | dict.fromkeys(numbers, float))


@dataclass(frozen=True, eq=False)
class LatentCurves:
    """The model's topic shares along each covariate, averaged over subjects and other covariates.

    `table` has `covariate`, `level`, `topic`, `position`, `share`, `lower` and `upper`. `position`
    is time for the time column and for categorical covariates, the value of a numeric covariate,
    and the time since an event. `level` is `all` except for categorical covariates.
    """

    table: pd.DataFrame
    # Subjects x topics: a subject's expected share minus the mean of subjects with its covariates.
    subject_effects: pd.DataFrame
    # True: pointwise bands at COVERAGE. False: the published model's one standard deviation.
    calibrated: bool
