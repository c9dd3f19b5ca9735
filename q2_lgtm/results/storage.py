"""Results on disk: `record.json`, and its plain arrays in `arrays.npz`. Nothing is pickled."""

import zipfile
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np

from q2_lgtm.results.encoding import from_json, to_json
from q2_lgtm.results.migrations import current_version, migrated
from q2_lgtm.results.result import FormatError, Result, require

RECORD, ARRAYS = "record.json", "arrays.npz"
_DAMAGE = (
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    EOFError,
    OSError,
    zipfile.BadZipFile,
    msgspec.DecodeError,
)

R = TypeVar("R", bound=Result)


class _Record(msgspec.Struct):
    format: str
    version: int
    content: msgspec.Raw


def save(result: Result, folder: Path) -> None:
    arrays: dict[str, Any] = {}
    name = type(result).__name__
    record = _Record(name, current_version(name), msgspec.Raw(to_json(result, arrays)))
    (folder / RECORD).write_bytes(msgspec.json.encode(record))
    np.savez(folder / ARRAYS, **arrays)


def load(kind: type[R], folder: Path) -> R:
    """The validated result, migrated in memory if its version is an older one."""
    try:
        record = msgspec.json.decode((folder / RECORD).read_bytes(), type=_Record)
        require(record.format == kind.__name__, f"It holds a {record.format}.")
        newest = current_version(record.format)
        require(
            record.version <= newest,
            f"It has format version {record.version}, and this q2-lgtm reads versions up to "
            f"{newest}. Upgrade q2-lgtm to open it.",
        )
        require(record.version >= 1, f"There is no format version {record.version}.")
        with np.load(folder / ARRAYS, allow_pickle=False) as file:
            arrays = dict(file)
        content = bytes(record.content)
        if record.version < newest:
            content = migrated(record.format, record.version, content, arrays)
        result = from_json(kind, content, arrays)
        result.validate()
    except _DAMAGE as error:
        raise FormatError(f"This is not a usable {kind.__name__}. {error}") from error
    return result
