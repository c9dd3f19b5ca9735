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
from q2_lgtm.topics.prediction.base_forecasts import BaseForecaster, KnownSamples
from q2_lgtm.topics.prediction.calibration import interval_bounds
from q2_lgtm.topics.prediction.kernel_weights import OwnWeights, TimeWarp, VisitPoints, own_weights
from q2_lgtm.topics.prediction.stacking import stacked_forecast
from q2_lgtm.topics.prediction.subject_effects import with_subject_effect

POPULATION, COVARIATES, PERSONAL = "population", "covariates", "personalised"
VISITS_AT_ONCE, FEATURES_AT_ONCE = 1024, 128  # bound memory
# One study's length past its ends, an interval's tails are five times thinner: 90% becomes 98%.
# No data can check this. It is there so that far forecasts don't look as sure as near ones.
_WIDENING = 4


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
    extrapolation: (
        np.ndarray
    )  # (visits,) the distance from the fitted times, in lengths of the study
    input_notes: tuple[str, ...]

    def of_features(self, places: np.ndarray) -> "Predictions":
        """Only these of the `columns`."""
        return replace(self, columns=self.columns[places], abundances=self.abundances[:, places])

    def share_bounds(self, level: float) -> np.ndarray:
        """(2, visits, topics): the lower and upper ends of prediction intervals."""
        return self._bounds(self.model.personal.topics, self.shares, level, one_sided_at_zero=True)

    def abundance_bounds(self, level: float) -> np.ndarray:
        """(2, visits, columns): the same for features. Those often absent cover over `level`."""
        return self._bounds(
            self.model.personal.features, self.abundances, level, one_sided_at_zero=False
        )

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
        if n_far := int((self.extrapolation > 0).sum()):
            first, last = fitted.times.min(), fitted.times.max()
            notes.append(
                f"Found {counted(n_far, 'visit')} outside the fitted times ({first:g} to "
                f"{last:g}). Predictions level off there, and no data check their intervals."
            )
        return tuple(notes)

    def _bounds(
        self, target: Target, predicted: np.ndarray, level: float, one_sided_at_zero: bool
    ) -> np.ndarray:
        """A visit between two classes of difficulty gets bounds interpolated between theirs."""
        classes = self.model.personal.difficulty_classes
        place = np.interp(self.difficulty, classes, np.arange(len(classes)))
        is_personal = self.basis == PERSONAL
        fitted, visits = self.model.study.visits, self.visits
        last_seen = (
            pd.Series(fitted.times).groupby(fitted.subjects).max().set_axis(fitted.subject_ids)
        )
        is_forecast = (
            visits.times > last_seen.reindex(visits.subject_ids).to_numpy()[visits.subjects]
        )
        weighted = [
            (target.population, self.basis == POPULATION),
            (target.covariates, (self.basis == COVARIATES) & ~is_forecast),
            (target.forecast or target.covariates, (self.basis == COVARIATES) & is_forecast),
            *(
                (calibration, is_personal * np.maximum(1 - np.abs(place - number), 0))
                for number, calibration in enumerate(target.personal)
            ),
        ]
        alpha = (1 - level) / (1 + _WIDENING * self.extrapolation)
        result = np.zeros((2, *predicted.shape))
        for calibration, weights in weighted:
            rows = np.flatnonzero(weights)
            part = interval_bounds(
                calibration, predicted[rows], alpha[rows], one_sided_at_zero=one_sided_at_zero
            )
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
    """Topic shares, and the abundances of the features in `columns` (by default, all), at `visits`.

    With `personalize`, a subject that has samples, fitted or in `history`, gets the personal layer.
    Other predictions are the GP's. The samples of `history` must be among the `visits`.
    """
    fitted = model.study.visits
    columns = np.arange(len(model.study.feature_ids)) if columns is None else columns
    subjects = fitted.subject_ids.append(visits.subject_ids).unique()
    codes = subjects.get_indexer(visits.subject_ids)[visits.subjects]
    if history is not None and not personalize:
        raise InputError("A history only personalises. Leave it out, or turn `personalize` on.")
    # The personal layer replaces the fitted subject effects, which have seen the fitted samples.
    expected = expected_shares(model.gp, fitted, visits, subject_effects=not personalize)
    expected = expected.astype(float)
    has_effect = (codes < len(fitted.subject_ids)) & (not personalize)
    warp = TimeWarp(fitted.subjects, fitted.times)
    result = Predictions(
        model,
        visits,
        columns,
        expected.copy(),
        expected @ model.loadings[:, columns],
        np.where(has_effect, COVARIATES, POPULATION).astype(object),
        np.zeros(len(visits)),
        warp.extrapolation(visits.times),
        visits.notes + (history.profiles.notes if history else ()),
    )
    if not personalize:
        return result

    points = VisitPoints(codes, visits.times, expected)
    known, sample_ids = _known_samples(model, warp, visits.sample_ids, points, history)
    # A known sample is predicted without its own visit.
    before = known.points.searchsorted(points, "left")
    is_known = visits.sample_ids.isin(sample_ids)
    after = np.where(is_known, known.points.searchsorted(points, "right"), before)
    for start in range(0, len(visits), VISITS_AT_ONCE):
        rows = np.arange(start, min(start + VISITS_AT_ONCE, len(visits)))
        own = own_weights(points[rows], known.points, warp, before[rows], after[rows])
        has_own = own.counts > 0
        if has_own.any():
            shares, abundances, difficulty = _personalised(model, columns, points[rows], own, known)
            rows = rows[has_own]
            result.shares[rows], result.abundances[rows] = shares[has_own], abundances[has_own]
            result.difficulty[rows], result.basis[rows] = difficulty[has_own], PERSONAL
    return result


def _known_samples(
    model: TopicModel,
    warp: TimeWarp,
    visit_ids: pd.Index,
    visits: VisitPoints,
    history: History | None,
) -> tuple[KnownSamples, pd.Index]:
    """The fitted samples and the history's, and their IDs."""
    study, fitted = model.study, model.study.visits
    expected = expected_shares(model.gp, fitted, fitted, subject_effects=False)
    points = VisitPoints(fitted.subjects, fitted.times, expected)
    known = KnownSamples(
        points, study.profiles, model.shares, model.personal.reference_samples, warp
    )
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
    points = VisitPoints(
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
        references=np.argsort(order)[known.references],
    )
    return known, fitted.sample_ids.append(history_ids)


def _personalised(
    model: TopicModel,
    columns: np.ndarray,
    visits: VisitPoints,
    own: OwnWeights,
    known: KnownSamples,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Shares, abundances and difficulty: the stacked forecast, mixed with the covariate model's."""
    layer, forecaster = model.personal, BaseForecaster(visits, own, known)
    covariates = with_subject_effect(visits.expected, own, known, layer.shrinkage)
    difficulty = forecaster.difficulty_predictors() @ layer.difficulty_coefficients
    topic_weight, feature_weight = (
        np.interp(difficulty, layer.difficulty_classes, target.covariate_weights)[:, None]
        for target in (layer.topics, layer.features)
    )
    inputs = forecaster.of_topics(layer.topics.stacking.predictor_range)
    shares = stacked_forecast(layer.topics.stacking, inputs).astype(float)
    shares /= shares.sum(axis=1, keepdims=True)
    shares += topic_weight * (covariates - shares)

    # Every feature is forecast, wanted or not, since abundances are scaled to sum to 1.
    totals, abundances = np.zeros((len(visits), 1)), np.empty((len(visits), len(columns)))
    stacking, limits = layer.features.stacking, layer.features.stacking.predictor_range
    for start in range(0, len(model.study.feature_ids), FEATURES_AT_ONCE):
        stop = start + FEATURES_AT_ONCE
        block = stacked_forecast(stacking, forecaster.of_features(slice(start, stop), limits))
        totals += block.sum(axis=1, keepdims=True, dtype=float)
        inside = (start <= columns) & (columns < stop)
        abundances[:, inside] = block[:, columns[inside] - start]
    abundances *= (1 - feature_weight) / totals
    abundances += feature_weight * covariates @ model.loadings[:, columns]
    return shares, abundances, difficulty
