"""From the cross-validation's trials to all that `fit_outcome` gives."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from q2_lgtm.outcomes.accuracy import CROSS_VALIDATION_INFLATION, accuracy_of, metrics
from q2_lgtm.outcomes.cross_validation import looks
from q2_lgtm.outcomes.drivers import find_drivers
from q2_lgtm.outcomes.fitting import fit_model, training_positions
from q2_lgtm.outcomes.histories import Histories
from q2_lgtm.outcomes.permutation import p_values
from q2_lgtm.outcomes.prediction_table import prediction_table
from q2_lgtm.outcomes.summaries import MOST_FEATURES
from q2_lgtm.results.outcomes.findings import (
    SIGNIFICANCE,
    Accuracy,
    OutcomeFindings,
    OutcomePredictions,
    OutcomeTrials,
    main_metric,
)
from q2_lgtm.results.outcomes.model import (
    BASE_RATE,
    LEAST_SUBJECTS,
    MICROBIOME,
    OutcomeModel,
    OutcomeSettings,
)
from q2_lgtm.results.scores import ModelScores


def evaluate(
    histories: Histories, trials: Sequence[OutcomeTrials], settings: OutcomeSettings
) -> tuple[OutcomeModel, OutcomePredictions, ModelScores, OutcomeFindings]:
    """The model of all subjects, and what the held-out predictions say of it."""
    outcome = histories.outcome
    held_out = pd.concat([trial.held_out for trial in trials], ignore_index=True)
    held_out = held_out.sort_values("repeat", kind="stable")  # however tasks shared them out
    asked = held_out[held_out["look"] == 0]
    predicted = _mean_predictions(asked)
    accuracy = accuracy_of(
        predicted, histories, CROSS_VALIDATION_INFLATION, _mean_predictions(asked, "order")
    )
    statistics = np.vstack([trial.statistics for trial in trials]).mean(axis=0)
    p_value = float(p_values(statistics[0], statistics[1:]))

    training = histories.subset(training_positions(histories))
    model, learners = fit_model(training, settings)
    drivers = find_drivers(model, learners, training, settings) if p_value <= SIGNIFICANCE else None
    notes = (*histories.study.notes, *_notes_on_model(model, training, histories))
    times = histories.study.visits.times[histories.rows()]
    leads = np.quantile(histories.outcome_times - histories.times, [0, 0.5, 1])
    findings = OutcomeFindings(
        outcome=outcome,
        columns=model.columns,
        settings=settings,
        n_folds=asked["fold"].nunique(),
        n_features={layer.name: len(layer.feature_ids) for layer in model.encoding.layers},
        time_range=(times.min(), times.max()),
        lead_times=() if outcome.horizon is None else tuple(leads),
        accuracy=accuracy,
        p_value=p_value,
        earliness=_earliness(held_out[held_out["method"] == MICROBIOME], histories),
        drivers=drivers,
        notes=notes,
    )
    table = prediction_table(predicted[model.method], histories)
    predictions = OutcomePredictions(
        table, notes, accuracy, outcome=outcome, method=model.method, held_out=True
    )
    scores = ModelScores(_score_table(accuracy, p_value, asked, histories), notes)
    return replace(model, p_value=p_value), predictions, scores, findings


def _mean_predictions(held_out: pd.DataFrame, column: str = "value") -> dict[str, np.ndarray]:
    """(histories, targets) by method, averaged over repeats."""
    return {
        method: rows.groupby(["history", "target"])[column].mean().unstack().to_numpy()
        for method, rows in held_out.groupby("method", sort=False)
    }


def _earliness(held_out: pd.DataFrame, histories: Histories) -> pd.DataFrame:
    rows, every = [], looks(histories)
    for look, part in held_out.groupby("look"):
        seen = every[look]
        accuracy = accuracy_of(_mean_predictions(part), seen, CROSS_VALIDATION_INFLATION)
        score = accuracy.score(MICROBIOME, main_metric(seen.outcome))
        is_fixed = seen.outcome.horizon is None
        time = seen.times.max() if is_fixed else np.median(seen.outcome_times - seen.times)
        rows.append({"time": time, **score, "n_subjects": accuracy.n_subjects})
    return pd.DataFrame(rows).drop_duplicates("time").sort_values("time", ignore_index=True)


def _score_table(
    accuracy: Accuracy, p_value: float, held_out: pd.DataFrame, histories: Histories
) -> pd.DataFrame:
    """Repeat 0 and fold 0 are all the predictions together. Each fold follows on its own."""
    outcome, targets, main = histories.outcome, histories.targets, main_metric(histories.outcome)
    pooled = accuracy.scores.assign(repeat=0, fold=0, n=len(histories))
    is_tested = (pooled["method"] == MICROBIOME) & (pooled["metric"] == main)
    pooled["p_value"] = np.where(is_tested, p_value, np.nan)
    rows = []
    for (repeat, fold, method), part in held_out.groupby(["repeat", "fold", "method"], sort=False):
        observed = targets[part["history"].unique()]
        found = metrics(part["value"].to_numpy().reshape(observed.shape), observed, outcome)
        rows += [
            (method, repeat + 1, fold + 1, metric, value, len(observed))
            for metric, value in found.items()
            if (method, metric) != (BASE_RATE, main)
        ]
    columns = ["method", "repeat", "fold", "metric", "value", "n"]
    table = pd.concat([pooled, pd.DataFrame(rows, columns=columns)], ignore_index=True)
    return table.assign(task="outcome")[["task", *columns, "lower", "upper", "p_value"]]


def _notes_on_model(model: OutcomeModel, training: Histories, histories: Histories) -> list[str]:
    visits, rows, notes = histories.study.visits, histories.rows(), []
    sizes = {layer.name: len(layer.feature_ids) for layer in model.encoding.layers}
    for layer in histories.study.layers:
        if layer.name not in sizes:
            notes.append(f"The {layer.name} were not used: too few of these subjects have them.")
        elif sizes[layer.name] == MOST_FEATURES:
            notes.append(f"Used only the {MOST_FEATURES:,} {layer.name} found in most samples.")
    for name, levels in model.covariate_levels.items():
        if visits.frame[name].iloc[rows].nunique() > len(levels):
            notes.append(
                f"Levels of {name!r} with fewer than {LEAST_SUBJECTS} subjects count as blank."
            )
    if len(training) < len(histories):
        notes.append(
            f"Each model learnt from at most {len(training):,} of the {len(histories):,} "
            "outcomes. All of them were predicted."
        )
    return notes
