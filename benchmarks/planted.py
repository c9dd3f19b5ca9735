"""Real cohorts with effects planted in known taxa, by binomial thinning of their reads."""

from dataclasses import dataclass
from functools import cache

import biom
import numpy as np
import pandas as pd

from benchmarks.cohorts import COHORTS
from q2_lgtm.study import Columns, Study, read_study

COHORT_NAMES = ("hmp2", "diabimmune", "ecam_taxa")
FOLD_CHANGES = {
    "steady": 4,  # half of the subjects differ throughout; as many taxa rise as fall
    "window": 8,  # they differ for about a third of the study
    "course": 2.5,  # every subject is exposed for a run of a third of its visits
    "guild": 4,  # as steady, but the taxa are correlated and all fall
    "depth": 1,  # no effect, but one arm has a fifth of the reads
}
POOLED = "rest"  # the rarer taxa as one feature, which is not scored
_PLANTED_SHARE = _LEAST_PREVALENCE = 0.15


@dataclass(frozen=True)
class Planted:
    counts: pd.DataFrame  # samples x taxa
    metadata: pd.DataFrame  # `subject`, `time` and `arm`, which is `a` or `b`
    log2_fold_changes: pd.Series  # of the planted taxa in arm `b`, at the peak
    differences: pd.Series  # in every taxon's mean proportion, between exposing all and none

    def table(self) -> biom.Table:
        return biom.Table(self.counts.to_numpy().T, list(self.counts), list(self.counts.index))

    def study(self) -> Study:
        return read_study(self.table(), self.metadata, Columns("time", "subject", ("arm",)))


@cache
def cohort_counts(name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Counts of the 100 most prevalent taxa, at the depth that each sample's least value implies,
    and the samples' `subject` and `time`."""
    cohort = COHORTS[name]
    visits = cohort.frame("metadata")[[cohort.columns.individual_id, cohort.columns.state]]
    visits = visits.set_axis(["subject", "time"], axis=1).dropna()
    table = cohort.table().to_dataframe(dense=True).T.loc[visits.index]
    table = table.loc[table.sum(axis=1) > 0, table.sum() > 0]
    table = table.div(table.sum(axis=1), axis=0)
    prevalence = (table > 0).mean()
    common = prevalence[prevalence >= _LEAST_PREVALENCE].nlargest(100).index
    depths = (1 / table.where(table > 0).min(axis=1)).clip(2000, 200_000).round()
    pooled = table[common].assign(**{POOLED: table.drop(columns=common).sum(axis=1)})
    visits = visits.loc[table.index].astype({"subject": str, "time": float}).rename_axis("id")
    return pooled.mul(depths, axis=0).round().astype(int), visits


def some_series(
    name: str, rng: np.random.Generator, n_subjects: int, n_visits: int | None = None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Random subjects with four samples or more. With `n_visits`, that many of each one's first
    samples, numbered as visits."""
    counts, visits = cohort_counts(name)
    sizes = visits.groupby("subject").size()
    chosen = rng.permutation(sizes[sizes >= max(4, n_visits or 0)].index)[:n_subjects]
    visits = visits[visits["subject"].isin(chosen)].sort_values(["subject", "time"], kind="stable")
    if n_visits:
        visits = visits.assign(time=visits.groupby("subject").cumcount().astype(float))
        visits = visits[visits["time"] < n_visits]
    return counts.loc[visits.index], visits


def planted_study(
    name: str, kind: str, seed: int, n_subjects: int = 40, n_visits: int | None = None
) -> Planted:
    rng, fold = np.random.default_rng([seed, sum(map(ord, kind))]), FOLD_CHANGES[kind]
    counts, visits = some_series(name, rng, n_subjects, n_visits)
    is_exposed, strength = _exposure(visits, kind, rng)

    common = counts.columns[(counts > 0).mean() >= _LEAST_PREVALENCE].drop(POOLED, errors="ignore")
    n_planted = round(_PLANTED_SHARE * len(common))
    taxa = rng.choice(common, n_planted, replace=False) if fold > 1 else []
    if kind == "guild":
        proportions = counts[common].div(counts.sum(axis=1), axis=0)
        taxa = proportions.corr("spearman")[taxa[0]].nlargest(n_planted).index
    truth, thinned = {}, float(fold) ** -strength
    expected = {
        True: counts.astype(float),
        False: counts.astype(float),
    }  # with all exposed, or none
    for place, taxon in enumerate(taxa):
        falls = kind == "guild" or place % 2 == 0
        expected[falls][taxon] *= thinned
        counts[taxon] = rng.binomial(counts[taxon], np.where(is_exposed == falls, thinned, 1))
        truth[taxon] = np.log2(fold) * (-1 if falls else 1)
    if kind == "depth":
        counts[:] = rng.binomial(counts, np.where(is_exposed, 0.2, 1)[:, None])

    counts = counts.loc[:, (counts > 0).mean() >= 0.1]
    has_reads = counts.sum(axis=1) > 0
    exposed, unexposed = (
        each[counts.columns].div(each[counts.columns].sum(axis=1), axis=0).mean()
        for each in expected.values()
    )
    metadata = visits.assign(arm=np.where(is_exposed, "b", "a"))[has_reads]
    return Planted(counts[has_reads], metadata, pd.Series(truth, dtype=float), exposed - unexposed)


def _exposure(
    visits: pd.DataFrame, kind: str, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Whether each sample is in arm `b`, and how much of the effect it would have."""
    subjects, series = pd.factorize(visits["subject"])[0], visits.groupby("subject")
    is_exposed = (rng.permutation(subjects.max() + 1) % 2 == 0)[subjects]
    strength = np.ones(len(visits))
    if kind == "course":
        place = (series.cumcount() / series["time"].transform("size")).to_numpy()
        start = (rng.random(subjects.max() + 1) * 0.67)[subjects]
        is_exposed = (place >= start) & (place < start + 0.33)
    if kind == "window":
        progress = visits["time"].rank(pct=True).to_numpy()
        strength = np.exp(-0.5 * ((progress - rng.uniform(0.15, 0.85)) / 0.14) ** 2)
    return is_exposed, strength
