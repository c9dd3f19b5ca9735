"""Logs of abundances, with one rule for zeros.

A compositional value is log(share) minus the sample's log geometric mean. That mean is taken over
the reference features present in the sample, each relative to its usual log, so it needs no
pseudocount; with no zeros it is the centred log-ratio (Aitchison 1986). A zero then takes its
feature's floor, which is the same in every sample: a pseudocount would make all absent features
move together.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.sparse import csc_matrix, csr_matrix

from q2_lgtm.results.network.parts import LogScale
from q2_lgtm.study.grouping import sorted_quantiles

# A feature's floor is at the quantile of its non-zero values that equals its share of zeros. Values
# below the floor are raised to it, so this cap leaves at least four fifths of them as they are.
_FLOOR_QUANTILE = 0.2


def fit_log_scale(values: csr_matrix, feature_ids: pd.Index, compositional: bool) -> LogScale:
    """`values` is (samples, features), and every feature is present somewhere."""
    usual = np.asarray(_logs(values).sum(axis=0)).ravel() / values.getnnz(axis=0)
    reference = slice(None if compositional else 0)
    scale = LogScale(compositional, feature_ids, usual, feature_ids[reference], usual[reference])
    present = _present_logs(values, feature_ids, scale).tocsc()
    # Half of a low value. Half of the lowest, which one deep sample sets, would make the jumps
    # between zero and non-zero drown every other change.
    quantiles = np.minimum(_FLOOR_QUANTILE, 1 - values.getnnz(axis=0) / values.shape[0])
    return replace(scale, floors=_sort_in_place_for_quantiles(present, quantiles) - np.log(2))


def _sort_in_place_for_quantiles(values: csc_matrix, shares: np.ndarray) -> np.ndarray:
    """A quantile of each column's stored values."""
    for column in np.split(values.data, values.indptr[1:-1]):
        column.sort()
    return sorted_quantiles(values.data, values.indptr[:-1], np.diff(values.indptr), shares)


def narrowed(scale: LogScale, features: np.ndarray) -> LogScale:
    """The scale of some of the features, against the same reference."""
    return replace(scale, feature_ids=scale.feature_ids[features], floors=scale.floors[features])


def heights(values: csr_matrix, feature_ids: pd.Index, scale: LogScale) -> csr_matrix:
    """(samples, the scale's features): logs above their floors, so that zeros stay zero."""
    above = _present_logs(values, feature_ids, scale)
    above.data = np.maximum(above.data - scale.floors[above.indices], 0)
    return above


def logs(values: csr_matrix, feature_ids: pd.Index, scale: LogScale) -> np.ndarray:
    """(samples, the scale's features), with each zero at its feature's floor."""
    return heights(values, feature_ids, scale).toarray() + scale.floors


def denominators(values: csr_matrix, feature_ids: pd.Index, scale: LogScale) -> np.ndarray:
    """(samples,) the log of what each sample's values are divided by."""
    if not scale.compositional:
        return np.zeros(values.shape[0])
    reference = _logs(columns_of(values, feature_ids, scale.reference_ids))
    reference.data -= scale.reference_logs[reference.indices]
    shifts = np.asarray(reference.sum(axis=1)).ravel() / np.maximum(reference.getnnz(axis=1), 1)
    return shifts + scale.reference_logs.mean()


def columns_of(values: csr_matrix, feature_ids: pd.Index, wanted: pd.Index) -> csr_matrix:
    """The wanted features in their order. One that the table lacks is zero."""
    found = feature_ids.get_indexer(wanted)
    known = np.flatnonzero(found >= 0)
    shape = (len(feature_ids), len(wanted))
    return values @ csr_matrix((np.ones(len(known)), (found[known], known)), shape=shape)


def _present_logs(values: csr_matrix, feature_ids: pd.Index, scale: LogScale) -> csr_matrix:
    present = _logs(columns_of(values, feature_ids, scale.feature_ids))
    present.data -= np.repeat(denominators(values, feature_ids, scale), np.diff(present.indptr))
    return present


def _logs(values: csr_matrix) -> csr_matrix:
    return csr_matrix((np.log(values.data), values.indices, values.indptr), shape=values.shape)
