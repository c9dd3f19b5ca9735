import numpy as np
import pandas as pd
import pytest

from q2_lgtm.study import Columns, read_visits
from q2_lgtm.validation.folds import KEPT
from q2_lgtm.validation.tasks import FORECAST, IMPUTATION, NEW_SUBJECTS, task_folds


@pytest.mark.parametrize("task", [IMPUTATION, FORECAST, NEW_SUBJECTS])
def test_cage_mates_are_held_out_together(task):
    mice = np.arange(12).repeat(6)
    metadata = pd.DataFrame({"mouse": mice, "cage": mice % 4, "week": np.tile(range(6), 12)})
    visits = read_visits(metadata, Columns("week", "mouse", cluster="cage"), metadata.index)
    folds = pd.Series(task_folds(visits, task, 5, 0))
    assert folds.groupby([visits.clusters, visits.times]).nunique().max() == 1
    assert folds[folds != KEPT].nunique() == (5 if task == IMPUTATION else 4)
