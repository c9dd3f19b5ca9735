"""A network for each group on one set of features, and a test of each edge's difference."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from q2_lgtm.network.edges.clusters import subject_weights
from q2_lgtm.network.edges.difference_test import DifferenceTest
from q2_lgtm.network.edges.edge_table import edge_tables, q_values_of
from q2_lgtm.network.edges.p_values import Tester
from q2_lgtm.network.preparation.panel import MIN_ROWS, Panel, fit_trend, prepare, trend_basis
from q2_lgtm.network.regression.estimation import Equations, estimate
from q2_lgtm.network.search.structure import Edge, Structure, edges_of
from q2_lgtm.results.network.findings import NetworkComparison
from q2_lgtm.results.network.model import LAGGED, NO, SAME_SLICE, SELF, YES
from q2_lgtm.results.network.parts import NetworkSettings
from q2_lgtm.study import InputError, Study
from q2_lgtm.study.errors import counted
from q2_lgtm.study.subject_groups import check_groups, subject_values

_UNLIKE_GAPS = np.log2(1.2)  # between groups' geometric means


@dataclass(frozen=True, eq=False)
class _Difference:
    edge: Edge
    coefficients: list[float]  # by group
    p_value: float


def compare(study: Study, settings: NetworkSettings, column: str) -> NetworkComparison:
    """Edges between features are compared. The study has `column` among its covariates."""
    if settings.search == "phenotype-centred" and column == settings.phenotype_column:
        raise InputError(
            "A phenotype-centred search can't run within groups of the phenotype itself. Choose "
            "another search."
        )
    panel = prepare(study, settings)
    visits = panel.visits
    check_groups(visits.frame[column], visits.frame[visits.columns.individual_id], "group column")
    names, codes = visits.frame[column].cat.categories, subject_values(visits, column)
    panel = replace(panel, variables=tuple(v for v in panel.variables if v.name != column))
    members = [codes[visits.subjects] == code for code in range(len(names))]
    panel = _with_matched_gaps(panel, members)
    sizes = pd.concat([_sizes(panel, *group) for group in zip(members, names, strict=True)])
    panel = _about_own_trends(panel, members)
    joint, groups = (
        Structure(_only(panel, np.any(members, axis=0))),
        [Structure(_only(panel, m)) for m in members],
    )

    own_edges = [_feature_edges(group) for group in groups]
    credible = [_credible(group) for group in groups]
    counts = [group.bootstrap(range(settings.n_bootstraps)) for group in groups]
    shared = _feature_edges(joint)
    n_candidates = _n_candidates(joint)
    found = _differences(joint, groups, sorted(shared.union(*own_edges)), codes)
    # An edge that only a group's search took was chosen for its difference, so it is counted among
    # all candidates. The joint network's edges weren't. Each sort has half of the error rate.
    p_values, is_shared = (
        np.array([d.p_value for d in found]),
        np.array([d.edge in shared for d in found]),
    )
    q_values = np.empty(len(found))
    q_values[is_shared] = q_values_of(p_values[is_shared])
    q_values[~is_shared] = q_values_of(p_values[~is_shared], max(n_candidates - len(shared), 1))
    rows = [
        _described(panel, difference.edge)
        | {"group": name, "coefficient": value, "difference": value - difference.coefficients[0]}
        | {"p_value": difference.p_value, "q_value": q, "differs": YES if q <= settings.fdr else NO}
        | {"selected": YES if difference.edge in taken else NO}
        | {"credible": YES if difference.edge in passed else NO}
        | {"support": count[difference.edge] / (settings.n_bootstraps or np.nan)}
        for difference, q in zip(found, np.minimum(2 * q_values, 1), strict=True)
        for name, value, taken, passed, count in zip(
            names, difference.coefficients, own_edges, credible, counts, strict=True
        )
    ]
    notes = [*panel.notes]
    if n_blank := (codes < 0).sum():
        notes.append(f"Left out {counted(n_blank, 'subject')} with no {column!r}.")
    for name, group in zip(names, groups, strict=True):
        notes += [
            f"In group {name!r}: {note}" for steps in group.steps for note in steps.candidates.notes
        ]
    return NetworkComparison(
        pd.DataFrame(rows),
        tuple(notes),
        groups=sizes.reset_index(drop=True),
        group_column=column,
        fdr=settings.fdr,
    )


def _sizes(panel: Panel, members: np.ndarray, name: str) -> pd.DataFrame:
    rows = []
    for layer, previous in zip(panel.layers, panel.previous.T, strict=True):
        ends = members & (previous >= 0)
        subjects, times = panel.visits.subjects[ends], panel.visits.times
        n_subjects = len(np.unique(subjects))
        if len(subjects) - n_subjects * panel.within < MIN_ROWS:
            raise InputError(
                f"Too few transitions in group {name!r}: {len(subjects)} in the {layer.name}, from "
                f"{counted(n_subjects, 'subject')}, and it takes {MIN_ROWS} beyond one a subject. "
                "Only gaps between visits that all groups have are compared. Merge or remove the "
                "group, leave out the layer, raise `max_gap`, or thin the denser group."
            )
        gap = np.median(times[ends] - times[previous[ends]])
        rows.append((name, layer.name, n_subjects, len(subjects), gap))
    return pd.DataFrame(
        rows, columns=["group", "layer", "n_subjects", "n_transitions", "typical_gap"]
    )


def _with_matched_gaps(panel: Panel, members: list[np.ndarray]) -> Panel:
    """Coefficients fade with the gap, so groups on different schedules are thinned to one."""
    previous, times, notes = panel.previous.copy(), panel.visits.times, list(panel.notes)
    draws = np.random.default_rng(panel.settings.random_seed).random(len(times))
    for layer, starts in zip(panel.layers, previous.T, strict=True):
        groups = [np.flatnonzero(group & (starts >= 0)) for group in members]
        gaps = [np.log2((times[ends] - times[starts[ends]]) / layer.typical_gap) for ends in groups]
        if not all(map(len, gaps)) or np.ptp([found.mean() for found in gaps]) < _UNLIKE_GAPS:
            continue
        bins = [(2 * found + 8.01).round().clip(0, 16).astype(int) for found in gaps]
        shares = np.array([np.bincount(found, minlength=17) / len(found) for found in bins])
        for ends, found, kept in zip(
            groups, bins, shares.min(axis=0) / (shares + 1e-12), strict=True
        ):
            starts[ends[draws[ends] * kept.max() >= kept[found]]] = -1
        notes.append(
            f"The groups' {layer.name} were sampled at different intervals, so transitions were "
            "left out at random until their gaps matched."
        )
    return replace(panel, previous=previous, notes=tuple(notes))


def _about_own_trends(panel: Panel, members: list[np.ndarray]) -> Panel:
    """A trend that one group has and another lacks would pass for a difference in dynamics."""
    values, visits = panel.values.copy(), panel.visits
    for layer, fitted in enumerate(panel.layers):
        for rows in (group & panel.assayed(layer) for group in members):
            cells, basis = (
                np.ix_(rows, panel.features(layer)),
                trend_basis(visits.times[rows], fitted.knots),
            )
            values[cells] -= basis @ fit_trend(
                values[cells], basis, visits.subjects[rows] * panel.within
            )
    return replace(panel, values=values)


def _only(panel: Panel, visits: np.ndarray) -> Panel:
    kept = visits[:, None]
    values, previous = np.where(kept, panel.values, np.nan), np.where(kept, panel.previous, -1)
    return replace(panel, values=values, previous=previous)


def _feature_edges(structure: Structure) -> set[Edge]:
    """Peers are given with the later feature as the target."""
    p = structure.panel.values.shape[1]
    steps = {edge for e in structure.steps for edge in edges_of(e, e.families) if edge[0] < 2 * p}
    return steps | {
        (min(pair), max(pair)) for e in structure.peers for pair in edges_of(e, e.families)
    }


def _credible(structure: Structure) -> set[Edge]:
    edges = edge_tables(structure)[0].query("credible == @YES")
    ends = zip(edges["source"], edges["target"], edges["directed"] == YES, strict=True)
    return {(a, b) if is_directed else (min(a, b), max(a, b)) for a, b, is_directed in ends}


def _n_candidates(structure: Structure) -> int:
    p = structure.panel.values.shape[1]
    steps = sum(e.candidates.allowed[:, e.design.ids < 2 * p].sum() for e in structure.steps)
    return int(p + steps + sum(e.candidates.allowed.sum() for e in structure.peers) // 2)


def _differences(
    joint: Structure, groups: list[Structure], edges: list[Edge], codes: np.ndarray
) -> list[_Difference]:
    """Refits every group with all of the edges, but those that some group has too few rows for."""
    weights, found = subject_weights(joint.steps), []
    for structure in (joint, *groups):
        estimate(structure.steps, [_with_edges(equations, edges) for equations in structure.steps])
    for peers in joint.peers:
        peers.families = _with_edges(peers, edges)
    for equations in (e for e in joint.steps + joint.peers if e.candidates.sources):
        tester = Tester(equations, weights, may_cut=False)
        fits, ids = (
            [group.steps[equations.candidates.layer] for group in groups],
            equations.design.ids,
        )
        for source in (s for s in equations.candidates.sources if s.layer is not None):
            first_id, first_target = ids[source.candidates[0]], equations.features[0]
            is_peer = equations in joint.peers
            if not is_peer and not all(first_id in fit.design.ids for fit in fits):
                continue
            test = DifferenceTest(tester, source, codes)
            for edge in edges:
                parent, child = edge[0] - first_id, edge[1] - first_target
                if 0 <= parent < len(source.candidates) and 0 <= child < len(equations.features):
                    values = [_coefficient(fit, edge[0], child, is_peer) for fit in fits]
                    found.append(_Difference(edge, values, test.p_value(child, parent)))
    return sorted(found, key=lambda difference: difference.edge[::-1])


def _coefficient(steps: Equations, source: int, child: int, is_peer: bool) -> float:
    """For peers, the correlation of their shocks."""
    if not is_peer:
        return steps.coefficients[child, np.searchsorted(steps.design.ids, source)]
    a, b = steps.centred(frozenset()).shocks[:, [child, source - steps.features[0]]].T
    return a @ b / np.sqrt(a @ a * (b @ b) + 1e-12)


def _with_edges(equations: Equations, edges: list[Edge]) -> list[tuple[int, ...]]:
    families = [set(parents) for parents in equations.families]
    position = {id_: at for at, id_ in enumerate(equations.design.ids.tolist())}
    for source, target in edges:
        if source in position and target in equations.features:
            families[target - equations.features[0]].add(position[source])
    return [tuple(sorted(parents)) for parents in families]


def _described(panel: Panel, edge: Edge) -> dict[str, object]:
    (lag, source), target = divmod(edge[0], panel.values.shape[1]), edge[1]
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
