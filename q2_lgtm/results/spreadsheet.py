"""Tables as TSV that a spreadsheet opens without running any of their text."""

import csv
import io

import msgspec
import numpy as np
import pandas as pd

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_ROWS_AT_ONCE = 20_000


def to_tsv(table: pd.DataFrame) -> str:
    """A named index becomes the first column. Text that looks like a formula gets a leading '."""
    index = [] if table.index.name is None else [(table.index.name, table.index)]
    columns = [(name, column.to_numpy()) for name, column in (*index, *table.items())]
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerow(_as_text(name) for name, _ in columns)
    for start in range(0, len(table), _ROWS_AT_ONCE):
        cells = (_cells(values[start : start + _ROWS_AT_ONCE]) for _, values in columns)
        writer.writerows(zip(*cells, strict=True))
    return text.getvalue()


def _cells(values: np.ndarray) -> list:
    if values.dtype == float and not np.isinf(values).any():
        # The same digits as Python's, several times sooner.
        return msgspec.json.encode(values.tolist()).decode()[1:-1].replace("null", "").split(",")
    codes, distinct = pd.factorize(values)
    return np.array([*(str(_as_text(cell)) for cell in distinct), ""], object)[codes].tolist()


def _as_text(cell: object) -> object:
    is_formula = isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS)
    return f"'{cell}" if is_formula else cell
