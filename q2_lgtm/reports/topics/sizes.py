"""The sizes that findings quote, each from the topic's own data and with its interval."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from markupsafe import Markup

from q2_lgtm.reports.page import rich
from q2_lgtm.reports.topics.names import Names
from q2_lgtm.reports.wording import aligned, listed, percent
from q2_lgtm.results.conventions import FALSE_DISCOVERY_RATE, Test
from q2_lgtm.results.feature_effects import FeatureEffects
from q2_lgtm.results.result import least_q_values

PAIR = ["level", "reference"]
_SIZE = ["difference", "difference_lower", "difference_upper"]
# What a size is of, the most telling first.
_WHOLE_STUDY, _PERIOD, _UNCERTAIN = range(3)


def points(estimate: Iterable[float], more: str = "higher", less: str = "lower") -> str:
    """`17 points higher (13 to 21)`, from a difference in shares and the ends of its interval."""
    signed = 100 * np.clip(list(estimate), -1, 1)  # no share can differ by more
    size, *ends = -signed if signed[0] < 0 else signed
    rounded = aligned([size + 1e-9], digits=2)  # never a whole number, which would lose a digit
    interval = "no interval" if np.isnan(ends).any() else " to ".join(map(rounded, sorted(ends)))
    return f"{rounded(size)} points {less if signed[0] < 0 else more} ({interval})"


def quotable(effects: FeatureEffects, covariate: str, passed: pd.Index) -> pd.DataFrame:
    """A size for each `passed` response and pair of levels, the most telling first.

    It is the difference over the study or the change since baseline, whichever has the stronger
    evidence. Any other change is quoted only if it alone passed. Where the interval holds zero, the
    size is that of the clearest period, if there is one.
    """
    rows = _of(effects.table, covariate, passed).dropna(subset="difference")
    has_baseline = rows["baseline_p_value"].notna()
    is_change = (rows["change_q_value"] < rows["q_value"]) & rows["change_difference"].notna()
    is_change &= has_baseline | (rows["q_value"] > FALSE_DISCOVERY_RATE)
    for column in _SIZE:
        rows[column] = rows[column].mask(is_change, rows[f"change_{column}"])
    rows = rows.assign(
        is_since_baseline=is_change & has_baseline,
        is_against_rest=is_change & ~has_baseline & rows["test"].isin([Test.SIGN_FLIP, Test.SHIFT]),
        kind=np.where(_is_clear(rows), _WHOLE_STUDY, _UNCERTAIN),
    )
    passes = least_q_values(rows) <= FALSE_DISCOVERY_RATE
    # Periods are of the main comparison, so they can't stand in for a change against the rest.
    by_period = rows.loc[passes & ~rows["is_against_rest"], ["covariate", "feature", *PAIR]]
    periods = effects.periods.merge(by_period)
    periods = periods[_is_clear(periods)].assign(
        is_since_baseline=False, is_against_rest=False, kind=_PERIOD
    )
    sizes = pd.concat([rows[passes | _is_clear(rows)], periods], ignore_index=True)
    sizes = _largest_first(sizes).sort_values("kind", kind="stable")
    return sizes.drop_duplicates(["feature", *PAIR])


def topic_sizes(sizes: pd.DataFrame, names: Names, most: int) -> Markup:
    """The first of one pair of levels' `quotable` sizes. An uncertain one stands only alone."""
    certain = sizes[sizes["kind"] != _UNCERTAIN]
    shown = certain.head(most) if len(certain) else sizes.head(1)
    return Markup("; ").join(
        rich("{} {}", names.topic(row.feature), size_in_words(row, names))
        for _, row in shown.iterrows()
    )


def size_in_words(row: pd.Series, names: Names) -> str:
    if row["is_since_baseline"]:
        return f"changes after baseline by {points(row[_SIZE], 'more', 'less')}"
    when = f" {names.span(row.covariate, row.start, row.end)}" if row["kind"] == _PERIOD else ""
    text = f"is {points(row[_SIZE])}{when}"
    if row["is_against_rest"]:
        text += ", as a change against the other subjects"
    if row["kind"] == _UNCERTAIN:
        return f"passes its test, but its size is uncertain: it {text}"
    return text


def pair_in_words(covariate: str, pair: tuple[str, str], names: Names) -> Markup:
    if covariate in names.events:
        return rich("After the event")
    if covariate in names.levels:
        return rich("In “{}” against “{}”", *pair)
    return rich("At {} against {}", *pair)


def within_levels(effects: FeatureEffects, name: str, passed: pd.Index) -> tuple[str, Markup]:
    """The `passed` response whose interaction is largest, and its effect within each level."""
    rows = _of(effects.table, name, passed).dropna(subset="difference")
    is_between = rows["reference"].str.contains(" against ")  # a difference of differences
    if not is_between.any():
        return "", Markup()
    response = _largest_first(rows[is_between])["feature"].iloc[0]
    within = rows[~is_between & (rows["feature"] == response)]
    sizes = (
        f"{points(row[_SIZE])} for “{row.level}” than for “{row.reference}”"
        for _, row in within.iterrows()
    )
    return response, listed(sizes, 4)


def course(effects: FeatureEffects, passed: pd.Index, names: Names) -> Markup:
    """The largest rise and fall from the first period, in periods with equal numbers of samples."""
    periods = _of(effects.periods, names.time, passed)
    largest = _largest_first(periods[_is_clear(periods)]).drop_duplicates("feature")
    moves = []
    for _, row in largest.groupby(largest["difference"] > 0).head(1).iterrows():
        move = rich(
            "{} is {} {}",
            names.topic(row.feature),
            points(row[_SIZE]),
            names.span(names.time, row.start, row.end),
        )
        plain = row["mean"] - row.reference_mean
        if plain < row.difference_lower or plain > row.difference_upper:
            move += f" (plain means from {percent(row.reference_mean)} to {percent(row['mean'])})"
        last = periods[periods["feature"] == row.feature].sort_values("start").iloc[-1]
        if last.difference / row.difference < 0.5:
            when = names.span(names.time, last.start, last.end)
            move += f", but has returned over half of the way {when}"
        moves.append(move)
    if not moves:
        return Markup()
    first = names.times[names.times < periods["start"].min()]
    start = names.span(names.time, first[0], first[-1])
    return rich("Against the samples {}, {}.", start, Markup("; ").join(moves))


def _of(table: pd.DataFrame, covariate: str, responses: pd.Index) -> pd.DataFrame:
    return table[(table["covariate"] == covariate) & table["feature"].isin(responses)].copy()


def _is_clear(rows: pd.DataFrame) -> pd.Series:
    return rows["difference_lower"] * rows["difference_upper"] > 0


def _largest_first(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.sort_values("difference", key=abs, ascending=False, kind="stable")
