"""The tests of covariates on effects that the cohorts are known for, and on made-up schedules.

python -m benchmarks.known_effects [--trials 400]
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.cohorts import COHORTS
from benchmarks.made_up import KINDS, with_columns
from benchmarks.null_rates import fitted_shares
from q2_lgtm.results.topic_model import TopicSettings
from q2_lgtm.study import Study, Visits
from q2_lgtm.topics.effects.topic_tests import covariate_effects, study_verdicts
from q2_lgtm.topics.fitting import fit_topics


def ciprofloxacin_study() -> Study:
    """On ciprofloxacin or in the week after it, against the rest."""
    study = COHORTS["antibiotics"].study()
    exposed = study.visits.frame["condition"].str.match("1st|2nd").to_numpy(bool)
    return replace(study, visits=with_columns(_bare(study.visits), ciprofloxacin=exposed))


def _bare(visits: Visits) -> Visits:
    return replace(visits, columns=replace(visits.columns, covariates=()))


def print_null_windows(study: Study, n_trials: int) -> None:
    """Windows of a fifth of the series, or where all subjects share them, of five samples too."""
    shares, visits = fitted_shares(study), study.visits
    times, exposed = np.unique(visits.times), visits.frame["ciprofloxacin"].cat.codes.to_numpy() > 0
    own = [
        KINDS["a course in each subject"](visits, np.random.default_rng(n)) for n in range(n_trials)
    ]
    shared = [
        np.isin(visits.times, np.roll(times, -start)[:length])
        for start in range(len(times))
        for length in (5, len(times) // 5)
    ]
    for label, windows, given in (
        ("each subject's own, given ciprofloxacin", own, visits),
        ("each subject's own, alone", own, _bare(visits)),
        ("shared, given ciprofloxacin", shared, visits),
        ("shared, clear of the courses", [it for it in shared if not exposed[it].any()], visits),
    ):
        tests = (
            study_verdicts(replace(study, visits=with_columns(given, window=it)), shares, 0)
            for it in windows
        )
        n_rejected = sum(test.of("window").p_values[0] <= 0.05 for test in tests)
        print(f"made-up windows, {label}: {n_rejected} of {len(windows)} rejected")


def print_effects(name: str, n_topics: int) -> None:
    model = fit_topics(COHORTS[name].study(), TopicSettings(n_topics=n_topics))
    table = covariate_effects(model, 0).table
    table["led by"] = table["topic"].map(model.topic_loadings.idxmax())
    shown = (table["topic"] == "all") | (table["q_value"] <= 0.05)
    columns = model.study.visits.columns
    shown &= table["covariate"].isin(columns.covariates)
    print(f"{name}, {n_topics} topics", table[shown].round(4).to_string(index=False), sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=400)
    n_trials = parser.parse_args().trials
    for name, n_topics in (("diabimmune", 5), ("diabimmune", 7), ("antibiotics", 6)):
        print_effects(name, n_topics)

    study = ciprofloxacin_study()
    by_count = {
        count: study_verdicts(study, fitted_shares(study, count), 0).of("ciprofloxacin").p_values[0]
        for count in range(2, 11)
    }
    print("ciprofloxacin, p by number of topics:", pd.Series(by_count).round(4).to_dict())
    print_null_windows(study, n_trials)


if __name__ == "__main__":
    main()
