"""The report of what covariates do to single features or metrics."""

from pathlib import Path

from q2_lgtm.reports.page import Notes, Section, Table, write_page
from q2_lgtm.results.feature_effects import FeatureEffects


def write_effects(folder: Path, effects: FeatureEffects) -> None:
    table = Table("effects", effects.table.sort_values("q_value"), f"In {effects.unit}.")
    write_page(folder, "Effects", "", [Section("Results", [Notes(effects.notes), table])])
