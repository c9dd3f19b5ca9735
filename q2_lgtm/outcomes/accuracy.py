"""How good predictions are, with intervals in which a cluster is the independent unit.

A metric's variance comes from each prediction's influence on it, summed within clusters. For the
AUC that is DeLong's estimate, as Obuchowski extended it to clusters.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import stdtrit
from scipy.stats import rankdata
from sklearn.metrics import roc_curve

from q2_lgtm.outcomes.histories import Histories
from q2_lgtm.results.conventions import COVERAGE
from q2_lgtm.results.outcomes.findings import Accuracy, main_metric
from q2_lgtm.results.outcomes.model import BASE_RATE, COMBINED, LEAST_SUBJECTS, Outcome

# In cross-validation every subject also trains the others' models, which the usual variance
# ignores. That matters most where there is no signal, and there it about doubles the variance.
CROSS_VALIDATION_INFLATION = 2.0

_ROC_POINTS = 200
_MOST_BINS = 10


def accuracy_of(
    predictions: dict[str, np.ndarray],
    histories: Histories,
    inflation: float = 1.0,
    orders: dict[str, np.ndarray] | None = None,
) -> Accuracy:
    """`predictions` are (histories, targets) by method. The outcome must vary.

    The AUC and ROC curves go by `orders`, where those are given.
    """
    outcome, targets, values = histories.outcome, histories.targets, histories.values
    clusters, main = np.unique(histories.clusters, return_inverse=True)[1], main_metric(outcome)
    scores, influences = [], {}
    orders = orders if orders and outcome.levels else predictions
    for method, predicted in predictions.items():
        for metric, value in metrics(predicted, targets, outcome).items():
            bounds = (np.nan, np.nan)
            if metric == main and method == BASE_RATE:
                continue  # it would only measure how the folds' means differ
            if metric == main:
                influences[method] = (_auc if outcome.levels else _r2)(orders[method], targets)
                value = influences[method][0]
                interval = _auc_interval if outcome.levels else _r2_interval
                bounds = interval(*influences[method], targets, clusters, inflation)
            scores.append((method, metric, value, *bounds))
    gains = []
    for method in influences if COMBINED in influences else ():
        if method != COMBINED:
            gain = influences[COMBINED][0] - influences[method][0]
            variance = _variance(influences[COMBINED][1] - influences[method][1], clusters)
            margin = _critical_value(clusters) * np.sqrt(inflation * variance)
            gains.append((method, gain, gain - margin, gain + margin))
    drawn, ordered = ({name: each[name] for name in influences} for each in (predictions, orders))
    return Accuracy(
        scores=pd.DataFrame(scores, columns=["method", "metric", "value", "lower", "upper"]),
        gains=pd.DataFrame(gains, columns=["method", "value", "lower", "upper"]),
        roc=_curves(_roc, ordered, targets, outcome) if outcome.levels else pd.DataFrame(),
        calibration=_curves(_calibration, drawn, targets, outcome),
        n_predictions=len(histories),
        n_subjects=len(np.unique(histories.subjects)),
        n_clusters=int(clusters.max()) + 1,
        level_counts=tuple(int((values == code).sum()) for code in range(len(outcome.levels))),
    )


def metrics(predicted: np.ndarray, targets: np.ndarray, outcome: Outcome) -> dict[str, float]:
    """The main metric is left out where the outcome has one value."""
    errors, varies = predicted - targets, np.ptp(targets, axis=0).any()
    if not outcome.levels:
        main = {"r2": _r2(predicted, targets)[0]} if varies else {}
        return main | {"rmse": np.sqrt(np.mean(errors**2)), "mae": np.abs(errors).mean()}
    main = {"auc": _auc(predicted, targets)[0]} if varies else {}
    is_right = by_level(predicted).argmax(axis=1) == by_level(targets).argmax(axis=1)
    return main | {"brier": (errors**2).sum(axis=1).mean(), "accuracy": is_right.mean()}


def by_level(probabilities: np.ndarray) -> np.ndarray:
    """A column for each level, where two levels have only the second's."""
    is_binary = probabilities.shape[1] == 1
    return np.hstack([1 - probabilities, probabilities]) if is_binary else probabilities


def _auc(predicted: np.ndarray, targets: np.ndarray) -> tuple[float, np.ndarray]:
    """The mean over the observed levels of each against the rest, and each history's influence."""
    areas, influences = [], []
    for scores, is_case in zip(predicted.T, targets.T == 1, strict=True):
        if not is_case.any():
            continue
        ranks, cases, controls = rankdata(scores), is_case.sum(), (~is_case).sum()
        beaten = (ranks[is_case] - rankdata(scores[is_case])) / controls
        beating = 1 - (ranks[~is_case] - rankdata(scores[~is_case])) / cases
        influence = np.empty(len(scores))
        influence[is_case] = (beaten - beaten.mean()) / cases
        influence[~is_case] = (beating - beating.mean()) / controls
        areas.append(beaten.mean())
        influences.append(influence)
    return float(np.mean(areas)), np.mean(influences, axis=0)


def _auc_interval(
    auc: float, influence: np.ndarray, targets: np.ndarray, clusters: np.ndarray, inflation: float
) -> tuple[float, float]:
    """Newcombe's score interval, widened by the design effect. It has a width at an AUC of 1."""
    cases = targets.sum(axis=0)[targets.any(axis=0)]
    size = np.mean(1 / (cases * (len(targets) - cases))) / max(len(cases) - 1, 1)

    def variance(area: float) -> float:  # Hanley and McNeil's, made symmetric
        ties = (1 - area) / (2 - area) + area / (1 + area)
        return area * (1 - area) * (1 + (len(targets) / 2 - 1) * ties) * size

    # A perfect split has no variance to measure, so a cluster then counts once for each level.
    design_effect = len(clusters) / len(np.unique(np.column_stack([clusters, targets]), axis=0))
    if 0 < auc < 1:
        design_effect = max(_variance(influence, clusters) / variance(auc), 1)
    factor = inflation * design_effect * _critical_value(clusters) ** 2

    def bound(end: float) -> float:
        start = np.clip(auc, 1e-9, 1 - 1e-9)
        if auc == end:
            return end
        return brentq(lambda area: (area - auc) ** 2 - factor * variance(area), start, end)

    return bound(0.0), bound(1.0)


def _r2(predicted: np.ndarray, targets: np.ndarray) -> tuple[float, np.ndarray]:
    errors, spreads = (predicted - targets)[:, 0] ** 2, (targets - targets.mean())[:, 0] ** 2
    unexplained = errors.sum() / spreads.sum()
    return 1 - unexplained, (unexplained * spreads - errors) / spreads.sum()


def _r2_interval(
    r2: float, influence: np.ndarray, _: np.ndarray, clusters: np.ndarray, inflation: float
) -> tuple[float, float]:
    """On the log of the unexplained share, so that it ends below 1."""
    error = np.sqrt(inflation * _variance(influence, clusters)) / max(1 - r2, 1e-12)
    factor = np.exp(_critical_value(clusters) * error)
    return 1 - (1 - r2) * factor, 1 - (1 - r2) / factor


def _variance(influence: np.ndarray, clusters: np.ndarray) -> float:
    totals = np.bincount(clusters, influence)
    return len(totals) * totals.var(ddof=1)


def _critical_value(clusters: np.ndarray) -> float:
    return stdtrit(clusters.max(), (1 + COVERAGE) / 2)


def _curves(
    curve: Callable[[np.ndarray, np.ndarray], pd.DataFrame],
    predictions: dict[str, np.ndarray],
    targets: np.ndarray,
    outcome: Outcome,
) -> pd.DataFrame:
    names = outcome.levels[-outcome.n_targets :] or (outcome.column,)
    frames = [
        curve(predicted[:, column], targets[:, column]).assign(method=method, level=name)
        for method, predicted in predictions.items()
        for column, name in enumerate(names)
        if np.ptp(targets[:, column])
    ]
    return pd.concat(frames, ignore_index=True)


def _roc(scores: np.ndarray, target: np.ndarray) -> pd.DataFrame:
    false, true, _ = roc_curve(target, scores)
    kept = np.unique(np.linspace(0, len(true) - 1, _ROC_POINTS).round().astype(int))
    return pd.DataFrame({"false_positive_rate": false[kept], "true_positive_rate": true[kept]})


def _calibration(predicted: np.ndarray, target: np.ndarray) -> pd.DataFrame:
    """Bins of about equal size. Equal predictions share one."""
    n_bins = np.clip(np.sqrt(len(target)) // 2, 1, _MOST_BINS)
    bins = (rankdata(predicted) - 1) * n_bins // len(target)
    binned = pd.DataFrame({"predicted": predicted, "observed": target}).groupby(bins)
    return binned.mean().assign(n=binned.size())[binned.size() >= LEAST_SUBJECTS]
