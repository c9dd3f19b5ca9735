"""How well `fit_outcome` predicts, how often it is wrong about that, and what it costs.

python -m benchmarks.outcomes {tasks,planted,shuffled,coverage,speed,memory} [--trials N]
"""

import argparse
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import biom
import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from benchmarks.cohorts import BENCHMARK_COHORTS, Cohort
from benchmarks.planted import planted_study
from benchmarks.timing import Call, in_new_process, through_python
from q2_lgtm.outcomes.accuracy import CROSS_VALIDATION_INFLATION, accuracy_of
from q2_lgtm.outcomes.cross_validation import cross_validate
from q2_lgtm.outcomes.fitting import fit_model, predict, stratified_folds
from q2_lgtm.outcomes.histories import Histories, read_histories
from q2_lgtm.outcomes.permutation import p_values, permutations
from q2_lgtm.results.outcomes.findings import SIGNIFICANCE, main_metric
from q2_lgtm.results.outcomes.model import BASE_RATE, MICROBIOME, OutcomeSettings
from q2_lgtm.study import Columns
from q2_lgtm.study.simulate import SimulationSettings, simulate_study

TASKS = {f"outcomes/{name}": "outcome" for name in ("shao", "david", "bokulich_diet", "brooks")}
TASKS["farmm"] = "een"
COLUMNS = Columns("time", "subject")
SETTINGS = OutcomeSettings("outcome", n_permutations=199)


@cache
def task(name: str) -> tuple[biom.Table, pd.DataFrame]:
    cohort = Cohort(name, COLUMNS)
    renamed = cohort.frame("metadata").rename(columns={"day": "time", TASKS[name]: "outcome"})
    return cohort.table(), renamed[["subject", "time", "outcome"]]


def read(table: biom.Table, metadata: pd.DataFrame, cluster=None, horizon=None) -> Histories:
    columns, settings = replace(COLUMNS, cluster=cluster), replace(SETTINGS, horizon=horizon)
    return read_histories({"taxa": table}, metadata, columns, settings)


def ours(histories: Histories, folds: np.ndarray, sources=None) -> tuple[pd.DataFrame, np.ndarray]:
    """Held-out predictions with a column for each method, and the permutations' statistics."""
    rows, statistics = cross_validate(histories, folds, SETTINGS, sources)
    return rows.pivot(index="history", columns="method", values="value"), statistics


def forest(histories: Histories, folds: np.ndarray) -> np.ndarray:
    """500 trees on mean log abundances in three windows that hold equal numbers of samples."""
    visits, profiles = histories.study.visits, histories.study.profiles
    logs = pd.DataFrame(np.log(profiles.toarray() + profiles.data.min() / 2))
    windows = np.searchsorted(np.quantile(visits.times, [1 / 3, 2 / 3]), visits.times)
    means = logs.groupby(visits.subjects).mean()
    inputs = np.hstack(
        [
            logs[rows].groupby(visits.subjects[rows]).mean().reindex(means.index).fillna(means)
            for rows in (windows == window for window in range(3))
        ]
    )
    trees, split = RandomForestClassifier(500, random_state=0), PredefinedSplit(folds)
    found = cross_val_predict(trees, inputs, histories.values, cv=split, method="predict_proba")
    return found[:, 1]


def against_forest(histories: Histories, n_repeats: int) -> dict[str, float]:
    """On the same folds: the mean of the repeats' AUCs, and the AUC of their mean predictions."""
    splits = [stratified_folds(histories, 5, seed) for seed in range(n_repeats)]
    found = {
        "ours": [ours(histories, folds)[0][MICROBIOME] for folds in splits],
        "forest": [forest(histories, folds) for folds in splits],
    }
    scores = {}
    for name, repeats in found.items():
        scores[name] = np.mean([roc_auc_score(histories.values, each) for each in repeats])
        scores[f"{name}, averaged"] = roc_auc_score(histories.values, np.mean(repeats, axis=0))
    return scores


def tasks(n_trials: int = 5) -> pd.DataFrame:
    rows = pd.DataFrame({name: against_forest(read(*task(name)), n_trials) for name in TASKS})
    return rows.assign(mean=rows.mean(axis=1)).T


def planted(n_trials: int = 1) -> pd.DataFrame:
    rows = []
    for kind in ("steady", "window", "guild"):
        for cohort in BENCHMARK_COHORTS:
            for seed in range(2):
                made = planted_study(cohort.name, kind, seed)
                histories = read(made.table(), made.metadata.rename(columns={"arm": "outcome"}))
                rows.append({"kind": kind} | against_forest(histories, n_trials))
    means = pd.DataFrame(rows).groupby("kind").mean().T
    return means.assign(mean=means.mean(axis=1)).T


def as_reported(histories: Histories, seed: int) -> dict[str, float]:
    """The microbiome's scores as the pipeline finds them, without its earlier looks.

    The base rate is held out too: it is the training folds' mean outcome. The variance is the
    squared error of the whole study's mean, which has seen every outcome.
    """
    sources = permutations(histories, SETTINGS.n_permutations, seed)
    splits = [stratified_folds(histories, 5, seed + repeat) for repeat in SETTINGS.repeats]
    frames, statistics = zip(*(ours(histories, folds, sources) for folds in splits), strict=True)
    mean, statistic = sum(frames) / len(frames), np.mean(statistics, axis=0)
    predicted = {method: mean[[method]].to_numpy() for method in (MICROBIOME, BASE_RATE)}
    accuracy = accuracy_of(predicted, histories, CROSS_VALIDATION_INFLATION)
    errors, guessed = (((each - histories.targets) ** 2).mean() for each in predicted.values())
    return {
        **accuracy.score(MICROBIOME, main_metric(histories.outcome)),
        "called": p_values(statistic[0], statistic[1:]) <= SIGNIFICANCE,
        "squared error / base rate's": errors / guessed,
        "/ variance": errors / histories.targets.var(),
    }


def meaningless_outcomes(seed: int) -> Iterator[tuple[str, Histories]]:
    random = np.random.default_rng(seed)
    table, metadata = task(list(TASKS)[seed % len(TASKS)])
    real = metadata.groupby("subject")["outcome"].first()
    shuffled = metadata["subject"].map(real.set_axis(random.permutation(real.index)))
    yield "the five tasks", read(table, metadata.assign(outcome=shuffled))

    made = planted_study(BENCHMARK_COHORTS[seed % 3].name, "depth", 100 + seed)
    table, metadata = made.table(), made.metadata
    subjects = pd.factorize(metadata["subject"])[0]
    if seed % 3 == 0:
        yield "a number", read(table, metadata.assign(outcome=random.lognormal(size=40)[subjects]))
    elif seed % 3 == 1:
        # Each half of a series stands for a subject, so that a cluster's subjects are alike.
        halves = metadata["subject"] + (np.arange(len(metadata)) % 2).astype(str).astype(object)
        outcome = (random.permutation(40) < 15)[subjects].astype(str)
        paired = metadata.assign(subject=halves, cage=metadata["subject"], outcome=outcome)
        yield "clusters", read(table, paired, cluster="cage")
    else:
        phases, levels = random.uniform(0, 2 * np.pi, 40), random.normal(size=40)
        wave = np.sin(6 * metadata["time"].rank(pct=True) + phases[subjects]) + levels[subjects]
        outcome = np.where(wave > 0.5, "yes", "no")
        yield "a horizon", read(table, metadata.assign(outcome=outcome), horizon=0)


def shuffled(n_trials: int = 60) -> pd.DataFrame:
    rows = pd.DataFrame(
        {"outcome": name} | as_reported(histories, seed)
        for seed in range(n_trials)
        for name, histories in meaningless_outcomes(seed)
    )
    groups = rows.drop(columns=["lower", "upper"]).groupby("outcome")
    errors = groups["squared error / base rate's"].sem()
    return groups.mean().assign(**{"ratio's standard error": errors}, studies=groups.size())


def coverage(n_trials: int = 15) -> pd.DataFrame:
    """Whether the interval holds the AUC of the final model in 600 more subjects."""
    rows = []
    for n_subjects in (24, 80):
        for effect in (0, 0.5, 1.2):
            for seed in range(n_trials):
                sizes = SimulationSettings(n_subjects + 600, 5, 30, depth=2000)
                made = simulate_study(replace(sizes, group_effect=effect, random_seed=len(rows)))
                everyone = read(made.table, made.metadata.rename(columns={"group": "outcome"}))
                places = pd.Series(everyone.values).groupby(everyone.values).cumcount()
                is_own = (places < n_subjects / 2).to_numpy()
                own, fresh = everyone.subset(is_own), everyone.subset(~is_own)
                predicted = predict(fit_model(own, SETTINGS)[0], fresh)[MICROBIOME]
                truth, found = roc_auc_score(fresh.values, predicted), as_reported(own, seed)
                rows.append(
                    {"subjects": n_subjects, "effect": effect, "fresh AUC": truth}
                    | {"AUC": found["value"], "called": found["called"]}
                    | {"width": found["upper"] - found["lower"]}
                    | {"covered": found["lower"] <= truth <= found["upper"]}
                )
    return pd.DataFrame(rows).groupby(["subjects", "effect"]).mean()


def pipeline_seconds(table: biom.Table, metadata: pd.DataFrame) -> float:
    import qiime2
    from qiime2.plugins.lgtm.actions import fit_outcome

    inputs = (
        qiime2.Artifact.import_data("FeatureTable[Frequency]", table),
        qiime2.Metadata(metadata),
    )
    start = time.process_time()
    fit_outcome(*inputs, "time", "subject", "outcome")
    return time.process_time() - start


def speed(_: int = 0) -> pd.Series:
    """CPU seconds on `shao`. The pipeline's include its first imports."""
    table, metadata = task("outcomes/shao")
    histories, start = read(table, metadata), time.process_time()
    forest(histories, stratified_folds(histories, 5, 0))
    seconds = {"forest": time.process_time() - start, "ours": pipeline_seconds(table, metadata)}
    return pd.Series(seconds | {"ratio": seconds["ours"] / seconds["forest"]})


def memory(n_trials: int = 1) -> pd.Series:
    """The action's peak in a process of its own. That comes in the fit to all subjects, so three
    folds save time and change nothing else."""
    with TemporaryDirectory() as folder:
        table, metadata = Path(folder, "table.qza"), Path(folder, "metadata.tsv")
        density = in_new_process(save_large_study, table, metadata)
        columns = {"state_column": "time", "individual_id_column": "subject"}
        settings = {"outcome_column": "group", "n_folds": 3, "n_repeats": n_trials}
        call = Call("fit_outcome", {"table": table, "metadata": metadata} | columns | settings)
        return pd.Series({"non-zero": density} | through_python(call))


def save_large_study(table: Path, metadata: Path) -> float:
    """Returns the share of the table's cells that are not zero."""
    import qiime2

    made = simulate_study(SimulationSettings(5000, 10, 2000, missing_visits=0, depth=1000))
    qiime2.Artifact.import_data("FeatureTable[Frequency]", made.table).save(str(table))
    qiime2.Metadata(made.metadata).save(str(metadata))
    return made.table.get_table_density()


if __name__ == "__main__":
    checks = {
        check.__name__: check for check in (tasks, planted, shuffled, coverage, speed, memory)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=checks)
    parser.add_argument("--trials", type=int, nargs=1, default=[], help="studies, or repeats")
    arguments = parser.parse_args()
    print(checks[arguments.check](*arguments.trials).round(3).to_string())
