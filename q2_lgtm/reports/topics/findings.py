"""A topic model's findings in plain words: an abstract, and the detail behind it."""

from collections.abc import Iterator, Sequence

import pandas as pd
from markupsafe import Markup

from q2_lgtm.reports.features.claims import has_own_trend
from q2_lgtm.reports.features.findings import lasting_caution
from q2_lgtm.reports.page import rich
from q2_lgtm.reports.recovery import recovery_findings
from q2_lgtm.reports.topics.analysis import Analysis
from q2_lgtm.reports.topics.importance import (
    NOT_SIGNIFICANT,
    SIGNIFICANT,
    UNTESTED,
    passed_topics,
    ranked,
)
from q2_lgtm.reports.topics.names import Names
from q2_lgtm.reports.topics.own_findings import diversity_finding, leading_feature, with_findings
from q2_lgtm.reports.topics.reference import reference_finding
from q2_lgtm.reports.topics.sizes import (
    PAIR,
    course,
    pair_in_words,
    quotable,
    topic_sizes,
    within_levels,
)
from q2_lgtm.reports.wording import evidence, listed, number, percent
from q2_lgtm.results.conventions import COVERAGE, FALSE_DISCOVERY_RATE, Test
from q2_lgtm.results.topic_model import TopicModel
from q2_lgtm.study.errors import counted

_MOST_TOPICS = 4  # given a size for one pair of levels, in the details


def study_size(model: TopicModel) -> str:
    visits = model.study.visits
    return (
        f"{counted(len(visits), 'sample')} from {counted(len(visits.subject_ids), 'subject')} · "
        f"{counted(len(model.study.feature_ids), 'feature')} · "
        f"{'day' if visits.time_origin else visits.columns.state} "
        f"{number(visits.times.min())} to {number(visits.times.max())}"
    )


def inseparable(model: TopicModel) -> list[str]:
    """The notes on two covariates that the design can't tell apart."""
    quoted = [repr(name) for name in model.study.visits.columns.covariates]
    return [note for note in model.notes if sum(name in note for name in quoted) == 2]


def findings(analysis: Analysis, names: Names) -> tuple[list[str], list[str]]:
    """The items of the abstract, and those that are folded below it."""
    model, overall = analysis.model, ranked(analysis.effects)
    columns = model.study.visits.columns
    covariates = overall.drop([names.time, columns.individual_id])
    abstract = [_verdict(covariates)]
    details: list[str] = []
    for name, row in covariates[covariates["verdict"] == SIGNIFICANT].iterrows():
        if name in columns.interacting:
            abstract.append(_interaction(analysis, row, names))
        else:
            in_brief, by_pair = _sizes(analysis, name, names)
            abstract.append(_joined([_headline(row), _baseline(row), in_brief]))
            details += [rich("<b>{}</b>: {}", name, text) for text in by_pair]
    abstract += recovery_findings(analysis.recovery) if analysis.recovery else []
    abstract += _without_evidence(covariates)
    abstract += _lasting(covariates)
    abstract += [rich("<b>Hard to tell apart:</b> {}", note) for note in inseparable(model)]
    abstract.append(_time(analysis, overall.loc[names.time], names))
    if analysis.diversity:
        abstract.append(diversity_finding(analysis.diversity))
    if model.reference:
        abstract.append(reference_finding(model.reference))
    if len(model.study.visits.subject_ids) > 1:
        size = _size(overall.loc[columns.individual_id])
        details.append(rich("<b>Each subject's own make-up</b>, beyond the covariates, {}.", size))
    return [*abstract, _design(analysis, covariates)], [*details, _topics(model, names)]


def _joined(sentences: Sequence[str]) -> Markup:
    return Markup(" ").join(filter(None, sentences))


def _is_only_a_change(row: pd.Series) -> bool:
    """Nobody was unexposed, and other times were too few or changed as much."""
    if row.test == Test.SCHEDULE_SHIFT:
        return not row.q_value <= FALSE_DISCOVERY_RATE
    return row.test in (Test.PAIRED_SIGN_FLIP, Test.PAIRED_SHIFT)


def _verdict(covariates: pd.DataFrame) -> str:
    if covariates.empty:
        return "No covariates were given, so the model describes time and subjects alone."
    tested = covariates[covariates["verdict"] != UNTESTED]
    found = tested[tested["verdict"] == SIGNIFICANT]
    if tested.empty:
        return rich("<b>No covariate could be tested.</b> The sizes on this page are descriptions.")
    rate = f"{len(tested):,} tested, false discovery rate {FALSE_DISCOVERY_RATE:.0%}"
    if found.empty:
        return rich("<b>No covariate is significant</b> ({}).", rate)
    is_change = found.apply(_is_only_a_change, axis=1)
    differs = found["q_value"] <= FALSE_DISCOVERY_RATE
    claims = [
        rich(claim, listed(found.index[mask]))
        for claim, mask in (
            ("is significantly associated with {}", differs & ~is_change),
            ("changed differently over time with {}", ~differs & ~is_change),
            ("changed between the times that {} marks", is_change),
        )
        if mask.any()
    ]
    return rich("<b>The community {}</b> ({}).", Markup(", and ").join(claims), rate)


def _size(row: pd.Series) -> str:
    """Version 1 effects have no share of the observed variation."""
    test = f"not tested: {row.reason}" if row.verdict == UNTESTED else evidence("q", row.q_value)
    if pd.isna(row.variance_explained):
        return f"was {test}" if row.verdict == UNTESTED else f"is {row.verdict} ({test})"
    return f"explains {percent(row.variance_explained)} of the variation ({test})"


def _headline(row: pd.Series) -> Markup:
    if not _is_only_a_change(row):
        if row.q_value <= FALSE_DISCOVERY_RATE:
            return rich("<b>{}</b> {}.", row.covariate, _size(row))
        if has_own_trend(row):
            text = (
                "<b>{}</b> is significant only as a change: subjects in whom it changed moved away "
                "from the rest ({}). Beyond the course that they were on, it {}."
            )
            return rich(text, row.covariate, evidence("q", row.change_q_value), _size(row))
        text = "<b>{}</b> is significant only as a change: over the study, it {}."
        return rich(text, row.covariate, _size(row))
    share = ""
    if pd.notna(row.variance_explained):
        share = f"{percent(row.variance_explained)} of the variation, "
    caveat = "With nobody unexposed, the cause could be anything that happened then."
    if row.test == Test.SCHEDULE_SHIFT:
        caveat = (
            "That doesn't stand out from the same schedule placed at other times "
            f"({evidence('q', row.q_value)}), so the study can't say what caused it."
        )
    text = "<b>{}</b>: the community changed between these times ({}{}). {}"
    return rich(text, row.covariate, share, evidence("q", row.least_q_value), caveat)


def _baseline(row: pd.Series) -> str:
    """Whether groups that are fixed for each subject started apart, or moved apart."""
    if pd.isna(row.baseline_p_value) or pd.isna(row.change_q_value):
        return ""
    before, after = (
        f"({evidence('p', row.baseline_p_value)})",
        f"({evidence('q', row.change_q_value)})",
    )
    has_changed = row.change_q_value <= FALSE_DISCOVERY_RATE
    if row.baseline_p_value > FALSE_DISCOVERY_RATE:
        if has_changed:
            text = (
                "The groups did not clearly differ at baseline {}, and <b>diverged after it</b> {}."
            )
        else:
            text = "Neither the difference at baseline {} nor the change since {} is clear."
    elif has_changed:
        text = (
            "The groups <b>differed already at baseline</b> {}. They also changed differently "
            "after it {}, which regression to the mean could cause."
        )
    else:
        text = (
            "The groups <b>differed already at baseline</b> {}, with no evidence of a different "
            "change after it {}."
        )
    return rich(text, before, after)


def _sizes(analysis: Analysis, covariate: str, names: Names) -> tuple[str, list[str]]:
    """Topics and then single features: of the most telling pair of levels, and of each in full."""
    passed = passed_topics(analysis.effects, covariate)
    topics = dict(list(quotable(analysis.topics, covariate, passed).groupby(PAIR, sort=False)))
    view = analysis.features
    features = with_findings(view, covariate)

    def described(pair: tuple[str, str], n_topics: int) -> Markup:
        parts = [rich("{}.", topic_sizes(topics[pair], names, n_topics))] if pair in topics else []
        if view and pair in features:
            parts.append(leading_feature(view, features[pair]))
        return rich("{}, {}", pair_in_words(covariate, pair, names), _joined(parts))

    pairs = list(dict.fromkeys([*topics, *features]))
    if not pairs and passed.empty:
        nor = f", nor do any {names.noun}" if view else ""
        return f"No single topic passes its own test{nor}.", []
    if not pairs:
        return rich(
            "It passes for {}, with no clear size.", listed(map(names.topic, passed), 2)
        ), []
    through = f"It passes through single {names.noun}, and no topic." * passed.empty
    return _joined([through, described(pairs[0], 1)]), [described(x, _MOST_TOPICS) for x in pairs]


def _interaction(analysis: Analysis, row: pd.Series, names: Names) -> Markup:
    first, second = analysis.model.study.visits.columns.interacting[row.covariate]
    headline = rich(
        "<b>The association with {} differs with {}</b>: their interaction {}.",
        first,
        second,
        _size(row),
    )
    passed = passed_topics(analysis.effects, row.covariate)
    topic, sizes = within_levels(analysis.topics, row.covariate, passed)
    return _joined(
        [headline, _baseline(row), topic and rich("{} is {}.", names.topic(topic), sizes)]
    )


def _without_evidence(covariates: pd.DataFrame) -> Iterator[str]:
    failed = covariates[covariates["verdict"] == NOT_SIGNIFICANT]
    if len(failed):
        each = (f"{name} ({_both_tests(row)})" for name, row in failed.iterrows())
        text = "<b>Not significant:</b> {}. That does not show that there is no effect."
        yield rich(text, listed(each, 12))
    untested = covariates[covariates["verdict"] == UNTESTED]
    for reason, rows in untested.groupby("reason", sort=False):
        yield rich("<b>Could not be tested:</b> {} ({}).", listed(rows.index, 12), reason)


def _both_tests(row: pd.Series) -> str:
    """The test of change is given where it came nearer to passing."""
    change = f"; as a change, {evidence('q', row.change_q_value)}"
    return evidence("q", row.q_value) + change * bool(row.change_q_value < row.q_value)


def _lasting(covariates: pd.DataFrame) -> Iterator[str]:
    """What the design can support, unless the stricter test has settled it."""
    names = [
        name
        for name, row in covariates.iterrows()
        if has_own_trend(row) and row.q_value > FALSE_DISCOVERY_RATE
    ]
    if names:
        yield rich("{} <code>score-features</code> gives both sizes.", lasting_caution(names))


def _time(analysis: Analysis, row: pd.Series, names: Names) -> str:
    time = rich("<b>Time</b>{}", "" if names.time.lower() == "time" else f" ({names.time})")
    if row.verdict == UNTESTED:
        return rich("{} could not be tested ({}).", time, row.reason)
    if row.verdict == NOT_SIGNIFICANT:
        return rich("{} is not significant ({}).", time, evidence("q", row.q_value))
    shared = ""
    if analysis.scheduled:
        shared = rich(", which includes what changed with {}", listed(analysis.scheduled))
    moves = course(analysis.topics, passed_topics(analysis.effects, names.time), names)
    view = analysis.features
    if not moves and view and (found := with_findings(view, names.time)):
        (tested,) = found.values()
        moves = rich("No topic has a clear course, but {}", leading_feature(view, tested))
    moves = moves or rich("No topic has a clear course.")
    return _joined([rich("{} {}{}.", time, _size(row), shared), moves])


def _design(analysis: Analysis, covariates: pd.DataFrame) -> Markup:
    """What was compared with what, and which units were taken as independent."""
    visits = analysis.model.study.visits
    unit = "Subjects were taken as independent."
    if len(visits.subject_ids) == 1:
        unit = "All of this describes one subject."
    elif visits.columns.has_clusters:
        cluster = visits.columns.cluster
        unit = f"The {visits.clusters.max() + 1:,} groups of {cluster} were the independent units."
    ways: dict[str, list[str]] = {}
    for row in covariates[covariates["verdict"] != UNTESTED].itertuples():
        if row.test == Test.SCHEDULE_SHIFT:
            way = "within subjects and with the same schedule at other times"
        elif row.test in (Test.PAIRED_SIGN_FLIP, Test.PAIRED_SHIFT):
            way = "within subjects, as a paired change"
        elif row.covariate in analysis.within_subjects:
            way = "within subjects, less what time did"
        else:
            way = "between subjects"
        ways.setdefault(way, []).append(row.covariate)
    compared = Markup("; ").join(rich("{} {}", listed(x, 12), way) for way, x in ways.items())
    given = ", each given the others" * (len(covariates) > 1)
    return _joined(
        [
            compared and rich("<b>Compared</b>{}: {}.", given, compared),
            unit,
            f"Points are percentage points, with {COVERAGE:.0%} intervals. Sizes allow for time "
            "and the other covariates; plain means don't.",
        ]
    )


def _topics(model: TopicModel, names: Names) -> str:
    shares = zip(model.topic_ids, model.shares.mean(axis=0), strict=True)
    return rich(
        "<b>The community</b> is described by {} of co-occurring {}, with these mean shares: {}.",
        counted(len(model.topic_ids), "topic"),
        names.noun,
        listed(rich("{} for {}", percent(share), names.topic(topic)) for topic, share in shares),
    )
