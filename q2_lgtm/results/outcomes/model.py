"""A fitted outcome model. It is made to be published, so it has nothing with a row per subject."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from q2_lgtm.results.result import Result, require
from q2_lgtm.study import Columns

TOPICS = "topics"  # the layer of topic shares, which is derived from the first
N_VIEWS = 3  # of each feature: its log abundance where present, its presence, and its square root
N_PERIODS = 5  # into which the study's time is cut
# No feature, topic or covariate level in a model describes fewer subjects than this. Of two, each
# could work out the other's value.
LEAST_SUBJECTS = 3

# What predictions are made from.
MICROBIOME = "microbiome"
BASELINE = "baseline"  # the covariates and, with a horizon, the time and the outcome's own past
LAST_VALUE = "last_value"
COMBINED = "combined"
BASE_RATE = "base_rate"  # the training subjects' mean outcome
INPUTS = {
    MICROBIOME: (MICROBIOME,),
    BASELINE: (BASELINE,),
    LAST_VALUE: (LAST_VALUE,),
    COMBINED: (MICROBIOME, BASELINE),
}


@dataclass(frozen=True)
class OutcomeSettings:
    outcome_column: str
    until: float | None = None
    horizon: float | None = None
    n_topics: int = 6
    n_folds: int = 5
    n_repeats: int = 5
    n_permutations: int = 499
    fold_column: str | None = None
    num_partitions: int = 1
    random_seed: int = 0

    @property
    def repeats(self) -> range:
        """Folds that the user gives are used once."""
        return range(1 if self.fold_column else self.n_repeats)

    @property
    def n_tasks(self) -> int:
        return min(self.num_partitions, len(self.repeats))


@dataclass(frozen=True)
class NewColumns:
    """The new metadata's names, where they are not the model's."""

    state_column: str | None = None
    individual_id_column: str | None = None
    outcome_column: str | None = None
    cluster_column: str | None = None


@dataclass(frozen=True)
class Outcome:
    column: str
    levels: tuple[str, ...]  # none for a number
    until: float | None = None
    horizon: float | None = None

    @property
    def n_targets(self) -> int:
        """The columns that learners see: a number, the second of two levels, or every level."""
        return len(self.levels) if len(self.levels) > 2 else 1


@dataclass(frozen=True, eq=False)
class LayerEncoding:
    """What is usual for a layer's features in the training subjects."""

    name: str
    compositional: bool
    feature_ids: pd.Index
    log_means: np.ndarray  # (features,) of the non-zero values
    log_sds: np.ndarray  # (features,)
    trends: np.ndarray  # (views, periods, features)


@dataclass(frozen=True, eq=False)
class Encoding:
    """How a subject's series becomes a row of numbers: see `outcomes/summaries.py`."""

    times: np.ndarray  # quantiles of the training visits' times
    positions: np.ndarray  # the share of visits before each
    layers: tuple[LayerEncoding, ...]
    topic_loadings: np.ndarray  # (topics, features of the first layer)

    @property
    def n_series(self) -> int:
        return N_VIEWS * sum(len(layer.feature_ids) for layer in self.layers)


@dataclass(frozen=True, eq=False)
class LinearScore:
    """(inputs − means) · weights. A blank input counts as its mean."""

    means: np.ndarray  # (inputs,)
    weights: np.ndarray  # (inputs, targets)

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        return np.nan_to_num(inputs - self.means, copy=False) @ self.weights


@dataclass(frozen=True, eq=False)
class Calibration:
    """From scores to a level's log odds, or to the number itself."""

    slopes: np.ndarray  # (scores, targets)
    intercepts: np.ndarray  # (targets,)


@dataclass(frozen=True, eq=False)
class OutcomeModel(Result):
    outcome: Outcome
    columns: Columns
    time_origin: str | None
    covariate_levels: dict[str, tuple[str, ...]]  # of the covariates that are groups
    encoding: Encoding
    scores: dict[str, LinearScore]
    calibrations: dict[str, Calibration]  # by method
    base_rate: np.ndarray  # (targets,)
    n_subjects: int
    p_value: float | None = None  # of the permutation test in the study that it was fitted to

    @property
    def method(self) -> str:
        """The one that uses all that the model was given."""
        return COMBINED if COMBINED in self.calibrations else MICROBIOME

    def validate(self) -> None:
        encoding, n_targets = self.encoding, self.outcome.n_targets
        require(encoding.layers and MICROBIOME in self.calibrations, "It has no microbiome part.")
        require(encoding.times.shape == encoding.positions.shape, "Its times don't match.")
        for layer in encoding.layers:
            size = len(layer.feature_ids)
            shapes = (layer.log_means.shape, layer.log_sds.shape, layer.trends.shape)
            expected = ((size,), (size,), (N_VIEWS, N_PERIODS, size))
            require(shapes == expected, f"The parts of the {layer.name} don't match.")
        n_topics = sum(len(layer.feature_ids) for layer in encoding.layers if layer.name == TOPICS)
        shape = (n_topics, len(encoding.layers[0].feature_ids))
        require(encoding.topic_loadings.shape == shape, "The topics don't match the features.")
        for name, score in self.scores.items():
            require(
                score.weights.shape == (len(score.means), n_targets)
                and np.isfinite(score.weights).all(),
                f"The weights of the {name} don't match its inputs.",
            )
        n_weights = len(self.scores[MICROBIOME].means)
        require(n_weights % encoding.n_series == 0, "The weights don't match the features.")
        for method, calibration in self.calibrations.items():
            require(
                set(INPUTS[method]) <= set(self.scores)
                and calibration.slopes.shape == (len(INPUTS[method]), n_targets)
                and calibration.intercepts.shape == self.base_rate.shape == (n_targets,),
                f"The calibration of the {method} doesn't match its scores.",
            )
