"""Which features of a layer enter the network."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from q2_lgtm.network.gaussian_score import GaussianScore
from q2_lgtm.network.preparation.feature_importance import feature_importances
from q2_lgtm.network.preparation.logs import fit_log_scale, heights, narrowed
from q2_lgtm.results.network.findings import BAYES_FACTOR_CUTS, RANKING_METHODS
from q2_lgtm.results.network.parts import LogScale, NetworkSettings
from q2_lgtm.study import InputError
from q2_lgtm.study.grouping import summing

_CELLS_AT_ONCE = 1_000_000


@dataclass(frozen=True, eq=False)
class Screened:
    """The features that pass the prevalence and variance filters."""

    scale: LogScale
    heights: csr_matrix  # (samples, features) logs above their floors
    prevalence: np.ndarray
    variances: np.ndarray

    def subject_means(self, subjects: np.ndarray) -> np.ndarray:
        """(distinct subjects, features)"""
        _, labels, sizes = np.unique(subjects, return_inverse=True, return_counts=True)
        return (summing(labels, len(sizes), 1 / sizes[labels]) @ self.heights).toarray()


@dataclass(frozen=True, eq=False)
class Selection:
    scale: LogScale  # of the chosen features, in the order of their IDs
    counts: dict[str, int]
    by_phenotype: bool
    screened: Screened


def screen(
    values: csr_matrix, feature_ids: pd.Index, compositional: bool, min_prevalence: float, name: str
) -> Screened:
    """Takes logs of the (samples, features) `values`, and drops rare and constant features."""
    prevalence = values.getnnz(axis=0) / values.shape[0]
    common = np.flatnonzero((prevalence >= min_prevalence) & (prevalence > 0))
    if not len(common):
        raise InputError(
            f"No feature of the {name} is found in {min_prevalence:.0%} of its samples; the most "
            f"prevalent is in {prevalence.max():.0%}. Lower `min_prevalence`, or collapse the "
            "table to a higher rank."
        )
    scale = fit_log_scale(values[:, common], feature_ids[common], compositional)
    above = heights(values, feature_ids, scale)
    variances = np.asarray(above.power(2).mean(axis=0) - np.square(above.mean(axis=0))).ravel()
    varied = np.flatnonzero(variances > 1e-10)  # more than rounding error
    if not len(varied):
        raise InputError(
            f"None of the {len(common):,} prevalent features of the {name} varies between "
            "samples. Check that this is the table that you meant."
        )
    return Screened(
        narrowed(scale, varied), above[:, varied], prevalence[common][varied], variances[varied]
    )


def select(
    screened: Screened,
    subjects: np.ndarray,
    phenotypes: np.ndarray | None,
    settings: NetworkSettings,
    name: str,
) -> Selection:
    """The best `n_features` by the settings' method. `subjects` has a code per sample, and
    `phenotypes` a code per subject code, or -1."""
    method = settings.selection_method
    counts = {"n_features_screened": len(screened.prevalence)}
    # Rounding keeps the last digits, which the order of rows can change, out of the ranking.
    variances = screened.variances.round(9)
    keys = [variances] if method == "variance" else [variances, screened.prevalence]
    eligible = np.ones(len(variances), dtype=bool)
    is_ranked = method in RANKING_METHODS and settings.n_features < len(variances)
    if phenotypes is not None:
        subject_means, labels = screened.subject_means(subjects), phenotypes[np.unique(subjects)]
        if settings.dynamics == "pooled":
            factors = _log_bayes_factors_of_samples(
                screened.heights, phenotypes[subjects], settings
            )
        else:
            factors = log_bayes_factors(subject_means, labels, settings)
        counts |= {f"above_{cut}": int((factors > cut).sum()) for cut in BAYES_FACTOR_CUTS}
        if settings.min_log_bayes_factor is not None:
            eligible = _passing(factors, settings.min_log_bayes_factor, name)
        if is_ranked:
            known = labels >= 0
            keys.append(
                feature_importances(
                    method, subject_means[known], labels[known], settings.random_seed
                )
            )
    ranked = np.lexsort(keys)[::-1]
    chosen = np.sort(ranked[eligible[ranked]][: settings.n_features])
    return Selection(
        narrowed(screened.scale, chosen), counts, is_ranked or not eligible.all(), screened
    )


def log_bayes_factors(
    values: np.ndarray,
    labels: np.ndarray,
    settings: NetworkSettings,
    weights: np.ndarray | None = None,
) -> np.ndarray:
    """For each column of the (rows, features) `values`: its Bayesian `GaussianScore` with a normal
    distribution for each label, less that with one for all.

    Rows labelled -1 are left out. With (resamples, rows) `weights` there is a row for each
    resample.
    """
    known = labels >= 0
    counts = np.ones(known.sum()) if weights is None else weights[:, known].astype(float)
    values, labels = values[known], labels[known]
    values = (values - values.mean(axis=0)) / np.maximum(values.std(axis=0), 1e-10)
    score = GaussianScore("bayesian", settings.prior_sample_size, settings.prior_variance)

    def moments(rows: np.ndarray) -> np.ndarray:
        drawn, x = counts[..., rows], values[rows]
        return np.array(np.broadcast_arrays(drawn.sum(-1, keepdims=True), drawn @ x, drawn @ x**2))

    def split_into(parts: list[np.ndarray]) -> np.ndarray:
        n, sums, squares = np.stack(parts, axis=1)
        return score(n, 1, squares - sums**2 / (n + 1), np.log(n + 1), len(parts)).sum(axis=0)

    levels = [moments(labels == label) for label in range(labels.max() + 1)]
    return split_into(levels) - split_into([np.sum(levels, axis=0)])


def _log_bayes_factors_of_samples(
    values: csr_matrix, labels: np.ndarray, settings: NetworkSettings
) -> np.ndarray:
    """Only a few features are dense at a time."""
    columns, most = values.tocsc(), max(_CELLS_AT_ONCE // len(labels), 1)
    parts = (columns[:, at : at + most].toarray() for at in range(0, values.shape[1], most))
    return np.concatenate([log_bayes_factors(part, labels, settings) for part in parts])


def _passing(factors: np.ndarray, least: float, name: str) -> np.ndarray:
    if factors.max() <= least:
        raise InputError(
            f"None of the {len(factors):,} screened features of the {name} has a log Bayes factor "
            f"above {least:g} against the phenotype; the largest is {factors.max():.1f}. Lower "
            "`min_log_bayes_factor`, or leave it out."
        )
    return factors > least
