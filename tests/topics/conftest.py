import numpy as np
import pandas as pd
import pytest
from biom import Table

from q2_lgtm.results.topic_model import TopicSettings
from q2_lgtm.study import read_study
from q2_lgtm.study.simulate import COLUMNS, SimulationSettings, simulate_study
from q2_lgtm.topics.fitting import fit_topics


@pytest.fixture(scope="session")
def cohort():
    """Simulated topics, in which each subject has its own lasting taste for each feature."""
    made = simulate_study(SimulationSettings(n_subjects=100, n_features=150))
    counts = made.table.matrix_data.toarray()
    subjects = pd.factorize(made.metadata["subject"])[0]
    tastes = np.random.default_rng(0).lognormal(size=(len(counts), subjects.max() + 1))
    table = Table(counts * tastes[:, subjects], made.table.ids("observation"), made.table.ids())
    return read_study(table, made.metadata, COLUMNS)


@pytest.fixture(scope="session")
def parts(cohort):
    """Subjects 0-24 lose their later half, 25-54 lose some visits, and the rest are new."""
    subjects, times = cohort.visits.subjects, cohort.visits.times
    is_missed = (np.random.default_rng(1).random(len(times)) < 0.25) & (times > 0)
    choices = [subjects >= 55, (subjects < 25) & (times > 5), (subjects >= 25) & is_missed]
    return np.select(choices, ["new", "later", "missed"], "training")


@pytest.fixture(scope="session")
def model(cohort, parts):
    return fit_topics(cohort.subset(parts == "training"), TopicSettings(n_topics=4))
