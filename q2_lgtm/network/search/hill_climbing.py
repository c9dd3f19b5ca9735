"""Greedy hill climbing, which adds, removes, replaces and reverses edges (after Heckerman,
Geiger and Chickering 1995)."""

import numpy as np

from q2_lgtm.network.search.family_scores import NO_PARENT
from q2_lgtm.network.search.graph import LEAST_GAIN, Graph
from q2_lgtm.study.grouping import places_within

# Contemporaneous edges can block one another, so a sweep takes only the moves that gain at least
# this share of its best. At 1 it would be the textbook's one move a sweep, and far slower.
_SWEEP = 0.5


def hill_climb(graph: Graph) -> None:
    """Changes the graph until no single move raises its score.

    Each sweep makes every child's best move, the largest gains first, and then rescores only the
    families that changed.
    """
    moves, n = _Moves(graph), graph.n
    changed = set(range(len(graph.chosen)))
    while changed:
        moves.update(np.array(sorted(changed)))
        best, largest, reversals = _best_moves(moves)
        least = (
            largest.reshape(-1, n).max(axis=1).repeat(n) * _SWEEP
            if graph.problem.contemporaneous
            else 0
        )
        movers = np.flatnonzero(largest >= np.maximum(least, LEAST_GAIN))
        changed = set()
        for child in movers[np.argsort(-largest[movers], kind="stable")].tolist():
            parent, is_reversal = int(best[child]), reversals[child]
            other = (
                child - child % n + parent
            )  # the parent as a child, if edges are contemporaneous
            if child in changed or (is_reversal and other in changed):
                continue
            if moves.is_parent[child, parent]:
                graph.move(child, parent, NO_PARENT)
            elif graph.would_cycle(parent, child, is_reversal):
                continue
            else:
                graph.move(child, int(moves.lost[child, parent]), parent)
                if is_reversal:
                    graph.move(other, child % n, NO_PARENT)
                    changed.add(other)
            changed.add(child)


class _Moves:
    """Each child's best way to take each candidate: as one more parent, or in another's place."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        shape = len(graph.chosen), len(graph.problem.costs)
        self.gains = np.full(shape, -np.inf)  # a parent's own cell: its loss
        self.lost = np.full(self.gains.shape, NO_PARENT, dtype=np.int32)
        self.is_parent = np.zeros(self.gains.shape, dtype=bool)

    def update(self, children: np.ndarray) -> None:
        """A child may give up any of its parents or, if it has room, none."""
        options = np.column_stack([self.graph.chosen[children], np.full(len(children), NO_PARENT)])
        is_open = options != NO_PARENT
        is_open[:, -1] = self.graph.has_room(children)
        if not is_open.any():
            return
        owners, lost = children[is_open.nonzero()[0]], options[is_open]
        losses, swaps = self.graph.gains(owners, lost)
        places = places_within(owners)
        for place in range(places.max() + 1):
            at = places == place
            rows, found, instead = owners[at], swaps[at], lost[at]
            if place:
                so_far = self.gains[rows]
                self.lost[rows] = np.where(found > so_far, instead[:, None], self.lost[rows])
                self.gains[rows] = np.maximum(found, so_far, out=found)
            else:
                self.gains[rows], self.lost[rows] = found, instead[:, None]
                self.is_parent[rows] = False
        cells = owners[lost != NO_PARENT], lost[lost != NO_PARENT]
        self.gains[cells], self.is_parent[cells] = losses[lost != NO_PARENT], True


def _best_moves(moves: _Moves) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each child: the candidate, its gain, and whether taking it reverses an edge."""
    gains, reversals = moves.gains.copy(), np.zeros(moves.gains.shape, dtype=bool)
    if moves.graph.problem.contemporaneous:
        n = moves.graph.n
        below, edges = moves.graph.descendants(), moves.is_parent[:, :n]
        gains[:, :n][below] = -np.inf
        heads, parents = np.nonzero(edges)
        tails = heads - heads % n + parents
        # An edge can be reversed unless a longer path joins its ends.
        is_alone = (edges[heads] & below[tails]).sum(axis=1) == 1
        heads, tails = heads[is_alone], tails[is_alone]
        gains[tails, heads % n] = moves.gains[tails, heads % n] + moves.gains[heads, tails % n]
        reversals[tails, heads % n] = True
    # Rounding settles ties, as between an edge's two directions, the same way everywhere.
    best = gains.round(8, out=gains).argmax(axis=1)
    cells = np.arange(len(best)), best
    return best, gains[cells], reversals[cells]
