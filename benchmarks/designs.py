"""False positives, power and sizes in trials, cages, crossovers and shared schedules.

python -m benchmarks.designs {nulls,change,perturbation,cohorts} [--trials 300]

Every study is cut from real series. Tests are those of the overall verdict, on five topics of the
whole cohort and on the single taxa.
"""

import argparse
from collections.abc import Callable
from functools import cache, partial

import biom
import numpy as np
import pandas as pd
from scipy import stats

from benchmarks.cohorts import COHORTS
from benchmarks.null_rates import fitted_shares
from benchmarks.planted import COHORT_NAMES, POOLED, cohort_counts, some_series
from q2_lgtm.evidence.design import Design
from q2_lgtm.evidence.effects import estimate_effects
from q2_lgtm.evidence.features import feature_families
from q2_lgtm.evidence.levels import reference_codes
from q2_lgtm.results.feature_effects import FeatureEffects
from q2_lgtm.results.topic_model import TopicSettings
from q2_lgtm.study import Columns, Study, read_study
from q2_lgtm.topics.effects.topic_tests import study_verdicts
from q2_lgtm.topics.factorisation.shares import infer_shares
from q2_lgtm.topics.factorisation.training import train_topics

Rng = np.random.Generator


def as_study(counts: pd.DataFrame, metadata: pd.DataFrame, *names: str, **design: object) -> Study:
    counts = counts.loc[counts.sum(axis=1) > 0, counts.sum() > 0]
    table = biom.Table(counts.to_numpy().T, list(counts), list(counts.index))
    metadata = metadata.astype(dict.fromkeys(names, str))
    return read_study(table, metadata, Columns("time", "subject", names, names, **design))


@cache
def _topics(name: str) -> pd.DataFrame:
    study = as_study(*cohort_counts(name))
    loadings = train_topics(study, TopicSettings(n_topics=5)).loadings
    return pd.DataFrame(loadings, columns=study.feature_ids)


def _p_value(cohort: str, study: Study, name: str, of_change: bool = False) -> float:
    shares = infer_shares(study.profiles, _topics(cohort)[study.feature_ids].to_numpy())
    verdicts = study_verdicts(study, shares, 0)
    return verdicts.of(name, verdicts.design.change if of_change else None).p_values[0]


def _halves(visits: pd.DataFrame, rng: Rng) -> np.ndarray:
    subjects = pd.factorize(visits["subject"])[0]
    return (rng.permutation(subjects.max() + 1) % 2 == 0)[subjects]


def _raised(counts: pd.DataFrame, rows: np.ndarray, rng: Rng, fold: float) -> tuple:
    """The counts with a tenth of the common taxa thinned outside `rows`, and those taxa."""
    common = counts.columns[(counts > 0).mean() >= 0.5].drop(POOLED, errors="ignore")
    taxa, counts = rng.choice(common, max(len(common) // 10, 2), replace=False), counts.copy()
    kept = np.where(rows, 1, 1 / fold) if rows.dtype == bool else float(fold) ** (rows - 1)
    counts[taxa] = rng.binomial(counts[taxa], kept[:, None])
    return counts, taxa


def cages(n_cages: int, _: str, rng: Rng) -> float:
    """A cage is one donor's series, cut into four mice."""
    counts, visits = some_series("hmp2", rng, n_cages, 12)
    cage, place = visits["subject"], visits["time"].astype(int)
    mice = pd.DataFrame(
        {"subject": cage + "_" + (place // 3).astype(str), "time": place % 3 * 1.0, "cage": cage}
    )
    study = as_study(counts, mice.assign(arm=_halves(visits, rng)), "arm", cluster="cage")
    return _p_value("hmp2", study, "arm")


def imbalance(cohort: str, rng: Rng) -> float:
    counts, visits = some_series(cohort, rng, 24, 3)
    arm = _halves(visits, rng)
    study = as_study(_raised(counts, arm, rng, 8)[0], visits.assign(arm=arm), "arm")
    return _p_value(cohort, study, "arm", of_change=True)


def crossover(cohort: str, rng: Rng) -> float:
    counts, visits = some_series(cohort, rng, 16, 4)
    period, sequence = visits["time"].to_numpy() >= 2, _halves(visits, rng)
    columns = {"treatment": period == sequence, "period": period, "sequence": sequence}
    study = as_study(_raised(counts, period, rng, 8)[0], visits.assign(**columns), *columns)
    return _p_value(cohort, study, "treatment")


def interaction(changes: bool, cohort: str, rng: Rng) -> float:
    """Both covariates multiply the same taxa, which is no interaction on the log scale."""
    counts, visits = some_series(cohort, rng, 40, 4)
    a = rng.random(len(visits)) < 0.5 if changes else _halves(visits, rng)
    b = _halves(visits, rng)
    counts, _ = _raised(counts, (a * 1.0 + b) / 2, rng, 9)
    study = as_study(counts, visits.assign(a=a, b=b), "a", "b", interactions=("a::b",))
    return _p_value(cohort, study, "a::b")


def sham_window(cohort: str, rng: Rng) -> float:
    cohort = "ecam_taxa" if cohort == "hmp2" else cohort  # the infants
    counts, visits = some_series(cohort, rng, 30)
    times = np.unique(visits["time"])
    length = rng.integers(2, len(times) // 4)
    start = rng.integers(1, len(times) - length)
    window = visits["time"].isin(times[start : start + length])
    return _p_value(cohort, as_study(counts, visits.assign(window=window), "window"), "window")


NULLS: dict[str, Callable[[str, Rng], float]] = {
    **{f"{n} cages": partial(cages, n) for n in (6, 8, 12, 20)},
    "change under baseline imbalance": imbalance,
    "crossover with a period effect": crossover,
    "interaction of fixed covariates": partial(interaction, False),
    "interaction with a changing one": partial(interaction, True),
    "sham window on a shared schedule": sham_window,
}


def nulls(n_trials: int) -> None:
    for label, trial in NULLS.items():
        p_values = pd.Series(
            trial(COHORT_NAMES[seed % 3], np.random.default_rng(seed)) for seed in range(n_trials)
        )
        rejected = (p_values.dropna() <= 0.05).mean()
        print(f"{label}: {rejected:.1%} rejected, {p_values.isna().sum()} with no test", flush=True)


def _effects(study: Study, name: str, reference_levels: tuple[str, ...] = ()) -> FeatureEffects:
    work = [(name, family) for family in feature_families(study)]
    references = reference_codes(study.visits, reference_levels)
    return estimate_effects(Design(study.visits), work, references, 0)


def change(n_trials: int) -> None:
    """Trials of 24 subjects and 3 visits, in which one arm's taxa rise after baseline."""
    rows = []
    for seed in range(n_trials):
        rng, fold = np.random.default_rng(seed), (4, 16)[seed // 3 % 2]
        counts, visits = some_series(COHORT_NAMES[seed % 3], rng, 24, 3)
        arm, is_later = _halves(visits, rng), visits["time"].to_numpy() > 0
        counts, taxa = _raised(counts, arm & is_later, rng, fold)
        ours = _effects(as_study(counts, visits.assign(arm=arm), "arm"), "arm").table
        ours = ours.set_index("feature")["change_q_value"]
        logs = np.log((counts[ours.index] + 0.5).div(counts.sum(axis=1), axis=0))
        for_each = {"log proportions": logs, "log ratios": logs.sub(logs.mean(axis=1), axis=0)}
        q_values = {"score_features": ours}
        for label, values in for_each.items():
            changes = (
                values.mul(np.where(is_later, 0.5, -1), axis=0)
                .groupby([arm, visits["subject"]])
                .sum()
            )
            p_values = np.nan_to_num(
                stats.ttest_ind(changes.loc[True], changes.loc[False]).pvalue, nan=1
            )
            q_values[f"t-test, {label}"] = pd.Series(
                stats.false_discovery_control(p_values), ours.index
            )
        for method, q in q_values.items():
            called = q.index[q <= 0.05]
            n_true = called.isin(taxa).sum()
            counted = {"planted": len(taxa), "true": n_true, "false": len(called) - n_true}
            counted["fdr"] = counted["false"] / max(len(called), 1) / (n_trials / 2)
            rows.append({"fold": fold, "method": method} | counted)
    print(pd.DataFrame(rows).groupby(["fold", "method"]).sum())


def perturbation(n_trials: int) -> None:
    """The share of a planted eightfold rise that `log2_fold_change` returns."""
    rows = []
    for n_subjects in (3, 5, 10, 30):
        for schedule in ("shared", "staggered"):
            for seed in range(n_trials):
                rng = np.random.default_rng(seed)
                counts, visits = some_series(("hmp2", "ecam_taxa")[seed % 2], rng, n_subjects, 20)
                subjects = pd.factorize(visits["subject"])[0]
                starts = rng.integers(4, 12, n_subjects)[subjects * (schedule == "staggered")]
                drug = (visits["time"] - starts).between(0, 4).to_numpy()
                counts, taxa = _raised(counts, drug, rng, 8)
                table = _effects(as_study(counts, visits.assign(drug=drug), "drug"), "drug").table
                found = table.loc[table["feature"].isin(taxa), "log2_fold_change"]
                rows += [(schedule, n_subjects, size / 3) for size in found]
    sizes = pd.DataFrame(rows, columns=["schedule", "subjects", "share"])
    print(sizes.groupby(["schedule", "subjects"])["share"].agg(["mean", "median"]).round(2))


def cohorts(_: int) -> None:
    """Large changes in two perturbation studies beside the plain ones, and a transplant cohort."""
    for name, column, reference in (
        ("antibiotics", "condition", "Pre Cp"),
        ("farmm", "phase", "before"),
    ):
        table = _effects(COHORTS[name].study(), column, (f"{column}::{reference}",)).table
        large = table[table["difference"].abs() >= 0.05]
        ratios = large["difference"] / (large["mean"] - large["reference_mean"])
        print(
            f"{name}: {len(large)} changes, {ratios.min():.0%} to {ratios.max():.0%} of the plain"
        )
    study = COHORTS["allohct"].study()
    verdicts = study_verdicts(study, fitted_shares(study), 0)
    for name in study.visits.columns.covariates:
        effect, moved = (verdicts.of(name, it).p_values[0] for it in (None, verdicts.design.change))
        print(f"allohct, {name}: p = {effect:.2g}, and {moved:.2g} as a change")


def main() -> None:
    parts = {part.__name__: part for part in (nulls, change, perturbation, cohorts)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--trials", type=int, default=300)
    options = parser.parse_args()
    parts[options.part](options.trials)


if __name__ == "__main__":
    main()
