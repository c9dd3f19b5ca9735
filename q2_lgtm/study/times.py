"""Times of samples and events, from numbers or ISO dates."""

import numpy as np
import pandas as pd

from q2_lgtm.study.errors import InputError, examples
from q2_lgtm.study.numbers import as_numbers, is_numeric, without_terms

_ISO_DATE = r"\d{4}(-\d\d(-\d\d([T ].+)?)?|\d{4})"
# Of the longest follow-up. If subjects start this close together, the calendar and each one's own
# clock give nearly the same curves. The earliest and latest tenth of subjects don't count.
_MOST_STAGGER = 0.1


def first_date(column: pd.Series) -> str | None:
    """The earliest day of a column of ISO dates, or None if it holds anything else."""
    # QIIME 2 reads YYYYMMDD as a number.
    if is_numeric(column) and not 19000101 <= column.min() <= column.max() <= 21001231:
        return None
    column = without_terms(column, []).dropna()
    dates = _dates(column)
    # Among numbers, only YYYYMMDD throughout is a date. Among text, the exceptions are errors.
    if dates.isna().all() or (is_numeric(column) and dates.isna().any()):
        return None
    return dates.min().date().isoformat()


def as_times(column: pd.Series, origin: str | None, notes: list[str]) -> np.ndarray:
    """Numbers as they stand or, given an origin, dates as days since it. Blanks are NaN."""
    if origin is None:
        return as_numbers(column, notes)
    column = without_terms(column, notes)
    dates = _dates(column)
    if (unread := dates.isna() & column.notna()).any():
        raise InputError(
            f"The study's times are dates, but column {column.name!r} has "
            f"{examples(sorted(column[unread].unique()))}. Write each as YYYY-MM-DD."
        )
    return ((dates - pd.Timestamp(origin, tz="UTC")) / pd.Timedelta(days=1)).to_numpy()


def check_common_start(days: pd.Series, subjects: np.ndarray, origin: str) -> None:
    """Dates are a fair time axis only if the calendar and each subject's own clock agree."""
    series = days.groupby(subjects)
    starts = series.min()
    early, late = starts.quantile([0.1, 0.9])
    if late - early > _MOST_STAGGER * (series.max() - starts).max():
        last = (pd.Timestamp(origin) + pd.Timedelta(days=starts.max())).date()
        raise InputError(
            f"Column {days.name!r} holds dates, and subjects' first samples run from {origin} to "
            f"{last}, so time could mean the calendar or each subject's own clock. Add a numeric "
            "column and use that: days since each subject's enrolment or birth, or, to follow "
            "the calendar, days since one fixed date."
        )


def _dates(column: pd.Series) -> pd.Series:
    text = column.astype(str).str.removesuffix(".0")
    is_date = text.str.fullmatch(_ISO_DATE)
    return pd.to_datetime(text.where(is_date), format="ISO8601", utc=True, errors="coerce")
