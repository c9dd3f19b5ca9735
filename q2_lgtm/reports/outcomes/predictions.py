"""The page of an outcome's predictions, for new subjects or held-out ones."""

from pathlib import Path

from q2_lgtm.reports.outcomes.accuracy import accuracy_blocks
from q2_lgtm.reports.outcomes.sentences import (
    coverage_sentences,
    error_sentence,
    gain_sentences,
    method_names,
    score_sentence,
)
from q2_lgtm.reports.page import Findings, Notes, Section, Table, rich, write_page
from q2_lgtm.reports.wording import percent
from q2_lgtm.results.outcomes.findings import OutcomePredictions, main_metric
from q2_lgtm.study.errors import counted


def write_predictions(folder: Path, predictions: OutcomePredictions) -> None:
    accuracy, outcome = predictions.accuracy, predictions.outcome
    items, sections = [score_sentence(predictions)], []
    if accuracy:
        lower = accuracy.score(predictions.method, main_metric(outcome))["lower"]
        claim = "better" if lower > (0.5 if outcome.levels else 0) else "not detectably better"
        rival = "chance" if outcome.levels else "these subjects' mean"
        claims = [(f"By their interval, the predictions are {claim} than {rival}.", items[0])]
        items = [rich("<b>{}</b> {}", *each) for each in claims + gain_sentences(accuracy, outcome)]
        error = error_sentence(accuracy, outcome, predictions.method)
        sections.append(Section("Accuracy", [error, *accuracy_blocks(accuracy, outcome)]))
    scope = (
        "Each subject was predicted while held out of the fit."
        if predictions.held_out
        else "A model can't recognise the subjects that it was fitted to. Any that are among these "
        "flatter its scores."
    )
    findings = Findings([*items, *coverage_sentences(predictions)])
    sections = [
        Section("Findings", [findings, scope, Notes(predictions.notes)]),
        *sections,
        Section("Predictions", [_table(predictions)]),
    ]
    subjects = counted(predictions.table["subject"].nunique(), "subject")
    source = method_names(outcome)[predictions.method].lower()
    write_page(folder, f"Predicted {outcome.column}", f"{subjects}, from the {source}", sections)


def _table(predictions: OutcomePredictions) -> Table:
    table = predictions.table
    headings = {
        "subject": "Subject",
        "time": "Last visit used",
        "outcome_time": "Time of outcome",
        "predicted": "Predicted",
        "probability": "Its probability",
        "observed": "Observed",
    }
    if predictions.outcome.levels:
        shown = table[table["level"] == table["predicted"]]
    else:
        shown = table.drop(columns="probability")
    shown = shown[[name for name in headings if name in shown]].rename(columns=headings)
    formats = {headings["probability"]: percent}
    return Table("predictions", shown, "By subject and time.", formats, table)
