"""How any result becomes a semantic type, with its format, validator and views."""

from pathlib import Path
from typing import Any, ClassVar

import pandas as pd
import qiime2
from qiime2.plugin import Plugin, ValidationError, model

from q2_lgtm.results import storage
from q2_lgtm.results.result import FormatError, Result, TableResult
from q2_lgtm.results.spreadsheet import tsv_parts

_TABLE = "table.tsv"


class LGTMPartFormat(model.BinaryFileFormat):
    """A file of a stored result. The files are validated together, by their directory."""

    def _validate_(self, level: str) -> None:
        if not self.path.stat().st_size:
            raise ValidationError("The file is empty.")


class ResultDirFmt(model.DirectoryFormat):
    """Subclasses name the result class that they hold."""

    holds: ClassVar[type[Result]]

    record = model.File(storage.RECORD, format=LGTMPartFormat)
    arrays = model.File(storage.ARRAYS, format=LGTMPartFormat)
    # A copy for `qiime tools export`, never read back.
    table = model.File(_TABLE, format=LGTMPartFormat, optional=True)

    @classmethod
    def holding(cls, result: Result) -> "ResultDirFmt":
        folder = cls()
        storage.save(result, Path(folder.path))
        if isinstance(result, TableResult):
            with Path(folder.path, _TABLE).open("w", encoding="utf-8", newline="") as file:
                file.writelines(tsv_parts(result.table))
        return folder

    def load(self) -> Any:
        try:
            return storage.load(self.holds, Path(self.path))
        except FormatError as error:
            raise ValidationError(str(error)) from error

    def _validate_(self, level: str) -> None:
        self.load()


def register_result(
    plugin: Plugin, semantic_type: Any, folder_format: type[ResultDirFmt], description: str
) -> None:
    """The result views as its class and, if it has a table, as a DataFrame and as Metadata."""
    plugin.register_formats(folder_format)
    plugin.register_artifact_class(semantic_type, folder_format, description=description)
    kind = folder_format.holds
    register_view(plugin, kind, folder_format, folder_format.holding)
    register_view(plugin, folder_format, kind, folder_format.load)
    if issubclass(kind, TableResult):
        register_view(plugin, folder_format, pd.DataFrame, lambda folder: folder.load().table)
        register_view(
            plugin, folder_format, qiime2.Metadata, lambda folder: _metadata(folder.load().table)
        )


def register_view(plugin: Plugin, source: type, target: type, convert: Any) -> None:
    def transformer(data: Any) -> Any:
        return convert(data)

    # The framework reads a transformer's two ends from its annotations.
    transformer.__annotations__ = {"data": source, "return": target}
    plugin.register_transformer(transformer)


def _metadata(table: pd.DataFrame) -> qiime2.Metadata:
    """Rows without IDs of their own are numbered."""
    if table.index.name is None:
        table = table.set_axis(pd.Index(map(str, range(1, len(table) + 1)), name="id"))
    numbers = table.select_dtypes("number").columns
    return qiime2.Metadata(
        table.astype({name: float if name in numbers else object for name in table})
    )
