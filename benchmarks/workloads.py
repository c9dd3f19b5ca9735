"""Studies saved as users have them, and a call of each action on them."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import biom
import pandas as pd
import qiime2

from benchmarks.cohorts import Cohort
from benchmarks.timing import Call
from q2_lgtm.network.simulate import NetworkSimulation, simulate_layers
from q2_lgtm.results.network.parts import LAYERS
from q2_lgtm.study import Columns
from q2_lgtm.study.simulate import COLUMNS, SimulationSettings, simulate_study

# 1,000 samples. At 1,000 reads a sample, more features leave most cells empty, as in real tables.
BASE = SimulationSettings(100, 10, 500, 6, missing_visits=0, depth=1000)
N_PREDICTED = 200
FEEDERS = ("fit", "score_covariates", "fit_outcome", "fit_network")  # others take their outputs


def saved(
    folder: Path, tables: dict[str, biom.Table], metadata: pd.DataFrame, columns: Columns
) -> dict[str, Any]:
    folder.mkdir(parents=True)
    for name, table in tables.items():
        qiime2.Artifact.import_data("FeatureTable[Frequency]", table).save(str(folder / name))
    for name, rows in (("metadata", metadata), ("visits", metadata[:N_PREDICTED])):
        qiime2.Metadata(rows).save(str(folder / f"{name}.tsv"))
    return {name: folder / f"{name}.qza" for name in tables} | {
        "metadata": folder / "metadata.tsv",
        "state_column": columns.state,
        "individual_id_column": columns.individual_id,
        "covariates": list(columns.covariates),
    }


def real_study(folder: Path, cohort: Cohort) -> dict[str, Any]:
    return saved(folder, {"table": cohort.table()}, cohort.frame("metadata"), cohort.columns)


def real_layers(folder: Path, cohort: Cohort) -> dict[str, Any]:
    tables = {"taxa": cohort.table()} | {name: cohort.table(name) for name in LAYERS[1:]}
    return saved(folder, tables, cohort.frame("metadata"), cohort.columns)


def simulated_study(folder: Path, n_covariates: int = 4, **changes: int) -> dict[str, Any]:
    made = simulate_study(replace(BASE, **changes))
    exposure = made.metadata["exposure"]
    extra = {
        f"extra_{number}": exposure.sample(frac=1, random_state=number).to_numpy()
        for number in range(n_covariates - len(COLUMNS.covariates))
    }
    columns = replace(COLUMNS, covariates=(*COLUMNS.covariates, *extra)[:n_covariates])
    return saved(folder, {"table": made.table}, made.metadata.assign(**extra), columns)


def simulated_layers(folder: Path, **changes: Any) -> dict[str, Any]:
    made = simulate_layers(NetworkSimulation(**changes))
    study = saved(folder, made.tables, made.metadata, Columns("week", "subject"))
    del study["covariates"]
    return study


def fit_call(study: dict[str, Any], n_topics: int = BASE.n_topics) -> Call:
    return Call("fit", study | {"n_topics": n_topics})


def simulate_call(**changes: int) -> Call:
    return Call("simulate", asdict(replace(BASE, **changes)))


def topic_calls(study: dict[str, Any], n_topics: int = BASE.n_topics) -> Iterator[Call]:
    """In an order in which each finds its inputs."""
    folder = study["table"].parent
    model = {"model": folder / "fit" / "model.qza"}
    visits = model | {"metadata": folder / "visits.tsv"}
    outcome, *others = study["covariates"]
    yield replace(fit_call(study, n_topics), folder=folder / "fit")
    for action, arguments in {
        "transform": model | {"table": study["table"]},
        "predict": visits,
        "predict_intervals": visits,
        "score_covariates": model,
        "contrast": model,
        "summarize": model | {"effects": folder / "score_covariates" / "effects.qza"},
        "evaluate": study | {"n_topics": n_topics},
        "choose_topics": study,
        "analyze": study,
        "score_features": study,
        "score_metrics": study,
        "estimate_power": {name: value for name, value in study.items() if name != "covariates"},
        "fit_outcome": study | {"covariates": others, "outcome_column": outcome},
        "predict_outcome": {
            "outcome_model": folder / "fit_outcome" / "outcome_model.qza",
            "table": study["table"],
            "metadata": study["metadata"],
        },
    }.items():
        yield Call(action, arguments, folder / action if action in FEEDERS else None)


def network_calls(study: dict[str, Any], phenotype: str = "diagnosis") -> Iterator[Call]:
    folder = study["metadata"].parent
    network = {"network": folder / "fit_network" / "network.qza"}
    fitting = study | {"phenotype_column": phenotype}
    layers = {name: value for name, value in study.items() if isinstance(value, Path)}
    ranking = {
        name: fitting[name] for name in ("metadata", "individual_id_column", "phenotype_column")
    }
    for action, arguments in {
        "fit_network": fitting,
        "view_network": network,
        "forecast_network": network | layers,
        "infer_network": network | layers,
        "rank_features": ranking | {"table": study["taxa"]},
        "evaluate_network": fitting,
        "compare_networks": study | {"group_column": phenotype},
        "analyze_network": fitting,
    }.items():
        yield Call(action, arguments, folder / action if action in FEEDERS else None)
