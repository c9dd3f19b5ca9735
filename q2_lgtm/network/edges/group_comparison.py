"""A network for each group on one set of features, and a test of each edge's difference."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from q2_lgtm.network.edges.comparable_groups import about_own_trends, group_sizes, with_matched_gaps
from q2_lgtm.network.edges.difference_test import DifferenceTest
from q2_lgtm.network.edges.edge_table import edge_tables
from q2_lgtm.network.edges.hypotheses import KIND, HypothesisFamily, is_all_closure, test_candidates
from q2_lgtm.network.edges.p_values import EdgeTester
from q2_lgtm.network.edges.power import smallest_difference
from q2_lgtm.network.edges.q_values import benjamini_hochberg
from q2_lgtm.network.edges.weights import subject_weights
from q2_lgtm.network.preparation.design_checks import checked_design
from q2_lgtm.network.preparation.edge_rules import without_layer
from q2_lgtm.network.preparation.panel import Panel, prepare
from q2_lgtm.network.regression.bias_correction import Equations, refit_transitions
from q2_lgtm.network.regression.design import ALL_ROWS
from q2_lgtm.network.search.bootstrap import bootstrap_counts
from q2_lgtm.network.search.structure import Structure, edges_of
from q2_lgtm.results.network.findings import NetworkComparison
from q2_lgtm.results.network.model import LAGGED, NO, SAME_SLICE, SELF, YES
from q2_lgtm.results.network.nodes import Edge, Node
from q2_lgtm.results.network.parts import NetworkSettings
from q2_lgtm.study import InputError, Study
from q2_lgtm.study.errors import counted
from q2_lgtm.study.subject_groups import check_groups, subject_values


@dataclass(frozen=True, eq=False)
class _Difference:
    edge: Edge
    coefficients: list[float]  # by group
    p_value: float


def compare(
    study: Study, settings: NetworkSettings, column: str, links: pd.DataFrame | None = None
) -> NetworkComparison:
    """Learns a network for all groups of `column` together and one for each, and tests each edge
    between features that any of them has for a difference in its coefficient (`DifferenceTest`).

    The study has `column` among its covariates. `links` are rows of the table of the whole study's
    network on the same features, which are tested too.
    """
    if settings.search == "phenotype-centred" and column == settings.phenotype_column:
        raise InputError(
            "A phenotype-centred search can't run within groups of the phenotype itself. Choose "
            "another search."
        )
    study, settings = checked_design(study, settings, column)
    panel = prepare(study, settings)
    visits = panel.visits
    check_groups(visits.frame[column], visits.frame[visits.columns.individual_id], "group column")
    names, codes = visits.frame[column].cat.categories, subject_values(visits, column)
    panel = _without_node(panel, column)
    members = [codes[visits.subjects] == code for code in range(len(names))]
    panel = with_matched_gaps(panel, members)
    sizes = pd.concat([group_sizes(panel, *group) for group in zip(members, names, strict=True)])
    panel = about_own_trends(panel, members)
    joint = Structure(_only(panel, np.any(members, axis=0)))
    groups = [Structure(_only(panel, of_group)) for of_group in members]

    own_edges = [_feature_edges(group) for group in groups]
    families = [test_candidates(group) for group in groups]
    credible = [_credible(*group) for group in zip(groups, families, strict=True)]
    counts = [bootstrap_counts(group, range(settings.n_bootstraps)) for group in groups]
    features = pd.DataFrame(
        [(layer.name, name) for layer in panel.layers for name in layer.logs.feature_ids],
        columns=["layer", "name"],
    )
    of_study = set() if links is None else _numbered(links, features, panel)
    shared = _feature_edges(joint) | of_study
    n_candidates = _n_candidates(joint)
    found = _refit_and_test(joint, groups, sorted(shared.union(*own_edges)), codes)
    q_values = _q_values(found, shared, n_candidates)
    rows = [
        _described(panel, difference.edge)
        | {"group": name, "coefficient": value, "difference": value - difference.coefficients[0]}
        | {"p_value": difference.p_value, "q_value": q, "differs": YES if q <= settings.fdr else NO}
        | {"selected": YES if difference.edge in taken else NO}
        | {"credible": YES if difference.edge in passed else NO}
        | {"support": count[difference.edge] / (settings.n_bootstraps or np.nan)}
        for difference, q in zip(found, q_values, strict=True)
        for name, value, taken, passed, count in zip(
            names, difference.coefficients, own_edges, credible, counts, strict=True
        )
    ]
    notes = [*panel.notes]
    if n_blank := (codes < 0).sum():
        notes.append(f"Left out {counted(n_blank, 'subject')} with no {column!r}.")
    for name, group in zip(names, groups, strict=True):
        notes += [
            f"In group {name!r}: {note}"
            for transitions in group.transitions
            for note in transitions.candidates.notes
        ]
    table = pd.DataFrame(rows)
    return NetworkComparison(
        table,
        tuple(notes),
        groups=sizes.reset_index(drop=True),
        group_column=column,
        fdr=settings.fdr,
        features=features,
        kinds=_kinds(table, families, settings.fdr / 2 / len(shared)),
        n_links=len(of_study),
        n_links_tested=sum(difference.edge in of_study for difference in found),
        settings=settings,
        cluster_column=visits.columns.cluster if visits.columns.has_clusters else None,
    )


def _numbered(links: pd.DataFrame, features: pd.DataFrame, panel: Panel) -> set[Edge]:
    positions = pd.MultiIndex.from_frame(features)
    sources, targets = (
        positions.get_indexer(pd.MultiIndex.from_frame(links[[f"{end}_layer", end]]))
        for end in ("source", "target")
    )
    sources = panel.numbering.of_feature(sources, links["lag"].to_numpy(int))
    return _as_edges(links.assign(source=sources, target=targets))


def _kinds(
    table: pd.DataFrame, families: list[list[HypothesisFamily]], alpha: float
) -> pd.DataFrame:
    """A row for each kind of edge that was tested. `alpha` is the p-value that a lone difference
    in an edge of the joint network needs."""
    by_kind = [{tuple(family.key.values()): family for family in group} for group in families]
    rows = []
    for key, edges in table.drop_duplicates([*KIND, "source", "target"]).groupby(KIND, sort=False):
        is_known = all(key in group for group in by_kind)
        least = (
            smallest_difference([group[key] for group in by_kind], alpha) if is_known else np.nan
        )
        rows.append((*key, len(edges), (edges["differs"] == YES).sum(), least))
    return pd.DataFrame(rows, columns=[*KIND, "n_tested", "n_differing", "smallest_difference"])


def _q_values(found: list[_Difference], shared: set[Edge], n_candidates: int) -> np.ndarray:
    """An edge that only a group's search took was chosen for its difference, so it is counted among
    all candidates. The joint network's edges, `shared`, weren't. Each sort has half of the error
    rate."""
    p_values = np.array([difference.p_value for difference in found])
    is_shared = np.array([difference.edge in shared for difference in found])
    q_values = np.empty(len(found))
    q_values[is_shared] = benjamini_hochberg(p_values[is_shared])
    q_values[~is_shared] = benjamini_hochberg(
        p_values[~is_shared], max(n_candidates - len(shared), 1)
    )
    return np.minimum(2 * q_values, 1)


def _without_node(panel: Panel, column: str) -> Panel:
    """The groups' column is no node of their networks, so rules about it have nothing to say."""
    variables = tuple(v for v in panel.variables if v.name != column)
    rules = panel.settings.edge_rules
    for layer in {v.layer for v in panel.variables} - {v.layer for v in variables}:
        rules = without_layer(rules, layer)
    return replace(panel, variables=variables, settings=replace(panel.settings, edge_rules=rules))


def _only(panel: Panel, visits: np.ndarray) -> Panel:
    kept = visits[:, None]
    values, previous = np.where(kept, panel.values, np.nan), np.where(kept, panel.previous, -1)
    return replace(panel, values=values, previous=previous)


def _feature_edges(structure: Structure) -> set[Edge]:
    """A contemporaneous edge is given with the later feature as its target."""
    numbering = structure.panel.numbering
    transitions = {
        edge
        for e in structure.transitions
        for edge in edges_of(e, e.families)
        if numbering.is_feature(edge[0])
    }
    return transitions | {
        (min(pair), max(pair))
        for e in structure.contemporaneous
        for pair in edges_of(e, e.families)
    }


def _credible(structure: Structure, families: list[HypothesisFamily]) -> set[Edge]:
    return _as_edges(edge_tables(structure, families)[0].query("credible == @YES"))


def _as_edges(edges: pd.DataFrame) -> set[Edge]:
    ends = zip(edges["source"], edges["target"], edges["directed"] == YES, strict=True)
    return {(a, b) if is_directed else (min(a, b), max(a, b)) for a, b, is_directed in ends}


def _n_candidates(structure: Structure) -> int:
    numbering = structure.panel.numbering
    transitions = sum(
        e.candidates.allowed[:, numbering.is_feature(e.design.nodes)].sum()
        for e in structure.transitions
    )
    pairs = sum(e.candidates.allowed.sum() for e in structure.contemporaneous) // 2
    return int(numbering.n_features + transitions + pairs)  # each feature has a self-edge


def _refit_and_test(
    joint: Structure, groups: list[Structure], edges: list[Edge], codes: np.ndarray
) -> list[_Difference]:
    """Refits every group with all of the edges, but those that some group has too few rows for."""
    weights, found = subject_weights(joint.transitions), []
    for structure in (joint, *groups):
        refit_transitions(
            structure.transitions,
            [_with_edges(equations, edges) for equations in structure.transitions],
        )
    for contemporaneous in joint.contemporaneous:
        contemporaneous.families = _with_edges(contemporaneous, edges)
    for equations in (e for e in joint.transitions + joint.contemporaneous if e.candidates.sources):
        tester = EdgeTester(equations, weights, may_segment=False)
        fits = [group.transitions[equations.candidates.layer] for group in groups]
        nodes = equations.design.nodes
        for source in (s for s in equations.candidates.sources if s.layer is not None):
            first_node, first_target = nodes[source.candidates[0]], equations.features[0]
            is_contemporaneous = equations in joint.contemporaneous
            if not is_contemporaneous and not all(first_node in fit.design.nodes for fit in fits):
                continue
            test = DifferenceTest(tester, source, codes)
            layer = equations.candidates.layer
            is_closure = source.layer == layer and is_all_closure(joint.panel, layer)
            for edge in edges:
                parent, child = edge[0] - first_node, edge[1] - first_target
                if is_closure and parent != child:
                    continue
                if 0 <= parent < len(source.candidates) and 0 <= child < len(equations.features):
                    values = [_coefficient(fit, edge[0], child, is_contemporaneous) for fit in fits]
                    found.append(_Difference(edge, values, test.p_value(child, parent)))
    return sorted(found, key=lambda difference: difference.edge[::-1])


def _coefficient(
    transitions: Equations, source: Node, child: int, is_contemporaneous: bool
) -> float:
    """For a contemporaneous edge, the correlation of the two innovations."""
    if not is_contemporaneous:
        return transitions.coefficients[child, np.searchsorted(transitions.design.nodes, source)]
    a, b = transitions.centred(ALL_ROWS).innovations[:, [child, source - transitions.features[0]]].T
    return a @ b / np.sqrt(a @ a * (b @ b) + 1e-12)


def _with_edges(equations: Equations, edges: list[Edge]) -> list[tuple[int, ...]]:
    families = [set(parents) for parents in equations.families]
    position = {node: at for at, node in enumerate(equations.design.nodes.tolist())}
    for source, target in edges:
        if source in position and target in equations.features:
            families[target - equations.features[0]].add(position[source])
    return [tuple(sorted(parents)) for parents in families]


def _described(panel: Panel, edge: Edge) -> dict[str, object]:
    source, target = (panel.numbering.feature(node) for node in edge)
    lag = panel.numbering.lag(edge[0])
    names, layers = [], [panel.layers[panel.layer_of[end]] for end in (source, target)]
    for end, layer in zip((source, target), layers, strict=True):
        names.append(layer.logs.feature_ids[end - panel.features(panel.layer_of[end])[0]])
    return {
        "source": names[0],
        "target": names[1],
        "source_layer": layers[0].name,
        "target_layer": layers[1].name,
        "lag": lag,
        "kind": SAME_SLICE if not lag else SELF if source == target else LAGGED,
    }
