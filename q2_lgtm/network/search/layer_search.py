"""The three stages of the search for one layer's parents."""

import numpy as np

from q2_lgtm.network.gaussian_score import GaussianScore
from q2_lgtm.network.regression.bias_correction import Equations
from q2_lgtm.network.regression.design import Parents
from q2_lgtm.network.search.algorithms import search
from q2_lgtm.network.search.family_scores import FamilyScorer, as_table
from q2_lgtm.network.search.graph import SearchProblem
from q2_lgtm.network.search.phenotype import phenotype_position


def scorer_of(
    equations: Equations, score: GaussianScore, weights: np.ndarray | None = None
) -> FamilyScorer:
    """Within subjects, its scores carry the bias correction of the equations' current fit."""
    correction = equations.correction if equations.design.within else None
    return FamilyScorer(equations.design, score, weights, correction)


class LayerSearch:
    """The stages share each feature's `max_parents`. They are its subject intercept, which is
    searched at once, then its transitions, and then its contemporaneous edges.

    With (resamples, subjects) `weights`, lists of families run through the children of every
    resample, and each resample has its own generator.
    """

    def __init__(
        self,
        transitions: Equations,
        intercepts: Equations | None,
        score: GaussianScore,
        weights: np.ndarray | None,
        rngs: list[np.random.Generator],
    ) -> None:
        """Pooled dynamics have no `intercepts`."""
        self._transitions, self._panel = transitions, transitions.panel
        self._score, self._weights, self._rngs = score, weights, rngs
        assert transitions.candidates.own_lags is not None
        self._own_lags = transitions.candidates.own_lags.tolist() * len(rngs)
        self.fixed: list[Parents] = [(own,) for own in self._own_lags]
        self._no_parents: list[Parents] = [()] * len(self.fixed)
        self._room = np.full(len(self.fixed), self._panel.settings.max_parents - 1)
        self.intercept_parents = self._no_parents
        if intercepts is not None:
            self.intercept_parents = self._search(intercepts, self._no_parents, self._room)
        if self._panel.settings.search == "phenotype-centred":
            self._centre_on_phenotype(intercepts or transitions)
        self._room = self._room - np.fromiter(map(len, self.intercept_parents), int)

    def transition_parents(self) -> list[Parents]:
        """Every family has its self-edge."""
        return self._search(self._transitions, self.fixed, self._room)

    def contemporaneous_parents(self, equations: Equations, taken: list[Parents]) -> list[Parents]:
        """In the room that the transitions' families, `taken`, have left."""
        room = self._room - [len(a) - len(b) for a, b in zip(taken, self.fixed, strict=True)]
        return self._search(equations, self._no_parents, room, contemporaneous=True)

    def without_weak_self_edges(self, families: list[Parents]) -> list[Parents]:
        """Every family has its self-edge, so it counts towards support only where the score
        would choose it. Call this straight after `transition_parents`, whose scorer it reuses."""
        fewer = [
            tuple(p for p in f if p != own) for f, own in zip(families, self._own_lags, strict=True)
        ]
        helps = _gains(self._scorer, families, fewer) > 0
        return [a if kept else b for a, b, kept in zip(families, fewer, helps, strict=True)]

    def _centre_on_phenotype(self, equations: Equations) -> None:
        """Only the phenotype's children take further parents: they are its Markov blanket."""
        panel = self._panel
        phenotype = panel.numbering.of_variable(phenotype_position(panel))
        at = tuple(np.flatnonzero(equations.design.nodes == phenotype).tolist())
        if panel.within:
            is_child = np.array(
                [bool(set(at) & set(parents)) for parents in self.intercept_parents]
            )
            self.intercept_parents = [
                p if c else () for p, c in zip(self.intercept_parents, is_child, strict=True)
            ]
        else:
            scorer, alone = scorer_of(equations, self._score, self._weights), self.fixed
            is_child = (_gains(scorer, [own + at for own in alone], alone) > 0) & (self._room > 0)
            self.fixed = [own + at if c else own for own, c in zip(alone, is_child, strict=True)]
            self._room = self._room - 1
        self._room = np.where(is_child, self._room, 0)

    def _search(
        self,
        equations: Equations,
        fixed: list[Parents],
        room: np.ndarray,
        contemporaneous: bool = False,
    ) -> list[Parents]:
        candidates, panel = equations.candidates, self._panel
        if not candidates.sources:
            return fixed
        costs = np.zeros(len(candidates.design.nodes))
        if panel.within:
            # A priori a feature has one parent among the m candidates of a kind, so the odds
            # against each are about m. Pooled dynamics, as published, have no such prior.
            for source in candidates.sources:
                costs[source.candidates] = np.log(len(source.candidates))
        self._scorer = scorer_of(equations, self._score, self._weights)
        allowed = candidates.allowed & candidates.searched
        problem = SearchProblem(self._scorer, allowed, fixed, room, costs, contemporaneous)
        return search(problem, panel.settings.search, self._rngs)


def _gains(scorer: FamilyScorer, families: list[Parents], others: list[Parents]) -> np.ndarray:
    """Each child's score with its parents in `families`, less that with those in `others`."""
    children = np.arange(len(families))
    with np.errstate(invalid="ignore"):  # families that a resample leaves with no rows
        return np.subtract(*(scorer.scores(children, as_table(f)) for f in (families, others)))
