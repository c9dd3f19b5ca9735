"""Total, variance-weighted and aggregated Sobol' indices (section 2.5)."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
from scipy.stats import qmc

from q2_lgtm.evidence.design_checks import fixed_by_time
from q2_lgtm.results.conventions import ALL
from q2_lgtm.results.topic_model import TopicModel
from q2_lgtm.results.topics.additive_gp import AdditiveGP
from q2_lgtm.results.topics.findings import CovariateEffects
from q2_lgtm.study import Visits
from q2_lgtm.topics.effects.bootstrap import Draws, degrees_of_freedom, margin, resample
from q2_lgtm.topics.effects.topic_tests import topic_p_values
from q2_lgtm.topics.gp.components import Inputs, encode_inputs, is_observed
from q2_lgtm.topics.gp.mixing import contribution, mix, summed_contributions

_N_POINTS = 4096


def covariate_effects(model: TopicModel, seed: int) -> CovariateEffects:
    visits = model.study.visits
    tests = topic_p_values(model.shares, visits, seed)
    table = sobol_indices(model, seed).merge(tests, on=["covariate", "topic"], how="left")
    return CovariateEffects(table, model.notes, model.fingerprint)


def sobol_indices(model: TopicModel, seed: int) -> pd.DataFrame:
    visits = model.study.visits
    draws = resample(model.gp, visits, model.shares, seed)
    weighted, variance = total_effects(_pick_and_freeze(draws, visits, seed))
    # The aggregate, a variance-weighted mean of the topics' indices, joins them as a last topic.
    weighted, variance = (np.append(x, x.sum(-1, keepdims=True), -1) for x in (weighted, variance))
    roots = np.sqrt(weighted / np.maximum(variance, 1e-30)).swapaxes(0, 1)
    # An index is a squared size, so its root is the nearer to normal.
    width = margin(roots, degrees_of_freedom(visits, [np.ones(len(visits), bool)], False))
    if model.gp.mixing == "average":
        width[:] = np.nan  # a mean-field posterior gives no honest interval
    index = pd.MultiIndex.from_product(
        [list(model.gp.kinds), [*model.topic_ids, ALL]],
        names=["covariate", "topic"],
    )
    columns = {
        "sobol": roots[0].clip(max=1) ** 2,
        "sobol_lower": (roots[0] - width).clip(0, 1) ** 2,
        "sobol_upper": (roots[0] + width).clip(0, 1) ** 2,
        "weighted_sobol": weighted[:, 0],
    }
    return pd.DataFrame({name: x.ravel() for name, x in columns.items()}, index).reset_index()


def total_effects(outputs: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Jansen's estimate of each input's total index times the variance, and the variance.

    `outputs` are (..., points): at the base points, then with each input drawn afresh in turn.
    """
    outputs = iter(outputs)
    base = next(outputs)
    effects = [np.square(base - changed).mean(axis=-1, dtype=float) / 2 for changed in outputs]
    return np.stack(effects), base.var(axis=-1, dtype=float)


def _pick_and_freeze(draws: Draws, visits: Visits, seed: int) -> Iterator[np.ndarray]:
    """Each input is drawn apart from the others, as often as its values occur in the study.

    The subject input stands for the subject's own effect alone, which is centred within groups.
    What time fixes moves with time, since the model's split between the two is arbitrary.
    """
    gp, observed = draws.gp, encode_inputs(visits, visits)
    names = list(gp.kinds)
    uniform = qmc.Sobol(2 * len(names), seed=seed).random(_N_POINTS).T.reshape(2, len(names), -1)
    with_time = [names[0], *fixed_by_time(visits)]

    def drawn(points: np.ndarray) -> Inputs:
        inputs = {x: _quantiles(gp, x, observed, at) for x, at in zip(names, points, strict=True)}
        rows = np.argsort(visits.times, kind="stable")[(points[0] * len(visits)).astype(int)]
        return inputs | {name: observed[name][rows] for name in with_time}

    base, fresh = map(drawn, uniform)

    def subject_term(inputs: Inputs, points: np.ndarray) -> np.ndarray:
        """Each draw has its own mix of subjects."""
        cumulative = (draws.subject_weights * np.bincount(visits.subjects)).cumsum(axis=1)
        each = (
            contribution(
                gp, names[-1], inputs | {names[-1]: np.searchsorted(mass, points * mass[-1])}, w
            )
            for mass, w in zip(cumulative, draws.weights, strict=True)
        )
        return np.stack(list(each))

    def shared_terms(inputs: Inputs) -> np.ndarray:
        return summed_contributions(gp, inputs | {names[-1]: np.full(_N_POINTS, -1)}, draws.weights)

    shared, personal = shared_terms(base), subject_term(base, uniform[0, -1])
    yield mix(gp, shared + personal)
    later = base | {name: fresh[name] for name in with_time}  # time enters every component
    yield mix(gp, shared_terms(later) + subject_term(later, uniform[0, -1]))
    for name in names[1:-1]:
        other = base if name in with_time else base | {name: fresh[name]}
        before, after = (contribution(gp, name, inputs, draws.weights) for inputs in (base, other))
        yield mix(gp, shared + personal + (after - before))
    yield mix(gp, shared + subject_term(base, uniform[1, -1]))


def _quantiles(gp: AdditiveGP, column: str, observed: Inputs, points: np.ndarray) -> np.ndarray:
    """Of the recorded values: drawing blanks too would rank covariates by their completeness."""
    part = next(part for part in gp.components if part.column == column)
    values = np.sort(observed[column][is_observed(part, observed)])
    return values[(points * len(values)).astype(int)]
