"""The K2 search (Cooper and Herskovits 1992)."""

import numpy as np

from q2_lgtm.network.search.family_scores import NO_PARENT
from q2_lgtm.network.search.graph import LEAST_GAIN, Graph


def k2(graph: Graph) -> None:
    """Grows the graph: each child adds its best parent until none raises its score. To rule out
    cycles, a contemporaneous parent must come earlier in the layer."""
    growing = np.flatnonzero(graph.problem.room > 0)
    while len(growing):
        _, gains = graph.gains(growing, np.full(len(growing), NO_PARENT))
        if graph.problem.contemporaneous:
            gains[:, : graph.n][np.arange(graph.n) >= growing[:, None] % graph.n] = -np.inf
        helps = gains.max(axis=1) > LEAST_GAIN
        for child, parent in zip(growing[helps], gains[helps].argmax(axis=1), strict=True):
            graph.move(child, NO_PARENT, int(parent))
        growing = growing[helps & graph.has_room(growing)]
