"""Whether subjects differ lastingly: does the start of a series resemble its own end?"""

import numpy as np

from q2_lgtm.evidence.comparison import UntestableError
from q2_lgtm.evidence.design import TOO_FEW, Design
from q2_lgtm.evidence.linear_algebra import residuals
from q2_lgtm.evidence.p_values import randomisation_p_values
from q2_lgtm.evidence.randomisation import random_orders
from q2_lgtm.evidence.responses import NO_VARIATION, Measurements
from q2_lgtm.study.grouping import sum_by

_FEWEST_SUBJECTS = 4  # three have six arrangements


def subject_p_values(design: Design, responses: Measurements, seed: int) -> np.ndarray:
    """Of all responses together and then of each, by permuting subjects' later samples.

    It compares first and last thirds of series, so that brief autocorrelation doesn't count.
    """
    series = design.series
    followed = series.lengths > 1
    if followed.sum() < _FEWEST_SUBJECTS:
        raise UntestableError(TOO_FEW)
    left = residuals(responses.values, design.nuisance)
    if not left.any():
        raise UntestableError(NO_VARIATION)
    lengths = series.lengths[series.subjects]
    third = np.maximum(lengths // 3, 1)
    early, late = (
        _standardised(sum_by(series.subjects, left, rows / third)[followed])
        for rows in (series.places < third, series.places >= lengths - third)
    )
    orders = random_orders(len(early), seed)
    each = np.column_stack(
        [end[orders] @ start for start, end in zip(early.T, late.T, strict=True)]
    )
    return randomisation_p_values(np.column_stack([each.sum(axis=1), each]))


def _standardised(values: np.ndarray) -> np.ndarray:
    return (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-12)
