"""How often a group effect on one topic is found, beside a mixed model of each taxon.

python -m benchmarks.power [--studies 100] [--plot docs/power.svg]
"""

import argparse
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from itertools import product

import altair as alt
import numpy as np
import pandas as pd

from benchmarks.cohorts import COHORTS
from benchmarks.made_up import KINDS, rescaled, some_subjects, with_columns, with_taxon_noise
from benchmarks.mixed_model import taxon_q_values
from q2_lgtm.reports.charts import THEME
from q2_lgtm.results.topic_model import TopicModel, TopicSettings
from q2_lgtm.study import Columns, Study
from q2_lgtm.study.simulate import SimulationSettings, simulate_study
from q2_lgtm.topics.effects.topic_tests import study_verdicts
from q2_lgtm.topics.factorisation.shares import infer_shares
from q2_lgtm.topics.factorisation.training import train_topics
from q2_lgtm.topics.fitting import fit_topics

SUBJECTS, EFFECTS, N_TOPICS = (10, 30, 100), (0.0, 0.5, 1.0, 2.0), 6


def simulated(n_subjects: int, effect: float, seed: int, taxon_sd: float) -> Study:
    settings = SimulationSettings(
        n_subjects=n_subjects, n_topics=N_TOPICS, group_effect=effect, random_seed=seed
    )
    study = simulate_study(settings).study(Columns("time", "subject", ("group",)))
    return with_taxon_noise(study, taxon_sd, np.random.default_rng([1, seed]))


@cache
def _cohort_model(name: str) -> TopicModel:
    return fit_topics(COHORTS[name].study(covariates=()), TopicSettings(n_topics=N_TOPICS))


def planted(n_subjects: int, effect: float, seed: int) -> Study:
    """In half of some real subjects, the reads that belong to one topic are multiplied."""
    rng, model = np.random.default_rng(seed), _cohort_model(("hmp2", "diabimmune")[seed % 2])
    rows, topic = some_subjects(model.study, n_subjects, rng), rng.integers(N_TOPICS)
    study, shares = model.study.subset(rows), model.shares[rows]
    group, cells = KINDS["two groups"](study.visits, rng), study.profiles.tocoo()
    parts = shares[cells.row] * model.loadings.T[cells.col]
    belongs = parts[:, topic] / parts.sum(axis=1)
    study = rescaled(study, 1 + belongs * np.expm1(effect * group[cells.row]))
    return replace(study, visits=with_columns(study.visits, group=group))


SOURCES: dict[str, Callable[[int, float, int], Study]] = {
    "simulated, noisy taxa": lambda *design: simulated(*design, taxon_sd=1.0),
    "simulated, exact taxa": lambda *design: simulated(*design, taxon_sd=0.0),
    "planted in cohorts": planted,
}


def findings(study: Study, seed: int) -> dict[str, bool]:
    loadings = train_topics(study, TopicSettings(n_topics=N_TOPICS)).loadings
    tests = study_verdicts(study, infer_shares(study.profiles, loadings), seed)
    return {
        "q2-lgtm": tests.of("group").p_values[0] <= 0.05,
        "mixed model": taxon_q_values(study, "group").min() <= 0.05,
    }


def plot(power: pd.DataFrame) -> alt.Chart:
    rows = power.reset_index().melt(["data", "subjects", "effect"], var_name="test")
    return (
        alt.Chart(rows, width=220, height=180)
        .mark_line()
        .encode(
            x=alt.X("effect:Q", title="Effect on the topic's log odds"),
            y=alt.Y("value:Q", title="Studies that find it", axis={"format": "%"}),
            color=alt.Color("subjects:N", title="Subjects"),
            strokeDash=alt.StrokeDash("test:N", title="Test", sort="descending"),
            column=alt.Column("data:N", title=None, sort=list(SOURCES)),
        )
        .configure(**THEME)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=100)
    parser.add_argument("--plot", help="an SVG file to write")
    options = parser.parse_args()
    results = pd.DataFrame(
        {"data": name, "subjects": n_subjects, "effect": effect}
        | findings(SOURCES[name](n_subjects, effect, seed), seed)
        for name, n_subjects, effect in product(SOURCES, SUBJECTS, EFFECTS)
        for seed in range(options.studies)
    )
    power = results.groupby(["data", "subjects", "effect"], sort=False).mean()
    print(power.unstack("effect").round(2).to_string())
    if options.plot:
        plot(power).save(options.plot)


if __name__ == "__main__":
    main()
