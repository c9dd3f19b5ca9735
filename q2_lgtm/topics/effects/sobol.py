"""Total, variance-weighted and aggregated Sobol' indices (section 2.5)."""

from collections.abc import Iterable, Iterator
from functools import reduce
from operator import iadd

import numpy as np
import pandas as pd
from scipy.stats import qmc

from q2_lgtm.evidence.design_checks import fixed_by_time
from q2_lgtm.results.conventions import ALL
from q2_lgtm.results.topic_model import TopicModel
from q2_lgtm.results.topics.additive_gp import AdditiveGP
from q2_lgtm.study import Visits
from q2_lgtm.topics.effects.bootstrap import (
    Replicates,
    bootstrap,
    pointwise_margin,
    welch_degrees_of_freedom,
)
from q2_lgtm.topics.effects.refitting import described_gp
from q2_lgtm.topics.gp.components import Inputs, encode_inputs, is_observed
from q2_lgtm.topics.gp.mixing import contribution, mix

# A power of two, as Sobol' sequences need. In the tests, indices are within 0.02 of exact ones.
_N_POINTS = 4096
_N_REPLICATE_POINTS = (
    1024  # replicates share their points, so most of the error leaves their spread
)


def sobol_indices(model: TopicModel, seed: int) -> pd.DataFrame:
    """Total indices (Sobol' 2001) of the modelled shares, with bootstrap intervals.

    There is a row for each `covariate` and `topic`, with CovariateEffects' columns of indices.
    """
    visits = model.study.visits
    replicates = bootstrap(described_gp(model), visits, model.shares, seed)
    estimate = Replicates(replicates.gp, replicates.weights[:1], replicates.subject_weights[:1])
    clocks = [x for x in fixed_by_time(visits) if x not in replicates.gp.schedules]
    exact, (weighted, variance) = (
        total_effects(_pick_freeze_outputs(each, visits, clocks, n_points, seed))
        for each, n_points in ((estimate, _N_POINTS), (replicates, _N_REPLICATE_POINTS))
    )
    weighted[:, :1], variance[:1] = exact
    # The aggregate, a variance-weighted mean of the topics' indices, joins them as a last topic.
    weighted, variance = (np.append(x, x.sum(-1, keepdims=True), -1) for x in (weighted, variance))
    # An index is a squared size, so intervals are made for its root, which is nearer to normal.
    roots = np.sqrt(weighted / np.maximum(variance, 1e-30)).swapaxes(0, 1)
    all_samples = np.ones(len(visits), bool)
    degrees_of_freedom = welch_degrees_of_freedom(visits, [all_samples], is_subject_constant=False)
    width = pointwise_margin(roots, degrees_of_freedom)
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
    """Jansen's (1999) estimate of each input's total index times the variance, and the variance.

    `outputs` are (..., points): at the base points, then with each input drawn afresh in turn.
    The results are (inputs, ...) and (...).
    """
    outputs = iter(outputs)
    base = next(outputs)
    effects = [np.square(base - changed).mean(axis=-1, dtype=float) / 2 for changed in outputs]
    return np.stack(effects), base.var(axis=-1, dtype=float)


def _pick_freeze_outputs(
    replicates: Replicates, visits: Visits, clocks: list[str], n_points: int, seed: int
) -> Iterator[np.ndarray]:
    """The shares that `total_effects` takes, each (1 + replicates, topics, points).

    Each input is drawn apart from the others, as often as its values occur in the study.
    The subject input stands for the subject's own effect alone, which is centred within groups.
    A column on a shared schedule is drawn together with a time of its own, since its effect is
    known only at the times when it occurred. Another clock, such as age, moves with time.
    """
    gp, observed = replicates.gp, encode_inputs(visits, visits)
    names = list(gp.kinds)
    time_column, *covariates, subject_column = names
    uniform = qmc.Sobol(2 * len(names), seed=seed).random(n_points).T.reshape(2, len(names), -1)
    with_time = [time_column, *clocks]
    by_time = np.argsort(visits.times, kind="stable")

    def inputs_at(points: np.ndarray) -> Inputs:
        inputs = {x: _quantiles(gp, x, observed, at) for x, at in zip(names, points, strict=True)}
        rows = by_time[(points[0] * len(visits)).astype(int)]
        return inputs | {name: observed[name][rows] for name in with_time}

    base, fresh = map(inputs_at, uniform)

    def subject_term(inputs: Inputs, points: np.ndarray) -> np.ndarray:
        """Each replicate draws subjects as often as its own weights say."""
        cumulative = (replicates.subject_weights * np.bincount(visits.subjects)).cumsum(axis=1)
        terms = []
        for mass, weights in zip(cumulative, replicates.weights, strict=True):
            subjects = {subject_column: np.searchsorted(mass, points * mass[-1])}
            terms.append(contribution(gp, subject_column, inputs | subjects, weights))
        return np.stack(terms)

    def term(name: str, inputs: Inputs, points: np.ndarray) -> np.ndarray:
        if name in gp.schedules:
            rows = by_time[(points[names.index(name)] * len(visits)).astype(int)]
            inputs = {column: observed[column][rows] for column in (time_column, name)}
        return contribution(gp, name, inputs, replicates.weights)

    def shared_terms(inputs: Inputs) -> np.ndarray:
        return reduce(iadd, (term(name, inputs, uniform[0]) for name in names[:-1]))

    shared, subject = shared_terms(base), subject_term(base, uniform[0, -1])
    yield mix(gp, shared + subject)
    other_time = base | {name: fresh[name] for name in with_time}  # time enters every component
    yield mix(gp, shared_terms(other_time) + subject_term(other_time, uniform[0, -1]))
    for name in covariates:
        other = base if name in with_time else base | {name: fresh[name]}
        before, after = term(name, base, uniform[0]), term(name, other, uniform[1])
        yield mix(gp, shared + subject + (after - before))
    yield mix(gp, shared + subject_term(base, uniform[1, -1]))


def _quantiles(gp: AdditiveGP, column: str, observed: Inputs, points: np.ndarray) -> np.ndarray:
    """Quantiles of the recorded values. Blanks would rank covariates by their completeness."""
    part = next(part for part in gp.components if part.column == column)
    values = np.sort(observed[column][is_observed(part, observed)])
    return values[(points * len(values)).astype(int)]
