"""A network whose edges are set by hand."""

from types import SimpleNamespace

import numpy as np
import pandas as pd

from q2_lgtm.plugin.network.visualizers import shown_network
from q2_lgtm.results.network.model import DynamicBayesianNetwork
from q2_lgtm.results.network.parts import LAYERS, NetworkSettings
from q2_lgtm.study import Columns, Visits

N_SUBJECTS, N_VISITS = 12, 5
KIND = ["source_layer", "target_layer", "lag", "kind"]


def network(reference_levels=(), **changes):
    """As the report takes it."""
    return shown_network(fitted_network(**changes), reference_levels)


def fitted_network(suffix="", n_features=4, q_value=0.01, dynamics="within"):
    """Taxa feed pathways, and those metabolites. Metabolite 0 lowers taxon 1 a visit later."""
    names = {layer: [f"{layer} {n}{suffix}" for n in range(n_features)] for layer in LAYERS}
    names["phenotype"] = [f"diagnosis{suffix}"]
    nodes = pd.DataFrame(
        [(name, layer) for layer in names for name in names[layer]], columns=["name", "layer"]
    ).assign(prevalence=1.0)
    every = range(n_features)
    rows = [
        ("metabolites", 0, "taxa", 1, 1, "lagged", -0.4, q_value, 0.9),
        ("taxa", 2, "taxa", 3, 1, "lagged", 0.1, 0.8, 0.2),
        ("phenotype", 0, "taxa", 0, 0, "subject level", 0.7, q_value, 0.8),
        ("taxa", 0, "taxa", 2, 0, "same slice", 0.3, q_value, 0.6),
        *(("taxa", n, "pathways", n, 0, "same slice", 0.5, q_value, 0.7) for n in every),
        *(("pathways", n, "metabolites", n, 0, "same slice", 0.5, q_value, 0.7) for n in every),
        *((layer, n, layer, n, 1, "self", 0.3, q_value, 1.0) for layer in LAYERS for n in every),
    ]
    columns = "source_layer source target_layer target lag kind coefficient q_value support"
    edges = pd.DataFrame(rows, columns=columns.split())
    for end in ("source", "target"):
        edges[end] = [names[layer][n] for layer, n in edges[[f"{end}_layer", end]].to_numpy()]
    edges = edges.assign(
        directed=np.where(edges.index == 3, "no", "yes"),
        credible=np.where(edges["q_value"] <= 0.1, "yes", "no"),
        level=np.where(edges["source_layer"] == "phenotype", f"ill{suffix}", None),
        p_value=edges["q_value"] / 10,
        log_bayes_factor=5.0,
        n_rows=48,
    )
    kinds = edges.groupby(KIND, as_index=False).agg(
        n_edges=("lag", "size"), n_credible=("credible", lambda cells: sum(cells == "yes"))
    )
    kinds = kinds.assign(
        n_candidates=np.where(kinds["kind"] == "self", n_features, n_features**2),
        smallest_effect=0.35,
    )
    subjects, times = np.indices((N_SUBJECTS, N_VISITS)).reshape(2, -1)
    levels = ["well", f"ill{suffix}", "cured"]
    frame = pd.DataFrame(
        {
            "week": times.astype(float),
            "subject": pd.Categorical.from_codes(subjects, [f"{n}{suffix}" for n in range(12)]),
            f"diagnosis{suffix}": pd.Categorical.from_codes(subjects % 3, levels),
        }
    )
    values = np.random.default_rng(0).normal(size=(len(frame), 3 * n_features))
    values[0, 2 * n_features :] = np.nan  # one visit lacks metabolites
    previous = np.where(times > 0, np.arange(len(frame)) - 1, -1)
    scale = {"logs": SimpleNamespace(compositional=True), "spreads": np.ones(n_features)}
    return DynamicBayesianNetwork(
        table=edges,
        nodes=nodes,
        kinds=kinds,
        layers=pd.DataFrame({"layer": LAYERS, "n_features": n_features}),
        consensus_curve=pd.DataFrame(
            {"n_edges": [0, 1], "accuracy": [0.5, 0.7], "chosen": [False, True]}
        ),
        settings=NetworkSettings(phenotype_column=f"diagnosis{suffix}", dynamics=dynamics),
        visits=Visits(frame, Columns("week", "subject", (f"diagnosis{suffix}",))),
        values=values,
        previous=np.column_stack([previous] * 3),
        parameters=SimpleNamespace(layers=[SimpleNamespace(name=n, **scale) for n in LAYERS]),
    )
