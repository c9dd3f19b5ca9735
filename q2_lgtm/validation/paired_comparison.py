"""Whether one method predicts better than another, beyond the luck of which subjects enrolled."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from q2_lgtm.results.conventions import COVERAGE
from q2_lgtm.results.scores import ModelScores
from q2_lgtm.study import Visits


def with_clusters(scores: ModelScores, visits: Visits) -> ModelScores:
    """The scores with each held-out subject's `cluster`, where the study has clusters."""
    if scores.subjects.empty or not visits.columns.has_clusters:
        return scores
    clusters = dict(zip(visits.subject_ids[visits.subjects], visits.clusters, strict=True))
    subjects = scores.subjects.assign(cluster=scores.subjects["subject"].map(clusters))
    return replace(scores, subjects=subjects)


def with_comparisons(
    scores: ModelScores, models: Sequence[str], by: Sequence[str] = ("task",)
) -> ModelScores:
    """The scores with each model's less each other method's, on the same held-out samples.

    Methods are compared within each combination of the columns `by`, which must leave one metric.
    Two of the `models` are compared once, with the later as the baseline. Scores that have
    been through `with_clusters` get intervals over clusters.
    """
    if scores.subjects.empty:
        return scores
    subjects, rows = scores.subjects, []
    subjects = subjects.assign(total=subjects["value"] * subjects["n"])
    unit = "cluster" if "cluster" in subjects else "subject"
    for key, group in subjects.groupby(list(by), sort=False):
        sums = group.groupby(["method", "subject"], observed=True)[["total", "n"]].sum()
        units = group.groupby("subject", observed=True)[unit].first()
        baselines = list(group["method"].unique())
        for model in models:
            baselines.remove(model)
            for baseline in baselines:
                totals = sums.loc[model, "total"] - sums.loc[baseline, "total"]
                pooled = sums.loc[model].assign(total=totals).groupby(units, observed=True).sum()
                found = jackknife_interval(pooled["total"].to_numpy(), pooled["n"].to_numpy())
                found |= {"n_subjects": len(totals), "n_better": int((totals < 0).sum())}
                pair = {"method": model, "baseline": baseline}
                rows.append(dict(zip(by, key, strict=True)) | pair | found)
    return replace(scores, comparisons=pd.DataFrame(rows))


def jackknife_interval(totals: np.ndarray, counts: np.ndarray) -> dict[str, float]:
    """The mean over samples of a paired difference, with a jackknife t interval over units.

    `totals` has each unit's sum of differences, over its `counts` of samples. The standard error
    comes from leaving out one unit at a time (Tukey's jackknife), and with equal counts the
    interval is the paired t interval. One unit gives none.
    """
    n_units, difference = len(totals), totals.sum() / counts.sum()
    margin = np.nan
    if n_units > 1:
        without = (totals.sum() - totals) / (counts.sum() - counts)
        error = np.sqrt((n_units - 1) * without.var())
        margin = stdtrit(n_units - 1, (1 + COVERAGE) / 2) * error
    return {
        "difference": difference,
        "lower": difference - margin,
        "upper": difference + margin,
        "n_units": n_units,
    }
