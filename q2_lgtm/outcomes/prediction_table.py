"""Predictions as the table that users get."""

import numpy as np
import pandas as pd

from q2_lgtm.outcomes.accuracy import by_level
from q2_lgtm.outcomes.histories import Histories


def prediction_table(predicted: np.ndarray, histories: Histories) -> pd.DataFrame:
    """See `OutcomePredictions`. `predicted` is (histories, targets)."""
    outcome, values = histories.outcome, histories.values
    subjects = histories.study.visits.subject_ids[histories.subjects]
    table = pd.DataFrame({"subject": subjects, "time": histories.times})
    later = {} if outcome.horizon is None else {"outcome_time": histories.outcome_times}
    if not outcome.levels:
        blanks = {"level": np.nan, "probability": np.nan}
        return table.assign(**blanks, predicted=predicted[:, 0], observed=values, **later)
    probabilities, n_levels = by_level(predicted), len(outcome.levels)
    names = np.array([*outcome.levels, np.nan], dtype=object)
    table = table.assign(
        level=None,
        probability=None,
        predicted=names[probabilities.argmax(axis=1)],
        observed=names[np.nan_to_num(values, nan=-1).astype(int)],
        **later,
    )
    table = table.loc[table.index.repeat(n_levels)].reset_index(drop=True)
    return table.assign(level=np.resize(names[:-1], len(table)), probability=probabilities.ravel())
