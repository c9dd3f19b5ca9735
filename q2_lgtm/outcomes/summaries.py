"""From histories of any length and spacing to rows of one length.

Each feature is seen in three ways: its log abundance where it is present, its presence, and its
square root, which stresses blooms. Each of these *series* loses the population's trend, and is then
averaged over the whole history and within windows of time. Averages of few samples are shrunk, so a
missing visit or layer counts as nothing unusual.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from q2_lgtm.outcomes.histories import Histories
from q2_lgtm.outcomes.topic_shares import fit_topics, topic_shares
from q2_lgtm.results.outcomes.model import (
    LEAST_SUBJECTS,
    N_PERIODS,
    TOPICS,
    Encoding,
    LayerEncoding,
)
from q2_lgtm.study import InputError, Layer, Study
from q2_lgtm.study.grouping import summing
from q2_lgtm.study.table import with_columns

LEAST_PREVALENCE = 0.1  # of subjects
MOST_FEATURES = 1000  # of each layer, which bounds time and memory

_QUANTILES = np.linspace(0.025, 0.975, 20)  # not the extremes, which are single visits
_WINDOW_SD = 0.6 / N_PERIODS  # neighbouring windows overlap, so no visit falls between them
_MOST_SDS = 3  # a log abundance counts as at most this unusual
# Each is a prior's weight, in samples.
_PRIOR_SAMPLES_OF_MEAN = 2  # that a subject is like the population
_PRIOR_SAMPLES_OF_WINDOW = 0.5  # that a window is like the rest of the subject's history
_PRIOR_SAMPLES_OF_VARIANCE = 2  # that a feature's log abundance has a variance of 2


def fit_encoding(histories: Histories, n_topics: int) -> Encoding:
    """Chooses features, learns topics, and finds what is usual. It never sees the outcome."""
    study, rows = histories.study, histories.rows()
    subjects, times = study.visits.subjects[rows], study.visits.times[rows]
    knots, knot_of = np.unique(np.quantile(times, _QUANTILES), return_inverse=True)
    positions = np.bincount(knot_of, _QUANTILES) / np.bincount(knot_of)
    periods = _periods(np.interp(times, knots, positions))
    layers: list[LayerEncoding] = []
    for layer in study.layers:
        feature_ids = _common_features(layer.subset(rows), subjects)
        if feature_ids.empty and layers:
            continue
        if feature_ids.empty:
            raise InputError(
                f"No feature of the table is found in {LEAST_SUBJECTS} or more of the training "
                "subjects. Collapse it with `qiime taxa collapse`, or use more subjects."
            )
        values, assayed = _dense(layer, feature_ids, rows), layer.assayed[rows]
        layers.append(
            _fit_layer(layer.name, layer.compositional, feature_ids, values, assayed, periods)
        )
        if layer is study.layers[0]:
            loadings = fit_topics(values[assayed], subjects[assayed], n_topics)
            taxa, has_taxa = values, assayed
    if len(loadings):
        shares = topic_shares(taxa, loadings)
        names = pd.Index([f"topic_{number + 1}" for number in range(len(loadings))], dtype=object)
        layers.append(_fit_layer(TOPICS, False, names, shares, has_taxa, periods))
    return Encoding(knots, positions, tuple(layers), loadings)


def summarise(histories: Histories, encoding: Encoding) -> np.ndarray:
    """(histories, series, summaries). Series go by layer, then view, then feature.

    The summaries are the whole history's mean, each window's, and each window's less the whole's.
    """
    owners, pair_rows = histories.pairs()
    rows, places = np.unique(pair_rows, return_inverse=True)
    times = histories.study.visits.times[rows]
    positions = np.interp(times, encoding.times, encoding.positions)
    if histories.outcome.horizon is None:
        weights = _windows(positions)[places].T
    else:
        visits_ago = histories.last_rows[owners] - pair_rows
        weights = np.array([visits_ago == 0, 0.5**visits_ago])
    whole, *windows = (
        csr_matrix((cells, (owners, places)), dtype=np.float32)
        for cells in (np.ones(len(owners)), *weights)
    )

    periods = _periods(positions)
    summaries = np.empty((len(histories), encoding.n_series, 1 + 2 * len(windows)), np.float32)
    start = 0
    for layer, values, assayed in layer_values(histories.study, encoding, rows):
        views = _views(layer, values, assayed)
        for trend, (series, is_seen) in zip(layer.trends, views, strict=True):
            residuals = (series - periods @ trend) * is_seen
            mean = whole @ residuals / (whole @ is_seen + _PRIOR_SAMPLES_OF_MEAN)
            prior = _PRIOR_SAMPLES_OF_WINDOW
            local = [(w @ residuals + prior * mean) / (w @ is_seen + prior) for w in windows]
            block = summaries[:, start : (start := start + len(layer.feature_ids))]
            np.stack([mean, *local, *(each - mean for each in local)], axis=2, out=block)
    return summaries


def layer_values(
    study: Study, encoding: Encoding, rows: np.ndarray
) -> Iterator[tuple[LayerEncoding, np.ndarray, np.ndarray]]:
    """Each layer of the model, its (rows, features) values, and a mask of the rows that have it."""
    given = {layer.name: layer for layer in study.layers}
    for encoded in encoding.layers:
        measured = encoding.layers[0] if encoded.name == TOPICS else encoded
        if layer := given.get(measured.name):
            values, assayed = _dense(layer, measured.feature_ids, rows), layer.assayed[rows]
        else:
            values = np.zeros((len(rows), len(measured.feature_ids)), np.float32)
            assayed = np.zeros(len(rows), dtype=bool)
        if encoded.name == TOPICS:
            values = topic_shares(values, encoding.topic_loadings)
        yield encoded, values, assayed


def _common_features(layer: Layer, subjects: np.ndarray) -> pd.Index:
    by_subject = summing(subjects, subjects.max() + 1) @ layer.values
    n_subjects = len(np.unique(subjects[layer.assayed]))
    is_common = by_subject.getnnz(axis=0) >= max(LEAST_SUBJECTS, LEAST_PREVALENCE * n_subjects)
    # Ties, as among metabolites that are always found, go to the more abundant.
    order = np.lexsort((-by_subject.sum(axis=0).A1, -layer.values.getnnz(axis=0)))
    return layer.feature_ids[np.sort(order[is_common[order]][:MOST_FEATURES])]


def _dense(layer: Layer, feature_ids: pd.Index, rows: np.ndarray) -> np.ndarray:
    """(rows, features), with zeros for a feature that the layer lacks."""
    columns = layer.feature_ids.get_indexer(feature_ids)
    found = np.flatnonzero(columns >= 0)
    values = layer.values[rows][:, columns[found]].astype(np.float32)
    return with_columns(values, found, len(feature_ids)).toarray()


def _fit_layer(
    name: str,
    compositional: bool,
    feature_ids: pd.Index,
    values: np.ndarray,
    assayed: np.ndarray,
    periods: np.ndarray,
) -> LayerEncoding:
    means, sds = _log_moments(values, (values > 0) & assayed[:, None])
    layer = LayerEncoding(name, compositional, feature_ids, means, sds, np.empty(0))
    trends = []
    for series, is_seen in _views(layer, values, assayed):
        overall = (series * is_seen).sum(axis=0) / is_seen.sum(axis=0)
        # One more sample at the overall mean, for periods that have none.
        trends.append((periods.T @ (series * is_seen) + overall) / (periods.T @ is_seen + 1))
    return replace(layer, trends=np.array(trends))


def _log_moments(values: np.ndarray, is_present: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's mean and standard deviation, where it is present."""
    counts = is_present.sum(axis=0, dtype=np.float32)
    logs = np.log(values, where=is_present, out=np.zeros_like(values))
    means = logs.sum(axis=0) / counts
    squares = (np.square(logs - means) * is_present).sum(axis=0)
    prior = _PRIOR_SAMPLES_OF_VARIANCE
    return means, np.sqrt((squares + 2 * prior) / (counts - 1 + prior))


def _views(
    layer: LayerEncoding, values: np.ndarray, assayed: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each view's (rows, features) series, and 1 where it was seen."""
    is_assayed = assayed[:, None].astype(np.float32)
    is_present = (values > 0) * is_assayed
    logs = np.log(values, where=values > 0, out=np.zeros_like(values))
    logs -= layer.log_means
    if layer.compositional:
        # A bloom lowers every other share. The sample's own scale undoes that: the mean deviation
        # of its features, weighted by precision and shrunk as if by one more typical feature.
        precisions = layer.log_sds**-2
        totals = is_present @ precisions + precisions.mean()
        logs -= ((logs * is_present) @ precisions / totals)[:, None]
    yield np.clip(logs / layer.log_sds, -_MOST_SDS, _MOST_SDS, out=logs), is_present
    yield is_present, is_assayed
    # Intensities have no common unit, so each is taken against its own log-normal mean.
    is_share = layer.compositional or layer.name == TOPICS
    units = 1 if is_share else np.exp(layer.log_means + layer.log_sds**2 / 2)
    yield np.sqrt(values / units), is_assayed


def _windows(positions: np.ndarray) -> np.ndarray:
    """(visits, periods) Gaussian weights, on a time axis along which visits are evenly spread."""
    centres = (np.arange(N_PERIODS) + 0.5) / N_PERIODS
    return np.exp(-0.5 * ((positions[:, None] - centres) / _WINDOW_SD) ** 2).astype(np.float32)


def _periods(positions: np.ndarray) -> np.ndarray:
    """The windows, as each visit's shares in them."""
    weights = _windows(positions)
    return weights / weights.sum(axis=1, keepdims=True)
