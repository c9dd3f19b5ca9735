"""Results whose every number is set by hand, so that tests know what a page should say."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from q2_lgtm.reports.topics.analysis import Analysis
from q2_lgtm.reports.topics.summary import write_summary
from q2_lgtm.results.conventions import ALL
from q2_lgtm.results.feature_effects import PERIOD_COLUMNS, FeatureEffects
from q2_lgtm.results.topic_model import TopicModel, TopicSettings, Training, topic_ids
from q2_lgtm.results.topics.additive_gp import AdditiveGP
from q2_lgtm.results.topics.findings import CovariateEffects, LatentCurves, TopicContrasts
from q2_lgtm.study import Columns, Layer, Study, Visits
from q2_lgtm.topics.gp.components import build_components

TIMES = np.linspace(0, 12, 13)


def sizes(rows, periods=()):
    """FeatureEffects of topics, blank but for these cells. Intervals reach 5 points each way."""

    def frame(cells, columns):
        table = pd.DataFrame(list(cells)).reindex(columns=list(columns)).astype(columns)
        for size in {"difference", "change_difference"} & set(columns):
            table[f"{size}_lower"], table[f"{size}_upper"] = table[size] - 0.05, table[size] + 0.05
        return table

    return FeatureEffects(
        frame(rows, FeatureEffects.columns), periods=frame(periods, PERIOD_COLUMNS)
    )


@dataclass
class Findings:
    model: TopicModel
    curves: LatentCurves
    effects: CovariateEffects
    topics: FeatureEffects
    contrasts: TopicContrasts | None
    taxonomy: pd.Series
    scheduled: tuple = ()

    @property
    def analysis(self):
        columns = self.model.study.visits.columns
        return Analysis(
            self.model,
            self.curves,
            self.effects,
            self.topics,
            within_subjects=(columns.covariates[1], *columns.events),
            scheduled=self.scheduled,
            contrasts=self.contrasts,
        )

    def set_effects(self, rows, **cells):
        """Change the rows of `effects` that a query selects."""
        table = self.effects.table.copy()
        table.loc[table.eval(rows), list(cells)] = list(cells.values())
        self.effects = CovariateEffects(table)
        return self

    def write(self, folder):
        write_summary(folder, self.analysis, self.taxonomy)
        return folder


def topic_findings(suffix="", n_subjects=20, n_topics=3, n_sites=2, n_features=30):
    """`delivery` lowers topic 1, `dose` ranks higher by chance, and `site` has no test.

    `suffix` ends every name that a user would choose.
    """

    def named(*words):
        return [word + suffix for word in words]

    random = np.random.default_rng(0)
    month, child, delivery, dose, site, weaning = named(
        "month", "child", "delivery", "dose", "site", "weaning"
    )
    births = named("vaginal", "caesarean")
    sites = named(*(f"site {number}" for number in range(n_sites)))
    subject = np.repeat(np.arange(n_subjects), 5)
    frame = pd.DataFrame(
        {
            month: np.tile(TIMES[::3], n_subjects),
            child: pd.Categorical.from_codes(subject, named(*map(str, range(n_subjects)))),
            delivery: pd.Categorical.from_codes(subject % 2, births),
            dose: np.where(subject == 0, np.nan, random.uniform(0, 12, len(subject))),
            site: pd.Categorical.from_codes(subject % n_sites, sites),
            weaning: np.where(subject % 3, 6.0, np.nan),
        }
    ).rename(index=str)
    visits = Visits(frame, Columns(month, child, (delivery, dose, site), events=(weaning,)))
    features = pd.Index(named(*(f"f{number}" for number in range(n_features))))
    loadings = 0.6 * np.eye(n_topics, n_features) + 0.4 / n_features
    steps = np.arange(100)
    losses = dict.fromkeys(["reconstruction", "alignment", "prior"], 1 + 1 / (1 + steps))
    note = "Left out 2 features found in no sample of the table."
    components = build_components(visits, "additive", subject_curves=False)
    model = TopicModel(
        study=Study(
            (Layer("taxa", csr_matrix((len(frame), n_features)), features),), visits, (note,)
        ),
        settings=TopicSettings(n_topics=n_topics, random_seed=7),
        loadings=loadings,
        shares=random.dirichlet(np.ones(n_topics), len(frame)),
        gp=AdditiveGP("additive", "squared-exponential", components, weights=None),
        training=Training(pd.DataFrame({"step": steps, **losses}), converged=True),
        personal=None,
    )
    topics = topic_ids(n_topics)

    effects = pd.DataFrame(
        [
            (month, 0.40, 0.001, "sign flips"),
            (child, 0.30, 0.001, "permutation of subjects' later samples"),
            (dose, 0.15, 0.4, "sign flips"),
            (delivery, 0.10, 0.002, "sign flips"),
            (site, 0.03, np.nan, "none: too few subjects"),
            (weaning, 0.02, 0.6, "sign flips"),
        ],
        columns=["covariate", "sobol", "q_value", "test"],
    ).merge(pd.Series([ALL, *topics], name="topic"), how="cross")
    effects = effects.eval("p_value = q_value / 2").eval("weighted_sobol = sobol / 10")
    effects = effects.eval("sobol_lower = sobol / 2").eval("sobol_upper = sobol * 1.5")
    effects = effects.assign(change_p_value=np.nan, change_q_value=np.nan, baseline_p_value=np.nan)
    effects = effects.eval("variance_explained = sobol / 4")

    groups = [(name, ALL) for name in (month, dose, weaning)]
    groups += [*product([delivery], births), *product([site], sites)]
    curves = pd.DataFrame(
        [(*group, topic, time) for group, topic, time in product(groups, topics, TIMES)],
        columns=["covariate", "level", "topic", "position"],
    )
    slopes = curves["topic"].map({"topic_1": -1, "topic_2": 1}).fillna(0)
    curves["share"] = (1 + 0.1 * slopes * (curves["position"] - 6)) / n_topics
    curves = curves.eval("lower = share * 0.9").eval("upper = share * 1.1")
    subject_effects = pd.DataFrame(
        random.normal(0, 0.05, (n_subjects, n_topics)), visits.subject_ids, topics
    )

    pair = {"covariate": delivery, "level": births[1], "reference": births[0]}
    table = pd.DataFrame(product(topics, TIMES), columns=["topic", "time"]).assign(**pair)
    table["difference"] = -0.2 * ((table["topic"] == "topic_1") & (table["time"] <= 4))
    contrasts = TopicContrasts(
        table.eval("lower = difference - 0.1").eval("upper = difference + 0.1"),
        periods=pd.DataFrame([dict(pair, topic="topic_1", start=0, end=4, difference=-0.2)]),
        features=pd.DataFrame(
            [dict(pair, feature=features[0], difference=-0.04, lower=-0.06, upper=-0.02)]
        ),
        delays=pd.DataFrame([dict(pair, topic="topic_2", delay=2.1, lower=1.2, upper=3.0)]),
        features_are_tested=True,
    )
    over_time = {"covariate": month, "level": "later", "reference": "earlier", "feature": "topic_1"}
    own = sizes(
        [dict(pair, feature="topic_1", difference=-0.12, q_value=0.001)],
        [
            dict(over_time, start=3, end=6, difference=-0.4),
            dict(over_time, start=9, end=12, difference=-0.1),
        ],
    )
    lineages = named("k__Bacteria; g__Bacteroides", "k__Bacteria; g__Blautia")
    return Findings(
        model,
        LatentCurves(curves, subject_effects, calibrated=True),
        CovariateEffects(effects),
        own,
        contrasts,
        pd.Series(lineages, features[:2]),
    )
