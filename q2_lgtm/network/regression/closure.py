"""Taking out of edges' scores what a shared denominator puts there.

Every log-ratio of a sample moves with its denominator. To first order that adds to the score of
source i and target j a term a[i] x loading[j] if the target is compositional, and a term
loading[i] x b[j] if the source is. A feature's loading is how far it follows the denominator: a
zero doesn't. Most pairs have no edge, so a and b are fitted to the scores themselves, leaving
out the pairs that stand out, much as SparCC does for correlations (Friedman and Alm 2012).
"""

import numpy as np

from q2_lgtm.network.preparation.panel import Panel

FEWEST_FEATURES = 4  # with fewer, a and b would fit every pair exactly
# Among four, an edge from 1 to 2 leaves the same trace in the log-ratios as one from 3 to 4.
FEWEST_TO_TEST = 5
# A pair stands out at three standard errors, which 0.3% of null pairs reach. A round leaves out at
# most one pair a feature, so four cover a feature with a few true edges.
_OUTLIER_Z, _OUTLIER_ROUNDS = 3.0, 4
# The search's screen is a two-sided test at about 5%. It is lenient, as q-values come afterwards.
_SCREENING_Z = 2
# Rounded before they are ranked, so that the order of rows can't break a tie.
_DECIMALS = 4


def denominator_loadings(panel: Panel, layer: int, weights: np.ndarray | None = None) -> np.ndarray:
    """(features,) how far standard values, times (subjects, features) weights, follow the layer's
    denominator. They are zero if it has none, or too few features to tell."""
    fitted, features, rows = panel.layers[layer], panel.features(layer), panel.assayed(layer)
    if not fitted.logs.compositional or len(features) < FEWEST_FEATURES:
        return np.zeros(len(features))
    present = np.sign(panel.abundances[np.ix_(rows, features)])
    if weights is not None:
        present *= weights[np.ix_(panel.visits.subjects[rows], features)]
    return present.mean(axis=0) / fitted.spreads


def beyond_closure(innovations: np.ndarray, of_features: np.ndarray) -> np.ndarray:
    """(features, features): the pairs whose correlation closure doesn't plainly explain."""
    pairs, products = ~np.eye(len(of_features), dtype=bool), innovations.T @ innovations
    standard_errors = np.sqrt(np.outer(products.diagonal(), products.diagonal()) / len(innovations))
    scores = products[:, :, None]  # as one cluster
    subtract_closure_in_place(scores, standard_errors, pairs, of_features, of_features)
    return np.abs(scores[:, :, 0]) > _SCREENING_Z * standard_errors


def least_changed(effects: np.ndarray) -> np.ndarray:
    """Marks the half of the features whose (features, columns) effects are nearest the median."""
    distances = np.abs(effects - np.median(effects, axis=0))
    farthest = (distances / (np.median(distances, axis=0) + 1e-12)).max(axis=1).round(_DECIMALS)
    return farthest <= np.median(farthest)


def subtract_shift_in_place(scores: np.ndarray, of_targets: np.ndarray) -> None:
    """Takes a variable's (targets, columns, clusters) scores against the targets that it changes
    least, since raising some features lowers the log-ratios of all others. `of_targets` are
    their loadings."""
    if of_targets.any():
        effects = scores.sum(axis=2) / np.maximum(of_targets, 1e-12)[:, None]
        weights = of_targets * least_changed(effects)
        shift = np.tensordot(weights / max(weights @ weights, 1e-12), scores, 1)
        scores -= of_targets[:, None, None] * shift


def subtract_closure_in_place(
    scores: np.ndarray,
    standard_errors: np.ndarray,
    pairs: np.ndarray,
    target_loadings: np.ndarray,
    source_loadings: np.ndarray,
) -> None:
    """Subtracts the denominator's fitted terms from the (targets, sources, clusters) `scores` of
    the (targets, sources) `pairs`.

    `standard_errors` are those of the scores' sums over clusters.
    """
    if not (target_loadings.any() or source_loadings.any()):
        return
    totals = scores.sum(axis=2, keepdims=True)
    ordinary, others = pairs.copy(), scores[~pairs]
    for _ in range(_OUTLIER_ROUNDS):
        residuals = totals.copy()
        _subtract_fit_in_place(residuals, ordinary, target_loadings, source_loadings)
        z, raw_z = (np.abs(v[:, :, 0]) / (standard_errors + 1e-12) for v in (residuals, totals))
        # In a small composition, true edges drag the fit so far that a false one can have the
        # largest residual. A true one is large before the fit too.
        size = np.where(ordinary, z * raw_z, 0).round(_DECIMALS)
        is_largest = (size == size.max(axis=0)) & (size == size.max(axis=1, keepdims=True))
        stands_out = is_largest & ordinary & (z > _OUTLIER_Z)
        if not stands_out.any():
            break
        ordinary &= ~stands_out
    _subtract_fit_in_place(scores, ordinary, target_loadings, source_loadings)
    scores[~pairs] = others


def _subtract_fit_in_place(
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
