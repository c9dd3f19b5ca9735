"""How much each subject weighs in the test of an edge."""

import numpy as np

from q2_lgtm.network.regression.bias_correction import Equations
from q2_lgtm.network.regression.design import ALL_ROWS, Block
from q2_lgtm.study.grouping import means, summing

# A subject's variance is shrunk towards the study's, which counts for this many rows. Without it, a
# subject whose two or three residuals happened to be small would outweigh all others.
_PRIOR_ROWS = 3.0


def subject_weights(transitions: list[Equations]) -> np.ndarray:
    """(subjects, features): the feature's prevalence in the subject, over its volatility there.

    Prevalence: an absent feature sits at a constant floor, so once the study's trend is subtracted,
    its series is just minus that trend. Any two absent features would seem to move together.

    Volatility: a few volatile subjects would otherwise make up most of a score, leaving the power
    of a study of those few. The size of Gaussian innovations says nothing of their order, so
    weighting by it adds no bias. It is measured on the residuals of the self-edge alone, as it must
    not come from a fit with the tested edge.

    With pooled dynamics every weight is 1.
    """
    panel = transitions[0].panel
    weights = np.ones((len(panel.visits.subject_ids), panel.values.shape[1]))
    for equations in transitions if panel.within else ():
        block, own = equations.design.block(ALL_ROWS), equations.candidates.own_lags
        residuals = (
            block.children - block.columns[:, own] * equations.coefficients[:, own].diagonal()
        )
        present = np.sign(panel.abundances[:, equations.features])
        prevalence = np.nan_to_num(means(present, panel.visits.subjects, len(weights)))
        weights[:, equations.features] = prevalence / relative_volatility(
            residuals, block, len(weights)
        )
    return weights


def relative_volatility(values: np.ndarray, block: Block, n_subjects: int) -> np.ndarray:
    """(subjects, columns) root mean squares of the block's (rows, columns) `values`, relative to
    the study's and shrunk towards it."""
    total = summing(block.subjects, n_subjects)
    squares, rows = total @ values**2, total @ block.degrees_of_freedom
    usual = squares.sum(axis=0) / max(rows.sum(), 1) + 1e-12
    return np.sqrt((squares / usual + _PRIOR_ROWS) / (rows[:, None] + _PRIOR_ROWS))
