"""The tables that users give and get. Those that would be too large are refused at once."""

from collections.abc import Sequence

import biom
import numpy as np
import pandas as pd

from q2_lgtm.results.intervals import PredictionIntervals
from q2_lgtm.results.topic_model import TopicModel
from q2_lgtm.study import FittedFeatures, InputError, Study, Table, read_new_table
from q2_lgtm.study.errors import counted, examples
from q2_lgtm.topics.prediction.predictions import History, Predictions

# These bound memory and the size of an artifact.
MOST_CELLS = 50_000_000  # of a predicted table, none of which is zero
MOST_INTERVALS = 5_000_000
_SAME_PROFILE = 0.01  # the Bray-Curtis distance that rounding a table may cause


def require_table_fits(n_visits: int, n_features: int) -> None:
    if n_visits * n_features > MOST_CELLS:
        raise InputError(
            f"A predicted table of {counted(n_visits, 'visit')} and "
            f"{counted(n_features, 'feature')} has no zeros, and would pass the limit of "
            f"{MOST_CELLS:,} cells. Predict up to {MOST_CELLS // n_features:,} rows of metadata at "
            "a time, or use `predict-intervals` for the topics and chosen features."
        )


def require_intervals_fit(n_visits: int, n_targets: int) -> None:
    if n_visits * n_targets > MOST_INTERVALS:
        raise InputError(
            f"Intervals for {n_targets:,} topics and features at {counted(n_visits, 'visit')} "
            f"would pass the limit of {MOST_INTERVALS:,} rows. Ask for fewer features, or for up "
            f"to {MOST_INTERVALS // n_targets:,} rows of metadata at a time."
        )


def read_history(table: biom.Table | None, model: TopicModel) -> History | None:
    """Samples taken since the fit, over the model's features and with their topic shares."""
    if table is None:
        return None
    profiles = read_new_table(
        table, FittedFeatures(model.study.feature_ids, loadings=model.loadings), "history"
    )
    _refuse_reused_ids(profiles, model.study)
    # Only a history needs torch, which is slow to import.
    from q2_lgtm.topics.factorisation.shares import infer_shares

    return History(profiles, infer_shares(profiles.values, model.loadings))


def _refuse_reused_ids(history: Table, study: Study) -> None:
    """A fitted sample may come again in a history. Another sample under its ID would be ignored."""
    shared = history.sample_ids.intersection(study.visits.sample_ids)
    given = history.values[history.sample_ids.get_indexer(shared)]
    fitted = study.profiles[study.visits.sample_ids.get_indexer(shared)]
    bray_curtis = np.asarray(abs(given - fitted).sum(axis=1)).ravel() / 2
    if len(reused := shared[bray_curtis > _SAME_PROFILE]):
        raise InputError(
            f"The history has other abundances than the model for {counted(len(reused), 'sample')} "
            f"that it was fitted to: {examples(reused)}. If they are new samples, give them new "
            "IDs in the history and the metadata. If not, leave them out of the history."
        )


def most_abundant(study: Study, n_features: int) -> np.ndarray:
    totals = np.asarray(study.profiles.sum(axis=0)).ravel()
    return np.argsort(-totals, kind="stable")[:n_features]


def chosen_features(model: TopicModel, names: Sequence[str] | None, n_features: int) -> np.ndarray:
    """The columns of the named features, or else of the most abundant."""
    if not names:
        return most_abundant(model.study, n_features)
    known, wanted = model.study.feature_ids, pd.Index(names).unique()
    if len(unknown := wanted.difference(known)):
        raise InputError(
            f"The model has no feature {examples(unknown)}. Use IDs from its topic loadings, "
            f"such as {examples(known, 3)}."
        )
    return known.get_indexer(wanted)


def interval_table(predictions: Predictions, level: float) -> PredictionIntervals:
    """A row for each visit and each topic or feature."""
    model, visits = predictions.model, predictions.visits
    names = model.topic_ids.append(model.study.feature_ids[predictions.columns])
    kinds = np.where(np.arange(len(names)) < len(model.topic_ids), "topic", "feature")
    lower, upper = np.dstack([predictions.share_bounds(level), predictions.abundance_bounds(level)])
    visit, target = np.indices(lower.shape).reshape(2, -1)
    table = pd.DataFrame(
        {
            "sample": visits.sample_ids[visit],
            "subject": visits.subject_ids[visits.subjects[visit]],
            "time": visits.times[visit],
            "kind": kinds.astype(object)[target],
            "feature": names[target],
            "predicted": np.hstack([predictions.shares, predictions.abundances]).ravel(),
            "lower": lower.ravel(),
            "upper": upper.ravel(),
            "level": level,
            "basis": predictions.basis[visit],
        }
    )
    return PredictionIntervals(table, predictions.notes)
