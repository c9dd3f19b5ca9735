"""Each level of a covariate against its reference: the pairs whose differences are estimated."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from q2_lgtm.evidence.series import mid_ranks
from q2_lgtm.evidence.terms import since_event
from q2_lgtm.study import InputError, Visits
from q2_lgtm.study.errors import examples
from q2_lgtm.study.labels import matched_labels
from q2_lgtm.study.limits import MAX_LEVELS_WITH_CURVES

AFTER_EVENT, NO_EVENT = "after the event", "no event"


@dataclass(frozen=True, eq=False)
class Pair:
    covariate: str
    level: str
    reference: str
    # (samples,) 1 at the level, 0 at the reference, and NaN in samples that take no part. A
    # quantity's is its rank on that scale.
    exposure: np.ndarray
    times: np.ndarray  # (samples,) along which periods run: the study's, or since the event
    is_quantity: bool = False
    # Under an interaction: the covariate whose levels these are, or the second one's exposure.
    tested: str | None = None
    modifier: np.ndarray | None = None

    @property
    def labels(self) -> dict[str, str]:
        return {"covariate": self.covariate, "level": self.level, "reference": self.reference}

    @property
    def rows(self) -> np.ndarray:
        return ~np.isnan(self.exposure)

    @property
    def at_level(self) -> np.ndarray:
        """A mask of samples. For a quantity, those nearer the level than the reference."""
        return self.exposure > 0.5

    def only(self, rows: np.ndarray) -> "Pair":
        return replace(self, exposure=np.where(rows, self.exposure, np.nan))


def reference_codes(visits: Visits, reference_levels: Sequence[str]) -> dict[str, int]:
    """From `column::level`. A column's default is the first level that any subject starts in."""
    columns = [name for name in visits.columns.covariates if visits.is_categorical(name)]
    chosen: dict[str, int] = {}
    for text in reference_levels:
        column = max(
            (name for name in columns if text.startswith(f"{name}::")), key=len, default=""
        )
        if not column or column in chosen:
            raise InputError(
                f"Can't use the reference level {text!r}. Write `column::level`, once for each of "
                f"the categorical covariates: {examples(columns, 20)}."
            )
        levels, wanted = visits.frame[column].cat.categories, text.removeprefix(f"{column}::")
        level = matched_labels(pd.Series([wanted], name=column), levels).iloc[0]
        if level not in levels:
            raise InputError(
                f"Column {column!r} has no level {wanted!r}. Its levels are {examples(levels, 20)}."
            )
        chosen[column] = levels.get_loc(level)
    starts = {name: visits.frame[name].groupby(visits.subjects).first() for name in columns}
    return {name: int(first.dropna().cat.codes.min()) for name, first in starts.items()} | chosen


def quartiles(values: np.ndarray) -> tuple[float, float, tuple[str, str]]:
    """The lower and the higher value of a quantity to compare, and their names, higher first."""
    low, high = np.nanquantile(values, [0.25, 0.75])
    if low < high:
        return low, high, (f"upper quartile ({high:.4g})", f"lower quartile ({low:.4g})")
    # Most samples share one value, as with a dose that is mostly zero.
    low, high = sorted([low, np.nanquantile(values[values != low], 0.5, method="nearest")])
    return low, high, (f"{high:.4g}", f"{low:.4g}")


def pairs_of(
    visits: Visits, name: str, references: Mapping[str, int], among: np.ndarray | None = None
) -> list[Pair]:
    """Of time, a covariate, an event or an interaction, `among` a mask of samples or in all."""
    among = np.ones(len(visits), bool) if among is None else among
    return [pair.only(among) for pair in _pairs(visits, name, references, among)]


def _pairs(
    visits: Visits, name: str, references: Mapping[str, int], among: np.ndarray
) -> list[Pair]:
    if name in visits.columns.interacting:
        return list(_interaction_pairs(visits, name, references, among))
    if name in visits.columns.events:
        since = since_event(visits, name)
        return [Pair(name, AFTER_EVENT, NO_EVENT, (since >= 0).astype(float), since)]
    if not visits.is_categorical(name):
        return [_quantity_pair(visits, name, among)]
    column, reference = visits.frame[name].array, references[name]
    sizes = np.bincount(column.codes[column.codes >= 0], minlength=len(column.categories))
    commonest = np.sort(np.argsort(-sizes, kind="stable")[:MAX_LEVELS_WITH_CURVES])
    return [
        Pair(
            name,
            column.categories[code],
            column.categories[reference],
            np.select([column.codes == code, column.codes == reference], [1.0, 0.0], np.nan),
            visits.times,
        )
        for code in commonest[commonest != reference]
    ]


def _quantity_pair(visits: Visits, name: str, among: np.ndarray) -> Pair:
    values = visits.frame[name].to_numpy()
    if visits.frame[name][among].nunique() > 1:  # the quartiles of the samples that are compared
        values = np.where(among, values, np.nan)
    low, high, labels = quartiles(values)
    ranks = mid_ranks(values)
    distinct, first = np.unique(values, return_index=True)
    is_number = np.isfinite(distinct)
    start, end = np.interp([low, high], distinct[is_number], ranks[first[is_number]])
    return Pair(name, *labels, (ranks - start) / (end - start), visits.times, is_quantity=True)


def _interaction_pairs(
    visits: Visits, name: str, references: Mapping[str, int], among: np.ndarray
) -> Iterator[Pair]:
    """The first covariate's effect within each level of the second, and how those differ."""
    first, second = visits.columns.interacting[name]
    modifiers = pairs_of(visits, second, references, among)
    strata = {modifiers[0].reference: modifiers[0].exposure <= 0.5}
    strata |= {modifier.level: modifier.at_level for modifier in modifiers}
    for pair in pairs_of(visits, first, references, among):
        for label, rows in strata.items():
            level, reference = (f"{side} in {label}" for side in (pair.level, pair.reference))
            yield replace(
                pair.only(rows), covariate=name, level=level, reference=reference, tested=first
            )
        for modifier in modifiers:
            effect = f"{pair.level} against {pair.reference}"
            yield replace(
                pair.only(modifier.rows),
                covariate=name,
                level=f"{effect} in {modifier.level}",
                reference=f"{effect} in {modifier.reference}",
                modifier=modifier.exposure,
            )
