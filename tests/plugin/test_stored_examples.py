"""What was stored once still opens. scripts/write-stored-examples writes the examples."""

import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from qiime2 import Artifact, Metadata
from qiime2.plugin import ValidationError
from qiime2.sdk import PluginManager

from q2_lgtm.results import storage
from q2_lgtm.results.encoding import to_json
from q2_lgtm.results.migrations import current_version
from q2_lgtm.results.result import TableResult
from q2_lgtm.results.topic_model import TopicModel
from tests.plugin import released_outputs as released

STORED = Path(__file__).parents[1] / "stored"
CLASSES = {
    artifact.format.holds.__name__: artifact
    for artifact in PluginManager().plugins["lgtm"].artifact_classes.values()
}
EXAMPLES = sorted(folder.name for folder in STORED.iterdir())
RELEASED = [
    "CovariateEffects-1",
    "DynamicBayesianNetwork-1",
    "FeatureRankings-1",
    "ModelScores-1",
    "NetworkComparison-1",
    "NetworkPosterior-1",
    "PredictionIntervals-1",
    "TopicContrasts-1",
    "TopicLoadings-1",
    "TopicModel-1",
    "TopicSelection-1",
    "TopicTrials-1",
]


def imported(folder):
    return Artifact.import_data(CLASSES[folder.name.split("-")[0]].semantic_type, str(folder))


def test_every_format_has_an_example():
    assert set(CLASSES) == {name.split("-")[0] for name in EXAMPLES}


def test_released_examples_are_as_they_were_released():
    files = [file for name in RELEASED for file in sorted((STORED / name).iterdir())]
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
    assert digest == "708e7aa3e64c84b101f88570c372f436f6d3cf24eeda0c092d89d548489c5f86"


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_saved_again_is_current_and_loses_nothing(name, tmp_path):
    kind = CLASSES[name.split("-")[0]].format.holds
    opened = storage.load(kind, STORED / name)
    storage.save(opened, tmp_path)
    record = json.loads((tmp_path / storage.RECORD).read_bytes())
    assert record["version"] == current_version(kind.__name__)
    arrays, arrays_again = {}, {}
    assert to_json(opened, arrays) == to_json(storage.load(kind, tmp_path), arrays_again)
    np.testing.assert_equal(arrays, arrays_again)


@pytest.mark.parametrize("outputs", [released.topic_outputs, released.network_outputs])
def test_released_models_give_the_numbers_that_they_gave(lgtm, outputs):
    expected = json.loads(Path(released.__file__).with_suffix(".json").read_text())
    for name, artifact in outputs(lgtm).items():
        found = released.digest(artifact, expected[name]["columns"])
        # Shares are inferred in single precision, which differs between processors.
        assert found["numbers"] == pytest.approx(expected[name]["numbers"], 1e-4, 1e-6), name


def test_a_released_topic_model_reports_and_has_no_depths(lgtm, tmp_path):
    model = released.stored("TopicModel")
    assert model.view(TopicModel).study.depths is None
    findings = {
        "effects": released.stored("CovariateEffects"),
        "contrasts": released.stored("TopicContrasts"),
    }
    for name, given in (("stored", findings), ("computed", {})):
        lgtm.summarize(model, **given).visualization.export_data(tmp_path / name)
        assert "exposure" in (tmp_path / name / "index.html").read_text()


def test_a_released_network_reports(lgtm, tmp_path):
    lgtm.view_network(released.stored("DynamicBayesianNetwork")).visualization.export_data(tmp_path)
    assert "taxon_001" in (tmp_path / "index.html").read_text()


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_opens_and_its_table_views_as_metadata(name):
    artifact, kind = imported(STORED / name), CLASSES[name.split("-")[0]].format.holds
    assert isinstance(artifact.view(kind), kind)
    if issubclass(kind, TableResult):
        table = artifact.view(pd.DataFrame)
        assert artifact.view(Metadata).to_dataframe().shape == table.shape


def cut_short(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def from_the_future(path):
    path.write_text(json.dumps(json.loads(path.read_bytes()) | {"version": 99}))


def lose_a_row(path):
    arrays = dict(np.load(path))
    largest = max(arrays, key=lambda name: arrays[name].size)
    np.savez(path, **arrays | {largest: arrays[largest][:-1]})


def pickled(path):
    np.savez(path, **{name: array.astype(object) for name, array in np.load(path).items()})


@pytest.mark.parametrize("name", EXAMPLES)
@pytest.mark.parametrize(
    ("damage", "file", "message"),
    [
        (cut_short, "record.json", "not a usable"),
        (cut_short, "arrays.npz", "not a usable"),
        (from_the_future, "record.json", "version 99.*Upgrade"),
        (lose_a_row, "arrays.npz", "not a usable"),
        (pickled, "arrays.npz", "allow_pickle"),
    ],
)
def test_a_damaged_example_is_refused(tmp_path, name, damage, file, message):
    folder = shutil.copytree(STORED / name, tmp_path / name)
    damage(folder / file)
    with pytest.raises(ValidationError, match=message):
        imported(folder)
