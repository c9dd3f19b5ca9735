from dataclasses import replace

import biom
import numpy as np
import pandas as pd

from benchmarks.made_up import with_columns
from q2_lgtm.study import Columns, read_study, read_visits


def grid(n_subjects, n_times):
    """The visits of subjects who are all sampled at times 0, 1..."""
    subjects, times = np.indices((n_subjects, n_times)).reshape(2, -1)
    frame = pd.DataFrame({"time": times.astype(float), "subject": [f"s{n:03}" for n in subjects]})
    frame.index = "sample" + frame.index.astype(str)
    return read_visits(frame, Columns("time", "subject"), frame.index)


def counts_of(visits, rng, fold=1.0, depths=20_000, n_features=40):
    """Skewed, personal and sparse. `fold` multiplies the features, (samples, features) or one."""
    shape = (len(visits), n_features)
    personal = rng.normal(size=(len(visits.subject_ids), n_features))[visits.subjects]
    means = np.exp(np.linspace(3, -5, n_features) + 0.7 * personal + 0.7 * rng.normal(size=shape))
    means *= fold
    return rng.multinomial(depths, means / means.sum(axis=1, keepdims=True))


def study_of(visits, counts, compositional=True):
    features = [f"f{number:02}" for number in range(counts.shape[1])]
    table = biom.Table(counts.T, features, list(visits.sample_ids))
    study = read_study(
        table, visits.frame.astype({"subject": str}), Columns("time", "subject"), compositional
    )
    return replace(study, visits=visits)


def two_arms(n_subjects=40, n_times=5):
    visits = grid(n_subjects, n_times)
    return with_columns(visits, arm=visits.subjects % 2), visits.subjects % 2 == 1
