"""Contrasts in plain words."""

import pandas as pd
from markupsafe import Markup

from q2_lgtm.reports.page import rich
from q2_lgtm.reports.topics.names import Names
from q2_lgtm.reports.topics.sizes import PAIR, pair_in_words, points
from q2_lgtm.reports.wording import aligned, listed
from q2_lgtm.results.conventions import COVERAGE
from q2_lgtm.results.topics.findings import TopicContrasts

_MOST_PAIRS, _MOST_FEATURES = 2, 3  # described for one covariate, and for one pair


def differences(contrasts: TopicContrasts, covariate: str, names: Names) -> Markup:
    """The largest clear differences of one covariate. Empty if there are none."""
    periods, features, delays = (
        rows[rows["covariate"] == covariate]
        for rows in (contrasts.periods, contrasts.features, contrasts.delays)
    )
    # The row of the band at which each period is widest.
    peaks = contrasts.table.merge(periods).query("start <= time <= end")
    features = features[(features["lower"] * features["upper"] > 0) & contrasts.features_are_tested]
    peaks, features = (
        x.sort_values("difference", key=abs, ascending=False) for x in (peaks, features)
    )
    pairs = list(pd.concat([peaks[PAIR], features[PAIR]]).drop_duplicates().itertuples(index=False))
    lines = []
    for level, reference in pairs[:_MOST_PAIRS]:
        topics = _peaks(peaks[peaks["level"] == level], names)
        own = _features(features[features["level"] == level], names)
        if topics and own:
            own = rich("{}. In their own abundance over the study, {}", topics, own)
        elif own:
            own = rich("no topic differs clearly, but {}", own)
        lines.append(
            rich("{}, {}.", pair_in_words(covariate, (level, reference), names), own or topics)
        )
    if others := [f"“{level}”" for level, _ in pairs[_MOST_PAIRS:]]:
        lines.append(rich("There are also differences in {}.", listed(others)))
    return Markup("<br>").join(lines + longest_delay(delays, names))


def _peaks(peaks: pd.DataFrame, names: Names) -> Markup:
    """The largest each way."""
    return Markup(", and ").join(
        rich(
            "{} is modelled as up to {}, {}",
            names.topic(row.topic),
            points((row.difference, row.lower, row.upper)),
            names.span(row.covariate, row.time, row.time),
        )
        for row in peaks.groupby(peaks["difference"] > 0).head(1).itertuples()
    )


def _features(features: pd.DataFrame, names: Names) -> Markup:
    rows = features.head(_MOST_FEATURES)
    sizes = map(points, rows[["difference", "lower", "upper"]].to_numpy())
    named = zip(names.features(rows["feature"]), sizes, strict=True)
    return listed(rich("<i>{}</i> is {}", name, size) for name, size in named)


def longest_delay(delays: pd.DataFrame, names: Names) -> list[Markup]:
    """A sentence on the longest whose interval leaves zero, if any does."""
    clear = delays[delays["lower"] * delays["upper"] > 0]
    if clear.empty:
        return []
    row = clear.sort_values("delay", key=abs).iloc[-1]
    rounded = aligned([row.delay], digits=2)
    shortest, longest = map(rounded, sorted([abs(row.lower), abs(row.upper)]))
    return [
        rich(
            "{} changes steadily over time, and does so {} {} {} in “{}” than in “{}” ({} interval "
            "{} to {}).",
            names.topic(row.topic),
            rounded(abs(row.delay)),
            names.time_unit,
            "later" if row.delay > 0 else "earlier",
            row.level,
            row.reference,
            f"{COVERAGE:.0%}",
            shortest,
            longest,
        )
    ]
