"""How often the 95% bands of contrasts and latent curves cover the truth.

Every study is fitted from its counts. The truth is the population's mean share, expressed in the
fitted topics, since those are what a band describes.
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix
from scipy.special import softmax

from benchmarks.cohorts import BENCHMARK_COHORTS, DATA
from benchmarks.made_up import per_subject, wandering, with_columns
from q2_lgtm.results.topic_model import TopicModel, TopicSettings
from q2_lgtm.study import Columns, Study
from q2_lgtm.study.simulate import Simulation, SimulationSettings, expected_logits, simulate_study
from q2_lgtm.topics.effects.contrasts import contrast_levels
from q2_lgtm.topics.effects.curves import latent_curves
from q2_lgtm.topics.factorisation.shares import infer_shares
from q2_lgtm.topics.fitting import fit_topics

COLUMNS = Columns("time", "subject", ("group", "exposure", "bmi"))
LEVELS = {"group": {"control": 0.5, "treated": 0.5}, "exposure": {"no": 0.7, "yes": 0.3}}
N_PEOPLE = 20_000


def true_curves(made: Simulation, model: TopicModel) -> pd.DataFrame:
    """The `truth` by `covariate`, `level`, `topic` and `time`."""
    settings = made.settings
    cells = pd.MultiIndex.from_product(
        [np.arange(settings.n_time_points, dtype=float), *LEVELS.values()], names=["time", *LEVELS]
    ).to_frame(index=False)
    spread = np.hypot(settings.subject_sd, settings.noise_sd)
    people = spread * np.random.default_rng(0).normal(size=(settings.n_topics, N_PEOPLE))
    logits = expected_logits(settings, cells)
    means = np.array([softmax(cell[:, None] + people, axis=0).mean(axis=1) for cell in logits])
    profiles = means @ made.loadings.loc[model.study.feature_ids].to_numpy().T
    shares = pd.DataFrame(
        infer_shares(csr_matrix(profiles), model.loadings), columns=model.topic_ids
    )
    curves = []
    for covariate, other in (("group", "exposure"), ("exposure", "group")):
        weighted = shares.mul(cells[other].map(LEVELS[other]), axis=0)
        curve = weighted.groupby([cells["time"], cells[covariate].rename("level")]).sum()
        curve = curve.rename_axis(columns="topic").stack().rename("truth").reset_index()
        curves.append(curve.assign(covariate=covariate))
    return pd.concat(curves)


def coverage(settings: SimulationSettings) -> dict[str, float]:
    made = simulate_study(settings)
    model = fit_topics(made.study(COLUMNS), TopicSettings(settings.n_topics))
    truth = true_curves(made, model)
    curves = latent_curves(model, 0).table.rename(columns={"position": "time"}).merge(truth)
    contrasts = contrast_levels(model, None, (), 0).table.merge(truth, how="left")
    reference = truth.rename(columns={"level": "reference", "truth": "base"})
    contrasts = contrasts.merge(reference, how="left")
    contrasts["truth"] = (contrasts["truth"] - contrasts["base"]).fillna(0)  # bmi does nothing
    covered = {}
    for name, table in (("curve", curves), ("contrast", contrasts)):
        inside = table["truth"].between(table["lower"], table["upper"])
        if name == "contrast":  # at every time at once
            inside = inside.groupby([table["covariate"], table["topic"]]).all()
        else:
            inside.index = table["covariate"]
        covered |= inside.groupby(level=0).mean().add_prefix(f"{name}: ").to_dict()
    return covered


def null_coverage(study: Study, n_topics: int, seed: int) -> dict[str, float]:
    """Of zero, by the contrasts of made-up covariates in a real cohort."""
    random, visits = np.random.default_rng(seed), study.visits
    made_up = {
        "constant": per_subject(visits, random, np.array([0, 1])),
        "varying": wandering(visits, random) > 0.5,
        "number": wandering(visits, random),
    }
    model = fit_topics(
        replace(study, visits=with_columns(visits, **made_up)), TopicSettings(n_topics)
    )
    table = contrast_levels(model, list(made_up), (), 0).table
    inside = (table["lower"] <= 0) & (table["upper"] >= 0)
    return (
        inside.groupby([table["covariate"], table["topic"]]).all().groupby(level=0).mean().to_dict()
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=60, help="for each row")
    parser.add_argument("--subjects", type=int, nargs="+", default=[10, 30, 100])
    parser.add_argument("--first-seed", type=int, default=1000)
    options = parser.parse_args()
    base = SimulationSettings(n_features=40)
    scenarios = {
        "effects": base,
        "none, drifting": replace(base, group_effect=0, exposure_effect=0, autocorrelation=0.7),
        "very unlike subjects": replace(base, subject_sd=2, noise_sd=1),
    }
    seeds = range(options.first_seed, options.first_seed + options.studies)
    rows = {
        (name, n_subjects): pd.DataFrame(
            coverage(replace(scenario, n_subjects=n_subjects, random_seed=seed)) for seed in seeds
        ).mean()
        for name, scenario in scenarios.items()
        for n_subjects in options.subjects
    }
    print(pd.DataFrame(rows).T.round(3).to_string())
    for cohort in BENCHMARK_COHORTS if DATA.is_dir() else ():
        study = cohort.study()
        covered = pd.DataFrame(null_coverage(study, cohort.n_topics, seed) for seed in seeds)
        print(cohort.name, covered.mean().round(3).to_dict())


if __name__ == "__main__":
    main()
