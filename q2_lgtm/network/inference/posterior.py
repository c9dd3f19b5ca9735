"""Posteriors of chosen targets, and how surprising each observed value is."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from q2_lgtm.network.inference.kalman_filter import side_by_side
from q2_lgtm.network.inference.state_space import MAX_ROWS, System
from q2_lgtm.network.preparation import logs
from q2_lgtm.network.preparation.panel import abundances, as_logs
from q2_lgtm.results.network.findings import NetworkPosterior
from q2_lgtm.results.network.model import DynamicBayesianNetwork
from q2_lgtm.results.network.parts import PHENOTYPE
from q2_lgtm.study import InputError, Study, Visits
from q2_lgtm.study.errors import examples
from q2_lgtm.study.limits import check_limit

_LEAST_CHANCE = 1e-300


def infer(
    network: DynamicBayesianNetwork, study: Study, targets: list[str] | None
) -> NetworkPosterior:
    """Targets are withheld from the evidence at every visit."""
    system = System(network.parameters, network.visits, network.settings)
    is_target = _targets(network, study, targets)
    p, visits = system.n_features, study.visits
    check_limit(
        len(visits) * p, MAX_ROWS, "The posterior", "rows", "Pass fewer subjects at a time."
    )
    values, columns = system.read(study)
    evidence, given = np.where(is_target[:p], np.nan, values), columns.copy()
    span = np.array([], dtype=int) if system.phenotype is None else system.spans[system.phenotype]
    if is_target[p:].any():
        given[:, span] = np.nan
    means, spreads, tails = np.empty((3, *values.shape))
    chances = np.zeros((len(values), len(span) + 1))
    wanted = is_target[:p] | ~np.isnan(values)
    for tracker, in_turn in side_by_side(system, visits.subjects, values, given):
        for rows in in_turn:
            tracker.advance(visits.times[rows, None], given[rows], wanted[rows])
            found, n = tracker.cross_predict(evidence[rows]), len(rows)
            with np.errstate(invalid="ignore", divide="ignore"):  # layers that didn't move
                means[rows], spreads[rows] = found.mean, found.spread
                tails[rows] = found.tail(values[rows])
            chances[rows, tracker.levels[:, :n]] = tracker.probabilities[:, :n]

    cells = _in_units(system, study, means, spreads)
    with np.errstate(invalid="ignore", divide="ignore"):
        cells |= {"z_score": (values - means) / spreads, "surprise": _surprise(tails)}
    names, layers = (network.nodes[name].to_numpy()[:p] for name in ("name", "layer"))
    roles = np.where(is_target[:p], "target", "evidence").astype(object)
    parts = [(wanted, cells | {"layer": layers, "variable": names, "role": roles})]
    if system.phenotype is not None:
        phenotype = system.variables[system.phenotype]
        is_observed = system.phenotypes(columns)[:, None] == np.arange(chances.shape[1])
        posterior = {
            "layer": PHENOTYPE,
            "variable": phenotype.name,
            "role": "target",
            "level": phenotype.levels.to_numpy(),
            "probability": chances,
            "surprise": np.where(is_observed, _surprise(chances), np.nan),
        }
        parts.insert(0, (np.broadcast_to(np.isnan(given[:, span[:1]]), chances.shape), posterior))
    return NetworkPosterior(_long_table(parts, visits), study.notes)


def _long_table(parts: list[tuple[np.ndarray, dict[str, Any]]], visits: Visits) -> pd.DataFrame:
    """A row for each true cell of the parts' (visits, nodes) masks, visit by visit. A part's
    columns broadcast to its mask, and those that it lacks are blank."""
    subjects = visits.subject_ids.to_numpy()[visits.subjects]
    of_visits = {"subject": subjects[:, None], "time": visits.times[:, None]}
    kept, table = np.hstack([mask for mask, _ in parts]), {}
    for name, kind in NetworkPosterior.columns.items():
        dtype = object if kind is str else kind
        cells: list[np.ndarray] = [
            np.broadcast_to(np.asarray((of_visits | part).get(name, np.nan), dtype), mask.shape)
            for mask, part in parts
        ]
        table[name] = np.hstack(cells)[kept]
    return pd.DataFrame(table, copy=False)


def _targets(
    network: DynamicBayesianNetwork, study: Study, targets: list[str] | None
) -> np.ndarray:
    """A mask of the nodes. By default: the phenotype, and the layers that have no table."""
    nodes = network.nodes
    possible = (nodes.index < network.values.shape[1]) | (nodes["layer"] == PHENOTYPE).to_numpy()
    if targets is None:
        return possible & ~nodes["layer"].isin([layer.name for layer in study.layers]).to_numpy()
    names, layers = nodes["name"][possible], nodes["layer"][possible].unique()
    if unknown := [name for name in targets if name not in {*names, *layers}]:
        raise InputError(
            f"The targets {examples(unknown)} are not in the network. Name its phenotype column, "
            f"a whole layer ({examples(layers)}) or its features, such as {examples(names, 3)}."
        )
    return possible & (nodes["name"].isin(targets) | nodes["layer"].isin(targets)).to_numpy()


def _in_units(
    system: System, study: Study, means: np.ndarray, spreads: np.ndarray
) -> dict[str, np.ndarray]:
    names = ("predicted", "observed", "log_mean", "log_sd")
    cells = {name: np.full(means.shape, np.nan) for name in names}
    layers = {layer.name: layer for layer in study.layers}
    for position, fitted in enumerate(system.layers):
        at = system.layer_of == position
        log_means = as_logs(means[:, at], fitted, study.visits.times)
        # Where a composition wasn't assayed, its shares are closed with the usual remainder.
        totals = np.logaddexp(logsumexp(log_means, axis=1), fitted.remainder_mean)
        shifts = -totals * fitted.logs.compositional
        if (layer := layers.get(fitted.name)) is not None:
            cells["observed"][:, at] = abundances(layer, fitted)
            known = logs.denominators(layer.values, layer.feature_ids, fitted.logs)
            shifts = np.where(layer.assayed, known, shifts)
        predicted = np.exp(log_means + shifts[:, None])
        cells["predicted"][:, at] = predicted.clip(max=1 if fitted.logs.compositional else np.inf)
        cells["log_mean"][:, at], cells["log_sd"][:, at] = (
            log_means,
            spreads[:, at] * fitted.spreads,
        )
    return cells


def _surprise(chances: np.ndarray) -> np.ndarray:
    return -np.log10(np.maximum(chances, _LEAST_CHANCE))
