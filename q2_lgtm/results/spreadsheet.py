"""Tables as TSV that a spreadsheet opens without running any of their text."""

import re
from collections.abc import Iterator

import msgspec
import numpy as np
import pandas as pd

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NEEDS_QUOTES = re.compile('["\t\r\n]')
_ROWS_AT_ONCE = 10_000


def to_tsv(table: pd.DataFrame) -> str:
    return "".join(tsv_parts(table))


def tsv_parts(table: pd.DataFrame) -> Iterator[str]:
    """A named index becomes the first column. Text that looks like a formula gets a leading '.

    Results can have millions of rows, on which pandas' writer takes longer than the statistics.
    """
    index = [] if table.index.name is None else [(table.index.name, table.index)]
    columns = [(name, column.to_numpy()) for name, column in (*index, *table.items())]
    yield "\t".join(_written(name) for name, _ in columns) + "\n"
    for start in range(0, len(table), _ROWS_AT_ONCE):
        cells = (_cells(values[start : start + _ROWS_AT_ONCE]) for _, values in columns)
        yield "\n".join(map("\t".join, zip(*cells, strict=True))) + "\n"


def _cells(values: np.ndarray) -> list[str]:
    if values.dtype == float and not np.isinf(values).any():
        # The same digits as Python's, several times sooner.
        return msgspec.json.encode(values.tolist()).decode()[1:-1].replace("null", "").split(",")
    codes, distinct = pd.factorize(values)
    return np.array([*map(_written, distinct), ""], object)[codes].tolist()


def _written(cell: object) -> str:
    if not isinstance(cell, str):
        return str(cell)
    text = f"'{cell}" if cell.lstrip(" ").startswith(_FORMULA_STARTS) else cell
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
