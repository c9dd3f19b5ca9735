"""A fitted topic model, and the settings that it was fitted with."""

import hashlib
from dataclasses import dataclass

import numpy as np
import pandas as pd

from q2_lgtm.results.result import Result, require, require_columns
from q2_lgtm.results.topics.additive_gp import AdditiveGP, Kernel, Mixing
from q2_lgtm.results.topics.personal import PersonalLayer
from q2_lgtm.results.topics.reference import ReferenceFit
from q2_lgtm.study import Study

LOSS_TERMS = ("reconstruction", "alignment", "prior")


@dataclass(frozen=True)
class TopicSettings:
    n_topics: int = 6
    mixing: Mixing = "additive"
    kernel: Kernel = "squared-exponential"
    subject_curves: bool = False
    n_steps: int | None = None  # None: until converged, within a limit
    learning_rate: float = 0.2
    batch_size: int = 2048
    hidden_size: int = 32
    random_seed: int = 0
    device: str = "cpu"


@dataclass(frozen=True, eq=False)
class Training:
    losses: pd.DataFrame  # a row per `step`, and a column for each of LOSS_TERMS
    converged: bool


@dataclass(frozen=True, eq=False)
class TopicModel(Result):
    study: Study
    settings: TopicSettings
    loadings: np.ndarray  # (topics, features); rows sum to 1
    shares: np.ndarray  # (samples, topics), each from that sample's profile and the loadings
    gp: AdditiveGP
    training: Training
    personal: PersonalLayer
    reference: ReferenceFit | None = None  # where the topics are another study's

    @property
    def notes(self) -> tuple[str, ...]:
        return self.study.notes

    @property
    def fingerprint(self) -> str:
        """Findings carry this, so that they are never shown beside another model's topics."""
        return hashlib.sha256(self.loadings.tobytes() + self.gp.weights.tobytes()).hexdigest()

    @property
    def topic_ids(self) -> pd.Index:
        if self.reference:
            return pd.Index(self.reference.topics["topic"].tolist())
        return topic_ids(len(self.loadings))

    @property
    def topic_loadings(self) -> pd.DataFrame:
        features = self.study.feature_ids.rename("Feature ID")
        return pd.DataFrame(self.loadings.T, index=features, columns=self.topic_ids)

    @property
    def topic_proportions(self) -> pd.DataFrame:
        return pd.DataFrame(self.shares, index=self.study.visits.sample_ids, columns=self.topic_ids)

    def validate(self) -> None:
        study, n_topics = self.study, self.settings.n_topics
        require(len(study.layers) == 1, "Its study should have one layer.")
        n_samples, n_features = len(study.visits), len(study.feature_ids)
        for name, values, shape in (
            ("profiles", study.profiles, (n_samples, n_features)),
            ("loadings", self.loadings, (n_topics, n_features)),
            ("shares", self.shares, (n_samples, n_topics)),
        ):
            require(values.shape == shape, f"Its {name} have shape {values.shape}, not {shape}.")
            require(
                values.min() >= 0 and np.allclose(values.sum(axis=1), 1, atol=1e-4),
                f"Its {name} are not proportions.",
            )
        if (depths := study.depths) is not None:
            require(depths.shape == (n_samples,) and depths.min() >= 1, "A read depth is missing.")
        require(study.feature_ids.is_unique, "A feature ID is repeated.")
        require(study.visits.sample_ids.is_unique, "A sample ID is repeated.")
        columns = study.visits.columns
        require_columns(study.visits.frame, {columns.state: float, columns.individual_id: str})
        require(np.isfinite(study.visits.times).all(), "A sample has no time.")
        require_columns(self.training.losses, dict.fromkeys(("step", *LOSS_TERMS), float))
        self.gp.validate(study.visits, n_topics)
        self.personal.validate(n_samples)
        if self.reference:
            self.reference.validate(n_topics)


def topic_ids(n_topics: int) -> pd.Index:
    return pd.Index([f"topic_{number}" for number in range(1, n_topics + 1)])
