"""Sentences on which features or metrics differ, by how much, and when."""

from collections.abc import Iterable, Sequence

from markupsafe import Markup

from q2_lgtm.reports.features.claims import (
    Claim,
    Fit,
    Form,
    changes,
    differed_at_baseline,
    differs,
    has_own_trend,
    is_only_a_change,
    only_moved_apart,
)
from q2_lgtm.reports.features.view import EffectsView, Tested
from q2_lgtm.reports.page import rich
from q2_lgtm.reports.wording import evidence, listed, number
from q2_lgtm.results.conventions import COVERAGE, FALSE_DISCOVERY_RATE, NO_TEST
from q2_lgtm.results.feature_curves import Compared
from q2_lgtm.study.errors import counted

_NAMED_IN_BRIEF, _NAMED_METRICS, _NAMED_IN_FULL = 2, 4, 5
_MOST_LEVELS = 3  # of one covariate, in the findings
_MOVED_APART = (
    "moved apart between the subjects in whom it changed and the rest, but those subjects may have "
    "been on that course anyway."
)


def effect_findings(view: EffectsView) -> list[Markup]:
    """An item for each comparison in which something passed, and then one for the rest."""
    by_covariate: dict[str, list[list[Tested]]] = {}
    for ranks in view.comparisons:
        compared = ranks[0].compared
        if compared.is_interaction or compared.covariate not in view.names.columns.interacting:
            by_covariate.setdefault(compared.covariate, []).append(ranks)
    items, without, untested = [], [], []
    for covariate, comparisons in by_covariate.items():
        found = [ranks for ranks in comparisons if any(each.passed for each in ranks)]
        found.sort(key=lambda ranks: -len(ranks[0].passed))
        items += [_in_brief(view, ranks, ranks is found[0]) for ranks in found[:_MOST_LEVELS]]
        if n_more := len(found[_MOST_LEVELS:]):
            items[-1] += f" The figures show {counted(n_more, 'more level')} with findings."
        tested = [ranks for ranks in comparisons if any(each.n_tested for each in ranks)]
        if not tested:
            untested.append(_why_untested(rich("<b>{}</b>", covariate), comparisons[0][0]))
        elif not found:
            without.append(_covariate(view, tested[0][0].compared))
        elif levels := [ranks[0].compared.level for ranks in tested if ranks not in found]:
            without.append(rich("<b>{}</b> ({})", covariate, listed(levels, conjunction="or")))
    if without:
        noun = view.names.noun(view.comparisons[0][0].rank, 1)
        text = "No {} passed its test for {}. That doesn't rule out effects too small to see here."
        items.append(rich(text, noun, listed(without, conjunction="or")))
    undecided = [
        covariate
        for covariate, comparisons in by_covariate.items()
        if any(has_own_trend(row) for row in comparisons[0][0].rows)
        and not any(differs(row) for ranks in comparisons for each in ranks for row in each.passed)
    ]
    if undecided:
        where = "The figures and the table give both sizes."
        items.append(_joined([lasting_caution(undecided), where]))
    return items + untested


def lasting_caution(covariates: Sequence[str]) -> Markup:
    """What a study can support of exposures that start in some subjects and last."""
    return rich(
        "<b>A lasting switch in some subjects</b> ({}) is hard to tell from a course that they "
        "were on anyway. The test of change asks only whether they moved away from the rest, and "
        "can't show why.",
        listed(covariates, 12),
    )


def how_to_read(view: EffectsView) -> Markup:
    """The unit of the tests, and what the numbers in the findings are."""
    columns = view.names.columns
    units = "Subjects were taken as independent."
    if columns.has_clusters:
        units = f"Subjects with the same {columns.cluster} counted as one unit."
    scale = "are against each sample's typical feature, and " * view.names.is_share
    sizes = "Differences " if view.names.is_metric else f"Fold changes {scale}"
    return rich(
        "{} All that is named passed at a false discovery rate of {}. {}allow for time and the "
        "other covariates; plain means allow for nothing{}.",
        units,
        f"{FALSE_DISCOVERY_RATE:.0%}",
        sizes,
        ", and are in the unit of the loads" * (view.names.unit == "absolute abundance"),
    )


def findings_in_full(view: EffectsView, tested: Tested) -> list[Markup]:
    """On one comparison at one rank: the count, and then an item for each that is named."""
    if not tested.n_tested:
        return [_why_untested(Markup("This"), tested)]
    nouns = view.names.noun(tested.rank, tested.n_tested)
    if not tested.passed:
        return [rich("None of the {} {} passed its test.", f"{tested.n_tested:,}", nouns)]
    named = tested.claims[:_NAMED_IN_FULL]
    items = [_sentence(view, tested.compared, claim, with_q=True) for claim in named]
    counts = [_count(view, [tested]), _caution(tested), _baseline(tested), _unsized(tested)]
    if n_untested := len(tested.rows) - tested.n_tested:
        counts.append(f"{n_untested:,} more could not be tested: the table says why.")
    return [_joined(counts), *items]


def title(view: EffectsView, compared: Compared) -> str:
    return _heading(view, compared, "{}").unescape()


def _in_brief(view: EffectsView, ranks: Sequence[Tested], with_caution: bool) -> Markup:
    ranks = [each for each in ranks if each.passed]
    first, most = ranks[0], _NAMED_METRICS if view.names.is_metric else _NAMED_IN_BRIEF
    named = first.claims[:most]
    is_told = len(named) == len(first.passed) and all(
        differed_at_baseline(row) or changes(row, first.compared) for row in first.passed
    )
    return _joined(
        [
            rich("{}: {}", _heading(view, first.compared, "<b>{}</b>"), _count(view, ranks)),
            _caution(first) * with_caution,
            _baseline(first) * (not is_told),
            _unsized(first) * (len(named) < most),
            *(_sentence(view, first.compared, claim) for claim in named),
        ]
    )


def _covariate(view: EffectsView, compared: Compared) -> Markup:
    if compared.is_interaction:
        first, second = view.names.columns.interacting[compared.covariate]
        return rich("the interaction of <b>{}</b> with <b>{}</b>", first, second)
    return rich("<b>{}</b>", compared.covariate)


def _heading(view: EffectsView, compared: Compared, style: str) -> Markup:
    name, level, reference = rich(style, compared.covariate), compared.level, compared.reference
    if view.is_time(compared):
        gloss = " (time)" * (compared.covariate.lower() != "time")
        return rich("{}{}, from its {} to its {}", name, gloss, reference, level)
    if compared.covariate in view.names.columns.events:
        return rich("{}, after it against before or without it", name)
    against = "compared with" if compared.is_interaction else "against"
    return rich("{}, {} {} {}", name, level, against, reference)


def _why_untested(what: Markup, tested: Tested) -> Markup:
    return rich("{} could not be tested: {}.", what, tested.rows[0].test.removeprefix(NO_TEST))


def _count(view: EffectsView, ranks: Sequence[Tested]) -> str:
    first, compared = ranks[0], ranks[0].compared
    counts = [
        f"{len(each.passed):,} of {each.n_tested:,} {view.names.noun(each.rank, each.n_tested)}"
        for each in ranks
    ]
    who = counts[0] + (f" (and {', '.join(counts[1:])})" if counts[1:] else "")
    n_changes = sum(is_only_a_change(row, compared) for row in first.passed)
    if view.is_time(compared):
        return f"{who} changed at some time in the study."
    if compared.is_interaction:
        return f"{who} responded differently."
    if n_changes == len(first.passed):
        return f"{who} changed between these times."
    if compared.is_scheduled:
        n_more = len(first.passed) - n_changes
        which = f"{n_more:,} of them " * bool(n_changes)
        return f"{who} changed between these times, {which}by more than at other times."
    if n_apart := sum(only_moved_apart(row, compared) for row in first.passed):
        if n_apart == len(first.passed):
            return f"{who} {_MOVED_APART}"
        return f"{who} passed. Of these, {n_apart:,} only {_MOVED_APART}"
    if compared.own_controls:
        return f"{who} differed within the same subjects."
    if not any(map(differs, first.passed)):
        return f"{who} changed differently after baseline."
    return f"{who} {'varied with it' if compared.is_quantity else 'differed between the groups'}."


def _caution(tested: Tested) -> str:
    is_needed = any(is_only_a_change(row, tested.compared) for row in tested.passed)
    return "With no controls at those times, anything that happened then may be why." * is_needed


def _baseline(tested: Tested) -> str:
    """Whether groups differed already at baseline, or diverged after it."""
    compared, rows = tested.compared, tested.passed
    if not compared.is_fixed or compared.is_interaction or compared.four_means is None:
        return ""
    n_early = sum(map(differed_at_baseline, rows))
    n_late = sum(changes(row, compared) and not differed_at_baseline(row) for row in rows)
    if not n_early + n_late:
        return "The data can't say whether that began after baseline."
    parts = [
        f"{n_early:,} differed already at baseline" * bool(n_early),
        f"{n_late:,} diverged after {'it' if n_early else 'baseline'}" * bool(n_late),
    ]
    rest = "; for the rest the data can't say which" * (n_early + n_late < len(rows))
    return f"Of these, {' and '.join(filter(None, parts))}{rest}."


def _unsized(tested: Tested) -> str:
    if n_unsized := len(tested.passed) - len(tested.claims):
        if len(tested.passed) == 1:
            return "Its size is too uncertain to give."
        return f"For {n_unsized:,} of them the size is too uncertain to give."
    return ""


def _sentence(view: EffectsView, compared: Compared, claim: Claim, with_q: bool = False) -> Markup:
    row = claim.row
    details = [f"{COVERAGE:.0%} CI {_interval(view, claim)}", _means(view, compared, claim)]
    if claim.period:
        details.insert(0, "its clearest period")
    if with_q:
        is_change = claim.form == Form.CHANGE or not differs(row)
        details.append(evidence("q", row.change_q_value if is_change else row.q_value))
    return rich(
        "{} {} ({}){}{}.",
        view.names.subject(row.rank, row.feature),
        _predicate(view, compared, claim),
        "; ".join(details),
        _since_when(compared, claim),
        _why_the_means_disagree(view, claim),
    )


def _predicate(view: EffectsView, compared: Compared, claim: Claim) -> str:
    value, row = claim.size[0], claim.row
    size, higher = _size(view, claim, value), "higher" if value > 0 else "lower"
    if claim.form == Form.PRESENCE:
        return f"was present {'more' if value > 0 else 'less'} often, by {size} percentage points"
    size += "-fold" if claim.is_fold else " percentage points" * view.names.is_share
    if compared.is_interaction:
        return f"had an effect {size} {higher}"
    if claim.form == Form.CHANGE and compared.is_fixed:
        if differed_at_baseline(row):
            return f"differed already at baseline, and its change was {size} {higher}"
        return f"diverged after baseline: its change was {size} {higher}"
    if period := claim.period:
        when = f"at {view.names.period(row.covariate, period.start, period.end)}"
        if view.is_time(compared):
            when += f" than before {view.names.time_point} {number(_second_period(view, claim), 4)}"
        return f"was {size} {higher} {when}"
    if view.is_time(compared) or is_only_a_change(row, compared):
        return f"{'rose' if value > 0 else 'fell'} {'by ' * (not claim.is_fold)}{size}"
    return f"was {size} {higher}"


def _second_period(view: EffectsView, claim: Claim) -> float:
    return min(period.start for period in view.periods_of(claim.row))


def _size(view: EffectsView, claim: Claim, value: float) -> str:
    """Without its sign, which the sentence gives in words."""
    if claim.is_fold:
        fold = 2 ** abs(value)
        return f"{fold:.{2 if fold < 1.2 else 1}f}" if fold < 10 else number(_rounded(fold))
    if claim.form == Form.PRESENCE or view.names.is_share:
        return number(100 * abs(value), 2)
    return view.names.amount(_rounded(abs(value)))


def _rounded(value: float) -> float:
    return float(f"{value:.2g}")


def _interval(view: EffectsView, claim: Claim) -> str:
    return " to ".join(_size(view, claim, end) for end in sorted(claim.size[1:], key=abs))


def _means(view: EffectsView, compared: Compared, claim: Claim) -> str:
    means = list(map(view.names.amount, claim.means.ravel()))
    if compared.is_interaction:
        return "plain means {3} against {1}, compared with {2} against {0}".format(*means)
    if claim.form == Form.CHANGE and compared.is_fixed:
        return "plain means from {2} to {3}, against {0} to {1}".format(*means)
    if compared.cut is not None and not (view.is_time(compared) and claim.period):
        cut = number(compared.cut, 4)
        if view.is_time(compared):
            return f"plain means {means[0]} before {view.names.time_point} {cut}, {means[1]} since"
        return f"plain means {means[1]} at {cut} or more, {means[0]} below"
    if is_only_a_change(claim.row, compared) and not claim.period:
        return "plain means from {} to {}".format(*means)
    return "plain means {1} against {0}".format(*means)


def _since_when(compared: Compared, claim: Claim) -> str:
    if only_moved_apart(claim.row, compared):
        return ", as a change against the other subjects that may have another cause"
    if not compared.is_fixed or compared.is_interaction:
        return ""
    is_changed = changes(claim.row, compared)
    if differed_at_baseline(claim.row):
        if claim.form == Form.CHANGE:
            return ", some of which may be regression to the mean"
        return ", and differed already at baseline" + (
            ", so its change since may be regression to the mean" * is_changed
        )
    return ", having diverged after baseline" * (is_changed and claim.form != Form.CHANGE)


def _why_the_means_disagree(view: EffectsView, claim: Claim) -> str:
    if claim.fit < Fit.WEAK:
        return ""
    how = f"; the plain means {'differ less' if claim.fit == Fit.WEAK else 'go the other way'}"
    if claim.form == Form.PRESENCE:
        return f"{how}, as they also count how much there is where it is present"
    others = ", nor for other features' rise and fall" * (view.names.is_share and claim.is_fold)
    return f"{how}, as they don't allow for time, subject or other covariates{others}"


def _joined(sentences: Iterable[str]) -> Markup:
    return Markup(" ").join(filter(None, sentences))
