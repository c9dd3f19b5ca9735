"""Posteriors of chosen targets, and how surprising each observed value is."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from q2_lgtm.network.inference.kalman_filter import filters_in_batches
from q2_lgtm.network.inference.phenotype_classifier import PhenotypeClassifier
from q2_lgtm.network.inference.state_space import MAX_ROWS, StateSpaceModel
from q2_lgtm.network.preparation import logs
from q2_lgtm.network.preparation.scaling import abundances, as_logs
from q2_lgtm.results.network.findings import NetworkPosterior
from q2_lgtm.results.network.model import DynamicBayesianNetwork
from q2_lgtm.results.network.parts import PHENOTYPE
from q2_lgtm.study import InputError, Study, Visits
from q2_lgtm.study.errors import examples
from q2_lgtm.study.limits import check_limit

_LEAST_PROBABILITY = 1e-300  # near the least float, so that a surprise is finite


def infer(
    network: DynamicBayesianNetwork, study: Study, targets: list[str] | None
) -> NetworkPosterior:
    """The filtered posterior of each target at each visit, and each observed value's
    leave-one-out prediction. `targets` name layers, features or the phenotype, and are withheld
    at every visit. The phenotype's probabilities are calibrated: see `phenotype_classifier`."""
    model = StateSpaceModel(network.parameters, network.visits, network.settings)
    is_target = _targets(network, study, targets)
    p, visits = model.n_features, study.visits
    check_limit(
        len(visits) * p, MAX_ROWS, "The posterior", "rows", "Pass fewer subjects at a time."
    )
    values, columns = model.read(study)
    evidence, given = np.where(is_target[:p], np.nan, values), columns.copy()
    span = np.array([], dtype=int) if model.phenotype is None else model.spans[model.phenotype]
    if is_target[p:].any():
        given[:, span] = np.nan
    means, spreads, tails = np.empty((3, *values.shape))
    wanted = is_target[:p] | ~np.isnan(values)
    for kalman, rows_by_visit in filters_in_batches(model, visits.subjects, values, given):
        for rows in rows_by_visit:
            kalman.predict(visits.times[rows, None], given[rows], wanted[rows])
            found = kalman.update_leaving_one_out(evidence[rows])
            with np.errstate(invalid="ignore", divide="ignore"):  # layers that didn't move
                means[rows], spreads[rows] = found.mean, found.spread
                tails[rows] = found.tail(values[rows])

    cells = _in_units(model, study, means, spreads)
    with np.errstate(invalid="ignore", divide="ignore"):
        cells |= {"z_score": (values - means) / spreads, "surprise": _surprise(tails)}
    names, layers = (network.nodes[name].to_numpy()[:p] for name in ("name", "layer"))
    roles = np.where(is_target[:p], "target", "evidence").astype(object)
    parts = [(wanted, cells | {"layer": layers, "variable": names, "role": roles})]
    if model.phenotype is not None:
        phenotype, n_screened = (
            model.variables[model.phenotype],
            network.layers["n_features_screened"],
        )
        classifier = PhenotypeClassifier(model, network.values, n_screened.to_numpy(int))
        probabilities = classifier.probabilities(evidence, visits.subjects, given)
        is_observed = model.phenotypes(columns)[:, None] == np.arange(probabilities.shape[1])
        posterior = {
            "layer": PHENOTYPE,
            "variable": phenotype.name,
            "role": "target",
            "level": phenotype.levels.to_numpy(),
            "probability": probabilities,
            "surprise": np.where(is_observed, _surprise(probabilities), np.nan),
        }
        parts.insert(
            0, (np.broadcast_to(np.isnan(given[:, span[:1]]), probabilities.shape), posterior)
        )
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
    model: StateSpaceModel, study: Study, means: np.ndarray, spreads: np.ndarray
) -> dict[str, np.ndarray]:
    names = ("predicted", "observed", "log_mean", "log_sd")
    cells = {name: np.full(means.shape, np.nan) for name in names}
    layers = {layer.name: layer for layer in study.layers}
    for position, fitted in enumerate(model.layers):
        at = model.layer_of == position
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
        cells["log_mean"][:, at] = log_means
        cells["log_sd"][:, at] = spreads[:, at] * fitted.spreads
    return cells


def _surprise(probabilities: np.ndarray) -> np.ndarray:
    return -np.log10(np.maximum(probabilities, _LEAST_PROBABILITY))
