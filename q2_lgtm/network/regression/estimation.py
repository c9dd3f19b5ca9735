"""Coefficients of short series, without the bias that removing subjects' means brings.

A shock lifts every later value of the features that it reaches, and so their subject's mean.
After centring, regressors are therefore correlated with the shock (Nickell 1981). For a subject
with m rows, the expected sum of regressor x shock is minus

    sum over h of (pairs of rows whose regressor is h steps after the shock) / m x response(h),

where the response is the network's own impulse response times the shocks' covariance. Adding that
back, with the subject's own shocks for their covariance, turns each regressor into an instrument
that is uncorrelated with every shock. Coefficients and responses are iterated to agreement: a
bias-corrected method of moments. It assumes nothing about levels or about how a series began.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from q2_lgtm.network.preparation.panel import Panel
from q2_lgtm.network.regression.caching import cached_method
from q2_lgtm.network.regression.candidates import Candidates, Source
from q2_lgtm.network.regression.cross_products import weighted_products
from q2_lgtm.network.regression.design import Parents, RowSet
from q2_lgtm.study.grouping import places_within

_HORIZON = 30
_NEGLIGIBLE = 0.005  # of a response, or of a change in a coefficient
_MOST_ITERATIONS = 20
_MOST_PERSISTENCE = 0.98
_LEAST_EIGENVALUE = 0.3  # of the parents' correlations


@dataclass(frozen=True, eq=False)
class Centred:
    """A block without its means, and what the current coefficients make of it."""

    children: np.ndarray
    columns: np.ndarray
    shocks: np.ndarray  # (rows, children)
    feedback: np.ndarray  # (rows, columns): added to the columns, it makes them instruments


@dataclass(frozen=True, eq=False)
class Responses:
    """Of features to shocks, for the pairs that have any. They are sorted by feature."""

    features: np.ndarray  # (pairs,)
    shocked: np.ndarray  # (pairs,)
    sizes: np.ndarray  # (pairs, horizons)

    def __getitem__(self, pairs: np.ndarray) -> "Responses":
        return Responses(self.features[pairs], self.shocked[pairs], self.sizes[pairs])

    @cached_property
    def in_turns(self) -> list["Responses"]:
        """Each feature's first pair, then its second, and so on."""
        turns = places_within(self.features)
        return [self[turns == turn] for turn in np.unique(turns)]


class Equations:
    """The linear equations of one layer's children. Discrete parents only shift their means."""

    def __init__(self, candidates: Candidates, panel: Panel) -> None:
        self.candidates, self.design, self.panel = candidates, candidates.design, panel
        self.features = panel.features(candidates.layer)
        self.families: list[Parents] = [()] * len(self.features)
        self.coefficients = np.zeros((len(self.features), self.design.columns.shape[1]))
        self._responses: dict[Source, Responses] = {}
        self.centred = cached_method(self._centred, self.design.n_cells)
        self._exposures: dict[tuple[RowSet, Source], np.ndarray] = {}

    def _centred(self, rows: RowSet) -> Centred:
        block = self.design.block(rows)
        children, columns = block.children, block.columns
        if not self.design.within:
            children, columns = (v - v.sum(0) / max(len(v), 1) for v in (children, columns))
        # Transposed, so that each feature's series is contiguous.
        shocks = -self.coefficients @ columns.T
        shocks += children.T
        feedback = (
            self._feedback(rows, columns, shocks) if self._responses else np.zeros(columns.T.shape)
        )
        return Centred(children, columns, shocks.T, feedback.T)

    def _feedback(self, rows: RowSet, columns: np.ndarray, shocks: np.ndarray) -> np.ndarray:
        """(columns, rows) from (children, rows) shocks."""
        ids, p = self.design.ids, self.panel.values.shape[1]
        # What a covariate explains is no shock, even before the search has taken it.
        if (given := columns[:, (ids < 2 * p).sum() :]).size:
            ridged = given.T @ given + 1e-6 * np.eye(given.shape[1])
            shocks = shocks - np.linalg.solve(ridged, given.T @ shocks.T).T @ given.T
        feedback, sizes = np.zeros(columns.T.shape), np.bincount(self.design.block(rows).subjects)
        for source, responses in self._responses.items():
            exposures = self.exposures(rows, source).T
            offset = source.candidates[0] - ids[source.candidates[0]] % p
            for turn in responses.in_turns:
                added = np.repeat(turn.sizes @ exposures, sizes, axis=1)
                added *= shocks[turn.shocked - self.features[0]]
                feedback[turn.features + offset] += added
        return feedback

    def correction(self, rows: RowSet, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For `Scorer`: with these, least squares gives the corrected coefficients and residual."""
        centred, subjects = self.centred(rows), self.design.block(rows).subjects
        cross = weighted_products(centred.shocks, centred.feedback, subjects, weights)
        return cross, 2 * np.einsum("rtc,tc->rt", cross, self.coefficients)

    def exposures(self, rows: RowSet, source: Source) -> np.ndarray:
        """(subjects, horizons): the weight of each horizon's response."""
        if (rows, source) not in self._exposures:
            assert source.layer is not None
            block, panel = self.design.block(rows), self.panel
            subjects, shocked = block.subjects, self.design.visits[block.rows]
            measured = (
                panel.previous[shocked, self.candidates.layer] if source.rule.lag else shocked
            )
            clock = panel.assayed(source.layer).cumsum()
            sizes = np.bincount(subjects)
            pairs = np.zeros((len(sizes), _HORIZON + 1))
            for offset in range(1, min(sizes.max(initial=0), _HORIZON + 1)):
                same = subjects[offset:] == subjects[:-offset]
                steps = (clock[measured[offset:]] - clock[shocked[:-offset]])[same]
                cells = subjects[offset:][same] * (_HORIZON + 1) + np.minimum(steps, _HORIZON)
                pairs += np.bincount(cells, minlength=pairs.size).reshape(pairs.shape)
            n_pairs = np.maximum(sizes * (sizes - 1), 1)[:, None]
            self._exposures[rows, source] = pairs[:, :_HORIZON] / n_pairs
        return self._exposures[rows, source]

    def feedback_slopes(self, rows: RowSet) -> np.ndarray:
        """(rows, children): the derivative of its past's feedback in its self coefficient."""
        centred, subjects = self.centred(rows), self.design.block(rows).subjects
        of_shocks, of_past = self._slope_weights(rows)
        shocks, past = centred.shocks.T, centred.columns.T[self._own]
        return (of_shocks.T.take(subjects, 1) * shocks - of_past.T.take(subjects, 1) * past).T

    def _slope_weights(self, rows: RowSet) -> tuple[np.ndarray, np.ndarray]:
        """(subjects, children): the factors of the shock and of the past in that derivative."""
        (source,) = (s for s in self.candidates.sources if s.layer == self.candidates.layer)
        exposures, horizons = self.exposures(rows, source), np.arange(_HORIZON)[:, None]
        powers = self.coefficients[:, self._own].diagonal() ** horizons
        return exposures[:, 1:] @ (horizons[1:] * powers[:-1]), exposures @ powers

    @property
    def _own(self) -> slice:
        """The columns of the children's own pasts."""
        assert self.candidates.own is not None
        return slice(self.candidates.own[0], self.candidates.own[-1] + 1)

    def own_errors(self) -> np.ndarray:
        """(rows, children): each row's share, to first order, of the self coefficient's error."""
        own, centred = self._own, self.centred(frozenset())
        moments = (centred.columns[:, own] + centred.feedback[:, own]) * centred.shocks
        direct, slope = self._own_slopes()
        # Near a unit root the slope vanishes, and the first order no longer describes the error.
        return (moments - moments.mean(axis=0)) / np.maximum(slope, 0.1 * np.abs(direct) + 1e-9)

    def _own_slopes(self) -> tuple[np.ndarray, np.ndarray]:
        """How fast each self coefficient's moment falls: with its instrument fixed, and in all."""
        centred, block = self.centred(frozenset()), self.design.block(frozenset())
        past, shocks = centred.columns[:, self._own].T, centred.shocks.T
        direct = np.einsum("tr,tr->t", past + centred.feedback.T[self._own], past)
        present, starts = np.unique(block.subjects, return_index=True)
        of_shocks, of_past = (
            np.einsum(
                "st,ts->t", weights[present], np.add.reduceat(values * shocks, starts, axis=1)
            )
            for weights, values in zip(
                self._slope_weights(frozenset()), (shocks, past), strict=True
            )
        )
        return direct, direct - of_shocks + of_past

    def solve(self) -> float:
        """One step towards the coefficients. Returns their largest change."""
        batches = defaultdict(list)
        for child, parents in enumerate(self.families):
            columns = self.design.columns_of(parents)
            batches[self.design.row_set(parents), len(columns)].append([child, *columns])
        solved = np.zeros_like(self.coefficients)
        for (rows, k), batch in batches.items():
            table = np.array(batch)
            children, at = table[:, 0], table[:, 1:]
            gram, cross, squares = self._products(rows, children, at)
            gram += np.eye(k)
            bias = np.zeros_like(cross)
            if self._responses:
                centred = self.centred(rows)
                bias = centred.feedback.T[at] @ centred.shocks.T[children, :, None]
            plain, shift = np.linalg.solve(gram, cross), _steadied_inverse(gram) @ bias
            # In a stable series the correction never doubles the residual. In one that drifts, it
            # would otherwise grow without end.
            explained = (plain * (cross + plain)).sum(axis=(1, 2))
            residual = np.maximum(squares - explained, 0) + 1e-12
            excess = np.maximum((shift * bias).sum(axis=(1, 2)) / residual, 1)
            solved[children[:, None], at] = (
                plain[:, :, 0] + shift[:, :, 0] / np.sqrt(excess)[:, None]
            )
        if (own := self.candidates.own) is not None:
            cells = np.arange(len(own)), own
            # Where the moment has no root, the estimate is its closest approach to zero.
            has_turned = self._own_slopes()[1] <= 0 if self._responses else False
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

    def respond(self, responses: Responses) -> None:
        layer_of = self.panel.layer_of
        ours = responses[layer_of[responses.shocked] == self.candidates.layer]
        self._responses = {
            source: ours[layer_of[ours.features] == source.layer]
            for source in self.candidates.sources
            if source.layer is not None
        }
        self.centred.cache_clear()


def estimate(layers: list[Equations], families: list[list[Parents]]) -> None:
    """Fits the transitions of all layers together, since a shock travels between them."""
    for equations, parents in zip(layers, families, strict=True):
        equations.families = parents
    for _ in range(_MOST_ITERATIONS):
        change = max([equations.solve() for equations in layers])
        if not layers[0].design.within:
            return
        responses = _impulse_responses(layers)
        for equations in layers:
            equations.respond(responses)
        if change < _NEGLIGIBLE / 5:
            return


def _steadied_inverse(grams: np.ndarray) -> np.ndarray:
    """As if no parents were nearly collinear: their contrast would magnify a correction's noise."""
    sizes = np.sqrt(np.einsum("bkk->bk", grams))
    scale = sizes[:, :, None] * sizes[:, None, :]
    values, vectors = np.linalg.eigh(grams / scale)
    inverse = vectors / np.maximum(values, _LEAST_EIGENVALUE)[:, None] @ vectors.transpose(0, 2, 1)
    return inverse / scale


def _impulse_responses(layers: list[Equations]) -> Responses:
    p = layers[0].panel.values.shape[1]
    effects = np.zeros((p, 2 * p))
    for equations in layers:
        ids = equations.design.ids[equations.design.ids < 2 * p]
        effects[np.ix_(equations.features, ids)] = equations.coefficients[:, : len(ids)]
    same_slice, lagged = sparse.csr_matrix(effects[:, :p]), sparse.csr_matrix(effects[:, p:])
    response = identity = sparse.identity(p, format="csr")
    for _ in layers[1:]:  # no path within a slice is longer
        response = identity + same_slice @ response
    step, responses = response @ lagged, [response]
    while len(responses) < _HORIZON and response.nnz:
        response = step @ response
        response.data = np.where(abs(response.data) < _NEGLIGIBLE, 0, response.data.clip(-1, 1))
        response.eliminate_zeros()
        responses.append(response)
    cells = [np.repeat(np.arange(p), np.diff(r.indptr)) * p + r.indices for r in responses]
    pairs, at = np.unique(np.concatenate(cells), return_inverse=True)
    sizes = np.zeros((len(pairs), _HORIZON))
    horizons = np.repeat(np.arange(len(cells)), [len(found) for found in cells])
    sizes[at, horizons] = np.concatenate([response.data for response in responses])
    return Responses(*np.divmod(pairs, p), sizes)
