import numpy as np
import pandas as pd
import pytest
from parsl import Config
from parsl.executors import ThreadPoolExecutor
from qiime2 import Artifact, Metadata
from qiime2.sdk.parallel_config import ParallelConfig

from q2_lgtm.results.feature_effects import FeatureEffects
from q2_lgtm.study.simulate import SimulationSettings, simulate_study

MADE = simulate_study(SimulationSettings(20, 5, 24, group_effect=3.0, missing_visits=0))
COLUMNS = {"state_column": "time", "individual_id_column": "subject", "covariates": ["group"]}


@pytest.fixture(scope="module")
def table():
    return Artifact.import_data("FeatureTable[Frequency]", MADE.table)


def test_partitions_in_parallel_give_the_serial_result(lgtm, table, tmp_path):
    lineages = pd.Series({name: f"f__F; g__G{n % 4}" for n, name in enumerate(MADE.loadings.index)})
    taxonomy = lineages.rename("Taxon").rename_axis("Feature ID").to_frame()
    study = {"table": table, "metadata": Metadata(MADE.metadata), **COLUMNS}
    study["taxonomy"] = Artifact.import_data("FeatureData[Taxonomy]", taxonomy)
    serial = lgtm.score_features(**study).feature_effects
    threads = Config([ThreadPoolExecutor("default")], run_dir=str(tmp_path))
    with ParallelConfig(threads):
        parts = lgtm.score_features.parallel(**study, num_partitions=4)._result().feature_effects
    whole, joined = serial.view(FeatureEffects), parts.view(FeatureEffects)
    pd.testing.assert_frame_equal(whole.table, joined.table)
    pd.testing.assert_frame_equal(whole.periods, joined.periods)

    genera = serial.view(Metadata).to_dataframe().query("rank == 'genus' and covariate == 'group'")
    assert genera.set_index("feature")["difference_lower"].idxmax() == "g__G0"  # the first topic


def test_loads_and_reference_levels_reach_the_result(lgtm, table):
    cells = np.where(MADE.metadata["group"] == "treated", 1e7, 1e10)
    metadata = Metadata(MADE.metadata.assign(cells=cells))
    options = {"load_column": "cells", "reference_levels": ["group::treated"]}
    effects = lgtm.score_features(table, metadata, **COLUMNS, **options).feature_effects
    rows = effects.view(pd.DataFrame).query("covariate == 'group'")
    assert effects.view(FeatureEffects).unit == "absolute abundance"
    assert set(rows["level"]) == {"control"}
    assert (rows["log2_fold_change"] > 5).all()


def test_metrics_need_no_table_and_may_be_blank(lgtm):
    frame = MADE.metadata
    marker = 5.0 * (frame["group"] == "treated") + np.random.default_rng(0).normal(size=len(frame))
    metadata = Metadata(frame.assign(marker=marker.mask(frame["time"] == 2)))
    effects = lgtm.score_metrics(metadata, **COLUMNS, metrics=["marker"]).feature_effects
    row = effects.view(pd.DataFrame).set_index("covariate").loc["group"]
    assert row.difference_lower < 5 < row.difference_upper
    assert (row.n_samples, row.n_subjects, row.q_value < 0.01) == (80, 20, True)


@pytest.mark.parametrize(
    ("metrics", "message"),
    [(None, "or both"), (["time"], "one role"), (["sex"], "must hold numbers"), (["BMI"], "'bmi'")],
)
def test_unusable_metrics_are_refused(lgtm, metrics, message):
    with pytest.raises(ValueError, match=message):
        lgtm.score_metrics(Metadata(MADE.metadata), **COLUMNS, metrics=metrics)
