"""Small studies with plain effects on single taxa, scored by the real engine."""

import biom
import numpy as np
import pandas as pd

from q2_lgtm.evidence.curves import observed_curves
from q2_lgtm.evidence.design import Design
from q2_lgtm.evidence.effects import estimate_effects, measured_families
from q2_lgtm.evidence.features import feature_families
from q2_lgtm.evidence.levels import reference_codes
from q2_lgtm.reports.features.view import EffectsView
from q2_lgtm.results.feature_effects import FeatureEffects
from q2_lgtm.study import Columns, read_study


def trial(n_subjects=32, n_times=5):
    subjects, times = np.indices((n_subjects, n_times)).reshape(2, -1)
    columns = {
        "subject": [f"person{n}" for n in subjects],
        "cage": [f"cage{n // 4}-{n % 2}" for n in subjects],
        "week": times.astype(float),
        "arm": np.where(subjects % 2, "treated", "control"),
        "sex": np.where(subjects % 4 < 2, "female", "male"),
        "phase": np.where(times > 0, "later", "before"),
    }
    return pd.DataFrame(columns, index=[f"specimen{n}" for n in range(len(times))])


def proportions(frame, folds, n_taxa=30):
    """`folds` gives some taxa's names, and what multiplies them in each sample."""
    names = [*folds, *(f"s__Other_{n}" for n in range(n_taxa - len(folds)))]
    # Each arm and sex has the same noise, so that nothing differs between them by chance.
    twins = frame.groupby(["arm", "sex"]).cumcount()
    noise = np.random.default_rng(0).lognormal(0, 0.3, (len(frame), n_taxa))[twins]
    values = pd.DataFrame(noise, frame.index, names)
    for name, fold in folds.items():
        values[name] *= fold
    return values.div(values.sum(axis=1), axis=0)


def scored(frame, values, covariates, taxonomy=None, as_metrics=False, **columns):
    table = biom.Table(values.to_numpy().T, list(values), list(values.index))
    study = read_study(table, frame, Columns("week", "subject", tuple(covariates), **columns))
    families = list(feature_families(study, taxonomy=taxonomy))
    if as_metrics:
        families = measured_families("metric", values.loc[study.visits.sample_ids])
    design, references = Design(study.visits), reference_codes(study.visits, ())
    work = [(name, family) for name in design.names for family in families]
    found = estimate_effects(design, work, references, 0)
    # A page's wording is tested here, and not which taxa pass by chance.
    found.table.loc[found.table["feature"].str.contains("Other"), ["q_value", "change_q_value"]] = 1
    unit = "own units" if as_metrics else "relative abundance"
    effects = FeatureEffects(found.table, study.notes, found.periods, unit)
    return EffectsView(effects, observed_curves(design, families, references), taxonomy)
