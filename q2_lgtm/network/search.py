"""Searches for the parents of every child. Each scores all changed families in one batch.

The resamples of a bootstrap are searched side by side, as one graph with no edge between them.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from q2_lgtm.network.design import Parents
from q2_lgtm.network.scores import Scorer

_LEAST_GAIN = 1e-7
_SWEEP = 0.5  # a sweep takes the moves that gain at least this share of its best
_TEMPERATURES = np.geomspace(5, 0.2, 30)


@dataclass(frozen=True, eq=False)
class Problem:
    """`fixed` and `room` run through the children of every resample."""

    scorer: Scorer
    allowed: np.ndarray  # (children, candidates)
    fixed: list[Parents]  # the parents that each child must have
    room: np.ndarray  # (children,) how many more it may have
    costs: np.ndarray  # (candidates,) log prior odds against an edge
    # Whether the first candidates are the children themselves, whose edges must form no cycle.
    peers: bool = False


def search(problem: Problem, method: str, rngs: Sequence[np.random.Generator]) -> list[Parents]:
    """Each child's parents, the fixed ones too. The phenotype-centred search climbs as well: what
    sets it apart is which children are allowed parents. Each resample has its own generator."""
    graph = _Graph(problem)
    if method == "k2":
        _k2(graph)
    else:
        _climb(graph)
    if method == "annealing":
        annealed = _Graph(problem)
        _anneal(annealed, rngs)
        _climb(annealed)
        for child in np.flatnonzero((annealed.scores() > graph.scores()).repeat(graph.n)):
            graph.chosen[child] = annealed.chosen[child]
    return [graph.family(child) for child in range(len(problem.room))]


class _Graph:
    """A resample has `n` children. Peers are numbered within their resample, as candidates are."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.n = problem, len(problem.allowed)
        self.chosen: list[list[int]] = [[] for _ in problem.room]
        self._barred = np.where(problem.allowed, -problem.costs, -np.inf)

    def family(self, child: int, without: int = -1) -> Parents:
        chosen = [parent for parent in self.chosen[child] if parent != without]
        return tuple(sorted([*self.problem.fixed[child], *chosen]))

    def scores(self) -> np.ndarray:
        """Of each resample."""
        requests = [(child, self.family(child)) for child in range(len(self.chosen))]
        costs = [self.problem.costs[parents].sum() for parents in self.chosen]
        return (self.problem.scorer.scores(requests) - costs).reshape(-1, self.n).sum(axis=1)

    def gains(self, moves: list[tuple[int, int]]) -> tuple[np.ndarray, np.ndarray]:
        """For each child and the parent that it loses (or -1): the gain from that loss alone, and
        (moves, candidates) from taking each candidate in its place."""
        scorer, (children, lost) = self.problem.scorer, np.array(moves).T
        requests = [(child, self.family(child, parent)) for child, parent in moves]
        distinct, positions = np.unique(children, return_inverse=True)
        scores = scorer.scores(
            requests + [(child, self.family(child)) for child in distinct.tolist()]
        )
        now = scores[len(moves) + positions] - np.where(lost >= 0, self.problem.costs[lost], 0)
        # A family that a resample leaves with no rows has no score, and takes no moves.
        now[~np.isfinite(now)] = np.inf
        swaps = scorer.extended(requests) + self._barred[children % self.n] - now[:, None]
        return scores[: len(moves)] - now, swaps

    def descendants(self) -> np.ndarray:
        """(children, peers): whether the column is the row or descends from it."""
        n, children = self.n, np.arange(len(self.chosen))
        parents = np.array([[n] * len(children), *zip_longest(*self.chosen, fillvalue=n)])
        parents = np.where(parents < n, parents + children // n * n, children)  # (slots, children)
        ancestors = np.packbits(np.eye(n, dtype=bool), axis=1)[children % n]
        while ((grown := np.bitwise_or.reduce(ancestors[parents])) != ancestors).any():
            ancestors = grown
        above = np.unpackbits(ancestors, axis=1, count=n).view(bool)
        return above.reshape(-1, n, n).swapaxes(1, 2).reshape(-1, n)

    def would_cycle(self, parent: int, child: int, is_turn: bool = False) -> bool:
        """Whether the child is an ancestor of the parent, other than by an edge that is turned."""
        if not self.problem.peers or parent >= self.n:
            return False
        first, peer = child - child % self.n, child % self.n
        stack = [node for node in self.chosen[first + parent] if not (is_turn and node == peer)]
        seen = set(stack)
        while stack and peer not in seen:
            node = stack.pop()
            if node < self.n:
                stack += [above for above in self.chosen[first + node] if above not in seen]
                seen.update(self.chosen[first + node])
        return peer in seen

    def move(self, child: int, lost: int, gained: int) -> None:
        self.chosen[child] = [p for p in (*self.chosen[child], gained) if p not in (lost, -1)]


class _Moves:
    """Each child's best way to take each candidate: as one more parent, or in another's place."""

    def __init__(self, graph: _Graph) -> None:
        self.graph = graph
        shape = len(graph.chosen), len(graph.problem.costs)
        self.gains = np.full(shape, -np.inf)  # a parent's own cell: its loss
        self.lost = np.full(self.gains.shape, -1)
        self.is_parent = np.zeros(self.gains.shape, dtype=bool)

    def update(self, children: Iterable[int]) -> None:
        graph, room = self.graph, self.graph.problem.room
        moves = [
            (child, parent)
            for child in children
            for parent in graph.chosen[child] + [-1] * int(len(graph.chosen[child]) < room[child])
        ]
        if not moves:
            return
        losses, swaps = graph.gains(moves)
        owners, lost = np.array(moves).T
        self.gains[owners], self.is_parent[owners] = -np.inf, False
        slots = np.arange(len(owners)) - np.searchsorted(owners, owners)
        for slot in range(slots.max() + 1):
            rows, found = owners[slots == slot], swaps[slots == slot]
            is_better = found > self.gains[rows]
            self.lost[rows] = np.where(is_better, lost[slots == slot, None], self.lost[rows])
            self.gains[rows] = np.maximum(found, self.gains[rows])
        cells = owners[lost >= 0], lost[lost >= 0]
        self.gains[cells], self.is_parent[cells] = losses[lost >= 0], True


def _climb(graph: _Graph) -> None:
    """Adds, removes, replaces and reverses edges, largest gains first, until none gains."""
    moves, n = _Moves(graph), graph.n
    changed = set(range(len(graph.chosen)))
    while changed:
        moves.update(sorted(changed))
        best, largest, turns = _best_moves(moves)
        least = largest.reshape(-1, n).max(axis=1).repeat(n) * _SWEEP if graph.problem.peers else 0
        movers = np.flatnonzero(largest >= np.maximum(least, _LEAST_GAIN))
        changed = set()
        for child in movers[np.argsort(-largest[movers], kind="stable")].tolist():
            parent, is_turn = int(best[child]), turns[child]
            other = child - child % n + parent  # the parent as a child, if it is a peer
            if child in changed or (is_turn and other in changed):
                continue
            if moves.is_parent[child, parent]:
                graph.move(child, parent, -1)
            elif graph.would_cycle(parent, child, is_turn):
                continue
            else:
                graph.move(child, int(moves.lost[child, parent]), parent)
                if is_turn:
                    graph.move(other, child % n, -1)
                    changed.add(other)
            changed.add(child)


def _best_moves(moves: _Moves) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each child: the candidate, its gain, and whether taking it reverses an edge."""
    gains, turns = moves.gains.copy(), np.zeros(moves.gains.shape, dtype=bool)
    if moves.graph.problem.peers:
        n = moves.graph.n
        below, edges = moves.graph.descendants(), moves.is_parent[:, :n]
        gains[:, :n][below] = -np.inf
        heads, parents = np.nonzero(edges)
        tails = heads - heads % n + parents
        # An edge can be reversed unless a longer path joins its ends.
        is_alone = (edges[heads] & below[tails]).sum(axis=1) == 1
        heads, tails = heads[is_alone], tails[is_alone]
        gains[tails, heads % n] = moves.gains[tails, heads % n] + moves.gains[heads, tails % n]
        turns[tails, heads % n] = True
    # Rounding settles ties, as between an edge's two directions, the same way everywhere.
    best = gains.round(8, out=gains).argmax(axis=1)
    cells = np.arange(len(best)), best
    return best, gains[cells], turns[cells]


def _k2(graph: _Graph) -> None:
    """Each child adds its best parent until none helps. A peer must come earlier in the layer."""
    growing = np.flatnonzero(graph.problem.room > 0)
    while len(growing):
        _, gains = graph.gains([(child, -1) for child in growing.tolist()])
        if graph.problem.peers:
            gains[:, : graph.n][np.arange(graph.n) >= growing[:, None] % graph.n] = -np.inf
        helps = gains.max(axis=1) > _LEAST_GAIN
        for child, parent in zip(growing[helps], gains[helps].argmax(axis=1), strict=True):
            graph.move(child, -1, int(parent))
        has_room = [len(graph.chosen[child]) < graph.problem.room[child] for child in growing]
        growing = growing[helps & has_room]


def _anneal(graph: _Graph, rngs: Sequence[np.random.Generator]) -> None:
    """In each sweep every child redraws one of its places for a parent, which may stay empty."""
    room = graph.problem.room
    children = np.flatnonzero(room > 0)
    resamples, firsts = np.unique(children // graph.n, return_index=True)
    positions = np.split(np.arange(len(children)), firsts[1:])
    shares = [(rngs[resample], at) for resample, at in zip(resamples, positions, strict=False)]
    for temperature in _TEMPERATURES if shares else ():
        slots = np.concatenate([rng.integers(room[children[at]]) for rng, at in shares])
        moves = [
            (child, graph.chosen[child][slot] if slot < len(graph.chosen[child]) else -1)
            for child, slot in zip(children.tolist(), slots, strict=True)
        ]
        losses, swaps = graph.gains(moves)
        if graph.problem.peers:
            swaps[:, : graph.n][graph.descendants()[children]] = -np.inf
        options = np.column_stack([losses, swaps]) / temperature
        for rng, at in shares:
            drawn = (options[at] + rng.gumbel(size=options[at].shape)).argmax(axis=1) - 1
            for turn in rng.permutation(len(at)):
                (child, lost), parent = moves[at[turn]], int(drawn[turn])
                if parent != lost and (parent < 0 or not graph.would_cycle(parent, child)):
                    graph.move(child, lost, parent)
