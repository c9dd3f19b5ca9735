"""The model's latent functions as topic shares, with pointwise bands."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from q2_lgtm.results.conventions import ALL
from q2_lgtm.results.topic_model import TopicModel
from q2_lgtm.results.topics.findings import LatentCurves
from q2_lgtm.topics.effects.bootstrap import (
    bootstrap,
    pointwise_margin,
    standard_error,
    welch_degrees_of_freedom,
)
from q2_lgtm.topics.effects.refitting import described_gp
from q2_lgtm.topics.effects.standardised import StandardisedShares
from q2_lgtm.topics.gp.mixing import expected_shares

# An event's curve starts this far before it, in lengths of the study, to show the step.
_BEFORE_EVENT = np.array([-0.1, -0.001])


def latent_curves(model: TopicModel, seed: int) -> LatentCurves:
    """Standardised shares along time and each covariate, and each subject's mean departure."""
    gp, visits = described_gp(model), model.study.visits
    shares = StandardisedShares(bootstrap(gp, visits, model.shares, seed), visits)
    table = pd.concat(_curves(model, shares), ignore_index=True)
    effects = expected_shares(gp, visits, visits)
    effects -= expected_shares(gp, visits, visits, subject_effects=False)
    by_subject = pd.DataFrame(effects, columns=model.topic_ids).groupby(visits.subjects).mean()
    return LatentCurves(
        table, by_subject.set_axis(visits.subject_ids), model.gp.mixing == "additive"
    )


def long_table(
    labels: dict[str, str], topics: pd.Index, axis: str, positions: np.ndarray, **values: np.ndarray
) -> pd.DataFrame:
    """Arrays of (topics, positions) as columns, with a labelled row for each topic and position."""
    keys = {"topic": topics.repeat(len(positions)), axis: np.tile(positions, len(topics))}
    return pd.DataFrame(labels | keys | {name: array.ravel() for name, array in values.items()})


def _curves(model: TopicModel, shares: StandardisedShares) -> Iterator[pd.DataFrame]:
    visits = model.study.visits
    fixed = [name for name in visits.columns.covariates if visits.is_subject_constant(name)]

    def curve(
        column: str, level: str, positions: np.ndarray, replicated: np.ndarray, samples: np.ndarray
    ) -> pd.DataFrame:
        # Bands are symmetric in log odds, which keeps them between 0 and 1.
        log_odds = logit(replicated.clip(1e-9, 1 - 1e-9))
        width = (
            pointwise_margin(log_odds, welch_degrees_of_freedom(visits, [samples], column in fixed))
            if model.gp.mixing == "additive"
            else standard_error(log_odds)
        )
        band = {"lower": expit(log_odds[0] - width), "upper": expit(log_odds[0] + width)}
        labels = {"covariate": column, "level": level}
        return long_table(
            labels, model.topic_ids, "position", positions, share=expit(log_odds[0]), **band
        )

    for column, kind in model.gp.kinds.items():
        values = shares.inputs[column]
        if kind == "time":
            yield curve(column, ALL, shares.times, shares.as_observed(), np.isfinite(values))
        elif kind == "categorical":
            levels = visits.frame[column].cat.categories
            for code, replicated in enumerate(shares.over_time(column, list(range(len(levels))))):
                is_supported = shares.supported_times(values == code)
                yield curve(
                    column,
                    levels[code],
                    shares.times[is_supported],
                    replicated[..., is_supported],
                    values == code,
                )
        elif kind != "subject":
            at = shares.positions(column)
            if kind == "event":
                at = np.concatenate([_BEFORE_EVENT * np.ptp(shares.times), at])
            yield curve(column, ALL, at, shares.along(column, at), np.isfinite(values))
