"""Tests of every candidate edge, given its target's other parents."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import orth

from q2_lgtm.network.edges.clusters import clusters_of, sizes_of
from q2_lgtm.network.edges.score_test import Instruments, Rows, chance, inner, joint_chance
from q2_lgtm.network.preparation.panel import trend_basis
from q2_lgtm.network.regression.caching import cached_method
from q2_lgtm.network.regression.candidates import Source
from q2_lgtm.network.regression.closure import loadings, without_closure, without_shift
from q2_lgtm.network.regression.design import Parents, RowSet, orthogonal_to
from q2_lgtm.network.regression.estimation import Equations
from q2_lgtm.results.network.parts import PHENOTYPE
from q2_lgtm.study.grouping import centred, summing

_MOST_CLUSTERS, _MOST_CELLS = 200, 2e8
_CELLS_AT_ONCE = 2_000_000
Question = tuple[RowSet, int, Parents, Parents]  # the rows, the child, those given, those tested


@dataclass(frozen=True, eq=False)
class Tests:
    """(children, candidates of one source)"""

    p_values: np.ndarray
    errors: np.ndarray  # standard errors of the coefficients
    n_clusters: int


class Tester:
    def __init__(
        self,
        equations: Equations,
        weights: np.ndarray,
        by_subject: bool = False,
        may_cut: bool = True,
        given: np.ndarray | None = None,
    ) -> None:
        """`by_subject`: the rows are subjects, which are neither weighted nor cut up. Their tests
        may be `given` further (rows, columns)."""
        self.equations, self.design, self.panel = equations, equations.design, equations.panel
        self._given, self._by_subject = given, by_subject
        self._over_time = self.panel.within and not by_subject
        self._weights = np.ones_like(weights) if by_subject else weights
        widest = max(len(source.candidates) for source in equations.candidates.sources)
        # Merging clusters keeps the test valid, and bounds its memory.
        most = int(np.clip(_MOST_CELLS / widest / len(equations.features), 40, _MOST_CLUSTERS))
        self._clusters = clusters_of(self.design.subjects, self._over_time and may_cut) % most
        self.n_clusters = self._clusters.max() + 1
        self.rows = cached_method(self._rows, self.design.n_cells)

    def test(self, source: Source) -> Tests:
        design, candidates = self.design, source.candidates
        columns = np.array(design.columns_of(candidates))
        shape = (len(self.equations.features), len(columns))
        scores = np.zeros((*shape, self.n_clusters), dtype=np.float32)
        slopes, n_clusters = np.zeros(shape), np.zeros(shape)
        patterns = np.repeat(design.patterns[candidates], design.widths[candidates])
        is_peer = source.layer == self.equations.candidates.layer and not source.rule.lag
        families: list[Parents] = [()] * len(scores) if is_peer else self.equations.families
        for pattern in np.unique(patterns).tolist():
            at, rows_with = np.flatnonzero(patterns == pattern), design.rows_with([pattern])
            questions = [(design.row_set(f) | rows_with, c, f, ()) for c, f in enumerate(families)]
            for row_set, children, given, _ in self.batches(questions, len(at)):
                rows, cells = self.rows(row_set), np.ix_(children, at)
                n_clusters[cells] = len(rows.members)
                if source.allowed:
                    scores[cells], slopes[cells] = _scores(rows, children, given, columns[at])
        for children, tested, found, slope in self._retests(source, families):
            cells = children[:, None], np.searchsorted(columns, tested)
            scores[cells], slopes[cells] = found, slope
        self.remove_closure(scores, source)
        starts = np.searchsorted(columns, design.starts[candidates])
        squares = np.einsum("tsc,tsc->ts", scores, scores, dtype=float) + 1e-20
        totals = scores.sum(axis=2, dtype=float)
        p_values = chance(totals**2 / squares, 1, n_clusters)[:, starts]
        for j in np.flatnonzero(design.widths[candidates] > 1):
            span = slice(starts[j], starts[j] + design.widths[candidates[j]])
            p_values[:, j] = [
                joint_chance(found[span].T, n)
                for found, n in zip(scores, n_clusters[:, starts[j]], strict=True)
            ]
        variances = np.maximum(squares - totals**2 / np.maximum(n_clusters, 2), 0)
        errors = np.sqrt(variances) / np.maximum(np.abs(slopes), 1e-12)
        return Tests(p_values, errors[:, starts], int(np.median(n_clusters)))

    def batches(
        self, questions: Iterable[Question], n_shared: int = 0
    ) -> Iterator[tuple[RowSet, np.ndarray, np.ndarray, np.ndarray]]:
        """Questions of one shape: their rows, children, columns given and columns tested. They
        may all test `n_shared` further columns."""
        alike = defaultdict(list)
        for row_set, child, *parents in questions:
            given, tested = map(self.design.columns_of, parents)
            alike[row_set, len(given), len(tested)].append([child, *given, *tested])
        for (row_set, k, _), found in alike.items():
            table = np.array(found)
            n_cells = table.shape[1] * len(self._clusters) + n_shared * self.n_clusters
            most = max(_CELLS_AT_ONCE // n_cells, 1 + n_shared // 4)
            for part in (table[first : first + most] for first in range(0, len(table), most)):
                yield row_set, part[:, 0], part[:, 1 : 1 + k], part[:, 1 + k :]

    def _retests(self, source: Source, families: list[Parents]) -> Iterator[tuple[np.ndarray, ...]]:
        """Of parents given the others: the children, the columns, their contributions, and the
        slopes of those in their coefficients."""
        design, own = self.design, self.equations.candidates.own
        candidates = set(source.candidates.tolist())
        questions: dict[bool, list[Question]] = {False: [], True: []}
        for child, parents in enumerate(families):
            for parent in candidates.intersection(parents):
                is_self = design.within and own is not None and parent == own[child]
                others = tuple(other for other in parents if other != parent)
                questions[is_self].append((design.row_set(parents), child, others, (parent,)))
        for row_set, children, given, tested in self.batches(questions[False]):
            yield children, tested, *_scores(self.rows(row_set), children, given, tested)
        for row_set, children, given, tested in self.batches(questions[True]):
            weights, z, least = self._without_self_edges(row_set, children, tested[:, 0], source)
            found, slopes = _scores(self.rows(row_set), children, given, tested, (weights, z))
            shortfall = np.maximum(least[:, None, None] - _squares(found), 0)
            deviations = found - found.mean(axis=2, keepdims=True)
            found += deviations * (np.sqrt(1 + shortfall / (_squares(deviations) + 1e-20)) - 1)
            yield children, tested, found, slopes

    def _without_self_edges(
        self, row_set: RowSet, children: np.ndarray, own: np.ndarray, source: Source
    ) -> tuple[np.ndarray, Instruments, np.ndarray]:
        """The weights and the instrument that hold if a feature doesn't follow its own past.

        Also the score's variance if its visits were shuffled. Spikes skew its contributions, and
        their own variance is then too small just when their sum is large, so this is its least.
        """
        equations, rows, block = self.equations, self.rows(row_set), self.design.block(row_set)
        y, past = rows.children[children], rows.columns[own]
        sizes = sizes_of(y.T, block, len(self._weights)).T.take(block.subjects, axis=1)
        weights = (rows.weights[children] > 0) / sizes
        # A shock then reaches only the next row's regressor: through their subject's mean, and
        # through the trend.
        leak = equations.exposures(row_set, source)[block.subjects, 0]
        adjacent = np.diff(block.subjects) == 0
        leak[:-1] += adjacent * np.einsum("rk,rk->r", rows.trend[1:], rows.trend[:-1])
        values = orthogonal_to(rows.trend, weights * (past + leak * y))
        left = equations.centred(row_set).shocks.T[children]
        left += equations.coefficients[children, own, None] * past
        total = summing(block.subjects, len(self._weights))
        products = (total @ values.T**2) * (total @ (weights * left).T ** 2)
        variances = (1 / np.maximum(total @ block.freedom, 1)) @ products
        z = Instruments(values[:, None], 0 * values[:, None], rows.instruments.errors[own, None])
        return weights, z, variances

    @cached_property
    def _errors(self) -> np.ndarray:
        errors = np.zeros((self.design.columns.shape[1], self.n_clusters))
        if self.design.within:
            of_own = summing(self._clusters, self.n_clusters) @ self.equations.own_errors()
            errors[self.equations.candidates.own] = of_own.T
        return errors

    def _rows(self, row_set: RowSet) -> Rows:
        design, equations = self.design, self.equations
        block, values = design.block(row_set), equations.centred(row_set)
        weights, p = self._weights.T, self.panel.values.shape[1]
        of_children = weights[equations.features].take(block.subjects, axis=1)
        instruments = values.columns.T + values.feedback.T
        for column, feature in enumerate(design.ids[design.ids < 2 * p] % p):
            instruments[column] *= weights[feature][block.subjects]
        slopes, trend = np.zeros(instruments.shape), self._trend(row_set)
        if design.within:
            slopes[equations.candidates.own] = equations.feedback_slopes(row_set).T * of_children
        return Rows(
            values.children.T,
            values.columns.T,
            Instruments(orthogonal_to(trend, instruments), slopes, self._errors),
            of_children,
            trend,
            self._clusters[block.rows],
        )

    def _trend(self, row_set: RowSet) -> np.ndarray:
        """Weights bring some of the trend back, since quiet subjects follow it less."""
        design, panel, block = self.design, self.panel, self.design.block(row_set)
        if self._over_time and len(block.rows):
            if design.nuisance is not None:  # whose terms include the trend
                return block.nuisance
            times = panel.visits.times[design.visits[block.rows]]
            knots = panel.layers[self.equations.candidates.layer].knots
            return orth(centred(trend_basis(times, knots), block.subjects), 1e-8)
        if self._given is not None and len(block.rows):
            return orth(self._given[block.rows] - self._given[block.rows].mean(axis=0))
        return np.empty((len(block.rows), 0))

    def remove_closure(self, scores: np.ndarray, source: Source) -> None:
        """From (children, the source's candidates, clusters) scores, but those of self-edges."""
        if source.layer is not None and source.allowed:
            layers = (self.equations.candidates.layer, source.layer)
            pairs = self.equations.candidates.allowed[:, source.candidates]
            spreads = np.sqrt(np.einsum("tsc,tsc->ts", scores, scores))
            sides = (loadings(self.panel, layer, self._weights) for layer in layers)
            without_closure(scores, spreads, pairs, *sides)
        elif source.layer is None and not self._by_subject:  # levels are relative already
            layer, widths = self.equations.candidates.layer, self.design.widths[source.candidates]
            # Features that the phenotype chose are no fair reference for its edges.
            if not (source.rule.source == PHENOTYPE and self.panel.selections[layer].by_phenotype):
                for of_variable in np.split(scores, widths.cumsum()[:-1], axis=1):
                    without_shift(of_variable, loadings(self.panel, layer, self._weights))


def _scores(
    rows: Rows,
    children: np.ndarray,
    given: np.ndarray,
    tested: np.ndarray,
    instead: tuple[np.ndarray, Instruments] | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """(children, tested, clusters) contributions, and their sums' slopes in the coefficients.
    `instead` replaces the weights and the tested instruments."""
    weights, z = instead or (rows.weights[children], rows.instruments[tested])
    of_given, columns = rows.instruments[given], rows.columns[tested]
    found, explained = rows.scores(children, weights, rows.columns[given], of_given, z)
    spent = (explained * inner(of_given.values * weights[:, None], columns)).sum(axis=1)
    return found, inner(weights[:, None], z.values * columns)[:, 0] - spent


def _squares(scores: np.ndarray) -> np.ndarray:
    return np.square(scores).sum(axis=2, keepdims=True)
