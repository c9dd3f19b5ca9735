"""Predictions of an outcome, how good they are, and what carries them."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import pandas as pd

from q2_lgtm.results.outcomes.model import Outcome, OutcomeSettings
from q2_lgtm.results.result import Result, TableResult, require, require_columns
from q2_lgtm.study import Columns

SIGNIFICANCE = 0.05
_INTERVAL: dict[str, type] = {"value": float, "lower": float, "upper": float}


@dataclass(frozen=True, eq=False)
class Accuracy:
    """Of predictions whose outcome is recorded. Each table has a `method` column."""

    scores: pd.DataFrame  # `metric`, `value`, and for the main metric `lower` and `upper`
    gains: pd.DataFrame  # of the combined method over each other, in the main metric
    roc: pd.DataFrame  # `level`, `false_positive_rate`, `true_positive_rate`
    calibration: pd.DataFrame  # `level`, and the mean `predicted` and `observed` in bins of `n`
    n_predictions: int
    n_subjects: int
    n_clusters: int
    level_counts: tuple[int, ...]  # of predictions, by their observed level

    def score(self, method: str, metric: str) -> pd.Series:
        return self.scores.set_index(["method", "metric"]).loc[method, metric]

    def validate(self) -> None:
        require_columns(self.scores, {"method": str, "metric": str, **_INTERVAL})


@dataclass(frozen=True, eq=False)
class OutcomePredictions(TableResult):
    """A row per subject and level, or with a horizon per visit and level.

    `time` is that of the last visit used. With a horizon, `outcome_time` is when the outcome was
    observed. For a number, `level` and `probability` are blank.
    """

    columns: ClassVar = {"subject": str, "time": float, "level": str, "probability": float}

    outcome: Outcome = field(kw_only=True)
    method: str = field(kw_only=True)
    held_out: bool = field(kw_only=True)  # whether these are the fitted study's own subjects
    accuracy: Accuracy | None = None
    # By layer: `n_features` of the model, `n_found` in the table, and their `weight_found`.
    coverage: pd.DataFrame = field(default_factory=pd.DataFrame)

    def validate(self) -> None:
        super().validate()
        kind = str if self.outcome.levels else float
        require_columns(self.table, {"predicted": kind, "observed": kind})
        require(self.table["probability"].dropna().between(0, 1).all(), "A probability isn't one.")
        if self.accuracy:
            self.accuracy.validate()


@dataclass(frozen=True, eq=False)
class OutcomeTrials(Result):
    """Some repeats of the cross-validation.

    `held_out` has the `value` predicted for each `history` and `target` by each `method`, with its
    `repeat`, its `fold`, and the `order` that the AUC goes by. `look` is 0 for the outcome as it
    was asked for, and then counts the earlier looks at it.
    """

    held_out: pd.DataFrame
    statistics: np.ndarray  # (repeats, 1 + permutations), the real outcome's first

    def validate(self) -> None:
        numbers = ("repeat", "fold", "look", "history", "target", "value", "order")
        require_columns(self.held_out, {"method": str} | dict.fromkeys(numbers, float))
        n_repeats = self.held_out["repeat"].nunique()
        require(len(self.statistics) == n_repeats, "The statistics don't match the repeats.")


@dataclass(frozen=True, eq=False)
class Drivers:
    """What carries a prediction.

    - `features`: each `layer` and `feature`, its `share` of the prediction, and a `p_value` that is
      adjusted for all features. The leading ones have the `group` in which they are `higher` (1) or
      lower (−1), and the `start` and `end` of the time in which that shows most.
    - `curves`: the leading features' observed `mean` by `group` and period, at its median `time`
    - `topics`: each `topic`'s main `feature`s, with their `loading`
    """

    features: pd.DataFrame
    curves: pd.DataFrame
    topics: pd.DataFrame
    groups: tuple[str, ...]  # the outcome's levels, or the halves of a number


@dataclass(frozen=True, eq=False)
class OutcomeFindings(Result):
    """What the report of `fit_outcome` shows."""

    outcome: Outcome
    columns: Columns
    settings: OutcomeSettings
    n_folds: int
    n_features: dict[str, int]  # that the model uses, by layer
    time_range: tuple[float, float]  # of the visits used
    lead_times: tuple[float, ...]  # with a horizon, the least, median and greatest
    accuracy: Accuracy
    p_value: float
    earliness: pd.DataFrame  # the microbiome's main metric at each `time`, with `n_subjects`
    drivers: Drivers | None  # none without a signal
    notes: tuple[str, ...]

    def validate(self) -> None:
        self.accuracy.validate()
        require(0 < self.p_value <= 1, "The p-value isn't one.")
        require_columns(self.earliness, {"time": float, "n_subjects": float, **_INTERVAL})


def main_metric(outcome: Outcome) -> str:
    return "auc" if outcome.levels else "r2"
