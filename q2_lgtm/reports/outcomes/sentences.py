"""An outcome's scores in words. These are plain text, so the command line can print them too."""

import pandas as pd

from q2_lgtm.reports.wording import chance, number, percent
from q2_lgtm.results.outcomes.findings import (
    SIGNIFICANCE,
    Accuracy,
    OutcomeFindings,
    OutcomePredictions,
    main_metric,
)
from q2_lgtm.results.outcomes.model import (
    BASE_RATE,
    BASELINE,
    COMBINED,
    LAST_VALUE,
    MICROBIOME,
    Outcome,
)
from q2_lgtm.study.errors import counted

METRICS = {
    "auc": "AUC",
    "brier": "Brier score",
    "accuracy": "Accuracy",
    "r2": "R²",
    "rmse": "Root mean squared error",
    "mae": "Mean absolute error",
}


def method_names(outcome: Outcome) -> dict[str, str]:
    baseline = "covariates" if outcome.horizon is None else "past record"
    return {
        MICROBIOME: "Microbiome",
        LAST_VALUE: "Last value",
        BASELINE: baseline.capitalize(),
        COMBINED: f"Microbiome and {baseline}",
        BASE_RATE: "Base rate" if outcome.levels else "Mean of the training subjects",
    }


def decimals(value: float, places: int = 2) -> str:
    return f"{round(value, places) + 0:.{places}f}".replace("-", "−")


def with_interval(row: pd.Series, label: str = "95% interval ") -> str:
    """With a third decimal where two would hide which side of zero a bound is on."""
    cells = row[["value", "lower", "upper"]]
    places = 3 if any(0 < abs(cell) < 0.005 for cell in cells) else 2
    value, lower, upper = (decimals(cell, places) for cell in cells)
    return f"{value} ({label}{lower} to {upper})"


def who(accuracy: Accuracy, outcome: Outcome) -> str:
    """Such as `30 subjects (No: 20, Yes: 10)`."""
    text = counted(accuracy.n_subjects, "subject")
    if accuracy.n_clusters < accuracy.n_subjects:
        text += f" in {counted(accuracy.n_clusters, 'cluster')}"
    if outcome.horizon is not None:
        text = f"{counted(accuracy.n_predictions, 'visit')} of {text}"
    counts = zip(outcome.levels, accuracy.level_counts, strict=True)
    sizes = ", ".join(f"{level}: {count:,}" for level, count in counts)
    return f"{text} ({sizes})" if sizes else text


def verdict(findings: OutcomeFindings) -> tuple[str, str]:
    """Whether the microbiome beats chance, and the evidence."""
    outcome, metric = findings.outcome, main_metric(findings.outcome)
    score = findings.accuracy.score(MICROBIOME, metric)
    source = "The microbiome"
    if outcome.until is not None:
        source += f" up to {findings.columns.state} {outcome.until:g}"
    target = outcome.column if outcome.horizon is None else f"later {outcome.column}"
    n_permutations = findings.settings.n_permutations
    is_least = findings.p_value < 1.5 / (n_permutations + 1)
    evidence = (
        f"In held-out subjects its {METRICS[metric]} is {with_interval(score)}, where "
        f"{'chance gives 0.5' if outcome.levels else 'guessing the mean gives 0'}. Against "
        f"{n_permutations:,} shuffled outcomes, p = {chance(findings.p_value)}"
        f"{', the least that they can give' if is_least else ''}."
    )
    if findings.p_value > SIGNIFICANCE:
        evidence += " So no feature is ranked. A signal within that interval may have been missed."
        return f"{source} does not predict {target} detectably better than chance.", evidence
    if score["value"] <= (0.5 if outcome.levels else 0):
        evidence += " The test is of how subjects are ordered, which can be right while that fails."
        return f"{source} is related to {target}, but too weakly to predict it.", evidence
    if score["lower"] <= (0.5 if outcome.levels else 0):
        evidence += " The interval is cautious and reaches chance, so the gain may be very small."
    return f"{source} predicts {target} better than chance.", evidence


def gain_sentences(
    accuracy: Accuracy, outcome: Outcome, has_signal: bool = True
) -> list[tuple[str, str]]:
    """Whether the microbiome adds to the baseline, and with a horizon how the last value does."""
    if accuracy.gains.empty:
        return []
    metric, gains = main_metric(outcome), accuracy.gains.set_index("method")
    name = METRICS[metric]
    score = {m: decimals(accuracy.score(m, metric)["value"]) for m in (*gains.index, COMBINED)}
    baseline = "the covariates" if outcome.horizon is None else "the past record"
    claims = {
        1: f"The microbiome adds to {baseline}.",
        0: f"The microbiome adds nothing detectable to {baseline}.",
        -1: f"Adding the microbiome to {baseline} makes predictions worse.",
    }
    evidence = (
        f"The {name} is {score[BASELINE]} from {baseline} alone and {score[COMBINED]} with the "
        f"microbiome, a difference of {with_interval(gains.loc[BASELINE])}."
    )
    if not has_signal and gains.loc[BASELINE, "lower"] > 0:
        claims[1] = f"The microbiome is not shown to add to {baseline}."
        evidence += " Without a signal of its own, that difference may be the luck of the folds."
    if outcome.horizon is None:
        return [(claims[_side(gains.loc[BASELINE])], evidence)]
    record = "That record is the outcome's last value and mean so far, the time and any covariates."
    beats = {1: "better than", 0: "not detectably better than", -1: "worse than"}
    last = (
        f"Record and microbiome are {beats[_side(gains.loc[LAST_VALUE])]} the last value alone.",
        f"The last value's {name} is {score[LAST_VALUE]}, a difference of "
        f"{with_interval(gains.loc[LAST_VALUE])}.",
    )
    return [(claims[_side(gains.loc[BASELINE])], f"{record} {evidence}"), last]


def error_sentence(accuracy: Accuracy, outcome: Outcome, method: str) -> str:
    """What the main metric doesn't say: how far off predictions are."""
    source = method_names(outcome)[method].lower()
    if not outcome.levels:
        own, base = (number(accuracy.score(m, "mae")["value"]) for m in (method, BASE_RATE))
        return f"Predictions from the {source} are off by {own} on average, and the mean by {base}."
    own, base = (percent(accuracy.score(m, "accuracy")["value"]) for m in (method, BASE_RATE))
    return (
        f"The likeliest level by the {source} is right {own} of the time, and the training "
        f"subjects' commonest level {base}."
    )


def score_sentence(predictions: OutcomePredictions) -> str:
    accuracy, outcome = predictions.accuracy, predictions.outcome
    if accuracy is None:
        return (
            f"The predictions are not scored: that needs {outcome.column} to be recorded, and to "
            "differ, in three or more independent subjects."
        )
    metric = main_metric(outcome)
    source = method_names(outcome)[predictions.method].lower()
    return (
        f"In {who(accuracy, outcome)}, the {METRICS[metric]} from the {source} is "
        f"{with_interval(accuracy.score(predictions.method, metric))}."
    )


def coverage_sentences(predictions: OutcomePredictions) -> list[str]:
    return [
        f"The tables have {row.n_found:,} of the model's {row.n_features:,} {row.layer}, with "
        f"{percent(row.weight_found)} of their weight."
        for row in predictions.coverage.itertuples()
    ]


def _side(row: pd.Series) -> int:
    """Of zero, on which the whole interval lies."""
    return int(row["lower"] > 0) - int(row["upper"] < 0)
