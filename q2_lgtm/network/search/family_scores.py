"""Scores of families (a child and its parents), for many children and candidates at once."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from q2_lgtm.network.gaussian_score import GaussianScore
from q2_lgtm.network.preparation.variables import codes_of
from q2_lgtm.network.regression.caching import CACHED_CELLS, cached_method
from q2_lgtm.network.regression.cross_products import weighted_products
from q2_lgtm.network.regression.design import ALL_ROWS, Block, Design, Parents, RowSet
from q2_lgtm.study.grouping import summing

NO_PARENT = -1  # an empty place for a parent
_CELLS_AT_ONCE = 50_000  # of families x candidates, so that the work stays in the cache
_FEWEST_ROWS = 5  # a default family has this many parameters: 3 slopes, an intercept, a variance


@dataclass(frozen=True, eq=False)
class _Moments:
    """The sufficient statistics of a regression. The intercept is the last column."""

    n: np.ndarray  # (resamples,)
    gram: np.ndarray  # (resamples, columns, columns)
    cross: np.ndarray  # (resamples x children, columns)
    squares: np.ndarray  # (resamples x children,)


# From a row set and the subjects' weights, what to add to the cross-products and to the squares.
Correction = Callable[[RowSet, np.ndarray], tuple[np.ndarray, np.ndarray]]


def as_table(families: Sequence[Parents]) -> np.ndarray:
    """(families, places) parents, padded with `NO_PARENT`."""
    places = list(zip_longest(*families, fillvalue=NO_PARENT))
    return np.array(places, dtype=np.intp).reshape(len(places), len(families)).T


def resamples_at_once(design: Design) -> int:
    """As many as leave room for the moments of every pair of patterns."""
    n_patterns = design.patterns.max(initial=0) + 1
    n_row_sets = max(n_patterns * (n_patterns + 1) // 2, 2)
    return max(int(CACHED_CELLS // (n_row_sets * _n_cells(design))), 1)


def _n_cells(design: Design) -> int:
    """Of one resample's moments, under the widest split."""
    width, n_parts = design.columns.shape[1] + 1, design.widths[design.splitting].max(initial=0) + 1
    return int(n_parts) * width * (width + design.children.shape[1])


class FamilyScorer:
    """Parents that exist on different rows are compared only on identical rows.

    A family's score adds its parents a pattern at a time, the most complete first, and counts each
    step's gain on the rows where that step's parents exist. With no missing rows it is the plain
    score.

    Methods take children and a table of their parents.
    `weights` are (resamples, subjects): how often each was drawn. Children are then numbered
    through the first resample's, the second's and so on.
    """

    def __init__(
        self,
        design: Design,
        score: GaussianScore,
        weights: np.ndarray | None = None,
        correction: Correction | None = None,
    ) -> None:
        self.design, self.score, self._correction = design, score, correction
        self._is_resampled = weights is not None
        self._weights = np.ones((1, design.subjects.max() + 1)) if weights is None else weights
        self._all_moments = cached_method(self._moments, len(self._weights) * _n_cells(design))
        one_slope = (design.widths == 1) & ~design.splitting
        self._is_one_slope = one_slope
        # Families whose parents are of the same kinds are scored as one batch.
        kinds = np.where(one_slope, -1 - design.patterns, np.arange(len(one_slope)))
        self._kinds = np.r_[kinds, len(one_slope)]  # the last is that of an empty place

    def scores(self, children: np.ndarray, families: np.ndarray) -> np.ndarray:
        """(families,) the `GaussianScore` of each child with its row of parents."""
        scores = np.empty(len(children))
        for at, parents in self._batches(families, 1):
            scores[at] = self._stepwise(children[at], parents, None)[:, 0]
        return scores

    def extended(
        self, children: np.ndarray, families: np.ndarray, wanted: np.ndarray | bool = True
    ) -> np.ndarray:
        """(families, candidates): each family's score with one more parent, of those `wanted`."""
        patterns = self.design.patterns
        scores = np.full((len(children), len(patterns)), -np.inf)
        one_slope = self._is_one_slope & wanted
        alike = [
            np.flatnonzero(one_slope & (patterns == each))
            for each in np.unique(patterns[one_slope])
        ]
        for at, parents in self._batches(families, max(map(len, alike), default=1)):
            for added in alike:
                scores[at[:, None], added] = self._stepwise(children[at], parents, added)
            for other in np.flatnonzero(~self._is_one_slope & wanted):
                if other not in parents[0]:
                    grown = np.column_stack([parents, np.full(len(parents), other)])
                    scores[at, other] = self._stepwise(children[at], grown, None)[:, 0]
            scores[at[:, None], parents] = -np.inf
        return scores

    def log_bayes_factors(self, children: np.ndarray, families: np.ndarray) -> np.ndarray:
        """(families, places): the score with that parent minus without, on the family's rows."""
        found = np.zeros(families.shape)
        for at, parents in self._batches(families, 1):
            rows = self.design.row_set(tuple(parents[0]))
            whole = self._on_rows(rows, children[at], parents, None)
            for place, dropped in enumerate(parents.T):
                gains = whole - self._on_rows(
                    rows, children[at], np.delete(parents, place, 1), None
                )
                found[at] = np.where(families[at] == dropped[:, None], gains, found[at])
        return found

    def _batches(self, families: np.ndarray, n_added: int) -> Iterator[tuple[np.ndarray, ...]]:
        """The positions of alike families, and their parents in the order of their kinds."""
        order = np.lexsort((families, self._kinds[families]))
        families = np.take_along_axis(families, order, axis=1)
        kinds, most = self._kinds[families], max(_CELLS_AT_ONCE // n_added, 1)
        positions = np.lexsort((np.arange(len(kinds)), *kinds.T))
        changes = np.flatnonzero(np.diff(kinds[positions], axis=0).any(axis=1))
        for alike in np.split(positions, changes + 1):
            for first in range(0, len(alike), most):
                at = alike[first : first + most]
                yield at, families[at, : (families[at[0]] != NO_PARENT).sum()]

    def _stepwise(
        self, children: np.ndarray, parents: np.ndarray, added: np.ndarray | None
    ) -> np.ndarray:
        """The score that adds parents a missingness pattern at a time, shaped as by `_on_rows`.
        The candidates `added` have one column each, and share a pattern."""
        patterns = self.design.patterns[parents[0]]
        joining = [] if added is None else [int(self.design.patterns[added[0]])]
        steps = sorted({*patterns.tolist(), *joining})

        def through(last: int, rows: RowSet) -> np.ndarray:
            candidates = added if joining and joining[0] <= last else None
            return self._on_rows(rows, children, parents[:, patterns <= last], candidates)

        is_complete = bool(steps) and not self.design.rows_with(steps[:1])
        total = through(steps[0] if is_complete else -1, ALL_ROWS)
        for position, step in enumerate(steps[is_complete:], is_complete + 1):
            rows = self.design.rows_with(steps[:position])
            with np.errstate(invalid="ignore"):
                total = total + through(step, rows) - through(step - 1, rows)
            total[~np.isfinite(total)] = -np.inf
        return total

    def _on_rows(
        self, rows: RowSet, children: np.ndarray, parents: np.ndarray, added: np.ndarray | None
    ) -> np.ndarray:
        """Scores on one row set, from the Cholesky factor of each family's Gram matrix. They are
        (children, added), with each of `added` as one more parent, or else (children, 1)."""
        design, score = self.design, self.score
        is_split = design.splitting[parents[0]]
        splits = tuple(sorted(parents[0, is_split].tolist()))
        spans = [
            design.starts[slot, None] + np.arange(design.widths[slot[0]])
            for slot in parents.T[~is_split]
        ]
        columns = np.hstack([*spans, np.full((len(children), 1), -1)])  # (children, k)
        if splits and added is None:  # most splits are tried once, so take only what they need
            used, positions = np.unique(columns, return_inverse=True)
            parts = self._moments(rows, splits, tuple(used[1:]))
            columns = positions.reshape(columns.shape) - 1
        else:
            parts = self._all_moments(rows, splits)
        resamples, k = children // design.children.shape[1], columns.shape[1] + (added is not None)
        n = np.sum([part.n for part in parts], axis=0)[resamples, None]
        total = np.zeros((len(children), 1 if added is None else len(added)))
        for part in parts:
            gram = part.gram[resamples[:, None, None], columns[:, :, None], columns[:, None, :]]
            root = np.linalg.cholesky(gram + score.ridge * np.eye(columns.shape[1]))
            whiten = np.linalg.inv(root)
            fit = whiten @ part.cross[children[:, None], columns][:, :, None]  # (children, k, 1)
            residual = part.squares[children, None] - np.square(fit).sum(axis=1)
            log_det = 2 * np.log(np.einsum("bkk->bk", root)).sum(axis=1, keepdims=True)
            if added is not None:  # one more row of the Cholesky factor, for every candidate
                new = design.starts[added]
                shared = whiten @ part.gram[resamples[:, None], columns].take(new, axis=2)
                pivots = part.gram[:, new, new][resamples]
                pivots = pivots - np.einsum("bka,bka->ba", shared, shared)
                pivots = np.maximum(pivots, 0) + score.ridge
                cross = part.cross[children].take(new, axis=1)
                cross = cross - (fit.transpose(0, 2, 1) @ shared)[:, 0]
                residual, log_det = residual - cross**2 / pivots, log_det + np.log(pivots)
            total += score(part.n[resamples, None], k, residual, log_det, len(parts))
        return total - np.where(n < _FEWEST_ROWS, np.inf, score.penalty(n, len(parts) * (k + 1)))

    def _moments(
        self, rows: RowSet, splits: Parents, used: tuple[int, ...] | None = None
    ) -> list[_Moments]:
        """One for each configuration of the splits."""
        block, weights = self.design.block(rows), self._weights
        if splits or self._is_resampled:
            columns = block.columns if used is None else block.columns[:, list(used)]
            codes, count = configurations(self.design, block.columns, splits)
            each = [codes == code if splits else slice(None) for code in range(count)]
            parts = [_resampled_moments(block, columns, kept, weights) for kept in each]
        else:
            whole, n = block.products, block.degrees_of_freedom.sum(keepdims=True)
            parts = [_Moments(n, whole.gram[None], whole.cross.copy(), whole.squares.copy())]
        if self._correction:  # within subjects, where nothing splits
            to_cross, to_squares = self._correction(rows, weights)
            parts[0].cross[:, :-1] += to_cross.reshape(len(parts[0].cross), -1)
            parts[0].squares[:] += to_squares.ravel()
        return parts


def _resampled_moments(
    block: Block, columns: np.ndarray, kept: np.ndarray | slice, weights: np.ndarray
) -> _Moments:
    x, y, subjects = columns[kept], block.children[kept], block.subjects[kept]
    x = np.vstack([x.T, np.ones(len(x))]).T
    gram, cross = (weighted_products(left, x, subjects, weights) for left in (x, y))
    totals = weights @ (
        summing(subjects, weights.shape[1])
        @ np.column_stack([block.degrees_of_freedom[kept], y**2])
    )
    return _Moments(totals[:, 0], gram, cross.reshape(-1, x.shape[1]), totals[:, 1:].flatten())


def configurations(design: Design, columns: np.ndarray, splits: Parents) -> tuple[np.ndarray, int]:
    """Each row's configuration of these discrete parents, and how many there can be."""
    codes, count = np.zeros(len(columns), dtype=np.intp), 1
    for split in splits:
        n_levels = design.widths[split] + 1
        codes = codes * n_levels + codes_of(columns[:, design.columns_of([split])])
        count *= n_levels
    return codes, count
