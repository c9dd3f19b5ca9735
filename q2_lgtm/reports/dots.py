"""Dots that show a study's data, but can't be traced to a person or from one plot to another.

A plot's dots go on the page microaggregated and sorted by value, so that neither an exact value nor
a position in the list joins them to other dots.
"""

import numpy as np

LEAST_SHARING = 3  # of two who share a mean, each could work out the other's value
BLURRED = f"For privacy, each dot's value is the mean of {LEAST_SHARING} or more similar ones."


def evenly(n_rows: int, most: int) -> np.ndarray:
    """At most this many positions, spread over all rows."""
    return np.linspace(0, n_rows - 1, min(n_rows, most)).round().astype(int)


def microaggregated(values: np.ndarray, subjects: np.ndarray) -> np.ndarray:
    """Each value becomes the mean of a group of neighbours, with the least squared error.

    A value that one subject repeats, such as an age, counts once towards the size of its group.
    """
    if not len(values):
        return values
    distinct, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    n_holders = np.bincount(np.unique(subjects * len(distinct) + codes) % len(distinct))
    groups = _best_groups(distinct, counts, n_holders)
    means = np.bincount(groups, counts * distinct) / np.bincount(groups, counts)
    return means[groups][codes]


def _best_groups(distinct: np.ndarray, counts: np.ndarray, n_holders: np.ndarray) -> np.ndarray:
    """The group of each of the sorted values, by dynamic programming over where groups end."""
    centred = distinct - distinct.mean()
    holders, sizes, sums = (
        np.r_[0, np.cumsum(each)].tolist() for each in (n_holders, counts, counts * centred)
    )
    longest = 2 * LEAST_SHARING - 1  # a longer run of values could be split in two
    # The least squared error within groups is the greatest sum of squares between them.
    best, starts = [0.0] + [-np.inf] * len(distinct), [0] * (len(distinct) + 1)
    for end in range(1, len(best)):
        for start in range(max(0, end - longest), end):
            if holders[end] - holders[start] < LEAST_SHARING:
                break
            between = best[start] + (sums[end] - sums[start]) ** 2 / (sizes[end] - sizes[start])
            if between > best[end]:
                best[end], starts[end] = between, start
    is_start, end = np.zeros(len(distinct), int), len(distinct)
    while end := starts[end]:
        is_start[end] = 1
    return is_start.cumsum()
