"""Time, covariates, events and interactions as columns of a regression.

Everything is built from ranks, indicators and ratios, so units, the names of levels and a few
extreme values change nothing.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from q2_lgtm.evidence.series import Series, mid_ranks
from q2_lgtm.study import Visits
from q2_lgtm.study.limits import MAX_LEVELS_WITH_CURVES

# A term's columns are weighted in its test by how often an effect takes that form. The weights
# are judgements: they move power between forms, and never the rate of false positives.
_NUMBER_WEIGHTS = (0.5, 0.25, 0.25)  # its rank, its value, and a bend
_EVENT_WEIGHTS = (0.4, 0.25, 0.25, 0.1)  # a lasting step, two responses that fade, and a run-up
_EVENT_DURATIONS = (0.1, 0.3)  # as fractions of a typical subject's follow-up
_TIME_DEGREE = 6
_FEWEST_SUBJECTS_FOR_A_BEND = 20  # with fewer, a bend is one or two subjects at each end


@dataclass(frozen=True, eq=False)
class Term:
    name: str
    values: np.ndarray  # (samples, columns), centred, and 0 where not recorded
    weights: np.ndarray  # (columns,) in the test
    recorded: np.ndarray  # (samples,) bool
    n_main: int = 1  # the first columns say what a sample's value is; the rest refine the form
    is_fixed: bool = False  # for each subject
    is_quantity: bool = False
    has_curves: bool = False  # whether its effect may change over the study

    @classmethod
    def of(cls, name: str, values: np.ndarray, weights: object = 1.0, **traits: int) -> "Term":
        """From (samples, columns) values that are NaN where not recorded."""
        recorded = ~np.isnan(values).any(axis=1)
        centre = values[recorded].sum(axis=0) / max(recorded.sum(), 1)
        centred = np.where(recorded[:, None], values - centre, 0.0)
        weighted = np.broadcast_to(np.asarray(weights, float), values.shape[1])
        return cls(name, centred, weighted, recorded, **traits)  # type: ignore[arg-type]

    @property
    def main(self) -> np.ndarray:
        return self.values[:, : self.n_main]

    def subset(self, rows: np.ndarray) -> "Term":
        return replace(self, values=self.values[rows], recorded=self.recorded[rows])

    def commonest(self) -> "Term":
        """Testing each of hundreds of levels would take gigabytes, so the commonest stand in."""
        if self.n_main <= MAX_LEVELS_WITH_CURVES:
            return self
        spread = np.square(self.values).sum(axis=0).round(6)
        kept = np.argsort(-spread, kind="stable")[:MAX_LEVELS_WITH_CURVES]
        values, weights = self.values[:, kept], self.weights[kept]
        return replace(self, values=values, weights=weights, n_main=len(kept))


def products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """(samples, left columns x right columns): each column of `left` times each of `right`."""
    return (left[:, :, None] * right[:, None]).reshape(len(left), -1)


def covariate_terms(visits: Visits) -> dict[str, Term]:
    """The covariates, and then the events."""
    terms = {name: _covariate_term(visits, name) for name in visits.columns.covariates}
    return terms | {name: _event_term(visits, name) for name in visits.columns.events}


def time_term(name: str, series: Series) -> Term:
    trends = series.trend(_TIME_DEGREE)[:, 1:]
    return Term.of(name, trends, 1 / np.arange(1, trends.shape[1] + 1) ** 2, is_quantity=True)


def interaction_term(name: str, first: Term, second: Term) -> Term:
    values = products(first.commonest().main, second.commonest().main)
    values[~(first.recorded & second.recorded)] = np.nan
    is_fixed = first.is_fixed and second.is_fixed
    return Term.of(name, values, n_main=values.shape[1], is_fixed=is_fixed)


def since_event(visits: Visits, name: str) -> np.ndarray:
    """The time since the subject's event: negative before it, and missing if there is none."""
    return visits.times - visits.frame[name].to_numpy()


def _covariate_term(visits: Visits, name: str) -> Term:
    # A few stray cells must not cost a column its comparison between subjects.
    is_stray = visits.stray_cells(name)
    column = visits.frame[name].mask(is_stray)
    is_fixed = bool(is_stray.any()) or visits.is_subject_constant(name)
    if visits.is_categorical(name) or column.nunique() <= 2:
        codes, levels = pd.factorize(column)
        n_columns = len(levels) if len(levels) > 2 else 1
        values = np.where(codes[:, None] < 0, np.nan, codes[:, None] == np.arange(n_columns))
        has_curves = len(levels) <= MAX_LEVELS_WITH_CURVES
        return Term.of(name, values, n_main=n_columns, is_fixed=is_fixed, has_curves=has_curves)
    ranks = 2 * mid_ranks(column.to_numpy()) - 1
    values = np.column_stack([ranks, (column - column.mean()) / column.std(), ranks**2])
    n_columns = 1 if is_fixed and len(visits.subject_ids) < _FEWEST_SUBJECTS_FOR_A_BEND else 3
    return Term.of(
        name,
        values[:, :n_columns],
        _NUMBER_WEIGHTS[:n_columns],
        is_fixed=is_fixed,
        is_quantity=True,
        has_curves=True,
    )


def _event_term(visits: Visits, name: str) -> Term:
    """Subjects without the event have none of its forms."""
    spans = pd.Series(visits.times).groupby(visits.subjects).agg(np.ptp)
    since = np.nan_to_num(since_event(visits, name) / spans[spans > 0].median(), nan=-np.inf)
    after = since >= 0
    near = [np.exp(-np.abs(since) / duration) for duration in _EVENT_DURATIONS]
    values = np.column_stack([after, *(after * shape for shape in near), ~after * near[0]])
    return Term.of(name, values, _EVENT_WEIGHTS)
