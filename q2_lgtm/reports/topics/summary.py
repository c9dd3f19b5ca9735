"""The report of a topic model."""

from pathlib import Path

import pandas as pd

from q2_lgtm.reports.page import Block, Details, Findings, Notes, Section, write_page
from q2_lgtm.reports.references import methods_section
from q2_lgtm.reports.topics.alignment import named_as_in
from q2_lgtm.reports.topics.analysis import Analysis
from q2_lgtm.reports.topics.composition import topics_section
from q2_lgtm.reports.topics.contrasts import contrasts_section, of_passed_topics
from q2_lgtm.reports.topics.curves import curves_section, subjects_section
from q2_lgtm.reports.topics.findings import abstract, details, inseparable, study_size
from q2_lgtm.reports.topics.fit import NOT_CONVERGED, fit_section, left_out
from q2_lgtm.reports.topics.importance import importance_section, ranked
from q2_lgtm.reports.topics.methods import (
    band_methods,
    effects_methods,
    model_methods,
    reference_methods,
)
from q2_lgtm.reports.topics.names import Names
from q2_lgtm.reports.topics.reference import reference_finding, reference_section
from q2_lgtm.reports.topics.selection import selection_methods, selection_section


def write_summary(folder: Path, analysis: Analysis, taxonomy: pd.Series | None) -> None:
    model, curves, effects = analysis.model, analysis.curves, analysis.effects
    contrasts, selection = analysis.contrasts, analysis.selection
    names = Names(model, taxonomy, analysis.scheduled)
    sections = [
        Section("Findings", _opening(analysis, names)),
        topics_section(model, curves, names),
        importance_section(effects, names),
        curves_section(model, curves, effects, names),
    ]
    if contrasts:
        order = ranked(effects).index.tolist()
        sections.append(contrasts_section(of_passed_topics(contrasts, effects), order, names))
    sections.append(subjects_section(curves, names))
    if model.reference:
        sections.append(reference_section(model.reference, names))
    if selection:
        sections.append(selection_section(named_as_in(selection, model, names), taxonomy))
    methods = [
        *model_methods(model),
        *(selection_methods(selection) if selection else ()),
        *effects_methods(effects, model.study.visits),
        *reference_methods(analysis.references),
        *band_methods(model, contrasts is not None),
    ]
    sections += [fit_section(model), methods_section(methods)]
    write_page(folder, "Topics over time", study_size(model), sections)


def _opening(analysis: Analysis, names: Names) -> list[Block]:
    model = analysis.model
    notes = dict.fromkeys([*model.notes, *analysis.effects.notes])
    shown_elsewhere = left_out(model) + inseparable(model)
    found = abstract(analysis, names)
    if model.reference:
        found.append(reference_finding(model.reference))
    return [
        Notes([] if model.training.converged else [NOT_CONVERGED]),
        Findings(found),
        Details("More findings", [Findings(details(analysis, names))]),
        Notes(names.notes + [note for note in notes if note not in shown_elsewhere]),
    ]
