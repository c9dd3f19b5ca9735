"""How much of a perturbation the contrasts return: planted ones, and those of two cohorts.

python -m benchmarks.perturbations [--studies 4]
"""

import argparse
from itertools import product

import biom
import numpy as np
import pandas as pd
from scipy.special import softmax

from benchmarks.cohorts import COHORTS, DATA
from q2_lgtm.results.topic_model import TopicModel, TopicSettings
from q2_lgtm.study import Columns, read_study
from q2_lgtm.topics.effects.contrasts import contrast_levels
from q2_lgtm.topics.fitting import fit_topics

N_VISITS, DURATION, RECOVERY = 48, 8, 6
# How far a subject's first day of treatment may lie from the others'.
SCHEDULES = {"shared": 0, "nearly shared": 2, "overlapping": 5, "staggered": 12}
PERTURBED = {"antibiotics": "condition", "farmm": "phase"}
LEAST_CHANGE = 0.1


def perturbed(
    n_subjects: int, stagger: int, given_as: str, seed: int, size: float = 2.5
) -> tuple[TopicModel, str, float]:
    """A model of a study in which a `drug` raises the log odds of one topic, which then recovers.
    Also that topic, and the true rise in its share during treatment."""
    random = np.random.default_rng(seed)
    subjects, times = np.divmod(np.arange(n_subjects * N_VISITS), N_VISITS)
    onsets = 18 + np.linspace(-stagger, stagger, n_subjects).round()[subjects]
    is_treated = (onsets <= times) & (times < onsets + DURATION)
    effect = np.interp(times - onsets, [-1, 0, DURATION - 1, DURATION + RECOVERY], [0, 1, 1, 0])
    logits = random.normal(0, 0.7, (n_subjects, 4))[subjects] + random.normal(
        0, 0.5, (len(times), 4)
    )
    logits[:, -1] += times / N_VISITS
    shares = softmax(logits + np.outer(size * effect, [1, 0, 0, 0]), axis=1)
    truth = (shares - softmax(logits, axis=1))[is_treated, 0].mean()
    loadings = np.kron(np.eye(4), random.dirichlet(np.ones(8)))
    drug = {"level": np.where(is_treated, "on", "off"), "dose": 50.0 * is_treated, "event": onsets}
    metadata = pd.DataFrame({"subject": subjects, "time": times, "drug": drug[given_as]})
    metadata = metadata.rename("s{}".format)
    table = biom.Table((shares @ loadings).T, [f"f{i:02d}" for i in range(32)], metadata.index)
    role = "events" if given_as == "event" else "covariates"
    study = read_study(table, metadata, Columns("time", "subject", **{role: ("drug",)}))
    model = fit_topics(study, TopicSettings(4))
    return model, model.topic_loadings.sort_index().iloc[:8].sum().idxmax(), truth


def returned(n_subjects: int, stagger: int, given_as: str, seed: int) -> float:
    """The mean contrast during treatment, over the true rise."""
    model, topic, truth = perturbed(n_subjects, stagger, given_as, seed)
    table = contrast_levels(model, None, (), 0).table
    rows = table[(table["topic"] == topic) & ((given_as != "event") | (table["time"] < DURATION))]
    return rows["difference"].mean() / truth


def against_raw_change(model: TopicModel, covariate: str) -> pd.DataFrame:
    """Each level's and topic's mean contrast at its samples' times, and the mean of the subjects'
    own changes in share, where either is large."""
    visits, table = model.study.visits, contrast_levels(model, [covariate], (), 0).table
    samples = pd.DataFrame({"level": visits.frame[covariate].astype(str), "time": visits.times})
    contrast = samples.merge(table).groupby(["level", "topic"])["difference"].mean()
    means = model.topic_proportions.groupby([samples["level"], visits.subjects]).mean()
    changes = means.sub(means.loc[table["reference"].iloc[0]], level=1).groupby(level=0).mean()
    raw = changes.rename_axis(columns="topic").stack()
    both = pd.DataFrame({"contrast": contrast, "raw": raw}).dropna()
    return both[both.abs().max(axis=1) >= LEAST_CHANGE].eval("ratio = contrast / raw")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=4, help="for each row")
    seeds = range(parser.parse_args().studies)
    for given_as, schedule, n in product(("level", "dose", "event"), SCHEDULES, (3, 8, 30)):
        ratios = [returned(n, SCHEDULES[schedule], given_as, seed) for seed in seeds]
        print(
            given_as,
            schedule,
            n,
            "mean, least, most:",
            np.round([np.mean(ratios), min(ratios), max(ratios)], 2),
        )
    for name, covariate in PERTURBED.items() if DATA.is_dir() else ():
        for n_topics in 4, 6, 8:
            model = fit_topics(COHORTS[name].study(), TopicSettings(n_topics))
            ratios = against_raw_change(model, covariate)["ratio"]
            print(name, n_topics, "topics:", ratios.round(2).sort_values().tolist())


if __name__ == "__main__":
    main()
