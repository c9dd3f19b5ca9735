"""Subject IDs and levels as text, even where QIIME 2 has read their column as numbers."""

from collections import defaultdict
from unicodedata import normalize

import numpy as np
import pandas as pd

from q2_lgtm.study.errors import InputError, examples
from q2_lgtm.study.numbers import is_numeric, parsed

_KEEP_AS_TEXT = "Mark the column `categorical` in a `#q2:types` row under the header."


def as_labels(column: pd.Series) -> pd.Categorical:
    """Levels in natural order: numbers by value, and written `1`, not `1.0`."""
    codes, cells = pd.factorize(column.to_numpy())
    # An accent may be stored with its letter or after it.
    written = _written if is_numeric(column) else lambda cell: normalize("NFC", str(cell))
    spelt = [written(cell) for cell in cells]
    levels = pd.Index(sorted(set(spelt)), dtype=object)
    if np.isfinite(values := parsed(levels.to_numpy())).all():
        levels = levels[values.argsort(kind="stable")]
    return pd.Categorical.from_codes(np.append(levels.get_indexer(spelt), -1)[codes], levels)


def distinct_labels(column: pd.Series) -> pd.Categorical:
    """As `as_labels`, but refuses labels that may be two spellings of one."""
    labels = as_labels(column)
    spellings = defaultdict(list)
    for level in labels.categories:
        spellings[" ".join(normalize("NFKC", level).casefold().split())].append(level)
    if alike := [level for same in spellings.values() if len(same) > 1 for level in same]:
        raise InputError(
            f"Column {column.name!r} has values that differ only in case, spacing or encoding: "
            f"{examples(alike, 6)}. Spell each one way, or if they do differ, rename one."
        )
    return labels


def matched_labels(column: pd.Series, known: pd.Index) -> pd.Series:
    """The column as text, in the known labels' spelling wherever either was read as numbers."""
    labels = as_labels(column)
    values = parsed(known.to_numpy())
    respelt = {}
    if is_numeric(column) or list(known) == [_written(value) for value in values]:
        spellings = defaultdict(list)
        for value, label in zip(values, known, strict=True):
            spellings[value].append(label)
        for label, value in zip(labels.categories, parsed(list(labels.categories)), strict=True):
            if len(same := spellings.get(value, [label])) > 1:
                raise InputError(
                    f"Column {column.name!r} was read as numbers, so its {label} could be any of "
                    f"{examples(same)}. {_KEEP_AS_TEXT}"
                )
            respelt[label] = same[0]
    cells = np.array([*(respelt.get(label, label) for label in labels.categories), np.nan], object)
    return pd.Series(cells[labels.codes], index=column.index, name=column.name)


def check_whole_numbers(subjects: pd.Series) -> None:
    """IDs of subjects or clusters that were read as numbers have kept their identity."""
    if subjects.dtype.kind != "f":
        return
    values = subjects.to_numpy()
    for is_bad, problem in (
        (values % 1 > 0, "fractional numbers ({}), so 1.10 and 1.1 would be one ID"),
        (np.abs(values) >= 1e15, "numbers too long to tell apart ({})"),
    ):
        if is_bad.any():
            shown = problem.format(examples(np.unique(values[is_bad])))
            raise InputError(f"IDs in {subjects.name!r} were read as {shown}. {_KEEP_AS_TEXT}")


def _written(value: float) -> str:
    return np.format_float_positional(float(value) + 0.0, trim="-")  # adding 0 turns -0 into 0
