"""What the pages call a model's topics and features."""

import re

import numpy as np
import pandas as pd
from markupsafe import Markup

from q2_lgtm.reports.page import rich
from q2_lgtm.reports.taxa import feature_names, taxon_names, taxonomy_notes
from q2_lgtm.reports.wording import listed
from q2_lgtm.results.topic_model import TopicModel

MOST_FEATURES = 25  # listed for each topic; the topic_loadings artifact has them all


class Names:
    def __init__(self, model: TopicModel, taxonomy: pd.Series | None) -> None:
        visits = model.study.visits
        self.taxonomy = taxonomy
        self.notes = taxonomy_notes(model.study.feature_ids, taxonomy)
        self.noun = "features" if taxonomy is None else "taxa"
        groups = visits.frame.select_dtypes("category")
        self.levels = {name: values.cat.categories.tolist() for name, values in groups.items()}
        self.events = visits.columns.events

        self.time, self.times = visits.columns.state, np.unique(visits.times)
        unit = re.fullmatch(r"(hour|day|week|month|year)s?", self.time, re.IGNORECASE)
        self.time_unit = f"{unit[1].lower()}s" if unit else f"units of {self.time}"
        self.time_point = self.time_axis = self.time  # as in "at month 3", and over an axis
        if origin := visits.time_origin:
            self.time_unit, self.time_point, self.time_axis = "days", "day", f"days since {origin}"

        self.leaders = _leaders(model, taxonomy)
        self.short = {topic: f"Topic {number}" for number, topic in enumerate(model.topic_ids, 1)}
        self.main_taxa = {
            topic: _main_taxa(rows) for topic, rows in self.leaders.groupby("topic", sort=False)
        }
        self.long = {
            topic: f"{self.short[topic]}: {taxa[0]}{' & others' * (len(taxa) > 1)}"
            for topic, taxa in self.main_taxa.items()
        }

    def topic(self, topic: str) -> Markup:
        """For a sentence."""
        taxa = self.main_taxa[topic]
        shown = [rich("<i>{}</i>", name) for name in taxa[:2]] + ["others"] * (len(taxa) > 2)
        return rich("{} ({})", self.short[topic], listed(shown))

    def clock(self, covariate: str) -> str:
        """What the times of this covariate's curves and contrasts are."""
        is_event = covariate in self.events
        return f"{self.time_unit} since {covariate}" if is_event else self.time_axis

    def features(self, feature_ids: pd.Series) -> pd.Series:
        every = [*self.leaders["feature"], *feature_ids]
        return feature_ids.map(feature_names(every, self.taxonomy))


def _leaders(model: TopicModel, taxonomy: pd.Series | None) -> pd.DataFrame:
    """Each topic's largest features."""
    order = np.argsort(-model.loadings, axis=1, kind="stable")[:, :MOST_FEATURES]
    topics, ranks = np.indices(order.shape).reshape(2, -1)
    features = model.study.feature_ids[order.ravel()]
    return pd.DataFrame(
        {
            "topic": model.topic_ids[topics],
            "rank": ranks + 1,
            "feature": features,
            "loading": model.loadings[topics, order.ravel()],
            "name": features.map(feature_names(features, taxonomy)),
            "taxon": features.map(taxon_names(features, taxonomy)),
        }
    )


def _main_taxa(leaders: pd.DataFrame) -> list[str]:
    """The fewest taxa that make up half of a topic, so that a minor one never stands for it."""
    shares = leaders.groupby("taxon")["loading"].sum().sort_values(ascending=False, kind="stable")
    names = shares.index[: (shares.cumsum() < 0.5).sum() + 1]
    return [name if len(name) <= 44 else f"{name[:43]}…" for name in names]
