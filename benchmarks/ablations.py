"""What each stage of the default topic model contributes, and how far covariates move its shares.

Predictions are scored on each cohort's `validation` samples, so that `test` informs no choice.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from benchmarks.cohorts import BENCHMARK_COHORTS, Cohort
from benchmarks.prediction import TASKS, mean_nll, split_study
from q2_lgtm.results.topic_model import TopicModel, TopicSettings
from q2_lgtm.topics.fitting import fit_topics
from q2_lgtm.topics.prediction.predictions import predict
from q2_lgtm.validation.metrics import js_distances, least_js_divergence, topic_distance

# Changes to the default settings.
ABLATIONS = {
    "default": {},
    "one topic": {"n_topics": 1},
    "one hidden unit": {"hidden_size": 1},  # no setting removes the layer
    "no joint training": {"n_steps": 1, "learning_rate": 1e-9},  # the topics stay NMF's
    "average mixing": {"mixing": "average"},
}


def held_out_nll(cohort: Cohort, task: str) -> dict[tuple[str, str], float]:
    default = TopicSettings(cohort.n_topics)
    runs = {name: (cohort, replace(default, **changes)) for name, changes in ABLATIONS.items()}
    runs["no covariates"] = (_without_covariates(cohort), default)
    scores = {}
    for name, (data, settings) in runs.items():
        training, visits, observed = split_study(data, task, "validation")
        model = fit_topics(training, settings)
        for layer, personalize in (("with the personal layer", True), ("without it", False)):
            predicted = predict(model, visits, personalize=personalize).abundances
            scores[layer, name] = mean_nll(observed.toarray(), predicted)
    return scores


def share_changes(cohort: Cohort, mixing: str) -> dict[str, float]:
    """How far shares move when the covariates are left out and, for scale, with another seed."""
    study, settings = cohort.study(), TopicSettings(cohort.n_topics, mixing)
    model = fit_topics(study, settings)
    others = {
        "no covariates": fit_topics(_without_covariates(cohort).study(), settings),
        "another seed": fit_topics(study, replace(settings, random_seed=1)),
    }
    return {
        f"{name}, {summary.__name__}": summary(_share_distances(model, other))
        for name, other in others.items()
        for summary in (np.mean, np.max)
    }


def training_changes(cohort: Cohort) -> dict[str, float]:
    """How far joint training takes the topics from NMF's."""
    study, settings = cohort.study(), TopicSettings(cohort.n_topics)
    before = fit_topics(study, replace(settings, **ABLATIONS["no joint training"])).loadings
    after = fit_topics(study, settings).loadings
    return {
        "topic distance": topic_distance(before, after),
        "least JSD before": least_js_divergence(before),
        "least JSD after": least_js_divergence(after),
    }


def _without_covariates(cohort: Cohort) -> Cohort:
    return replace(cohort, columns=replace(cohort.columns, covariates=()))


def _share_distances(first: TopicModel, second: TopicModel) -> np.ndarray:
    _, matches = linear_sum_assignment(js_distances(first.loadings, second.loadings))
    return np.abs(first.shares - second.shares[:, matches])


def main() -> None:
    cohorts = BENCHMARK_COHORTS
    nll = pd.DataFrame({(x.name, task): held_out_nll(x, task) for x in cohorts for task in TASKS})
    default = nll.loc["with the personal layer", "default"]
    print("The default's held-out NLL", default.round(3).to_string(), sep="\n")
    print("NLL above the default's", (nll - default).sort_index().round(3).to_string(), sep="\n")
    training = pd.DataFrame({x.name: training_changes(x) for x in cohorts})
    print("Joint training", training.round(2).to_string(), sep="\n")
    mixings = ("additive", "average")
    changes = {(mixing, x.name): share_changes(x, mixing) for mixing in mixings for x in cohorts}
    print("Absolute change in a share", pd.DataFrame(changes).T.round(3).to_string(), sep="\n")


if __name__ == "__main__":
    main()
