"""From a layered study to a fitted network."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd

from q2_lgtm.network.edges.edge_table import edge_tables
from q2_lgtm.network.edges.hypotheses import is_all_closure
from q2_lgtm.network.evaluation.consensus import consensus_curve
from q2_lgtm.network.inference.parameters import drop_negligible_edges, fit_parameters
from q2_lgtm.network.preparation.design_checks import checked_design
from q2_lgtm.network.preparation.panel import Panel, prepare
from q2_lgtm.network.search.bootstrap import bootstrap_counts
from q2_lgtm.network.search.structure import Structure
from q2_lgtm.results.network.model import DynamicBayesianNetwork
from q2_lgtm.results.network.nodes import Edge
from q2_lgtm.results.network.parts import PHENOTYPE, NetworkSettings
from q2_lgtm.study import Study
from q2_lgtm.study.errors import counted, examples

_TOO_FEW_SUBJECTS = 10  # for a note only


def fit_network(study: Study, settings: NetworkSettings) -> DynamicBayesianNetwork:
    """Learns the structure, tests its edges, bootstraps them, and fits what inference needs."""
    study, settings = checked_design(study, settings)
    structure = Structure(prepare(study, settings))
    panel = structure.panel
    edges, kinds = edge_tables(structure)
    counts, n = bootstrap_counts(structure, range(settings.n_bootstraps)), settings.n_bootstraps
    edges["support"] = _frequencies(counts, edges["source"], edges["target"]) / (n or np.nan)
    drop_negligible_edges(structure, edges)
    edges = edges.sort_values(["target", "source"], ignore_index=True)
    nodes = _nodes(panel)
    for end in ("source", "target"):
        edges[end] = nodes["name"].to_numpy()[panel.numbering.to_rows(edges[end].to_numpy())]
    return DynamicBayesianNetwork(
        edges[list(DynamicBayesianNetwork.columns)],
        panel.notes + _notes(structure) + _untestable(kinds),
        nodes=nodes,
        kinds=kinds,
        layers=panel.summary,
        consensus_curve=consensus_curve(panel, (edges["source_layer"] == PHENOTYPE).sum()),
        settings=settings,
        visits=panel.visits,
        values=panel.values,
        previous=panel.previous,
        parameters=fit_parameters(structure),
    )


def with_bootstraps(
    network: DynamicBayesianNetwork, study: Study, replicates: range
) -> DynamicBayesianNetwork:
    """The network with its support from some of the resamples, so that others can run elsewhere."""
    counts = bootstrap_counts(Structure(prepare(study, network.settings)), replicates)
    numbering = network.parameters.numbering
    sources = numbering.of_rows(network.ends("source"), network.table["lag"].to_numpy(dtype=int))
    found = _frequencies(counts, sources, numbering.of_rows(network.ends("target")))
    return _supported(network, found, len(replicates))


def pool_bootstraps(parts: list[DynamicBayesianNetwork]) -> DynamicBayesianNetwork:
    sizes = np.array([part.settings.n_bootstraps for part in parts])
    supports = np.array([part.table["support"] for part in parts])
    return _supported(parts[0], (sizes @ supports).round(), int(sizes.sum()))


def _supported(
    network: DynamicBayesianNetwork, counts: np.ndarray, n: int
) -> DynamicBayesianNetwork:
    settings = replace(network.settings, n_bootstraps=n)
    return replace(network, table=network.table.assign(support=counts / n), settings=settings)


def _frequencies(counts: Counter[Edge], sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return np.array([counts[edge] for edge in zip(sources, targets, strict=True)])


def _nodes(panel: Panel) -> pd.DataFrame:
    assayed = ~np.isnan(panel.abundances)
    features = pd.DataFrame(
        {
            "name": np.concatenate([layer.logs.feature_ids for layer in panel.layers]),
            "layer": [panel.layers[layer].name for layer in panel.layer_of],
            "discrete": False,
            "constant": False,
            "prevalence": (panel.abundances > 0).sum(axis=0) / assayed.sum(axis=0),
            "mean": np.nanmean(panel.abundances, axis=0),
        }
    )
    variables = [(v.name, v.layer, v.discrete, v.constant, np.nan, np.nan) for v in panel.variables]
    rows = [*features.itertuples(index=False, name=None), *variables]
    return pd.DataFrame(rows, columns=features.columns)


def _untestable(kinds: pd.DataFrame) -> tuple[str, ...]:
    return tuple(
        f"The study is too small to test {row.kind} edges from the {row.source_layer} to the "
        f"{row.target_layer}. That none is credible says nothing."
        for row in kinds[kinds["smallest_effect"].isna() & (kinds["n_credible"] == 0)].itertuples()
    )


def _notes(structure: Structure) -> tuple[str, ...]:
    panel, n_subjects = structure.panel, len(structure.panel.visits.subject_ids)
    notes = [note for equations in structure.transitions for note in equations.candidates.notes]
    used = {variable.name for variable in panel.variables}
    if flat := [name for name in panel.visits.columns.covariates if name not in used]:
        notes.append(f"Left out {examples(flat)}: the samples that remain have only one value.")
    for position, layer in enumerate(panel.layers):
        if is_all_closure(panel, position):
            notes.append(
                f"The {layer.name} are shares of only "
                f"{counted(len(layer.logs.reference_ids), 'prevalent feature')}, and an edge "
                "between two moves all the others. Edges among fewer than five can't be tested, so "
                "none is credible. Use more topics, or a lower rank."
            )
    if not panel.within:
        notes.append(
            "Pooled dynamics mistake stable differences between subjects for effects over time, so "
            "even a credible edge may mean only that its two ends are high in the same subjects."
        )
    if panel.visits.columns.has_clusters:
        notes.append(
            f"Tests, bootstraps and folds take the {panel.subject_clusters.max() + 1:,} clusters "
            f"of {panel.visits.columns.cluster!r} as their units."
        )
    if n_subjects < _TOO_FEW_SUBJECTS:
        notes.append(
            f"With {counted(n_subjects, 'subject')}, edges and their tests describe these "
            "subjects and not a population, and bootstrap support says little."
        )
    return tuple(notes)
