"""How well response and recovery are measured, on perturbations planted in real series.

python -m benchmarks.recovery [--studies 30]
"""

import argparse
from dataclasses import replace
from functools import cache
from itertools import product

import biom
import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from benchmarks.planted import cohort_counts
from q2_lgtm.evidence.recovery import response_and_recovery
from q2_lgtm.results.recovery import Outcome
from q2_lgtm.study import Columns, read_study

N_VISITS, ONSET, DURATION, FADING = 16, 5, 3, 3
# The effect's strength at each visit from the onset; it stays at the last.
COURSES = {
    "recovers": np.r_[np.ones(DURATION), 1 - np.arange(1, FADING + 1) / FADING],
    "lasts": np.ones(1),
    "sham": np.zeros(1),
}


@cache
def long_series(cohort: str) -> np.ndarray:
    """(subjects, visits, taxa) proportions, of the subjects with enough samples."""
    counts, visits = cohort_counts(cohort)
    by_subject = visits.sort_values("time").groupby("subject").groups.values()
    series = np.stack([counts.loc[ids[:N_VISITS]] for ids in by_subject if len(ids) >= N_VISITS])
    return series / series.sum(axis=2, keepdims=True)


def trial(
    cohort: str, course: str, n: int, stagger: int, has_controls: bool, share: float, seed: int
) -> dict:
    """One study's estimates. The true size is the mean distance from baseline that the planted
    effect added to these samples while at full strength."""
    rng, pool = np.random.default_rng(seed), long_series(cohort)
    series = pool[rng.permutation(len(pool))[: n * (1 + has_controls)]]
    n = min(n, len(series) // (1 + has_controls))
    onsets = ONSET + rng.integers(-stagger, stagger + 1, len(series))
    since = np.arange(N_VISITS) - onsets[:, None]
    is_after = (since >= 0) & (np.arange(len(series)) < n)[:, None]
    strength = is_after * COURSES[course][since.clip(0, len(COURSES[course]) - 1)]
    # As under an antibiotic, a few of the rarer taxa take the place of a `share` of the rest.
    rarer = series.mean(axis=(0, 1)).argsort()[: series.shape[2] // 2]
    bloom = np.isin(np.arange(series.shape[2]), rng.choice(rarer, 3, replace=False)) / 3
    planted = series + share * strength[..., None] * (bloom - series)
    is_treated = is_after & (since < DURATION)
    added = [
        np.mean(
            cdist(after[during], before[:onset], "cityblock")
            - cdist(before[during], before[:onset], "cityblock")
        )
        / 2
        for before, after, during, onset in zip(
            series[:n], planted, is_treated, onsets, strict=False
        )
    ]
    subjects, times = np.indices(since.shape).reshape(2, -1)
    metadata = pd.DataFrame(
        {"subject": subjects, "time": times, "drug": np.where(is_treated, "on", "off").ravel()}
    ).rename("s{}".format)
    values = planted.reshape(len(metadata), -1).T
    table = biom.Table(values, [f"f{i}" for i in range(len(values))], metadata.index)
    study = read_study(table, metadata, Columns("time", "subject"))
    frame = study.visits.frame.assign(drug=metadata["drug"].astype("category"))
    visits = replace(study.visits, frame=frame, columns=Columns("time", "subject", ("drug",)))
    responses = response_and_recovery(replace(study, visits=visits), {}).responses
    outcome = responses[0].outcome if responses else Outcome.NO_CHANGE
    found = {each.value: outcome == each for each in Outcome}
    if outcome != Outcome.NO_CHANGE and course != "sham":
        found["size"] = responses[0].peak.value / np.mean(added)
        if course == "recovers":
            late = responses[0].return_time.value - (len(COURSES[course]) - 1)
            found["visits late"] = np.nan_to_num(late, nan=N_VISITS)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=30, help="for each row")
    parser.add_argument("--cohorts", nargs="+", default=["hmp2", "ecam_taxa"])
    parser.add_argument("--share", type=float, default=0.8, help="of the community replaced")
    arguments = parser.parse_args()
    rows = {}
    for cohort, course, (design, stagger, controls), n in product(
        arguments.cohorts,
        COURSES,
        (("shared", 0, False), ("staggered", 2, False), ("controlled", 0, True)),
        (3, 8, 30),
    ):
        found = pd.DataFrame(
            trial(cohort, course, n, stagger, controls, arguments.share, seed)
            for seed in range(arguments.studies)
        )
        shares, sizes = found.select_dtypes(bool).mean(), found.select_dtypes(float).median()
        rows[cohort, course, design, n] = pd.concat([shares, sizes])
    print(pd.DataFrame(rows).T.round(2).to_string())


if __name__ == "__main__":
    main()
