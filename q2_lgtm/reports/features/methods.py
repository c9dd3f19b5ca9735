"""What was compared, and the methods for a paper."""

from q2_lgtm import __version__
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
        if any(row.change_p_value >= 0 for row in rows):
            what += (
                ". The test of change sets those in whom it changed against the rest, and doesn't "
                "allow for a course that they were on anyway"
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
    return f"{what}. The test ({'; '.join(tests)}) used {behind}."


def change_label(compared: Compared) -> str:
    """What the `change_` columns are of."""
    if compared.is_fixed:
        return "change from baseline"
    return "paired change" if compared.is_scheduled else "change against the rest"


def effect_methods(view: EffectsView, min_prevalence: float | None = None) -> list[str]:
    """For `methods_section`, which numbers the citations."""
    visits, names = view.curves.visits, view.names
    columns = names.columns
    counts: dict[str, int] = {}
    for family in view.curves.families:
        counts[family.rank] = counts.get(family.rank, 0) + len(family.features)
    responses = _plainly([f"{n:,} {names.noun(rank, n)}" for rank, n in counts.items()])
    if min_prevalence:
        responses += f" found in at least {100 * min_prevalence:g}% of the samples"
    time = "time" if columns.state.lower() == "time" else f"time ({columns.state})"
    terms = _plainly([time, *columns.covariates, *columns.events])
    if columns.interacting:
        pairs = [f"{first} with {second}" for first, second in columns.interacting.values()]
        terms += f", and the interaction of {_plainly(pairs)}"
    unit = "Subjects were taken as independent, and were"
    if columns.has_clusters:
        n_clusters = len(set(visits.clusters))
        unit = f"The {n_clusters:,} groups of subjects with the same {columns.cluster} were"
    return [
        f"In {_sampled(len(visits), len(visits.subject_ids))}, we tested {responses} against "
        f"{terms}, each given the others, with the QIIME 2 plugin q2-lgtm {__version__}.",
        *(_metric_methods(view) if names.is_metric else _feature_methods(view)),
        _references(view),
        "Each score test pooled a steady effect with effects confined to part of the study, and "
        "allowed for subjects' own levels and autocorrelation.",
        _tests(view),
        f"{unit} the unit of the tests and of the {COVERAGE:.0%} jackknife intervals "
        f"{cite('jackknife')}, which are not adjusted for multiple comparisons.",
        _change(view),
        _lasting(view),
        f"The false discovery rate was held at {FALSE_DISCOVERY_RATE:.0%} {cite('fdr')} within "
        f"each covariate{' and rank' * (len(counts) > 1)}, over its levels.",
    ]


def _feature_methods(view: EffectsView) -> list[str]:
    return [
        _SCALES[view.effects.unit],
        "Tests used the ranks of all of a feature's values, zeros included, and of its non-zero "
        "values alone.",
        "They allowed for log read depth, and reads were thinned where depth followed the "
        "covariate." * view.curves.has_depths,
        "Fold changes are adjusted ratios of means, zeros included.",
    ]


def _metric_methods(view: EffectsView) -> list[str]:
    return [
        *(_METRICS.get(feature, "") for _, feature in view.names.labels),
        "Tests used each metric's values and their normal scores, and sizes are adjusted "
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


def _tests(view: EffectsView) -> str:
    covariates: dict[str, list[str]] = {}
    for test, name in view.effects.table[["test", "covariate"]].drop_duplicates().to_numpy():
        if not test.startswith(NO_TEST):
            covariates.setdefault(test, []).append(name)
    tests = "; ".join(f"{test} for {_plainly(names)}" for test, names in covariates.items())
    return (
        f"P-values came from up to {N_REARRANGEMENTS:,} rearrangements ({tests}), and the smallest "
        f"from an exponential tail fitted to them {cite('permutation_tail')}."
    ) * bool(tests)


def _change(view: EffectsView) -> str:
    if not view.effects.table["baseline_p_value"].notna().any():
        return ""
    return (
        f"Groups of subjects were also compared at baseline ({_baseline(view)}), by unadjusted "
        "p-values, and in their change from it."
    )


def _lasting(view: EffectsView) -> str:
    names = [
        tested.compared.covariate
        for tested, *_ in view.comparisons
        if not (tested.compared.is_fixed or tested.compared.is_scheduled)
        and any(row.change_p_value >= 0 for row in tested.rows)
    ]
    return (
        f"For {_plainly(list(dict.fromkeys(names)))}, subjects in whom it changed were also "
        "compared with the rest without a trend of their own."
    ) * bool(names)


def _baseline(view: EffectsView) -> str:
    until = view.curves.baseline_until or 0
    is_span = until > view.curves.visits.times.min()
    return f"{'up to ' * bool(is_span)}{view.names.time_point} {number(until, 4)}"


def _sampled(n_samples: float, n_subjects: float) -> str:
    return f"{counted(int(n_samples), 'sample')} from {counted(int(n_subjects), 'subject')}"


def _plainly(items: list[str]) -> str:
    return listed(items, len(items)).unescape()
