"""What the pages call a model's topics and features."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd
from markupsafe import Markup

from q2_lgtm.reports.page import rich
from q2_lgtm.reports.taxa import feature_names, taxon_names, taxonomy_notes
from q2_lgtm.reports.topics.schedules import episodes, levels_in_order
from q2_lgtm.reports.wording import listed, number, percent, time_unit, visit_labels
from q2_lgtm.results.topic_model import TopicModel

MOST_FEATURES = 25  # listed for each topic; the topic_loadings artifact has them all
_LONGEST_NAME = 48


class Names:
    def __init__(
        self, model: TopicModel, taxonomy: pd.Series | None, scheduled: Sequence[str] = ()
    ) -> None:
        """`scheduled` are the covariates and events that all subjects have at the same times."""
        visits = model.study.visits
        self.taxonomy = taxonomy
        self.notes = taxonomy_notes(model.study.feature_ids, taxonomy)
        self.events = visits.columns.events
        self.episodes = episodes(visits, scheduled)
        self.levels = {
            name: levels_in_order(visits, name, name in scheduled)
            for name in visits.columns.covariates
            if visits.is_categorical(name)
        }
        self.files = _file_names([visits.columns.state, *visits.columns.covariates, *self.events])

        self.time, self.times = visits.columns.state, np.unique(visits.times)
        self.time_unit, self._columns = time_unit(self.time), visits.columns
        self.time_point = self.time_axis = self.time  # as in "at month 3", and over an axis
        if origin := visits.time_origin:
            self.time_unit, self.time_point, self.time_axis = "days", "day", f"days since {origin}"

        self.leaders = _leaders(model, taxonomy)
        is_named = (self.leaders["name"] != self.leaders["feature"]).any()
        self.noun = "taxa" if is_named else "features"
        self.short = {topic: f"Topic {number}" for number, topic in enumerate(model.topic_ids, 1)}
        self.members = _main_members(self.leaders)
        self.titles = _titles(self.members)
        self.long = {topic: f"{self.short[topic]}: {title}" for topic, title in self.titles.items()}

    def topic(self, topic: str) -> Markup:
        """For a sentence, in which nobody should take a topic's number for its taxon's."""
        name, part = next(self.members[topic].items())
        group = "a group that is" if part >= 0.5 else "a mixed group,"
        return rich("{} ({} {} <i>{}</i>)", self.short[topic], group, percent(part), name)

    def clock(self, covariate: str) -> str:
        """What the times of this covariate's curves and contrasts are."""
        is_event = covariate in self.events
        return f"{self.time_unit} since {covariate}" if is_event else self.time_axis

    def span(self, covariate: str, start: float, end: float) -> str:
        """As in "it is higher at month 1 to 4"."""
        span = " to ".join(dict.fromkeys(map(number, (start, end))))
        if covariate in self.events:
            return f"{span} {self.time_unit} after the event"
        return f"at {self.time_point} {span}{visit_labels(self._columns, start, end)}"

    @property
    def episode_caption(self) -> str:
        """For a figure that marks them."""
        if self.episodes.empty:
            return ""
        starts = [f"“{label}” at {number(time)}" for time, label in self.episodes.to_numpy()]
        return f" Dashed lines mark the start of {listed(starts, len(starts)).unescape()}."

    def features(self, feature_ids: pd.Series) -> pd.Series:
        every = [*self.leaders["feature"], *feature_ids]
        return feature_ids.map(feature_names(every, self.taxonomy))


def _file_names(columns: Sequence[str]) -> dict[str, str]:
    """A different name for each, even where the file system ignores case."""
    plain = pd.Series([re.sub(r"\W+", "-", name).strip("-")[:40] for name in columns])
    is_unusable = plain.str.casefold().duplicated(keep=False) | (plain == "")
    numbered = (plain + "." + (plain.index + 1).astype(str)).str.lstrip(".")
    return dict(zip(columns, plain.mask(is_unusable, numbered), strict=True))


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


def _main_members(leaders: pd.DataFrame) -> dict[str, pd.Series]:
    """Each topic's largest taxon by its part of the topic, and the next if that is under half.

    Topics with the same largest taxon are told apart by their largest features.
    """

    def largest(rows: pd.DataFrame, column: str) -> pd.Series:
        parts = rows.groupby(column, sort=False)["loading"].sum().nlargest(2)
        return parts.rename(_shortened).head(1 if parts.iloc[0] >= 0.5 else 2)

    topics = dict(list(leaders.groupby("topic", sort=False)))
    taxa = {topic: largest(rows, "taxon") for topic, rows in topics.items()}
    n_led = Counter(parts.index[0] for parts in taxa.values())
    return {
        topic: parts if n_led[parts.index[0]] == 1 else largest(topics[topic], "name")
        for topic, parts in taxa.items()
    }


def _titles(members: dict[str, pd.Series]) -> dict[str, str]:
    """The second member is named only where the first doesn't tell topics apart."""
    n_led = Counter(parts.index[0] for parts in members.values())
    return {
        topic: " & ".join(parts.index)
        if n_led[parts.index[0]] > 1
        else parts.index[0] + " & others" * (len(parts) > 1)
        for topic, parts in members.items()
    }


def _shortened(name: str) -> str:
    """A long name loses its middle, since its end may be the ID that tells it from others."""
    if re.fullmatch("[0-9a-f]{32}", name):  # the hash of a sequence
        return f"{name[:8]}…"
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 12]}…{name[-11:]}"
