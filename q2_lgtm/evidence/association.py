"""How far one metadata column, or time, accounts for another."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from q2_lgtm.evidence.terms import since_event, time_slots
from q2_lgtm.study import Visits

FEWEST_SUBJECTS_TO_FLIP = 6  # five have 16 sign patterns
LONG_SERIES = 20


@dataclass(frozen=True)
class Variable:
    name: str
    codes: np.ndarray  # (samples,) each value's place among the distinct ones, or -1 if blank
    levels: pd.Index
    is_quantity: bool = False

    @classmethod
    def of(cls, visits: Visits, name: str) -> "Variable":
        codes, levels = pd.factorize(visits.frame[name], sort=True)
        is_quantity = not visits.is_categorical(name) and len(levels) > 2
        return cls(name, codes, pd.Index(np.asarray(levels)), is_quantity)

    def explained_by(self, other: "Variable") -> float:
        """The share of its variation (Gini's, for groups) that the other accounts for."""
        both = (self.codes >= 0) & (other.codes >= 0)
        mine, theirs = self.codes[both], other.codes[both]
        if not both.any() or mine.min() == mine.max() or theirs.min() == theirs.max():
            return 0.0
        if other.is_quantity:  # it can explain only what rises or falls with it
            if not self.is_quantity and len(np.unique(mine)) > 2:
                return 0.0
            return np.corrcoef(mine, theirs)[0, 1] ** 2
        sizes = np.maximum(np.bincount(theirs), 1)
        if self.is_quantity:
            centred = mine - mine.mean()
            return (np.bincount(theirs, centred) ** 2 / sizes).sum() / (centred @ centred)
        width = mine.max() + 1
        cells = np.bincount(theirs * width + mine, minlength=len(sizes) * width).reshape(-1, width)
        by_chance = np.square(cells.sum(axis=0)).sum() / len(mine)
        return ((cells**2 / sizes[:, None]).sum() - by_chance) / (len(mine) - by_chance)


def explained_by_time(visits: Visits) -> dict[str, float]:
    """The share of each covariate's and event's variation that the time point accounts for."""
    slots, shares = time_slots(visits), {}
    time = Variable(visits.columns.state, slots, pd.RangeIndex(slots.max() + 1))
    variables = [Variable.of(visits, name) for name in visits.columns.covariates] + [
        Variable(name, (since_event(visits, name) >= 0).astype(np.intp), pd.Index([False, True]))
        for name in visits.columns.events
    ]
    for variable in variables:
        # With few samples at each time, time explains much of anything by chance.
        recorded = slots[variable.codes >= 0]
        spare = len(recorded) - len(np.unique(recorded))
        unexplained = (1 - variable.explained_by(time)) * (len(recorded) - 1) / (spare or 1)
        shares[variable.name] = 1 - unexplained
    return shares


def has_few_long_series(visits: Visits) -> bool:
    """Then time has no test, and a covariate that the subjects share is tested in its place."""
    counts = np.bincount(visits.subjects)
    return bool(len(counts) < FEWEST_SUBJECTS_TO_FLIP and counts.max() >= LONG_SERIES)
