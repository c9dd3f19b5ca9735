"""What the pages call features, metrics, amounts and times."""

import pandas as pd
from markupsafe import Markup

from q2_lgtm.reports.page import rich
from q2_lgtm.reports.taxa import feature_names, taxonomy_notes
from q2_lgtm.reports.wording import number, visit_labels
from q2_lgtm.results.feature_curves import FeatureCurves
from q2_lgtm.results.feature_effects import (
    CHANGE,
    DISTANCE,
    FAMILY,
    FEATURE,
    GENUS,
    METRIC,
    RICHNESS,
    SHANNON,
    Unit,
)

_NOUNS = {
    FEATURE: ("feature", "features"),
    GENUS: ("genus", "genera"),
    FAMILY: ("family", "families"),
    METRIC: ("metric", "metrics"),
}
_METRIC_UNITS = {
    SHANNON: "bits",
    RICHNESS: "features",
    CHANGE: "Bray–Curtis",
    DISTANCE: "Bray–Curtis",
}
_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


class Names:
    def __init__(self, curves: FeatureCurves, unit: Unit, taxonomy: pd.Series | None) -> None:
        self.unit, self.is_metric = unit, unit == "own units"
        self.columns = curves.visits.columns
        origin = curves.visits.time_origin
        self.time_point = "day" if origin else self.columns.state  # as in "at month 3"
        self._time_axis = f"days since {origin}" if origin else self.columns.state

        self.labels: dict[tuple[str, str], str] = {}  # of each rank and feature
        self.notes: list[str] = []
        for family in curves.families:
            ids = labels = family.features
            if not self.is_metric:
                labels = feature_names(ids, taxonomy if family.rank == FEATURE else None)
            self.labels.update(zip(((family.rank, each) for each in ids), labels, strict=True))
            if family.rank == FEATURE:
                self.notes = taxonomy_notes(ids, taxonomy)
        self.are_taxa = any(label != feature for (_, feature), label in self.labels.items())

    def noun(self, rank: str, count: int = 2) -> str:
        nouns = ("taxon", "taxa") if rank == FEATURE and self.are_taxa else _NOUNS[rank]
        return nouns[count != 1]

    def subject(self, rank: str, feature: str) -> Markup:
        """For the start of a sentence."""
        label = self.labels[rank, feature]
        if rank == METRIC and feature in _METRIC_UNITS:
            label = label[0].upper() + label[1:]
            label += f" ({_METRIC_UNITS[feature]})" * (feature != RICHNESS)
        return rich("<i>{}</i>" if self.are_taxa else "{}", label)

    def is_unnamed(self, rank: str, feature: str) -> bool:
        """Whether it is the reads that no taxon was found for."""
        return self.labels[rank, feature].lower().startswith("unclassified")

    def unit_of(self, metric: str) -> str:
        """Empty for a metric from the metadata, whose unit only its user knows."""
        return _METRIC_UNITS.get(metric, "")

    @property
    def is_share(self) -> bool:
        return self.unit == "relative abundance"

    def amount(self, value: float) -> str:
        """A mean, with the digits that a sentence needs."""
        if self.is_share:
            return f"{number(100 * value, 2)}%"
        if abs(value) < 1e5:
            return number(value)
        digits, power = f"{value:.1e}".replace("-", "−").split("e+")
        return f"{digits}×10{str(int(power)).translate(_SUPERSCRIPTS)}"

    def clock(self, covariate: str) -> str:
        """What the times of this covariate's periods and curves are."""
        event = self.event(covariate)
        return f"{self.time_point} since {event}" if event else self._time_axis

    def period(self, covariate: str, start: float, end: float) -> str:
        event = self.event(covariate)
        gloss = f" since {event}" if event else visit_labels(self.columns, start, end)
        return f"{self.time_point} {span(start, end)}{gloss}"

    def event(self, covariate: str) -> str | None:
        """The event that its times run from, if any."""
        name = self.columns.interacting.get(covariate, (covariate,))[0]
        return name if name in self.columns.events else None


def span(start: float, end: float) -> str:
    return number(start, 4) if start == end else f"{number(start, 4)} to {number(end, 4)}"
