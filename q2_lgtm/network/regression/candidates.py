"""The edges that the rules allow into one layer, laid out as regression problems."""

from dataclasses import dataclass, replace

import numpy as np

from q2_lgtm.network.preparation.edge_rules import Rule
from q2_lgtm.network.preparation.panel import MIN_ROWS, Panel
from q2_lgtm.network.regression.closure import beyond_closure, loadings
from q2_lgtm.network.regression.confounders import level_shifts, nuisance_terms
from q2_lgtm.network.regression.design import Design
from q2_lgtm.results.network.model import LAGGED, SAME_SLICE, SUBJECT_LEVEL
from q2_lgtm.study import InputError


@dataclass(frozen=True, eq=False)
class Source:
    """Candidates of one layer and lag."""

    rule: Rule
    kind: str
    candidates: np.ndarray  # positions in the design
    layer: int | None  # its position in the panel, if these are features
    allowed: bool = True  # a layer's own past is always present, for the self-edges


@dataclass(frozen=True, eq=False)
class Candidates:
    layer: int
    design: Design
    sources: tuple[Source, ...]
    own: np.ndarray | None = None  # (children,) each one's own past
    spreads: np.ndarray | float = 1.0  # what the children were divided by
    notes: tuple[str, ...] = ()
    searched: np.ndarray | bool = True  # the allowed edges that a search may take

    @property
    def allowed(self) -> np.ndarray:
        """(children, candidates). Self-edges aren't candidates: every family has its own."""
        n = self.design.children.shape[1]
        allowed = np.zeros((n, len(self.design.ids)), dtype=bool)
        for source in self.sources:
            allowed[:, source.candidates] = source.allowed
            if source.layer == self.layer:
                allowed[np.arange(n), source.candidates] = False
        return allowed


def step_candidates(panel: Panel, layer: int, rules: frozenset[Rule]) -> Candidates:
    """A row per transition of the layer. Lagged parents are from the visit that it starts at."""
    rows = np.flatnonzero(panel.previous[:, layer] >= 0)
    subjects, target = panel.visits.subjects[rows], panel.layers[layer].name
    parts, notes = _Parts(panel), []
    for lag, visits in enumerate((rows, panel.previous[rows, layer])):
        for other, fitted in enumerate(panel.layers):
            rule, features = Rule(fitted.name, target, lag), panel.features(other)
            if not (lag if other == layer else rule in rules):
                continue
            shared = subjects[panel.assayed(other)[visits]]
            if len(shared) - len(np.unique(shared)) * panel.within < MIN_ROWS:
                notes.append(_too_few(panel, rule, shared))
                continue
            values = panel.values[np.ix_(visits, features)]
            parts.add_features(rule, other, values, rule in rules)
    variables = {
        k: variable.columns[rows]
        for k, variable in enumerate(panel.variables)
        if not (variable.constant and panel.within)
    }
    parts.add_variables(variables, target, rules, SAME_SLICE)
    children = panel.values[np.ix_(rows, panel.features(layer))]
    design = replace(
        parts.design(children, rows, panel.within), nuisance=nuisance_terms(panel, layer)
    )
    own = np.searchsorted(design.ids, panel.values.shape[1] + panel.features(layer))
    return Candidates(layer, design, tuple(parts.sources), own, notes=tuple(notes))


def level_candidates(
    panel: Panel, layer: int, rules: frozenset[Rule], relative: bool = True
) -> Candidates:
    """A row per subject: its mean of each feature, and the variables that never change.

    `relative` takes the means against the features that those variables change least.
    """
    rows, subjects = np.flatnonzero(panel.assayed(layer)), panel.visits.subjects
    present, firsts = np.unique(subjects[rows], return_index=True)
    levels = panel.levels[np.ix_(present, panel.features(layer))]
    parts = _Parts(panel)
    constant = {k: v.columns[rows[firsts]] for k, v in enumerate(panel.variables) if v.constant}
    parts.add_variables(constant, panel.layers[layer].name, rules, SUBJECT_LEVEL)
    if relative and parts.sources:
        levels = levels - level_shifts(panel, layer, parts.columns)
    spreads = np.maximum(levels.std(axis=0), 1e-3)
    design = parts.design(levels / spreads, rows[firsts], False)
    return Candidates(layer, design, tuple(parts.sources), spreads=spreads)


def peer_candidates(
    panel: Panel, steps: Candidates, shocks: np.ndarray, rules: frozenset[Rule]
) -> Candidates:
    """Same-slice edges within a layer join shocks: what each feature's other parents leave.

    Joining the values themselves would need a false lagged edge to cancel each parent's past.
    """
    name, parts = panel.layers[steps.layer].name, _Parts(panel)
    spreads = np.maximum(shocks.std(axis=0), 1e-3)
    if (rule := Rule(name, name, 0)) in rules and shocks.shape[1] > 1:
        parts.add_features(rule, steps.layer, shocks / spreads, True)
    design = parts.design(shocks / spreads, steps.design.visits, False)
    # Closure correlates every pair of a small composition, which would crowd out the real pairs.
    searched = beyond_closure(shocks, loadings(panel, steps.layer)) if parts.sources else True
    return Candidates(steps.layer, design, tuple(parts.sources), spreads=spreads, searched=searched)


class _Parts:
    def __init__(self, panel: Panel) -> None:
        self.panel, self.n_features = panel, panel.values.shape[1]
        self.sources: list[Source] = []
        self._columns: list[np.ndarray] = []
        self._described: list[tuple[int, int, bool]] = []  # ID, width, discrete

    def add_features(self, rule: Rule, layer: int, values: np.ndarray, allowed: bool) -> None:
        ids = self.panel.features(layer) + rule.lag * self.n_features
        positions = len(self._described) + np.arange(len(ids))
        kind = LAGGED if rule.lag else SAME_SLICE
        self.sources.append(Source(rule, kind, positions, layer, allowed))
        self._columns.append(values)
        self._described += [(id_, 1, False) for id_ in ids]

    def add_variables(
        self, columns: dict[int, np.ndarray], target: str, rules: frozenset[Rule], kind: str
    ) -> None:
        positions: dict[Rule, list[int]] = {}
        for k, values in columns.items():
            variable = self.panel.variables[k]
            known = values[~np.isnan(values[:, 0])]
            if (rule := Rule(variable.layer, target, 0)) in rules and len(known) >= MIN_ROWS / 2:
                positions.setdefault(rule, []).append(len(self._described))
                self._columns.append(values)
                width = values.shape[1]
                self._described.append((2 * self.n_features + k, width, variable.discrete))
        self.sources += [Source(rule, kind, np.array(at), None) for rule, at in positions.items()]

    @property
    def columns(self) -> np.ndarray:
        return np.hstack(self._columns)

    def design(self, children: np.ndarray, visits: np.ndarray, within: bool) -> Design:
        ids, widths, discrete = np.array(self._described, dtype=np.intp).reshape(-1, 3).T
        columns = self.columns if self.sources else np.empty((len(visits), 0))
        subjects = self.panel.visits.subjects[visits]
        return Design(children, columns, visits, subjects, ids, widths, discrete > 0, within)


def _too_few(panel: Panel, rule: Rule, subjects: np.ndarray) -> str:
    problem = (
        f"only {len(subjects)} transitions of the {rule.target}, from {len(np.unique(subjects))} "
        f"subjects, have {rule.source} at their {'start' if rule.lag else 'end'}"
    )
    if panel.settings.edge_rules is not None:
        raise InputError(
            f"The edge rule '{rule}' can't be met: {problem}, and it takes {MIN_ROWS} beyond one a "
            "subject. Drop the rule, or raise `max_gap`."
        )
    return f"No edges of the kind {rule} were sought: {problem}."
