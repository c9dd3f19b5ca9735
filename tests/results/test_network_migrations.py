"""What version 1 files of networks, comparisons and rankings become."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np

from q2_lgtm.reports.network.comparison import write_comparison
from q2_lgtm.results import storage
from q2_lgtm.results.network.findings import FeatureRankings, NetworkComparison
from q2_lgtm.results.network.model import DynamicBayesianNetwork

STORED = Path(__file__).parents[1] / "stored"


def test_an_effect_too_large_to_occur_becomes_blank(tmp_path):
    folder = STORED / "DynamicBayesianNetwork-1"
    network = storage.load(DynamicBayesianNetwork, folder)
    sizes = np.where(np.arange(len(network.kinds)) % 2, 423, 0.5)
    storage.save(replace(network, kinds=network.kinds.assign(smallest_effect=sizes)), tmp_path)
    record = json.loads((tmp_path / storage.RECORD).read_bytes())
    parameters = record["content"]["parameters"]
    today = ("intercepts", "first_slices", "transitions", "innovations")
    for old, new in zip(("levels", "first", "steps", "shocks"), today, strict=True):
        parameters[old] = parameters.pop(new)
    (tmp_path / storage.RECORD).write_text(json.dumps(record | {"version": 1}))
    found = storage.load(DynamicBayesianNetwork, tmp_path).kinds["smallest_effect"]
    np.testing.assert_array_equal(found, np.where(sizes > 1, np.nan, sizes))


def test_a_comparison_lists_its_features(tmp_path):
    comparison = storage.load(NetworkComparison, STORED / "NetworkComparison-1")
    assert set(comparison.features["name"]) == set(comparison.table["source"])
    write_comparison(tmp_path, comparison, None)
    assert "The networks have" in (tmp_path / "index.html").read_text()


def test_rankings_say_that_their_bayes_factors_overstate():
    rankings = storage.load(FeatureRankings, STORED / "FeatureRankings-1")
    assert "overstate" in rankings.notes[-1]
    assert set(rankings.table["direction"]) == {"unknown"}
