"""The phenotype as a discrete child. Only a rule `covariates:phenotype:0` gives it parents."""

import numpy as np

from q2_lgtm.network.gaussian_score import GaussianScore
from q2_lgtm.network.preparation.edge_rules import Rule
from q2_lgtm.network.preparation.panel import Panel
from q2_lgtm.network.preparation.variables import codes_of
from q2_lgtm.results.network.parts import COVARIATES, PHENOTYPE
from q2_lgtm.study import InputError

RULE = Rule(COVARIATES, PHENOTYPE, 0)


def possible_parents(panel: Panel) -> list[int]:
    """Positions among the variables."""
    variables = enumerate(panel.variables)
    return [k for k, v in variables if v.layer == COVARIATES and v.discrete and v.constant]


def phenotype_parents(
    panel: Panel, rules: frozenset[Rule], score: GaussianScore, weights: np.ndarray | None = None
) -> list[int]:
    """Greedy forward selection among the fixed categorical covariates, with each subject counted
    as often as `weights` says. Returns positions among the variables."""
    if RULE not in rules:
        return []
    if not (others := possible_parents(panel)):
        raise InputError(
            f"The edge rule '{RULE}' can't be met: no covariate is categorical and fixed for each "
            "subject. Add one, or drop the rule."
        )
    parents: list[int] = []
    while others and len(parents) < panel.settings.max_parents:
        gains = [gain(score, phenotype_counts(panel, [*parents, k], weights)) for k in others]
        if max(gains) <= 0:
            break
        parents.append(others.pop(int(np.argmax(gains))))
    return parents


def gain(score: GaussianScore, counts: np.ndarray) -> float:
    """The log Bayes factor of the last parent in `phenotype_counts`, on the same subjects."""
    fewer, n_levels = counts.sum(axis=-2), counts.shape[-1]
    return score.discrete(counts.reshape(-1, n_levels)) - score.discrete(
        fewer.reshape(-1, n_levels)
    )


def phenotype_counts(
    panel: Panel, parents: list[int], weights: np.ndarray | None = None
) -> np.ndarray:
    """Subjects by the level of each parent and, last, of the phenotype."""
    members = [panel.variables[k] for k in parents]
    members += [variable for variable in panel.variables if variable.layer == PHENOTYPE]
    firsts = np.unique(panel.visits.subjects, return_index=True)[1]
    codes = np.array([codes_of(member.columns[firsts]) for member in members])
    known = (codes >= 0).all(axis=0)
    counts = np.zeros([len(member.levels) for member in members])
    np.add.at(counts, tuple(codes[:, known]), 1 if weights is None else weights[known])
    return counts


def phenotype_position(panel: Panel) -> int:
    """Among the variables, or -1."""
    return next((k for k, v in enumerate(panel.variables) if v.layer == PHENOTYPE), -1)
