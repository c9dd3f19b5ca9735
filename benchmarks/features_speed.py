"""The time of `score_features` beside MaAsLin 3's, and how it grows. Run it on a quiet machine.

python -m benchmarks.features_speed beside --maaslin RSCRIPT
python -m benchmarks.features_speed growth
"""

import argparse
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import biom
import numpy as np
import pandas as pd

from benchmarks import workloads
from benchmarks.cohorts import COHORTS
from benchmarks.planted import planted_study
from benchmarks.timing import Call, through_command_line, through_python
from q2_lgtm.study import Columns, read_study

# Its own filters and defaults, a random intercept, no plots, and the seconds once it is loaded.
_MAASLIN = """
given <- commandArgs(TRUE)
read <- function(name) read.delim(file.path(given[1], name), row.names = 1, na.strings = "",
  stringsAsFactors = TRUE)
values <- read("values.tsv"); info <- read("info.tsv"); loadNamespace("maaslin3")
cat("\\n", system.time(maaslin3::maaslin3(values, info, file.path(given[1], "out"),
  formula = given[2], cores = 1, plot_summary_plot = FALSE, plot_associations = FALSE,
  verbosity = "ERROR"))[["elapsed"]])
"""
# Subjects, of ten visits each, and features.
_SIZES = {"10,000 x 5,000": (1000, 5000), "1,000 x 5,000": (100, 5000), "10,000 x 500": (1000, 500)}


def maaslin_seconds(
    rscript: str, folder: Path, table: biom.Table, metadata: pd.DataFrame, columns: Columns
) -> float:
    study = read_study(table, metadata, columns)
    names = [f"s{number}" for number in range(len(study.visits))]
    info = study.visits.frame.set_axis(names)
    info[columns.individual_id] = "p" + info[columns.individual_id].astype(str)
    terms = [columns.state, *columns.covariates]
    if study.depths is not None:
        info["depth"] = np.log(study.depths)
        terms.append("depth")
    info.to_csv(folder / "info.tsv", sep="\t")
    pd.DataFrame(study.profiles.toarray(), names).add_prefix("f").to_csv(
        folder / "values.tsv", sep="\t"
    )
    (folder / "run.R").write_text(_MAASLIN)
    formula = f"~ {' + '.join(terms)} + (1|{columns.individual_id})"
    command = [rscript, folder / "run.R", folder, formula]
    return float(subprocess.run(command, check=True, capture_output=True).stdout.split()[-1])


def beside(folder: Path, options: argparse.Namespace) -> Iterator[dict[str, object]]:
    cohort, planted = COHORTS["diabimmune"], planted_study("hmp2", "steady", 0)
    for name, (table, metadata, columns) in {
        "diabimmune": (cohort.table(), cohort.frame("metadata"), cohort.columns),
        "planted": (planted.table(), planted.metadata, Columns("time", "subject", ("arm",))),
    }.items():
        study = workloads.saved(folder / name, {"table": table}, metadata, columns)
        call = Call("score_features", study)
        row = {"study": name} | through_python(call, enough=5) | through_command_line(call)
        if options.maaslin:
            theirs = maaslin_seconds(options.maaslin, folder / name, table, metadata, columns)
            row |= {"MaAsLin 3 s": theirs, "x": theirs / row["Python s"]}
        yield row


def growth(folder: Path, _: argparse.Namespace) -> Iterator[dict[str, object]]:
    """Four covariates. As many reads as features leave about two cells in five filled."""
    for name, (n_subjects, n_features) in _SIZES.items():
        study = workloads.simulated_study(
            folder / name, n_subjects=n_subjects, n_features=n_features, depth=n_features
        )
        yield {"study": name} | through_python(
            Call("score_features", study | {"min_prevalence": 0.0})
        )


def main() -> None:
    parts = {part.__name__: part for part in (beside, growth)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--maaslin", help="an Rscript that has maaslin3")
    options = parser.parse_args()
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    with TemporaryDirectory() as folder:
        print(pd.DataFrame(parts[options.part](Path(folder), options)).round(2).to_string())


if __name__ == "__main__":
    main()
