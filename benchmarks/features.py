"""Power, error rates and intervals of the tests of single features, on planted effects.

python -m benchmarks.features {power,errors,small,intervals,verdicts} [--seeds 0 20]
"""

import argparse
from collections.abc import Iterable
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from benchmarks.made_up import KINDS, with_columns
from benchmarks.null_rates import fitted_shares
from benchmarks.planted import COHORT_NAMES, FOLD_CHANGES, POOLED, Planted, planted_study
from q2_lgtm.evidence.design import Design
from q2_lgtm.evidence.effects import estimate_effects
from q2_lgtm.evidence.features import feature_families
from q2_lgtm.evidence.p_values import q_values
from q2_lgtm.topics.effects.topic_tests import study_verdicts

WITH_EFFECTS = [kind for kind, fold in FOLD_CHANGES.items() if fold > 1]


def scored(planted: Planted) -> pd.DataFrame:
    """The rows of `arm` that `score_features` gives, beside the truth."""
    study = planted.study()
    work = [("arm", family) for family in feature_families(study)]
    table = estimate_effects(Design(study.visits), work, {"arm": 0}, 0).table
    table = table.set_index("feature").drop(POOLED, errors="ignore")
    return table.assign(
        q_value=q_values(table["p_value"].to_numpy()),
        is_planted=table.index.isin(planted.log2_fold_changes.index),
        true_log2=planted.log2_fold_changes.reindex(table.index, fill_value=0),
        true_difference=planted.differences,
    )


def studies(kinds: Iterable[str], seeds: range, **size: int) -> pd.DataFrame:
    keys = list(product(kinds, COHORT_NAMES, seeds))
    tables = {key: scored(planted_study(key[1], key[0], key[2], **size)) for key in keys}
    return pd.concat(tables, names=["kind", "cohort", "seed"])


def found_at_real_rate(rows: pd.DataFrame, rate: float = 0.1) -> int:
    """Planted taxa at the loosest threshold of q at which at most `rate` of the calls are false."""
    by_threshold = rows.groupby("q_value")["is_planted"].agg(["sum", "size"]).cumsum()
    passes = by_threshold["size"] - by_threshold["sum"] <= rate * by_threshold["size"]
    return int(by_threshold.loc[passes, "sum"].to_numpy().max(initial=0))


def error_rates(rows: pd.DataFrame) -> pd.DataFrame:
    called = rows["q_value"] <= 0.05
    counts = pd.DataFrame(
        {"true": called & rows["is_planted"], "false": called & ~rows["is_planted"]}
    )
    counts = counts.groupby(["kind", "cohort", "seed"], sort=False).sum()
    false_share = (counts["false"] / counts.sum(axis=1).clip(lower=1)).groupby("kind", sort=False)
    totals = counts.groupby("kind", sort=False).sum()
    return totals.assign(fdr=false_share.mean(), standard_error=false_share.sem())


def coverage(rows: pd.DataFrame) -> pd.DataFrame:
    held = {
        "log2_fold_change": rows["true_log2"].between(rows["lower"], rows["upper"]),
        "difference": rows["true_difference"].between(
            rows["difference_lower"], rows["difference_upper"]
        ),
    }
    return (
        pd.DataFrame(held).groupby([rows.index.get_level_values("kind"), rows["is_planted"]]).mean()
    )


def verdicts(seeds: range) -> pd.DataFrame:
    """How often `arm` is significant overall, and a made-up group and course beside it."""
    rows = []
    for kind, name, seed in product(FOLD_CHANGES, COHORT_NAMES, seeds):
        study, rng = (
            planted_study(name, kind, seed).study(),
            np.random.default_rng([seed, len(rows)]),
        )
        shares = fitted_shares(study)
        p_values = {"arm": study_verdicts(study, shares, 0).of("arm").p_values[0]}
        for null in ("two groups", "a course in each subject"):
            visits = with_columns(study.visits, **{null: KINDS[null](study.visits, rng)})
            tests = study_verdicts(replace(study, visits=visits), shares, 0)
            p_values[null] = tests.of(null).p_values[0]
        rows.append({"kind": kind} | {key: p <= 0.05 for key, p in p_values.items()})
    return pd.DataFrame(rows).groupby("kind", sort=False).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["power", "errors", "small", "intervals", "verdicts"])
    parser.add_argument("--seeds", type=int, nargs=2, default=[0, 20], metavar=("FROM", "BELOW"))
    options = parser.parse_args()
    seeds = range(*options.seeds)
    match options.part:
        case "power":
            rows = studies(WITH_EFFECTS, seeds)
            found = {kind: found_at_real_rate(rows.loc[kind]) for kind in WITH_EFFECTS}
            print(found, "in all:", sum(found.values()), "of", rows["is_planted"].sum())
            print(error_rates(rows).round(3))
        case "errors":
            print(error_rates(studies(FOLD_CHANGES, seeds)).round(3))
        case "small":
            for size in ({"n_subjects": 12}, {"n_visits": 3}):
                print(size, error_rates(studies(FOLD_CHANGES, seeds, **size)).round(3), sep="\n")
        case "intervals":
            print(coverage(studies(["steady"], seeds)).round(3))
        case "verdicts":
            print(verdicts(seeds).round(3))


if __name__ == "__main__":
    main()
