"""Held-out accuracy and interval coverage of default fits on the benchmark cohorts.

Each model is fitted on its split's `train` samples alone. Choose settings with
`--held-out validation`, and keep `test` for reporting.
"""

import argparse

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from benchmarks.cohorts import BENCHMARK_COHORTS, Cohort
from q2_lgtm.results.topic_model import TopicSettings
from q2_lgtm.study import Study, Visits
from q2_lgtm.topics.evaluation.fold_scores import as_new_visits
from q2_lgtm.topics.factorisation.shares import infer_shares
from q2_lgtm.topics.fitting import fit_topics
from q2_lgtm.topics.prediction.calibration import covered
from q2_lgtm.topics.prediction.predictions import predict
from q2_lgtm.topics.prediction.tables import most_abundant

LEVEL = 0.9
TASKS = ("impute", "forecast")


def interval_score(observed: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> float:
    """The width, plus 2 / (1 − level) times the distance of a value outside."""
    outside = np.maximum(lower - observed, 0) + np.maximum(observed - upper, 0)
    return float(np.mean(upper - lower + 2 / (1 - LEVEL) * outside))


def split_study(cohort: Cohort, task: str, held_out: str) -> tuple[Study, Visits, csr_matrix]:
    """The training study, and the held-out samples' visits and profiles."""
    study = cohort.study()
    parts = cohort.frame("split")[task][study.visits.sample_ids].to_numpy()
    training, hidden = study.subset(parts == "train"), study.subset(parts == held_out)
    return training, as_new_visits(hidden.visits, training.visits), hidden.profiles


def mean_nll(observed: np.ndarray, predicted: np.ndarray) -> float:
    return float(-(observed * np.log(predicted + 1e-10)).sum(axis=1).mean())


def measure(cohort: Cohort, task: str, held_out: str, seed: int = 0) -> dict[str, float]:
    training, visits, profiles = split_study(cohort, task, held_out)
    model = fit_topics(training, TopicSettings(n_topics=cohort.n_topics, random_seed=seed))
    personal, covariates = predict(model, visits), predict(model, visits, personalize=False)
    observed = profiles.toarray()
    mean = mean_nll(observed, np.asarray(training.profiles.mean(axis=0)))
    shares, top = infer_shares(profiles, model.loadings), most_abundant(training, 50)
    bounds = personal.of_features(top).abundance_bounds(LEVEL)
    tails = [(1 - LEVEL) / 2, (1 + LEVEL) / 2]
    quantiles = np.quantile(training.profiles[:, top].toarray(), tails, axis=0)
    return {
        "mean": mean,
        "covariates": mean_nll(observed, covariates.abundances),
        "personalised": mean_nll(observed, personal.abundances),
        "gain": mean - mean_nll(observed, personal.abundances),
        "topic_coverage": covered(shares, personal.share_bounds(LEVEL)).mean(),
        "covariates_topic_coverage": covered(shares, covariates.share_bounds(LEVEL)).mean(),
        "feature_coverage": covered(observed[:, top], bounds).mean(),
        "interval_score": interval_score(observed[:, top], *bounds),
        "quantiles_score": interval_score(observed[:, top], *quantiles),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--held-out", choices=["validation", "test"], default="test")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rows = {
        (cohort.name, task): measure(cohort, task, arguments.held_out, arguments.seed)
        for cohort in BENCHMARK_COHORTS
        for task in TASKS
    }
    table = pd.DataFrame(rows).T
    print(table.round(3).to_string())
    print(f"Mean gain over the mean profile: {table['gain'].mean():.3f}")


if __name__ == "__main__":
    main()
