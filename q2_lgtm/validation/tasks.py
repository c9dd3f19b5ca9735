"""The ways of holding samples out, and how many folds of each a study allows."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from q2_lgtm.study import InputError, Visits
from q2_lgtm.validation.folds import KEPT, forecast_folds, subject_folds, visit_folds

IMPUTATION, FORECAST, NEW_SUBJECTS = "imputation", "forecast", "new_subjects"
RECONSTRUCTION, STABILITY = "reconstruction", "stability"


def task_folds(visits: Visits, task: str, n_folds: int, seed: int) -> np.ndarray:
    """Each sample's fold: of `n_folds`, or of as many as the study allows. All KEPT if none."""
    for count in range(n_folds, 1, -1):
        with suppress(InputError):
            if task == NEW_SUBJECTS:
                return subject_folds(visits.clusters, count, seed)
            split = forecast_folds if task == FORECAST else visit_folds
            return split(visits.subjects, visits.times, count, seed, visits.clusters)
    return np.full(len(visits), KEPT)


def planned_folds(visits: Visits, tasks: Sequence[str], n_folds: int, seed: int) -> dict[str, int]:
    """How many pieces of work each task is. Stability holds nothing out, and is one piece."""
    plan = {
        task: 1 if task == STABILITY else int(task_folds(visits, task, n_folds, seed).max()) + 1
        for task in tasks
    }
    if not any(plan.values()):
        raise InputError(
            f"The study is too small to hold anything out for {' or '.join(plan)}. Forecasts and "
            "new subjects need two independent subjects or clusters. Choose other `tasks`."
        )
    return plan


def plan_notes(plan: dict[str, int], n_folds: int) -> list[str]:
    return [
        f"The study allows only {count} folds of {task}."
        if count
        else f"The study is too small for {task}, which was left out."
        for task, count in plan.items()
        if count < n_folds and task != STABILITY
    ]
