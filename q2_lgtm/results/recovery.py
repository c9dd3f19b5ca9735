"""How far a community moved after each episode or event, and whether it came back."""

from dataclasses import dataclass
from enum import Enum

import pandas as pd

# A community is back once it is at most this much further from baseline than is ordinary: the 125%
# of bioequivalence. A lasting shift of that size is about as large as one sample's own scatter.
MARGIN = 0.25


class Outcome(Enum):
    NO_CHANGE = "no clear change"
    BACK = "came back"
    NOT_BACK = "had not come back"
    UNDECIDED = "undecided"


class Yardstick(Enum):
    """What says how far from baseline a sample would have been anyway."""

    CONTROLS = "unexposed subjects"
    DRIFT = "the subjects' own variation and drift before it"
    VARIATION = "the subjects' own variation before it"
    NONE = "nothing"


@dataclass(frozen=True)
class Interval:
    """A bound is NaN where the data don't give it."""

    value: float
    lower: float
    upper: float


@dataclass(frozen=True, eq=False)
class Response:
    """To one episode or event. Times run from its start, and distances are Bray-Curtis.

    `curve` has a row per visit: its `time`, the mean `distance` from baseline, the `ordinary`
    distance, the `excess` of one over the other with its `lower` and `upper` bounds, and
    `n_subjects`. `taxa` has the features that moved and were still on that side at the end: their
    mean shares `before`, at the `peak` and at the `end`, and `log2_fold_change` of the last against
    the first, with `lower`, `upper` and `q_value`.
    """

    covariate: str
    level: str  # with which it starts; blank for an event or a dose
    number: int  # of the episode among those with this level, from 1
    onset: float  # on the study's time axis; NaN if it differs between subjects
    phases: pd.DataFrame  # each `level` from `start` to `end`, as they occur
    n_subjects: int
    n_controls: int
    yardstick: Yardstick
    curve: pd.DataFrame
    samples: (
        pd.DataFrame
    )  # exposed ones: `course` (a number for each series), `time` and `distance`
    outcome: Outcome
    tested_until: float  # the last visit of those that say whether it changed at all
    peak_time: float
    peak: Interval  # the largest excess
    limit: float  # the excess below which the community is back
    return_time: Interval  # when the excess fell below the limit
    final_from: float  # the first visit of those that `remaining` is the mean excess of
    remaining: Interval
    taxa: pd.DataFrame


@dataclass(frozen=True, eq=False)
class Recovery:
    """It is computed for a page, and not stored."""

    time_column: str
    responses: tuple[Response, ...]
