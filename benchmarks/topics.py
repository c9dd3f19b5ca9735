"""The quality of topics and effects on a public cohort, beside the LGTM authors' code."""

import argparse
from dataclasses import replace
from pathlib import Path

import biom
import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold

from benchmarks.cohorts import COHORTS, Cohort
from q2_lgtm.results.topic_model import TopicModel, TopicSettings
from q2_lgtm.study import Study, Visits, read_new_visits, read_study
from q2_lgtm.topics.effects.sobol import sobol_indices
from q2_lgtm.topics.factorisation.shares import infer_shares
from q2_lgtm.topics.fitting import fit_topics
from q2_lgtm.topics.prediction.predictions import predict
from q2_lgtm.validation.metrics import greatest_topic_distance, least_js_divergence, mixture_nll

N_SEEDS = 5
PLANTED_FRACTION = 0.22


def reconstruction_nll(study: Study, settings: TopicSettings) -> float:
    """Five folds of samples, with the held-out shares optimised (appendix F.3)."""
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    losses = []
    for train, test in folds.split(study.visits.subjects, study.visits.subjects):
        loadings = fit_topics(study.subset(train), settings).loadings
        held_out = study.profiles[test]
        losses.append(mixture_nll(held_out, infer_shares(held_out, loadings), loadings).mean())
    return np.mean(losses)


def imputation_nll(study: Study, metadata: pd.DataFrame, split: pd.Series, settings) -> float:
    """From covariates alone."""
    sample_ids = study.visits.sample_ids
    model = fit_topics(study.subset(split[sample_ids].to_numpy() == "train"), settings)
    visits = read_new_visits(metadata, model.study.visits, split.index[split == "test"])
    profiles = study.profiles[sample_ids.get_indexer(visits.sample_ids)]
    return mixture_nll(profiles, predicted_shares(model, visits), model.loadings).mean()


def predicted_shares(model: TopicModel, visits: Visits) -> np.ndarray:
    return predict(model, visits, personalize=False, columns=np.arange(1)).shares


def planted_effect(cohort: Cohort, settings: TopicSettings, seed: int) -> dict[str, float]:
    """A random half of the subjects get more of one of the ten most abundant taxa."""
    random = np.random.default_rng(seed)
    study, metadata = cohort.study(), cohort.frame("metadata")
    visits, values = study.visits, study.profiles.toarray()
    is_case = (random.permutation(len(visits.subject_ids)) % 2 == 1)[visits.subjects]
    taxon = random.choice(np.argsort(-values.mean(axis=0))[:10])
    values[is_case] *= 1 - PLANTED_FRACTION
    values[is_case, taxon] += PLANTED_FRACTION
    planted = PLANTED_FRACTION * (1 - study.profiles[:, taxon].mean())
    metadata["planted"] = pd.Series(np.where(is_case, "yes", "no"), visits.sample_ids)
    columns = replace(cohort.columns, covariates=(*cohort.columns.covariates, "planted"))
    table = biom.Table(values.T, study.feature_ids, visits.sample_ids)
    model = fit_topics(read_study(table, metadata, columns), settings)
    without, with_it = (
        predicted_shares(model, read_new_visits(metadata.assign(planted=level), model.study.visits))
        for level in ("no", "yes")
    )
    recovered = (with_it - without).mean(axis=0) @ model.loadings[:, taxon]
    # A taxon that has to share its topic with others can't be reconstructed in full.
    rebuilt = model.shares @ model.loadings[:, taxon]
    unaware = fit_topics(read_study(table, metadata, cohort.columns), settings)

    def index(of: TopicModel, covariate: str) -> float:
        topic = of.topic_ids[of.loadings[:, taxon].argmax()]
        return sobol_indices(of, 0).set_index(["covariate", "topic"])["sobol"][covariate, topic]

    return {
        "recovered, of planted": recovered / planted,
        "within 80 to 120%": float(0.8 <= recovered / planted <= 1.2),
        "recovered, of what the topics hold": recovered
        / (rebuilt[is_case].mean() - rebuilt[~is_case].mean()),
        "Sobol' index of the group": index(model, "planted"),
        "of the subjects": index(model, columns.individual_id),
        "of the subjects, without the group": index(unaware, columns.individual_id),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohort", default="hmp2", choices=COHORTS)
    parser.add_argument("--authors", type=Path, help="a checkout of the authors' code")
    parser.add_argument("--topics", type=int, help="by default, the cohort's usual number")
    parser.add_argument("--plantings", type=int, default=20)
    options = parser.parse_args()
    cohort = COHORTS[options.cohort]
    cohort = replace(cohort, n_topics=options.topics or cohort.n_topics)
    study, metadata, split = cohort.study(), cohort.frame("metadata"), cohort.frame("split")
    for mixing in ("additive", "average"):
        settings = TopicSettings(cohort.n_topics, mixing)
        seeded = [replace(settings, random_seed=seed) for seed in range(N_SEEDS)]
        models = [fit_topics(study, each) for each in seeded]
        loadings = [model.loadings for model in models]
        imputation = [imputation_nll(study, metadata, split["impute"], each) for each in seeded]
        print(f"{mixing}: led by {', '.join(models[0].topic_loadings.idxmax())}")
        print(f"  least JSD of any seed    {min(map(least_js_divergence, loadings)):.3f}")
        print(f"  greatest topic distance  {greatest_topic_distance(loadings):.3f}")
        print(f"  reconstruction NLL       {reconstruction_nll(study, settings):.3f}")
        print(f"  imputation NLL           {np.mean(imputation):.3f}")
        plantings = [planted_effect(cohort, settings, seed) for seed in range(options.plantings)]
        print(pd.DataFrame(plantings).agg(["mean", "median", "min", "max"]).T.round(3).to_string())
    if options.authors:
        from benchmarks.authors import run_authors

        parts = split["impute"][study.visits.sample_ids].to_numpy()
        theirs = run_authors(options.authors, study, cohort.n_topics, parts)
        print(f"authors' code: imputation NLL {theirs['test_cce']:.3f}")


if __name__ == "__main__":
    main()
