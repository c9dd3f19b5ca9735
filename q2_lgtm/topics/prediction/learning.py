"""Learns the personal layer and its intervals by rehearsing on the training samples.

Each rehearsal hides a sample's whole visit, or all of its subject's later visits too, and predicts
it from what is left. The work is bounded, whatever the size of the study.
"""

from dataclasses import dataclass

import numpy as np

from q2_lgtm.results.topics.personal import Blend, PersonalLayer, Target
from q2_lgtm.study import Study
from q2_lgtm.topics.prediction.blend import blended, learn_blend
from q2_lgtm.topics.prediction.calibration import calibrate
from q2_lgtm.topics.prediction.neighbours import Clock, OwnWeights, Points, own_weights
from q2_lgtm.topics.prediction.sources import Known, Neighbourhood
from q2_lgtm.topics.prediction.subject_effects import best_shrinkage, with_subject_effect

N_REHEARSALS = 400  # of each kind: imputations and forecasts
N_FEATURES = 112  # about how many features are learnt from
N_CALIBRATED = 28  # how many of those calibrate the intervals
N_PEERS, PEER_RUN = 4096, 8
N_ABUNDANT = 12
COVARIATE_WEIGHTS = (0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.9)
N_CLASSES = 4  # of difficulty, each with its own intervals


@dataclass(frozen=True, eq=False)
class _Rehearsed:
    """(rehearsals, columns) for one kind of value: what was hidden, and three predictions."""

    observed: np.ndarray
    population: np.ndarray
    covariates: np.ndarray
    blended: np.ndarray


def learn_personal_layer(
    study: Study, loadings: np.ndarray, shares: np.ndarray, expected: np.ndarray, seed: int
) -> PersonalLayer:
    """`expected` are the samples' topic shares under their covariates, for the population.

    The fitted subject effects aren't used, since they have seen the samples to be hidden.
    """
    rng = np.random.default_rng(seed)
    points = Points(study.visits.subjects, study.visits.times, expected)
    clock = Clock(points.subjects, points.times)
    known = Known(points, study.profiles, shares, _peers(len(points), rng), clock)
    rows, own = _rehearsals(known, rng)
    near = Neighbourhood(points[rows], own, known)
    population, observed = expected[rows].astype(np.float32), shares[rows].astype(np.float32)
    shrinkage = best_shrinkage(population, own, known, observed)
    covariates = with_subject_effect(population, own, known, shrinkage).astype(np.float32)

    evidence = near.of_topics()
    weights = np.ones(len(loadings))
    blend = learn_blend(evidence, observed, weights, rng)
    personal = blended(blend, evidence)
    personal /= personal.sum(axis=1, keepdims=True)
    cues = near.difficulty_cues()
    difficulty = _learn_difficulty(cues, observed, personal)
    scores = cues @ difficulty
    classes = np.array_split(np.argsort(scores), min(N_CLASSES, 1 + len(rows) // 100))
    topics = _target(
        blend, _Rehearsed(observed, population, covariates, personal), weights, classes
    )

    columns, weights = _some_features(known, rng)
    evidence = near.of_features(columns)
    observed = study.profiles[rows][:, columns].toarray().astype(np.float32)
    blend = learn_blend(evidence, observed, weights, rng)
    their_loadings = loadings[:, columns].astype(np.float32)
    rehearsed = _Rehearsed(
        observed, population @ their_loadings, covariates @ their_loadings, blended(blend, evidence)
    )
    features = _target(blend, rehearsed, weights, classes)
    centres = np.sort([scores[members].mean() for members in classes])
    return PersonalLayer(topics, features, known.peers, shrinkage, difficulty, centres)


def _peers(n_samples: int, rng: np.random.Generator) -> np.ndarray:
    """All samples, or runs of consecutive ones, which show how long a feature persists."""
    runs = np.arange(n_samples) // PEER_RUN
    return np.flatnonzero(rng.permutation(runs[-1] + 1)[runs] < N_PEERS // PEER_RUN)


def _rehearsals(known: Known, rng: np.random.Generator) -> tuple[np.ndarray, OwnWeights]:
    """The rows to predict, and the weights of the samples that each may use."""
    points = known.points
    first, stop = (points.subjects.searchsorted(points.subjects, s) for s in ("left", "right"))
    before, after = points.position(points, "left"), points.position(points, "right")
    has_others = (first < before) | (after < stop)
    # A fold of a tiny study may follow no subject. Its population's intervals are still needed.
    gaps = rng.permutation(np.flatnonzero(has_others | ~has_others.any()))[:N_REHEARSALS]
    futures = rng.permutation(np.flatnonzero(first < before))[:N_REHEARSALS]
    last_seen = rng.integers(first[futures], before[futures])
    rows = np.r_[gaps, futures]
    before, after = np.r_[before[gaps], after[last_seen]], np.r_[after[gaps], stop[futures]]
    return rows, own_weights(points[rows], points, known.clock, before, after)


def _learn_difficulty(cues: np.ndarray, observed: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """A ridge regression of each rehearsal's Hellinger distance from its prediction."""
    errors = np.linalg.norm(np.sqrt(observed) - np.sqrt(predicted), axis=1)
    centred = cues - cues.mean(axis=0)
    return np.linalg.solve(centred.T @ centred + np.eye(cues.shape[1]), centred.T @ errors)


def _some_features(known: Known, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Columns drawn by abundance, the largest first, and how many features each stands for."""
    totals = np.asarray(known.profiles.sum(axis=0)).ravel()
    order = np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)]
    chance = np.minimum(N_FEATURES * totals[order] / totals.sum(), 1)
    for _ in range(10):
        chance = np.minimum(chance * N_FEATURES / chance.sum(), 1)
    # Systematic sampling: a column is drawn where the running total passes a whole number.
    is_drawn = np.diff(np.floor(rng.random() + np.r_[0, chance.cumsum()])) > 0
    return order[is_drawn], 1 / chance[is_drawn]


def _target(
    blend: Blend, rehearsed: _Rehearsed, column_weights: np.ndarray, classes: list[np.ndarray]
) -> Target:
    # The most abundant columns, and ever fewer of the rest.
    some = np.arange(len(column_weights))
    if len(some) > N_CALIBRATED:
        some = np.unique(np.geomspace(8, len(some) + 7, N_CALIBRATED).round().astype(int) - 8)
    observed = rehearsed.observed[:, some]
    weights, personal = [], []
    for rows in classes:
        first = rehearsed.blended[rows]
        change = rehearsed.covariates[rows] - first
        weights.append(_covariate_weight(first, change, rehearsed.observed[rows], column_weights))
        personal.append(calibrate((first + weights[-1] * change)[:, some], observed[rows]))
    return Target(
        blend,
        np.array(weights),
        calibrate(rehearsed.population[:, some], observed),
        calibrate(rehearsed.covariates[:, some], observed),
        tuple(personal),
    )


def _covariate_weight(
    first: np.ndarray, change: np.ndarray, observed: np.ndarray, column_weights: np.ndarray
) -> float:
    """How much of the `change` towards the covariate model's prediction is best.

    The loadings have memorised the samples that hold a rare feature, which flatters that model.
    So it must earn its weight on the abundant features too.
    """
    trials = (first + weight * change for weight in COVARIATE_WEIGHTS)
    losses = np.array([(trial - observed * np.log(trial + 1e-12)).sum(axis=0) for trial in trials])
    best = min((losses @ column_weights).argmin(), losses[:, :N_ABUNDANT].sum(axis=1).argmin())
    return COVARIATE_WEIGHTS[best]
