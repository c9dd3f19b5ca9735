"""Scores one fold: the model and the baselines, on samples that none of them has seen."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from q2_lgtm.results.scores import CHECKED_LEVEL, KEYS, ModelScores
from q2_lgtm.results.topic_model import TopicSettings
from q2_lgtm.study import Study, Visits
from q2_lgtm.topics.evaluation.series import observed_series, predicted_series
from q2_lgtm.topics.factorisation.shares import infer_shares
from q2_lgtm.topics.fitting import fit_topics
from q2_lgtm.topics.prediction.calibration import covered
from q2_lgtm.topics.prediction.predictions import predict
from q2_lgtm.topics.prediction.tables import most_abundant
from q2_lgtm.validation.baselines import profile_baselines, with_floor
from q2_lgtm.validation.tasks import task_folds

N_CHECKED_FEATURES = 50  # those that `predict-intervals` gives by default
MOST_SCORED_CELLS = 10_000_000  # predictions are dense, so a larger fold is sampled
_FEWEST_SCORED_SAMPLES = 50  # however wide the table is


def score_fold(
    study: Study, settings: TopicSettings, task: str, fold: int, n_folds: int
) -> ModelScores:
    """Refits the model without the task's `fold`, which counts from 1, and scores it there."""
    folds = task_folds(study.visits, task, n_folds, settings.random_seed)
    training, rows = study.subset(folds != fold - 1), np.flatnonzero(folds == fold - 1)
    notes = []
    if len(rows) > (
        most := max(MOST_SCORED_CELLS // len(study.feature_ids), _FEWEST_SCORED_SAMPLES)
    ):
        rows = np.sort(np.random.default_rng(settings.random_seed).choice(rows, most, False))
        notes.append(f"Each fold was scored on at most {most:,} of its samples, drawn at random.")
    held_out = study.subset(rows)
    model = fit_topics(training, settings)
    visits = as_new_visits(held_out.visits, training.visits)
    observed = held_out.profiles
    shares = infer_shares(observed, model.loadings)
    checked = most_abundant(training, N_CHECKED_FEATURES)

    scores, series = {}, [observed_series(study)] if fold == 1 else []
    for method, personalize in (("personalised", True), ("covariates", False)):
        predictions = predict(model, visits, personalize=personalize)
        some = predictions.of_features(checked)
        scores[method] = sample_scores(observed, predictions.abundances, training) | {
            "topic_coverage": _coverage(shares, predictions.share_bounds(CHECKED_LEVEL)),
            "feature_coverage": _coverage(
                observed[:, checked].toarray(), some.abundance_bounds(CHECKED_LEVEL)
            ),
        }
        series.append(predicted_series(study, predictions).assign(task=task, method=method))
    baselines = profile_baselines(study, folds != fold - 1, rows, task, settings.random_seed)
    for method, predicted in baselines:
        scores[method] = sample_scores(observed, predicted, training)

    subjects = visits.subject_ids[visits.subjects]
    by_sample = pd.concat(
        pd.DataFrame({"method": method, "metric": metric, "subject": subjects, "value": values})
        for method, metrics in scores.items()
        for metric, values in metrics.items()
    ).assign(task=task, fold=fold)
    by_subject = _means(by_sample[by_sample["metric"] == "nll"], [*KEYS, "subject"])
    return ModelScores(
        _means(by_sample, KEYS), tuple(notes), by_subject, pd.concat(series, ignore_index=True)
    )


def as_new_visits(held_out: Visits, fitted: Visits) -> Visits:
    """Levels that the training samples lack become blanks."""
    frame = held_out.frame.copy()
    for name in filter(fitted.is_categorical, fitted.columns.covariates):
        frame[name] = frame[name].cat.set_categories(fitted.frame[name].cat.categories)
    return replace(held_out, frame=frame[fitted.frame.columns], columns=fitted.columns)


def sample_scores(
    observed: csr_matrix, predicted: np.ndarray, training: Study
) -> dict[str, np.ndarray]:
    """Each sample's scores. Every method's NLL gets the same floor, for features new to it."""
    samples = np.arange(len(predicted)).repeat(np.diff(observed.indptr))
    at_cells, difference = predicted[samples, observed.indices], np.array(predicted)
    difference[samples, observed.indices] -= observed.data
    return {
        "nll": -np.bincount(samples, observed.data * np.log(with_floor(at_cells, training))),
        "mse": np.einsum("sf,sf->s", difference, difference) / difference.shape[1],
        "bray_curtis": np.abs(difference, out=difference).sum(axis=1) / 2,
    }


def _coverage(observed: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    return covered(observed, bounds).mean(axis=1)


def _means(by_sample: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    return by_sample.groupby(keys, sort=False)["value"].agg(value="mean", n="size").reset_index()
