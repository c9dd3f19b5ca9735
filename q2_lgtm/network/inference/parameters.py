"""The distributions of a learnt structure: subject levels, first slices, transitions and shocks."""

from dataclasses import replace

import numpy as np

from q2_lgtm.network.gaussian_score import GaussianScore
from q2_lgtm.network.preparation.panel import Panel
from q2_lgtm.network.regression.candidates import Candidates, level_candidates
from q2_lgtm.network.regression.design import Design, Parents
from q2_lgtm.network.regression.estimation import Equations, estimate
from q2_lgtm.network.search.family_scores import configurations
from q2_lgtm.network.search.phenotype import phenotype_counts
from q2_lgtm.network.search.structure import Structure
from q2_lgtm.results.network.parts import Family, Parameters, PhenotypePrior
from q2_lgtm.study.grouping import means

_MOST_PERSISTENCE = 0.9  # beyond it, a short series can't tell a deviation from a level
_LEAST_LEVEL_SHARE = 0.05


def fit_parameters(structure: Structure) -> Parameters:
    panel, settings = structure.panel, structure.panel.settings
    prior = GaussianScore("bayesian", settings.prior_sample_size, settings.prior_variance)
    levels, first, steps, shocks = [], [], [], []
    for layer, (equations, peers) in enumerate(
        zip(_as_observed(structure), structure.peers, strict=True)
    ):
        if panel.within:
            of_means = level_candidates(panel, layer, structure.rules, relative=False)
        in_mean = _share_in_mean(equations) if panel.within else np.zeros(len(equations.features))
        starts = _first_slices(equations)
        spreads = np.broadcast_to(peers.candidates.spreads, len(equations.features))
        for child, parents in enumerate(equations.families):
            step = (
                _corrected(equations, child, prior)
                if panel.within
                else _regress(equations.design, child, parents, prior)
            )
            steps.append(step)
            linked = peers.families[child]
            slopes = (
                peers.coefficients[child, list(linked)] * spreads[child] / spreads[list(linked)]
            )
            # Its variance is the share of the shock's that the peers leave.
            left = max(peers.centred(frozenset()).shocks[:, child].var(), 0.01) if linked else 1.0
            ids = peers.design.ids[list(linked)].tolist()
            shocks.append(Family(tuple(ids), (), ((0.0, *slopes.tolist()),), (float(left),)))
            same_slice = np.isin(starts.ids, [*equations.design.ids[list(parents)], *ids])
            start = _regress(starts, child, tuple(np.flatnonzero(same_slice)), prior)
            if panel.within:
                variance = start.variances[0] / (1 - in_mean[child])
                start = _about_zero(replace(start, variances=(variance,)), panel)
                levels.append(
                    _level(
                        of_means,
                        child,
                        structure.levels[layer].families[child],
                        in_mean[child],
                        prior,
                    )
                )
            first.append(start)
    return Parameters(
        panel.layers,
        tuple(levels),
        tuple(first),
        tuple(steps),
        tuple(shocks),
        _phenotype_prior(structure),
    )


def _as_observed(structure: Structure) -> list[Equations]:
    """Inference has no nuisance terms, so its coefficients must predict without them."""
    if all(steps.design.nuisance is None for steps in structure.steps):
        return structure.steps
    plain = [
        Equations(replace(steps.candidates, design=steps.design.without_nuisance), steps.panel)
        for steps in structure.steps
    ]
    estimate(plain, [steps.families for steps in structure.steps])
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
    parent_ids, split_ids = (tuple(design.ids[list(at)].tolist()) for at in (slopes, splits))
    return Family(parent_ids, split_ids, tuple(coefficients), tuple(variances))


def _corrected(equations: Equations, child: int, prior: GaussianScore) -> Family:
    design, parents = equations.design, equations.families[child]
    rows, nu = design.row_set(parents), prior.prior_sample_size
    squares = np.square(equations.centred(rows).shocks[:, child]).sum()
    variance = (nu * prior.prior_variance + squares) / (nu + design.block(rows).freedom.sum())
    slopes = equations.coefficients[child, design.columns_of(parents)].tolist()
    ids = tuple(design.ids[list(parents)].tolist())
    return _about_zero(Family(ids, (), ((0.0, *slopes),), (float(variance),)), equations.panel)


def _about_zero(family: Family, panel: Panel) -> Family:
    """With the intercept that leaves no deviation when variables are at the study's means."""
    offset = 2 * panel.values.shape[1]
    usual = [
        np.nanmean(panel.variables[parent - offset].columns, axis=0) if parent >= offset else [0.0]
        for parent in family.parents
    ]
    slopes = family.coefficients[0][1:]
    intercept = -float(np.concatenate([[], *usual]) @ slopes)
    return replace(family, coefficients=((intercept, *slopes),))


def _level(
    of_means: Candidates, child: int, parents: Parents, in_mean: float, prior: GaussianScore
) -> Family:
    """A subject's mean is its level plus the mean of its deviations, whose variance comes off."""
    family = _regress(of_means.design, child, parents, prior)
    spread = np.asarray(of_means.spreads)[child]
    variances = np.array(family.variances) * spread**2
    variances = np.maximum(variances - in_mean / (1 - in_mean), _LEAST_LEVEL_SHARE * variances)
    coefficients = tuple(map(tuple, (np.array(family.coefficients) * spread).tolist()))
    return replace(family, coefficients=coefficients, variances=tuple(variances.tolist()))


def _share_in_mean(equations: Equations) -> np.ndarray:
    """(children,) the share of a deviation's variance that is in its subject's mean."""
    panel = equations.panel
    sizes = np.bincount(panel.visits.subjects[panel.assayed(equations.candidates.layer)])
    sizes, lags = sizes[sizes > 0, None], np.arange(1, sizes.max())
    pairs = (2 * np.maximum(sizes - lags, 0) / sizes**2).mean(axis=0)
    persistence = equations.coefficients[:, equations.candidates.own].diagonal()
    return (1 / sizes).mean() + persistence.clip(0, _MOST_PERSISTENCE)[:, None] ** lags @ pairs


def _first_slices(equations: Equations) -> Design:
    """The layer's samples that follow no other, with every same-slice parent that it could have."""
    panel, steps, layer = equations.panel, equations.design, equations.candidates.layer
    p, subjects = panel.values.shape[1], panel.visits.subjects
    rows = np.flatnonzero(panel.assayed(layer) & (panel.previous[:, layer] < 0))
    is_variable = steps.ids >= 2 * p
    variables = [panel.variables[k].columns for k in steps.ids[is_variable] - 2 * p]
    columns = np.hstack([values[rows] for values in (panel.values, *variables)])
    if panel.within:
        levels = [panel.levels, *(means(v, subjects, len(panel.levels)) for v in variables)]
        columns -= np.hstack(levels)[subjects[rows]]
    return Design(
        columns[:, equations.features],
        columns,
        rows,
        subjects[rows],
        np.r_[np.arange(p), steps.ids[is_variable]],
        np.r_[np.ones(p, dtype=int), steps.widths[is_variable]],
        np.r_[np.zeros(p, dtype=bool), steps.splitting[is_variable]],
        within=False,
    )


def _phenotype_prior(structure: Structure) -> PhenotypePrior | None:
    panel, parents = structure.panel, structure.phenotype_parents
    if panel.settings.phenotype_column is None:
        return None
    counts = phenotype_counts(panel, parents)
    counts = counts.reshape(-1, counts.shape[-1]) + panel.settings.prior_sample_size / counts.size
    chances = counts / counts.sum(axis=1, keepdims=True)
    ids = tuple(2 * panel.values.shape[1] + k for k in parents)
    return PhenotypePrior(ids, tuple(map(tuple, chances.tolist())))
