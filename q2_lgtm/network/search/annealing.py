"""Simulated annealing (Kirkpatrick, Gelatt and Vecchi 1983)."""

from collections.abc import Sequence

import numpy as np

from q2_lgtm.network.search.graph import Graph

# In units of the log score. At 5 an edge with a log Bayes factor of a few comes and goes freely,
# and at 0.2 the search is nearly greedy.
_TEMPERATURES = np.geomspace(5, 0.2, 30)


def anneal(graph: Graph, rngs: Sequence[np.random.Generator]) -> None:
    """Changes the graph by Gibbs sampling at a falling temperature. In each sweep every child
    redraws one of its places for a parent, which may stay empty."""
    room = graph.problem.room
    children = np.flatnonzero(room > 0)
    resamples, firsts = np.unique(children // graph.n, return_index=True)
    positions = np.split(np.arange(len(children)), firsts[1:])
    shares = [(rngs[resample], at) for resample, at in zip(resamples, positions, strict=False)]
    for temperature in _TEMPERATURES if shares else ():
        slots = np.concatenate([rng.integers(room[children[at]]) for rng, at in shares])
        at_stake = graph.chosen[children, slots]
        losses, swaps = graph.gains(children, at_stake)
        if graph.problem.contemporaneous:
            swaps[:, : graph.n][graph.descendants()[children]] = -np.inf
        options = np.column_stack([losses, swaps]) / temperature
        for rng, at in shares:
            # The largest after Gumbel noise is a draw in proportion to exp(option).
            drawn = (options[at] + rng.gumbel(size=options[at].shape)).argmax(axis=1) - 1
            for position in rng.permutation(len(at)):
                child, lost, parent = (
                    children[at[position]],
                    at_stake[at[position]],
                    int(drawn[position]),
                )
                if parent != lost and (parent < 0 or not graph.would_cycle(parent, child)):
                    graph.move(child, lost, parent)
