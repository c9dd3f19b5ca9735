"""Which features carry a prediction, in which direction, and when.

A feature's share comes from the model. Its direction and time come from the observed curves that
are drawn beside them, so the words can't contradict the picture.
"""

import numpy as np
import pandas as pd

from q2_lgtm.outcomes.histories import Histories
from q2_lgtm.outcomes.learners import Learners
from q2_lgtm.outcomes.permutation import batches, p_values, permutations
from q2_lgtm.outcomes.summaries import layer_values
from q2_lgtm.results.outcomes.findings import Drivers
from q2_lgtm.results.outcomes.model import (
    LEAST_SUBJECTS,
    MICROBIOME,
    N_PERIODS,
    N_VIEWS,
    TOPICS,
    Encoding,
    OutcomeModel,
    OutcomeSettings,
)

_N_LEADING = 12  # get curves, as every topic does
_N_TOPIC_FEATURES = 5
_VISITS_AT_ONCE = 5000  # as dense arrays, beside the learners
# The strongest period's neighbours are named with it if their z-score is at least 1, and is either
# most of its own or within chance of it.
_MOST_OF_PEAK, _BY_CHANCE = 0.6, 2


def find_drivers(
    model: OutcomeModel, learners: Learners, histories: Histories, settings: OutcomeSettings
) -> Drivers:
    """`learners` and `histories` are those that the model was fitted with."""
    encoding, targets = model.encoding, histories.targets
    features = pd.DataFrame(
        [(layer.name, name) for layer in encoding.layers for name in layer.feature_ids],
        columns=["layer", "feature"],
    )
    owners = features_of_inputs(model)
    # The score's covariance with the outcome is a sum over inputs.
    covariances = learners.inputs.T @ (targets - targets.mean(axis=0)).astype(np.float32)
    weights = learners.weights(targets)
    carried = np.bincount(owners, (weights * covariances).sum(axis=1))
    features["share"] = carried / carried.sum()
    features["p_value"] = _adjusted_p_values(learners, histories, settings, owners)
    features = features.sort_values("share", ascending=False, kind="stable", ignore_index=True)

    groups, names = _groups(histories)
    leading = features[(features.index < _N_LEADING) | (features["layer"] == TOPICS)]
    curves, contrasts = [], {}
    for place, visits in _observed(leading, encoding, histories, groups).items():
        curve, contrasts[place] = _curve_and_contrast(visits, names)
        curves.append(curve.assign(**leading.loc[place, ["layer", "feature"]]))
    described = pd.DataFrame.from_dict(contrasts, orient="index")
    described = described.reindex(features.index, columns=["group", "higher", "start", "end"])
    curves_frame = pd.concat(curves, ignore_index=True)
    return Drivers(features.join(described), curves_frame, _main_features(encoding), names)


def features_of_inputs(model: OutcomeModel) -> np.ndarray:
    """For each of the microbiome's weights, its feature's position among those of all layers."""
    sizes = [len(layer.feature_ids) for layer in model.encoding.layers]
    by_layer = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
    series = np.concatenate([np.tile(features, N_VIEWS) for features in by_layer])
    return series.repeat(len(model.scores[MICROBIOME].means) // len(series))


def _adjusted_p_values(
    learners: Learners, histories: Histories, settings: OutcomeSettings, owners: np.ndarray
) -> np.ndarray:
    """Westfall and Young's: a feature's best correlation, against the best of all by chance."""
    targets = histories.targets
    sources = permutations(histories, settings.n_permutations, settings.random_seed)[:, 1:]
    by_chance = []
    for at in batches(sources):
        best = np.abs(learners.correlations(targets[sources[:, at]].reshape(len(targets), -1)))
        by_chance.append(best.max(axis=0).reshape(-1, targets.shape[1]).max(axis=1))
    observed = pd.Series(np.abs(learners.correlations(targets)).max(axis=1)).groupby(owners).max()
    return p_values(observed.to_numpy(), np.concatenate(by_chance))


def _groups(histories: Histories) -> tuple[np.ndarray, tuple[str, ...]]:
    """Each history's group, and their names. A number is cut as near to its median as it can be."""
    values = histories.values
    if histories.outcome.levels:
        return values.astype(int), histories.outcome.levels
    cut = min(np.quantile(values, 0.5, method="lower"), values[values < values.max()].max())
    return (values > cut).astype(int), (f"up to {cut:.4g}", f"above {cut:.4g}")


def _observed(
    leading: pd.DataFrame, encoding: Encoding, histories: Histories, groups: np.ndarray
) -> dict[int, pd.DataFrame]:
    """Each leading feature's `value` by visit, with the `group` that the visit helps to predict."""
    visits = histories.study.visits
    owners, rows = histories.pairs()
    if histories.outcome.horizon is not None:
        owners, rows = np.arange(len(histories)), histories.last_rows
    times = visits.times[rows]
    edges = np.unique(np.quantile(times, np.arange(1, N_PERIODS) / N_PERIODS, method="lower"))
    frame = pd.DataFrame({"subject": visits.subjects[rows], "group": groups[owners], "time": times})
    frame["period"] = np.searchsorted(edges, times)
    observed: dict[int, list[pd.DataFrame]] = {place: [] for place in leading.index}
    for start in range(0, len(rows), _VISITS_AT_ONCE):
        batch = slice(start, start + _VISITS_AT_ONCE)
        for layer, values, assayed in layer_values(histories.study, encoding, rows[batch]):
            for place, name in leading.loc[leading["layer"] == layer.name, "feature"].items():
                column = values[:, layer.feature_ids.get_loc(name)].astype(float)
                observed[place].append(frame.iloc[batch].assign(value=column)[assayed])
    return {place: pd.concat(parts) for place, parts in observed.items()}


def _curve_and_contrast(
    visits: pd.DataFrame, names: tuple[str, ...]
) -> tuple[pd.DataFrame, dict[str, object]]:
    """Groups' means by period, on the scale of square roots, and where they differ most."""
    visits = visits.assign(root=np.sqrt(visits["value"]))
    by_subject = visits.groupby(["period", "group", "subject"])["root"].mean()
    cells = by_subject.groupby(["period", "group"]).agg(["mean", "sem", "size"])
    cells = cells[cells["size"] >= LEAST_SUBJECTS]
    times = visits.groupby("period")["time"].agg(["min", "median", "max"])
    periods, groups = (cells.index.get_level_values(level) for level in ("period", "group"))
    curve = pd.DataFrame(
        {
            "group": np.array(names, dtype=object)[groups],
            "time": times["median"][periods].to_numpy(),
            "mean": cells["mean"] ** 2,
            "lower": (cells["mean"] - cells["sem"]).clip(lower=0) ** 2,
            "upper": (cells["mean"] + cells["sem"]) ** 2,
            "n_subjects": cells["size"],
        }
    )
    # Each group against the rest, in each period in which both are drawn.
    overall = by_subject.groupby("period").agg(["mean", "std", "size"])
    errors = overall["std"] * np.sqrt(1 / cells["size"] - 1 / overall["size"])
    z_scores = ((cells["mean"] - overall["mean"]) / errors).unstack()
    z_scores = z_scores[z_scores.count(axis=1) > 1].fillna(0)
    if len(names) == 2 and len(z_scores):
        z_scores = z_scores[[1]]  # the first group's are the same, reversed
    if not z_scores.any(axis=None):
        return curve, {}
    peak, group = z_scores.abs().stack().idxmax()
    higher, best = np.sign(z_scores.loc[peak, group]), abs(z_scores.loc[peak, group])
    least = max(min(_MOST_OF_PEAK * best, best - _BY_CHANCE), min(best, 1))
    is_clear = higher * z_scores[group] >= least
    runs = (~is_clear).cumsum()
    run = is_clear.index[is_clear & (runs == runs[peak])]
    return curve, {
        "group": names[group],
        "higher": higher,
        "start": times.loc[run[0], "min"],
        "end": times.loc[run[-1], "max"],
    }


def _main_features(encoding: Encoding) -> pd.DataFrame:
    features, topics = encoding.layers[0].feature_ids, encoding.layers[-1].feature_ids
    rows = [
        (topics[number], features[column], float(loadings[column]))
        for number, loadings in enumerate(encoding.topic_loadings)
        for column in np.argsort(-loadings)[:_N_TOPIC_FEATURES]
    ]
    return pd.DataFrame(rows, columns=["topic", "feature", "loading"])
