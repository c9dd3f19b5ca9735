"""What is known without the microbiome: covariates and, with a horizon, the outcome's past."""

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge

from q2_lgtm.outcomes.histories import Histories, as_targets, indicators, outcome_values
from q2_lgtm.results.outcomes.model import BASELINE, LAST_VALUE, LEAST_SUBJECTS, LinearScore
from q2_lgtm.study.grouping import means


def covariates_of(histories: Histories) -> list[str]:
    """The study reads the outcome as one more covariate."""
    names = histories.study.visits.columns.covariates
    return [name for name in names if name != histories.outcome.column]


def common_levels(histories: Histories) -> dict[str, tuple[str, ...]]:
    """The levels of each categorical covariate that are too common to point to a subject."""
    visits, rows = histories.study.visits, histories.rows()
    subjects = pd.Series(visits.subjects[rows])
    levels = {}
    for name in filter(visits.is_categorical, covariates_of(histories)):
        sizes = subjects.groupby(visits.frame[name].array[rows], observed=True).nunique()
        levels[name] = tuple(sizes.index[sizes >= LEAST_SUBJECTS])
    return levels


def baseline_inputs(
    histories: Histories, levels: dict[str, tuple[str, ...]]
) -> dict[str, np.ndarray]:
    """(histories, inputs) with NaN for blanks, for each baseline that the study has.

    A covariate gives its mean over the history or, with a horizon, its latest value.
    """
    visits, outcome = histories.study.visits, histories.outcome
    owners, rows = histories.pairs()

    def mean(values: np.ndarray) -> np.ndarray:
        # Rounded, so that a constant has one mean however many visits there were.
        return means(values[rows], owners, len(histories)).astype(np.float32).astype(float)

    def latest(values: np.ndarray) -> np.ndarray:
        return pd.DataFrame(values).groupby(visits.subjects).ffill().to_numpy()[histories.last_rows]

    covariates = [
        _as_columns(visits.frame[name], levels.get(name)) for name in covariates_of(histories)
    ]
    if outcome.horizon is None:
        return {BASELINE: np.hstack([mean(each) for each in covariates])} if covariates else {}
    past = as_targets(outcome_values(visits, outcome), outcome)
    parts = [latest(past), mean(past), histories.times[:, None], *map(latest, covariates)]
    return {BASELINE: np.hstack(parts), LAST_VALUE: parts[0]}


def fit_baseline(inputs: np.ndarray, targets: np.ndarray) -> LinearScore:
    """A ridge regression, whose prior is that the inputs share half of the variance evenly."""
    centres = np.nan_to_num(means(inputs, np.zeros(len(inputs), int), 1)[0])
    centred = np.nan_to_num(inputs - centres)
    sds = np.where(np.ptp(centred, axis=0) > 0, centred.std(axis=0), np.inf)
    ridge = Ridge(alpha=inputs.shape[1]).fit(centred / sds, targets)
    return LinearScore(centres, (ridge.coef_.reshape(targets.shape[1], -1) / sds).T)


def _as_columns(cells: pd.Series, levels: tuple[str, ...] | None) -> np.ndarray:
    """A number as it is, or an indicator for each level. Any other level counts as blank."""
    if levels is None:
        return cells.to_numpy(float)[:, None]
    if not levels:
        return np.full((len(cells), 1), np.nan)
    codes = pd.Index(levels, dtype=object).get_indexer(cells.to_numpy(object))
    return indicators(np.where(codes < 0, np.nan, codes), len(levels))
