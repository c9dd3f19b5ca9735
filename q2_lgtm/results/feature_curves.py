"""The observed values behind FeatureEffects, and what was compared: all that a report adds."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from q2_lgtm.study import Visits


@dataclass(frozen=True, eq=False)
class LevelCurves:
    """Some responses over time, in each level of one covariate.

    A cell is a level's samples in one span of time. Its dots are in the order of their values, for
    each response apart, so that a dot's place doesn't say whose it is.
    """

    covariate: str
    levels: tuple[str, ...]
    # Arrays with an entry per cell: `level` (a place in `levels`), `time` (its samples' mean),
    # `segment` (cells that a line may join), `n_samples` and `n_dots`.
    cells: dict[str, np.ndarray]
    mean: np.ndarray  # (responses, cells)
    lower: np.ndarray  # likewise, and NaN where a cell has too few clusters
    upper: np.ndarray
    dots: np.ndarray  # (responses, dots), cell after cell


@dataclass(frozen=True, eq=False)
class FamilyCurves:
    rank: str
    features: pd.Index
    covariates: tuple[LevelCurves, ...]


@dataclass(frozen=True, eq=False)
class Compared:
    """How the design sets one level against its reference."""

    covariate: str
    level: str
    reference: str
    is_fixed: bool = False  # for each subject
    own_controls: bool = False  # whether each subject is compared only with itself
    is_scheduled: bool = False  # whether all subjects have it at the same times
    is_quantity: bool = False
    cut: float | None = None  # a quantity's `mean` is of the samples with this value or more
    is_interaction: bool = False  # the test of one, and not an effect within a level
    # For a difference of differences, each rank and feature's plain means, as [reference, level]
    # x [at baseline, after it] or, for an interaction, x [the modifier's reference, its level].
    four_means: dict[tuple[str, str], np.ndarray] | None = None


@dataclass(frozen=True, eq=False)
class FeatureCurves:
    visits: Visits
    families: tuple[FamilyCurves, ...]
    compared: tuple[Compared, ...]
    baseline_until: float | None  # the last time of the baseline, if the study has one
    has_depths: bool
