"""The report of what covariates do to single features or metrics."""

from pathlib import Path

from q2_lgtm.reports.features.findings import effect_findings, how_to_read
from q2_lgtm.reports.features.methods import effect_methods
from q2_lgtm.reports.features.section import effects_section
from q2_lgtm.reports.features.view import EffectsView
from q2_lgtm.reports.page import Block, Findings, Notes, Section, write_page
from q2_lgtm.reports.recovery import recovery_findings, recovery_methods, recovery_section
from q2_lgtm.reports.references import methods_section
from q2_lgtm.results.recovery import Recovery
from q2_lgtm.study.errors import counted


def write_effects(
    folder: Path,
    view: EffectsView,
    min_prevalence: float | None = None,
    recovery: Recovery | None = None,
) -> None:
    # Dates are counted in days, whatever their column is called.
    recovery = Recovery(view.names.time_point, recovery.responses if recovery else ())
    visits, nouns = view.curves.visits, view.names.noun(view.curves.families[0].rank)
    subtitle = (
        f"{counted(len(visits), 'sample')} from {counted(len(visits.subject_ids), 'subject')}, "
        f"{'each metric in its own units' if view.names.is_metric else f'by {view.effects.unit}'}"
    )
    items = [*effect_findings(view), *recovery_findings(recovery)]
    findings: list[Block] = [Findings(items), how_to_read(view), Notes(view.notes)]
    sections = [
        Section("Findings", findings),
        effects_section(view, nouns.capitalize()),
        *filter(None, [recovery_section(recovery)]),
        methods_section([*effect_methods(view, min_prevalence), *recovery_methods(recovery)]),
    ]
    write_page(folder, f"Which {nouns} change, by how much, and when", subtitle, sections)
