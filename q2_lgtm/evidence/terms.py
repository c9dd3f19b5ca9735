"""Time, covariates and events as regressors, for the tests of covariates.

Everything is built from ranks, indicators and ratios, so the unit of time, the names of levels and
a few extreme values change nothing.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.polynomial.legendre import legvander

from q2_lgtm.study import Visits
from q2_lgtm.study.limits import MAX_LEVELS_WITH_CURVES

# Shares of a covariate's variance that the time point explains.
SHARED_SCHEDULE, FIXED_BY_TIME = 0.7, 0.95
# The weights in a test of a steady effect, and of its linear, quadratic and cubic change in time.
_CURVE_WEIGHTS = np.array([1.0, 0.6, 0.35, 0.2])
_FEWEST_SUBJECTS_FOR_A_BEND = 20
_EVENT_DURATIONS = (0.1, 0.3)  # as fractions of a typical subject's follow-up


@dataclass(frozen=True)
class Term:
    """Its regressors are each column of `values` times each column of `curves`."""

    name: str
    values: np.ndarray  # (samples, columns), centred, and 0 where not recorded
    value_weights: np.ndarray  # (columns,)
    curves: np.ndarray  # (samples, curves) over time; the first is constant
    recorded: np.ndarray  # (samples,) bool
    is_subject_constant: bool = False

    @property
    def weights(self) -> np.ndarray:
        return np.outer(self.value_weights, _CURVE_WEIGHTS[: self.curves.shape[1]]).ravel()

    @property
    def regressors(self) -> np.ndarray:
        return (self.values[:, :, None] * self.curves[:, None]).reshape(len(self.values), -1)

    def steady(self) -> "Term":
        return replace(self, curves=self.curves[:, :1])

    def commonest(self) -> "Term":
        """Testing each of hundreds of levels would take gigabytes, so the commonest stand in."""
        spread = np.square(self.values).sum(axis=0).round(6)
        kept = np.argsort(-spread, kind="stable")[:MAX_LEVELS_WITH_CURVES]
        return replace(self, values=self.values[:, kept], value_weights=self.value_weights[kept])

    def subset(self, rows: np.ndarray) -> "Term":
        return replace(
            self, values=self.values[rows], curves=self.curves[rows], recorded=self.recorded[rows]
        )


def covariate_terms(visits: Visits) -> list[Term]:
    """The covariates, and then the events."""
    curves = time_curves(visits.times, len(_CURVE_WEIGHTS) - 1)
    return [_covariate_term(visits, name, curves) for name in visits.columns.covariates] + [
        _event_term(visits, name) for name in visits.columns.events
    ]


def time_term(visits: Visits) -> Term:
    trends = time_curves(visits.times, 6)[:, 1:]
    weights = 1 / np.arange(1, trends.shape[1] + 1)
    return _term(visits.columns.state, trends, weights, np.ones((len(visits), 1)))


def time_curves(times: np.ndarray, degree: int) -> np.ndarray:
    """Legendre polynomials of the rank of time, which resolve best where samples are densest."""
    return legvander(_ranks(pd.Series(times)), min(degree, len(np.unique(times)) - 1))


def time_slots(visits: Visits, most: int | None = None) -> np.ndarray:
    """A code for each time point. Times that subjects don't share are pooled into rounds."""
    distinct, slots = np.unique(visits.times, return_inverse=True)
    n_rounds = int(np.bincount(visits.subjects).max())
    n_slots = len(distinct) if len(distinct) <= 3 * n_rounds else n_rounds
    n_slots = min(n_slots, most or n_slots)
    if n_slots == len(distinct):
        return slots
    rounds = ((_ranks(pd.Series(visits.times)) + 1) / 2 * n_slots).astype(int)
    return np.unique(rounds, return_inverse=True)[1]


def share_explained(values: np.ndarray, groups: np.ndarray) -> float:
    """The share of the variance of (samples, columns) that lies between groups, beyond chance."""
    frame = pd.DataFrame(values)
    within = np.square(values - frame.groupby(groups).transform("mean").to_numpy()).sum()
    total = np.square(values - values.mean(axis=0)).sum()
    spare = len(values) - len(np.unique(groups))
    return 1.0 if not spare or not total else 1 - within / spare / (total / (len(values) - 1))


def since_event(visits: Visits, name: str) -> np.ndarray:
    """The time since the subject's event: negative before it, and missing if there is none."""
    return visits.times - visits.frame[name].to_numpy()


def _covariate_term(visits: Visits, name: str, curves: np.ndarray) -> Term:
    column = visits.frame[name]
    is_constant = visits.is_subject_constant(name)
    if visits.is_categorical(name) or column.nunique() <= 2:
        codes, levels = pd.factorize(column)
        values = (codes[:, None] == np.arange(len(levels) if len(levels) > 2 else 1)).astype(float)
        weights = np.ones(values.shape[1])
        curves = curves[:, :1] if len(levels) > MAX_LEVELS_WITH_CURVES else curves
    elif is_constant and len(visits.subject_ids) < _FEWEST_SUBJECTS_FOR_A_BEND:
        values, weights = _ranks(column)[:, None], np.ones(1)
    else:
        ranks = _ranks(column)
        values = np.column_stack([ranks, (column - column.mean()) / column.std(), ranks**2])
        weights = np.array([0.7, 0.3, 0.4])
    values[column.isna()] = np.nan
    return replace(_term(name, values, weights, curves), is_subject_constant=is_constant)


def _event_term(visits: Visits, name: str) -> Term:
    """A lasting step, responses that fade, and a run-up. Subjects without the event have none."""
    spans = pd.Series(visits.times).groupby(visits.subjects).agg(np.ptp)
    since = np.nan_to_num(since_event(visits, name) / spans[spans > 0].median(), nan=-np.inf)
    after = since >= 0
    near = [np.exp(-np.abs(since) / duration) for duration in _EVENT_DURATIONS]
    values = np.column_stack([after, *(after * shape for shape in near), ~after * near[0]])
    return _term(name, values, np.array([1.0, 0.7, 0.7, 0.4]), np.ones((len(visits), 1)))


def _term(name: str, values: np.ndarray, weights: np.ndarray, curves: np.ndarray) -> Term:
    recorded = ~np.isnan(values).any(axis=1)
    centred = np.where(recorded[:, None], values - values[recorded].mean(axis=0), 0.0)
    return Term(name, centred, weights, curves, recorded)


def _ranks(column: pd.Series) -> np.ndarray:
    """Mid-ranks, between -1 and 1."""
    return (2 * (column.rank() - 0.5) / column.count() - 1).to_numpy()
