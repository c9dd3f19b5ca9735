"""Arrays, sparse matrices and frames as JSON that names plain arrays. See docs/formats.md."""

from collections.abc import Mapping
from functools import partial
from typing import Any, TypeVar

import msgspec
import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

_SPARSE_PARTS = ("data", "indices", "indptr")
_MOST_IN_RECORD = 128  # an array file takes longer to open than this many numbers do to parse

T = TypeVar("T")


def to_json(value: Any, arrays: dict[str, Any]) -> bytes:
    """Adds to `arrays` those that the JSON names."""
    return msgspec.json.encode(value, enc_hook=partial(_encode, arrays=arrays))


def from_json(kind: type[T], text: bytes, arrays: Mapping[str, np.ndarray]) -> T:
    return msgspec.json.decode(text, type=kind, dec_hook=partial(_decode, arrays=arrays))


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
