"""Whether one method predicts better than another, beyond the luck of which subjects enrolled."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from q2_lgtm.results.conventions import COVERAGE
from q2_lgtm.results.scores import ModelScores


def with_comparisons(
    scores: ModelScores, models: Sequence[str], by: Sequence[str] = ("task",)
) -> ModelScores:
    """The scores with each model's less each other method's, on the same held-out samples.

    Methods are compared within each combination of the columns `by`, which must leave one metric.
    Two of the `models` are compared once, with the later as the baseline.
    """
    if scores.subjects.empty:
        return scores
    subjects, rows = scores.subjects, []
    subjects = subjects.assign(total=subjects["value"] * subjects["n"])
    for key, group in subjects.groupby(list(by), sort=False):
        sums = group.groupby(["method", "subject"], observed=True)[["total", "n"]].sum()
        baselines = list(group["method"].unique())
        for model in models:
            baselines.remove(model)
            for baseline in baselines:
                totals = sums.loc[model, "total"] - sums.loc[baseline, "total"]
                found = jackknife_interval(totals.to_numpy(), sums.loc[model, "n"].to_numpy())
                pair = {"method": model, "baseline": baseline}
                rows.append(dict(zip(by, key, strict=True)) | pair | found)
    return replace(scores, comparisons=pd.DataFrame(rows))


def jackknife_interval(totals: np.ndarray, counts: np.ndarray) -> dict[str, float]:
    """The mean over samples of a paired difference, with a jackknife t interval over subjects.

    `totals` has each subject's sum of differences, over its `counts` of samples. The standard error
    comes from leaving out one subject at a time (Tukey's jackknife), and with equal counts the
    interval is the paired t interval. One subject gives none. `n_better` counts negative totals.
    """
    n_subjects, difference = len(totals), totals.sum() / counts.sum()
    margin = np.nan
    if n_subjects > 1:
        without = (totals.sum() - totals) / (counts.sum() - counts)
        error = np.sqrt((n_subjects - 1) * without.var())
        margin = stdtrit(n_subjects - 1, (1 + COVERAGE) / 2) * error
    return {
        "difference": difference,
        "lower": difference - margin,
        "upper": difference + margin,
        "n_subjects": n_subjects,
        "n_better": int((totals < 0).sum()),
    }
