"""The configurations of docs/clusters.md."""

import re
import zipfile
from importlib.metadata import version
from pathlib import Path

import pandas as pd
import pytest
import tomlkit
from qiime2 import Artifact, Cache, Metadata
from qiime2.sdk import parallel_config

from q2_lgtm.study.simulate import SimulationSettings, simulate_study
from q2_lgtm.topics.evaluation import fold_scores

PAGE = (Path(__file__).parents[2] / "docs" / "clusters.md").read_text("utf-8")
LOCAL, SLURM = re.findall(r"```toml\n(.*?)```", PAGE, re.DOTALL)
RUN = re.search(r"qiime lgtm evaluate.*?(?=\n```)", PAGE, re.DOTALL)[0]
# The workers of QIIME 2 2024.5's Parsl often miss their own connection on a loopback address.
THREADS = '[[parsl.executors]]\nclass = "ThreadPoolExecutor"\nlabel = "default"\nmax_threads = 2'
IS_OLD_PARSL = version("parsl") < "2025"


def test_the_slurm_configuration_loads_and_is_the_local_ones_twin():
    local, slurm = (tomlkit.parse(text).unwrap()["parsl"] for text in (LOCAL, SLURM))
    (here,), (there,) = local["executors"], slurm["executors"]
    assert here["address"] == "127.0.0.1"
    differing = {key for key in here | there if here.get(key) != there.get(key)}
    assert differing == {"address", "max_workers_per_node", "provider"}
    there["address"] = here["address"]
    # Builds Parsl's objects, which checks every setting, and starts nothing.
    (executor,) = parallel_config._process_config(slurm)["executors"]
    assert type(executor.provider).__name__ == "SlurmProvider"


def test_an_interrupted_run_resumes_in_parallel_with_the_serial_scores(
    lgtm, shell, tmp_path, monkeypatch
):
    made = simulate_study(SimulationSettings(n_subjects=12, n_time_points=5, n_features=20))
    table = Artifact.import_data("FeatureTable[Frequency]", made.table)
    table.save(tmp_path / "table.qza")
    Metadata(made.metadata).save(str(tmp_path / "metadata.tsv"))
    (tmp_path / "local.toml").write_text(THREADS if IS_OLD_PARSL else LOCAL)

    def evaluate():
        metadata = Metadata.load(str(tmp_path / "metadata.tsv"))
        return lgtm.evaluate(table, metadata, "time", "subject", n_folds=4, tasks=["forecast"])

    serial, score_fold = evaluate().scores, fold_scores.score_fold

    def failing_at_the_third(study, settings, task, fold, n_folds):
        if fold == 3:
            raise KeyboardInterrupt
        return score_fold(study, settings, task, fold, n_folds)

    monkeypatch.setattr(fold_scores, "score_fold", failing_at_the_third)
    cache = Cache(tmp_path / "cache")
    pool = cache.create_pool("evaluation")
    with cache, pool, pytest.raises(KeyboardInterrupt):
        evaluate()
    finished = set(pool.get_data()) - {str(table.uuid)}
    assert len(finished) == 2

    shell(f"{RUN} --p-n-folds 4 --p-tasks forecast", tmp_path)
    resumed = Artifact.load(tmp_path / "scores.qza")
    pd.testing.assert_frame_equal(resumed.view(pd.DataFrame), serial.view(pd.DataFrame))
    ancestors = " ".join(zipfile.ZipFile(tmp_path / "scores.qza").namelist())
    assert all(fold in ancestors for fold in finished)
