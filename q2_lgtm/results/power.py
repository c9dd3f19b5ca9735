"""A planned study, and its chance of finding an effect."""

from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal

import pandas as pd

from q2_lgtm.results.conventions import ALL, MIN_PREVALENCE
from q2_lgtm.results.result import TableResult, require

PlannedDesign = Literal["two-arms", "two-groups", "before-after"]
ENOUGH_POWER = 0.8
TYPICAL_PREVALENCE = 0.5  # a typical taxon is found in this share of the pilot's samples
CELL = ["fold_change", "n_visits", "n_subjects"]  # the columns that say which study a row is of


@dataclass(frozen=True)
class PowerSettings:
    planned_design: PlannedDesign = "two-arms"
    n_subjects: tuple[int, ...] | None = None
    n_visits: tuple[int, ...] | None = None
    fold_changes: tuple[float, ...] | None = None
    features: tuple[str, ...] | None = None
    n_changed: int = 5
    min_prevalence: float = MIN_PREVALENCE
    n_simulations: int = 50
    random_seed: int = 0


@dataclass(frozen=True)
class PilotSize:
    n_subjects: int = 0
    n_clusters: int = 0
    n_tested: int = 0  # features
    median_gap: float = 0.0  # between a subject's visits
    time_column: str = ""


@dataclass(frozen=True, eq=False)
class StudyPower(TableResult):
    """A row per planned study and `feature`: `all` for the mean over the changed ones, and then
    each that was named.

    `power` is the chance that the feature reaches q ≤ 0.05, and `lower` and `upper` its 95% Monte
    Carlo interval. `power_any` is the chance that at least one changed feature does, and
    `false_discovery_rate` the mean share of unchanged features among those that do.
    """

    columns: ClassVar = {
        **dict.fromkeys([*CELL, "n_samples"], float),
        "feature": str,
        **dict.fromkeys(("power", "lower", "upper", "power_any", "false_discovery_rate"), float),
    }

    settings: PowerSettings = field(default_factory=PowerSettings)
    pilot: PilotSize = field(default_factory=PilotSize)

    @classmethod
    def joined(cls, parts: "list[StudyPower]") -> "StudyPower":
        table = pd.concat([part.table for part in parts if len(part.table)])
        return replace(parts[0], table=table.sort_values(CELL, kind="stable", ignore_index=True))

    @property
    def overall(self) -> pd.DataFrame:
        """The first row of each planned study, whose `feature` is `all`."""
        return self.table[self.table["feature"] == ALL].drop_duplicates(CELL)

    @property
    def smallest(self) -> pd.DataFrame:
        """For each fold change that some study has enough power for, the one of fewest samples."""
        enough = self.overall[self.overall["power"] >= ENOUGH_POWER]
        ranked = enough.sort_values(["fold_change", "n_samples", "n_subjects"])
        return ranked.drop_duplicates("fold_change")

    def validate(self) -> None:
        super().validate()
        bounds = self.table[["lower", "power", "upper"]]
        require(((bounds >= 0) & (bounds <= 1)).all(axis=None), "A power is outside 0 to 1.")
        require((bounds.diff(axis=1).fillna(0) >= 0).all(axis=None), "An interval is reversed.")
