"""The number of topics that is recommended, for simulated studies and for the cohorts.

python -m benchmarks.topic_counts [--studies 2] [--seeds 3] [--full]
"""

import argparse
from itertools import product

import numpy as np
import pandas as pd

from benchmarks.cohorts import COHORTS
from benchmarks.made_up import with_taxon_noise
from q2_lgtm.results.topic_model import TopicSettings
from q2_lgtm.results.topics.selection import SelectionSettings, TopicSelection
from q2_lgtm.study import Study
from q2_lgtm.study.simulate import SimulationSettings, simulate_study
from q2_lgtm.topics.selection.rules import select
from q2_lgtm.topics.selection.trials import run_quick_trials, run_trials

# Changes to the simulator's defaults, and the SD of each taxon's own noise.
DESIGNS = {
    "40 subjects": ({}, 0.0),
    "12 subjects, 1,000 reads": ({"n_subjects": 12, "depth": 1000}, 0.0),
    "40 subjects, noisy taxa": ({}, 0.25),
}


def chosen(study: Study, seed: int, full: bool) -> TopicSelection:
    search = SelectionSettings(num_partitions=1)
    return select(
        [(run_trials if full else run_quick_trials)(study, TopicSettings(random_seed=seed), search)]
    )


def small_trial(study: Study, seed: int) -> Study:
    """24 random subjects, at their first, third and fifth samples."""
    subjects = study.visits.subjects
    enrolled = np.random.default_rng(seed).choice(
        np.flatnonzero(np.bincount(subjects) >= 5), 24, False
    )
    visit = np.arange(len(subjects)) - subjects.searchsorted(subjects)
    return study.subset(np.isin(subjects, enrolled) & np.isin(visit, [0, 2, 4]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=2, help="of each design and true count")
    parser.add_argument("--seeds", type=int, default=3, help="for each cohort")
    parser.add_argument("--full", action="store_true", help="`choose-topics` in place of `auto`")
    options = parser.parse_args()
    rows = []
    for design, truth, repeat in product(DESIGNS, range(3, 11), range(options.studies)):
        (changes, noise), seed = DESIGNS[design], len(rows)
        study = simulate_study(SimulationSettings(n_topics=truth, random_seed=seed, **changes))
        noisy = with_taxon_noise(study.study(), noise, np.random.default_rng([1, seed]))
        selection = chosen(noisy, 0, options.full)
        rows.append((design, selection.recommended - truth, (selection.elbow or np.nan) - truth))
        print(design, truth, repeat, selection.recommended, selection.rule, flush=True)
    errors = pd.DataFrame(rows, columns=["design", "recommended", "elbow"]).set_index("design")
    hits = pd.concat({"exact": errors == 0, "within one": errors.abs() <= 1}, axis=1)
    print(hits.groupby("design", sort=False).sum().to_string())
    for name in ("hmp2", "diabimmune", "ecam_taxa", "antibiotics"):
        study = COHORTS[name].study()
        found = [chosen(study, seed, options.full) for seed in range(options.seeds)]
        print(name, [(each.recommended, each.rule, each.elbow) for each in found])
    hmp2 = COHORTS["hmp2"].study()
    found = [chosen(small_trial(hmp2, seed), 0, options.full) for seed in range(10)]
    print("24 subjects of hmp2 at 3 visits", [each.recommended for each in found])


if __name__ == "__main__":
    main()
