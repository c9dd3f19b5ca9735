"""The table of edges with their evidence, and its summary by kind of edge."""

import numpy as np
import pandas as pd
from scipy import stats

from q2_lgtm.network.edges.hypotheses import KIND, HypothesisFamily, test_candidates
from q2_lgtm.network.edges.power import smallest_effect
from q2_lgtm.network.edges.q_values import benjamini_hochberg, edge_q_values
from q2_lgtm.network.preparation.panel import Panel
from q2_lgtm.network.regression.bias_correction import Equations
from q2_lgtm.network.search import phenotype
from q2_lgtm.network.search.family_scores import as_table
from q2_lgtm.network.search.layer_search import scorer_of
from q2_lgtm.network.search.structure import Structure
from q2_lgtm.results.network.model import NO, SUBJECT_LEVEL, YES


def edge_tables(
    structure: Structure, families: list[HypothesisFamily] | None = None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each edge that the search took, whose `source` and `target` are `Node`s, and a
    row for each family of hypotheses. `DynamicBayesianNetwork` describes their columns. Pass
    the structure's `families` if they are tested already."""
    panel, families = structure.panel, families or test_candidates(structure)
    log_bayes_factors = {
        equations: _log_bayes_factors(equations, structure)
        for equations in {family.equations for family in families}
    }
    rows = []
    for family, q_values in zip(families, edge_q_values(families), strict=True):
        rows += _edges(family, q_values, log_bayes_factors[family.equations])
    edges = pd.DataFrame(rows + _phenotype_edges(structure))
    edges["credible"] = np.where(edges["q_value"] <= panel.settings.fdr, YES, NO)
    summary = pd.DataFrame([_summary(family, panel) for family in families])
    counts = edges.assign(n_edges=1, n_credible=edges["credible"] == YES)
    counts = counts.groupby(KIND)[["n_edges", "n_credible"]].sum()
    summary[counts.columns] = counts.reindex(summary.set_index(KIND).index, fill_value=0).to_numpy()
    return edges, summary


def _log_bayes_factors(equations: Equations, structure: Structure) -> np.ndarray:
    """(children, places for a parent)"""
    children, parents = np.arange(len(equations.families)), as_table(equations.families)
    return scorer_of(equations, structure.score).log_bayes_factors(children, parents)


def _edges(
    family: HypothesisFamily, q_values: np.ndarray, log_bayes_factors: np.ndarray
) -> list[dict]:
    """The rows of the family's candidates that are parents in the structure."""
    equations = family.equations
    design, panel, rows = equations.design, equations.panel, []
    tests = np.full(equations.candidates.allowed.shape, -1)
    tests[family.children, family.candidates] = np.arange(len(q_values))
    if family.is_contemporaneous:
        tests = np.maximum(tests, tests.T)
    for child, parents in enumerate(equations.families):
        for place, parent in enumerate(parents):
            if (test := tests[child, parent]) < 0:
                continue
            coefficients = equations.coefficients[child, design.columns_of([parent])]
            largest, level = np.abs(coefficients).argmax(), None
            if design.discrete[parent]:
                variable = panel.variables[panel.numbering.variable(design.nodes[parent])]
                level = variable.levels[largest + 1]
            rows.append(
                family.key
                | {"source": design.nodes[parent], "target": equations.features[child]}
                | {"directed": NO if family.is_contemporaneous else YES, "level": level}
                | {"coefficient": coefficients[largest]}
                | {"log_bayes_factor": log_bayes_factors[child, place]}
                | {"p_value": family.p_values[test], "q_value": q_values[test]}
                | {"n_rows": len(design.block(design.row_set(parents)).rows)}
            )
    return rows


def _phenotype_edges(structure: Structure) -> list[dict]:
    """Edges into the phenotype: chi-squared tests in which a cluster counts as one subject, and
    Cramér's V as coefficient."""
    panel, parents = structure.panel, structure.phenotype_parents
    if not parents:
        return []
    possible = phenotype.possible_parents(panel)
    target = panel.numbering.of_variable(phenotype.phenotype_position(panel))

    def counted(parent: int, weights: np.ndarray | None = None) -> np.ndarray:
        table = phenotype.phenotype_counts(panel, [parent], weights)
        return table[table.any(axis=1)][:, table.any(axis=0)]

    shares = 1 / np.bincount(panel.subject_clusters)[panel.subject_clusters]
    p_values = np.array([stats.chi2_contingency(counted(k, shares)).pvalue for k in possible])
    rows = []
    for parent in parents:
        at, others = possible.index(parent), [k for k in parents if k != parent]
        counts = phenotype.phenotype_counts(panel, [*others, parent])
        rows.append(
            dict(zip(KIND, (*phenotype.RULE, SUBJECT_LEVEL), strict=True))
            | {"source": panel.numbering.of_variable(parent), "target": target}
            | {
                "directed": YES,
                "coefficient": stats.contingency.association(counted(parent).astype(int)),
            }
            | {
                "log_bayes_factor": phenotype.gain(structure.score, counts),
                "n_rows": int(counts.sum()),
            }
            | {"p_value": p_values[at], "q_value": benjamini_hochberg(p_values)[at]}
        )
    return rows


def _summary(family: HypothesisFamily, panel: Panel) -> dict[str, object]:
    design, layer = family.equations.design, family.equations.candidates.layer
    block = design.block(design.rows_with([int(design.patterns[family.candidates].min())]))
    ends = design.visits[block.rows]
    gaps = panel.visits.times[ends] - panel.visits.times[panel.previous[ends, layer]]
    return family.key | {
        "n_candidates": family.n_counted,
        "n_rows": len(block.rows),
        "n_subjects": len(np.unique(block.subjects)),
        "typical_gap": np.nan if family.kind == SUBJECT_LEVEL else np.median(gaps),
        "smallest_effect": smallest_effect(family),
    }
