import biom
import numpy as np
import pandas as pd
import pytest
from qiime2 import Artifact, Metadata

from q2_lgtm.results.network.model import DynamicBayesianNetwork
from q2_lgtm.results.topic_model import TopicModel

STUDY = {
    "state_column": "visit",
    "individual_id_column": "mouse",
    "state_order": ["pre::-3", "early::2", "mid::7", "post::14"],
    "time_origin": "subject",
}


@pytest.fixture(scope="module")
def caged():
    """Six cages of three mice, and a control with no mouse or visit."""
    rng, mice = np.random.default_rng(0), np.arange(18).repeat(4)
    cells = {"mouse": mice, "visit": ["pre", "early", "mid", "post"] * 18, "cage": mice % 6}
    frame = pd.DataFrame(cells).assign(arm=np.where(mice % 2, "drug", "placebo"))
    frame = frame.reindex(range(73)).rename(index="s{}".format).rename_axis("id")
    logs = rng.normal(size=(6, 12))[np.append(mice % 6, 0)] + rng.normal(0, 0.5, (73, 12))
    table = biom.Table(rng.poisson(99 * np.exp(logs)).T, list("abcdefghijkl"), list(frame.index))
    return Artifact.import_data("FeatureTable[Frequency]", table), frame


def test_a_topic_model_asks_for_cages_and_keeps_the_studys_clock(lgtm, caged):
    table, frame = caged
    given = {"covariates": ["arm"], "n_topics": 2, "n_steps": 20, **STUDY}
    with pytest.raises(ValueError, match="cluster_column='cage'"):
        lgtm.fit(table, Metadata(frame), **given)
    model = lgtm.fit(table, Metadata(frame), cluster_column="cage", **given).model
    visits = model.view(TopicModel).study.visits
    assert (len(visits), len(set(visits.clusters))) == (72, 6)
    new = Metadata(frame.iloc[[3]].drop(columns="cage"))
    assert set(lgtm.predict_intervals(model, new)[0].view(pd.DataFrame)["time"]) == {17}


def test_a_network_keeps_the_studys_clock(lgtm, caged):
    table, frame = caged
    given = {"cluster_column": "cage", "n_bootstraps": 2, **STUDY}
    network = lgtm.fit_network(table, Metadata(frame), **given).network
    assert set(network.view(DynamicBayesianNetwork).visits.times) == {0, 5, 10, 17}
    new = Metadata(frame.drop(columns="cage"))
    forecast = lgtm.forecast_network(network, new, taxa=table)[0].view(pd.DataFrame)
    assert set(forecast["time"]) == {22}
