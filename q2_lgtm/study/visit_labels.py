"""Times from visit labels: by the number in each (`Day 6`), or by `state_order`."""

import re

import numpy as np
import pandas as pd

from q2_lgtm.study.errors import InputError, examples
from q2_lgtm.study.labels import matched_labels
from q2_lgtm.study.numbers import parsed, without_terms

# A minus sign is one only after a space or an underscore: `Day-7` may be day 7.
_NUMBERED = re.compile(r"([^\d+−]*?)((?:\+|−|(?<![^\s_])-)?\d+(?:\.\d+)?)(\D*)")


def label_template(column: pd.Series) -> str | None:
    """What a column's labels share, as `day#`, if they differ only in a number."""
    templates = {_split(cell)[0] for cell in column.dropna().unique()}
    return templates.pop() if len(templates) == 1 else None


def numbers_in_labels(column: pd.Series, template: str) -> pd.Series:
    """The column with each label of this template replaced by its number."""
    split = {cell: _split(cell) for cell in column.dropna().unique()}
    numbers = {cell: number for cell, (own, number) in split.items() if own == template}
    return column.map(lambda cell: numbers.get(cell, cell))


def ordered_times(state_order: tuple[str, ...]) -> pd.Series:
    """The time of each label: as given after `::`, or else 0, 1, 2 and so on."""
    heads, _, tails = zip(*(entry.rpartition("::") for entry in state_order), strict=True)
    if any(heads):
        times = pd.Series(parsed(list(tails)), pd.Index(heads, dtype=object))
    else:
        times = pd.Series(np.arange(len(tails), dtype=float), pd.Index(tails, dtype=object))
    for is_wrong, problem in (
        ((times.index == "") | ~np.isfinite(times), "Give every label a numeric time, or none"),
        (times.index.duplicated(), "Name each label once"),
        (times.diff() < 0, "List the labels from the earliest to the latest"),
    ):
        if is_wrong.any():
            raise InputError(
                f"Can't use {examples(np.array(state_order)[is_wrong])} in `state_order`. "
                f"{problem}, as in `pre post` or `pre::0 post::14`."
            )
    return times


def times_of_labels(
    column: pd.Series, state_order: tuple[str, ...], notes: list[str]
) -> np.ndarray:
    """Floats, with NaN for blanks. Where labels were given times, a number is a time too, unless
    it could be taken for a label."""
    known = ordered_times(state_order)
    labels = matched_labels(column, known.index)
    times = known.reindex(labels).to_numpy()
    if "::" in state_order[0] and np.isnan(parsed(known.index.to_numpy())).all():
        times = np.where(np.isnan(times), parsed(labels.to_numpy()), times)
    if len(unknown := without_terms(labels[~np.isfinite(times)], notes).dropna()):
        raise InputError(
            f"Column {column.name!r} has {examples(unknown.unique())}, which `state_order` does "
            f"not list. It has {examples(known.index, 10)}. List every label, as it is spelt, or "
            "leave blank the cells that have no time."
        )
    return times


def _split(cell: object) -> tuple[str | None, float]:
    """A label's template, whatever its case, spacing and plural, and its number."""
    match = _NUMBERED.fullmatch(str(cell))
    if match is None or match[1].rstrip().endswith(("-", "–")):
        return None, np.nan
    template = re.sub(r"[\s_]|(?<=[a-z]{2})s$", "", f"{match[1]}#{match[3]}".casefold())
    has_word = any(letter.isalpha() for letter in template)
    return template if has_word else None, float(match[2].replace("−", "-"))
