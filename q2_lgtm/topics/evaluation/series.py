"""The values that the evaluation page plots: abundant features of the subjects sampled most."""

import numpy as np
import pandas as pd

from q2_lgtm.results.scores import CHECKED_LEVEL
from q2_lgtm.study import Study, Visits
from q2_lgtm.topics.prediction.predictions import Predictions
from q2_lgtm.topics.prediction.tables import most_abundant

N_FEATURES, N_SAMPLES = 12, 1600  # bound the size of the page


def observed_series(study: Study) -> pd.DataFrame:
    observed = study.profiles[:, most_abundant(study, N_FEATURES)].toarray()
    shown = _shown(study, study.visits, observed=observed)
    return shown.assign(method="observed", state_column=study.visits.columns.state)


def predicted_series(study: Study, predictions: Predictions) -> pd.DataFrame:
    some = predictions.of_features(most_abundant(study, N_FEATURES))
    lower, upper = some.abundance_bounds(CHECKED_LEVEL)
    return _shown(study, predictions.visits, predicted=some.abundances, lower=lower, upper=upper)


def _shown(study: Study, visits: Visits, **values: np.ndarray) -> pd.DataFrame:
    """A row per visit and feature. The whole study decides which, so that all folds agree."""
    counts = np.bincount(study.visits.subjects)
    order = np.argsort(-counts, kind="stable")
    shown = study.visits.subject_ids[order[counts[order].cumsum() - counts[order] < N_SAMPLES]]
    subjects = visits.subject_ids[visits.subjects]
    rows = np.flatnonzero(subjects.isin(shown))
    features = study.feature_ids[most_abundant(study, N_FEATURES)]
    return pd.DataFrame(
        {
            "subject": subjects[rows].repeat(len(features)),
            "time": visits.times[rows].repeat(len(features)),
            "feature": np.tile(features, len(rows)),
        }
        | {name: cells[rows].ravel() for name, cells in values.items()}
    )
