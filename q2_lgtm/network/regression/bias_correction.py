"""Bias-corrected method of moments for a dynamic panel: coefficients from short series.

An innovation lifts every later value of the features that it reaches, and so their subject's mean.
After centring, regressors are therefore correlated with the innovation (Nickell 1981). For a
subject with m rows, the expected sum of regressor x innovation is minus

    sum over h of (pairs of rows whose regressor is h steps after the innovation) / m x response(h),

where the response is the network's own impulse response times the innovations' covariance. Adding
that back, with the subject's own innovations for their covariance, turns each regressor into an
instrument that is uncorrelated with every innovation. What is added is the *adjustment*.

`refit_transitions` iterates coefficients and responses to agreement. It assumes nothing about
subject intercepts or about how a series began. Breitung, Kripfganz and Hayakawa (2022) give this
kind of estimator for one equation.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from q2_lgtm.network.preparation.panel import Panel
from q2_lgtm.network.regression.caching import cached_method
from q2_lgtm.network.regression.candidates import Candidates, SourceLayer
from q2_lgtm.network.regression.cross_products import weighted_products
from q2_lgtm.network.regression.design import ALL_ROWS, Parents, RowSet
from q2_lgtm.network.regression.impulse_responses import (
    HORIZON,
    ImpulseResponses,
    impulse_responses,
)

_TOLERANCE = 0.001  # of a change in a coefficient, whose standard error is tens of times that
_MOST_ITERATIONS = 20  # a drifting series may have no root to converge to
_MOST_PERSISTENCE = 0.98  # keeps each series stationary, so that its responses die away
# Of the parents' correlation matrix. Two parents reach it at a correlation of 0.7; beyond that,
# their contrast would magnify the noise of the correction.
_LEAST_EIGENVALUE = 0.3
# Near a unit root a moment's slope vanishes, and the first order no longer describes the error.
# This share of the uncorrected slope lets the correction widen an error tenfold at most.
_LEAST_SLOPE = 0.1


@dataclass(frozen=True, eq=False)
class CentredBlock:
    """A block without its means, and what the current coefficients make of it."""

    children: np.ndarray
    columns: np.ndarray
    innovations: np.ndarray  # (rows, children)
    adjustment: np.ndarray  # (rows, columns): added to the columns, it makes them instruments


class Equations:
    """The linear equations of one layer's children. Discrete parents only shift their means.

    `families` has each child's parents, and `coefficients` is (children, the design's columns),
    with zeros for candidates that are no parents.
    """

    def __init__(self, candidates: Candidates, panel: Panel) -> None:
        self.candidates, self.design, self.panel = candidates, candidates.design, panel
        self.features = panel.features(candidates.layer)
        self.families: list[Parents] = [()] * len(self.features)
        self.coefficients = np.zeros((len(self.features), self.design.columns.shape[1]))
        self._responses: dict[SourceLayer, ImpulseResponses] = {}
        self.centred = cached_method(self._centred, self.design.n_cells)
        self._horizon_weights: dict[tuple[RowSet, SourceLayer], np.ndarray] = {}

    def _centred(self, rows: RowSet) -> CentredBlock:
        block = self.design.block(rows)
        children, columns = block.children, block.columns
        if not self.design.within:
            children, columns = (v - v.sum(0) / max(len(v), 1) for v in (children, columns))
        # Transposed, so that each feature's series is contiguous.
        innovations = -self.coefficients @ columns.T
        innovations += children.T
        adjustment = (
            self._adjustment(rows, columns, innovations)
            if self._responses
            else np.zeros(columns.T.shape)
        )
        return CentredBlock(children, columns, innovations.T, adjustment.T)

    def _adjustment(self, rows: RowSet, columns: np.ndarray, innovations: np.ndarray) -> np.ndarray:
        """(columns, rows) from (children, rows) innovations."""
        nodes, numbering = self.design.nodes, self.panel.numbering
        # What a covariate explains is no innovation, even before the search has taken it.
        if (given := columns[:, numbering.is_feature(nodes).sum() :]).size:
            # The ridge only keeps collinear or empty columns solvable.
            ridged = given.T @ given + 1e-6 * np.eye(given.shape[1])
            innovations = innovations - np.linalg.solve(ridged, given.T @ innovations.T).T @ given.T
        adjustment, sizes = np.zeros(columns.T.shape), np.bincount(self.design.block(rows).subjects)
        for source, responses in self._responses.items():
            horizon_weights = self.horizon_weights(rows, source).T
            offset = source.candidates[0] - numbering.feature(nodes[source.candidates[0]])
            for turn in responses.in_turns:
                added = np.repeat(turn.sizes @ horizon_weights, sizes, axis=1)
                added *= innovations[turn.origins - self.features[0]]
                adjustment[turn.features + offset] += added
        return adjustment

    def correction(self, rows: RowSet, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What to add to the cross-products YᵀX and the squares yᵀy, under (resamples, subjects)
        `weights`, for least squares on them to give the corrected coefficients and residuals."""
        centred, subjects = self.centred(rows), self.design.block(rows).subjects
        cross = weighted_products(centred.innovations, centred.adjustment, subjects, weights)
        return cross, 2 * np.einsum("rtc,tc->rt", cross, self.coefficients)

    def horizon_weights(self, rows: RowSet, source: SourceLayer) -> np.ndarray:
        """(subjects, horizons): the weight of each horizon's impulse response in the bias. It is
        the share of the subject's ordered pairs of rows in which the source was measured that
        many steps after the innovation."""
        if (rows, source) not in self._horizon_weights:
            assert source.layer is not None
            block, panel = self.design.block(rows), self.panel
            subjects, origins = block.subjects, self.design.visits[block.rows]
            measured = (
                panel.previous[origins, self.candidates.layer] if source.rule.lag else origins
            )
            clock = panel.assayed(source.layer).cumsum()
            sizes = np.bincount(subjects)
            pairs = np.zeros((len(sizes), HORIZON + 1))
            for offset in range(1, min(sizes.max(initial=0), HORIZON + 1)):
                same = subjects[offset:] == subjects[:-offset]
                steps = (clock[measured[offset:]] - clock[origins[:-offset]])[same]
                cells = subjects[offset:][same] * (HORIZON + 1) + np.minimum(steps, HORIZON)
                pairs += np.bincount(cells, minlength=pairs.size).reshape(pairs.shape)
            n_pairs = np.maximum(sizes * (sizes - 1), 1)[:, None]
            self._horizon_weights[rows, source] = pairs[:, :HORIZON] / n_pairs
        return self._horizon_weights[rows, source]

    def adjustment_slopes(self, rows: RowSet) -> np.ndarray:
        """(rows, children): the derivative of the own lag's adjustment in the self coefficient."""
        centred, subjects = self.centred(rows), self.design.block(rows).subjects
        of_innovations, of_past = self._slope_weights(rows)
        innovations, past = centred.innovations.T, centred.columns.T[self._own_lags]
        return (
            of_innovations.T.take(subjects, 1) * innovations - of_past.T.take(subjects, 1) * past
        ).T

    def _slope_weights(self, rows: RowSet) -> tuple[np.ndarray, np.ndarray]:
        """(subjects, children): the factors of the innovation and the own lag in that
        derivative."""
        (source,) = (s for s in self.candidates.sources if s.layer == self.candidates.layer)
        horizon_weights, horizons = self.horizon_weights(rows, source), np.arange(HORIZON)[:, None]
        powers = self.coefficients[:, self._own_lags].diagonal() ** horizons
        return horizon_weights[:, 1:] @ (horizons[1:] * powers[:-1]), horizon_weights @ powers

    @property
    def _own_lags(self) -> slice:
        """The columns of the children's own pasts."""
        assert self.candidates.own_lags is not None
        return slice(self.candidates.own_lags[0], self.candidates.own_lags[-1] + 1)

    def self_coefficient_influence(self) -> np.ndarray:
        """(rows, children): the influence function of each self coefficient, which is each row's
        share, to first order, of its error."""
        own, centred = self._own_lags, self.centred(ALL_ROWS)
        moments = (centred.columns[:, own] + centred.adjustment[:, own]) * centred.innovations
        direct, slope = self._self_moment_slopes()
        slope = np.maximum(slope, _LEAST_SLOPE * np.abs(direct) + 1e-9)
        return (moments - moments.mean(axis=0)) / slope

    def _self_moment_slopes(self) -> tuple[np.ndarray, np.ndarray]:
        """How fast each self coefficient's moment falls: with its instrument fixed, and in all."""
        centred, block = self.centred(ALL_ROWS), self.design.block(ALL_ROWS)
        past, innovations = centred.columns[:, self._own_lags].T, centred.innovations.T
        direct = np.einsum("tr,tr->t", past + centred.adjustment.T[self._own_lags], past)
        present, starts = np.unique(block.subjects, return_index=True)
        of_innovations, of_past = self._slope_weights(ALL_ROWS)

        def total(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
            by_subject = np.add.reduceat(values * innovations, starts, axis=1)
            return np.einsum("st,ts->t", weights[present], by_subject)

        return direct, direct - total(of_innovations, innovations) + total(of_past, past)

    def refit(self, families: list[Parents]) -> None:
        """Gives the children these parents. Transitions need `refit_transitions` instead."""
        self.families = families
        self.solve()

    def solve(self) -> float:
        """Updates `coefficients` by one fixed-point step: ridge regression, plus the correction
        at the current impulse responses, if any. Returns their largest change."""
        batches = defaultdict(list)
        for child, parents in enumerate(self.families):
            columns = self.design.columns_of(parents)
            batches[self.design.row_set(parents), len(columns)].append([child, *columns])
        solved = np.zeros_like(self.coefficients)
        for (rows, k), batch in batches.items():
            table = np.array(batch)
            children, at = table[:, 0], table[:, 1:]
            gram, cross, squares = self._products(rows, children, at)
            gram += np.eye(k)  # the prior of the Bayesian score
            bias = np.zeros_like(cross)
            if self._responses:
                centred = self.centred(rows)
                bias = centred.adjustment.T[at] @ centred.innovations.T[children, :, None]
            uncorrected = np.linalg.solve(gram, cross)
            shift = _regularised_inverse(gram) @ bias
            # In a stable series the correction never doubles the residual. In one that drifts, it
            # would otherwise grow without end.
            explained = (uncorrected * (cross + uncorrected)).sum(axis=(1, 2))
            residual = np.maximum(squares - explained, 0) + 1e-12
            excess = np.maximum((shift * bias).sum(axis=(1, 2)) / residual, 1)
            solved[children[:, None], at] = (
                uncorrected[:, :, 0] + shift[:, :, 0] / np.sqrt(excess)[:, None]
            )
        if (own := self.candidates.own_lags) is not None:
            cells = np.arange(len(own)), own
            # Where the moment has no root, the estimate is its closest approach to zero.
            has_turned = self._self_moment_slopes()[1] <= 0 if self._responses else False
            highest = np.where(has_turned, self.coefficients[cells], _MOST_PERSISTENCE)
            solved[cells] = solved[cells].clip(-_MOST_PERSISTENCE, highest)
        change, self.coefficients = np.abs(solved - self.coefficients).max(initial=0), solved
        self.centred.cache_clear()
        return change

    def _products(
        self, rows: RowSet, children: np.ndarray, at: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """XᵀX, Xᵀy and yᵀy about the means, for each child and its columns `at`."""
        products = self.design.block(rows).products
        root = np.sqrt(max(products.gram[-1, -1], 1))
        x, y = products.gram[-1, at, None] / root, products.cross[children, -1] / root
        return (
            products.gram[at[:, :, None], at[:, None]] - x * x.swapaxes(1, 2),
            products.cross[children[:, None], at, None] - x * y[:, None, None],
            products.squares[children] - y**2,
        )

    def set_responses(self, responses: ImpulseResponses) -> None:
        """Keeps the responses of this layer's candidates to this layer's innovations."""
        layer_of = self.panel.layer_of
        ours = responses[layer_of[responses.origins] == self.candidates.layer]
        self._responses = {
            source: ours[layer_of[ours.features] == source.layer]
            for source in self.candidates.sources
            if source.layer is not None
        }
        self.centred.cache_clear()


def refit_transitions(layers: list[Equations], families: list[list[Parents]]) -> None:
    """Gives each layer's equations these families, and iterates their coefficients to
    convergence. Layers are fitted together, since an innovation travels between them."""
    for equations, parents in zip(layers, families, strict=True):
        equations.families = parents
    for _ in range(_MOST_ITERATIONS):
        change = max([equations.solve() for equations in layers])
        if not layers[0].design.within:
            return
        responses = _impulse_responses(layers)
        for equations in layers:
            equations.set_responses(responses)
        if change < _TOLERANCE:
            return


def _regularised_inverse(grams: np.ndarray) -> np.ndarray:
    """The inverses of Gram matrices whose correlations' eigenvalues are raised to a floor."""
    sizes = np.sqrt(np.einsum("bkk->bk", grams))
    scale = sizes[:, :, None] * sizes[:, None, :]
    values, vectors = np.linalg.eigh(grams / scale)
    inverse = vectors / np.maximum(values, _LEAST_EIGENVALUE)[:, None] @ vectors.transpose(0, 2, 1)
    return inverse / scale


def _impulse_responses(layers: list[Equations]) -> ImpulseResponses:
    numbering = layers[0].panel.numbering
    effects = np.zeros((numbering.n_features, numbering.n_feature_nodes))
    for equations in layers:
        nodes = equations.design.nodes[numbering.is_feature(equations.design.nodes)]
        effects[np.ix_(equations.features, nodes)] = equations.coefficients[:, : len(nodes)]
    return impulse_responses(*numbering.by_lag(effects), len(layers))
