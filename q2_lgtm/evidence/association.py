"""How far one metadata column accounts for another."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from q2_lgtm.study import Visits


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
