"""The p-value of every candidate edge, given its target's other parents.

`score_test.py` has the test itself. This file says what each test is given, batches the tests, and
removes what closure adds to their scores.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import orth

from q2_lgtm.network.edges.clusters import clusters_of
from q2_lgtm.network.edges.score_test import (
    Instruments,
    ScoreTest,
    hotelling_p_values,
    inner,
    joint_p_value,
)
from q2_lgtm.network.edges.weights import relative_volatility
from q2_lgtm.network.preparation.trend import trend_basis
from q2_lgtm.network.regression.bias_correction import Equations
from q2_lgtm.network.regression.caching import cached_method
from q2_lgtm.network.regression.candidates import SourceLayer
from q2_lgtm.network.regression.closure import (
    denominator_loadings,
    subtract_closure_in_place,
    subtract_shift_in_place,
)
from q2_lgtm.network.regression.design import RANK_TOLERANCE, Parents, RowSet, orthogonal_to
from q2_lgtm.results.network.parts import PHENOTYPE
from q2_lgtm.study.grouping import centred, summing

# Merging clusters keeps the test valid, and bounds the memory of the scores. With 200 the t
# distribution is all but normal, so more would add little power; under 40 its tails cost much.
_FEWEST_MERGED_CLUSTERS, _MOST_CLUSTERS = 40, 200
_MOST_SCORES = 2e8  # 800 MB of float32
_CELLS_AT_ONCE = 2_000_000
_PLAIN_TO_SEE = 0.05  # the conventional level. The other test bears the correction for many edges.


class ScoreRequest(NamedTuple):
    row_set: RowSet
    child: int
    given: Parents
    tested: Parents


@dataclass(frozen=True, eq=False)
class EdgeTests:
    """(children, candidates of one source)"""

    p_values: np.ndarray
    standard_errors: np.ndarray  # of the coefficients
    n_clusters: int
    totals: np.ndarray  # (children, the source's columns) summed scores, signed as the effects
    starts: np.ndarray  # (candidates,) each one's first column

    def confirmed_by(self, other: "EdgeTests", applies: np.ndarray | bool = True) -> "EdgeTests":
        """An intersection-union test: an edge must pass both, and in one direction."""
        agree = np.add.reduceat(self.totals * other.totals, self.starts, axis=1) > 0
        p_values = np.where(agree, np.maximum(self.p_values, other.p_values), 1)
        return replace(self, p_values=np.where(applies, p_values, self.p_values))

    def seen_in(self, as_measured: "EdgeTests") -> "EdgeTests":
        """Allowing for a denominator may take a variable's edge away, but must never make one:
        where a drug removes most taxa, one that was at its floor already would seem to rise. So
        the edge must also show in the values as measured, which its plot has."""
        p_values = np.where(as_measured.p_values <= _PLAIN_TO_SEE, 0, as_measured.p_values)
        return self.confirmed_by(replace(as_measured, p_values=p_values))


class EdgeTester:
    """Score tests of the candidates of one regression problem."""

    def __init__(
        self,
        equations: Equations,
        weights: np.ndarray,
        by_subject: bool = False,
        may_segment: bool = True,
        given: np.ndarray | None = None,
    ) -> None:
        """`weights` are (subjects, features), from `subject_weights`. `may_segment` lets a long
        series be several clusters.

        With `by_subject` the rows are subjects, which are neither weighted nor segmented, and the
        tests may be `given` further (rows, columns).
        """
        self.equations, self.design, self.panel = equations, equations.design, equations.panel
        self._given, self._by_subject = given, by_subject
        self._over_time = self.panel.within and not by_subject
        self._weights = np.ones_like(weights) if by_subject else weights
        widest = max(len(source.candidates) for source in equations.candidates.sources)
        affordable = _MOST_SCORES / widest / len(equations.features)
        most = int(np.clip(affordable, _FEWEST_MERGED_CLUSTERS, _MOST_CLUSTERS))
        may_segment = may_segment and self._over_time
        self._clusters = clusters_of(self.panel.visits, self.design.visits, may_segment) % most
        self.n_clusters = self._clusters.max() + 1
        self.score_test = cached_method(self._score_test, self.design.n_cells)

    def test(self, source: SourceLayer) -> EdgeTests:
        """Tests each of the source layer's candidates as a parent of each child."""
        scores, slopes, n_clusters = self._all_scores(source)
        if source.layer is not None:
            self.remove_closure_in_place(scores, source)
            return self._tests(source, scores, slopes, n_clusters)
        as_measured = self._tests(source, scores, slopes, n_clusters)
        self._remove_shift_in_place(scores, slopes, source)
        return self._tests(source, scores, slopes, n_clusters).seen_in(as_measured)

    def _tests(
        self, source: SourceLayer, scores: np.ndarray, slopes: np.ndarray, n_clusters: np.ndarray
    ) -> EdgeTests:
        totals = scores.sum(axis=2, dtype=float)
        squares = np.einsum("tsc,tsc->ts", scores, scores, dtype=float) + 1e-20
        widths = self.design.widths[source.candidates]
        starts = widths.cumsum() - widths
        n_fitted = 1  # the study's own mean or trend, which was subtracted from every cluster
        p_values = hotelling_p_values(totals**2 / squares, 1, n_clusters, n_fitted)[:, starts]
        for j in np.flatnonzero(widths > 1):  # a categorical source's columns are tested together
            span = slice(starts[j], starts[j] + widths[j])
            p_values[:, j] = [
                joint_p_value(of_child[span].T, n, n_fitted)
                for of_child, n in zip(scores, n_clusters[:, starts[j]], strict=True)
            ]
        # The sandwich estimate: the spread of the summed score, over its slope in the coefficient.
        variances = np.maximum(squares - totals**2 / np.maximum(n_clusters, 2), 0)
        errors = np.sqrt(variances) / np.maximum(np.abs(slopes), 1e-12)
        return EdgeTests(p_values, errors[:, starts], int(np.median(n_clusters)), totals, starts)

    def _all_scores(self, source: SourceLayer) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each child and column of the source: the per-cluster scores, the slope of their sum
        in the coefficient, and the number of clusters that have rows."""
        design, candidates = self.design, source.candidates
        columns = np.array(design.columns_of(candidates))
        shape = (len(self.equations.features), len(columns))
        scores = np.zeros((*shape, self.n_clusters), dtype=np.float32)
        slopes, n_clusters = np.zeros(shape), np.zeros(shape)
        patterns = np.repeat(design.patterns[candidates], design.widths[candidates])
        families = self.equations.families
        if self.equations.candidates.is_contemporaneous(source):  # a pair's correlation is tested
            families = [()] * len(scores)
        # First every candidate is scored given all of the child's parents.
        for pattern in np.unique(patterns).tolist():
            at, rows_with = np.flatnonzero(patterns == pattern), design.rows_with([pattern])
            requests = [
                ScoreRequest(design.row_set(parents) | rows_with, child, parents, ())
                for child, parents in enumerate(families)
            ]
            for row_set, children, given, _ in self.batches(requests, len(at)):
                test, cells = self.score_test(row_set), np.ix_(children, at)
                n_clusters[cells] = len(test.members)
                if source.allowed:
                    scores[cells], slopes[cells] = _scores(test, children, given, columns[at])
        # Then those that are parents are scored again, each given the others.
        for children, tested, found, slope in self._scores_of_parents(source, families):
            cells = children[:, None], np.searchsorted(columns, tested)
            scores[cells], slopes[cells] = found, slope
        return scores, slopes, n_clusters

    def batches(
        self, requests: Iterable[ScoreRequest], n_shared: int = 0
    ) -> Iterator[tuple[RowSet, np.ndarray, np.ndarray, np.ndarray]]:
        """Groups requests of one shape, and yields their rows, children, columns given and
        columns tested. They may all test `n_shared` further columns."""
        alike = defaultdict(list)
        for row_set, child, *parents in requests:
            given, tested = map(self.design.columns_of, parents)
            alike[row_set, len(given), len(tested)].append([child, *given, *tested])
        for (row_set, k, _), found in alike.items():
            table = np.array(found)
            n_cells = table.shape[1] * len(self._clusters) + n_shared * self.n_clusters
            most = max(_CELLS_AT_ONCE // n_cells, 1 + n_shared // 4)
            for part in (table[first : first + most] for first in range(0, len(table), most)):
                yield row_set, part[:, 0], part[:, 1 : 1 + k], part[:, 1 + k :]

    def _scores_of_parents(
        self, source: SourceLayer, families: list[Parents]
    ) -> Iterator[tuple[np.ndarray, ...]]:
        """Scores each parent given the child's other parents. Yields the children, the tested
        columns, their per-cluster scores, and the slopes of those in the coefficients."""
        design, own = self.design, self.equations.candidates.own_lags
        candidates = set(source.candidates.tolist())
        requests: dict[bool, list[ScoreRequest]] = {False: [], True: []}
        for child, parents in enumerate(families):
            for parent in candidates.intersection(parents):
                is_self = design.within and own is not None and parent == own[child]
                others = tuple(other for other in parents if other != parent)
                requests[is_self].append(
                    ScoreRequest(design.row_set(parents), child, others, (parent,))
                )
        for row_set, children, given, tested in self.batches(requests[False]):
            yield children, tested, *_scores(self.score_test(row_set), children, given, tested)
        for row_set, children, given, tested in self.batches(requests[True]):
            weights, z, least = self._self_edge_null(row_set, children, tested[:, 0], source)
            found, slopes = _scores(self.score_test(row_set), children, given, tested, (weights, z))
            yield children, tested, _with_least_variance(found, least), slopes

    def _self_edge_null(
        self, row_set: RowSet, children: np.ndarray, own: np.ndarray, source: SourceLayer
    ) -> tuple[np.ndarray, Instruments, np.ndarray]:
        """The weights and the instrument for a self-edge, under the null that there is none.

        Also returns the score's variance if visits were shuffled within subjects, to be a floor.
        Spikes skew the per-cluster scores, whose own variance is then too small just when their sum
        is large.
        """
        equations, block = self.equations, self.design.block(row_set)
        test = self.score_test(row_set)
        y, past = test.children[children], test.columns[own]
        sizes = relative_volatility(y.T, block, len(self._weights)).T.take(block.subjects, axis=1)
        weights = (test.weights[children] > 0) / sizes
        # An innovation then reaches only the next row's regressor: through their subject's mean,
        # and through the trend.
        adjustment_weights = equations.horizon_weights(row_set, source)[block.subjects, 0]
        adjacent = np.diff(block.subjects) == 0
        adjustment_weights[:-1] += adjacent * np.einsum("rk,rk->r", test.trend[1:], test.trend[:-1])
        values = orthogonal_to(test.trend, weights * (past + adjustment_weights * y))
        residuals = equations.centred(row_set).innovations.T[children]
        residuals += equations.coefficients[children, own, None] * past
        total = summing(block.subjects, len(self._weights))
        products = (total @ values.T**2) * (total @ (weights * residuals).T ** 2)
        variances = (1 / np.maximum(total @ block.degrees_of_freedom, 1)) @ products
        z = Instruments(values[:, None], 0 * values[:, None], test.instruments.influence[own, None])
        return weights, z, variances

    @cached_property
    def _influence(self) -> np.ndarray:
        """(columns, clusters): each cluster's share of the error of a self coefficient."""
        influence = np.zeros((self.design.columns.shape[1], self.n_clusters))
        if self.design.within:
            by_row = self.equations.self_coefficient_influence()
            of_own = summing(self._clusters, self.n_clusters) @ by_row
            influence[self.equations.candidates.own_lags] = of_own.T
        return influence

    def _score_test(self, row_set: RowSet) -> ScoreTest:
        design, equations = self.design, self.equations
        block, values = design.block(row_set), equations.centred(row_set)
        weights, numbering = self._weights.T, self.panel.numbering
        of_children = weights[equations.features].take(block.subjects, axis=1)
        instruments = values.columns.T + values.adjustment.T
        features = numbering.feature(design.nodes[numbering.is_feature(design.nodes)])
        for column, feature in enumerate(features):
            instruments[column] *= weights[feature][block.subjects]
        slopes, trend = np.zeros(instruments.shape), self._trend(row_set)
        if design.within:
            slopes[equations.candidates.own_lags] = (
                equations.adjustment_slopes(row_set).T * of_children
            )
        return ScoreTest(
            values.children.T,
            values.columns.T,
            Instruments(orthogonal_to(trend, instruments), slopes, self._influence),
            of_children,
            trend,
            self._clusters[block.rows],
        )

    def _trend(self, row_set: RowSet) -> np.ndarray:
        """An orthonormal (rows, terms) basis to partial out of instruments and residuals. The
        trend was subtracted before, but from unweighted values: weighting brings some back."""
        design, panel, block = self.design, self.panel, self.design.block(row_set)
        if self._over_time and len(block.rows):
            if design.nuisance is not None:  # whose terms include the trend
                return block.nuisance
            times = panel.visits.times[design.visits[block.rows]]
            knots = panel.layers[self.equations.candidates.layer].knots
            return orth(centred(trend_basis(times, knots), block.subjects), RANK_TOLERANCE)
        if self._given is not None and len(block.rows):
            return orth(self._given[block.rows] - self._given[block.rows].mean(axis=0))
        return np.empty((len(block.rows), 0))

    def remove_closure_in_place(self, scores: np.ndarray, source: SourceLayer) -> None:
        """Takes what a composition's denominator explains out of (children, the source's
        columns, clusters) scores. Those of self-edges are left alone."""
        if source.layer is not None and source.allowed:
            layers = (self.equations.candidates.layer, source.layer)
            pairs = self.equations.candidates.allowed[:, source.candidates]
            spreads = np.sqrt(np.einsum("tsc,tsc->ts", scores, scores))
            sides = (denominator_loadings(self.panel, layer, self._weights) for layer in layers)
            subtract_closure_in_place(scores, spreads, pairs, *sides)

    def _remove_shift_in_place(
        self, scores: np.ndarray, slopes: np.ndarray, source: SourceLayer
    ) -> None:
        """The same for variables' scores, whose (children, columns) `slopes` say how far a shift
        moves each: less, for a child that is tested on fewer rows."""
        layer, ends = (
            self.equations.candidates.layer,
            self.design.widths[source.candidates].cumsum(),
        )
        # Features that the phenotype chose are no fair reference for its edges.
        is_chosen = source.rule.source == PHENOTYPE and self.panel.selections[layer].by_phenotype
        if self._by_subject or is_chosen:  # subjects' means are relative already
            return
        weights = self._weights[np.ix_(self.design.subjects, self.equations.features)].mean(axis=0)
        of_values = denominator_loadings(self.panel, layer, self._weights) / (weights + 1e-12)
        for span in map(slice, [0, *ends], ends):
            loadings = of_values * np.abs(slopes[:, span]).mean(axis=1)
            subtract_shift_in_place(scores[:, span], loadings)


def _scores(
    test: ScoreTest,
    children: np.ndarray,
    given: np.ndarray,
    tested: np.ndarray,
    instead: tuple[np.ndarray, Instruments] | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """(children, tested, clusters) scores, and their sums' slopes in the coefficients. `instead`
    replaces the weights and the tested instruments."""
    weights, z = instead or (test.weights[children], test.instruments[tested])
    of_given, columns = test.instruments[given], test.columns[tested]
    found, explained = test.scores(children, weights, test.columns[given], of_given, z)
    lost = (explained * inner(of_given.values * weights[:, None], columns)).sum(axis=1)
    return found, inner(weights[:, None], z.values * columns)[:, 0] - lost


def _squares(scores: np.ndarray) -> np.ndarray:
    return np.square(scores).sum(axis=2, keepdims=True)


def _with_least_variance(scores: np.ndarray, least: np.ndarray) -> np.ndarray:
    """Spreads each child's scores about their mean until their squares sum to at least `least`."""
    shortfall = np.maximum(least[:, None, None] - _squares(scores), 0)
    deviations = scores - scores.mean(axis=2, keepdims=True)
    return scores + deviations * (np.sqrt(1 + shortfall / (_squares(deviations) + 1e-20)) - 1)
