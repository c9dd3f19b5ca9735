import numpy as np
import pandas as pd

from q2_lgtm.study import Columns, read_visits


def grid(n_subjects, n_times):
    """The visits of subjects who are all sampled at times 0, 1..."""
    subjects, times = np.indices((n_subjects, n_times)).reshape(2, -1)
    frame = pd.DataFrame({"time": times.astype(float), "subject": [f"s{n:03}" for n in subjects]})
    frame.index = "sample" + frame.index.astype(str)
    return read_visits(frame, Columns("time", "subject"), frame.index)
