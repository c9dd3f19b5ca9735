"""The edges that the rules allow into one layer, laid out as regression problems.

A layer has three: its transitions from visit to visit, its subject intercepts, and the
contemporaneous edges among its innovations.
"""

from dataclasses import dataclass, replace

import numpy as np

from q2_lgtm.network.preparation.edge_rules import Rule
from q2_lgtm.network.preparation.panel import Panel
from q2_lgtm.network.preparation.transitions import MIN_ROWS
from q2_lgtm.network.regression.closure import beyond_closure, denominator_loadings
from q2_lgtm.network.regression.confounders import denominator_shifts, nuisance_terms
from q2_lgtm.network.regression.design import Design
from q2_lgtm.results.network.model import LAGGED, SAME_SLICE, SUBJECT_LEVEL
from q2_lgtm.results.network.nodes import Node
from q2_lgtm.study import InputError

_LEAST_SD = 1e-3  # keeps a constant child from being scaled up to a child of rounding errors
# A fixed variable has one row a subject, so it is asked for fewer than a transition's `MIN_ROWS`.
_FEWEST_KNOWN_VALUES = MIN_ROWS // 2


@dataclass(frozen=True, eq=False)
class SourceLayer:
    """The candidates that come from one layer at one lag."""

    rule: Rule
    kind: str
    candidates: np.ndarray  # positions in the design
    layer: int | None  # its position in the panel, if these are features
    allowed: bool = True  # a layer's own past is always present, for the self-edges


@dataclass(frozen=True, eq=False)
class Candidates:
    """One regression problem: the features of `layer`, and the parents that they may take."""

    layer: int
    design: Design
    sources: tuple[SourceLayer, ...]
    own_lags: np.ndarray | None = None  # (children,) the candidate that is each one's own past
    spreads: np.ndarray | float = 1.0  # what the children were divided by
    notes: tuple[str, ...] = ()
    searched: np.ndarray | bool = True  # the allowed edges that a search may take

    @property
    def allowed(self) -> np.ndarray:
        """(children, candidates). Self-edges aren't candidates: every family has its own."""
        n = self.design.children.shape[1]
        allowed = np.zeros((n, len(self.design.nodes)), dtype=bool)
        for source in self.sources:
            allowed[:, source.candidates] = source.allowed
            if source.layer == self.layer:
                allowed[np.arange(n), source.candidates] = False
        return allowed

    def is_contemporaneous(self, source: SourceLayer) -> bool:
        """Whether its edges join two features of this layer at one visit, and have no direction."""
        return source.layer == self.layer and source.rule.lag == 0


def transition_candidates(panel: Panel, layer: int, rules: frozenset[Rule]) -> Candidates:
    """A row per transition of the layer. Lagged parents are from the visit that it starts at."""
    rows = np.flatnonzero(panel.previous[:, layer] >= 0)
    subjects, target = panel.visits.subjects[rows], panel.layers[layer].name
    builder, notes = _DesignBuilder(panel), []
    for lag, visits in enumerate((rows, panel.previous[rows, layer])):
        for other, fitted in enumerate(panel.layers):
            rule, features = Rule(fitted.name, target, lag), panel.features(other)
            # Its own past is always a candidate. Edges within its own slice are contemporaneous.
            if not (lag == 1 if other == layer else rule in rules):
                continue
            shared = subjects[panel.assayed(other)[visits]]
            if len(shared) - len(np.unique(shared)) * panel.within < MIN_ROWS:
                notes.append(_too_few(panel, rule, shared))
                continue
            values = panel.values[np.ix_(visits, features)]
            builder.add_features(rule, other, values, rule in rules)
    variables = {
        k: variable.columns[rows]
        for k, variable in enumerate(panel.variables)
        if not (variable.constant and panel.within)
    }
    builder.add_variables(variables, target, rules, SAME_SLICE)
    children = panel.values[np.ix_(rows, panel.features(layer))]
    design = replace(
        builder.design(children, rows, panel.within), nuisance=nuisance_terms(panel, layer)
    )
    own_lags = np.searchsorted(
        design.nodes, panel.numbering.of_feature(panel.features(layer), lag=1)
    )
    return Candidates(layer, design, tuple(builder.sources), own_lags, notes=tuple(notes))


def intercept_candidates(
    panel: Panel, layer: int, rules: frozenset[Rule], relative: bool = True
) -> Candidates:
    """A row per subject: its mean of each feature, and the variables that never change.

    `relative` takes the means against the features that those variables change least.
    """
    rows, subjects = np.flatnonzero(panel.assayed(layer)), panel.visits.subjects
    present, firsts = np.unique(subjects[rows], return_index=True)
    subject_means = panel.subject_means[np.ix_(present, panel.features(layer))]
    builder = _DesignBuilder(panel)
    constant = {k: v.columns[rows[firsts]] for k, v in enumerate(panel.variables) if v.constant}
    builder.add_variables(constant, panel.layers[layer].name, rules, SUBJECT_LEVEL)
    if relative and builder.sources:
        subject_means = subject_means - denominator_shifts(panel, layer, builder.columns)
    spreads = np.maximum(subject_means.std(axis=0), _LEAST_SD)
    design = builder.design(subject_means / spreads, rows[firsts], False)
    return Candidates(layer, design, tuple(builder.sources), spreads=spreads)


def contemporaneous_candidates(
    panel: Panel, transitions: Candidates, innovations: np.ndarray, rules: frozenset[Rule]
) -> Candidates:
    """Same-visit edges within a layer. They join the (transitions, features) `innovations`, which
    are the residuals of the transitions, as in a graphical vector autoregression.

    Joining the values themselves would need a false lagged edge to cancel each parent's past.
    """
    name, builder = panel.layers[transitions.layer].name, _DesignBuilder(panel)
    spreads = np.maximum(innovations.std(axis=0), _LEAST_SD)
    if (rule := Rule(name, name, 0)) in rules and innovations.shape[1] > 1:
        builder.add_features(rule, transitions.layer, innovations / spreads, True)
    design = builder.design(innovations / spreads, transitions.design.visits, False)
    # Closure correlates every pair of a small composition, which would crowd out the real pairs.
    searched = (
        beyond_closure(innovations, denominator_loadings(panel, transitions.layer))
        if builder.sources
        else True
    )
    return Candidates(
        transitions.layer, design, tuple(builder.sources), spreads=spreads, searched=searched
    )


class _DesignBuilder:
    """Collects candidates' columns into a `Design`."""

    def __init__(self, panel: Panel) -> None:
        self.panel = panel
        self.sources: list[SourceLayer] = []
        self._columns: list[np.ndarray] = []
        self._described: list[tuple[Node, int, bool]] = []  # node, width, discrete

    def add_features(self, rule: Rule, layer: int, values: np.ndarray, allowed: bool) -> None:
        nodes = self.panel.numbering.of_feature(self.panel.features(layer), rule.lag)
        positions = len(self._described) + np.arange(len(nodes))
        kind = LAGGED if rule.lag else SAME_SLICE
        self.sources.append(SourceLayer(rule, kind, positions, layer, allowed))
        self._columns.append(values)
        self._described += [(node, 1, False) for node in nodes]

    def add_variables(
        self, columns: dict[int, np.ndarray], target: str, rules: frozenset[Rule], kind: str
    ) -> None:
        positions: dict[Rule, list[int]] = {}
        for k, values in columns.items():
            variable = self.panel.variables[k]
            known = values[~np.isnan(values[:, 0])]
            if (rule := Rule(variable.layer, target, 0)) in rules and len(
                known
            ) >= _FEWEST_KNOWN_VALUES:
                positions.setdefault(rule, []).append(len(self._described))
                self._columns.append(values)
                node = self.panel.numbering.of_variable(k)
                self._described.append((node, values.shape[1], variable.discrete))
        self.sources += [
            SourceLayer(rule, kind, np.array(at), None) for rule, at in positions.items()
        ]

    @property
    def columns(self) -> np.ndarray:
        return np.hstack(self._columns)

    def design(self, children: np.ndarray, visits: np.ndarray, within: bool) -> Design:
        nodes, widths, discrete = np.array(self._described, dtype=np.intp).reshape(-1, 3).T
        columns = self.columns if self.sources else np.empty((len(visits), 0))
        subjects = self.panel.visits.subjects[visits]
        return Design(children, columns, visits, subjects, nodes, widths, discrete > 0, within)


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
