"""A made-up cohort whose topics and effects are known."""

from dataclasses import dataclass

import biom
import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix, vstack

from q2_lgtm.study.errors import InputError
from q2_lgtm.study.reading import read_study
from q2_lgtm.study.study import Study
from q2_lgtm.study.visits import Columns

COLUMNS = Columns("time", "subject", ("group", "exposure", "sex", "bmi"))
MAX_CELLS = 10**10  # samples x features, each of which is drawn

_SHARED_FRACTION = 0.03  # of each topic, spread over every feature
_BATCH_CELLS = 2**22  # drawn at once, which bounds the memory of the dense counts


@dataclass(frozen=True)
class SimulationSettings:
    n_subjects: int = 40
    n_time_points: int = 12
    n_features: int = 120
    n_topics: int = 4
    # Effects and spreads are on the scale of a topic's log odds.
    time_effect: float = 1.0
    group_effect: float = 1.0
    exposure_effect: float = 1.0
    subject_sd: float = 0.7
    noise_sd: float = 0.6
    autocorrelation: float = 0.3
    missing_visits: float = 0.2
    missing_values: float = 0.0
    depth: int = 10_000
    random_seed: int = 0


@dataclass(frozen=True)
class Simulation:
    settings: SimulationSettings
    table: biom.Table  # counts
    metadata: pd.DataFrame  # `subject`, `time` (0, 1, ...) and the covariates of COLUMNS
    loadings: pd.DataFrame  # features x topics
    proportions: pd.DataFrame  # samples x topics

    def study(self, columns: Columns = COLUMNS) -> Study:
        return read_study(self.table, self.metadata, columns)


def expected_logits(settings: SimulationSettings, metadata: pd.DataFrame) -> np.ndarray:
    """(samples, topics), before subjects' effects and noise.

    Topics wax and wane in turn. The `treated` group has more of the first topic, increasingly so
    with time, and `exposure` lowers the second. `sex` and `bmi` do nothing.
    """
    progress = metadata["time"].to_numpy() / max(settings.n_time_points - 1, 1)
    peaks = np.linspace(0, 1, settings.n_topics)
    logits = settings.time_effect * np.cos(np.pi * (progress[:, None] - peaks))
    logits[:, 0] += settings.group_effect * (metadata["group"] == "treated") * (0.5 + progress)
    logits[:, 1 % len(peaks)] -= settings.exposure_effect * (metadata["exposure"] == "yes")
    return logits


def simulate_study(settings: SimulationSettings) -> Simulation:
    """Multinomial counts from a mixture of topics whose shares are logistic normal.

    Their logits are `expected_logits`, plus a random intercept for each subject, plus AR(1) noise.
    """
    n_subjects, n_times, n_topics = settings.n_subjects, settings.n_time_points, settings.n_topics
    if settings.n_features < n_topics:
        raise InputError(f"{n_topics} topics need at least as many features.")
    if n_subjects * n_times * settings.n_features > MAX_CELLS:
        raise InputError(f"Subjects x time points x features may be {MAX_CELLS:.0e} at most.")
    random = np.random.default_rng(settings.random_seed)
    loadings = _loadings(settings, random)
    metadata = _metadata(settings, random)

    noise = random.normal(size=(n_subjects, n_times, n_topics))
    correlation = settings.autocorrelation
    for time in range(1, n_times):
        noise[:, time] = (
            correlation * noise[:, time - 1] + np.sqrt(1 - correlation**2) * noise[:, time]
        )
    intercepts = settings.subject_sd * random.normal(size=(n_subjects, 1, n_topics))
    logits = expected_logits(settings, metadata)
    logits += (intercepts + settings.noise_sd * noise).reshape(logits.shape)
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))

    attended = (random.random(len(metadata)) >= settings.missing_visits) | (metadata["time"] == 0)
    metadata, shares = metadata[attended].copy(), (odds / odds.sum(axis=1, keepdims=True))[attended]
    metadata.loc[random.random(len(metadata)) < settings.missing_values, "exposure"] = np.nan
    batches = np.array_split(shares, 1 + len(shares) * settings.n_features // _BATCH_CELLS)
    counts = vstack(
        [csr_matrix(random.multinomial(settings.depth, batch @ loadings)) for batch in batches]
    )
    features = pd.Index(_numbered("taxon_", settings.n_features), name="Feature ID")
    topics = [f"topic_{number + 1}" for number in range(n_topics)]
    return Simulation(
        settings,
        biom.Table(counts.T, features.to_numpy(), metadata.index.to_numpy()),
        metadata,
        pd.DataFrame(loadings.T, features, topics),
        pd.DataFrame(shares, metadata.index, topics),
    )


def _loadings(settings: SimulationSettings, random: np.random.Generator) -> np.ndarray:
    """Each topic has features of its own, a few common and many rare."""
    owners = np.arange(settings.n_features) % settings.n_topics
    abundance = random.lognormal(sigma=1.5, size=settings.n_features)
    own = abundance * (owners == np.arange(settings.n_topics)[:, None])
    own /= own.sum(axis=1, keepdims=True)
    return (1 - _SHARED_FRACTION) * own + _SHARED_FRACTION * own.mean(axis=0)


def _metadata(settings: SimulationSettings, random: np.random.Generator) -> pd.DataFrame:
    n_subjects, n_times = settings.n_subjects, settings.n_time_points
    subjects = pd.DataFrame(
        {
            "subject": _numbered("S", n_subjects),
            "group": random.permutation(np.resize(["control", "treated"], n_subjects)),
            "sex": random.permutation(np.resize(["female", "male"], n_subjects)),
            "bmi": random.normal(25, 4, n_subjects).round(1),
        }
    )
    metadata = subjects.loc[subjects.index.repeat(n_times)]
    times = np.tile(np.arange(n_times), n_subjects)
    metadata.insert(1, "time", times.astype(float))
    metadata.insert(3, "exposure", np.where(random.random(len(times)) < 0.3, "yes", "no"))
    sample_ids = metadata["subject"] + "." + times.astype(str).astype(object)
    return metadata.set_axis(pd.Index(sample_ids, name="sample-id"))


def _numbered(prefix: str, count: int) -> list[str]:
    return [f"{prefix}{number:0{len(str(count))}}" for number in range(1, count + 1)]
