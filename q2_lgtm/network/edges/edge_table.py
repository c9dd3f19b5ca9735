"""The table of edges with their evidence, and its summary by kind of edge."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import stats

from q2_lgtm.network.edges.clusters import clusters_of, subject_weights
from q2_lgtm.network.edges.p_values import Tester, Tests
from q2_lgtm.network.preparation.panel import Panel
from q2_lgtm.network.regression.candidates import Source
from q2_lgtm.network.regression.closure import FEWEST_FEATURES
from q2_lgtm.network.regression.estimation import Equations
from q2_lgtm.network.search import phenotype
from q2_lgtm.network.search.family_scores import as_table
from q2_lgtm.network.search.structure import Structure, phenotype_position
from q2_lgtm.results.network.model import NO, SAME_SLICE, SELF, SUBJECT_LEVEL, YES
from q2_lgtm.results.network.parts import PHENOTYPE
from q2_lgtm.study.grouping import means, summing

_POWER = 0.8
KIND = ["source_layer", "target_layer", "lag", "kind"]


@dataclass(frozen=True, eq=False)
class TestedKind:
    """One family of tests: every candidate edge of a kind, whether or not the search took it."""

    equations: Equations
    source: Source
    kind: str
    children: np.ndarray  # (tests,)
    candidates: np.ndarray  # (tests,) positions in the design
    p_values: np.ndarray
    errors: np.ndarray
    n_clusters: int

    @property
    def is_peers(self) -> bool:
        return self.kind == SAME_SLICE and self.source.layer == self.equations.candidates.layer

    @property
    def n_counted(self) -> int:
        """Features that the phenotype chose are a sample of all that it was tried against."""
        selection = self.equations.panel.selections[self.equations.candidates.layer]
        if self.source.rule.source == PHENOTYPE and selection.by_phenotype:
            return selection.counts["n_features_screened"]
        return len(self.p_values)

    @property
    def key(self) -> dict[str, object]:
        return dict(zip(KIND, (*self.source.rule, self.kind), strict=True))


def test_candidates(structure: Structure) -> list[TestedKind]:
    weights, kinds = subject_weights(structure.steps), []
    for equations in (e for e in structure.steps + structure.peers if e.candidates.sources):
        tester = Tester(equations, weights)
        for source in equations.candidates.sources:
            kinds += _tested_kinds(equations, source, tester.test(source))
    for levels in structure.levels:
        for source in levels.candidates.sources:
            kinds += _tested_kinds(levels, source, _level_tests(levels, source, weights))
    return [kind for kind in kinds if len(kind.p_values)]


def edge_tables(structure: Structure) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The edges, with `source` and `target` numbered as in `network_parts`, and their kinds."""
    panel, kinds = structure.panel, test_candidates(structure)
    q_values = _q_values(kinds)
    evidence = {
        of: structure.scorer(of).log_bayes_factors(
            np.arange(len(of.families)), as_table(of.families)
        )
        for of in {kind.equations for kind in kinds}
    }
    rows = [
        row
        for kind, found in zip(kinds, q_values, strict=True)
        for row in _edges(kind, found, evidence[kind.equations])
    ]
    edges = pd.DataFrame(rows + _phenotype_edges(structure))
    edges["credible"] = np.where(edges["q_value"] <= panel.settings.fdr, YES, NO)
    summary = pd.DataFrame([_summary(kind, panel) for kind in kinds])
    counts = edges.assign(n_edges=1, n_credible=edges["credible"] == YES)
    counts = counts.groupby(KIND)[["n_edges", "n_credible"]].sum()
    summary[counts.columns] = counts.reindex(summary.set_index(KIND).index, fill_value=0).to_numpy()
    return edges, summary


def q_values_of(p_values: np.ndarray, n_counted: int = 0) -> np.ndarray:
    """Benjamini and Hochberg's. Tests that are counted but weren't made have a p-value of 1."""
    padded = np.r_[p_values, np.ones(max(n_counted - len(p_values), 0))]
    return stats.false_discovery_control(padded)[: len(p_values)]


def _q_values(kinds: list[TestedKind]) -> list[np.ndarray]:
    """An edge must pass within its kind, so that a kind with many true edges doesn't let the false
    ones of another through. Edges between features must also pass among all such edges. Self-edges
    are one family, apart from the rest: nearly all are true."""
    q_values = [q_values_of(kind.p_values, kind.n_counted) * (kind.kind != SELF) for kind in kinds]
    for of_self in (True, False):
        family = [
            position
            for position, kind in enumerate(kinds)
            if kind.source.layer is not None and (kind.kind == SELF) == of_self
        ]
        p_values = [kinds[position].p_values for position in family]
        pooled = q_values_of(np.concatenate([[], *p_values]))
        ends = np.cumsum([len(found) for found in p_values], dtype=int)
        for position, found in zip(family, np.split(pooled, ends), strict=False):
            q_values[position] = np.maximum(q_values[position], found)
    return q_values


def is_all_closure(panel: Panel, layer: int) -> bool:
    """Whether the layer is so small that its denominator could explain any pair of features."""
    logs = panel.layers[layer].logs
    return logs.compositional and len(logs.reference_ids) < FEWEST_FEATURES


def _level_tests(levels: Equations, source: Source, weights: np.ndarray) -> Tests:
    """The phenotype's edges must also pass given all fixed covariates, selected or not. And as
    shallower samples have more zeros, a feature with zeros must also pass given the least value
    that each subject's samples show."""
    panel, layer, subjects = levels.panel, levels.candidates.layer, levels.panel.visits.subjects
    tests = Tester(levels, weights, by_subject=True).test(source)
    further: list[tuple[np.ndarray, np.ndarray | bool]] = []
    others = np.delete(levels.design.columns, levels.design.columns_of(source.candidates), axis=1)
    if source.rule.source == PHENOTYPE and others.size:
        further.append((np.nan_to_num(others - np.nanmean(others, axis=0)), True))
    has_zeros = (panel.abundances[:, levels.features] == 0).any(axis=0)
    if has_zeros.any() and panel.layers[layer].logs.compositional:
        least = means(panel.least_values[:, [layer]], subjects, subjects.max() + 1)
        further.append((least[levels.design.subjects].round(6), has_zeros[:, None]))
    for given, applies in further:
        p_values = Tester(levels, weights, by_subject=True, given=given).test(source).p_values
        tests = replace(tests, p_values=np.maximum(tests.p_values, p_values * applies))
    return tests


def _tested_kinds(equations: Equations, source: Source, tests: Tests) -> list[TestedKind]:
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
        TestedKind(
            equations,
            source,
            kind,
            mask.nonzero()[0],
            source.candidates[mask.nonzero()[1]],
            p_values[mask],
            tests.errors[mask],
            tests.n_clusters,
        )
        for kind, mask in masks.items()
    ]


def _edges(kind: TestedKind, q_values: np.ndarray, log_bayes_factors: np.ndarray) -> list[dict]:
    equations = kind.equations
    design, panel, rows = equations.design, equations.panel, []
    tests = np.full(equations.candidates.allowed.shape, -1)
    tests[kind.children, kind.candidates] = np.arange(len(q_values))
    if kind.is_peers:
        tests = np.maximum(tests, tests.T)
    for child, parents in enumerate(equations.families):
        for place, parent in enumerate(parents):
            if (test := tests[child, parent]) < 0:
                continue
            coefficients = equations.coefficients[child, design.columns_of([parent])]
            largest, level = np.abs(coefficients).argmax(), None
            if design.discrete[parent]:
                variable = panel.variables[design.ids[parent] - 2 * panel.values.shape[1]]
                level = variable.levels[largest + 1]
            rows.append(
                kind.key
                | {"source": design.ids[parent], "target": equations.features[child]}
                | {"directed": NO if kind.is_peers else YES, "level": level}
                | {"coefficient": coefficients[largest]}
                | {"log_bayes_factor": log_bayes_factors[child, place]}
                | {"p_value": kind.p_values[test], "q_value": q_values[test]}
                | {"n_rows": len(design.block(design.row_set(parents)).rows)}
            )
    return rows


def _phenotype_edges(structure: Structure) -> list[dict]:
    """Chi-squared tests on subjects, with Cramér's V for a coefficient."""
    panel, parents = structure.panel, structure.phenotype_parents
    if not parents:
        return []
    possible, offset = phenotype.possible_parents(panel), 2 * panel.values.shape[1]
    tables = [phenotype.phenotype_counts(panel, [k]).astype(int) for k in possible]
    tables = [table[table.any(axis=1)][:, table.any(axis=0)] for table in tables]
    p_values = np.array([stats.chi2_contingency(table).pvalue for table in tables])
    rows = []
    for parent in parents:
        at, others = possible.index(parent), [k for k in parents if k != parent]
        counts = phenotype.phenotype_counts(panel, [*others, parent])
        rows.append(
            dict(zip(KIND, (*phenotype.RULE, SUBJECT_LEVEL), strict=True))
            | {"source": offset + parent, "target": offset + phenotype_position(panel)}
            | {"directed": YES, "coefficient": stats.contingency.association(tables[at])}
            | {
                "log_bayes_factor": phenotype.gain(structure.score, counts),
                "n_rows": int(counts.sum()),
            }
            | {"p_value": p_values[at], "q_value": q_values_of(p_values)[at]}
        )
    return rows


def _summary(kind: TestedKind, panel: Panel) -> dict[str, object]:
    design, layer = kind.equations.design, kind.equations.candidates.layer
    block = design.block(design.rows_with([int(design.patterns[kind.candidates].min())]))
    ends = design.visits[block.rows]
    gaps = panel.visits.times[ends] - panel.visits.times[panel.previous[ends, layer]]
    return kind.key | {
        "n_candidates": kind.n_counted,
        "n_rows": len(block.rows),
        "n_subjects": len(np.unique(block.subjects)),
        "typical_gap": np.nan if kind.kind == SUBJECT_LEVEL else np.median(gaps),
        "smallest_effect": _smallest_effect(kind),
    }


def _smallest_effect(kind: TestedKind) -> float:
    """It is blank if so few subjects carry the variables that no effect could pass alone."""
    design, spare = kind.equations.design, max(kind.n_clusters - 1, 1)
    threshold = stats.t.isf(kind.equations.panel.settings.fdr / kind.n_counted / 2, spare)
    room = 1.0
    if kind.source.layer is None:
        # An effect that falls on few clusters adds to the score's variance as well as to its mean.
        columns = kind.equations.centred(frozenset()).columns[
            :, design.columns_of(kind.source.candidates)
        ]
        clusters = clusters_of(design.subjects, design.within)
        shares = summing(clusters, clusters.max() + 1) @ columns**2
        n_carrying = np.median(shares.sum(axis=0) ** 2 / (np.square(shares).sum(axis=0) + 1e-20))
        room -= threshold**2 / spare * ((spare + 1) / max(n_carrying, 1) - 1)
    detectable = (threshold + stats.norm.ppf(_POWER)) * np.median(kind.errors)
    return detectable / np.sqrt(room) if room > 0 else np.nan
