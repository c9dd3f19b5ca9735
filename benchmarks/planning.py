"""`estimate_power` from a pilot of 20 subjects, against real studies of the cohort's others.

python -m benchmarks.planning [--pilots 3] [--studies 30]

The real studies have no copies and no blur, and go through `estimate_effects` itself.
"""

import argparse
from itertools import product

import biom
import numpy as np
import pandas as pd

from benchmarks.planted import POOLED, some_series
from q2_lgtm.evidence.design import Design
from q2_lgtm.evidence.effects import estimate_effects
from q2_lgtm.evidence.features import feature_families
from q2_lgtm.evidence.power import estimate_power
from q2_lgtm.results.power import PowerSettings
from q2_lgtm.study import Columns, Study, read_study

N_PILOT, N_VISITS, N_CHANGED = 20, 3, 5
SIZES = {"hmp2": (24, 80), "diabimmune": (24, 100)}


def as_study(counts: pd.DataFrame, visits: pd.DataFrame, *covariates: str) -> Study:
    table = biom.Table(counts.to_numpy().T, list(counts), list(counts.index))
    return read_study(table, visits, Columns("time", "subject", covariates))


def found_share(
    counts: pd.DataFrame, visits: pd.DataFrame, design: str, n: int, fold: float, seed: int
) -> float:
    """Of the taxa that fall by `fold` in one study of `n` of these subjects."""
    rng = np.random.default_rng(seed)
    typical = counts.columns[(counts > 0).mean() >= 0.5].drop(POOLED, errors="ignore")
    taxa = list(rng.choice(typical, N_CHANGED, replace=False))
    chosen = rng.permutation(visits["subject"].unique())[:n]
    visits = visits[visits["subject"].isin(chosen)]
    is_later, in_arm = visits["time"] > 0, visits["subject"].isin(chosen[: n // 2])
    label, affected = {
        "two-arms": (in_arm, in_arm & is_later),
        "two-groups": (in_arm, in_arm),
        "before-after": (is_later, is_later),
    }[design]
    counts = counts.loc[visits.index].copy()
    counts[taxa] = rng.binomial(counts[taxa], np.where(affected, fold, 1)[:, None])
    study = as_study(counts, visits.assign(arm=np.where(label, "b", "a")), "arm")
    work = [("arm", family) for family in feature_families(study)]
    table = estimate_effects(Design(study.visits), work, {"arm": 0}, seed).table
    q_values = table.set_index("feature")["change_q_value" if design == "two-arms" else "q_value"]
    return (q_values.reindex(taxa) <= 0.05).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pilots", type=int, default=3, help="for each cohort")
    parser.add_argument("--studies", type=int, default=30, help="behind each power")
    arguments, rows = parser.parse_args(), []
    for cohort, pilot in product(SIZES, range(arguments.pilots)):
        counts, visits = some_series(cohort, np.random.default_rng(pilot), 10**6, N_VISITS)
        subjects = np.random.default_rng(pilot).permutation(visits["subject"].unique())
        in_pilot = visits["subject"].isin(subjects[:N_PILOT])
        study = as_study(counts[in_pilot], visits[in_pilot])
        for design in ("two-arms", "two-groups", "before-after"):
            settings = PowerSettings(
                design, SIZES[cohort], (N_VISITS,), (0.25,), n_simulations=arguments.studies
            )
            for row in estimate_power(study, settings).overall.itertuples():
                others = counts[~in_pilot], visits[~in_pilot], design, int(row.n_subjects)
                shares = [found_share(*others, 0.25, seed) for seed in range(arguments.studies)]
                rows.append((cohort, design, row.n_subjects, pilot, row.power, np.mean(shares)))
    table = pd.DataFrame(rows, columns=["cohort", "design", "n", "pilot", "planned", "measured"])
    errors = (table["planned"] - table["measured"]).abs()
    print(table.sort_values(["cohort", "design", "n"]).round(2).to_string(index=False))
    print(f"Mean error {errors.mean():.2f}, largest {errors.max():.2f}; ", end="")
    print(f"within 15 points in {(errors <= 0.15).sum()} of {len(errors)}")


if __name__ == "__main__":
    main()
