import io
import json
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_matrix

from q2_lgtm.results import storage
from q2_lgtm.results.result import FormatError, TableResult
from q2_lgtm.results.spreadsheet import to_tsv

WEIGHTS = (
    np.arange(4.0).reshape(2, 2) / 3,
    np.array([np.nan, np.inf]),
    np.arange(3),
    np.ones(2, np.float32),
    np.zeros((0, 2)),
    np.arange(500.0),
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Example(TableResult):
    matrix: csr_matrix
    weights: tuple[np.ndarray, ...]


@pytest.fixture
def saved(tmp_path):
    table = pd.DataFrame(
        {
            "text": ["NA", np.nan, "007"],
            "repeated": ["NA", np.nan, "NA"],
            "number": [0.1, np.nan, 3.0],
            "group": pd.Categorical(["None", "b", None], categories=["b", "None"]),
        },
        index=pd.Index(["1", "1.0", "é"], name="id"),
    )
    example = Example(table, ("a note",), matrix=csr_matrix(np.eye(3)), weights=WEIGHTS)
    storage.save(example, tmp_path)
    return example


def test_round_trip_keeps_text_that_looks_like_numbers_or_blanks(saved, tmp_path):
    loaded = storage.load(Example, tmp_path)
    pd.testing.assert_frame_equal(loaded.table, saved.table)
    np.testing.assert_array_equal(loaded.matrix.toarray(), np.eye(3))
    for found, expected in zip(loaded.weights, WEIGHTS, strict=True):
        np.testing.assert_array_equal(found, expected, strict=True)
    assert loaded.notes == ("a note",)


@pytest.mark.parametrize("name", [storage.RECORD, storage.ARRAYS])
def test_truncated_files_are_refused(saved, tmp_path, name):
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-40])
    with pytest.raises(FormatError):
        storage.load(Example, tmp_path)


def test_newer_versions_ask_for_an_upgrade(saved, tmp_path):
    record = json.loads((tmp_path / storage.RECORD).read_bytes())
    (tmp_path / storage.RECORD).write_text(json.dumps(record | {"version": 2, "content": 0}))
    with pytest.raises(FormatError, match="Upgrade"):
        storage.load(Example, tmp_path)


def test_pickles_are_never_opened(saved, tmp_path):
    with np.load(tmp_path / storage.ARRAYS) as arrays:
        pickled = {name: values.astype(object) for name, values in arrays.items()}
    np.savez(tmp_path / storage.ARRAYS, **pickled)
    with pytest.raises(FormatError, match="pickle"):
        storage.load(Example, tmp_path)


def test_formulas_stay_text_and_negative_numbers_stay_numbers():
    table = pd.DataFrame({"=name": ["=1+1", "plain"], "value": [-1.5, 2]})
    assert to_tsv(table) == "'=name\tvalue\n'=1+1\t-1.5\nplain\t2.0\n"


def test_a_long_table_reads_back_exactly():
    random = np.random.default_rng(0)
    texts = np.array(['a\t"b"', "line\nbreak", "a\r=1", "null", np.nan], object)
    table = pd.DataFrame(
        {
            "text": random.choice(texts, 45_000),
            "number": random.normal(size=45_000) * 10.0 ** random.integers(-30, 30, 45_000),
            "special": np.append(random.choice([np.nan, 1.5], 44_999), -np.inf),
            "count": np.arange(45_000),
        }
    )
    text = io.StringIO(to_tsv(table))
    read = pd.read_csv(
        text, sep="\t", keep_default_na=False, na_values=[""], float_precision="round_trip"
    )
    pd.testing.assert_frame_equal(read, table, check_exact=True)
