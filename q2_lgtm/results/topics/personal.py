"""What a topic model has learnt for predicting a subject from that subject's own samples."""

from dataclasses import dataclass

import numpy as np

from q2_lgtm.results.result import require

N_BASE_FORECASTS, N_PREDICTORS = 3, 18
N_DIFFICULTY_PREDICTORS = 3
N_QUANTILES = 101  # every percentile


@dataclass(frozen=True, eq=False)
class Stacking:
    """A prediction is the sum of each base forecast × exp(coefficients · predictors)."""

    coefficients: np.ndarray  # (base forecasts, predictors)
    predictor_range: (
        np.ndarray
    )  # (2, predictors): they are clipped to the range that was learnt from

    def validate(self) -> None:
        require(
            self.coefficients.shape == (N_BASE_FORECASTS, N_PREDICTORS)
            and self.predictor_range.shape == (2, N_PREDICTORS),
            "Its personal layer has the wrong number of coefficients.",
        )
        require(
            np.isfinite(self.coefficients).all() and np.isfinite(self.predictor_range).all(),
            "Its personal layer has a missing coefficient.",
        )


@dataclass(frozen=True, eq=False)
class Calibration:
    """How far held-out values fell from their predictions, in bins of the prediction."""

    predicted: np.ndarray  # (bins,) ascending: each bin's mean log odds
    errors: np.ndarray  # (bins, quantiles) of observed less predicted log odds, from 0% to 100%

    def validate(self) -> None:
        require(
            self.predicted.size and self.errors.shape == (len(self.predicted), N_QUANTILES),
            "Its interval calibration has the wrong shape.",
        )
        require(
            (np.diff(self.predicted) >= 0).all() and (np.diff(self.errors) >= 0).all(),
            "Its interval calibration is out of order.",
        )


@dataclass(frozen=True, eq=False)
class Target:
    """The parts learnt for one kind of value: topic shares, or feature abundances."""

    stacking: Stacking
    covariate_weights: np.ndarray  # (classes,) the covariate model's part in a personalised value
    population: Calibration  # for a subject without samples
    covariates: Calibration  # for covariates and the subject's fitted effect
    personal: tuple[Calibration, ...]  # one for each of PersonalLayer.difficulty_classes
    # As `covariates`, after the subject's last sample. Without one, `covariates` serves there too.
    forecast: Calibration | None = None


@dataclass(frozen=True, eq=False)
class PersonalLayer:
    topics: Target
    features: Target
    reference_samples: (
        np.ndarray
    )  # ascending rows of the study that other subjects are compared with
    shrinkage: float  # of a subject's effect on topics
    difficulty_coefficients: np.ndarray  # score how far off a prediction is apt to be
    difficulty_classes: np.ndarray  # ascending: the mean score of each class of difficulty

    def validate(self, n_samples: int) -> None:
        rows = self.reference_samples
        require(
            rows.dtype.kind == "i"
            and rows.ndim == 1
            and rows.size
            and (np.diff(rows, prepend=-1, append=n_samples) > 0).all(),
            "Its personal layer refers to samples that it lacks.",
        )
        require(
            self.shrinkage > 0
            and self.difficulty_coefficients.shape == (N_DIFFICULTY_PREDICTORS,)
            and np.isfinite(self.difficulty_coefficients).all()
            and (np.diff(self.difficulty_classes) >= 0).all(),
            "Its personal layer is damaged.",
        )
        for target in (self.topics, self.features):
            require(
                len(target.personal) == len(self.difficulty_classes) > 0, "It lacks a calibration."
            )
            weights = target.covariate_weights
            require(
                weights.shape == self.difficulty_classes.shape
                and ((weights >= 0) & (weights <= 1)).all(),
                "Its personal layer has a weight outside 0 to 1.",
            )
            target.stacking.validate()
            for part in filter(
                None, (target.population, target.covariates, target.forecast, *target.personal)
            ):
                part.validate()
