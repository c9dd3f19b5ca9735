"""The distributions of a learnt structure: intercepts, first slices, transitions, innovations."""

from dataclasses import replace

import numpy as np
import pandas as pd

from q2_lgtm.network.gaussian_score import GaussianScore
from q2_lgtm.network.preparation.panel import Panel
from q2_lgtm.network.regression.bias_correction import Equations, refit_transitions
from q2_lgtm.network.regression.candidates import Candidates, intercept_candidates
from q2_lgtm.network.regression.design import ALL_ROWS, Design, Parents
from q2_lgtm.network.search.family_scores import configurations
from q2_lgtm.network.search.phenotype import phenotype_counts
from q2_lgtm.network.search.structure import Structure
from q2_lgtm.results.network.model import SELF, YES
from q2_lgtm.results.network.parts import LAYERS, Family, Parameters, PhenotypePrior
from q2_lgtm.study.grouping import means

_MOST_PERSISTENCE = 0.9  # beyond it, a short series can't tell a deviation from an intercept
# A variance found by subtraction can be negative, and at zero the filter could never learn a
# subject's intercept. It keeps this share of the variance of subjects' means.
_LEAST_INTERCEPT_SHARE = 0.05
_LEAST_INNOVATION_SHARE = 0.01  # keeps the covariance of two duplicated features invertible
_NEGLIGIBLE = 0.05  # a coefficient that explains a quarter of a percent of its target's variance


def drop_negligible_edges(structure: Structure, edges: pd.DataFrame) -> None:
    """Refits the structure without those of its `edges` between features that are neither credible
    nor large enough to matter to a prediction.

    With thousands of subjects the search takes dozens, which are traces of closure. They would join
    all features into one component, whose cube is the cost of inference.
    """
    is_link = edges["source_layer"].isin(LAYERS) & (edges["kind"] != SELF)
    is_weak = (edges["coefficient"].abs() < _NEGLIGIBLE) & (edges["credible"] != YES)
    if len(kept := edges[~(is_link & is_weak)]) < len(edges):
        structure.refit_with_only(set(zip(kept["source"], kept["target"], strict=True)))


def fit_parameters(structure: Structure) -> Parameters:
    """A linear Gaussian `Family` for each feature in each part of the state-space model."""
    panel, settings = structure.panel, structure.panel.settings
    prior = GaussianScore("bayesian", settings.prior_sample_size, settings.prior_variance)
    intercepts: list[Family] = []
    first_slices: list[Family] = []
    transitions: list[Family] = []
    innovations: list[Family] = []
    for equations, contemporaneous in zip(
        _without_nuisance_terms(structure), structure.contemporaneous, strict=True
    ):
        children = range(len(equations.features))
        transitions += [_transition(equations, child, prior) for child in children]
        innovations += [_innovation(contemporaneous, child) for child in children]
        first_slices += _first_slices(equations, contemporaneous, prior)
        if panel.within:
            intercepts += _intercepts(structure, equations, prior)
    return Parameters(
        panel.layers,
        tuple(intercepts),
        tuple(first_slices),
        tuple(transitions),
        tuple(innovations),
        _phenotype_prior(structure),
    )


def _innovation(contemporaneous: Equations, child: int) -> Family:
    """Given its contemporaneous parents. The variance is the share that those leave unexplained."""
    parents = list(contemporaneous.families[child])
    spreads = np.broadcast_to(contemporaneous.candidates.spreads, len(contemporaneous.features))
    slopes = contemporaneous.coefficients[child, parents] * spreads[child] / spreads[parents]
    share = contemporaneous.centred(ALL_ROWS).innovations[:, child].var() if parents else 1.0
    variance = float(max(share, _LEAST_INNOVATION_SHARE))
    nodes = tuple(contemporaneous.design.nodes[parents].tolist())
    return Family(nodes, (), ((0.0, *slopes.tolist()),), (variance,))


def _first_slices(
    equations: Equations, contemporaneous: Equations, prior: GaussianScore
) -> list[Family]:
    """A sample that follows no other is regressed on its parents at the same visit."""
    panel, design, families = equations.panel, _first_slice_design(equations), []
    for child, parents in enumerate(equations.families):
        nodes = np.r_[
            equations.design.nodes[list(parents)],
            contemporaneous.design.nodes[list(contemporaneous.families[child])],
        ]
        same_visit = tuple(np.flatnonzero(np.isin(design.nodes, nodes)).tolist())
        families.append(_regress(design, child, same_visit, prior))
    if not panel.within:
        return families
    # Centring took away the share of the variance that is in a subject's mean.
    return [
        _about_zero(replace(family, variances=(family.variances[0] / (1 - in_mean),)), panel)
        for family, in_mean in zip(families, _share_in_mean(equations), strict=True)
    ]


def _intercepts(structure: Structure, equations: Equations, prior: GaussianScore) -> list[Family]:
    layer, in_mean = equations.candidates.layer, _share_in_mean(equations)
    of_means = intercept_candidates(structure.panel, layer, structure.rules, relative=False)
    return [
        _intercept(of_means, child, parents, in_mean[child], prior)
        for child, parents in enumerate(structure.intercepts[layer].families)
    ]


def _without_nuisance_terms(structure: Structure) -> list[Equations]:
    """Inference has no nuisance terms, so its coefficients must predict without them."""
    if all(transitions.design.nuisance is None for transitions in structure.transitions):
        return structure.transitions
    plain = [
        Equations(
            replace(transitions.candidates, design=transitions.design.without_nuisance),
            transitions.panel,
        )
        for transitions in structure.transitions
    ]
    refit_transitions(plain, [transitions.families for transitions in structure.transitions])
    return plain


def _regress(design: Design, child: int, parents: Parents, prior: GaussianScore) -> Family:
    """Posterior means under the prior of the Bayesian score."""
    block = design.block(design.row_set(parents))
    splits = tuple(parent for parent in parents if design.splitting[parent])
    slopes = [parent for parent in parents if parent not in splits]
    columns = np.column_stack(
        [np.ones(len(block.rows)), block.columns[:, design.columns_of(slopes)]]
    )
    codes, count = configurations(design, block.columns, splits)
    nu, coefficients, variances = prior.prior_sample_size / count, [], []
    for code in range(count):
        x, y = columns[codes == code], block.children[codes == code, child]
        fit = np.linalg.solve(x.T @ x + np.eye(x.shape[1]), x.T @ y)
        coefficients.append(tuple(fit.tolist()))
        variances.append(float(nu * prior.prior_variance + y @ (y - x @ fit)) / (nu + len(y)))
    parent_nodes, split_nodes = (tuple(design.nodes[list(at)].tolist()) for at in (slopes, splits))
    return Family(parent_nodes, split_nodes, tuple(coefficients), tuple(variances))


def _transition(equations: Equations, child: int, prior: GaussianScore) -> Family:
    """Within subjects, it keeps the bias-corrected coefficients."""
    design, parents = equations.design, equations.families[child]
    if not design.within:
        return _regress(design, child, parents, prior)
    rows, nu = design.row_set(parents), prior.prior_sample_size
    squares = np.square(equations.centred(rows).innovations[:, child]).sum()
    variance = (nu * prior.prior_variance + squares) / (
        nu + design.block(rows).degrees_of_freedom.sum()
    )
    slopes = equations.coefficients[child, design.columns_of(parents)].tolist()
    nodes = tuple(design.nodes[list(parents)].tolist())
    return _about_zero(Family(nodes, (), ((0.0, *slopes),), (float(variance),)), equations.panel)


def _about_zero(family: Family, panel: Panel) -> Family:
    """With the intercept that leaves no deviation when variables are at the study's means."""
    numbering = panel.numbering
    usual = [
        np.nanmean(panel.variables[numbering.variable(parent)].columns, axis=0)
        if numbering.is_variable(parent)
        else [0.0]
        for parent in family.parents
    ]
    slopes = family.coefficients[0][1:]
    intercept = -float(np.concatenate([[], *usual]) @ slopes)
    return replace(family, coefficients=((intercept, *slopes),))


def _intercept(
    of_means: Candidates, child: int, parents: Parents, in_mean: float, prior: GaussianScore
) -> Family:
    """A subject's mean is its intercept plus its mean deviation, whose variance comes off."""
    family = _regress(of_means.design, child, parents, prior)
    spread = np.asarray(of_means.spreads)[child]
    variances = np.array(family.variances) * spread**2
    variances = np.maximum(variances - in_mean / (1 - in_mean), _LEAST_INTERCEPT_SHARE * variances)
    coefficients = tuple(map(tuple, (np.array(family.coefficients) * spread).tolist()))
    return replace(family, coefficients=coefficients, variances=tuple(variances.tolist()))


def _share_in_mean(equations: Equations) -> np.ndarray:
    """(children,) the share of a deviation's variance that is in its subject's mean, for an
    AR(1) series with the child's self coefficient."""
    panel = equations.panel
    sizes = np.bincount(panel.visits.subjects[panel.assayed(equations.candidates.layer)])
    sizes, lags = sizes[sizes > 0, None], np.arange(1, sizes.max())
    pairs = (2 * np.maximum(sizes - lags, 0) / sizes**2).mean(axis=0)
    persistence = equations.coefficients[:, equations.candidates.own_lags].diagonal()
    return (1 / sizes).mean() + persistence.clip(0, _MOST_PERSISTENCE)[:, None] ** lags @ pairs


def _first_slice_design(equations: Equations) -> Design:
    """The layer's samples that follow no other, with every same-slice parent that it could have."""
    panel, transitions, layer = equations.panel, equations.design, equations.candidates.layer
    numbering, subjects = panel.numbering, panel.visits.subjects
    rows = np.flatnonzero(panel.assayed(layer) & (panel.previous[:, layer] < 0))
    p, is_variable = numbering.n_features, numbering.is_variable(transitions.nodes)
    variables = [
        panel.variables[k].columns for k in numbering.variable(transitions.nodes[is_variable])
    ]
    columns = np.hstack([values[rows] for values in (panel.values, *variables)])
    if panel.within:
        of_variables = [means(v, subjects, len(panel.subject_means)) for v in variables]
        columns -= np.hstack([panel.subject_means, *of_variables])[subjects[rows]]
    return Design(
        columns[:, equations.features],
        columns,
        rows,
        subjects[rows],
        np.r_[numbering.of_feature(np.arange(p)), transitions.nodes[is_variable]],
        np.r_[np.ones(p, dtype=int), transitions.widths[is_variable]],
        np.r_[np.zeros(p, dtype=bool), transitions.splitting[is_variable]],
        within=False,
    )


def _phenotype_prior(structure: Structure) -> PhenotypePrior | None:
    panel, parents = structure.panel, structure.phenotype_parents
    if panel.settings.phenotype_column is None:
        return None
    counts = phenotype_counts(panel, parents)
    counts = counts.reshape(-1, counts.shape[-1]) + panel.settings.prior_sample_size / counts.size
    probabilities = counts / counts.sum(axis=1, keepdims=True)
    nodes = tuple(panel.numbering.of_variable(k) for k in parents)
    return PhenotypePrior(nodes, tuple(map(tuple, probabilities.tolist())))
