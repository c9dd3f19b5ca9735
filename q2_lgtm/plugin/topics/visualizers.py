"""The topic model's reports."""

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
) -> None:
    for name, found in (("effects", effects), ("contrasts", contrasts)):
        if found and found.model_fingerprint != model.fingerprint:
            raise InputError(f"These {name} are of another model. Compute them from this one.")
    from q2_lgtm.reports.topics.summary import write_summary
    from q2_lgtm.topics.effects.curves import latent_curves
    from q2_lgtm.topics.effects.topic_tests import covariate_effects

    with threads(n_threads):
        effects = effects or covariate_effects(model, random_seed)
        curves = latent_curves(model, random_seed)
    write_summary(Path(output_dir), model, curves, effects, contrasts, selection, taxonomy)


def _view_contrasts(
    output_dir: str,
    model: TopicModel,
    contrasts: TopicContrasts,
    taxonomy: pd.Series = None,
) -> None:
    from q2_lgtm.reports.topics.contrasts import write_contrasts

    write_contrasts(Path(output_dir), model, contrasts, taxonomy)
