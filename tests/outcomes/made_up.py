"""Small studies with an outcome, and the whole analysis without the framework."""

from dataclasses import replace

import biom
import numpy as np

from q2_lgtm.outcomes.cross_validation import run_trials
from q2_lgtm.outcomes.evaluation import evaluate
from q2_lgtm.outcomes.histories import read_histories
from q2_lgtm.results.outcomes.model import OutcomeSettings
from q2_lgtm.study import Columns
from q2_lgtm.study.simulate import SimulationSettings, simulate_study

QUICK = OutcomeSettings("group", n_topics=3, n_folds=3, n_repeats=1, n_permutations=39)


def study(n_subjects=30, seed=0, fold_change=10):
    """Counts and metadata. From time 3, the treated have more of taxon_03 and less of taxon_08."""
    sizes = SimulationSettings(n_subjects, 6, 16, group_effect=0, subject_sd=0.3, random_seed=seed)
    made = simulate_study(sizes)
    counts, metadata = made.table.to_dataframe(dense=True).T, made.metadata
    is_late, is_treated = metadata["time"] >= 3, metadata["group"] == "treated"
    counts.loc[is_late & is_treated, "taxon_03"] *= fold_change
    counts.loc[is_late & ~is_treated, "taxon_08"] *= fold_change
    numbers = metadata["subject"].str[1:].astype(int)
    dose = 10 * is_treated + np.random.default_rng(seed).normal(size=n_subjects + 1)[numbers]
    # A flare follows a sample with much taxon_05.
    is_high = np.random.default_rng(seed).random(len(metadata)) < 0.4
    counts.loc[is_high, "taxon_05"] = (counts.loc[is_high, "taxon_05"] + 20) * 30
    flare = metadata.assign(high=np.where(is_high, "yes", "no")).groupby("subject")["high"].shift()
    return counts, metadata.assign(fold=numbers % 3, dose=dose, flare=flare.fillna(np.nan))


def as_table(counts):
    return biom.Table(counts.to_numpy().T, list(counts), list(counts.index))


def histories(counts, metadata, covariates=(), cluster=None, layers=None, **changes):
    tables = {name: as_table(t) for name, t in ({"taxa": counts} | (layers or {})).items()}
    columns = Columns("time", "subject", covariates, cluster=cluster)
    return read_histories(tables, metadata, columns, replace(QUICK, **changes))


def analysed(counts, metadata, covariates=(), cluster=None, layers=None, **changes):
    """The model, predictions, scores and findings."""
    settings = replace(QUICK, **changes)
    read = histories(counts, metadata, covariates, cluster, layers, **changes)
    return evaluate(read, [run_trials(read, metadata, settings)], settings)
