"""Every level's effect on every response: tests, sizes and periods, as rows of FeatureEffects."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, groupby
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csc_matrix

from q2_lgtm.evidence.abundances import Abundances, second_pass
from q2_lgtm.evidence.comparison import Comparison, UntestableError
from q2_lgtm.evidence.design import Design
from q2_lgtm.evidence.estimates import Contrast, Estimate
from q2_lgtm.evidence.levels import Pair, pairs_of
from q2_lgtm.evidence.p_values import q_values
from q2_lgtm.evidence.responses import NO_VARIATION, Measurements, Responses, blocks
from q2_lgtm.evidence.score_test import ScoreTest
from q2_lgtm.evidence.series import N_PERIODS, equal_spans
from q2_lgtm.results.conventions import NO_TEST, Test
from q2_lgtm.results.feature_effects import PERIOD_COLUMNS, SIZES, TOPIC, FeatureEffects

Columns = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Family:
    """Responses whose tests are counted together for the false discovery rate."""

    rank: str
    names: pd.Index
    tested: Abundances | Measurements
    # (samples, responses) in the units of a difference, if those aren't the tested values.
    reported: np.ndarray | None = None
    recorded: np.ndarray | None = None  # a mask of the samples that have them; by default all

    @property
    def is_proportion(self) -> bool:
        if isinstance(self.tested, Abundances):
            return self.tested.compositional and self.tested.loads is None
        return self.rank == TOPIC


def measured_families(rank: str, values: pd.DataFrame) -> list[Family]:
    """Columns of a row per sample. Each has its own blanks, and so its own design."""
    numbers = values.to_numpy(float)
    return [
        Family(
            rank,
            values.columns[[place]],
            Measurements(np.nan_to_num(column)[:, None]),
            recorded=~np.isnan(column) if np.isnan(column).any() else None,
        )
        for place, column in enumerate(numbers.T)
    ]


def estimate_effects(
    design: Design,
    work: Iterable[tuple[str, Family]],
    references: Mapping[str, int],
    seed: int,
) -> FeatureEffects:
    """For each name of time, a covariate, an event or an interaction, and the family beside it.

    q-values are Benjamini-Hochberg's within each covariate and rank, over its levels.
    """
    rows, periods = [], []
    for name, run in groupby(work, itemgetter(0)):
        families = [family for _, family in run]
        for overall, by_period in _effects_of(design, name, families, references, seed):
            rows.append(overall)
            periods += by_period
    table = _stacked(rows, FeatureEffects.columns)
    for places in table.groupby(["covariate", "rank"], sort=False).indices.values():
        for prefix in ("", "change_"):
            p_values = table[f"{prefix}p_value"].to_numpy()[places]
            table.loc[places, f"{prefix}q_value"] = q_values(p_values)
    return FeatureEffects(table, periods=_stacked(periods, PERIOD_COLUMNS))


def tested_responses(
    comparison: Comparison, whole: Abundances | Measurements, seed: int
) -> tuple[Columns, Responses]:
    """The `p_value` and `test`, and the responses at the depth and scale of the test."""
    responses, weights = whole, None
    if isinstance(whole, Abundances):
        responses = whole.at_common_depth(comparison, seed)
    try:
        test = ScoreTest(comparison, responses.nuisance(comparison.rows), seed)
    except UntestableError as reason:
        return {"p_value": np.nan, "test": f"{NO_TEST}{reason}"}, responses
    if isinstance(whole, Abundances) and isinstance(responses, Abundances):
        responses, weights = second_pass(whole, responses, test, seed)
    return {"p_value": test.p_values(responses, weights), "test": test.name}, responses


def _effects_of(
    design: Design, name: str, families: Sequence[Family], references: Mapping[str, int], seed: int
) -> Iterator[tuple[Columns, list[Columns]]]:
    """Of each family and pair. Families with the same samples are asked the same questions."""
    by_samples: dict[bytes, list[Family]] = {}
    for family in families:
        samples = b"" if family.recorded is None else family.recorded.tobytes()
        by_samples.setdefault(samples, []).append(family)
    found: dict[Family, list] = {family: [] for family in families}
    for alike in by_samples.values():
        for pair in pairs_of(design.visits, name, references, alike[0].recorded):
            questions = _Questions(design, pair)
            for family in alike:
                found[family].append(_PairEffects(questions, family, seed).columns())
    return chain.from_iterable(found.values())


@dataclass(frozen=True, eq=False)
class _Questions:
    """What the design lets us ask about one pair, whatever the responses."""

    design: Design
    pair: Pair

    @cached_property
    def effect(self) -> Comparison:
        return self.design.effect(self.pair.covariate, self.pair)

    @cached_property
    def contrast(self) -> Contrast:
        return Contrast(self.effect, self.pair)

    @cached_property
    def periods(self) -> list[tuple[Columns, Contrast]]:
        return list(_periods(self.effect, self.pair))

    @cached_property
    def change(self) -> tuple[Comparison, Contrast] | None:
        change = _if_possible(self.design.change, self.pair)
        return (change, Contrast(change, self.pair)) if change else None

    @cached_property
    def at_baseline(self) -> Comparison | None:
        return _if_possible(self.design.at_baseline, self.pair)


class _PairEffects:
    def __init__(self, questions: _Questions, family: Family, seed: int) -> None:
        self._questions, self._family, self._seed = questions, family, seed
        labels = {"feature": family.names.to_numpy(), "rank": family.rank}
        self._labels = labels | questions.pair.labels

    def columns(self) -> tuple[Columns, list[Columns]]:
        """Of the rows of the whole study, and of each period."""
        questions = self._questions
        try:
            comparison = questions.effect
        except UntestableError as reason:
            return self._labels | {"test": f"{NO_TEST}{reason}"}, []
        if isinstance(self._family.tested, Measurements) and self._family.tested.is_constant(
            comparison.rows
        ):
            return self._labels | {"test": f"{NO_TEST}{NO_VARIATION}"}, []
        tested, responses = self._test(comparison)
        columns: Columns = self._labels | tested | self._behind(comparison.rows)
        periods = questions.periods
        contrasts = [questions.contrast, *(contrast for _, contrast in periods)]
        sizes = self._sizes(contrasts, responses)
        columns |= sizes[0] | self._means(contrasts[0]) | self._prevalence(contrasts[0], responses)
        columns |= self._change_and_baseline(comparison, columns["p_value"])
        by_period = [
            self._labels | span | size | self._means(contrast)
            for (span, contrast), size in zip(periods, sizes[1:], strict=True)
        ]
        return columns, by_period

    def _test(self, comparison: Comparison) -> tuple[Columns, Responses]:
        return tested_responses(comparison, self._family.tested, self._seed)

    def _change_and_baseline(self, main: Comparison, main_p_values: np.ndarray) -> Columns:
        if main.test == Test.PAIRED_SIGN_FLIP:
            return {"change_p_value": main_p_values}
        columns: Columns = {}
        if self._questions.change:
            change, contrast = self._questions.change
            tested, responses = self._test(change)
            (sizes,) = self._sizes([contrast], responses)
            columns |= {f"change_{name}": values for name, values in sizes.items()}
            columns["change_p_value"] = tested["p_value"]
        if baseline := self._questions.at_baseline:
            columns["baseline_p_value"] = self._test(baseline)[0]["p_value"]
        return columns

    def _sizes(self, contrasts: Sequence[Contrast], responses: Responses) -> list[Columns]:
        found: list[list[np.ndarray]] = [[] for _ in contrasts]
        limit = 1 if self._family.is_proportion else np.inf
        for values in self._in_blocks(self._reported):
            scaled, difference_of = values, Contrast.difference
            if isinstance(responses, Abundances):
                difference_of = Contrast.abundance_difference
                scaled = values / responses.scales[:, None]
                values = values if responses.loads is None else scaled
            has_ratio = (values >= 0).all(axis=0)
            for parts, contrast in zip(found, contrasts, strict=True):
                ratio = contrast.log2_ratio(scaled[contrast.rows] * has_ratio)
                difference = np.clip(difference_of(contrast, values[contrast.rows]), -limit, limit)
                parts.append(np.vstack([np.where(has_ratio, ratio, np.nan), difference]))
        return [dict(zip(SIZES, np.hstack(parts), strict=True)) for parts in found]

    def _prevalence(self, contrast: Contrast, responses: Responses) -> Columns:
        if not isinstance(responses, Abundances):
            return {}
        estimates = [
            contrast.difference((values[contrast.rows] > 0).astype(float))
            for values in self._in_blocks(responses.values)
        ]
        found = Estimate(*np.hstack(estimates).clip(-1, 1))
        names = ("prevalence_difference", "prevalence_lower", "prevalence_upper")
        return dict(zip(names, found, strict=True))

    def _means(self, contrast: Contrast) -> Columns:
        """Plain means of the samples on each side, adjusted for nothing."""
        tested, means = self._family.tested, {}
        loads = tested.loads if isinstance(tested, Abundances) else None
        for name, at_level in (("mean", True), ("reference_mean", False)):
            side = contrast.rows[contrast.at_level == at_level]
            weights = np.zeros(self._reported.shape[0])
            weights[side] = (1 if loads is None else loads[side]) / max(len(side), 1)
            means[name] = weights @ self._reported if len(side) else np.nan
        return means

    def _behind(self, rows: np.ndarray) -> Columns:
        subjects = self._questions.design.series.subjects
        at_level = rows[self._questions.pair.at_level[rows]]
        return {
            "n_samples": len(rows),
            "n_subjects": len(np.unique(subjects[rows])),
            "n_level_samples": len(at_level),
            "n_level_subjects": len(np.unique(subjects[at_level])),
        }

    @property
    def _reported(self) -> np.ndarray | csc_matrix:
        family = self._family
        return family.tested.values if family.reported is None else family.reported

    @staticmethod
    def _in_blocks(values: np.ndarray | csc_matrix) -> Iterator[np.ndarray]:
        for block in blocks(values.shape[1], values.shape[0]):
            part = values[:, block]
            yield part if isinstance(part, np.ndarray) else part.toarray(order="C")


def _if_possible(
    compare: Callable[[str, Pair], Comparison | None], pair: Pair
) -> Comparison | None:
    try:
        return compare(pair.covariate, pair)
    except UntestableError:
        return None


def _periods(comparison: Comparison, pair: Pair) -> Iterator[tuple[Columns, Contrast]]:
    """Spans of time with about equal numbers of the level's samples, and the effect in each.

    A period needs samples of the reference too: from its own times or, where subjects are their
    own controls, from any. Time's periods are each compared with the first.
    """
    taking_part = np.zeros(len(pair.times), bool)
    taking_part[comparison.rows] = True
    is_time = comparison.test == Test.TREND
    at_level = taking_part if pair.is_quantity else taking_part & pair.at_level
    times = pair.times[at_level]
    if not len(times):
        return
    spans = equal_spans(times, N_PERIODS)
    for span in range(is_time, spans.max() + 1):
        start, end = times[spans == span].min(), times[spans == span].max()
        inside, compared = (pair.times >= start) & (pair.times <= end), pair
        if is_time:
            among = inside | (pair.times <= times[spans == 0].max())
            compared = replace(pair, exposure=inside.astype(float))
        elif comparison.own_controls and not pair.is_quantity:
            among = inside | ~pair.at_level
        else:
            among = inside
        contrast = Contrast(comparison, compared, among)
        if contrast.is_estimable:
            yield {"start": start, "end": end}, contrast


def _stacked(parts: list[Columns], kinds: Mapping[str, type]) -> pd.DataFrame:
    """Each part has a row per `feature`. A column that it lacks is blank."""

    def column(name: str, dtype: type) -> np.ndarray:
        cells: Iterable = (
            np.full(len(part["feature"]), part.get(name, np.nan), dtype) for part in parts
        )
        return np.concatenate([np.empty(0, dtype), *cells])

    return pd.DataFrame(
        {name: column(name, float if kind is float else object) for name, kind in kinds.items()}
    )
