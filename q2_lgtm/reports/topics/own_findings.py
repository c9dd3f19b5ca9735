"""What the abstract says of single features and of diversity. Their sections have the rest."""

from markupsafe import Markup

from q2_lgtm.reports.features.claims import Fit, Form
from q2_lgtm.reports.features.findings import findings_in_full
from q2_lgtm.reports.features.view import EffectsView, Tested
from q2_lgtm.reports.page import rich
from q2_lgtm.reports.wording import listed
from q2_lgtm.results.feature_curves import Compared
from q2_lgtm.results.feature_effects import SHANNON


def with_findings(view: EffectsView | None, covariate: str) -> dict[tuple[str, str], Tested]:
    """Each level and reference under which some feature passed, the one with most first."""
    found = [
        tested
        for tested, *_ in (view.comparisons if view else ())
        if tested.compared.covariate == covariate and tested.passed
    ]
    found.sort(key=lambda tested: -len(tested.passed))
    return {(tested.compared.level, tested.compared.reference): tested for tested in found}


def leading_feature(view: EffectsView, tested: Tested) -> Markup:
    """How many passed, and the first of them. It can follow a comma or start a sentence."""
    n_passed, nouns = len(tested.passed), view.names.noun(tested.rank, tested.n_tested)
    verb = "passes its own test" if n_passed == 1 else "pass their own tests"
    count = f"{n_passed:,} of {tested.n_tested:,} {nouns} {verb}"
    if not tested.claims:
        return rich("{}, with sizes too uncertain to give.", count)
    link = ":" if n_passed == 1 else ". Among them,"
    return rich("{}{} {}", count, link, findings_in_full(view, tested)[1])


def diversity_finding(view: EffectsView) -> Markup:
    """Which way Shannon diversity goes, and which other metrics passed."""
    ways: dict[str, list[str]] = {"higher": [], "lower": []}
    passed: dict[str, dict[str, None]] = {}  # the covariates under which each metric did
    for tested, *_ in view.comparisons:
        for row in tested.passed:
            passed.setdefault(row.feature, {})[row.covariate] = None
        for claim in tested.claims:
            is_plain = claim.form == Form.AVERAGE and claim.fit == Fit.FULL
            is_within_level = tested.compared.covariate in view.names.columns.interacting
            if claim.row.feature == SHANNON and is_plain and not is_within_level:
                way = "higher" if claim.size[0] > 0 else "lower"
                ways[way].append(_condition(view, tested.compared))
    heading = rich("<b>Diversity and stability:</b>")
    if not passed:
        return rich("{} no metric passes its test.", heading)
    directions = [rich("{} {}", way, listed(where, 3)) for way, where in ways.items() if where]
    if not directions:
        return rich("{} there are differences in {}.", heading, _by_covariates(passed))
    text = rich("{} {} is {}.", heading, SHANNON, Markup("; ").join(directions))
    if others := {metric: under for metric, under in passed.items() if metric != SHANNON}:
        text += rich(" There are also differences in {}.", _by_covariates(others))
    return text


def _by_covariates(passed: dict[str, dict[str, None]]) -> Markup:
    """Metrics that passed under the same covariates are named together."""
    metrics: dict[Markup, list[str]] = {}
    for metric, covariates in passed.items():
        metrics.setdefault(listed(covariates, 3), []).append(metric)
    return Markup("; ").join(rich("{} (with {})", listed(x), under) for under, x in metrics.items())


def _condition(view: EffectsView, compared: Compared) -> str:
    if view.is_time(compared):
        return "later in the study"
    if compared.covariate in view.names.columns.events:
        return f"after {compared.covariate}"
    if compared.is_quantity:
        return f"at higher {compared.covariate}"
    return f"for {compared.covariate} “{compared.level}” than “{compared.reference}”"
