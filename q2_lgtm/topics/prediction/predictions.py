"""Predicted topic shares and abundances at any visits, and their intervals."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.sparse import vstack

from q2_lgtm.results.topic_model import TopicModel
from q2_lgtm.results.topics.personal import Target
from q2_lgtm.study import InputError, Table, Visits
from q2_lgtm.study.errors import counted, examples
from q2_lgtm.topics.gp.mixing import expected_shares
from q2_lgtm.topics.prediction.blend import blended
from q2_lgtm.topics.prediction.calibration import bounds
from q2_lgtm.topics.prediction.neighbours import Clock, OwnWeights, Points, own_weights
from q2_lgtm.topics.prediction.sources import Known, Neighbourhood
from q2_lgtm.topics.prediction.subject_effects import with_subject_effect

POPULATION, COVARIATES, PERSONAL = "population", "covariates", "personalised"
VISITS_AT_ONCE, FEATURES_AT_ONCE = 1024, 128
WIDENING = 4  # a study's length beyond its ends, an interval's tails are this much + 1 thinner


@dataclass(frozen=True, eq=False)
class History:
    """Samples taken since the fit."""

    profiles: Table  # over the model's features
    shares: np.ndarray  # (samples, topics)


@dataclass(frozen=True, eq=False)
class Predictions:
    model: TopicModel
    visits: Visits
    columns: np.ndarray  # the features asked for
    shares: np.ndarray  # (visits, topics)
    abundances: np.ndarray  # (visits, columns); all features together would sum to 1
    basis: np.ndarray  # (visits,) POPULATION, COVARIATES or PERSONAL
    difficulty: np.ndarray  # (visits,) of a personalised prediction
    beyond: np.ndarray  # (visits,) the distance from the fitted times, in lengths of the study
    input_notes: tuple[str, ...]

    def of_features(self, places: np.ndarray) -> "Predictions":
        """Only these of the `columns`."""
        return replace(self, columns=self.columns[places], abundances=self.abundances[:, places])

    def share_bounds(self, level: float) -> np.ndarray:
        """(2, visits, topics)"""
        return self._bounds(self.model.personal.topics, self.shares, level, exact=True)

    def abundance_bounds(self, level: float) -> np.ndarray:
        """(2, visits, columns)"""
        return self._bounds(self.model.personal.features, self.abundances, level, exact=False)

    @property
    def notes(self) -> tuple[str, ...]:
        notes = list(self.input_notes)
        fitted, visits = self.model.study.visits, self.visits
        informed = visits.subject_ids[visits.subjects[self.basis == PERSONAL]]
        if len(unseen := visits.subject_ids.difference(fitted.subject_ids.append(informed))):
            notes.append(
                f"Found {counted(len(unseen), 'unseen subject')}: {examples(unseen)}. They get the "
                "population's prediction for their covariates. To personalise it, pass samples "
                "from their other visits as `history`, with `personalize` on."
            )
        if n_far := int((self.beyond > 0).sum()):
            first, last = fitted.times.min(), fitted.times.max()
            notes.append(
                f"Found {counted(n_far, 'visit')} outside the fitted times ({first:g} to "
                f"{last:g}). Predictions level off there, and no data check their intervals."
            )
        return tuple(notes)

    def _bounds(
        self, target: Target, predicted: np.ndarray, level: float, exact: bool
    ) -> np.ndarray:
        classes = self.model.personal.classes
        place = np.interp(self.difficulty, classes, np.arange(len(classes)))
        is_personal = self.basis == PERSONAL
        weighted = [
            (target.population, self.basis == POPULATION),
            (target.covariates, self.basis == COVARIATES),
            *(
                (calibration, is_personal * np.maximum(1 - np.abs(place - number), 0))
                for number, calibration in enumerate(target.personal)
            ),
        ]
        miss = (1 - level) / (1 + WIDENING * self.beyond)
        result = np.zeros((2, *predicted.shape))
        for calibration, weights in weighted:
            rows = np.flatnonzero(weights)
            part = bounds(calibration, predicted[rows], miss[rows], exact=exact)
            result[:, rows] += weights[rows, None] * part
        lower, upper = result.clip(0, 1)
        return np.array([np.minimum(lower, predicted), np.maximum(upper, predicted)])


def predict(
    model: TopicModel,
    visits: Visits,
    *,
    personalize: bool = True,
    history: History | None = None,
    columns: np.ndarray | None = None,
) -> Predictions:
    """The samples of `history` are among the `visits`. `columns` are the features to return."""
    fitted = model.study.visits
    columns = np.arange(len(model.study.feature_ids)) if columns is None else columns
    subjects = fitted.subject_ids.append(visits.subject_ids).unique()
    codes = subjects.get_indexer(visits.subject_ids)[visits.subjects]
    if history is not None and not personalize:
        raise InputError("A history only personalises. Leave it out, or turn `personalize` on.")
    # The personal layer replaces the fitted subject effects, which have seen the fitted samples.
    expected = expected_shares(model.gp, fitted, visits, subject_effects=not personalize).astype(
        float
    )
    has_effect = (codes < len(fitted.subject_ids)) & (not personalize)
    clock = Clock(fitted.subjects, fitted.times)
    result = Predictions(
        model,
        visits,
        columns,
        expected.copy(),
        expected @ model.loadings[:, columns],
        np.where(has_effect, COVARIATES, POPULATION).astype(object),
        np.zeros(len(visits)),
        clock.beyond(visits.times),
        visits.notes + (history.profiles.notes if history else ()),
    )
    if not personalize:
        return result

    points = Points(codes, visits.times, expected)
    known, sample_ids = _known(model, clock, visits.sample_ids, points, history)
    # A known sample is predicted without its own visit.
    before = known.points.position(points, "left")
    is_known = visits.sample_ids.isin(sample_ids)
    after = np.where(is_known, known.points.position(points, "right"), before)
    for start in range(0, len(visits), VISITS_AT_ONCE):
        rows = np.arange(start, min(start + VISITS_AT_ONCE, len(visits)))
        own = own_weights(points[rows], known.points, clock, before[rows], after[rows])
        if own.counts.any():
            _personalise(result, rows, points[rows], own, known)
    return result


def _known(
    model: TopicModel, clock: Clock, visit_ids: pd.Index, visits: Points, history: History | None
) -> tuple[Known, pd.Index]:
    """The fitted samples and the history's, and their IDs."""
    study, fitted = model.study, model.study.visits
    expected = expected_shares(model.gp, fitted, fitted, subject_effects=False)
    points = Points(fitted.subjects, fitted.times, expected)
    known = Known(points, study.profiles, model.shares, model.personal.peers, clock)
    if history is None:
        return known, fitted.sample_ids

    history_ids = history.profiles.sample_ids
    if len(undescribed := history_ids.difference(visit_ids)):
        raise InputError(
            f"The metadata has no row for {counted(len(undescribed), 'sample')} of the history: "
            f"{examples(undescribed)}. Add their subjects, times and covariates."
        )
    is_added = visit_ids.isin(history_ids) & ~visit_ids.isin(fitted.sample_ids)
    rows, added = history_ids.get_indexer(visit_ids[is_added]), visits[is_added]
    points = Points(
        np.r_[points.subjects, added.subjects],
        np.r_[points.times, added.times],
        np.r_[points.expected, added.expected],
    )
    order = np.lexsort((points.times, points.subjects))
    known = replace(
        known,
        points=points[order],
        profiles=vstack([study.profiles, history.profiles.values[rows]], format="csr")[order],
        shares=np.r_[model.shares, history.shares[rows]][order],
        peers=np.argsort(order)[known.peers],
    )
    return known, fitted.sample_ids.append(history_ids)


def _personalise(
    result: Predictions, rows: np.ndarray, visits: Points, own: OwnWeights, known: Known
) -> None:
    """Fills in those of these rows whose subject has a sample to draw on."""
    model, layer, columns = result.model, result.model.personal, result.columns
    near = Neighbourhood(visits, own, known)
    covariates = with_subject_effect(visits.expected, own, known, layer.shrinkage)
    difficulty = near.difficulty_cues() @ layer.difficulty
    topic_weight, feature_weight = (
        np.interp(difficulty, layer.classes, target.covariate_weights)[:, None]
        for target in (layer.topics, layer.features)
    )
    shares = blended(layer.topics.blend, near.of_topics()).astype(float)
    shares /= shares.sum(axis=1, keepdims=True)
    shares += topic_weight * (covariates - shares)

    totals, wanted = np.zeros((len(rows), 1)), np.empty((len(rows), len(columns)))
    for start in range(0, len(model.study.feature_ids), FEATURES_AT_ONCE):
        stop = start + FEATURES_AT_ONCE
        block = blended(layer.features.blend, near.of_features(slice(start, stop)))
        totals += block.sum(axis=1, keepdims=True, dtype=float)
        inside = (start <= columns) & (columns < stop)
        wanted[:, inside] = block[:, columns[inside] - start]
    wanted *= (1 - feature_weight) / totals
    wanted += feature_weight * covariates @ model.loadings[:, columns]

    has_own = own.counts > 0
    rows = rows[has_own]
    result.shares[rows], result.abundances[rows] = shares[has_own], wanted[has_own]
    result.difficulty[rows] = difficulty[has_own]
    result.basis[rows] = PERSONAL
