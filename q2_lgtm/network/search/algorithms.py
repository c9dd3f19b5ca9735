"""Searches for the parents of every child. Each scores all changed families in one batch.

The resamples of a bootstrap are searched side by side, as one graph with no edge between them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from q2_lgtm.network.regression.design import Parents
from q2_lgtm.network.search.family_scores import NOBODY, Scorer, as_table
from q2_lgtm.study.grouping import places_within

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
        # Graphs that differ only in directions can tie, and rounding must not choose.
        is_better = (annealed.scores() > graph.scores() + _LEAST_GAIN).repeat(graph.n)
        graph.chosen[is_better] = annealed.chosen[is_better]
    families = np.sort(graph.families(np.arange(len(problem.room)))).tolist()
    return [tuple(parents[parents.count(NOBODY) :]) for parents in families]


class _Graph:
    """A resample has `n` children. Peers are numbered within their resample, as candidates are."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.n = problem, len(problem.allowed)
        # (children, places), in the order of their choice and with the empty places last
        self.chosen = np.full((len(problem.room), max(problem.room.max(), 1)), NOBODY)
        self._fixed, self._costs = as_table(problem.fixed), np.r_[problem.costs, 0]
        self._barred = np.where(problem.allowed, -problem.costs, -np.inf)
        self._wanted = np.count_nonzero(problem.allowed, axis=0) > 0

    def families(self, children: np.ndarray) -> np.ndarray:
        return np.hstack([self._fixed[children], self.chosen[children]])

    def has_room(self, children: np.ndarray) -> np.ndarray:
        return (self.chosen[children] != NOBODY).sum(axis=1) < self.problem.room[children]

    def scores(self) -> np.ndarray:
        """Of each resample."""
        children = np.arange(len(self.chosen))
        scores = self.problem.scorer.scores(children, self.families(children))
        return (scores - self._costs[self.chosen].sum(axis=1)).reshape(-1, self.n).sum(axis=1)

    def gains(self, children: np.ndarray, lost: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each child and the parent that it loses, if any: the gain from that loss alone, and
        (moves, candidates) from taking each candidate in its place."""
        scorer, fewer = self.problem.scorer, self.families(children)
        fewer[fewer == lost[:, None]] = NOBODY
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
        """(children, peers): whether the column is the row or descends from it."""
        n, children = self.n, np.arange(len(self.chosen))
        parents = np.vstack([np.full(len(children), NOBODY), self.chosen.T])  # (places, children)
        is_peer = (parents != NOBODY) & (parents < n)
        parents = np.where(is_peer, parents + children // n * n, children)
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
        chosen = self.chosen[first : first + self.n]
        stack = [node for node in chosen[parent].tolist() if not (is_turn and node == peer)]
        seen = set(stack)
        while stack and peer not in seen:
            if NOBODY < (node := stack.pop()) < self.n:
                above = chosen[node].tolist()
                stack += [other for other in above if other not in seen]
                seen.update(above)
        return peer in seen

    def move(self, child: int, lost: int, gained: int) -> None:
        kept = [p for p in (*self.chosen[child].tolist(), gained) if p not in (lost, NOBODY)]
        self.chosen[child] = kept + [NOBODY] * (self.chosen.shape[1] - len(kept))


class _Moves:
    """Each child's best way to take each candidate: as one more parent, or in another's place."""

    def __init__(self, graph: _Graph) -> None:
        self.graph = graph
        shape = len(graph.chosen), len(graph.problem.costs)
        self.gains = np.full(shape, -np.inf)  # a parent's own cell: its loss
        self.lost = np.full(self.gains.shape, NOBODY, dtype=np.int32)
        self.is_parent = np.zeros(self.gains.shape, dtype=bool)

    def update(self, children: np.ndarray) -> None:
        """A child may give up any of its parents or, if it has room, none."""
        options = np.column_stack([self.graph.chosen[children], np.full(len(children), NOBODY)])
        is_open = options != NOBODY
        is_open[:, -1] = self.graph.has_room(children)
        if not is_open.any():
            return
        owners, lost = children[is_open.nonzero()[0]], options[is_open]
        losses, swaps = self.graph.gains(owners, lost)
        turns = places_within(owners)
        for turn in range(turns.max() + 1):
            rows, found, instead = owners[turns == turn], swaps[turns == turn], lost[turns == turn]
            if turn:
                so_far = self.gains[rows]
                self.lost[rows] = np.where(found > so_far, instead[:, None], self.lost[rows])
                self.gains[rows] = np.maximum(found, so_far, out=found)
            else:
                self.gains[rows], self.lost[rows] = found, instead[:, None]
                self.is_parent[rows] = False
        cells = owners[lost != NOBODY], lost[lost != NOBODY]
        self.gains[cells], self.is_parent[cells] = losses[lost != NOBODY], True


def _climb(graph: _Graph) -> None:
    """Adds, removes, replaces and reverses edges, largest gains first, until none gains."""
    moves, n = _Moves(graph), graph.n
    changed = set(range(len(graph.chosen)))
    while changed:
        moves.update(np.array(sorted(changed)))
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
                graph.move(child, parent, NOBODY)
            elif graph.would_cycle(parent, child, is_turn):
                continue
            else:
                graph.move(child, int(moves.lost[child, parent]), parent)
                if is_turn:
                    graph.move(other, child % n, NOBODY)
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
        _, gains = graph.gains(growing, np.full(len(growing), NOBODY))
        if graph.problem.peers:
            gains[:, : graph.n][np.arange(graph.n) >= growing[:, None] % graph.n] = -np.inf
        helps = gains.max(axis=1) > _LEAST_GAIN
        for child, parent in zip(growing[helps], gains[helps].argmax(axis=1), strict=True):
            graph.move(child, NOBODY, int(parent))
        growing = growing[helps & graph.has_room(growing)]


def _anneal(graph: _Graph, rngs: Sequence[np.random.Generator]) -> None:
    """In each sweep every child redraws one of its places for a parent, which may stay empty."""
    room = graph.problem.room
    children = np.flatnonzero(room > 0)
    resamples, firsts = np.unique(children // graph.n, return_index=True)
    positions = np.split(np.arange(len(children)), firsts[1:])
    shares = [(rngs[resample], at) for resample, at in zip(resamples, positions, strict=False)]
    for temperature in _TEMPERATURES if shares else ():
        slots = np.concatenate([rng.integers(room[children[at]]) for rng, at in shares])
        at_stake = graph.chosen[children, slots]
        losses, swaps = graph.gains(children, at_stake)
        if graph.problem.peers:
            swaps[:, : graph.n][graph.descendants()[children]] = -np.inf
        options = np.column_stack([losses, swaps]) / temperature
        for rng, at in shares:
            drawn = (options[at] + rng.gumbel(size=options[at].shape)).argmax(axis=1) - 1
            for turn in rng.permutation(len(at)):
                child, lost, parent = children[at[turn]], at_stake[at[turn]], int(drawn[turn])
                if parent != lost and (parent < 0 or not graph.would_cycle(parent, child)):
                    graph.move(child, lost, parent)
