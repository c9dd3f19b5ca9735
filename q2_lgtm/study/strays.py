"""Stray cells: the few that disagree with their subject's usual value in a column of groups.

They may be mistyped labels or a rare exposure, which look the same. So they are found and named,
and never overwritten.
"""

import numpy as np
import pandas as pd

# With more disagreement than this, a column changes over time. Both are shares: of the filled
# cells, and of those in which subjects' usual values differ from the commonest.
_MOST_OF_CELLS = 0.1
_MOST_OF_DIFFERENCES = 0.25


def stray_cells(column: pd.Series, subjects: np.ndarray) -> np.ndarray:
    """A mask, all False unless the column differs mostly between subjects. Rows are in order of
    subject and time. A subject that has no usual value is stray throughout."""
    strays = np.zeros(len(column), dtype=bool)
    codes = pd.factorize(column.values)[0]
    filled = codes >= 0
    codes, subjects = codes[filled], pd.factorize(subjects[filled])[0]
    if not filled.any():
        return strays
    usual, n_agreeing = _usual_values(codes, subjects)
    n_corrections = len(codes) - n_agreeing.sum()
    by_value = np.bincount(usual[usual >= 0], n_agreeing[usual >= 0], minlength=1)
    most = min(
        _MOST_OF_CELLS * len(codes), _MOST_OF_DIFFERENCES * (by_value.sum() - by_value.max())
    )
    differs = codes != usual[subjects]
    if 0 < n_corrections <= most and not _switches(differs, subjects, usual):
        strays[filled] = differs
    return strays


def _usual_values(codes: np.ndarray, subjects: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each subject's commonest code, and its count. A tie gives -1, unless only one of the tied
    codes is some other subject's commonest, as beside a misspelling."""
    n_codes = codes.max() + 1
    pairs, counts = np.unique(subjects * n_codes + codes, return_counts=True)
    owners, values = np.divmod(pairs, n_codes)
    largest = np.zeros(subjects.max() + 1, dtype=int)
    np.maximum.at(largest, owners, counts)
    is_top = counts == largest[owners]
    is_clear = is_top & (np.bincount(owners, is_top) == 1)[owners]
    is_candidate = is_top & np.isin(values, values[is_clear])
    is_usual = is_candidate & (np.bincount(owners, is_candidate) == 1)[owners]
    usual = np.full(len(largest), -1)
    usual[owners[is_usual]] = values[is_usual]
    return usual, largest


def _switches(differs: np.ndarray, subjects: np.ndarray, usual: np.ndarray) -> bool:
    """Whether most subjects of some group start, or end, with another value. That is a design,
    such as a treatment that begins after the first visit."""
    first = np.flatnonzero(np.diff(subjects, prepend=-1))
    last = np.append(first[1:], len(subjects)) - 1
    groups = usual[usual >= 0]
    for end in (first, last):
        n_switching = np.bincount(groups, differs[end][usual >= 0])
        if ((n_switching > np.bincount(groups) / 2) & (n_switching > 1)).any():
            return True
    return False
