"""What a topic model has learnt for predicting a subject from that subject's own samples."""

from dataclasses import dataclass

import numpy as np

from q2_lgtm.results.result import require

N_SOURCES, N_CUES = 3, 18
N_DIFFICULTY_CUES = 3
N_QUANTILES = 101


@dataclass(frozen=True, eq=False)
class Blend:
    """A prediction is the sum over sources of source × exp(coefficients · cues)."""

    coefficients: np.ndarray  # (sources, cues)
    cue_range: np.ndarray  # (2, cues): cues are clipped to the range that was learnt from

    def validate(self) -> None:
        require(
            self.coefficients.shape == (N_SOURCES, N_CUES) and self.cue_range.shape == (2, N_CUES),
            "Its personal layer has the wrong number of coefficients.",
        )
        require(
            np.isfinite(self.coefficients).all() and np.isfinite(self.cue_range).all(),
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

    blend: Blend
    covariate_weights: np.ndarray  # (classes,) the covariate model's part in a personalised value
    population: Calibration  # for a subject without samples
    covariates: Calibration  # for covariates and the subject's fitted effect
    personal: tuple[Calibration, ...]  # one for each of PersonalLayer.classes


@dataclass(frozen=True, eq=False)
class PersonalLayer:
    topics: Target
    features: Target
    peers: np.ndarray  # ascending rows of the study that other subjects are compared with
    shrinkage: float  # of a subject's effect on topics
    difficulty: np.ndarray  # coefficients that score how far off a prediction is apt to be
    classes: np.ndarray  # ascending: the mean score of each class of difficulty

    def validate(self, n_samples: int) -> None:
        peers = self.peers
        require(
            peers.dtype.kind == "i"
            and peers.ndim == 1
            and peers.size
            and (np.diff(peers, prepend=-1, append=n_samples) > 0).all(),
            "Its personal layer refers to samples that it lacks.",
        )
        require(
            self.shrinkage > 0
            and self.difficulty.shape == (N_DIFFICULTY_CUES,)
            and np.isfinite(self.difficulty).all()
            and (np.diff(self.classes) >= 0).all(),
            "Its personal layer is damaged.",
        )
        for target in (self.topics, self.features):
            require(len(target.personal) == len(self.classes) > 0, "It lacks a calibration.")
            weights = target.covariate_weights
            require(
                weights.shape == self.classes.shape and ((weights >= 0) & (weights <= 1)).all(),
                "Its personal layer has a weight outside 0 to 1.",
            )
            target.blend.validate()
            for part in (target.population, target.covariates, *target.personal):
                part.validate()
