"""Each subject's next visits, in the units of its tables."""

import numpy as np
import pandas as pd

from q2_lgtm.network.inference.kalman_filter import filters_in_batches
from q2_lgtm.network.inference.state_space import MAX_ROWS, StateSpaceModel
from q2_lgtm.network.preparation.scaling import remainders
from q2_lgtm.network.preparation.trend import trend_basis
from q2_lgtm.results.intervals import PredictionIntervals
from q2_lgtm.results.network.model import DynamicBayesianNetwork
from q2_lgtm.results.network.parts import FittedLayer
from q2_lgtm.study import Study
from q2_lgtm.study.grouping import sorted_quantiles, summing
from q2_lgtm.study.limits import check_limit

_N_DRAWS = 2000  # the Monte Carlo error of a 5% quantile is then under 0.05 standard deviations


def forecast(
    network: DynamicBayesianNetwork, study: Study, steps: int, level: float, seed: int
) -> PredictionIntervals:
    """Medians and `level` intervals of each subject's next `steps` visits, by Monte Carlo from the
    Kalman filter's predictive distribution.

    A step is a layer's typical gap. Covariates stay as at the subject's last visit.
    """
    model, visits = (
        StateSpaceModel(network.parameters, network.visits, network.settings),
        study.visits,
    )
    n_rows = len(visits.subject_ids) * steps * model.n_features
    check_limit(n_rows, MAX_ROWS, "The forecast", "rows", "Ask for fewer steps or subjects.")
    values, columns = model.read(study)
    subjects, p = visits.subjects, model.n_features
    lasts = np.bincount(subjects).cumsum() - 1
    gaps = np.array([fitted.typical_gap for fitted in model.layers])
    # (subjects, steps, layers)
    times = visits.times[lasts, None, None] + np.arange(1, steps + 1)[:, None] * gaps
    noise, picks = _random_numbers(p + len(gaps), seed)
    layers = [
        _LayerForecast(fitted, study, times[:, :, position], noise[p + position])
        for position, fitted in enumerate(model.layers)
    ]
    ends = np.flatnonzero(np.diff(model.layer_of)) + 1
    shares = np.array([0.5, (1 - level) / 2, (1 + level) / 2])
    bounds = np.empty((len(lasts), steps, p, len(shares)))
    for kalman, rows_by_visit in filters_in_batches(model, subjects, values, columns):
        for rows in rows_by_visit:
            kalman.predict(visits.times[rows, None], columns[rows], ~np.isnan(values[rows]))
            kalman.update(values[rows])
        batch = subjects[rows_by_visit[0]]
        for step in range(steps):
            given = _at_times(model, columns[lasts[batch]], times[batch, step, 0])
            kalman.predict(times[batch, step], given, np.ones((len(batch), p), dtype=bool))
            for subject, draws in zip(batch, kalman.draws(noise[:p], picks), strict=True):
                for layer, drawn in zip(layers, np.split(draws, ends), strict=True):
                    layer.to_abundances_in_place(drawn, subject, step)
                bounds[subject, step] = _sort_in_place_for_quantiles(draws, shares)

    of_subject, of_step, of_feature = np.indices(bounds.shape[:3]).reshape(3, -1)
    nodes = network.nodes.iloc[of_feature]
    table = pd.DataFrame(
        {"subject": visits.subject_ids[of_subject], "time": times[:, :, model.layer_of].ravel()}
        | {"kind": nodes["layer"].array, "feature": nodes["name"].array}
        | dict(zip(("predicted", "lower", "upper"), bounds.reshape(-1, 3).T, strict=True))
        | {"level": level, "step": of_step + 1}
    )
    return PredictionIntervals(table, study.notes)


class _LayerForecast:
    def __init__(
        self, fitted: FittedLayer, study: Study, times: np.ndarray, noise: np.ndarray
    ) -> None:
        """`times` are (subjects, steps), and `noise` draws the remainder."""
        self._fitted, self._noise = fitted, noise
        trends = trend_basis(times.ravel(), fitted.knots) @ fitted.trend
        self._trends = trends.reshape(*times.shape, -1, 1)
        # The log-ratio of what the network leaves out is drawn about the subject's own mean.
        layer = next((layer for layer in study.layers if layer.name == fitted.name), None)
        history = np.full(len(study.visits), np.nan)
        if layer is not None:
            history = remainders(layer, fitted.logs)
        total = summing(study.visits.subjects, len(times))
        sizes, sums = total @ ~np.isnan(history), total @ np.nan_to_num(history)
        self._rest_means = np.where(sizes, sums / np.maximum(sizes, 1), fitted.remainder_mean)
        self._rest_spreads = fitted.remainder_spread * np.sqrt(1 + 1 / np.maximum(sizes, 1))

    def to_abundances_in_place(self, draws: np.ndarray, subject: int, step: int) -> None:
        """From (features, draws) standard values. One at or below its floor is zero."""
        draws *= self._fitted.spreads[:, None]
        draws += self._trends[subject, step]
        is_present = draws > self._fitted.logs.floors[:, None]
        np.exp(draws, out=draws)
        draws *= is_present
        if self._fitted.logs.compositional:
            rest = self._rest_means[subject] + self._rest_spreads[subject] * self._noise
            draws /= draws.sum(axis=0) + np.exp(rest)


def _random_numbers(n_series: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """(series, draws) normal and (draws,) ascending uniform ones. All subjects share them, so that
    no forecast depends on who else is forecast."""
    rng = np.random.default_rng(seed)
    noise, picks = rng.normal(size=(_N_DRAWS // 2, n_series)), rng.random(_N_DRAWS)
    return np.vstack([noise, -noise])[picks.argsort()].T.copy(), np.sort(picks)


def _at_times(model: StateSpaceModel, columns: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Time, where it is a node, is the one variable that moves on."""
    if model.settings.dynamics == "within":
        return columns
    fitted = model.fitted.times
    return np.column_stack([columns[:, :-1], (times - fitted.mean()) / fitted.std(ddof=1)])


def _sort_in_place_for_quantiles(draws: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Of each row. It is several times faster than `np.quantile`."""
    draws.sort()
    starts = np.arange(0, draws.size, draws.shape[1])[:, None]
    return sorted_quantiles(draws.ravel(), starts, draws.shape[1], shares)
