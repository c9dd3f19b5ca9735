"""Made-up covariates of every kind, which do nothing, and other changes to a study."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from q2_lgtm.study import Study, Visits
from q2_lgtm.study.table import closed

Maker = Callable[[Visits, np.random.Generator], np.ndarray]


def with_columns(visits: Visits, **columns: np.ndarray) -> Visits:
    """Names with `event` are events, those with `number` are numeric, and the rest are groups."""
    frame, events = visits.frame.copy(), tuple(name for name in columns if "event" in name)
    for name, values in columns.items():
        values = pd.Series(values, index=frame.index, dtype=float)
        is_group = name not in events and "number" not in name
        frame[name] = values.astype("category").cat.rename_categories(str) if is_group else values
    covariates = tuple(name for name in columns if name not in events)
    named = replace(
        visits.columns,
        covariates=visits.columns.covariates + covariates,
        events=visits.columns.events + events,
    )
    return replace(visits, frame=frame, columns=named)


def some_subjects(study: Study, n_subjects: int, rng: np.random.Generator) -> np.ndarray:
    """The rows of a random set of the subjects that have three samples or more."""
    subjects = study.visits.subjects
    followed = np.flatnonzero(np.bincount(subjects) >= 3)
    return np.isin(subjects, rng.choice(followed, n_subjects, replace=False))


def with_taxon_noise(study: Study, sd: float, rng: np.random.Generator) -> Study:
    """Each feature varies on its own, by `sd` in logs between subjects and again between visits."""
    cells = study.profiles.tocoo()
    personal = rng.normal(size=(len(study.visits.subject_ids), cells.shape[1]))
    noise = personal[study.visits.subjects[cells.row], cells.col] + rng.normal(size=cells.nnz)
    return rescaled(study, np.exp(sd * noise))


def rescaled(study: Study, factors: np.ndarray) -> Study:
    """Each non-zero cell times its factor."""
    profiles = study.profiles.copy()
    profiles.data *= factors
    return study.with_profiles(closed(profiles))


def per_subject(visits: Visits, rng: np.random.Generator, values: np.ndarray) -> np.ndarray:
    """The values, repeated as needed and dealt to subjects."""
    return rng.permutation(np.resize(values, len(visits.subject_ids)))[visits.subjects]


def wandering(visits: Visits, rng: np.random.Generator) -> np.ndarray:
    """A subject's level plus a slow AR(1) series, with variance 1."""
    shocks = rng.normal(size=(len(visits.subject_ids), np.bincount(visits.subjects).max() + 20))
    series = lfilter([0.6], [1, -0.8], shocks)[:, 20:]
    positions = np.arange(len(visits)) - np.searchsorted(visits.subjects, visits.subjects)
    levels = rng.normal(size=len(series))[visits.subjects]
    return 0.6 * levels + 0.8 * series[visits.subjects, positions]


def _onsets(visits: Visits, rng: np.random.Generator, low: float, high: float) -> np.ndarray:
    quantiles = rng.uniform(low, high, len(visits.subject_ids))
    return np.quantile(visits.times, quantiles)[visits.subjects]


def _course(visits: Visits, rng: np.random.Generator, n_treated: int | None = None) -> np.ndarray:
    """A fifth of each series, anywhere in it."""
    n_subjects, counts = len(visits.subject_ids), np.bincount(visits.subjects)[visits.subjects]
    positions = np.arange(len(visits)) - np.searchsorted(visits.subjects, visits.subjects)
    starts = (rng.random(n_subjects)[visits.subjects] * counts).astype(int)
    treated = per_subject(visits, rng, np.arange(n_subjects) < (n_treated or n_subjects))
    return treated & ((positions - starts) % counts < counts / 5)


def _minority(visits: Visits, rng: np.random.Generator) -> np.ndarray:
    n_subjects = len(visits.subject_ids)
    return per_subject(visits, rng, np.arange(n_subjects) < max(3, n_subjects // 10))


def _event(visits: Visits, rng: np.random.Generator) -> np.ndarray:
    happens = per_subject(visits, rng, np.array([True, True, True, False]))
    return np.where(happens, _onsets(visits, rng, 0.15, 0.85), np.nan)


def _companion(visits: Visits, rng: np.random.Generator, position: int) -> np.ndarray:
    """Whether a real covariate has its first level, with a fifth of the answers reversed."""
    name = visits.columns.covariates[position]
    wrong = wandering(visits, rng) > 0.84
    if visits.is_subject_constant(name):
        wrong = per_subject(visits, rng, np.arange(5) == 0)
    return (visits.frame[name].cat.codes.to_numpy() == 0) ^ wrong


def in_carriers(visits: Visits, shares: np.ndarray, rng: np.random.Generator) -> dict:
    """Columns that befall only the half of the subjects who have most of some topic."""
    share = pd.Series(shares[:, rng.integers(shares.shape[1])])
    level = share.groupby(visits.subjects).mean().rank(method="first", pct=True).to_numpy()
    carries = (level > 0.5)[visits.subjects]
    return {
        "a course in subjects who differ": carries & _course(visits, rng),
        "an event in subjects who differ": np.where(
            carries, _onsets(visits, rng, 0.15, 0.85), np.nan
        ),
    }


# For studies whose first covariate is fixed for a subject, and whose second changes.
CONFOUNDED: dict[str, Maker] = {
    "two groups, confounded": lambda visits, rng: _companion(visits, rng, 0),
    "a changing state, confounded": lambda visits, rng: _companion(visits, rng, 1),
}

KINDS: dict[str, Maker] = {
    "two groups": lambda visits, rng: per_subject(visits, rng, np.arange(2)),
    "three groups": lambda visits, rng: per_subject(visits, rng, np.arange(3)),
    "a small group": _minority,
    "a skewed number per subject": lambda visits, rng: per_subject(
        visits, rng, rng.lognormal(size=len(visits.subject_ids))
    ),
    "a changing state": lambda visits, rng: wandering(visits, rng) > 0.5,
    "a changing state, 30% blank": lambda visits, rng: np.where(
        rng.random(len(visits)) < 0.3, np.nan, wandering(visits, rng) > 0
    ),
    "a changing number": wandering,
    "a switch with age": lambda visits, rng: visits.times > _onsets(visits, rng, 0.15, 0.7),
    "a course in each subject": _course,
    "a course in three subjects": lambda visits, rng: _course(visits, rng, 3),
    "an event": _event,
}
