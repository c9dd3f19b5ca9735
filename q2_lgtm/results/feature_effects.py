"""What covariates do to single features or metrics."""

from dataclasses import dataclass, field
from typing import ClassVar, Literal

import pandas as pd

from q2_lgtm.results.result import TableResult, require, require_columns

FEATURE, GENUS, FAMILY, METRIC, TOPIC = "feature", "genus", "family", "metric", "topic"  # ranks
SHANNON, RICHNESS = "Shannon diversity", "richness"  # the metrics of a table
CHANGE, DISTANCE = "change from the previous visit", "distance from baseline"
Unit = Literal["relative abundance", "absolute abundance", "intensity", "own units"]

LABELS = ("feature", "rank", "covariate", "level", "reference")
SIZES = ("log2_fold_change", "lower", "upper", "difference", "difference_lower", "difference_upper")
_MEANS = ("mean", "reference_mean")
PERIOD_COLUMNS: dict[str, type] = dict.fromkeys(LABELS, str) | dict.fromkeys(
    ("start", "end", *SIZES, *_MEANS), float
)
_NUMBERS = (
    *SIZES,
    "prevalence_difference",
    "prevalence_lower",
    "prevalence_upper",
    *_MEANS,
    "p_value",
    "q_value",
    "change_p_value",
    "change_q_value",
    *(f"change_{size}" for size in SIZES),
    "baseline_p_value",
    "n_samples",
    "n_subjects",
    "n_level_samples",
    "n_level_subjects",
)


@dataclass(frozen=True, eq=False)
class FeatureEffects(TableResult):
    """A row per `feature`, `covariate` (time and events too) and `level` against its `reference`.

    docs/features.md defines the columns. A blank is a number that the design doesn't give, and
    `test` names the test behind `p_value` or says why there is none.

    `periods` has the sizes again for spans of time from `start` to `end`: since the event, for an
    event. For time itself, each period is compared with the first.
    """

    columns: ClassVar = dict.fromkeys(LABELS, str) | dict.fromkeys(_NUMBERS, float) | {"test": str}

    periods: pd.DataFrame = field(default_factory=pd.DataFrame)
    unit: Unit = "relative abundance"  # of the means and differences

    @classmethod
    def joined(cls, parts: "list[FeatureEffects]") -> "FeatureEffects":
        """Parts that each hold whole families of tests, as one result."""
        table, periods = (
            pd.concat([getattr(part, name) for part in parts], ignore_index=True)
            for name in ("table", "periods")
        )
        return cls(table, parts[0].notes, periods, parts[0].unit)

    def validate(self) -> None:
        super().validate()
        table = self.table
        require_columns(self.periods, PERIOD_COLUMNS)
        require(not table.duplicated(list(LABELS)).any(), "A row is repeated.")
        probabilities = table.filter(regex="[pq]_value$")
        require(
            not ((probabilities < 0) | (probabilities > 1)).any(axis=None),
            "A p-value is outside 0 to 1.",
        )
        for part in (table, self.periods):
            for size, lower, upper in (SIZES[:3], SIZES[3:]):
                is_outside = (part[size] < part[lower]) | (part[size] > part[upper])
                require(not is_outside.any(), "An estimate lies outside its interval.")
