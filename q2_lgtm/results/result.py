"""What every stored result has in common."""

from dataclasses import dataclass
from typing import ClassVar

import pandas as pd


class FormatError(ValueError):
    """A stored result is damaged, inconsistent or of an unknown version."""


def require(condition: object, problem: str) -> None:
    if not condition:
        raise FormatError(problem)


def require_columns(table: pd.DataFrame, columns: dict[str, type]) -> None:
    """Each column is there, and holds numbers (`float`) or text (`str`)."""
    for name, kind in columns.items():
        require(name in table, f"The column {name!r} is missing.")
        is_numeric = table[name].dtype.kind in "fiu"
        require(
            is_numeric == (kind is float) or table[name].isna().all(),
            f"The column {name!r} should hold {'numbers' if kind is float else 'text'}.",
        )


def least_q_values(rows: pd.DataFrame) -> pd.Series:
    """A row of tests passes as a difference or as a change, whichever has the smaller q-value."""
    return rows[["q_value", "change_q_value"]].min(axis=1)


@dataclass(frozen=True, eq=False)
class Result:
    """Fields may be JSON types, tuples, dataclasses, arrays, CSR matrices, indexes and frames."""

    def validate(self) -> None:
        """Raise FormatError unless the parts fit together."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class TableResult(Result):
    """A result whose main part is a tidy table, so that it also views as Metadata."""

    columns: ClassVar[dict[str, type]] = {}

    table: pd.DataFrame
    notes: tuple[str, ...] = ()

    def validate(self) -> None:
        require_columns(self.table, self.columns)
