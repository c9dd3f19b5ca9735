"""The report of `fit_outcome`."""

from pathlib import Path

import altair as alt
import pandas as pd

from q2_lgtm import __version__
from q2_lgtm.reports.charts import GREY
from q2_lgtm.reports.outcomes.accuracy import accuracy_blocks
from q2_lgtm.reports.outcomes.drivers import driver_blocks, driver_sentence, named_features
from q2_lgtm.reports.outcomes.sentences import (
    METRICS,
    error_sentence,
    gain_sentences,
    verdict,
    who,
    with_interval,
)
from q2_lgtm.reports.page import Figure, Findings, Notes, Section, rich, write_page
from q2_lgtm.reports.references import cite, methods_section
from q2_lgtm.reports.wording import listed, number
from q2_lgtm.results.outcomes.findings import OutcomeFindings, main_metric
from q2_lgtm.results.outcomes.model import COMBINED, MICROBIOME, N_PERIODS
from q2_lgtm.study.errors import counted


def write_summary(folder: Path, findings: OutcomeFindings, taxonomy: pd.Series | None) -> None:
    accuracy, outcome = findings.accuracy, findings.outcome
    claims = [verdict(findings), *gain_sentences(accuracy, outcome, bool(findings.drivers))]
    items: list[str] = [rich("<b>{}</b> {}", *claim) for claim in claims]
    error = error_sentence(accuracy, outcome, COMBINED if len(accuracy.gains) else MICROBIOME)
    sections = [Section("Accuracy", [error, *accuracy_blocks(accuracy, outcome)])]
    if len(findings.earliness) > 1:
        sections.append(Section("How early", [_earliness(findings)]))
    if findings.drivers:
        features = named_features(findings.drivers, taxonomy)
        items += [*_earliness_sentences(findings), driver_sentence(features, findings)]
        blocks = driver_blocks(features, findings.drivers, findings, taxonomy)
        sections.append(Section("What carries it", blocks))
    first = Section("Findings", [Findings(items), _scope(findings), Notes(findings.notes)])
    sections = [first, *sections, methods_section(_methods(findings))]
    subtitle = rich("{}, from {}", who(accuracy, outcome), listed(_feature_counts(findings)))
    write_page(folder, f"Predicting {outcome.column}", subtitle, sections)


def _feature_counts(findings: OutcomeFindings) -> list[str]:
    return [f"{count:,} {layer}" for layer, count in findings.n_features.items()]


def _scope(findings: OutcomeFindings) -> str:
    """Which samples were used: that decides whether anything was foretold."""
    state, (first, last) = findings.columns.state, findings.time_range
    if findings.lead_times:
        least, median, most = (number(lead) for lead in findings.lead_times)
        return (
            f"Each prediction uses one visit and those before it. In units of {state}, the outcome "
            f"came a median of {median} later (range {least} to {most})."
        )
    return (
        f"Samples from {state} {first:g} to {last:g} were used. If the outcome came before some of "
        "them, this shows that the microbiome reflects it, not that it foretells it: to ask that, "
        "set “until” to a time before the outcome."
    )


def _earliness_sentences(findings: OutcomeFindings) -> list[str]:
    if len(findings.earliness) < 2:
        return []
    state, metric = findings.columns.state, METRICS[main_metric(findings.outcome)]
    row = findings.earliness.iloc[-1 if findings.lead_times else 0]
    look = f"With samples up to {state} {row['time']:g} only"
    if findings.lead_times:
        look = f"Looking {number(row['time'])} ahead in {state}"
    subjects = counted(int(row["n_subjects"]), "subject")
    return [f"{look}, the microbiome's {metric} is {with_interval(row)}, in {subjects}."]


def _earliness(findings: OutcomeFindings) -> Figure:
    state, outcome = findings.columns.state, findings.outcome
    title = f"Median time ahead, in {state}" if findings.lead_times else f"Samples up to {state}"
    base = alt.Chart(findings.earliness).encode(
        x=alt.X("time:Q", title=title, scale=alt.Scale(zero=False, padding=15))
    )
    y = alt.Y("lower:Q", title=METRICS[main_metric(outcome)], scale=alt.Scale(zero=False))
    by_chance = pd.DataFrame({"value": [0.5 if outcome.levels else 0.0]})
    chart = (
        alt.Chart(by_chance).mark_rule(color=GREY, strokeDash=[4, 4]).encode(y="value:Q")
        + base.mark_rule().encode(y=y, y2="upper:Q")
        + base.mark_line(point=True).encode(
            y="value:Q", tooltip=["time:Q", "value:Q", "lower:Q", "upper:Q", "n_subjects:Q"]
        )
    )
    caption = (
        "The microbiome alone, refitted for each point, with 95% intervals. The dashed line is "
        "chance. Each point has only the subjects with samples for it. The best of several points "
        "is flattered by chance."
    )
    return Figure("how-early", chart, caption, values=findings.earliness)


def _methods(findings: OutcomeFindings) -> list[str]:
    outcome, settings, columns = findings.outcome, findings.settings, findings.columns
    unit = f"clusters ({columns.cluster})" if columns.has_clusters else "subjects"
    features = ", ".join(_feature_counts(findings))
    target, windows = outcome.column, f"in {N_PERIODS} overlapping windows of {columns.state}"
    known = list(columns.covariates)
    if outcome.horizon is not None:
        later = f"first visit at least {outcome.horizon:g} later in {columns.state}"
        target += f" at the {later if outcome.horizon else 'next visit'}"
        windows = "over its latest visits"
        known = ["the outcome's last value and mean so far", columns.state, *known]
    samples = "" if outcome.until is None else f" up to {columns.state} {outcome.until:g}"
    folds = f"{findings.n_folds} stratified folds ({counted(settings.n_repeats, 'repeat')})"
    if settings.fold_column:
        folds = f"the {findings.n_folds} folds given by {settings.fold_column}"
    return [
        f"We predicted {target} from each subject's samples{samples} with q2-lgtm {__version__}, "
        f"in {who(findings.accuracy, outcome)}.",
        f"The final model used {features}.",
        "Each feature's log abundance where present, presence and square root, less the "
        f"population's trend, were averaged over a subject's history and {windows}.",
        "The scores of a ridge regression and of a sparse naive Bayes were added, and calibrated "
        f"on inner folds by {'logistic' if outcome.levels else 'linear'} regression with "
        f"scikit-learn {cite('scikit_learn')}.",
        f"A ridge regression on {', '.join(known)} was the baseline, and was stacked with the "
        "microbiome's score in the same way."
        if known
        else "",
        f"Whole {unit} were held out in {folds}, and scores are of their mean held-out "
        "predictions. Features, topics, scaling, weights and calibration were learnt within folds.",
        f"The p-value compares the microbiome's held-out scores with those refitted to "
        f"{settings.n_permutations:,} permutations of the outcome between {unit} "
        f"{cite('permutation_test')}.",
        f"Intervals treat {unit} as independent, with the variance doubled to allow for refitting.",
        f"The random seed was {settings.random_seed}.",
    ]
