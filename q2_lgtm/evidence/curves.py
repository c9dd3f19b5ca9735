"""Each response as it was observed: plain means over time by level, with bands and dots.

Nothing here is adjusted or smoothed, so that a reader can hold the estimates against it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csc_matrix, diags
from scipy.special import stdtrit

from q2_lgtm.evidence.abundances import Abundances
from q2_lgtm.evidence.comparison import UntestableError
from q2_lgtm.evidence.design import Design
from q2_lgtm.evidence.effects import Family
from q2_lgtm.evidence.levels import Pair, pairs_of
from q2_lgtm.evidence.responses import blocks
from q2_lgtm.evidence.series import as_codes, equal_spans
from q2_lgtm.results.conventions import COVERAGE, Test
from q2_lgtm.results.feature_curves import Compared, FamilyCurves, FeatureCurves, LevelCurves
from q2_lgtm.study.grouping import summing

EVERY_SAMPLE, BEFORE_EVENT = "all samples", "before the event"
_MOST_SPANS = 16  # of time: daily samples over a fortnight each keep their own
# In a smaller cell, a sample's values could be followed from one response to the next.
_FEWEST_IN_CELL = 3
_FEWEST_FOR_A_BAND = 3  # clusters: with two, Student's t is 12.7
_MOST_DOTS, _MOST_DOTS_IN_ALL = 600, 2_500_000  # in one figure, and in a report


def observed_curves(
    design: Design,
    families: Sequence[Family],
    references: Mapping[str, int],
    names: Sequence[str] | None = None,
) -> FeatureCurves:
    """For what `estimate_effects` tests, given the same families and references: these `names` of
    the design, or all."""
    pairs = {name: pairs_of(design.visits, name, references) for name in names or design.names}
    pairs = {name: found for name, found in pairs.items() if found}
    n_figures = len(design.names) * sum(len(family.names) for family in families)
    most_dots = min(_MOST_DOTS, _MOST_DOTS_IN_ALL // max(n_figures, 1))

    def cells(recorded: np.ndarray | bool) -> list[_Cells]:
        return [_cells(design, found, recorded, most_dots) for found in pairs.values()]

    of_all = cells(True)
    curves = [
        _family_curves(family, of_all if family.recorded is None else cells(family.recorded))
        for family in families
    ]
    tested = [family.tested for family in families]
    return FeatureCurves(
        design.visits,
        tuple(curves),
        tuple(_compared(design, pair, families) for found in pairs.values() for pair in found),
        None if design.baseline is None else design.series.times[design.baseline].max(),
        any(isinstance(each, Abundances) and each.depths is not None for each in tested),
    )


@dataclass(frozen=True, eq=False)
class _Cells:
    """A covariate's samples, by level and span of time."""

    covariate: str
    levels: tuple[str, ...]
    columns: dict[str, np.ndarray]  # as in LevelCurves
    rows: list[np.ndarray]  # each cell's positions in the study
    clusters: np.ndarray  # (samples,)

    def dots(self, values: np.ndarray) -> np.ndarray:
        """Of (samples, responses): each cell's sorted values, or some at even steps of rank."""
        parts = [values[:0]]
        for rows, n_dots in zip(self.rows, self.columns["n_dots"], strict=True):
            places = ((np.arange(n_dots) + 0.5) * len(rows) / n_dots).astype(int)
            parts.append(np.sort(values[rows], axis=0)[places])
        return np.vstack(parts)

    def means_and_margins(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(cells, responses) each. A margin is half an interval, by the jackknife over clusters."""
        if not self.rows:
            return values[:0], values[:0]
        sizes, rows = self.columns["n_samples"], np.concatenate(self.rows)
        cells = np.arange(len(sizes)).repeat(sizes)
        parts = as_codes(cells * len(self.clusters) + self.clusters[rows])  # a cluster in a cell
        part_sizes = np.bincount(parts)
        owners = np.bincount(parts, cells).astype(int) // part_sizes
        sums, by_cell = summing(parts, len(owners)) @ values[rows], summing(owners, len(sizes))
        means = by_cell @ sums / sizes[:, None]
        # How far a cell's mean moves when one of its clusters is left out.
        moves = sums - part_sizes[:, None] * means[owners]
        moves /= (sizes[owners] - part_sizes).clip(min=1)[:, None]
        n_clusters = np.bincount(owners)
        factors = stdtrit(n_clusters - 1, (1 + COVERAGE) / 2) * np.sqrt(1 - 1 / n_clusters)
        factors[n_clusters < _FEWEST_FOR_A_BAND] = np.nan
        return means, factors[:, None] * np.sqrt(by_cell @ moves**2)


def _family_curves(family: Family, covariates: Sequence[_Cells]) -> FamilyCurves:
    observed = _observed(family)
    found: list[list[tuple[np.ndarray, ...]]] = [[] for _ in covariates]
    for block in blocks(observed.shape[1], observed.shape[0]):
        values = observed[:, block]
        values = values if isinstance(values, np.ndarray) else values.toarray(order="C")
        for parts, cells in zip(found, covariates, strict=True):
            means, margins = cells.means_and_margins(values)
            band = means - margins, means + margins
            if isinstance(family.tested, Abundances):  # skewed and never negative: a band in logs
                factors = np.exp(margins / np.where(means > 0, means, 1))
                band = means / factors, means * factors
            parts.append((means, *band, cells.dots(values)))
    curves = []
    for parts, cells in zip(found, covariates, strict=True):
        arrays = (np.hstack(each).T for each in zip(*parts, strict=True))
        curves.append(LevelCurves(cells.covariate, cells.levels, cells.columns, *arrays))
    return FamilyCurves(family.rank, family.names, tuple(curves))


def _observed(family: Family) -> np.ndarray | csc_matrix:
    """(samples, responses) in the units of the plain means."""
    values = family.tested.values if family.reported is None else family.reported
    loads = family.tested.loads if isinstance(family.tested, Abundances) else None
    return values if loads is None else csc_matrix(diags(loads) @ values)


def _cells(
    design: Design, pairs: Sequence[Pair], recorded: np.ndarray | bool, most_dots: int
) -> _Cells:
    times = pairs[0].times
    is_shown = ~np.isnan(times) & recorded
    spans = np.zeros(len(times), int)
    if is_shown.any():
        spans[is_shown] = equal_spans(times[is_shown], _MOST_SPANS)
    levels = _levels(design, pairs)
    cells = [
        (place, rows)
        for place, is_at_level in enumerate(levels.values())
        for rows in _pooled(np.flatnonzero(is_at_level & is_shown), spans)
    ]
    places, rows = np.array([place for place, _ in cells], int), [rows for _, rows in cells]
    sizes = np.array([len(each) for each in rows], int)
    first, last = (np.array([end(spans[each]) for each in rows], int) for end in (np.min, np.max))
    # A line breaks at times that the study has and the level lacks.
    breaks = (np.diff(places, prepend=-1) > 0) | (first - np.roll(last, 1) > 1)
    shown = min(1, most_dots / max(sizes.sum(), 1))
    columns = {
        "level": places,
        "time": np.array([times[each].mean() for each in rows]),
        "segment": breaks.cumsum(),
        "n_samples": sizes,
        "n_dots": np.ceil(sizes * shown).astype(int),
    }
    return _Cells(pairs[0].covariate, tuple(levels), columns, rows, design.series.clusters)


def _levels(design: Design, pairs: Sequence[Pair]) -> dict[str, np.ndarray]:
    """Each level's mask of samples."""
    name, columns = pairs[0].covariate, design.visits.columns
    if name == columns.state:
        return {EVERY_SAMPLE: pairs[0].rows}
    levels = {}
    for pair in pairs:
        if pair.modifier is None:
            reference = BEFORE_EVENT if name in columns.events else pair.reference
            level = pair.level
            if (cut := _cut(design, pair)) is not None:
                within = "".join(level.partition(" in ")[1:])  # under an interaction
                reference, level = f"below {cut:.4g}{within}", f"{cut:.4g} or more{within}"
            levels[reference], levels[level] = pair.rows & ~pair.at_level, pair.at_level
    return levels


def _cut(design: Design, pair: Pair) -> float | None:
    """For a quantity, the least value that counts towards the level's plain mean."""
    if not pair.is_quantity or pair.modifier is not None or not pair.at_level.any():
        return None
    return design.visits.frame[pair.tested or pair.covariate].to_numpy()[pair.at_level].min()


def _pooled(rows: np.ndarray, spans: np.ndarray) -> list[np.ndarray]:
    """The rows by span, with too small a span joined to the next, or the last to the one before."""
    rows = rows[np.argsort(spans[rows], kind="stable")]
    cuts = [0]
    for cut in np.flatnonzero(np.diff(spans[rows])) + 1:
        if min(cut - cuts[-1], len(rows) - cut) >= _FEWEST_IN_CELL:
            cuts.append(int(cut))
    return np.split(rows, cuts[1:]) if len(rows) >= _FEWEST_IN_CELL else []


def _compared(design: Design, pair: Pair, families: Sequence[Family]) -> Compared:
    labels = pair.covariate, pair.level, pair.reference
    try:
        comparison = design.effect(pair.covariate, pair)
    except UntestableError:
        return Compared(*labels, is_quantity=pair.is_quantity)
    four_means = None
    if pair.modifier is not None:
        four_means = _four_means(pair, pair.modifier > 0.5, comparison.rows, families)
    elif comparison.term.is_fixed and design.baseline is not None:
        four_means = _four_means(pair, ~design.baseline, comparison.rows, families)
    return Compared(
        *labels,
        is_fixed=comparison.term.is_fixed,
        own_controls=comparison.own_controls,
        is_scheduled=comparison.test in (Test.SCHEDULE_SHIFT, Test.PAIRED_SIGN_FLIP),
        is_quantity=pair.is_quantity,
        cut=_cut(design, pair),
        is_interaction=pair.modifier is not None,
        four_means=four_means,
    )


def _four_means(
    pair: Pair, second: np.ndarray, rows: np.ndarray, families: Sequence[Family]
) -> dict[tuple[str, str], np.ndarray]:
    found: dict[tuple[str, str], np.ndarray] = {}
    for family in families:
        kept = rows if family.recorded is None else rows[family.recorded[rows]]
        members = np.zeros((4, len(second)))
        members[2 * pair.at_level[kept] + second[kept], kept] = 1
        with np.errstate(invalid="ignore"):
            means = (members @ _observed(family)) / members.sum(axis=1, keepdims=True)
        keys = ((family.rank, feature) for feature in family.names)
        found.update(zip(keys, means.T.reshape(-1, 2, 2), strict=True))
    return found
