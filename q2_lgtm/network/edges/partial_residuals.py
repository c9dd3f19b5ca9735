"""The data behind each edge of a stored network, and the effect of each level of its source.

Both come from the regression of an edge's target on all of its parents. A partial residual is the
target less what the other parents explain (Larsen and McCleary 1972). It is found by least squares,
without the edge's coefficient, so its plot can contradict the network.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd

from q2_lgtm.network.preparation.trend import trend_basis
from q2_lgtm.network.preparation.variables import codes_of, read_variables
from q2_lgtm.network.regression.closure import FEWEST_FEATURES, least_changed
from q2_lgtm.network.regression.design import RANK_TOLERANCE
from q2_lgtm.results.network.model import NO, SUBJECT_LEVEL, DynamicBayesianNetwork
from q2_lgtm.results.network.parts import LAYERS
from q2_lgtm.study.grouping import centred, means

_INTERCEPT, _TRANSITION, _INNOVATION = "intercept", "transition", "innovation"


@dataclass(frozen=True, eq=False)
class _Regression:
    """One of a feature's three equations, on the rows that have all of its parents."""

    rows: np.ndarray  # visits, or for an intercept subjects
    subjects: np.ndarray  # (rows,)
    groups: np.ndarray  # (rows,) each has an intercept of its own
    child: np.ndarray  # (rows,)
    columns: np.ndarray  # (rows, columns)
    edge_of: np.ndarray  # (columns,) the edge's row in the table, or -1 for the trend

    @cached_property
    def centred(self) -> tuple[np.ndarray, np.ndarray]:
        """The child and the columns, less their groups' means."""
        both = centred(np.column_stack([self.child, self.columns]), self.groups)
        return both[:, 0], both[:, 1:]

    @cached_property
    def least_squares(self) -> tuple[np.ndarray, np.ndarray]:
        """Coefficients and residuals."""
        child, columns = self.centred
        coefficients = np.linalg.lstsq(columns, child, rcond=RANK_TOLERANCE)[0]
        return coefficients, child - columns @ coefficients

    def completed(self, known: np.ndarray) -> np.ndarray:
        """The (columns,) coefficients, with each NaN fitted under the network's ridge prior."""
        (child, columns), coefficients = self.centred, np.nan_to_num(known)
        free, rest = columns[:, np.isnan(known)], child - columns @ coefficients
        gram = free.T @ free + np.eye(free.shape[1])
        coefficients[np.isnan(known)] = np.linalg.solve(gram, free.T @ rest)
        return coefficients

    def informative_levels(self, edge: int) -> np.ndarray:
        """(rows,) the level of the edge's source, or -1 in a group that has only one."""
        codes = codes_of(self.columns[:, self.edge_of == edge])
        changes = pd.Series(codes).groupby(self.groups).transform("nunique") > 1
        return np.where(changes, codes, -1)


class EdgeRegressions:
    """An edge is named by its row in the network's table."""

    def __init__(self, network: DynamicBayesianNetwork) -> None:
        edges = network.table
        self._network, self._within = network, network.settings.dynamics == "within"
        self._sources, self._targets = network.ends("source"), network.ends("target")
        self._parts = np.select(
            [edges["kind"] == SUBJECT_LEVEL, edges["directed"] == NO],
            [_INTERCEPT, _INNOVATION],
            _TRANSITION,
        )
        variables = read_variables(network.visits, network.settings)
        self._variables = dict(enumerate(variables, start=network.values.shape[1]))
        # The table is sorted by target, so a few are enough.
        self._regression = lru_cache(maxsize=8)(self._new_regression)

    def partial_residuals(self, edge: int) -> pd.DataFrame:
        """Columns `source` and `target`, indexed by subject. Both are about their means, unless
        the source is a level. An edge into the phenotype has no rows."""
        if self._targets[edge] in self._variables:
            return pd.DataFrame({"source": [], "target": []}, np.empty(0, int))
        regression = self._regression(self._targets[edge], self._parts[edge])
        coefficients, residuals = regression.least_squares
        own, levels = regression.edge_of == edge, self._levels(edge)
        if levels.empty:
            source = regression.centred[1][:, own][:, 0]
            target = residuals + source * coefficients[own]
            return pd.DataFrame({"source": source, "target": target}, regression.subjects)
        codes = regression.informative_levels(edge)
        target = residuals + regression.columns[:, own] @ coefficients[own]
        dots = pd.DataFrame(
            {"source": pd.Categorical.from_codes(codes, levels), "target": target},
            regression.subjects,
        ).dropna()
        return dots.assign(target=dots["target"] - dots["target"].mean())

    def level_effects(self) -> dict[int, pd.Series]:
        """For each edge from a categorical variable to a feature, the effect of each level, with
        0 for the first. It is NaN for a level that the edge's rows can't compare."""
        edges = self._network.table
        chosen = np.flatnonzero(edges["level"].notna() & edges["target_layer"].isin(LAYERS))
        return {edge: self._level_effects(edge) for edge in chosen.tolist()}

    def _level_effects(self, edge: int) -> pd.Series:
        """The table has one level's coefficient. The others are fitted with all of the table's
        held as they are, so that a report never has two numbers for one comparison."""
        regression = self._regression(self._targets[edge], self._parts[edge])
        levels = self._levels(edge)
        table, held = self._network.table, np.full(len(regression.edge_of), np.nan)
        for parent in np.unique(regression.edge_of[regression.edge_of >= 0]):
            level, coefficient = table["level"].iloc[parent], table["coefficient"].iloc[parent]
            place = 0 if pd.isna(level) else self._levels(parent).get_loc(level) - 1
            held[np.flatnonzero(regression.edge_of == parent)[place]] = coefficient
        effects = pd.Series([0, *regression.completed(held)[regression.edge_of == edge]], levels)
        return effects.where(np.isin(np.arange(len(levels)), regression.informative_levels(edge)))

    def _levels(self, edge: int) -> pd.Index:
        variable = self._variables.get(self._sources[edge])
        return pd.Index([]) if variable is None else variable.levels

    def _new_regression(self, feature: int, part: str) -> _Regression:
        visits, subjects = self._network.visits, self._network.visits.subjects
        edges = np.flatnonzero((self._targets == feature) & (self._parts == part)).tolist()
        if part == _INTERCEPT:
            first_visits = np.unique(subjects, return_index=True)[1]
            child, subjects = _standardised(self._usual_levels[:, feature]), subjects[first_visits]
            blocks = {e: self._variables[self._sources[e]].columns[first_visits] for e in edges}
        elif part == _INNOVATION:
            child = self._innovations(feature)
            blocks = {e: self._innovations(self._sources[e])[:, None] for e in edges}
        else:
            layer = self._network.nodes["layer"].iloc[feature]
            place = [each.name for each in self._network.parameters.layers].index(layer)
            previous = self._network.previous[:, place]
            child = np.where(previous >= 0, self._network.values[:, feature], np.nan)
            blocks = {e: self._transition_columns(e, previous) for e in edges}
            # Features have lost their trend over time already, but covariates still have theirs.
            if self._within and any(self._sources[e] in self._variables for e in edges):
                blocks[-1] = trend_basis(visits.times, self._network.parameters.layers[place].knots)
        columns = np.hstack(list(blocks.values()))
        rows = np.flatnonzero(~np.isnan(child + columns.sum(axis=1)))
        by_subject = self._within and part == _TRANSITION
        groups = subjects[rows] if by_subject else np.zeros(len(rows), int)
        edge_of = np.repeat(list(blocks), [block.shape[1] for block in blocks.values()])
        return _Regression(rows, subjects[rows], groups, child[rows], columns[rows], edge_of)

    @cached_property
    def _usual_levels(self) -> np.ndarray:
        """(subjects, features) means. In a composition they are against the half of the features
        that fixed variables change least, as in `denominator_shifts`. That had all the screened
        features, of which a network stores only its own."""
        network, subjects = self._network, self._network.visits.subjects
        first_visits = np.unique(subjects, return_index=True)[1]
        usual = means(network.values, subjects, len(first_visits))
        fixed = np.hstack([v.columns[first_visits] for v in self._variables.values() if v.constant])
        for layer in network.parameters.layers:
            features = np.flatnonzero(network.nodes["layer"] == layer.name)
            if not layer.logs.compositional or len(features) < FEWEST_FEATURES:
                continue
            rows = np.flatnonzero(~np.isnan(usual[:, features[0]]))
            logs = usual[np.ix_(rows, features)] * layer.spreads
            logs -= logs.mean(axis=0)
            prevalence = network.nodes["prevalence"].to_numpy(float)[features]
            effects = logs.T @ np.nan_to_num(fixed[rows] - np.nanmean(fixed[rows], axis=0))
            weights = prevalence * least_changed(effects / prevalence[:, None])
            shifts = logs @ weights / (weights @ weights)
            usual[np.ix_(rows, features)] -= np.outer(shifts, prevalence / layer.spreads)
        return usual

    def _transition_columns(self, edge: int, previous: np.ndarray) -> np.ndarray:
        if (source := self._sources[edge]) in self._variables:
            return self._variables[source].columns
        values = self._network.values[:, [source]]
        return values[previous] if self._network.table["lag"].iloc[edge] else values

    def _innovations(self, feature: int) -> np.ndarray:
        """(visits,) the standardised residuals of the feature's transitions."""
        transitions = self._regression(feature, _TRANSITION)
        innovations = np.full(len(self._network.visits), np.nan)
        innovations[transitions.rows] = transitions.least_squares[1]
        return _standardised(innovations)


def _standardised(values: np.ndarray) -> np.ndarray:
    return values / (np.nanstd(values) or 1)
