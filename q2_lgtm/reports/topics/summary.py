"""The report of a topic model."""

from pathlib import Path

import pandas as pd

from q2_lgtm.reports.page import Block, Findings, Notes, Section, write_page
from q2_lgtm.reports.references import methods_section
from q2_lgtm.reports.topics.composition import topics_section
from q2_lgtm.reports.topics.contrasts import contrasts_section
from q2_lgtm.reports.topics.curves import curves_section, subjects_section
from q2_lgtm.reports.topics.findings import findings, study_size
from q2_lgtm.reports.topics.fit import NOT_CONVERGED, fit_section, left_out
from q2_lgtm.reports.topics.importance import importance_section
from q2_lgtm.reports.topics.methods import band_methods, effects_methods, model_methods
from q2_lgtm.reports.topics.names import Names
from q2_lgtm.reports.topics.reference import reference_finding, reference_section
from q2_lgtm.reports.topics.selection import selection_methods, selection_section
from q2_lgtm.results.topic_model import TopicModel
from q2_lgtm.results.topics.findings import CovariateEffects, LatentCurves, TopicContrasts
from q2_lgtm.results.topics.selection import TopicSelection


def write_summary(
    folder: Path,
    model: TopicModel,
    curves: LatentCurves,
    effects: CovariateEffects,
    contrasts: TopicContrasts | None,
    selection: TopicSelection | None,
    taxonomy: pd.Series | None,
) -> None:
    names = Names(model, taxonomy)
    notes = dict.fromkeys([*model.notes, *effects.notes, *(contrasts.notes if contrasts else ())])
    found = findings(model, curves, effects, contrasts, names)
    if model.reference:
        found.append(reference_finding(model.reference))
    opening: list[Block] = [
        Notes([] if model.training.converged else [NOT_CONVERGED]),
        Findings(found),
        Notes(names.notes + [note for note in notes if note not in left_out(model)]),
    ]
    sections = [
        Section("Findings", opening),
        topics_section(model, curves, names),
        importance_section(effects, names),
        curves_section(model, curves, effects, names),
    ]
    if contrasts:
        sections.append(contrasts_section(contrasts, effects.significant, names))
    sections.append(subjects_section(curves, names))
    if model.reference:
        sections.append(reference_section(model.reference, names))
    if selection:
        sections.append(selection_section(selection, taxonomy))
    methods = [
        *model_methods(model),
        *(selection_methods(selection) if selection else ()),
        *effects_methods(effects),
        *band_methods(model, contrasts is not None),
    ]
    sections += [fit_section(model), methods_section(methods)]
    write_page(folder, "Topics over time", study_size(model), sections)
