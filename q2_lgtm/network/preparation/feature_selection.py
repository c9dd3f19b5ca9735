"""Which features of a layer enter the network."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from q2_lgtm.network.preparation.feature_importance import feature_importances
from q2_lgtm.network.preparation.group_differences import log_bayes_factors
from q2_lgtm.network.preparation.logs import fit_log_scale, heights, narrowed
from q2_lgtm.results.network.findings import BAYES_FACTOR_CUTS, RANKING_METHODS
from q2_lgtm.results.network.parts import LogScale, NetworkSettings
from q2_lgtm.study import InputError
from q2_lgtm.study.grouping import summing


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
    clusters: np.ndarray,
    settings: NetworkSettings,
    name: str,
) -> Selection:
    """The best `n_features` by the settings' method. `subjects` has a code per sample, and
    `phenotypes` and `clusters` a code per subject code. A blank phenotype is -1."""
    method = settings.selection_method
    counts = {"n_features_screened": len(screened.prevalence)}
    # Rounding keeps the last digits, which the order of rows can change, out of the ranking.
    variances = screened.variances.round(9)
    keys = [variances] if method == "variance" else [variances, screened.prevalence]
    eligible = np.ones(len(variances), dtype=bool)
    is_ranked = method in RANKING_METHODS and settings.n_features < len(variances)
    if phenotypes is not None:
        present = np.unique(subjects)
        known = phenotypes[present] >= 0
        subject_means, labels = screened.subject_means(subjects)[known], phenotypes[present][known]
        factors = log_bayes_factors(
            subject_means, labels, clusters[present][known], settings.random_seed
        )
        counts |= {f"above_{cut}": int((factors > cut).sum()) for cut in BAYES_FACTOR_CUTS}
        if settings.min_log_bayes_factor is not None:
            eligible = _passing(factors, settings.min_log_bayes_factor, name)
        if is_ranked:
            keys.append(feature_importances(method, subject_means, labels, settings.random_seed))
    ranked = np.lexsort(keys)[::-1]
    chosen = np.sort(ranked[eligible[ranked]][: settings.n_features])
    return Selection(
        narrowed(screened.scale, chosen), counts, is_ranked or not eligible.all(), screened
    )


def _passing(factors: np.ndarray, least: float, name: str) -> np.ndarray:
    if factors.max() <= least:
        raise InputError(
            f"None of the {len(factors):,} screened features of the {name} has a log Bayes factor "
            f"above {least:g} against the phenotype; the largest is {factors.max():.1f}. Lower "
            "`min_log_bayes_factor`, or leave it out."
        )
    return factors > least
