"""Learning the parents of every feature, from the study or from a resample of its subjects."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle

import numpy as np

from q2_lgtm.network.gaussian_score import GaussianScore
from q2_lgtm.network.preparation.edge_rules import read_rules
from q2_lgtm.network.preparation.panel import Panel
from q2_lgtm.network.regression.candidates import level_candidates, peer_candidates, step_candidates
from q2_lgtm.network.regression.design import Parents
from q2_lgtm.network.regression.estimation import Equations, estimate
from q2_lgtm.network.search.algorithms import Problem, search
from q2_lgtm.network.search.family_scores import Scorer, as_table, resamples_at_once
from q2_lgtm.network.search.phenotype import phenotype_parents
from q2_lgtm.results.network.parts import PHENOTYPE

Edge = tuple[int, int]  # source and target, numbered as in `network_parts`
_ROUNDS = 2  # of searching, each with the bias correction of the network before
_MOST_WEIGHTS = 10_000_000  # subjects x the resamples that are searched side by side


class Structure:
    """Parents are taken in three stages, which share each feature's `max_parents`: those of its
    subject level, those of its transitions (always with its own past), and its peers."""

    def __init__(self, panel: Panel) -> None:
        settings, layers = panel.settings, range(len(panel.layers))
        self.panel = panel
        self.score = GaussianScore(
            settings.score, settings.prior_sample_size, settings.prior_variance
        )
        present = [node.name for node in panel.layers] + [v.layer for v in panel.variables]
        self.rules = rules = read_rules(settings.edge_rules, list(dict.fromkeys(present)))
        self.steps = [Equations(step_candidates(panel, i, rules), panel) for i in layers]
        self.levels = [
            Equations(level_candidates(panel, i, rules), panel) for i in layers if panel.within
        ]
        self.phenotype_parents = phenotype_parents(panel, rules, self.score)

        rng = np.random.default_rng(settings.random_seed)
        searches = [_LayerSearch(self, layer, None, [rng]) for layer in layers]
        for equations, found in zip(self.levels, searches, strict=False):
            equations.families = found.levels
            equations.solve()
        families = [found.fixed for found in searches]
        estimate(self.steps, families)
        for _ in range(_ROUNDS if panel.within else 1):
            before, families = families, [found.steps() for found in searches]
            if families == before:
                break
            estimate(self.steps, families)
        self.peers = [self._peers(steps) for steps in self.steps]
        for peers, steps, found in zip(self.peers, self.steps, searches, strict=True):
            peers.families = found.peers(steps.families)
            peers.solve()

    def keep(self, edges: set[Edge]) -> None:
        """Refits the features' families with no edges but these and the self-edges."""
        p = self.panel.values.shape[1]

        def kept(equations: Equations) -> list[Parents]:
            ids, families = (
                equations.design.ids,
                zip(equations.features, equations.families, strict=True),
            )
            return [
                tuple(j for j in parents if (ids[j], child) in edges or ids[j] == p + child)
                for child, parents in families
            ]

        estimate(self.steps, [kept(equations) for equations in self.steps])
        families = [kept(equations) for equations in self.levels + self.peers]
        self.peers = [self._peers(steps) for steps in self.steps]
        for equations, parents in zip(self.levels + self.peers, families, strict=True):
            equations.families = parents
            equations.solve()

    def _peers(self, steps: Equations) -> Equations:
        shocks = steps.centred(frozenset()).shocks
        return Equations(
            peer_candidates(self.panel, steps.candidates, shocks, self.rules), self.panel
        )

    def scorer(self, equations: Equations, weights: np.ndarray | None = None) -> Scorer:
        correction = equations.correction if equations.design.within else None
        return Scorer(equations.design, self.score, weights, correction)

    def bootstrap(self, replicates: range) -> Counter[Edge]:
        """How many of these resamples have each edge. A pair of peers counts both ways."""
        counts: Counter[Edge] = Counter()
        n, seed = len(self.panel.visits.subject_ids), self.panel.settings.random_seed
        most = min(resamples_at_once(e.design) for e in self.steps + self.levels + self.peers)
        most = max(min(most, _MOST_WEIGHTS // n), 1)
        for first in range(0, len(replicates), most):
            rngs = [np.random.default_rng([seed, k + 1]) for k in replicates[first : first + most]]
            weights = [np.bincount(rng.integers(n, size=n), minlength=n) for rng in rngs]
            counts.update(self._resampled(np.array(weights, dtype=float), rngs))
        return counts

    def _resampled(self, weights: np.ndarray, rngs: list[np.random.Generator]) -> Iterator[Edge]:
        for layer, steps in enumerate(self.steps):
            found = _LayerSearch(self, layer, weights, rngs)
            families = found.steps()
            if self.levels:
                yield from edges_of(self.levels[layer], found.levels)
            yield from edges_of(steps, found.without_idle_past(families))
            for source, target in edges_of(self.peers[layer], found.peers(families)):
                yield from ((source, target), (target, source))
        offset = 2 * self.panel.values.shape[1]
        for drawn in weights:
            for parent in phenotype_parents(self.panel, self.rules, self.score, drawn):
                yield offset + parent, offset + phenotype_position(self.panel)


def phenotype_position(panel: Panel) -> int:
    """Among the variables, or -1."""
    return next((k for k, v in enumerate(panel.variables) if v.layer == PHENOTYPE), -1)


def edges_of(equations: Equations, families: list[Parents]) -> Iterator[Edge]:
    """The families may be those of several resamples, one after another."""
    ids = equations.design.ids.tolist()
    for target, parents in zip(cycle(equations.features.tolist()), families):
        yield from ((ids[parent], target) for parent in parents)


def _gains(scorer: Scorer, families: list[Parents], others: list[Parents]) -> np.ndarray:
    children = np.arange(len(families))
    with np.errstate(invalid="ignore"):  # families that a resample leaves with no rows
        return np.subtract(*(scorer.scores(children, as_table(f)) for f in (families, others)))


@dataclass
class _LayerSearch:
    structure: Structure
    layer: int
    weights: np.ndarray | None
    rngs: list[np.random.Generator]  # one for each resample

    def __post_init__(self) -> None:
        panel, steps = self.structure.panel, self.structure.steps[self.layer]
        assert steps.candidates.own is not None
        self.own = steps.candidates.own.tolist() * len(self.rngs)
        self.fixed: list[Parents] = [(own,) for own in self.own]
        self.none: list[Parents] = [()] * len(self.own)
        self.room = np.full(len(self.own), panel.settings.max_parents - 1)
        self.levels = self.none
        if panel.within:
            levels = self.structure.levels[self.layer]
            self.levels = self._search(levels, self.none, self.room)
        if panel.settings.search == "phenotype-centred":
            self._centre_on_phenotype(levels if panel.within else steps)
        self.room = self.room - np.fromiter(map(len, self.levels), int)

    def steps(self) -> list[Parents]:
        return self._search(self.structure.steps[self.layer], self.fixed, self.room)

    def peers(self, steps: list[Parents]) -> list[Parents]:
        room = self.room - [len(a) - len(b) for a, b in zip(steps, self.fixed, strict=True)]
        return self._search(self.structure.peers[self.layer], self.none, room, peers=True)

    def without_idle_past(self, families: list[Parents]) -> list[Parents]:
        """Every family has its self-edge, so it counts only where the score would choose it."""
        fewer = [tuple(p for p in f if p != own) for f, own in zip(families, self.own, strict=True)]
        helps = _gains(self._scorer, families, fewer) > 0
        return [a if kept else b for a, b, kept in zip(families, fewer, helps, strict=True)]

    def _centre_on_phenotype(self, equations: Equations) -> None:
        """Only the phenotype's children take further parents: they are its Markov blanket."""
        panel = self.structure.panel
        phenotype = 2 * panel.values.shape[1] + phenotype_position(panel)
        at = tuple(np.flatnonzero(equations.design.ids == phenotype).tolist())
        if panel.within:
            is_child = np.array([bool(set(at) & set(parents)) for parents in self.levels])
            self.levels = [p if c else () for p, c in zip(self.levels, is_child, strict=True)]
        else:
            scorer, alone = self.structure.scorer(equations, self.weights), self.fixed
            is_child = (_gains(scorer, [own + at for own in alone], alone) > 0) & (self.room > 0)
            self.fixed = [own + at if c else own for own, c in zip(alone, is_child, strict=True)]
            self.room = self.room - 1
        self.room = np.where(is_child, self.room, 0)

    def _search(
        self, equations: Equations, fixed: list[Parents], room: np.ndarray, peers: bool = False
    ) -> list[Parents]:
        candidates, panel = equations.candidates, self.structure.panel
        if not candidates.sources:
            return fixed
        costs = np.zeros(len(candidates.design.ids))
        if panel.within:  # a priori, a feature has one parent among each kind of candidate
            for source in candidates.sources:
                costs[source.candidates] = np.log(len(source.candidates))
        self._scorer = self.structure.scorer(equations, self.weights)
        allowed = candidates.allowed & candidates.searched
        problem = Problem(self._scorer, allowed, fixed, room, costs, peers)
        return search(problem, panel.settings.search, self.rngs)
