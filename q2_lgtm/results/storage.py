"""Results on disk: `record.json`, and its plain arrays in `arrays.npz`. Nothing is pickled."""

import zipfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from q2_lgtm.results.result import FormatError, Result, require

RECORD, ARRAYS = "record.json", "arrays.npz"
_SPARSE_PARTS = ("data", "indices", "indptr")
_MOST_IN_RECORD = 128  # an array file takes longer to open than this many numbers do to parse
_DAMAGE = (
    ValueError,
    LookupError,
    TypeError,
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
    content = msgspec.json.encode(result, enc_hook=lambda value: _encode(value, arrays))
    record = _Record(type(result).__name__, result.format_version, msgspec.Raw(content))
    (folder / RECORD).write_bytes(msgspec.json.encode(record))
    np.savez(folder / ARRAYS, **arrays)


def load(kind: type[R], folder: Path) -> R:
    try:
        record = msgspec.json.decode((folder / RECORD).read_bytes(), type=_Record)
        require(record.format == kind.__name__, f"It holds a {record.format}.")
        require(
            record.version == kind.format_version,
            f"It has format version {record.version}, and this q2-lgtm reads version "
            f"{kind.format_version}. Upgrade q2-lgtm to open it.",
        )
        with np.load(folder / ARRAYS, allow_pickle=False) as arrays:
            result = msgspec.json.decode(
                record.content, type=kind, dec_hook=partial(_decode, arrays=arrays)
            )
        result.validate()
    except _DAMAGE as error:
        raise FormatError(f"This is not a usable {kind.__name__}. {error}") from error
    return result


def _encode(value: Any, arrays: dict[str, Any]) -> Any:
    match value:
        case np.generic():
            return value.item()
        case np.ndarray() if value.dtype.kind in "biuf":
            is_small = value.dtype == float and 0 < value.size <= _MOST_IN_RECORD
            return value.tolist() if is_small and np.isfinite(value).all() else _add(value, arrays)
        case csr_matrix():
            parts = {part: _add(getattr(value, part), arrays) for part in _SPARSE_PARTS}
            return {"shape": value.shape, **parts}
        case pd.DataFrame():
            columns = {name: column.array for name, column in value.items()}
            return {"index": value.index, "index_name": value.index.name, "columns": columns}
        case pd.Categorical():
            return {"levels": value.categories, "codes": value.codes}
        case pd.Index() | pd.api.extensions.ExtensionArray():
            cells = np.asarray(value)
            if cells.dtype.kind in "biuf":
                return _add(cells, arrays)
            codes, texts = pd.factorize(cells)
            if 2 * len(texts) >= len(cells):
                return cells.tolist()
            return {"texts": texts.tolist(), "codes": codes.astype(np.int32)}
    raise NotImplementedError(f"{type(value).__name__} can't be stored.")


def _add(array: np.ndarray, arrays: dict[str, Any]) -> str:
    name = f"array_{len(arrays)}"
    arrays[name] = array
    return name


def _decode(kind: type, stored: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    if kind is np.ndarray:
        return arrays[stored] if isinstance(stored, str) else np.array(stored, dtype=float)
    if kind is pd.Index:
        return pd.Index(_cells(stored, arrays))
    if kind is pd.DataFrame:
        columns = {name: _cells(cells, arrays) for name, cells in stored["columns"].items()}
        index = pd.Index(_cells(stored["index"], arrays), name=stored["index_name"])
        return pd.DataFrame(columns, index=index)
    if kind is csr_matrix:
        parts = tuple(arrays[stored[part]] for part in _SPARSE_PARTS)
        matrix = csr_matrix(parts, shape=tuple(stored["shape"]))
        matrix.check_format(full_check=True)
        return matrix
    raise NotImplementedError(f"{kind} can't be stored.")


def _cells(stored: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    if isinstance(stored, str):
        return arrays[stored]
    if isinstance(stored, list):
        return np.array([np.nan if cell is None else cell for cell in stored], dtype=object)
    codes = arrays[stored["codes"]]
    if "texts" in stored:
        return np.asarray(pd.Categorical.from_codes(codes, pd.Index(stored["texts"], dtype=object)))
    return pd.Categorical.from_codes(codes, _cells(stored["levels"], arrays))
