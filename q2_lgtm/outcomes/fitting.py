"""One outcome model: every choice in it is made from the histories that it is given."""

from dataclasses import replace

import numpy as np
import pandas as pd

from q2_lgtm.outcomes.baselines import baseline_inputs, common_levels, covariates_of, fit_baseline
from q2_lgtm.outcomes.calibration import calibrated, fit_calibration
from q2_lgtm.outcomes.histories import Histories
from q2_lgtm.outcomes.learners import Learners
from q2_lgtm.outcomes.summaries import fit_encoding, summarise
from q2_lgtm.results.outcomes.model import (
    BASE_RATE,
    INPUTS,
    MICROBIOME,
    Encoding,
    LinearScore,
    OutcomeModel,
    OutcomeSettings,
)
from q2_lgtm.validation.folds import subject_folds

MOST_HISTORIES = 5000  # at once. The ridge regression's memory grows with their square.
_N_INNER_FOLDS = 5
_BATCH = 500  # histories whose samples are held as dense arrays at once


def training_positions(histories: Histories) -> np.ndarray:
    """Which histories a model learns from: all, or as many as fit, spread over the outcome."""
    by_value = np.argsort(histories.values, kind="stable")
    places = np.linspace(0, len(histories) - 1, min(len(histories), MOST_HISTORIES))
    return np.sort(by_value[places.round().astype(int)])


def stratified_folds(histories: Histories, n_folds: int, seed: int) -> np.ndarray:
    """Each history's fold. Clusters stay whole, and are spread by their rarest level or mean."""
    clusters, values = histories.clusters, pd.Series(histories.values)
    if histories.outcome.levels:
        rarity = values.value_counts().sort_index().rank(method="first")
        strata = values.map(rarity).groupby(clusters).min()
    else:
        strata = (values.groupby(clusters).mean().rank(method="first") - 1) // n_folds
    return subject_folds(clusters, n_folds, seed, strata[clusters].to_numpy())


def fit_model(histories: Histories, settings: OutcomeSettings) -> tuple[OutcomeModel, Learners]:
    """The model, and its learners, which can refit other outcomes of the same histories."""
    outcome, targets, visits = histories.outcome, histories.targets, histories.study.visits
    encoding = fit_encoding(histories, settings.n_topics)
    learners = Learners(_summaries(histories, encoding), encoding)
    levels = common_levels(histories)
    baselines = baseline_inputs(histories, levels)

    weights = learners.scales[:, None] * learners.weights(targets)
    scores = {MICROBIOME: LinearScore(learners.means, weights)}
    scores |= {name: fit_baseline(inputs, targets) for name, inputs in baselines.items()}

    n_clusters = len(np.unique(histories.clusters))
    folds = stratified_folds(histories, min(_N_INNER_FOLDS, n_clusters), settings.random_seed)
    held_out = _held_out_scores(learners, baselines, targets, folds)
    calibrations = {
        method: fit_calibration(
            np.array([held_out[n] for n in names]), targets, outcome, n_clusters
        )
        for method, names in INPUTS.items()
        if set(names) <= set(scores)
    }
    model = OutcomeModel(
        outcome=outcome,
        columns=replace(visits.columns, covariates=tuple(covariates_of(histories))),
        time_origin=visits.time_origin,
        covariate_levels=levels,
        encoding=encoding,
        scores=scores,
        calibrations=calibrations,
        base_rate=targets.mean(axis=0),
        n_subjects=len(np.unique(histories.subjects)),
    )
    return model, learners


def predict(model: OutcomeModel, histories: Histories) -> dict[str, np.ndarray]:
    """(histories, targets) by each of the model's methods."""
    scores = {MICROBIOME: microbiome_scores(model.scores[MICROBIOME], model, histories)}
    if len(model.scores) > 1:
        baselines = baseline_inputs(histories, model.covariate_levels)
        scores |= {name: model.scores[name](inputs) for name, inputs in baselines.items()}
    predictions = {
        method: calibrated(np.array([scores[n] for n in INPUTS[method]]), fitted, model.outcome)
        for method, fitted in model.calibrations.items()
    }
    return predictions | {BASE_RATE: np.tile(model.base_rate, (len(histories), 1))}


def microbiome_scores(score: LinearScore, model: OutcomeModel, histories: Histories) -> np.ndarray:
    """(histories, the score's targets), a batch at a time to bound the memory."""
    batches = (histories.subset(slice(at, at + _BATCH)) for at in range(0, len(histories), _BATCH))
    return np.vstack(
        [score(summarise(batch, model.encoding).reshape(len(batch), -1)) for batch in batches]
    )


def _summaries(histories: Histories, encoding: Encoding) -> np.ndarray:
    for at in range(0, len(histories), _BATCH):
        batch = summarise(histories.subset(slice(at, at + _BATCH)), encoding)
        if at == 0:
            summaries = np.empty((len(histories), *batch.shape[1:]), batch.dtype)
        summaries[at : at + _BATCH] = batch
    return summaries


def _held_out_scores(
    learners: Learners, baselines: dict[str, np.ndarray], targets: np.ndarray, folds: np.ndarray
) -> dict[str, np.ndarray]:
    """Scores of histories that the weights were fitted to would look far better than they are."""
    scores = {name: np.empty(targets.shape) for name in (MICROBIOME, *baselines)}
    for fold in np.unique(folds):
        held, rest = folds == fold, np.flatnonzero(folds != fold)
        scores[MICROBIOME][held] = (learners.inputs @ learners.weights(targets, rest))[held]
        for name, inputs in baselines.items():
            scores[name][held] = fit_baseline(inputs[rest], targets[rest])(inputs[held])
    return scores
