"""The steps of `estimate_power`."""

from pathlib import Path

import biom
import qiime2

from q2_lgtm.plugin.runtime import announce, threads
from q2_lgtm.plugin.study_parameters import StudyParameters, checked_study
from q2_lgtm.results.power import PowerSettings, StudyPower


def _simulate_power(
    table: biom.Table,
    metadata: qiime2.Metadata,
    design: StudyParameters,
    settings: PowerSettings,
    partition: int = 0,
    num_partitions: int = 1,
    n_threads: int = 1,
) -> StudyPower:
    from q2_lgtm.evidence.power import estimate_power

    study = checked_study(table, metadata, design)
    with threads(n_threads):
        power = estimate_power(study, settings, partition, num_partitions)
    if partition == 0:
        announce(power.notes)
    return power


def _join_power(parts: StudyPower) -> StudyPower:
    return StudyPower.joined(parts)  # type: ignore[arg-type]  # the framework passes a list


def _view_power(output_dir: str, power: StudyPower) -> None:
    from q2_lgtm.reports.power import write_power

    write_power(Path(output_dir), power)
