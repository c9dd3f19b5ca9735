"""Metadata columns as nodes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from q2_lgtm.results.network.parts import COVARIATES, PHENOTYPE, NetworkSettings
from q2_lgtm.study import Visits
from q2_lgtm.study.limits import check_limit

MAX_LEVELS = 20  # each level is a column of every design, or a regression of its own


@dataclass(frozen=True, eq=False)
class Variable:
    name: str
    layer: str
    constant: bool  # within each subject
    levels: pd.Index  # empty for a quantity
    # (visits, columns): a quantity's z-score, or an indicator of each level but the first.
    # NaN where blank.
    columns: np.ndarray

    @property
    def discrete(self) -> bool:
        return len(self.levels) > 0


def read_variables(
    fitted: Visits, settings: NetworkSettings, new: Visits | None = None
) -> tuple[Variable, ...]:
    """The variables of the fitted visits, or their values at new ones, on the same scale."""
    names = list(fitted.columns.covariates)
    if settings.dynamics == "pooled":
        names.append(fitted.columns.state)
    return tuple(
        _variable(name, fitted, fitted if new is None else new, name == settings.phenotype_column)
        for name in names
        if fitted.frame[name].nunique() > 1
    )


def codes_of(columns: np.ndarray) -> np.ndarray:
    """The level of each row of indicators, or -1 where it is blank."""
    return np.nan_to_num(columns @ np.arange(1, columns.shape[-1] + 1), nan=-1).astype(np.intp)


def _variable(name: str, fitted: Visits, visits: Visits, is_phenotype: bool) -> Variable:
    constant, known, cells = (
        fitted.is_subject_constant(name),
        fitted.frame[name],
        visits.frame[name],
    )
    if constant:
        cells = cells.groupby(visits.subjects).transform("first")
    if fitted.is_categorical(name):
        levels = known.cat.categories
        remedy = "Merge levels, or leave the column out of the network."
        check_limit(len(levels), MAX_LEVELS, f"Column {name!r}", "levels", remedy)
        codes = levels.get_indexer(cells.astype(object))[:, None]
        columns = np.where(codes < 0, np.nan, codes == np.arange(1, len(levels)))
    else:
        levels, columns = pd.Index([]), ((cells - known.mean()) / known.std()).to_numpy()[:, None]
    return Variable(name, PHENOTYPE if is_phenotype else COVARIATES, constant, levels, columns)
