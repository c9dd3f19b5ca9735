"""Differences between levels: how large, when, in which features, and how much later."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from q2_lgtm.evidence.levels import reference_codes
from q2_lgtm.results.topic_model import TopicModel
from q2_lgtm.results.topics.findings import MIN_RESAMPLED_SUBJECTS, TopicContrasts
from q2_lgtm.topics.effects.bootstrap import (
    bootstrap,
    pointwise_margin,
    simultaneous_margin,
    standard_error,
)
from q2_lgtm.topics.effects.comparisons import (
    Comparison,
    chosen_covariates,
    comparisons,
)
from q2_lgtm.topics.effects.curves import long_table
from q2_lgtm.topics.effects.refitting import additive_gp
from q2_lgtm.topics.effects.standardised import StandardisedShares

# A delay is the distance between two curves at equal shares, so it is defined only if both are
# close to monotone, far from flat, and pass through the same shares. These say how close: the net
# change is this much of all ups and downs, and this many standard errors, and the shared range is
# this much of the smaller change. They are cautious, and decide only whether a delay is given.
_MIN_MONOTONICITY, _MIN_CHANGE_IN_ERRORS, _MIN_OVERLAP = 0.8, 4, 1 / 3
# Tenths of the shared range, without its ends, where curves flatten and the distance is unstable.
_DELAY_TENTHS = slice(2, -2)
_LABELS = ["covariate", "level", "reference"]


def contrast_levels(
    model: TopicModel, covariates: Sequence[str] | None, reference_levels: Sequence[str], seed: int
) -> TopicContrasts:
    """Differences of standardised shares between the levels of `covariates` (by default, all),
    with simultaneous bootstrap bands. `reference_levels` are texts `column::level`."""
    visits = model.study.visits
    columns = chosen_covariates(visits, covariates)
    references = reference_codes(visits, reference_levels)
    gp = additive_gp(model)
    shares = StandardisedShares(bootstrap(gp, visits, model.shares, seed), visits)
    compared = [
        each for name in columns for each in comparisons(shares, name, references.get(name, 0))
    ]
    bands = [_band(each, model.topic_ids) for each in compared]
    periods = [row for pair in zip(compared, bands, strict=True) for row in _periods(*pair)]
    delays = [row for each in compared for row in _delays(each, model.topic_ids)]
    return TopicContrasts(
        pd.concat(bands, ignore_index=True),
        tuple(_notes(model, compared)),
        pd.DataFrame(periods, columns=[*_LABELS, "topic", "start", "end", "difference"]),
        pd.DataFrame(columns=[*_LABELS, "feature", "difference", "lower", "upper"]),
        pd.DataFrame(delays, columns=[*_LABELS, "topic", "delay", "lower", "upper"]),
        model.fingerprint,
    )


def _notes(model: TopicModel, compared: list[Comparison]) -> Iterator[str]:
    if model.gp.mixing == "average":
        yield (
            "Contrasts come from additive curves fitted to this model's topics, because average "
            "mixing understates every difference."
        )
    if len(model.study.visits.subject_ids) < MIN_RESAMPLED_SUBJECTS:
        yield (
            f"With fewer than {MIN_RESAMPLED_SUBJECTS} subjects, the bands of covariates that "
            "change over time describe these subjects only, not the population."
        )
    extrapolated = ((x.covariate, x.reference) for x in compared if x.is_extrapolated)
    for covariate, reference in dict.fromkeys(extrapolated):
        yield (
            f"{covariate!r}: the reference {reference!r} was never seen at the times of "
            "some other levels. Its curve is carried over to those times, so no period of "
            "difference is given for them."
        )
    for covariate in dict.fromkeys(x.covariate for x in compared if x.is_change):
        yield (
            f"{covariate!r} comes at about the same times in all subjects. Where few or none are "
            "free of it, a contrast is the change from the subjects' own samples at other times, "
            "and includes whatever else changed in between."
        )
    for each in compared:
        if not each.degrees_of_freedom:
            yield (
                f"{each.covariate!r}: {each.level!r} against {each.reference!r} rests on one "
                "subject, cluster or sample, so its band allows any difference."
            )


def _interval(estimate: Any, width: Any, bound: float = 1) -> dict[str, Any]:
    return {
        "lower": np.maximum(estimate - width, -bound),
        "upper": np.minimum(estimate + width, bound),
    }


def _band(compared: Comparison, topics: pd.Index) -> pd.DataFrame:
    replicated = compared.difference
    band = _interval(replicated[0], simultaneous_margin(replicated, compared.degrees_of_freedom))
    return long_table(
        compared.labels, topics, "time", compared.times, difference=replicated[0], **band
    )


def _periods(compared: Comparison, band: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """Runs of times at which the band is on one side of zero, without a gap in the level's data."""
    side = np.sign(band["lower"].clip(lower=0) + band["upper"].clip(upper=0))
    segment = np.tile(compared.segments, len(band) // len(compared.times))
    rows = zip(band["topic"], side, segment, band["time"], band["difference"], strict=True)
    for (topic, sign, _), run in groupby(rows, lambda row: row[:3]):
        if sign and not compared.is_extrapolated:
            times, differences = zip(*(row[3:] for row in run), strict=True)
            found = {"start": times[0], "end": times[-1], "difference": max(differences, key=abs)}
            yield compared.labels | {"topic": topic} | found


def _delays(compared: Comparison, topics: pd.Index) -> Iterator[dict[str, Any]]:
    """The mean horizontal distance between two curves, over shares that both pass through."""
    if compared.is_extrapolated:
        return
    both = np.stack([compared.level_shares, compared.reference_shares], axis=2)
    for topic, curves in zip(
        topics, both.swapaxes(0, 1), strict=True
    ):  # (1 + replicates, 2, times)
        rising = curves * np.sign(curves[0, 1, -1] - curves[0, 1, 0])
        rise = rising[..., -1] - rising[..., 0]
        is_monotone = rise[0] > _MIN_MONOTONICITY * np.abs(np.diff(rising[0])).sum(axis=-1)
        is_clear = rise[0] > _MIN_CHANGE_IN_ERRORS * standard_error(rise)
        low, high = rising[0, :, 0].max(), rising[0, :, -1].min()
        overlaps = high - low > _MIN_OVERLAP * rise[0].min()
        if is_monotone.all() and is_clear.all() and overlaps and compared.degrees_of_freedom:
            targets = np.linspace(low, high, 11)[_DELAY_TENTHS]
            reached = [
                [np.interp(targets, curve, compared.times).mean() for curve in pair]
                for pair in np.maximum.accumulate(rising, axis=-1)
            ]
            level_times, reference_times = np.array(reached).T
            delay = level_times - reference_times
            interval = _interval(
                delay[0], pointwise_margin(delay, compared.degrees_of_freedom), np.inf
            )
            yield compared.labels | {"topic": topic, "delay": delay[0]} | interval
