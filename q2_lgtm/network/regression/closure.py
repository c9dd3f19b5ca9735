"""Taking out of edges' scores what a shared denominator puts there.

Every log-ratio of a sample moves with its denominator. To first order that adds to the score of
source i and target j a term a[i] x loading[j] if the target is compositional, and a term
loading[i] x b[j] if the source is. A feature's loading is how far it follows the denominator: a
zero doesn't. Most pairs have no edge, so a and b are fitted to the scores themselves, leaving
out the pairs that stand out, much as SparCC does for correlations.
"""

import numpy as np

from q2_lgtm.network.preparation.panel import Panel

FEWEST_FEATURES = 4  # with fewer, a and b would fit every pair exactly
_ROUNDS, _STANDS_OUT = 4, 3.0


def loadings(panel: Panel, layer: int, weights: np.ndarray | None = None) -> np.ndarray:
    """(features,) how far standard values, times (subjects, features) weights, follow the layer's
    denominator. They are zero if it has none, or too few features to tell."""
    fitted, features, rows = panel.layers[layer], panel.features(layer), panel.assayed(layer)
    if not fitted.logs.compositional or len(features) < FEWEST_FEATURES:
        return np.zeros(len(features))
    present = np.sign(panel.abundances[np.ix_(rows, features)])
    if weights is not None:
        present *= weights[np.ix_(panel.visits.subjects[rows], features)]
    return present.mean(axis=0) / fitted.spreads


def beyond_closure(shocks: np.ndarray, of_features: np.ndarray) -> np.ndarray:
    """(features, features): the pairs whose correlation closure doesn't plainly explain."""
    pairs, products = ~np.eye(len(of_features), dtype=bool), shocks.T @ shocks
    spreads = np.sqrt(np.outer(products.diagonal(), products.diagonal()) / len(shocks))
    without_closure(products[:, :, None], spreads, pairs, of_features, of_features)
    return np.abs(products) > 2 * spreads


def least_changed(effects: np.ndarray) -> np.ndarray:
    """Marks the half of the features whose (features, columns) effects are nearest the median."""
    distances = np.abs(effects - np.median(effects, axis=0))
    farthest = (distances / (np.median(distances, axis=0) + 1e-12)).max(axis=1).round(4)
    return farthest <= np.median(farthest)


def without_shift(scores: np.ndarray, of_targets: np.ndarray) -> None:
    """Changes a variable's (targets, columns, clusters) scores in place. One that raises some
    features lowers the log-ratios of all others, so it is taken against those that change least."""
    if of_targets.any():
        effects = scores.sum(axis=2) / np.maximum(of_targets, 1e-12)[:, None]
        weights = of_targets * least_changed(effects)
        shift = np.tensordot(weights / max(weights @ weights, 1e-12), scores, 1)
        scores -= of_targets[:, None, None] * shift


def without_closure(
    scores: np.ndarray,
    spreads: np.ndarray,
    pairs: np.ndarray,
    target_loadings: np.ndarray,
    source_loadings: np.ndarray,
) -> None:
    """Changes the (targets, sources, clusters) `scores` of the `pairs` in place.

    `spreads` are the standard errors of their sums over clusters.
    """
    if not (target_loadings.any() or source_loadings.any()):
        return
    totals = scores.sum(axis=2, keepdims=True)
    ordinary, others = pairs.copy(), scores[~pairs]
    for _ in range(_ROUNDS):
        left = totals.copy()
        _subtract_fit(left, ordinary, target_loadings, source_loadings)
        z = np.where(ordinary, np.abs(left[:, :, 0]) / (spreads + 1e-12), 0).round(4)
        stands_out = (z == z.max(axis=0)) & (z == z.max(axis=1, keepdims=True)) & (z > _STANDS_OUT)
        stands_out &= (ordinary.sum(axis=0) > 2) | ~target_loadings.any()
        stands_out &= (ordinary.sum(axis=1, keepdims=True) > 2) | ~source_loadings.any()
        if not stands_out.any():
            break
        ordinary &= ~stands_out
    _subtract_fit(scores, ordinary, target_loadings, source_loadings)
    scores[~pairs] = others


def _subtract_fit(
    scores: np.ndarray, used: np.ndarray, of_targets: np.ndarray, of_sources: np.ndarray
) -> None:
    """Least squares on the used pairs, for each cluster."""
    by_target, by_source = used * of_targets[:, None], used * of_sources
    mixed = by_target * of_sources
    normal = np.block(
        [[np.diag(of_targets @ by_target), mixed.T], [mixed, np.diag(by_source @ of_sources)]]
    )
    sums = [
        np.einsum("ts,tsc->sc", by_target.astype(scores.dtype), scores),
        np.einsum("ts,tsc->tc", by_source.astype(scores.dtype), scores),
    ]
    ridge = 1e-6 * normal.diagonal().max() * np.eye(len(normal))  # a and b can trade a constant
    a, b = np.split(np.linalg.solve(normal + ridge, np.vstack(sums)), [len(of_sources)])
    for target, loading in enumerate(of_targets):
        scores[target] -= loading * a + np.outer(of_sources, b[target])
