"""The topic model's reports."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from q2_lgtm.plugin.runtime import threads
from q2_lgtm.results.topic_model import TopicModel
from q2_lgtm.results.topics.findings import CovariateEffects, TopicContrasts
from q2_lgtm.results.topics.selection import TopicSelection
from q2_lgtm.study import InputError


def summarize(
    output_dir: str,
    model: TopicModel,
    effects: CovariateEffects = None,
    contrasts: TopicContrasts = None,
    selection: TopicSelection = None,
    taxonomy: pd.Series = None,
    random_seed: int = 0,
    n_threads: int = 1,
    reference_levels: list[str] | None = None,
) -> None:
    for name, found in (("effects", effects), ("contrasts", contrasts)):
        if found and found.model_fingerprint != model.fingerprint:
            raise InputError(f"These {name} are of another model. Compute them from this one.")
    from q2_lgtm.plugin.topics.analysis import analysis_of
    from q2_lgtm.reports.topics.summary import write_summary

    with threads(n_threads):
        analysis = analysis_of(
            model, effects, contrasts, reference_levels or (), taxonomy, random_seed
        )
    write_summary(Path(output_dir), replace(analysis, selection=selection), taxonomy)


def _view_contrasts(
    output_dir: str,
    model: TopicModel,
    contrasts: TopicContrasts,
    taxonomy: pd.Series = None,
) -> None:
    from q2_lgtm.evidence.design_checks import fixed_by_time
    from q2_lgtm.reports.topics.contrasts import write_contrasts

    write_contrasts(Path(output_dir), model, contrasts, fixed_by_time(model.study.visits), taxonomy)
