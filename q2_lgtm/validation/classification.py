"""Scores of predicted phenotypes, always beside those of guessing the commonest one."""

import numpy as np
import pandas as pd

MAJORITY = "majority"


def phenotype_scores(
    method: str, evidence: np.ndarray, labels: np.ndarray, training_labels: np.ndarray
) -> pd.DataFrame:
    """Accuracy, and the mean over levels of each one's AUC against the rest.

    `evidence` is (subjects, levels), higher for likelier levels. Labels of -1 are left out.
    """
    from sklearn.metrics import roc_auc_score

    evidence, labels, rows = evidence[labels >= 0], labels[labels >= 0], []
    if len(labels):
        rows.append((method, "accuracy", (evidence.argmax(axis=1) == labels).mean()))
        rows.append(
            (MAJORITY, "accuracy", (np.bincount(training_labels).argmax() == labels).mean())
        )
    if len(levels := np.unique(labels)) > 1:
        areas = [roc_auc_score(labels == level, evidence[:, level]) for level in levels]
        rows += [(method, "auc", np.mean(areas)), (MAJORITY, "auc", 0.5)]
    table = pd.DataFrame(rows, columns=["method", "metric", "value"]).astype({"value": float})
    return table.assign(task="phenotype", n=len(labels))
