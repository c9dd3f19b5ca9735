"""The fields of a stored result, as a migration edits them."""

from typing import Any, TypeVar

import msgspec
import numpy as np
import pandas as pd

from q2_lgtm.results.encoding import from_json, to_json

T = TypeVar("T")


class StoredContent:
    """A result, or a dataclass inside one, as it was stored and before any class has read it.

    `fields` is the JSON itself, for plain values. Arrays and tables need `read` and `write`.
    """

    def __init__(self, fields: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
        self.fields, self._arrays = fields, arrays

    def part(self, *path: str) -> "StoredContent":
        """A nested dataclass, such as `part("study", "visits")`."""
        fields = self.fields
        for name in path:
            fields = fields[name]
        return StoredContent(fields, self._arrays)

    def parts(self, name: str) -> "list[StoredContent]":
        """The dataclasses of a tuple."""
        return [StoredContent(fields, self._arrays) for fields in self.fields[name]]

    def read(self, name: str, kind: type[T]) -> T:
        """A field as a `pd.DataFrame`, `np.ndarray` or other storable type."""
        return from_json(kind, msgspec.json.encode(self.fields[name]), self._arrays)

    def write(self, **values: Any) -> None:
        """Add or replace fields, with values of any storable type."""
        self.fields.update(msgspec.json.decode(to_json(values, self._arrays)))

    def rename(self, **new_names: str) -> None:
        """Rename fields: `rename(old="new")`."""
        self.fields.update({new: self.fields.pop(old) for old, new in new_names.items()})

    def add_columns(self, table: str, /, **columns: Any) -> None:
        """Give a table more columns, as `pd.DataFrame.assign` takes them."""
        self.write(**{table: self.read(table, pd.DataFrame).assign(**columns)})
