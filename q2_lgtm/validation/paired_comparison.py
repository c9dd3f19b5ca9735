"""Whether one method predicts better than another, beyond the luck of which subjects enrolled."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from q2_lgtm.results.conventions import COVERAGE
from q2_lgtm.results.scores import MODELS, ModelScores


def with_comparisons(scores: ModelScores) -> ModelScores:
    """Each model's NLL less each other method's, on the same held-out samples."""
    if scores.subjects.empty:
        return scores
    rows = []
    for task, of_task in scores.subjects.groupby("task", sort=False):
        sums = (
            of_task.assign(total=of_task["value"] * of_task["n"])
            .groupby(["method", "subject"])[["total", "n"]]
            .sum()
        )
        for method in MODELS:
            for baseline in of_task["method"].unique():
                if baseline not in (method, MODELS[0]):
                    totals = sums.loc[method, "total"] - sums.loc[baseline, "total"]
                    paired = _paired(totals.to_numpy(), sums.loc[method, "n"].to_numpy())
                    rows.append({"task": task, "method": method, "baseline": baseline} | paired)
    return replace(scores, comparisons=pd.DataFrame(rows))


def _paired(totals: np.ndarray, counts: np.ndarray) -> dict[str, float]:
    """The mean over samples of a difference, from each subject's total, with a t interval whose
    standard error comes from leaving out one subject at a time."""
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
