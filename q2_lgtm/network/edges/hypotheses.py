"""Every candidate edge as a hypothesis with a p-value, in families by kind of edge.

Candidates that the search passed over are tested too. The search picks the edges that look best, so
a false discovery rate among those alone would mean nothing.
"""

from dataclasses import dataclass

import numpy as np

from q2_lgtm.network.edges.p_values import EdgeTester, EdgeTests
from q2_lgtm.network.edges.weights import subject_weights
from q2_lgtm.network.preparation.panel import Panel
from q2_lgtm.network.regression.bias_correction import Equations
from q2_lgtm.network.regression.candidates import SourceLayer, intercept_candidates
from q2_lgtm.network.regression.closure import FEWEST_TO_TEST
from q2_lgtm.network.search.structure import Structure
from q2_lgtm.results.network.model import SELF
from q2_lgtm.results.network.parts import PHENOTYPE
from q2_lgtm.study.grouping import means

KIND = ["source_layer", "target_layer", "lag", "kind"]  # the columns that name a family


@dataclass(frozen=True, eq=False)
class HypothesisFamily:
    """The candidate edges of one kind from one layer to another, selected or not."""

    equations: Equations
    source: SourceLayer
    kind: str
    children: np.ndarray  # (tests,)
    candidates: np.ndarray  # (tests,) positions in the design
    p_values: np.ndarray  # (tests,)
    standard_errors: np.ndarray  # (tests,) of the coefficients
    n_clusters: int

    @property
    def is_contemporaneous(self) -> bool:
        return self.equations.candidates.is_contemporaneous(self.source)

    @property
    def n_counted(self) -> int:
        """The number of hypotheses to correct for. Features that the phenotype chose are the
        best of all that were screened, so its edges count those."""
        selection = self.equations.panel.selections[self.equations.candidates.layer]
        if self.source.rule.source == PHENOTYPE and selection.by_phenotype:
            return selection.counts["n_features_screened"]
        return len(self.p_values)

    @property
    def key(self) -> dict[str, object]:
        return dict(zip(KIND, (*self.source.rule, self.kind), strict=True))


def test_candidates(structure: Structure) -> list[HypothesisFamily]:
    """Tests every edge into a feature that the rules allow, given the target's parents in the
    structure."""
    weights, families = subject_weights(structure.transitions), []
    for equations in structure.transitions + structure.contemporaneous:
        if not equations.candidates.sources:
            continue
        tester = EdgeTester(equations, weights)
        for source in equations.candidates.sources:
            families += _families(equations, source, tester.test(source))
    for intercepts in structure.intercepts:
        layer = intercepts.candidates.layer
        as_measured = Equations(
            intercept_candidates(structure.panel, layer, structure.rules, relative=False),
            structure.panel,
        )
        as_measured.refit(intercepts.families)
        for source in intercepts.candidates.sources:
            plain = EdgeTester(as_measured, weights, by_subject=True).test(source)
            tests = _intercept_tests(intercepts, source, weights).seen_in(plain)
            families += _families(intercepts, source, tests)
    return [family for family in families if len(family.p_values)]


def is_all_closure(panel: Panel, layer: int) -> bool:
    """Whether the layer is so small that its denominator could explain any pair of features."""
    logs = panel.layers[layer].logs
    return logs.compositional and len(logs.reference_ids) < FEWEST_TO_TEST


def _intercept_tests(intercepts: Equations, source: SourceLayer, weights: np.ndarray) -> EdgeTests:
    """Tests of edges into subject intercepts. The p-value is the largest of up to three:

    - given the target's other parents;
    - for the phenotype, given all fixed covariates too, selected or not;
    - for a feature with zeros, given subjects' detection limits too, as shallow samples have more.
    """
    panel, design, layer = intercepts.panel, intercepts.design, intercepts.candidates.layer
    subjects = panel.visits.subjects
    tests = EdgeTester(intercepts, weights, by_subject=True).test(source)
    further: list[tuple[np.ndarray, np.ndarray | bool]] = []
    others = np.delete(design.columns, design.columns_of(source.candidates), axis=1)
    if source.rule.source == PHENOTYPE and others.size:
        further.append((np.nan_to_num(others - np.nanmean(others, axis=0)), True))
    has_zeros = (panel.abundances[:, intercepts.features] == 0).any(axis=0)
    if has_zeros.any() and panel.layers[layer].logs.compositional:
        limits = means(panel.least_values[:, [layer]], subjects, subjects.max() + 1)
        # Rounded, so that equal limits don't become a column of rounding errors.
        further.append((limits[design.subjects].round(6), has_zeros[:, None]))
    for given, applies in further:
        tester = EdgeTester(intercepts, weights, by_subject=True, given=given)
        tests = tests.confirmed_by(tester.test(source), applies)
    return tests


def _families(
    equations: Equations, source: SourceLayer, tests: EdgeTests
) -> list[HypothesisFamily]:
    """Self-edges are a family of their own, and an undirected pair is one hypothesis."""
    tested = equations.candidates.allowed[:, source.candidates]
    masks, p_values = {source.kind: tested}, tests.p_values
    if source.layer == equations.candidates.layer:
        if source.rule.lag:
            masks = {SELF: np.eye(len(tested), dtype=bool), **masks}
        else:
            masks[source.kind] = np.tril(tested)
        if is_all_closure(equations.panel, source.layer):
            p_values = np.where(tested, 1.0, p_values)
    return [
        HypothesisFamily(
            equations,
            source,
            kind,
            mask.nonzero()[0],
            source.candidates[mask.nonzero()[1]],
            p_values[mask],
            tests.standard_errors[mask],
            tests.n_clusters,
        )
        for kind, mask in masks.items()
    ]
