"""The report of a topic model."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from q2_lgtm.reports.features.findings import effect_findings, how_to_read
from q2_lgtm.reports.features.methods import response_methods, size_methods, what_was_tested
from q2_lgtm.reports.features.section import effects_section
from q2_lgtm.reports.features.view import EffectsView
from q2_lgtm.reports.page import Block, Details, Findings, Notes, Section, write_page
from q2_lgtm.reports.recovery import recovery_methods, recovery_section
from q2_lgtm.reports.references import methods_section
from q2_lgtm.reports.topics.alignment import named_as_in
from q2_lgtm.reports.topics.analysis import Analysis
from q2_lgtm.reports.topics.composition import topics_section
from q2_lgtm.reports.topics.contrasts import contrasts_section, of_passed_topics
from q2_lgtm.reports.topics.curves import curves_section, subjects_section
from q2_lgtm.reports.topics.findings import findings, inseparable, study_size
from q2_lgtm.reports.topics.fit import NOT_CONVERGED, fit_section, left_out
from q2_lgtm.reports.topics.importance import importance_section, ranked
from q2_lgtm.reports.topics.methods import band_methods, effects_methods, model_methods
from q2_lgtm.reports.topics.names import Names
from q2_lgtm.reports.topics.reference import reference_section
from q2_lgtm.reports.topics.selection import selection_methods, selection_section
from q2_lgtm.results.conventions import MIN_PREVALENCE

_ONLY_SIGNIFICANT = (
    "Single features are reported only for time and for the covariates that were significant for "
    "the whole community."
)
_ALL_COVARIATES = (
    "These metrics are a question of their own, so they are reported for every covariate. Their "
    "q-values allow for the metrics and levels of one covariate, but not for the other covariates."
)


def write_summary(folder: Path, analysis: Analysis, taxonomy: pd.Series | None) -> None:
    model, curves, effects = analysis.model, analysis.curves, analysis.effects
    contrasts, selection = analysis.contrasts, analysis.selection
    names = Names(model, taxonomy, analysis.scheduled)
    if analysis.recovery:  # dates are counted in days, whatever their column is called
        recovery = replace(analysis.recovery, time_column=names.time_point)
        analysis = replace(analysis, recovery=recovery)
    topics = topics_section(model, curves, names)
    if selection:
        choice = selection_section(named_as_in(selection, model, names), taxonomy)
        topics = _extended(topics, Details(choice.title, choice.blocks))
    sections = [
        Section("Findings", _opening(analysis, names)),
        topics,
        importance_section(effects, names),
        curves_section(model, curves, effects, names),
    ]
    if contrasts:
        order = ranked(effects).index.tolist()
        compared = contrasts_section(of_passed_topics(contrasts, effects), order, names)
        # The design's own note on a shared schedule stands under the findings.
        repeated = tuple(f"{name!r} comes at about the same times" for name in analysis.scheduled)
        notes = [note for note in contrasts.notes if not note.startswith(repeated)]
        sections.append(_extended(compared, Notes(notes)))
    if analysis.recovery and (section := recovery_section(analysis.recovery, taxonomy)):
        sections.append(section)
    if analysis.features:
        sections.append(_own_section(analysis.features, names.noun.capitalize(), _ONLY_SIGNIFICANT))
    if analysis.diversity:
        sections.append(
            _own_section(analysis.diversity, "Diversity and stability", _ALL_COVARIATES)
        )
    sections.append(subjects_section(curves, names))
    if model.reference:
        sections.append(reference_section(model.reference, names))
    sections += [fit_section(model), methods_section(_methods(analysis))]
    write_page(folder, "Topics over time", study_size(model), sections)


def _extended(section: Section, block: Block) -> Section:
    return Section(section.title, [*section.blocks, block])


def _methods(analysis: Analysis) -> list[str]:
    model = analysis.model
    sentences = model_methods(model)
    if analysis.selection:
        sentences += selection_methods(analysis.selection)
    sentences += effects_methods(analysis.effects, model.study.visits)
    sentences += band_methods(model, analysis.contrasts is not None)
    sentences += _own_methods(analysis)
    if analysis.recovery:
        sentences += recovery_methods(analysis.recovery)
    return sentences


def _own_methods(analysis: Analysis) -> list[str]:
    """Of single features and metrics, without what their tests share with the topics'."""
    features, diversity = analysis.features, analysis.diversity
    sentences = []
    if features:
        tested = what_was_tested(features, MIN_PREVALENCE)
        sentences += [
            f"The {tested} were also tested one by one, against time and any covariates that "
            "were significant.",
            *response_methods(features),
        ]
    if diversity:
        tested = what_was_tested(diversity)
        sentences += [
            f"Diversity and stability ({tested}) were tested against time and every covariate.",
            *response_methods(diversity),
        ]
    view = diversity or features  # the first has every covariate's reference
    return sentences + (size_methods(view) if view else [])


def _own_section(view: EffectsView, title: str, scope: str) -> Section:
    """Of responses that were tested one by one."""
    folded = Details("All findings", [Findings(effect_findings(view)), how_to_read(view)])
    blocks = effects_section(view, title).blocks
    return Section(title, [scope, folded, *blocks, Notes(view.effects.notes)])


def _opening(analysis: Analysis, names: Names) -> list[Block]:
    model = analysis.model
    notes = dict.fromkeys([*model.notes, *analysis.effects.notes])
    shown_elsewhere = left_out(model) + inseparable(model)
    abstract, details = findings(analysis, names)
    return [
        Notes([] if model.training.converged else [NOT_CONVERGED]),
        Findings(abstract),
        Details("More findings", [Findings(details)]),
        Notes(names.notes + [note for note in notes if note not in shown_elsewhere]),
    ]
