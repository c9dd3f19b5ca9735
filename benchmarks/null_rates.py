"""How often covariates that do nothing are rejected at the 5% level.

python -m benchmarks.null_rates {simulated,cohorts,refitted} [--trials 400]
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from benchmarks.cohorts import COHORTS
from benchmarks.made_up import (
    CONFOUNDED,
    KINDS,
    in_carriers,
    some_subjects,
    with_columns,
    with_taxon_noise,
)
from q2_lgtm.evidence.verdicts import Verdicts
from q2_lgtm.results.topic_model import TopicSettings
from q2_lgtm.study import Columns, Study
from q2_lgtm.study.simulate import SimulationSettings, simulate_study
from q2_lgtm.topics.effects.topic_tests import study_verdicts
from q2_lgtm.topics.factorisation.shares import infer_shares
from q2_lgtm.topics.factorisation.training import train_topics

SUBJECTS = (10, 30, 100)
_REAL = {"hmp2": ("diagnosis", "dysbiosis"), "diabimmune": ("country", "breastfeeding")}
_REFITTED = ("two groups", "a changing state", "a changing number", "an event")
_TRIALS_PER_SIMULATION = 10


def fitted_shares(study: Study, n_topics: int = 6, seed: int = 0) -> np.ndarray:
    """The shares that `fit` gives, without the steps that don't change them."""
    loadings = train_topics(study, TopicSettings(n_topics=n_topics, random_seed=seed)).loadings
    return infer_shares(study.profiles, loadings)


@cache
def _cohort(trial: int) -> tuple[Study, np.ndarray]:
    name = list(_REAL)[trial]
    study = COHORTS[name].study(covariates=_REAL[name])
    return study, fitted_shares(study)


@cache
def _simulated(n_subjects: int, seed: int) -> tuple[Study, np.ndarray]:
    settings = SimulationSettings(n_subjects, n_topics=6, autocorrelation=0.6, random_seed=seed)
    study = simulate_study(settings).study(Columns("time", "subject", ("group", "exposure")))
    study = with_taxon_noise(study, 0.5, np.random.default_rng([1, seed]))
    return study, fitted_shares(study)


def _tests(source: str, n_subjects: int, trial: int) -> Iterator[tuple[str, Verdicts]]:
    rng = np.random.default_rng([n_subjects, trial])
    if source == "simulated":
        study, shares = _simulated(n_subjects, trial // _TRIALS_PER_SIMULATION)
    else:
        study, shares = _cohort(trial % len(_REAL))
        rows = some_subjects(study, n_subjects, rng)
        study, shares = study.subset(rows), shares[rows]
    visits = study.visits
    if source == "refitted":
        columns = {kind: KINDS[kind](visits, rng) for kind in _REFITTED}
        study = replace(study, visits=with_columns(visits, **columns))
        verdicts = study_verdicts(study, fitted_shares(study), trial)
        yield from ((kind, verdicts) for kind in _REFITTED)
        return
    columns = {kind: make(visits, rng) for kind, make in (KINDS | CONFOUNDED).items()}
    for kind, values in (columns | in_carriers(visits, shares, rng)).items():
        changed = replace(study, visits=with_columns(visits, **{kind: values}))
        yield kind, study_verdicts(changed, shares, trial)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", choices=["simulated", "cohorts", "refitted"])
    parser.add_argument("--trials", type=int, default=400)
    options = parser.parse_args()
    p_values = pd.DataFrame.from_dict(
        {
            (kind, n_subjects, trial): tests.of(kind).p_values
            for n_subjects in SUBJECTS
            for trial in range(options.trials)
            for kind, tests in _tests(options.source, n_subjects, trial)
        },
        orient="index",
    )
    p_values.index = pd.MultiIndex.from_tuples(p_values.index, names=["kind", "subjects", "trial"])
    tested = p_values.dropna()
    rates = pd.DataFrame(
        {
            "overall, %": 100 * (tested[0] <= 0.05),
            "single topics, %": 100 * (tested.drop(columns=0) <= 0.05).mean(axis=1),
        }
    )
    print(rates.groupby(["kind", "subjects"], sort=False).mean().unstack().round(1).to_string())
    print(f"{len(p_values) - len(tested)} of {len(p_values)} had no test")
    for level in (0.01, 0.001):
        print(f"rejected at {level}: {(tested[0] <= level).mean():.4f}")


if __name__ == "__main__":
    main()
