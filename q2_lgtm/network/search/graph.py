"""The graph that a search changes, and what each change would gain.

The resamples of a bootstrap are searched side by side, as one graph with no edge between them.
"""

from dataclasses import dataclass

import numpy as np

from q2_lgtm.network.regression.design import Parents
from q2_lgtm.network.search.family_scores import NO_PARENT, FamilyScorer, as_table

LEAST_GAIN = 1e-7  # a smaller one may be rounding error, on which a search could cycle


@dataclass(frozen=True, eq=False)
class SearchProblem:
    """`fixed` and `room` run through the children of every resample."""

    scorer: FamilyScorer
    allowed: np.ndarray  # (children, candidates)
    fixed: list[Parents]  # the parents that each child must have
    room: np.ndarray  # (children,) how many more it may have
    costs: np.ndarray  # (candidates,) log prior odds against an edge
    # Whether the first candidates are the children themselves, whose edges must form no cycle.
    contemporaneous: bool = False


class Graph:
    """A resample has `n` children. As parents, they are numbered within their resample."""

    def __init__(self, problem: SearchProblem) -> None:
        self.problem, self.n = problem, len(problem.allowed)
        # (children, places), in the order of their choice and with the empty places last
        self.chosen = np.full((len(problem.room), max(problem.room.max(), 1)), NO_PARENT)
        self._fixed, self._costs = as_table(problem.fixed), np.r_[problem.costs, 0]
        self._barred = np.where(problem.allowed, -problem.costs, -np.inf)
        self._wanted = np.count_nonzero(problem.allowed, axis=0) > 0

    def families(self, children: np.ndarray) -> np.ndarray:
        return np.hstack([self._fixed[children], self.chosen[children]])

    def has_room(self, children: np.ndarray) -> np.ndarray:
        return (self.chosen[children] != NO_PARENT).sum(axis=1) < self.problem.room[children]

    def scores(self) -> np.ndarray:
        """(resamples,) the network's score: that of its families, less the costs of its edges."""
        children = np.arange(len(self.chosen))
        scores = self.problem.scorer.scores(children, self.families(children))
        return (scores - self._costs[self.chosen].sum(axis=1)).reshape(-1, self.n).sum(axis=1)

    def gains(self, children: np.ndarray, lost: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each child and the parent that it loses, if any: the gain from that loss alone, and
        (moves, candidates) from taking each candidate in its place."""
        scorer, fewer = self.problem.scorer, self.families(children)
        fewer[fewer == lost[:, None]] = NO_PARENT
        distinct, positions = np.unique(children, return_inverse=True)
        scores = scorer.scores(np.r_[children, distinct], np.r_[fewer, self.families(distinct)])
        now = scores[len(children) + positions] - self._costs[lost]
        # A family that a resample leaves with no rows has no score, and takes no moves.
        now[~np.isfinite(now)] = np.inf
        swaps = scorer.extended(children, fewer, self._wanted)
        swaps += self._barred[children % self.n]
        swaps -= now[:, None]
        return scores[: len(children)] - now, swaps

    def descendants(self) -> np.ndarray:
        """(children, n): whether the column is the row or descends from it."""
        n, children = self.n, np.arange(len(self.chosen))
        parents = np.vstack(
            [np.full(len(children), NO_PARENT), self.chosen.T]
        )  # (places, children)
        is_in_layer = (parents != NO_PARENT) & (parents < n)
        parents = np.where(is_in_layer, parents + children // n * n, children)
        ancestors = np.packbits(np.eye(n, dtype=bool), axis=1)[children % n]
        while ((grown := np.bitwise_or.reduce(ancestors[parents])) != ancestors).any():
            ancestors = grown
        above = np.unpackbits(ancestors, axis=1, count=n).view(bool)
        return above.reshape(-1, n, n).swapaxes(1, 2).reshape(-1, n)

    def would_cycle(self, parent: int, child: int, is_reversal: bool = False) -> bool:
        """Whether the child is an ancestor of the parent, other than by an edge to be reversed."""
        if not self.problem.contemporaneous or parent >= self.n:
            return False
        first, target = child - child % self.n, child % self.n
        chosen = self.chosen[first : first + self.n]
        stack = [node for node in chosen[parent].tolist() if not (is_reversal and node == target)]
        seen = set(stack)
        while stack and target not in seen:
            if NO_PARENT < (node := stack.pop()) < self.n:
                above = chosen[node].tolist()
                stack += [other for other in above if other not in seen]
                seen.update(above)
        return target in seen

    def move(self, child: int, lost: int, gained: int) -> None:
        """Replaces the child's parent `lost` by `gained`. Either may be `NO_PARENT`."""
        kept = [p for p in (*self.chosen[child].tolist(), gained) if p not in (lost, NO_PARENT)]
        self.chosen[child] = kept + [NO_PARENT] * (self.chosen.shape[1] - len(kept))
