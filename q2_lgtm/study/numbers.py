"""Numbers in a metadata column that QIIME 2 has read as text, and words that mean "blank"."""

import re

import numpy as np
import pandas as pd

from q2_lgtm.study.errors import InputError, counted, examples

# INSDC's and Qiita's terms. "Not applicable" can be a real group, such as no antibiotic.
UNRECORDED = re.compile(
    r"not[ _](collected|provided)|restricted[ _]access|missing(:.*)?|#N/A", re.I
)
# What R, spreadsheets and databases write for a blank. Among words, some may be real labels.
NA = re.compile(r"NA|[Nn]/[Aa]|NaN|nan|NULL|null|<NA>|#N/?A")
# Among numbers or dates these mean the same. Among words most are levels.
_NO_NUMBER = re.compile(
    rf"{UNRECORDED.pattern}|not[ _](applicable|available|recorded)|no[ _]data|unknown|unspecified"
    r"|labcontrol test|#?n/?a|nan|null",
    re.I,
)
_WRITTEN_NUMBER = re.compile(r"[-+−]?[\d.,'\s]*\d\s?%?")
_LOCAL_DATE = re.compile(r"\d{1,4}([-/. ])\w{1,9}\1\d{1,4}\b.*")
IF_UNKNOWN = "Leave a cell blank where its value is unknown, and write a number for a limit."


def is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "fiu"


def without_terms(column: pd.Series, notes: list[str], terms: re.Pattern = _NO_NUMBER) -> pd.Series:
    """The column with its missing-value terms blanked. Adds a note if it had any."""
    if is_numeric(column):
        return column
    found = sorted(cell for cell in _distinct(column) if terms.fullmatch(cell))
    if not found:
        return column
    is_term = column.isin(found)
    notes.append(
        f"Read {examples(found)} in column {column.name!r} as blank "
        f"({counted(is_term.sum(), 'sample')})."
    )
    return column.mask(is_term)


def is_among_codes(column: pd.Series) -> bool:
    """Whether `NA` stands among other pairs of capitals, as initials or North America would."""
    others = [cell for cell in _distinct(column) if not NA.fullmatch(cell)]
    return all(re.fullmatch("[A-Z]{2}", cell) for cell in others)


def is_text_for_want_of_numbers(column: pd.Series) -> bool:
    """Whether missing-value terms are all that keep the column from being numeric."""
    cells = _distinct(column)
    others = [cell for cell in cells if not _NO_NUMBER.fullmatch(cell)]
    return 0 < len(others) < len(cells) and bool(np.isfinite(parsed(others)).all())


def is_mostly_numbers(column: pd.Series) -> bool:
    """Whether text that isn't a number, or not written as one, hides a numeric column."""
    cells = _distinct(column)
    written = sum(bool(_WRITTEN_NUMBER.fullmatch(cell)) for cell in cells)
    # One or two numbers among words, such as doses "0", "5" and "high", are levels.
    return written >= max(3, len(cells) / 2) and not np.isfinite(parsed(cells)).all()


def as_numbers(column: pd.Series, notes: list[str], if_words: str = IF_UNKNOWN) -> np.ndarray:
    """Floats, with NaN for blanks. `if_words` is the remedy that the column's role offers."""
    column = without_terms(column, notes)
    numbers = parsed(column.to_numpy())
    if (is_text := ~np.isfinite(numbers) & column.notna().to_numpy()).any():
        counts = column[is_text].astype(str).value_counts().sort_index()
        text = list(counts.sort_values(kind="stable").index)  # the rarest may be the mistake
        raise InputError(
            f"Column {column.name!r} must hold numbers, but has {examples(text)} "
            f"({counted(is_text.sum(), 'sample')}). {_remedy(text)}{if_words}"
        )
    return numbers


def parsed(cells: np.ndarray | list[str]) -> np.ndarray:
    """Floats, with NaN for whatever isn't a number."""
    return np.asarray(pd.to_numeric(cells, errors="coerce"), dtype=float)


def _distinct(column: pd.Series) -> list[str]:
    return [str(cell) for cell in pd.factorize(column.to_numpy())[1]]


def _remedy(text: list[str]) -> str:
    if _LOCAL_DATE.fullmatch(text[0]):
        return "Replace dates with numbers, or write every time and event as YYYY-MM-DD. "
    if _WRITTEN_NUMBER.fullmatch(text[0]):
        return "Write plain numbers with a decimal point, such as 1234.5. "
    return ""
