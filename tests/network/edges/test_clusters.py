"""Cage mates are not independent."""

from dataclasses import replace

import pandas as pd

from benchmarks import network_checks as checks
from q2_lgtm.network.evaluation.cross_validation import score_fold
from q2_lgtm.network.fitting import fit_network
from q2_lgtm.results.network.parts import NetworkSettings
from q2_lgtm.study import read_layers
from q2_lgtm.study.subject_groups import with_group

SETTINGS = NetworkSettings("group", n_bootstraps=0)


def caged(n_cages):
    columns = with_group(replace(checks.COLUMNS, cluster="cage"), "group")
    return read_layers(*checks.caged(n_cages, 0, n_taxa=8), columns)


def test_null_edges_and_differences_are_rejected_at_their_level():
    by_cage = pd.DataFrame(checks.cage_test(8, seed) for seed in range(6)).mean()
    assert by_cage.between(0.005, 0.1).all()
    assert checks.cage_test(8, 0, cluster="subject")["taxa, same slice"] > 0.15


def test_folds_hold_out_whole_cages():
    scores = score_fold(caged(6), SETTINGS, 1, 10)
    assert scores.subjects[["subject", "cluster"]].nunique().tolist() == [4, 1]
    assert set(scores.table["n_clusters"]) == {1}
    assert "6 clusters" in score_fold(caged(6), SETTINGS, 7, 10).notes[0]


def test_bootstraps_draw_whole_cages(monkeypatch):
    drawn = []
    monkeypatch.setattr(
        "q2_lgtm.network.search.bootstrap._resampled_edges",
        lambda structure, weights, rngs: drawn.extend(weights) or (),
    )
    study = caged(6)
    fit_network(study, replace(SETTINGS, n_bootstraps=5))
    by_cage = pd.DataFrame(drawn).T.iloc[study.visits.subjects].groupby(study.visits.clusters)
    assert (by_cage.nunique() == 1).all(axis=None)
    assert by_cage.first().sum().tolist() == [6] * 5
