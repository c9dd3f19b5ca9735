"""From curves over the number of topics to a number."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.optimize import isotonic_regression

from q2_lgtm.results.topics.selection import SMALL_GAIN, TopicSelection, TopicTrials
from q2_lgtm.topics.selection.alignment import align

# A break is a topic that explains at least this much, and this many times more than any later one.
# The first keeps a ratio of two negligible gains from counting. With the second, simulated topics
# are counted exactly and no benchmark cohort has a break (benchmarks/topic_counts.py).
_LEAST_GAIN_AT_BREAK, _BREAK_RATIO = 0.01, 5
_COUNTS_PAST_BREAK = 3  # one or two poor fits at the end of the range must not look like a break


def select(trials: Sequence[TopicTrials]) -> TopicSelection:
    """The partitions' trials as one table, with a recommended count and the topics aligned."""
    table = pd.concat([each.counts for each in trials]).drop_duplicates("n_topics")
    table = table.sort_values("n_topics", ignore_index=True)
    topics = pd.concat([each.topics for each in trials], ignore_index=True)
    topics = topics.drop_duplicates(["n_topics", "topic"]).sort_values("n_topics", kind="stable")
    loadings = np.vstack([each.loadings for each in trials])[topics.index]
    topics, flows = align(topics.reset_index(drop=True), loadings)

    place, rule = recommend(table["explained"].to_numpy())
    likelihood = pd.Series(profile_likelihood(table["held_out_nll"].to_numpy()))
    if trials[0].is_quick:  # the elbow moves with the range, which stopping early has cut short
        likelihood[:] = np.nan
    table["profile_likelihood"] = likelihood
    table["recommended"] = np.where(table.index == place, "yes", "no")
    is_best = likelihood == likelihood.max()
    table["elbow"] = np.where(is_best & (is_best.cumsum() == 1), "yes", "no")
    first = trials[0]
    return TopicSelection(table, first.notes, rule, first.held_out, topics, flows, first.is_quick)


def recommend(explained: np.ndarray) -> tuple[int, str]:
    """The place of the recommended count among consecutive ones, and the rule that found it.

    `explained` is the held-out variation explained at each count.
    Distinct topics end in a break. Real communities seldom have one: there each further topic
    gains a little less, and the count is where the gain stops being worth another topic to read.
    """
    if len(explained) == 1:
        return 0, "upper limit"
    # A fit can be caught in a poor optimum, but an added topic can't truly lose, or gain more than
    # the one before it. These are the slopes of the least concave curve above the measured one.
    gains = isotonic_regression(np.diff(explained), increasing=False).x.clip(min=0)
    last_worthwhile = int((gains >= SMALL_GAIN).sum())
    is_break = (gains[:-1] >= _LEAST_GAIN_AT_BREAK) & (gains[:-1] >= _BREAK_RATIO * gains[1:])
    places = np.flatnonzero(is_break) + 1
    # A break near the end of the range counts only where the other rule agrees.
    places = places[(places == last_worthwhile) | (places < len(explained) - _COUNTS_PAST_BREAK)]
    if len(places) and places[-1] >= last_worthwhile:
        return int(places[-1]), "break"
    return last_worthwhile, "upper limit" if last_worthwhile == len(gains) else "small gains"


def has_levelled_off(explained: np.ndarray) -> bool:
    """Whether the curve has gone far enough past the recommended count, and further topics that
    gained what the last did would leave the recommendation as it is."""
    place, rule = recommend(explained)
    if len(explained) - 1 - place <= _COUNTS_PAST_BREAK:
        return False
    further = explained[-1] + (explained[-1] - explained[-2]) * np.arange(1, _COUNTS_PAST_BREAK + 1)
    return recommend(np.r_[explained, further]) == (place, rule)


def profile_likelihood(losses: np.ndarray) -> np.ndarray:
    """The log-likelihood of each count as the elbow of `losses`, and NaN where it can't be one.

    Losses before the count, and from it on, are normal with two means and one variance (Zhu and
    Ghodsi 2006; appendix C.1).
    """
    likelihood = np.full(len(losses), np.nan)
    for at in range(1, len(losses) if len(losses) > 2 else 0):
        sum_of_squares = sum(part.var() * len(part) for part in np.split(losses, [at]))
        variance = max(sum_of_squares / len(losses), 1e-24)
        likelihood[at] = -len(losses) / 2 * (np.log(2 * np.pi * variance) + 1)
    return likelihood
