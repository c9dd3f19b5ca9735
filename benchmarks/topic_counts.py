"""The number of topics that is recommended, for simulated studies and for the cohorts.

python -m benchmarks.topic_counts [--studies 2] [--seeds 3]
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
from q2_lgtm.topics.selection.trials import run_trials

# Changes to the simulator's defaults, and the SD of each taxon's own noise.
DESIGNS = {
    "40 subjects": ({}, 0.0),
    "12 subjects, 1,000 reads": ({"n_subjects": 12, "depth": 1000}, 0.0),
    "40 subjects, noisy taxa": ({}, 0.25),
}


def chosen(study: Study, seed: int = 0) -> TopicSelection:
    search = SelectionSettings(num_partitions=1)
    return select([run_trials(study, TopicSettings(random_seed=seed), search)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=2, help="of each design and true count")
    parser.add_argument("--seeds", type=int, default=3, help="for each cohort")
    options = parser.parse_args()
    rows = []
    for design, truth, repeat in product(DESIGNS, range(3, 11), range(options.studies)):
        (changes, noise), seed = DESIGNS[design], len(rows)
        study = simulate_study(SimulationSettings(n_topics=truth, random_seed=seed, **changes))
        selection = chosen(with_taxon_noise(study.study(), noise, np.random.default_rng([1, seed])))
        rows.append((design, selection.recommended - truth, selection.elbow - truth))
        print(design, truth, repeat, selection.recommended, selection.rule, flush=True)
    errors = pd.DataFrame(rows, columns=["design", "recommended", "elbow"]).set_index("design")
    hits = pd.concat({"exact": errors == 0, "within one": errors.abs() <= 1}, axis=1)
    print(hits.groupby("design", sort=False).sum().to_string())
    for name in ("hmp2", "diabimmune", "ecam_taxa", "antibiotics"):
        study = COHORTS[name].study()
        found = [chosen(study, seed) for seed in range(options.seeds)]
        print(name, [(each.recommended, each.rule, each.elbow) for each in found])


if __name__ == "__main__":
    main()
