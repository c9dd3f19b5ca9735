"""Tests of every candidate edge, given its target's other parents."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.linalg import orth

from q2_lgtm.network.caching import cached_method
from q2_lgtm.network.candidates import Source
from q2_lgtm.network.closure import loadings, without_closure, without_shift
from q2_lgtm.network.design import RowSet
from q2_lgtm.network.estimation import Equations
from q2_lgtm.network.panel import trend_basis
from q2_lgtm.network.replicates import clusters_of, sizes_of
from q2_lgtm.network.score_test import Instruments, Rows, chance, joint_chance
from q2_lgtm.results.network_parts import PHENOTYPE
from q2_lgtm.stats.groups import centred, summing

_MOST_CLUSTERS, _MOST_CELLS = 200, 2e8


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
        self.rows = cached_method(self._rows, self.design.n_cells)

    def test(self, source: Source) -> Tests:
        design, candidates = self.design, source.candidates
        columns = np.array(design.columns_of(candidates))
        shape = (len(self.equations.features), len(columns))
        scores = np.zeros((*shape, self._clusters.max() + 1), dtype=np.float32)
        slopes, n_clusters = np.zeros(shape), np.zeros(shape)
        patterns = np.repeat(design.patterns[candidates], design.widths[candidates])
        for pattern in np.unique(patterns).tolist():
            at = np.flatnonzero(patterns == pattern)
            self._fill(source, pattern, columns, at, scores, slopes, n_clusters)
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

    def _fill(
        self,
        source: Source,
        pattern: int,
        columns: np.ndarray,
        at: np.ndarray,
        scores: np.ndarray,
        slopes: np.ndarray,
        n_clusters: np.ndarray,
    ) -> None:
        design, equations = self.design, self.equations
        is_peer = source.layer == equations.candidates.layer and not source.rule.lag

        @cache
        def tested(row_set: RowSet) -> Instruments:
            return self.rows(row_set).instruments[columns[at]]

        @cache
        def products(row_set: RowSet) -> np.ndarray:
            rows = self.rows(row_set)
            return rows.weights.T @ (tested(row_set).values * rows.columns[:, columns[at]])

        for child, parents in enumerate([()] * len(scores) if is_peer else equations.families):
            row_set = design.row_set(parents) | design.rows_with([pattern])
            rows, family = self.rows(row_set), design.columns_of(parents)
            n_clusters[child, at] = len(np.unique(rows.clusters))
            given = rows.instruments[family]
            if source.allowed:
                found, explained = rows.scores(
                    child, rows.columns[:, family], given, tested(row_set)
                )
                scores[child, at] = found.T
                shared = (given.values * rows.weights[:, [child]]).T @ rows.columns
                spent = (explained * shared[:, columns[at]]).sum(axis=0)
                slopes[child, at] = products(row_set)[child] - spent
            for parent in set(parents) & set(source.candidates.tolist()):
                if design.patterns[parent] == pattern:
                    cells = np.searchsorted(columns, design.columns_of([parent]))
                    found, slope = self._retest(child, parent, source)
                    scores[child, cells], slopes[child, cells] = found.T, slope

    def _retest(self, child: int, parent: int, source: Source) -> tuple[np.ndarray, np.ndarray]:
        """A parent's contributions given the others, and their slope in its coefficient."""
        design, parents = self.design, self.equations.families[child]
        row_set, own = design.row_set(parents), self.equations.candidates.own
        rows, columns = self.rows(row_set), design.columns_of([parent])
        others = design.columns_of([other for other in parents if other != parent])
        tested, least = rows.instruments[columns], 0.0
        if design.within and own is not None and parent == own[child]:
            rows, tested, least = self._without_self_edge(child, parent, source)
        given = rows.instruments[others]
        found, explained = rows.scores(child, rows.columns[:, others], given, tested)
        if (shortfall := least - np.square(found).sum()) > 0:
            deviations = found - found.mean()
            found = found.mean() + deviations * np.sqrt(
                1 + shortfall / (np.square(deviations).sum() + 1e-20)
            )
        unexplained = (tested.values - given.values @ explained) * rows.weights[:, [child]]
        return found, (unexplained * rows.columns[:, columns]).sum(axis=0)

    def _without_self_edge(
        self, child: int, own: int, source: Source
    ) -> tuple[Rows, Instruments, float]:
        """The weights and the instrument that hold if the feature doesn't follow its own past.

        Also the score's variance if its visits were shuffled. Spikes skew its contributions, and
        their own variance is then too small just when their sum is large, so this is its least.
        """
        equations, row_set = self.equations, self.design.row_set(self.equations.families[child])
        rows, block = self.rows(row_set), self.design.block(row_set)
        y, past = rows.children[:, [child]], rows.columns[:, [own]]
        sizes = sizes_of(y, block, len(self._weights))[block.subjects]
        weights = (rows.weights[:, [child]] > 0) / sizes
        # A shock then reaches only the next row's regressor: through their subject's mean, and
        # through the trend.
        leak = equations.exposures(row_set, source)[block.subjects, :1]
        adjacent = np.diff(block.subjects) == 0
        leak[:-1, 0] += adjacent * (rows.trend[1:] * rows.trend[:-1]).sum(axis=1)
        values = rows.detrended(weights * (past + leak * y))
        left = (
            equations.centred(row_set).shocks[:, [child]]
            + equations.coefficients[child, own] * past
        )
        total = summing(block.subjects, len(self._weights))
        products = (total @ values**2) * (total @ (weights * left) ** 2)
        variance = products[:, 0] @ (1 / np.maximum(total @ block.freedom, 1))
        rows = replace(rows, weights=np.broadcast_to(weights, rows.weights.shape))
        return rows, Instruments(values, 0 * values, rows.instruments.errors[:, [own]]), variance

    def _rows(self, row_set: RowSet) -> Rows:
        design, panel = self.design, self.panel
        block, values = design.block(row_set), self.equations.centred(row_set)
        weights, p = self._weights[block.subjects], panel.values.shape[1]
        instruments = values.columns + values.feedback
        slopes = np.zeros_like(instruments)
        errors = np.zeros((self._clusters.max() + 1, instruments.shape[1]))
        if design.within:
            own = self.equations.candidates.own
            slopes[:, own] = self.equations.feedback_slopes(row_set)
            errors[:, own] = summing(self._clusters, len(errors)) @ self.equations.own_errors()
        features = design.ids[design.ids < 2 * p] % p
        for part in (instruments, slopes):
            part[:, : len(features)] *= weights[:, features]
        trend = np.empty((len(block.rows), 0))
        if self._over_time and len(block.rows):
            # Weights bring some of the trend back, since quiet subjects follow it less.
            times = panel.visits.times[design.visits[block.rows]]
            knots = panel.layers[self.equations.candidates.layer].knots
            basis = centred(trend_basis(times, knots), block.subjects)
            trend = orth(np.hstack([basis, block.nuisance]), 1e-8)
        elif self._given is not None and len(block.rows):
            trend = orth(self._given[block.rows] - self._given[block.rows].mean(axis=0))
        return Rows(
            values.children,
            values.columns,
            Instruments(instruments - trend @ (trend.T @ instruments), slopes, errors),
            weights[:, self.equations.features],
            trend,
            self._clusters[block.rows],
        )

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
