"""A score test that an edge has one coefficient in every group of subjects."""

import numpy as np

from q2_lgtm.network.edges.p_values import EdgeTester, ScoreRequest
from q2_lgtm.network.edges.score_test import joint_p_value
from q2_lgtm.network.regression.candidates import SourceLayer
from q2_lgtm.network.regression.design import RowSet


class DifferenceTest:
    """Score tests of group x source interactions, for the edges from one layer.

    A target's other parents may differ between the groups. Every candidate is scored, because one
    true difference shifts the denominator of a composition and so, a little, every other edge from
    that source. No subject is cut into segments.
    """

    def __init__(self, tester: EdgeTester, source: SourceLayer, groups: np.ndarray) -> None:
        """`groups` has a code for each subject. The tester must not segment subjects."""
        self._tester, self._groups = tester, groups
        design, equations, candidates = tester.design, tester.equations, source.candidates
        is_contemporaneous = equations.candidates.is_contemporaneous(source)
        pattern = design.rows_with([int(design.patterns[candidates[0]])])
        of_all: list[ScoreRequest] = []
        of_parents: list[ScoreRequest] = []
        for child, family in enumerate(equations.families):
            parents = () if is_contemporaneous else family
            row_set = design.row_set(parents) | pattern
            of_all.append(ScoreRequest(row_set, child, parents, ()))
            of_parents += [
                ScoreRequest(row_set, child, tuple(p for p in parents if p != parent), (parent,))
                for parent in family
                if candidates[0] <= parent <= candidates[-1]
            ]
        shape = (groups.max(), len(of_all), len(candidates), tester.n_clusters)
        self._cluster_scores, self._n_clusters = (
            np.empty(shape, np.float32),
            np.empty(len(of_all), int),
        )
        for row_set, children, given, none in tester.batches(of_all, len(candidates)):
            self._cluster_scores[:, children] = self._scores(
                row_set, children, given, none, candidates
            )
            self._n_clusters[children] = len(tester.score_test(row_set).members)
        for row_set, children, given, parent in tester.batches(of_parents):
            found = self._scores(row_set, children, given, parent, parent)
            self._cluster_scores[:, children[:, None], parent - candidates[0]] = found
        for scores in self._cluster_scores:
            tester.remove_closure_in_place(scores, source)

    def p_value(self, child: int, candidate: int) -> float:
        """For a child of the layer, and a position among the source's candidates."""
        scores, n_trends = self._cluster_scores[:, child, candidate].T, self._groups.max() + 1
        return joint_p_value(scores, self._n_clusters[child], n_trends)

    def _scores(
        self,
        row_set: RowSet,
        children: np.ndarray,
        by_group: np.ndarray,
        shared: np.ndarray,
        tested: np.ndarray,
    ) -> np.ndarray:
        """(groups - 1, children, tested, clusters) scores of each tested column times each
        group, given columns with a coefficient for each group and those with one for all."""
        test, subjects = (
            self._tester.score_test(row_set),
            self._tester.design.block(row_set).subjects,
        )
        members = self._groups[subjects] == np.arange(self._groups.max() + 1)[:, None]
        columns = np.hstack([by_group.repeat(len(members), axis=1), shared])
        masks = np.vstack(
            [np.tile(members, (by_group.shape[1], 1)), np.ones((shared.shape[1], len(subjects)))]
        )
        given = test.columns[columns] * masks, test.instruments[columns].times(masks)
        # Centred contrasts take nothing from an effect that all groups share.
        contrasts = (members - members.sum(axis=1, keepdims=True) / max(len(subjects), 1))[1:]
        weights, z = test.weights[children], test.instruments[tested]
        return np.array([test.scores(children, weights, *given, z.times(c))[0] for c in contrasts])
