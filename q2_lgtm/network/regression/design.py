"""A regression problem: some children, their candidate parents, and the rows where each exists."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.linalg import orth

from q2_lgtm.network.regression.caching import cached_method
from q2_lgtm.study.grouping import centred

Parents = tuple[int, ...]  # positions among a design's candidates, ascending
# Candidates that exist on the same rows share a missingness pattern. A row set is the rows at which
# all of some patterns exist.
RowSet = frozenset[int]
ALL_ROWS: RowSet = frozenset()
# Of the largest singular value. Centring leaves a basis of time collinear, but for rounding.
RANK_TOLERANCE = 1e-8
_ROWS_AT_ONCE = 2000


@dataclass(frozen=True, eq=False)
class Products:
    """XᵀX, YᵀX and each child's yᵀy. The intercept is the last column of X."""

    gram: np.ndarray  # (columns, columns)
    cross: np.ndarray  # (children, columns)
    squares: np.ndarray  # (children,)


@dataclass(frozen=True, eq=False)
class Block:
    """A design on one set of rows. Within subjects, every column is centred on these rows.

    Its arrays are in column order, since most uses take a few whole columns.
    """

    rows: np.ndarray
    subjects: np.ndarray
    children: np.ndarray  # (rows, children)
    columns: np.ndarray  # (rows, columns); 0 where a candidate doesn't exist
    degrees_of_freedom: np.ndarray  # (rows,) 1, less the row's share of its subject's mean
    nuisance: np.ndarray  # (rows, terms), orthonormal

    @cached_property
    def products(self) -> Products:
        y, x = self.children, self.columns
        sums = x.sum(axis=0, keepdims=True)
        return Products(
            np.block([[x.T @ x, sums.T], [sums, len(x)]]),
            np.column_stack([y.T @ x, y.sum(axis=0)]),
            np.einsum("rt,rt->t", y, y),
        )


@dataclass(frozen=True, eq=False)
class Design:
    """The children Y and the columns X of all their candidate parents."""

    children: np.ndarray  # (rows, children)
    columns: np.ndarray  # (rows, columns); NaN where a candidate doesn't exist
    visits: np.ndarray  # (rows,)
    subjects: np.ndarray  # (rows,) ascending
    nodes: np.ndarray  # (candidates,) the `Node` of each, ascending
    widths: np.ndarray  # (candidates,) a categorical one has a column for each level but the first
    discrete: np.ndarray  # (candidates,)
    # Whether subjects' means are removed. Then a discrete parent shifts its child's mean; if
    # not, each configuration of discrete parents has a regression of its own.
    within: bool
    nuisance: np.ndarray | None = None  # (rows, terms), removed along with subjects' means

    @cached_property
    def starts(self) -> np.ndarray:
        """Each candidate's first column."""
        return self.widths.cumsum() - self.widths

    @cached_property
    def _missingness(self) -> tuple[np.ndarray, np.ndarray]:
        """Each candidate's pattern, and (patterns, rows) whether its candidates exist."""
        exists = ~np.isnan(self.columns[:, self.starts].T)
        keys = [(-row.sum(), row.tobytes()) for row in exists]
        rank = {key: position for position, key in enumerate(sorted(set(keys)))}
        patterns = np.array([rank[key] for key in keys], dtype=np.intp)
        return patterns, exists[np.unique(patterns, return_index=True)[1]]

    @property
    def patterns(self) -> np.ndarray:
        """A number per candidate, shared by those that exist on the same rows. 0 has the most."""
        return self._missingness[0]

    @cached_property
    def splitting(self) -> np.ndarray:
        """(candidates,) whether it splits the rows into a regression for each of its levels."""
        return self.discrete & (not self.within)

    @cached_property
    def _spans(self) -> list[list[int]]:
        return [list(range(s, s + w)) for s, w in zip(self.starts, self.widths, strict=True)]

    def columns_of(self, parents: Parents | list[int] | np.ndarray) -> list[int]:
        return [column for parent in parents for column in self._spans[parent]]

    def row_set(self, parents: Parents) -> RowSet:
        """The rows at which all of these parents exist."""
        return self.rows_with(self.patterns[list(parents)].tolist())

    def rows_with(self, patterns: Iterable[int]) -> RowSet:
        return frozenset(patterns) - self._complete

    @cached_property
    def _complete(self) -> RowSet:
        """The pattern that exists on every row, if there is one."""
        return frozenset(np.flatnonzero(self._missingness[1].all(axis=1)).tolist())

    @property
    def n_cells(self) -> int:
        """Of a block. Covariates with blanks can make hundreds of blocks."""
        width = self.children.shape[1] + self.columns.shape[1]
        return width * (len(self.visits) + width)

    @cached_property
    def without_nuisance(self) -> "Design":
        return replace(self, nuisance=None)

    @cached_property
    def block(self) -> Callable[[RowSet], Block]:
        return cached_method(self._block, self.n_cells)

    def _block(self, row_set: RowSet) -> Block:
        if self.nuisance is not None:
            return _conditioned(self.without_nuisance.block(row_set), self.nuisance)
        rows = np.flatnonzero(self._missingness[1][list(row_set)].all(axis=0))
        subjects, degrees_of_freedom = self.subjects[rows], np.ones(len(rows))
        if self.within:
            degrees_of_freedom -= 1 / np.bincount(subjects)[subjects]

        def prepared(values: np.ndarray) -> np.ndarray:
            found = np.empty((len(rows), values.shape[1]), order="F")
            for at in _row_chunks(subjects):
                part = values[rows[at]]
                if self.within:
                    part = centred(part, subjects[at] - subjects[at.start])
                found[at] = np.where(np.isnan(part), 0, part)
            return found

        no_terms = np.empty((len(rows), 0))
        return Block(
            rows,
            subjects,
            prepared(self.children),
            prepared(self.columns),
            degrees_of_freedom,
            no_terms,
        )


def _conditioned(block: Block, nuisance: np.ndarray) -> Block:
    """Partials the nuisance terms out of children and columns (Frisch and Waugh 1933)."""
    if not len(block.rows):
        return block
    terms = orth(np.nan_to_num(centred(nuisance[block.rows], block.subjects)), RANK_TOLERANCE)
    children, columns = (orthogonal_to(terms, v.T).T for v in (block.children, block.columns))
    return replace(block, children=children, columns=columns, nuisance=terms)


def _row_chunks(subjects: np.ndarray) -> list[slice]:
    """Whole subjects, in runs short enough for the work on one to stay in the cache."""
    bounds = np.unique([*np.searchsorted(subjects, subjects[::_ROWS_AT_ONCE]), len(subjects)])
    return [slice(start, end) for start, end in pairwise(bounds)]


def orthogonal_to(basis: np.ndarray, series: np.ndarray) -> np.ndarray:
    """The residuals of (series, rows) values on the orthonormal (rows, terms) `basis`."""
    fitted = series @ basis @ basis.T
    return np.subtract(series, fitted, out=fitted)
