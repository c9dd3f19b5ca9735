"""The network's search beside bnlearn's `hc`, on the same rows, score, rules and parent limit.

python -m benchmarks.network_speed PATH/TO/Rscript [--paper-size]
python -m benchmarks.network_speed --growth [FEATURES ...]

Both maximise BIC with at most three parents. Any feature may be a parent from the slice before or
from the same one. `--paper-size` times a whole fit of 3 x 200 features with 100 bootstraps against
one bnlearn search under the default layer rules. `--growth` needs no R: it measures how time and
memory grow with the features of a layer. Times are CPU seconds on one thread.
"""

import argparse
import resource
import subprocess
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.network_checks import COLUMNS
from q2_lgtm.network.fitting import fit_network
from q2_lgtm.network.gaussian_score import GaussianScore
from q2_lgtm.network.preparation.edge_rules import DEFAULT_RULES
from q2_lgtm.network.preparation.panel import prepare
from q2_lgtm.network.regression.design import Design
from q2_lgtm.network.search.algorithms import search
from q2_lgtm.network.search.family_scores import FamilyScorer, as_table
from q2_lgtm.network.search.graph import SearchProblem
from q2_lgtm.network.simulate import NetworkSimulation, simulate_layers
from q2_lgtm.results.network.parts import LAYERS, NetworkSettings
from q2_lgtm.study import read_layers

# Prints the seconds of the search, and the score of the later slice's families.
_BNLEARN = """
suppressMessages(library(bnlearn))
data <- read.csv("data.csv"); allowed <- as.matrix(read.csv("allowed.csv"))
barred <- which(allowed == 0 & row(allowed) != col(allowed), arr.ind = TRUE)
barred <- data.frame(from = names(data)[barred[, 2]], to = names(data)[barred[, 1]])
took <- system.time(found <- hc(data, score = "bic-g", maxp = 3, blacklist = barred))
scores <- score(found, data, type = "bic-g", by.node = TRUE)
seconds <- took[["user.self"]] + took[["sys.self"]]
cat(sprintf("%.4f %.4f", seconds, sum(head(scores, ncol(data) / 2))))
"""


def simulated(n_features, n_edges=80):
    simulation = NetworkSimulation(
        n_visits=15, n_features=n_features, n_edges=n_edges, innovation_correlation=0.4, missing=0
    )
    study = simulate_layers(simulation)
    return read_layers(study.tables, study.metadata, COLUMNS)


def two_slices(study, n_features=200):
    """(1,400 transitions, the later slice's features and then the earlier one's)"""
    panel = prepare(study, NetworkSettings(n_features=n_features, dynamics="pooled"))
    rows = np.flatnonzero(panel.previous[:, 0] >= 0)
    return np.hstack([panel.values[rows], panel.values[panel.previous[rows, 0]]])


def bnlearn(rscript, data, allowed):
    with tempfile.TemporaryDirectory() as folder:
        for name, cells in (("data", data), ("allowed", np.vstack([allowed, 0 * allowed]))):
            pd.DataFrame(cells).add_prefix("x").to_csv(Path(folder, f"{name}.csv"), index=False)
        Path(folder, "search.R").write_text(_BNLEARN)
        done = subprocess.run([rscript, "search.R"], cwd=folder, capture_output=True, check=True)
    seconds, score = map(float, done.stdout.split())
    return seconds, score


def climb(data, allowed):
    (p, m), rows, start = allowed.shape, np.arange(len(data)), time.process_time()
    design = Design(
        data[:, :p], data, rows, rows, np.arange(m), np.ones(m, int), np.zeros(m, bool), False
    )
    scorer = FamilyScorer(design, GaussianScore("bic"))
    problem = SearchProblem(
        scorer, allowed, [()] * p, np.full(p, 3), np.zeros(m), contemporaneous=True
    )
    families = search(problem, "hill-climbing", [np.random.default_rng(0)])
    return time.process_time() - start, scorer.scores(np.arange(p), as_table(families)).sum()


def hill_climbing(rscript):
    data, allowed = two_slices(simulated((200, 0, 0))), ~np.eye(200, 400, dtype=bool)
    runs = [climb(data, allowed) for _ in range(5)]
    ours, theirs = (
        (np.median([run[0] for run in runs]), runs[0][1]),
        bnlearn(rscript, data, allowed),
    )
    for name, (seconds, score) in (("q2-lgtm", ours), ("bnlearn", theirs)):
        print(f"{name}: {seconds:.3f} s, BIC {score:,.1f}")
    print(f"{theirs[0] / ours[0]:.0f} times faster")


def paper_size(rscript):
    study, start = simulated((200, 200, 200)), time.process_time()
    fit_network(study, NetworkSettings(n_features=200, n_bootstraps=100))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(
        f"q2-lgtm, 100 bootstraps: {time.process_time() - start:.1f} s, {peak:.2f} GB", flush=True
    )
    layers, allowed = np.repeat(LAYERS, 200), np.eye(600, 1200, 600, dtype=bool)
    for source, target, lag in DEFAULT_RULES:
        allowed[np.ix_(layers == target, np.flatnonzero(layers == source) + 600 * lag)] = True
    print(f"bnlearn, one search: {bnlearn(rscript, two_slices(study), allowed)[0]:.1f} s")


def seconds_and_megabytes(work):
    """The least time of up to three runs, and the peak of what one more allocates."""
    times = []
    while len(times) < 3 and sum(times) < 5:
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return {"s": min(times), "MB": peak / 2**20}


def growth(sizes):
    """True edges grow with the features. A power of 2 from one size to the next is quadratic."""
    found = {"search": {}, "fit_network": {}}
    for n in sizes:
        data = two_slices(simulated((n, 0, 0), 2 * n // 5), n)
        searching = partial(climb, data, ~np.eye(n, 2 * n, dtype=bool))
        study = simulated((n, n, n), 2 * n // 5)
        fitting = partial(fit_network, study, NetworkSettings(n_features=n))
        for rows, work in zip(found.values(), (searching, fitting), strict=True):
            rows[n] = seconds_and_megabytes(work)
    for name, rows in found.items():
        table = pd.DataFrame(rows).T.rename_axis("features a layer")
        powers = np.log(table).diff().div(np.log(table.index.to_series()).diff(), axis=0)
        print(f"{name}\n{table.round(3).join(powers.round(2).add_prefix('power of '))}\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    either = parser.add_mutually_exclusive_group(required=True)
    either.add_argument("rscript", nargs="?", help="an Rscript that has bnlearn")
    either.add_argument("--growth", nargs="*", type=int, metavar="FEATURES")
    parser.add_argument("--paper-size", action="store_true")
    arguments = parser.parse_args()
    with threadpool_limits(1):
        if arguments.growth is not None:
            growth(arguments.growth or [20, 60, 200])
        else:
            (paper_size if arguments.paper_size else hill_climbing)(arguments.rscript)


if __name__ == "__main__":
    main()
