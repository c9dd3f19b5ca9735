"""What was compared, and the methods for a paper."""

import pandas as pd

from q2_lgtm import __version__
from q2_lgtm.reports.features.claims import has_own_trend
from q2_lgtm.reports.features.view import EffectsView, Tested
from q2_lgtm.reports.references import cite
from q2_lgtm.reports.wording import listed, number
from q2_lgtm.results.conventions import (
    COVERAGE,
    FALSE_DISCOVERY_RATE,
    N_REARRANGEMENTS,
    NO_TEST,
    Test,
)
from q2_lgtm.results.feature_curves import Compared
from q2_lgtm.results.feature_effects import CHANGE, DISTANCE, RICHNESS, SHANNON
from q2_lgtm.study.errors import counted

_METRICS = {
    SHANNON: "Shannon diversity is in bits.",
    RICHNESS: f"Richness is the number of features expected at a common depth {cite('hurlbert')}.",
    CHANGE: "Change from the previous visit is the Bray–Curtis dissimilarity, adjusted to the "
    "median gap between visits.",
    DISTANCE: "Distance from baseline is the Bray–Curtis dissimilarity from the subject's own "
    "baseline or, where subjects share none, from its first visit.",
}
_SCALES = {
    "relative abundance": "Relative abundances were divided by each sample's own scale, a "
    "precision-weighted mean of its features' log deviations from their usual values, without the "
    "features that seemed to change.",
    "absolute abundance": "Proportions were multiplied by each sample's total load.",
    "intensity": "Values were taken as given, and not as proportions.",
}


def what_was_compared(view: EffectsView, tested: Tested) -> str:
    compared, columns = tested.compared, view.names.columns
    rows = [row for row in tested.rows if not row.test.startswith(NO_TEST)]
    if not rows:
        return ""
    tests = list(dict.fromkeys(row.test for row in rows))
    if view.is_time(compared):
        what = (
            "The test is for any course over time that subjects share. The size is that of a "
            "steady trend between the quartiles of time, and each period is set against the first"
        )
    elif compared.is_interaction:
        first, second = columns.interacting[compared.covariate]
        what = f"This is the test of the interaction: whether the effect of {first} differs with "
        what += second
    elif Test.SCHEDULE_SHIFT in tests:
        what = (
            "All subjects follow one schedule, so their change at these times was compared with "
            "the same window at other times"
        )
    elif compared.is_scheduled:
        what = (
            "All subjects follow one schedule, so each was compared with itself at other times. "
            "That shows a change between these times, and not what caused it"
        )
    elif compared.own_controls:
        what = "Each subject was compared with itself, less what time did to all subjects"
        if any(map(has_own_trend, rows)):
            what += (
                ". Those in whom it changed have a trend of their own, so the test asks whether a "
                "change comes when it does. The test of change drops that trend and sets them "
                "against the rest: it finds more, but they may have been on that course anyway"
            )
    elif compared.is_fixed:
        what = "This is fixed for a subject, so different subjects were compared over the study"
        if compared.four_means is not None:
            what += f", and also in their change from baseline ({_baseline(view)})"
    else:
        what = "This changes little within subjects, so mostly different subjects were compared"
    largest = max(rows, key=lambda row: row.n_samples)
    behind = f"{'up to ' * view.names.is_metric}{_sampled(largest.n_samples, largest.n_subjects)}"
    if not compared.is_quantity and not compared.is_interaction:
        at_level = _sampled(largest.n_level_samples, largest.n_level_subjects)
        behind += f"; “{compared.level}” has {at_level}"
    blanks = (
        " Where one side has only zeros, a fold change has no interval and says only “large”: read "
        "the difference or the presence instead."
    ) * any(row.mean * row.reference_mean == 0 and not view.names.is_metric for row in rows)
    return f"{what}. The test ({'; '.join(tests)}) used {behind}.{blanks}"


def change_label(compared: Compared) -> str:
    """What the `change_` columns are of."""
    if compared.is_fixed:
        return "change from baseline"
    return "paired change" if compared.is_scheduled else "change against the rest"


def effect_methods(view: EffectsView, min_prevalence: float | None = None) -> list[str]:
    """For `methods_section`, which numbers the citations."""
    visits, columns = view.curves.visits, view.names.columns
    time = "time" if columns.state.lower() == "time" else f"time ({columns.state})"
    terms = _plainly([time, *columns.covariates, *columns.events])
    if columns.interacting:
        pairs = [f"{first} with {second}" for first, second in columns.interacting.values()]
        terms += f", and the interaction of {_plainly(pairs)}"
    return [
        f"In {_sampled(len(visits), len(visits.subject_ids))}, we tested "
        f"{what_was_tested(view, min_prevalence)} against {terms}, each given the others, with the "
        f"QIIME 2 plugin q2-lgtm {__version__}.",
        *response_methods(view),
        *testing_methods(view.effects.table, _baseline(view)),
        *size_methods(view),
    ]


def what_was_tested(view: EffectsView, min_prevalence: float | None = None) -> str:
    counts: dict[str, int] = {}
    for family in view.curves.families:
        counts[family.rank] = counts.get(family.rank, 0) + len(family.features)
    responses = _plainly([f"{n:,} {view.names.noun(rank, n)}" for rank, n in counts.items()])
    if min_prevalence:
        responses += f" found in at least {100 * min_prevalence:g}% of the samples"
    return responses


def response_methods(view: EffectsView) -> list[str]:
    return _metric_methods(view) if view.names.is_metric else _feature_methods(view)


def testing_methods(table: pd.DataFrame, baseline: str) -> list[str]:
    """Of the covariates in a table of effects, on topics or on features."""
    table = table.dropna(subset="p_value")
    if table.empty:
        return []

    def named(rows: pd.DataFrame) -> str:
        return _plainly(list(rows["covariate"].unique()))

    tests = "; ".join(
        f"{test} for {named(rows)}" for test, rows in table.groupby("test", sort=False)
    )
    changes = table.dropna(subset="change_p_value")
    fixed = named(table.dropna(subset="baseline_p_value"))
    lasting = named(table[[has_own_trend(row) for row in table.itertuples()]])
    scheduled = named(changes[changes["test"] == Test.SCHEDULE_SHIFT])
    return [
        "Each score test pooled a steady effect with effects confined to part of the study, and "
        "allowed for subjects' own levels and autocorrelation.",
        f"P-values came from up to {N_REARRANGEMENTS:,} rearrangements ({tests}), and the smallest "
        f"from an exponential tail fitted to them {cite('permutation_tail')}.",
        f"For {fixed}, groups were also compared at baseline ({baseline}), by unadjusted p-values, "
        "and in their change from it." * bool(fixed),
        f"For {lasting}, the subjects whose value changed were given a trend of their own; a "
        "second test, of change, compared them with the rest without that trend." * bool(lasting),
        f"For {scheduled}, a second test was of the paired change within subjects."
        * bool(scheduled),
        "Tests of change were corrected as a family of their own, and either test could pass."
        * bool(fixed or lasting or scheduled),
    ]


def size_methods(view: EffectsView) -> list[str]:
    columns = view.names.columns
    unit = "Subjects were taken as independent, and were"
    if columns.has_clusters:
        n_clusters = len(set(view.curves.visits.clusters))
        unit = f"The {n_clusters:,} groups of subjects with the same {columns.cluster} were"
    has_ranks = len({family.rank for family in view.curves.families}) > 1
    return [
        f"The false discovery rate was held at {FALSE_DISCOVERY_RATE:.0%} {cite('fdr')} within "
        f"each covariate{' and rank' * has_ranks}, over its levels.",
        _references(view),
        f"{unit} the unit of the tests and of the {COVERAGE:.0%} jackknife intervals "
        f"{cite('jackknife')}, which are not adjusted for multiple comparisons.",
    ]


def _feature_methods(view: EffectsView) -> list[str]:
    return [
        _SCALES[view.effects.unit],
        "Tests of features used the ranks of all of a feature's values, zeros included, and of its "
        "non-zero values alone. Any that compared changes or effects between groups used logs.",
        "They allowed for log read depth, and reads were thinned where depth followed the "
        "covariate." * view.curves.has_depths,
        "Fold changes are adjusted ratios of means, zeros included.",
    ]


def _metric_methods(view: EffectsView) -> list[str]:
    return [
        *(_METRICS.get(feature, "") for _, feature in view.names.labels),
        "Tests of metrics used their values and normal scores, and their sizes are adjusted "
        "differences of means.",
    ]


def _references(view: EffectsView) -> str:
    columns, levels, quantities = view.names.columns, {}, []
    for compared in view.curves.compared:
        if compared.covariate in columns.covariates and not compared.is_quantity:
            levels[compared.covariate] = f"“{compared.reference}” for {compared.covariate}"
        elif compared.is_quantity and compared.covariate not in columns.interacting:
            values = f"its {compared.level} against its {compared.reference}"
            quantities.append(f"for {compared.covariate}, {values}")
    verb = "level was" if len(levels) == 1 else "levels were"
    references = f"The reference {verb} {_plainly(list(levels.values()))}. " * bool(levels)
    return f"{references}Sizes compare, {'; '.join(quantities)}."


def _baseline(view: EffectsView) -> str:
    until = view.curves.baseline_until or 0
    is_span = until > view.curves.visits.times.min()
    return f"{'up to ' * bool(is_span)}{view.names.time_point} {number(until, 4)}"


def _sampled(n_samples: float, n_subjects: float) -> str:
    return f"{counted(int(n_samples), 'sample')} from {counted(int(n_subjects), 'subject')}"


def _plainly(items: list[str]) -> str:
    return listed(items, len(items)).unescape()
