"""Dates in a metadata column: which way they are written, and the days between them."""

import pandas as pd

from q2_lgtm.study.errors import InputError, examples
from q2_lgtm.study.numbers import is_numeric, parsed

ISO = "YYYY-MM-DD"
_ISO_CELL = r"\d{4}(-\d\d(-\d\d([T ].+)?)?|\d{4})"
# QIIME 2 reads those without separators as numbers, which lose a leading zero.
_STYLES = {
    "YYYYMM": "%Y%m",
    "MMYYYY": "%m%Y",
    "YYMMDD": "%y%m%d",
    "DDMMYY": "%d%m%y",
    "MMDDYY": "%m%d%y",
    "DDMMYYYY": "%d%m%Y",
    "MMDDYYYY": "%m%d%Y",
    "YYYYMMDDhhmm": "%Y%m%d%H%M",
    "YYYYMMDDhhmmss": "%Y%m%d%H%M%S",
    "YYYY/MM/DD": "%Y/%m/%d",
    "DD/MM/YYYY": "%d/%m/%Y",
    "MM/DD/YYYY": "%m/%d/%Y",
    "DD.MM.YYYY": "%d.%m.%Y",
}
_YEARS = 1900, 2100
# A tenth or so of plain six-digit numbers spell a date. If this share of them do, they are dates,
# and the rest are mistakes.
_MOSTLY = 0.75


def date_style(column: pd.Series) -> str | None:
    """How a column writes its dates, or None if it holds none. Refuses dates that read two ways."""
    cells = column.dropna().drop_duplicates()
    numbers = parsed(cells.to_numpy())
    # Spreadsheets count days in five digits, many of which would pass for MMDDYY less its zero.
    is_short = bool((numbers < 1e5).all())
    if is_short and not ((numbers >= 1e4).all() and _dates(cells, "YYMMDD").notna().all()):
        return None
    read = {style: _dates(cells, style) for style in (ISO, *_STYLES)}
    shares = {style: dates.notna().mean() for style, dates in read.items()}
    best = max(shares, key=shares.__getitem__)
    if not shares[best] > (0 if best == ISO and pd.isna(numbers).any() else _MOSTLY):
        return None
    rivals = [s for s in read if shares[s] > _MOSTLY and not read[s].equals(read[best])]
    if rivals:
        plain = " If they are plain numbers, subtract the smallest." if is_numeric(cells) else ""
        raise InputError(
            f"Column {column.name!r} has {examples(_text(cells), 3)}, which could be dates as "
            f"{' or '.join([best, *rivals])}. Write them as {ISO}, or give each its time with "
            f"`state_order`, as `label::time`.{plain}"
        )
    return best


def as_dates(column: pd.Series, style: str) -> pd.Series:
    """Dates in this style or in ISO's, with NaT for blanks."""
    dates = _dates(column, style)
    if style != ISO:
        dates = dates.fillna(_dates(column, ISO))
    if (unread := dates.isna() & column.notna()).any():
        raise InputError(
            f"The study's times are dates, but column {column.name!r} has "
            f"{examples(sorted(_text(column[unread]).unique()))}. Write each as {style}."
        )
    return dates


def days_since(day: str, dates: pd.Series) -> pd.Series:
    return (dates - pd.Timestamp(day, tz="UTC")) / pd.Timedelta(days=1)


def _dates(column: pd.Series, style: str) -> pd.Series:
    text = _text(column)
    if style == ISO:
        pattern, form = _ISO_CELL, "ISO8601"
    elif style.isalpha():
        pattern, form, text = rf"\d{{{len(style)}}}", _STYLES[style], text.str.zfill(len(style))
    else:
        pattern, form = r"[\d/.]+", _STYLES[style]
    is_date = text.str.fullmatch(pattern)
    if style.isalpha():
        is_date &= ~text.str.startswith("00")
    dates = pd.to_datetime(text.where(is_date), format=form, utc=True, errors="coerce")
    return dates.where(dates.dt.year.between(*_YEARS))


def _text(column: pd.Series) -> pd.Series:
    return column.astype(str).str.removesuffix(".0")
