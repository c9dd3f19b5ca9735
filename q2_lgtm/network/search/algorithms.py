"""Runs the search that the settings name."""

from collections.abc import Sequence

import numpy as np

from q2_lgtm.network.regression.design import Parents
from q2_lgtm.network.search.annealing import anneal
from q2_lgtm.network.search.family_scores import NO_PARENT
from q2_lgtm.network.search.graph import LEAST_GAIN, Graph, SearchProblem
from q2_lgtm.network.search.hill_climbing import hill_climb
from q2_lgtm.network.search.k2 import k2


def search(
    problem: SearchProblem, method: str, rngs: Sequence[np.random.Generator]
) -> list[Parents]:
    """Each child's parents, the fixed ones too, as the search `method` finds them.

    The phenotype-centred search is hill climbing as well: it differs in which children have room
    for parents. Each resample has its own generator in `rngs`.
    """
    graph = Graph(problem)
    if method == "k2":
        k2(graph)
    else:
        hill_climb(graph)
    if method == "annealing":
        annealed = Graph(problem)
        anneal(annealed, rngs)
        hill_climb(annealed)
        # Graphs that differ only in directions can tie, and rounding must not choose.
        is_better = (annealed.scores() > graph.scores() + LEAST_GAIN).repeat(graph.n)
        graph.chosen[is_better] = annealed.chosen[is_better]
    families = np.sort(graph.families(np.arange(len(problem.room)))).tolist()
    return [tuple(parents[parents.count(NO_PARENT) :]) for parents in families]
