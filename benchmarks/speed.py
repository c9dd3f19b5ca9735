"""Time and peak memory of every action, on one thread. Run it on a quiet machine."""

import argparse
import compileall
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

import altair as alt
import biom
import pandas as pd
from qiime2 import Artifact

import q2_lgtm
from benchmarks import workloads
from benchmarks.cohorts import BENCHMARK_COHORTS, COHORTS, DATA
from benchmarks.timing import Call, in_new_process, through_command_line, through_python, timed
from q2_lgtm.results.topic_model import TopicSettings
from q2_lgtm.results.topics.selection import SelectionSettings

Row = dict[str, object]

# Changes to the base study, for topics and for networks.
SIZES = {
    "small": ({"n_subjects": 20, "n_features": 100}, {"n_subjects": 20}),
    "base": ({}, {}),
    "10x samples": ({"n_subjects": 1000}, {"n_subjects": 1000}),
    "10x features": ({"n_features": 5000}, {"n_features": (200, 200, 200)}),
    "100x samples": ({"n_subjects": 10_000}, {"n_subjects": 10_000}),
    "100x features": ({"n_features": 50_000}, {"n_features": (2000, 2000, 2000)}),
}
AXES = {
    "samples": {n: {"n_time_points": n // 100} for n in (500, 2000, 8000, 32_000)},
    "taxa": {n: {"n_features": n} for n in (200, 2000, 20_000, 200_000)},
    "subjects": {n: {"n_subjects": n, "n_time_points": 4000 // n} for n in (20, 100, 400, 2000)},
    "covariates": {n: {"n_covariates": n} for n in (1, 4, 16, 64)},
}
# 330 reads leave about 300 non-zero cells in a sample.
LARGE = {
    "25,000 x 20,000": {"n_subjects": 2500, "n_features": 20_000, "depth": 330},
    "50,000 x 20,000": {"n_subjects": 5000, "n_features": 20_000, "depth": 330},
    "100,000 x 20,000": {"n_subjects": 10_000, "n_features": 20_000, "depth": 330},
    "20,000 x 50,000": {"n_subjects": 2000, "n_features": 50_000, "depth": 330},
    "300 x 100,000": {"n_subjects": 30, "n_features": 100_000, "depth": 20_000},
}
LAYERED_COHORT = "hmp2_multiomics"
MIXINGS = ("additive", "average")


def actions(folder: Path, options: argparse.Namespace) -> Iterator[Row]:
    for name in options.studies:
        for call in _calls(folder / name, name):
            if call.action in (options.only or [call.action]):
                row = {"study": name, "action": call.action} | through_python(call)
                yield row | ({} if options.no_cli else through_command_line(call))
            elif call.folder:
                through_python(call)


def _calls(folder: Path, name: str) -> Iterator[Call]:
    if name == LAYERED_COHORT:
        yield from workloads.network_calls(workloads.real_layers(folder, COHORTS[name]))
    elif name in COHORTS:
        study = workloads.real_study(folder, COHORTS[name])
        yield from workloads.topic_calls(study, COHORTS[name].n_topics)
    else:
        for_topics, for_networks = SIZES[name]
        yield workloads.simulate_call(**for_topics)
        yield from workloads.topic_calls(workloads.simulated_study(folder, **for_topics))
        layers = workloads.simulated_layers(folder / "layers", **for_networks)
        yield from workloads.network_calls(layers)


def axes(folder: Path, options: argparse.Namespace) -> Iterator[Row]:
    """Those of the paper's appendix F.4."""
    rows = []
    for axis, studies in AXES.items():
        for size, changes in studies.items():
            study = workloads.simulated_study(folder / f"{axis}-{size}", **changes)
            rows.append({"axis": axis, "size": size} | through_python(workloads.fit_call(study)))
            yield rows[-1]
    if options.plot:
        log = alt.Scale(type="log")
        line = alt.Chart(pd.DataFrame(rows), width=150, height=150).mark_line(point=True)
        line = line.encode(
            alt.X("size", scale=log, title=None),
            alt.Y("Python s", scale=log, title="seconds for fit"),
        )
        panels = line.facet(alt.Column("axis", sort=list(AXES), title=None))
        panels.resolve_scale(x="independent").save(options.plot)


def large(folder: Path, options: argparse.Namespace) -> Iterator[Row]:
    for name, changes in LARGE.items():
        study = workloads.simulated_study(folder / name, **changes)
        call, table = workloads.fit_call(study), Artifact.load(study["table"]).view(biom.Table)
        sizes = {"study": name, "million cells": table.nnz / 1e6}
        yield sizes | through_python(call) | ({} if options.no_cli else through_command_line(call))


def threads(folder: Path, _: argparse.Namespace) -> Iterator[Row]:
    study = workloads.simulated_study(folder / "threads", **LARGE["25,000 x 20,000"])
    for n_threads in sorted({1, os.cpu_count() or 1}):
        call = workloads.fit_call(study | {"n_threads": n_threads})
        yield {"threads": n_threads} | through_python(call)


def authors(folder: Path, options: argparse.Namespace) -> Iterator[Row]:
    """How many times faster than their loop: medians of rounds in which the two take turns.

    `average` is the model that their code fits, and `additive` is the default here.
    """
    search = SelectionSettings()
    n_fits = 3 * (search.max_topics - search.min_topics + 1)  # the study, and each half
    for cohort in BENCHMARK_COHORTS if options.authors else ():
        if cohort.name not in options.studies:
            continue
        study = workloads.real_study(folder / f"beside-{cohort.name}", cohort)
        calls = {
            f"fit {mixing}": workloads.fit_call(study | {"mixing": mixing}, cohort.n_topics)
            for mixing in MIXINGS
        } | {"choose_topics": Call("choose_topics", study)}
        rounds = [
            in_new_process(_side_by_side, options.authors, cohort.name)
            | {
                name: through_python(call, enough=4)["Python s"]
                for name, call in calls.items()
                if call.action in (options.only or [call.action])
            }
            for _ in range(options.rounds)
        ]
        seconds = pd.DataFrame(rounds).median()
        theirs = seconds.pop("authors")
        yield {"cohort": cohort.name, "timed": "authors", "s": theirs}
        for name, ours in seconds.items():
            n_loops = n_fits if name == "choose_topics" else 1
            yield {"cohort": cohort.name, "timed": name, "s": ours, "x": n_loops * theirs / ours}


def _side_by_side(path: Path, name: str) -> dict[str, float]:
    """Seconds of their training loop, and of our whole fit without the framework."""
    from benchmarks.authors import run_authors
    from q2_lgtm.topics.fitting import fit_topics

    study, n_topics = COHORTS[name].study(), COHORTS[name].n_topics
    return {"authors": run_authors(path, study, n_topics)["run_time"]} | {
        f"fit_topics {mixing}": timed(partial(fit_topics, study, TopicSettings(n_topics, mixing)))
        for mixing in MIXINGS
    }


def loading(*_: object) -> Iterator[Row]:
    """The plugin's own import, beside a command that does little but load every plugin."""
    script = """
import time, qiime2.sdk; from importlib.metadata import entry_points
for point in sorted(entry_points(group="qiime2.plugins"), key=lambda x: x.name == "q2-lgtm"):
    start = time.perf_counter()
    point.load()
print(time.perf_counter() - start)
"""
    ours = [sys.executable, "-W", "ignore", "-c", script]
    added = median(float(subprocess.check_output(ours)) for _ in range(7))
    command = [Path(sys.executable).with_name("qiime"), "tools", "list-types"]
    whole = timed(lambda: subprocess.run(command, capture_output=True, check=True), enough=10)
    yield {"plugin s": added, "command s": whole, "added %": 100 * added / (whole - added)}


def network(_: Path, options: argparse.Namespace) -> list[Row]:
    beside_bnlearn = [[options.bnlearn], [options.bnlearn, "--paper-size"]]
    for arguments in [["--growth"], *(beside_bnlearn if options.bnlearn else [])]:
        subprocess.run([sys.executable, "-m", "benchmarks.network_speed", *arguments], check=True)
    return []


def reports(*_: object) -> list[Row]:
    subprocess.run([sys.executable, "-m", "benchmarks.reports"], check=True)
    return []


def main() -> None:
    in_order = (loading, authors, network, reports, axes, large, threads, actions)
    parts = {part.__name__: part for part in in_order}
    real = [*(cohort.name for cohort in BENCHMARK_COHORTS), LAYERED_COHORT] if DATA.is_dir() else []
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--authors", type=Path, help="a checkout of the LGTM authors' code")
    parser.add_argument("--rounds", type=int, default=3, help="beside the authors' code")
    parser.add_argument("--bnlearn", help="an Rscript that has bnlearn")
    parser.add_argument("--studies", nargs="+", choices=[*COHORTS, *SIZES], default=[*real, *SIZES])
    parser.add_argument("--only", nargs="+", help="time these actions alone")
    parser.add_argument("--no-cli", action="store_true")
    parser.add_argument("--plot", help="where to draw the four axes, as SVG")
    options = parser.parse_args()
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    compileall.compile_dir(q2_lgtm.__path__[0], quiet=1)  # as an install does
    with tempfile.TemporaryDirectory() as folder:
        for name in options.parts:
            for row in parts[name](Path(folder), options):
                cells = (v if isinstance(v, str) else f"{k}: {v:.4g}" for k, v in row.items())
                print(name, *cells, sep="\t", flush=True)


if __name__ == "__main__":
    main()
