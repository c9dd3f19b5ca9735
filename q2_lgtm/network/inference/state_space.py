"""A fitted network as a linear Gaussian state-space model, once its variables are given.

The state is a subject's intercepts and its current deviations, and a standard value is their sum. A
*hypothesis* is a level that the subject's phenotype may have. A *component* is a set of features
that edges connect.
"""

from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import connected_components

from q2_lgtm.network.preparation.panel import layer_of
from q2_lgtm.network.preparation.scaling import standard_values
from q2_lgtm.network.preparation.variables import codes_of, read_variables
from q2_lgtm.network.regression.caching import cached_method
from q2_lgtm.results.network.parts import PHENOTYPE, Family, NetworkSettings, Parameters
from q2_lgtm.study import Study, Visits

MAX_ROWS = 30_000_000  # of a posterior or a forecast
HOLD, FRESH, STEP = range(3)  # what a layer does at a visit: nothing, a first slice, a transition
_DYNAMIC_PARTS = ("first_slices", "transitions", "innovations")  # of `Parameters`


@dataclass(frozen=True, eq=False)
class StructuralEquations:
    """Every feature's family under one configuration of the discrete variables."""

    same_slice: np.ndarray  # (features, features)
    lagged: np.ndarray  # (features, features)
    given: np.ndarray  # (features, 1 + the variables' columns)
    variances: np.ndarray

    def among(self, members: np.ndarray) -> "StructuralEquations":
        """With a first axis for the (components, size) `members`."""
        pairs = members[:, :, None], members[:, None]
        return StructuralEquations(
            self.same_slice[pairs], self.lagged[pairs], self.given[members], self.variances[members]
        )


class Transition(NamedTuple):
    """For each component, new deviations = `carry` x the old + `given` x (1, variables) + noise."""

    carry: np.ndarray
    given: np.ndarray
    noise: np.ndarray  # its covariance


class StateSpaceModel:
    """Its methods take a row of the variables' `columns` for each of several subjects."""

    def __init__(self, parameters: Parameters, fitted: Visits, settings: NetworkSettings) -> None:
        self.parameters, self.fitted, self.settings = parameters, fitted, settings
        self.layers, self.layer_of = parameters.layers, layer_of(parameters.layers)
        self.variables = variables = read_variables(fitted, settings)
        self.numbering = parameters.numbering
        self.n_features = p = self.numbering.n_features
        ends = np.cumsum([0] + [variable.columns.shape[1] for variable in variables])
        self.spans = [np.arange(start, end) for start, end in pairwise(ends)]
        self._usual = np.concatenate([[], *(np.nanmean(v.columns, axis=0) for v in variables)])
        self.phenotype = next((k for k, v in enumerate(variables) if v.layer == PHENOTYPE), None)
        families = parameters.intercepts + parameters.first_slices + parameters.transitions
        self._splitting = sorted(
            {self.numbering.variable(split) for family in families for split in family.splits}
        )
        self.components = _components(parameters)
        self.n_pairs = sum(members.size * members.shape[1] for members in self.components)
        self._equations = cached_method(
            self._structural_equations, p * self.numbering.n_feature_nodes
        )
        self._transitions = cached_method(self._reduced_forms, 2 * self.n_pairs)
        self._needs = self._needed_layers()

    def read(self, study: Study) -> tuple[np.ndarray, np.ndarray]:
        """(visits, features) standard values and (visits, columns) variables; NaN if unknown."""
        visits, layers = study.visits, {layer.name: layer for layer in study.layers}
        values = np.full((len(visits), self.n_features), np.nan)
        for position, fitted in enumerate(self.layers):
            if fitted.name in layers:
                found = standard_values(layers[fitted.name], fitted, visits.times)
                values[:, self.layer_of == position] = found
        variables = read_variables(self.fitted, self.settings, visits)
        return values, np.hstack([values[:, :0], *(variable.columns for variable in variables)])

    def phenotypes(self, columns: np.ndarray) -> np.ndarray:
        """Each subject's level: -1 where it is blank, and 0 if the network has no phenotype."""
        if self.phenotype is None:
            return np.zeros(len(columns), dtype=np.intp)
        return codes_of(columns[:, self.spans[self.phenotype]])

    def hypotheses(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(hypotheses, subjects): the levels that the phenotype may have, and their log
        probabilities before any sample. It is known for all of the subjects or for none."""
        known = self.phenotypes(columns)[None]
        if self.parameters.phenotype is None or (known >= 0).all():
            return known, np.zeros(known.shape)
        log_prior = self.log_prior(columns)
        return np.indices(log_prior.shape)[0], log_prior

    def log_prior(self, columns: np.ndarray) -> np.ndarray:
        """(levels, subjects) of the phenotype, given its parents."""
        prior = self.parameters.phenotype
        assert prior is not None
        parents = [self.numbering.variable(parent) for parent in prior.parents]
        found, at = distinct(self._codes(columns, parents))
        mixtures = [self._mixture(dict(zip(parents, codes, strict=True))) for codes in found]
        return np.log(np.array(mixtures) @ prior.probabilities)[at].T

    def assuming(self, columns: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """(hypotheses, subjects, columns), with these levels of the phenotype."""
        columns = np.repeat(columns[None], len(levels), axis=0)
        if self.phenotype is not None:
            span = self.spans[self.phenotype]
            columns[..., span] = np.arange(1, len(span) + 1) == levels[..., None]
        return columns

    def intercepts(self, columns: np.ndarray) -> np.ndarray:
        """The means and the variances of subjects' intercepts, before any of their samples."""
        if not self.parameters.intercepts:
            return np.zeros((2, *columns.shape[:-1], self.n_features))
        found, at = distinct(self._codes(columns, self._splitting))
        equations = [self._equations("intercepts", codes) for codes in found]
        tables = np.array([np.column_stack([each.given, each.variances]) for each in equations])[at]
        means = np.einsum("...fc,...c->...f", tables[..., :-1], self.inputs(columns))
        return np.array([means, tables[..., -1]])

    def transitions(
        self, columns: np.ndarray, moves: np.ndarray, last_steps: np.ndarray
    ) -> tuple[list[Transition], np.ndarray]:
        """The distinct transitions, stacked for each size of component, and which one each
        hypothesis and subject takes. `last_steps` numbers the visits at which layers last moved."""
        together = (last_steps[:, :, None] == last_steps[:, None]).argmax(axis=2)
        codes = self._codes(columns, self._splitting)
        if self.parameters.intercepts:  # then no transition is split
            codes = np.full_like(codes[:1], -1)
        keys = np.dstack([np.tile(np.hstack([moves, together]), (len(codes), 1, 1)), codes])
        found, at = distinct(keys)
        sizes = zip(*map(self._transitions, found), strict=True)
        return [Transition(*map(np.array, zip(*size, strict=True))) for size in sizes], at

    def inputs(self, columns: np.ndarray) -> np.ndarray:
        """A blank variable takes the study's mean."""
        return np.insert(np.where(np.isnan(columns), self._usual, columns), 0, 1, axis=-1)

    def layers_to_move(self, wanted: np.ndarray) -> np.ndarray:
        """(subjects, layers): those of the wanted features, and all that they depend on."""
        return wanted @ self._needs > 0

    def _needed_layers(self) -> np.ndarray:
        """(features, layers): its own, and those that point at that within a slice."""
        needs = np.eye(len(self.layers))
        for family, layer in zip(self.parameters.transitions, self.layer_of, strict=True):
            for parent in family.parents:
                if self.numbering.is_feature(parent) and not self.numbering.lag(parent):
                    needs[layer, self.layer_of[parent]] = 1
        return np.linalg.matrix_power(needs, len(needs))[self.layer_of]

    def _codes(self, columns: np.ndarray, variables: list[int]) -> np.ndarray:
        codes = np.empty((*columns.shape[:-1], len(variables)), dtype=np.intp)
        for position, variable in enumerate(variables):
            codes[..., position] = codes_of(columns[..., self.spans[variable]])
        return codes

    def _mixture(self, codes: dict[int, int]) -> np.ndarray:
        """Each configuration's probability. A blank has each level as often as the study has."""
        probabilities = []
        for variable, code in codes.items():
            usual = self._usual[self.spans[variable]]
            probabilities.append(
                np.r_[1 - usual.sum(), usual] if code < 0 else np.eye(len(usual) + 1)[code]
            )
        return reduce(np.kron, probabilities, np.ones(1))

    def _structural_equations(self, part: str, codes: tuple[int, ...]) -> StructuralEquations:
        """One part of the parameters as matrices, with these levels of the splitting variables.
        Where a level is blank, the mixture's mean and variance stand in."""
        numbering, code_of = self.numbering, dict(zip(self._splitting, codes, strict=True))
        families: tuple[Family, ...] = getattr(self.parameters, part)
        # The table has a column for each feature's node, then the constant, then the variables'.
        constant = numbering.n_feature_nodes
        table = np.zeros((self.n_features, constant + 1 + len(self._usual)))
        variances = np.empty(self.n_features)
        for child, family in enumerate(families):
            splits = [numbering.variable(split) for split in family.splits]
            probabilities = self._mixture({variable: code_of[variable] for variable in splits})
            spans = [
                [parent]
                if numbering.is_feature(parent)
                else constant + 1 + self.spans[numbering.variable(parent)]
                for parent in family.parents
            ]
            coefficients = np.array(family.coefficients)
            table[child, np.concatenate([[constant], *spans])] = probabilities @ coefficients
            between = np.square(coefficients[:, 0] - table[child, constant])
            variances[child] = probabilities @ (family.variances + between)
        return StructuralEquations(*numbering.by_lag(table), table[:, constant:], variances)

    def _reduced_forms(self, key: tuple[int, ...]) -> list[Transition]:
        """The key: each layer's move, the first layer that last moved with it, and the codes."""
        n = len(self.layers)
        moves, together = np.reshape(key[: 2 * n], (2, n))[:, self.layer_of]
        parts = [self._equations(part, key[2 * n :]) for part in _DYNAMIC_PARTS]
        return [
            _transition(moves[members], together[members], *(part.among(members) for part in parts))
            for members in self.components
        ]


def _transition(
    moves: np.ndarray,
    together: np.ndarray,
    first: StructuralEquations,
    transitions: StructuralEquations,
    innovations: StructuralEquations,
) -> Transition:
    """The reduced form of the structural equations, in which each feature makes its layer's
    move. `together` is equal for features whose layers last moved at the same visit."""
    identity = np.eye(moves.shape[1])
    is_held, is_fresh, is_step = (moves[:, :, None] == move for move in (HOLD, FRESH, STEP))
    # A lagged parent counts only if its layer moved at the visit that the step starts from.
    # If not, it is unknown, and its effect is noise.
    is_known = together[:, :, None] == together[:, None]
    unknown = np.square(transitions.lagged * ~is_known).sum(axis=2, keepdims=True)
    spread = np.linalg.inv(identity - innovations.same_slice * is_step)
    unexplained = (moves == STEP) * transitions.variances * innovations.variances
    own = (moves == FRESH) * first.variances + unexplained
    noise = spread * own[:, None] @ spread.swapaxes(1, 2) + identity * unknown * is_step
    solved = np.linalg.inv(
        identity - is_fresh * first.same_slice - is_step * transitions.same_slice
    )
    return Transition(
        solved @ (is_step * is_known * transitions.lagged + is_held * identity),
        solved @ (is_fresh * first.given + is_step * transitions.given),
        solved @ noise @ solved.swapaxes(1, 2),
    )


def _components(parameters: Parameters) -> list[np.ndarray]:
    """For each size, the (components, size) features that paths join. Given the variables,
    components are independent, so inference costs the cube of their sizes, not of their sum."""
    numbering, p = parameters.numbering, len(parameters.transitions)
    edges = [
        (child, numbering.feature(parent))
        for families in (parameters.first_slices, parameters.transitions, parameters.innovations)
        for child, family in enumerate(families)
        for parent in (numbering.of_feature(child), *family.parents)
        if numbering.is_feature(parent)
    ]
    graph = csr_matrix((np.ones(len(edges)), tuple(np.transpose(edges))), shape=(p, p))
    labels = connected_components(graph, directed=False)[1]
    order, sizes = labels.argsort(kind="stable"), np.bincount(labels)[labels]
    return [order[sizes[order] == size].reshape(-1, size) for size in np.unique(sizes)]


def distinct(keys: np.ndarray) -> tuple[list[tuple], np.ndarray]:
    """The distinct keys along the last axis, and every key's position among them."""
    positions: dict[tuple, int] = {}
    rows = keys.reshape(np.prod(keys.shape[:-1]), keys.shape[-1]).tolist()
    at = [positions.setdefault(tuple(key), len(positions)) for key in rows]
    return list(positions), np.reshape(at, keys.shape[:-1])
