"""The usual alternative to topics: a random-intercept model of each taxon's log abundance."""

import numpy as np
import pandas as pd
from scipy import stats

from q2_lgtm.evidence.series import Series
from q2_lgtm.study import Study
from q2_lgtm.study.grouping import sum_by

_VARIANCE_RATIOS = np.r_[0, np.geomspace(0.01, 100, 60)]
_LEAST_PREVALENCE = 0.1


def taxon_q_values(study: Study, name: str) -> np.ndarray:
    """For a two-level, subject-constant covariate, given a cubic trend in time."""
    values = study.profiles.toarray()
    values = values[:, (values > 0).mean(axis=0) >= _LEAST_PREVALENCE]
    least = np.where(values > 0, values, np.inf).min(axis=0)
    group = pd.factorize(study.visits.frame[name])[0]
    design = np.column_stack([Series.of(study.visits).trend(3), group])
    t_values = last_t_values(np.log(np.maximum(values, least / 2)), design, study.visits.subjects)
    p_values = 2 * stats.t.sf(np.abs(t_values), len(study.visits.subject_ids) - 2)
    return stats.false_discovery_control(p_values)


def _whitened(values: np.ndarray, subjects: np.ndarray, ratio: float) -> np.ndarray:
    sizes = np.bincount(subjects)[:, None]
    removed = (1 - 1 / np.sqrt(1 + ratio * sizes)) * sum_by(subjects, values) / sizes
    return values - removed[subjects]


def last_t_values(responses: np.ndarray, design: np.ndarray, subjects: np.ndarray) -> np.ndarray:
    """Of the last column of `design`, by REML on a grid, for all (samples, taxa) at once."""
    spare = design.shape[0] - design.shape[1]
    deviances, t_values = [], []
    for ratio in _VARIANCE_RATIOS:
        basis, triangle = np.linalg.qr(_whitened(design, subjects, ratio))
        whitened = _whitened(responses, subjects, ratio)
        fitted = basis.T @ whitened
        variance = (np.square(whitened).sum(axis=0) - np.square(fitted).sum(axis=0)) / spare
        determinants = np.log1p(ratio * np.bincount(subjects)).sum()
        determinants += np.log(np.diag(triangle) ** 2).sum()
        deviances.append(spare * np.log(variance) + determinants)
        t_values.append(np.sign(triangle[-1, -1]) * fitted[-1] / np.sqrt(variance))
    return np.take_along_axis(np.array(t_values), np.argmin(deviances, axis=0)[None], 0)[0]
