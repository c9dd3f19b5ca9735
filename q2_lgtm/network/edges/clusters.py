"""What the tests of edges count as replicates, and how much each subject weighs."""

import numpy as np

from q2_lgtm.network.regression.design import Block
from q2_lgtm.network.regression.estimation import Equations
from q2_lgtm.results.network.parts import ENOUGH_CLUSTERS
from q2_lgtm.study.grouping import means, summing

_SHORTEST_STRETCH = 4
_PRIOR_ROWS = 3.0  # how many rows the study's variance of a shock counts for in a subject's


def subject_weights(steps: list[Equations]) -> np.ndarray:
    """(subjects, features): how often the subject has the feature, over the size of its shocks.

    A zero shows only the trend, negated. And a few volatile subjects would otherwise make up most
    of a score, leaving the power of a study of those few. The size of Gaussian shocks says nothing
    of their order, so it adds no bias; but it must not come from a fit with the tested edge.
    """
    panel = steps[0].panel
    weights = np.ones((len(panel.visits.subject_ids), panel.values.shape[1]))
    for equations in steps if panel.within else ():
        block, own = equations.design.block(frozenset()), equations.candidates.own
        left = block.children - block.columns[:, own] * equations.coefficients[:, own].diagonal()
        present = np.sign(panel.abundances[:, equations.features])
        prevalence = np.nan_to_num(means(present, panel.visits.subjects, len(weights)))
        weights[:, equations.features] = prevalence / sizes_of(left, block, len(weights))
    return weights


def sizes_of(values: np.ndarray, block: Block, n_subjects: int) -> np.ndarray:
    """(subjects, columns) root mean squares, relative to the study's and drawn towards it."""
    total = summing(block.subjects, n_subjects)
    squares, rows = total @ values**2, total @ block.freedom
    usual = squares.sum(axis=0) / max(rows.sum(), 1) + 1e-12
    return np.sqrt((squares / usual + _PRIOR_ROWS) / (rows[:, None] + _PRIOR_ROWS))


def clusters_of(subjects: np.ndarray, may_cut: bool) -> np.ndarray:
    """Subjects or, if they are few, stretches of their series. Scores of successive shocks are
    uncorrelated, so stretches are replicates too, though of these subjects alone."""
    _, starts, labels, sizes = np.unique(
        subjects, return_index=True, return_inverse=True, return_counts=True
    )
    if not may_cut or len(sizes) >= ENOUGH_CLUSTERS:
        return labels
    length = max(len(subjects) / ENOUGH_CLUSTERS, _SHORTEST_STRETCH)
    pieces = np.maximum(np.minimum(np.ceil(sizes / length), sizes // _SHORTEST_STRETCH), 1).astype(
        int
    )
    positions = np.arange(len(subjects)) - starts[labels]
    return (pieces.cumsum() - pieces)[labels] + positions * pieces[labels] // sizes[labels]
