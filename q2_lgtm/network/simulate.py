"""Simulated layered studies whose network is known."""

from dataclasses import dataclass

import biom
import numpy as np
import pandas as pd

from q2_lgtm.network.preparation.edge_rules import DEFAULT_RULES
from q2_lgtm.results.network.parts import LAYERS
from q2_lgtm.study.study import COMPOSITIONAL

_BURN_IN = 30


@dataclass(frozen=True)
class NetworkSimulation:
    n_subjects: int = 100
    n_visits: int = 12
    n_features: tuple[int, int, int] = (20, 20, 20)  # taxa, pathways, metabolites; 0 for none
    n_edges: int = 4  # for each default rule among the layers
    effects: tuple[float, float] = (0.3, 0.5)  # the range of the edges' sizes
    persistence: tuple[float, float] = (0.3, 0.5)  # the range of the self coefficients
    innovation_correlation: float = 0.0  # of features 1 and 2, 3 and 4, ... in each layer
    intercept_spread: float = 1.0  # between subjects, in standard deviations of an innovation
    trend: float = 1.0  # a typical feature's change over the study
    missing: float = 0.15  # the share of assays that each layer but the taxa lacks
    n_shifted: int = 0  # the first features of each layer, whose intercept the phenotype shifts
    shift: float = 1.5
    depth: int | None = None  # reads a sample, which brings zeros; None gives exact proportions
    seed: int = 0


@dataclass(frozen=True, eq=False)
class SimulatedLayers:
    tables: dict[str, biom.Table]
    metadata: pd.DataFrame  # `subject`, `week` and `diagnosis`
    edges: pd.DataFrame  # `source`, `target`, `lag` and `coefficient`, self-edges too


def simulate_layers(settings: NetworkSimulation) -> SimulatedLayers:
    """Logs are subject intercepts, plus trends, plus a stationary structural vector
    autoregression whose edges follow the default rules."""
    rng = np.random.default_rng(settings.seed)
    layer_of = np.repeat(LAYERS, settings.n_features)
    rank = np.concatenate([np.arange(n) for n in settings.n_features])  # within the layer
    stems = {"taxa": "taxon", "pathways": "pathway", "metabolites": "metabolite"}
    names = np.array([f"{stems[name]}_{j + 1:03d}" for name, j in zip(layer_of, rank, strict=True)])
    effects = _effects(settings, layer_of, rng)
    n_subjects, n_visits, p = settings.n_subjects, settings.n_visits, len(names)

    is_case = np.arange(n_subjects) % 2 == 1
    intercepts = rng.normal(size=p) + settings.intercept_spread * rng.normal(
        size=(n_subjects, 1, p)
    )
    intercepts[is_case] += settings.shift * (rank < settings.n_shifted) * (-1) ** rank
    progress = np.sqrt(np.linspace(0, 1, n_visits))[:, None]
    trends = settings.trend * progress * rng.normal(size=p)
    values = np.exp(intercepts + trends + _deviations(settings, effects, rank, rng)).reshape(-1, p)

    subjects = np.repeat([f"subject_{i + 1:03d}" for i in range(n_subjects)], n_visits)
    weeks = np.tile(2.0 * np.arange(n_visits), n_subjects)
    ids = pd.Index([f"{s}_week_{w:g}" for s, w in zip(subjects, weeks, strict=True)], name="id")
    diagnoses = np.repeat(np.where(is_case, "disease", "control"), n_visits)
    metadata = pd.DataFrame({"subject": subjects, "week": weeks, "diagnosis": diagnoses}, ids)
    tables = {}
    for name in dict.fromkeys(layer_of.tolist()):
        kept = rng.random(len(ids)) >= settings.missing * (name != "taxa")
        layer = values[np.ix_(kept, layer_of == name)]
        if name in COMPOSITIONAL:
            layer /= layer.sum(axis=1, keepdims=True)
            layer = rng.multinomial(settings.depth, layer) if settings.depth else layer
        tables[name] = biom.Table(layer.T, names[layer_of == name].tolist(), ids[kept])
    lags, targets, sources = effects.nonzero()
    edges = {"source": names[sources], "target": names[targets], "lag": lags}
    return SimulatedLayers(
        tables, metadata, pd.DataFrame(edges | {"coefficient": effects[effects != 0]})
    )


def _effects(
    settings: NetworkSimulation, layer_of: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """(lags, targets, sources). A feature has at most two parents beside itself."""
    p = len(layer_of)
    while True:
        effects = np.zeros((2, p, p))
        effects[1] = np.diag(rng.uniform(*settings.persistence, p))
        for rule in DEFAULT_RULES:
            is_open = (layer_of == rule.target) & ((effects != 0).sum(axis=(0, 2)) < 3)
            sources = rng.permutation(np.flatnonzero(layer_of == rule.source))[: settings.n_edges]
            for source, target in zip(sources, rng.permutation(is_open.nonzero()[0]), strict=False):
                if source != target:
                    size = rng.uniform(*settings.effects)
                    effects[rule.lag, target, source] = rng.choice([-size, size])
        step = np.linalg.solve(np.eye(p) - effects[0], effects[1])
        if np.abs(np.linalg.eigvals(step)).max() < max(0.9, settings.persistence[1] + 0.01):
            return effects


def _deviations(
    settings: NetworkSimulation, effects: np.ndarray, rank: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """(subjects, visits, features) from the stationary process."""
    p, rho = len(rank), settings.innovation_correlation
    within_slice, seconds = np.linalg.inv(np.eye(p) - effects[0]), np.flatnonzero(rank % 2)
    series = [np.zeros((settings.n_subjects, p))]
    for _ in range(_BURN_IN + settings.n_visits):
        innovations = rng.normal(size=series[0].shape)
        innovations[:, seconds] = (
            rho * innovations[:, seconds - 1] + np.sqrt(1 - rho**2) * innovations[:, seconds]
        )
        series.append((series[-1] @ effects[1].T + innovations) @ within_slice.T)
    return np.stack(series[-settings.n_visits :], axis=1)
