"""The parents of every feature, learnt from the whole study, and their coefficients."""

from collections.abc import Iterator
from itertools import cycle

import numpy as np

from q2_lgtm.network.gaussian_score import GaussianScore
from q2_lgtm.network.preparation.edge_rules import read_rules
from q2_lgtm.network.preparation.panel import Panel
from q2_lgtm.network.regression.bias_correction import Equations, refit_transitions
from q2_lgtm.network.regression.candidates import (
    contemporaneous_candidates,
    intercept_candidates,
    transition_candidates,
)
from q2_lgtm.network.regression.design import ALL_ROWS, Parents
from q2_lgtm.network.search.layer_search import LayerSearch
from q2_lgtm.network.search.phenotype import phenotype_parents
from q2_lgtm.results.network.nodes import Edge

# Each search has the bias correction of the network before it. The first has only that of the
# self-edges, so a second sees the correction of the edges that the first found.
_SEARCHES = 2


class Structure:
    """Score-based structure learning of a two-slice network (Friedman, Murphy and Russell 1998).

    Making one runs the search. `intercepts` (empty if pooled), `transitions` and `contemporaneous`
    then have each layer's fitted equations.
    """

    def __init__(self, panel: Panel) -> None:
        settings, layers = panel.settings, range(len(panel.layers))
        self.panel = panel
        self.score = GaussianScore(
            settings.score, settings.prior_sample_size, settings.prior_variance
        )
        present = [layer.name for layer in panel.layers] + [v.layer for v in panel.variables]
        self.rules = rules = read_rules(settings.edge_rules, list(dict.fromkeys(present)))
        self.transitions = [
            Equations(transition_candidates(panel, i, rules), panel) for i in layers
        ]
        self.intercepts = [
            Equations(intercept_candidates(panel, i, rules), panel) for i in layers if panel.within
        ]
        self.phenotype_parents = phenotype_parents(panel, rules, self.score)

        rng = np.random.default_rng(settings.random_seed)
        searches = [self.layer_search(layer, None, [rng]) for layer in layers]
        for equations, search in zip(self.intercepts, searches, strict=False):
            equations.refit(search.intercept_parents)
        self._learn_transitions(searches)
        self.contemporaneous = self._among_innovations()
        for layer, equations in enumerate(self.contemporaneous):
            taken = self.transitions[layer].families
            equations.refit(searches[layer].contemporaneous_parents(equations, taken))

    def _learn_transitions(self, searches: list[LayerSearch]) -> None:
        families = [search.fixed for search in searches]
        refit_transitions(self.transitions, families)
        for _ in range(_SEARCHES if self.panel.within else 1):
            before, families = families, [search.transition_parents() for search in searches]
            if families == before:
                break
            refit_transitions(self.transitions, families)

    def layer_search(
        self, layer: int, weights: np.ndarray | None, rngs: list[np.random.Generator]
    ) -> LayerSearch:
        intercepts = self.intercepts[layer] if self.intercepts else None
        return LayerSearch(self.transitions[layer], intercepts, self.score, weights, rngs)

    def refit_with_only(self, edges: set[Edge]) -> None:
        """Refits the features' families with no edges but these and the self-edges."""

        def kept(equations: Equations) -> list[Parents]:
            nodes, families = equations.design.nodes, []
            for child, parents in zip(equations.features, equations.families, strict=True):
                own_lag = self.panel.numbering.of_feature(child, lag=1)
                families.append(
                    tuple(j for j in parents if (nodes[j], child) in edges or nodes[j] == own_lag)
                )
            return families

        refit_transitions(self.transitions, [kept(equations) for equations in self.transitions])
        for equations in self.intercepts:
            equations.refit(kept(equations))
        before, self.contemporaneous = self.contemporaneous, self._among_innovations()
        for equations, old in zip(self.contemporaneous, before, strict=True):
            equations.refit(kept(old))

    def _among_innovations(self) -> list[Equations]:
        """Each layer's contemporaneous problem, on the residuals of its transitions as fitted."""
        found = []
        for transitions in self.transitions:
            innovations = transitions.centred(ALL_ROWS).innovations
            candidates = contemporaneous_candidates(
                self.panel, transitions.candidates, innovations, self.rules
            )
            found.append(Equations(candidates, self.panel))
        return found


def edges_of(equations: Equations, families: list[Parents]) -> Iterator[Edge]:
    """The families may be those of several resamples, one after another."""
    nodes = equations.design.nodes.tolist()
    for target, parents in zip(cycle(equations.features.tolist()), families):
        yield from ((nodes[parent], target) for parent in parents)
