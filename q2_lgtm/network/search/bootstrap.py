"""The support of edges: a bootstrap of the search (Friedman, Goldszmidt and Wyner 1999)."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from q2_lgtm.network.search.family_scores import resamples_at_once
from q2_lgtm.network.search.phenotype import phenotype_parents, phenotype_position
from q2_lgtm.network.search.structure import Structure, edges_of
from q2_lgtm.results.network.nodes import Edge

_MOST_WEIGHTS = 10_000_000  # subjects x the resamples that are searched side by side


def bootstrap_counts(structure: Structure, replicates: range) -> Counter[Edge]:
    """In how many of these resamples the search takes each edge.

    Clusters, or else subjects, are drawn with replacement. A replicate's number seeds it, so that
    batches of replicates add up to the whole. A contemporaneous edge counts in both directions.
    """
    counts: Counter[Edge] = Counter()
    clusters, seed = structure.panel.subject_clusters, structure.panel.settings.random_seed
    n = clusters.max() + 1
    stages = structure.transitions + structure.intercepts + structure.contemporaneous
    most = min(resamples_at_once(equations.design) for equations in stages)
    most = max(min(most, _MOST_WEIGHTS // len(clusters)), 1)
    for first in range(0, len(replicates), most):
        rngs = [np.random.default_rng([seed, k + 1]) for k in replicates[first : first + most]]
        weights = [np.bincount(rng.integers(n, size=n), minlength=n)[clusters] for rng in rngs]
        counts.update(_resampled_edges(structure, np.array(weights, dtype=float), rngs))
    return counts


def _resampled_edges(
    structure: Structure, weights: np.ndarray, rngs: list[np.random.Generator]
) -> Iterator[Edge]:
    for layer, transitions in enumerate(structure.transitions):
        found = structure.layer_search(layer, weights, rngs)
        families = found.transition_parents()
        if structure.intercepts:
            yield from edges_of(structure.intercepts[layer], found.intercept_parents)
        yield from edges_of(transitions, found.without_weak_self_edges(families))
        contemporaneous = structure.contemporaneous[layer]
        for source, target in edges_of(
            contemporaneous, found.contemporaneous_parents(contemporaneous, families)
        ):
            yield from ((source, target), (target, source))
    panel = structure.panel
    phenotype = panel.numbering.of_variable(phenotype_position(panel))
    for drawn in weights:
        for parent in phenotype_parents(panel, structure.rules, structure.score, drawn):
            yield panel.numbering.of_variable(parent), phenotype
