import json
from dataclasses import dataclass, make_dataclass

import numpy as np
import pandas as pd
import pytest

from q2_lgtm.results import migrations, storage
from q2_lgtm.results.migrations import step
from q2_lgtm.results.result import FormatError, TableResult


@dataclass(frozen=True)
class Part:
    scale: np.ndarray


def version_with(**fields):
    options = {"bases": (TableResult,), "frozen": True, "kw_only": True}
    return make_dataclass("Example", fields.items(), **options)


FIRST = version_with(pieces=tuple[dict[str, np.ndarray], ...])
THIRD = version_with(parts=tuple[Part, ...], total=np.ndarray)


@pytest.fixture
def first(tmp_path, monkeypatch):
    """A file of version 1, in a release that has reached version 3."""
    monkeypatch.setattr(migrations, "STEPS", [])
    table = pd.DataFrame({"name": ["007", np.nan], "value": [1.5, np.nan]})
    storage.save(FIRST(table, pieces=({"sd": np.arange(200.0)},)), tmp_path)

    @step("Example", to=3)
    def _(example):
        example.write(total=2 * example.parts("parts")[0].read("scale", np.ndarray))
        example.add_columns("table", twice=lambda table: 2 * table["value"], kind="old")

    @step("Example", to=2)
    def _(example):
        example.rename(pieces="parts")
        for part in example.parts("parts"):
            part.rename(sd="scale")

    @step("Other", to=4)
    def _(other):
        other.rename(table="lost")

    return tmp_path


def test_steps_run_in_order_of_version_and_leave_the_file_alone(first):
    before = [path.read_bytes() for path in sorted(first.iterdir())]
    loaded = storage.load(THIRD, first)
    np.testing.assert_array_equal(loaded.parts[0].scale, np.arange(200.0))
    np.testing.assert_array_equal(loaded.total, 2 * np.arange(200.0))
    expected = {"name": ["007", np.nan], "value": [1.5, np.nan], "twice": [3, np.nan]}
    pd.testing.assert_frame_equal(loaded.table, pd.DataFrame(expected | {"kind": "old"}))
    assert before == [path.read_bytes() for path in sorted(first.iterdir())]


def edit_record(folder, **changes):
    path = folder / storage.RECORD
    path.write_text(json.dumps(json.loads(path.read_bytes()) | changes))


def test_a_file_takes_only_the_steps_after_its_version(first):
    storage.save(storage.load(THIRD, first), first)
    edit_record(first, version=2)
    assert storage.load(THIRD, first).total[1] == 2


@pytest.mark.parametrize("changes", [{"version": 0}, {"content": {}}, {"content": 0}])
def test_a_damaged_older_file_is_refused_without_asking_for_an_upgrade(first, changes):
    edit_record(first, **changes)
    with pytest.raises(FormatError, match="not a usable") as refusal:
        storage.load(THIRD, first)
    assert "Upgrade" not in str(refusal.value)
