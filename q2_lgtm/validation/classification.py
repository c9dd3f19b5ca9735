"""Scores of predicted phenotypes, always beside those of guessing the commonest one."""

import numpy as np
import pandas as pd

MAJORITY = "majority"


def phenotype_scores(
    method: str, class_scores: np.ndarray, labels: np.ndarray, training_labels: np.ndarray
) -> pd.DataFrame:
    """Accuracy, and the mean over levels of each one's AUC against the rest.

    `class_scores` is (subjects, levels), higher for likelier levels. Labels of -1 are left out.
    """
    from sklearn.metrics import roc_auc_score

    class_scores, labels, rows = class_scores[labels >= 0], labels[labels >= 0], []
    if len(labels):
        rows.append((method, "accuracy", (class_scores.argmax(axis=1) == labels).mean()))
        rows.append(
            (MAJORITY, "accuracy", (np.bincount(training_labels).argmax() == labels).mean())
        )
    if len(levels := np.unique(labels)) > 1:
        areas = [roc_auc_score(labels == level, class_scores[:, level]) for level in levels]
        rows += [(method, "auc", np.mean(areas)), (MAJORITY, "auc", 0.5)]
    table = pd.DataFrame(rows, columns=["method", "metric", "value"]).astype({"value": float})
    return table.assign(task="phenotype", n=len(labels))


def against_majority(scores: pd.DataFrame) -> pd.DataFrame:
    """Each method's accuracy over all folds less the majority's, as rows of `comparisons`.

    The scores don't say which subjects were right, so the two can't be paired. The margin is two
    binomial standard errors of the accuracy of guessing the commonest phenotype. Where the scores
    have a column `n_clusters`, a cluster counts as one trial.
    """
    folds = scores[(scores["task"] == "phenotype") & (scores["metric"] == "accuracy")]
    if folds.empty:
        return pd.DataFrame()
    n_subjects = folds.groupby("method")["n"].sum()
    n_trials = folds.get("n_clusters", folds["n"]).groupby(folds["method"]).sum()
    accuracy = (folds["value"] * folds["n"]).groupby(folds["method"]).sum() / n_subjects
    difference = accuracy - accuracy[MAJORITY]
    margin = 2 * np.sqrt(accuracy[MAJORITY] * (1 - accuracy[MAJORITY]) / n_trials)
    rows = pd.DataFrame(
        {
            "task": "phenotype",
            "baseline": MAJORITY,
            "difference": difference,
            "lower": difference - margin,
            "upper": difference + margin,
            "n_subjects": n_subjects,
        }
    )
    return rows.drop(index=MAJORITY).reset_index()
