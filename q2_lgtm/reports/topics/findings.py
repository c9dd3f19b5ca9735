"""A topic model's findings in plain words."""

import pandas as pd
from markupsafe import Markup

from q2_lgtm.reports.page import rich
from q2_lgtm.reports.topics.importance import NOT_SIGNIFICANT, SIGNIFICANT, UNTESTED, ranked
from q2_lgtm.reports.topics.names import Names
from q2_lgtm.reports.wording import aligned, chance, listed, number, percent
from q2_lgtm.results.conventions import COVERAGE, FALSE_DISCOVERY_RATE
from q2_lgtm.results.topic_model import TopicModel
from q2_lgtm.results.topics.findings import CovariateEffects, LatentCurves, TopicContrasts
from q2_lgtm.study.errors import counted

MOST_DESCRIBED_LEVELS = 2  # described for one covariate
LEAST_CHANGE = 0.05  # in a topic's share, for a curve to be described


def study_size(model: TopicModel) -> str:
    visits = model.study.visits
    return (
        f"{counted(len(visits), 'sample')} from {counted(len(visits.subject_ids), 'subject')} · "
        f"{counted(len(model.study.feature_ids), 'feature')} · "
        f"{'day' if visits.time_origin else visits.columns.state} "
        f"{number(visits.times.min())} to {number(visits.times.max())}"
    )


def findings(
    model: TopicModel,
    curves: LatentCurves,
    effects: CovariateEffects,
    contrasts: TopicContrasts | None,
    names: Names,
) -> list[str]:
    overall = ranked(effects)
    subject = model.study.visits.columns.individual_id
    covariates = overall.drop([names.time, subject])
    items = [_verdict(covariates)]
    for row in covariates[covariates["verdict"] == SIGNIFICANT].itertuples():
        detail = differences(contrasts, row.covariate, names) if contrasts else ""
        detail = detail or _moved_topics(effects, row.covariate, names)
        items.append(rich("<b>{}</b> {}.<br>{}", row.covariate, _size(row), detail))
    items += _without_evidence(covariates)
    items.append(_time(overall.loc[names.time], curves, names))
    if len(model.study.visits.subject_ids) > 1:
        size = _size(overall.loc[subject])
        items.append(rich("<b>Each subject's own make-up</b>, beyond the covariates, {}.", size))
    return [*items, _topics(model, names)]


def _verdict(covariates: pd.DataFrame) -> str:
    if covariates.empty:
        return "No covariates were given, so the model describes time and subjects alone."
    tested = covariates[covariates["verdict"] != UNTESTED]
    found = tested.index[tested["verdict"] == SIGNIFICANT]
    if tested.empty:
        return rich("<b>No covariate could be tested.</b> The sizes on this page are descriptions.")
    rate = f"false discovery rate {FALSE_DISCOVERY_RATE:.0%}"
    if found.empty:
        return rich("<b>No covariate is significant</b> ({} tested, {}).", len(tested), rate)
    if len(tested) == 1:
        return rich("<b>{} is significantly associated with the community.</b>", found[0])
    return rich(
        "<b>{} of {} {} significantly associated with the community: {}</b> ({}).",
        len(found),
        counted(len(tested), "tested covariate"),
        "is" if len(found) == 1 else "are",
        listed(found),
        rate,
    )


def _size(row: pd.Series) -> str:
    is_tested = pd.notna(row.q_value)
    evidence = f"q = {chance(row.q_value)}" if is_tested else f"not tested: {row.reason}"
    return f"accounts for {percent(row.sobol)} of the modelled variation ({evidence})"


def _moved_topics(effects: CovariateEffects, covariate: str, names: Names) -> str:
    table = effects.table
    rows = table[(table["covariate"] == covariate) & table["topic"].isin(names.short)]
    moved = rows[rows["q_value"] <= FALSE_DISCOVERY_RATE].sort_values("weighted_sobol")["topic"]
    if moved.empty:
        return "No single topic is significant by itself."
    return rich("It is significant for {}.", listed(map(names.topic, moved[::-1]), 3))


def _without_evidence(covariates: pd.DataFrame) -> list[str]:
    items: list[str] = []
    failed = covariates[covariates["verdict"] == NOT_SIGNIFICANT]
    if len(failed):
        top = failed.iloc[0]
        items.append(
            rich(
                "<b>Not significant:</b> {}. {} {}, which chance could explain. That does not show "
                "that there is no effect.",
                listed(failed.index, 12),
                rich("The highest-ranked, {},", top.covariate) if len(failed) > 1 else "It",
                _size(top),
            )
        )
    untested = covariates[covariates["verdict"] == UNTESTED]
    for reason, rows in untested.groupby("reason", sort=False):
        items.append(rich("<b>Could not be tested:</b> {} ({}).", listed(rows.index, 12), reason))
    return items


def _time(row: pd.Series, curves: LatentCurves, names: Names) -> str:
    column = "" if names.time.lower() == "time" else f" ({names.time})"
    text = rich("<b>Time</b>{} {}.", column, _size(row))
    if row.verdict == NOT_SIGNIFICANT:
        return text + " That is not significant."
    rows = curves.table[curves.table["covariate"] == names.time].sort_values("position")
    ends = rows.groupby("topic")["share"].agg(["first", "last"])
    change = ends["last"] - ends["first"]
    moves = [
        rich("{} {} from {} to {}", names.topic(topic), verb, *map(percent, ends.loc[topic]))
        for topic, verb in ((change.idxmin(), "falls"), (change.idxmax(), "rises"))
        if abs(change[topic]) >= LEAST_CHANGE
    ]
    return text + rich(" From the first time to the last, {}.", listed(moves)) if moves else text


def _topics(model: TopicModel, names: Names) -> str:
    shares = zip(model.topic_ids, model.shares.mean(axis=0), strict=True)
    leaders = [
        rich("<i>{}</i> ({})", names.main_taxa[topic][0], percent(share)) for topic, share in shares
    ]
    return rich(
        "<b>The community</b> is described by {} of co-occurring {}, led by {}. In brackets is "
        "each topic's mean share.",
        counted(len(leaders), "topic"),
        names.noun,
        listed(leaders),
    )


def differences(contrasts: TopicContrasts, covariate: str, names: Names) -> str:
    """The largest clear differences of one covariate. Empty if no band leaves zero."""
    periods = contrasts.periods[contrasts.periods["covariate"] == covariate]
    periods = periods.sort_values("difference", key=abs, ascending=False)
    levels = list(periods.groupby(["level", "reference"], sort=False))
    parts: list[str] = []
    for (level, reference), rows in levels[:MOST_DESCRIBED_LEVELS]:
        runs = rows.groupby([rows["difference"] > 0, "topic"], sort=False)
        each_way: dict[bool, Markup] = {}
        for (is_higher, _), run in runs:
            each_way.setdefault(is_higher, _periods(run, names))
        changes = Markup(", and ").join(each_way.values())
        pair = rich("In “{}” against “{}”", level, reference)
        text = rich(
            "{}, {}.", "Compared with no event" if covariate in names.events else pair, changes
        )
        parts.append(text + _delay(contrasts.delays, covariate, level, names))
    if others := [level for (level, _), _ in levels[MOST_DESCRIBED_LEVELS:]]:
        parts.append(rich("There are also differences in {}.", listed(f"“{x}”" for x in others)))
    return Markup("<br>").join(parts)


def _periods(periods: pd.DataFrame, names: Names) -> Markup:
    """Of one topic and one sign, the largest first."""
    row = periods.iloc[0]
    ends = periods.sort_values("start")[["start", "end"]].to_numpy()
    span = listed((" to ".join(dict.fromkeys(map(number, pair))) for pair in ends), 3)
    is_event = row.covariate in names.events
    return rich(
        "{} is up to {} percentage points {} {}",
        names.topic(row.topic),
        number(100 * abs(row.difference), 2),
        "higher" if row.difference > 0 else "lower",
        f"{span} {names.time_unit} after the event"
        if is_event
        else f"at {names.time_point} {span}",
    )


def _delay(delays: pd.DataFrame, covariate: str, level: str, names: Names) -> str:
    """The longest delay whose interval leaves zero. Empty if none does."""
    rows = delays[(delays["covariate"] == covariate) & (delays["level"] == level)]
    clear = rows[rows["lower"] * rows["upper"] > 0]
    if clear.empty:
        return ""
    row = clear.sort_values("delay", key=abs).iloc[-1]
    rounded = aligned([row.delay], digits=2)
    shortest, longest = map(rounded, sorted([abs(row.lower), abs(row.upper)]))
    return (
        f" {names.short[row.topic]} reaches the same share {rounded(abs(row.delay))} "
        f"{names.time_unit} {'later' if row.delay > 0 else 'earlier'} "
        f"({COVERAGE:.0%} interval {shortest} to {longest})."
    )
