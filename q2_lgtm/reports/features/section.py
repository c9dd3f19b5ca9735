"""The section in which a reader picks a comparison and a feature. assets/effects.js draws it.

The page itself holds the leading rows of each comparison. All results, and the curves, are in
scripts that it loads when they are needed.
"""

from collections.abc import Iterator
from typing import Any

from q2_lgtm.reports.charts import BLUE, INK, RED, palette, rounded
from q2_lgtm.reports.features.claims import Row, size_of
from q2_lgtm.reports.features.findings import findings_in_full, title
from q2_lgtm.reports.features.methods import change_label, what_was_compared
from q2_lgtm.reports.features.names import span
from q2_lgtm.reports.features.tables import file_names, paper_tables
from q2_lgtm.reports.features.view import EffectsView, Tested, least_p_value
from q2_lgtm.reports.page import Section, Widget, data_script
from q2_lgtm.results.conventions import COVERAGE, NO_TEST
from q2_lgtm.results.feature_curves import LevelCurves
from q2_lgtm.results.feature_effects import SIZES

_MOST_DRAWN, _DRAWN_IF_NONE_PASSED = 25, 10  # rows of a figure
_FEATURES_IN_A_SCRIPT = 100
_TABLE_COLUMNS = (
    *SIZES,
    *(f"change_{size}" for size in SIZES),
    *("prevalence_difference", "mean", "reference_mean"),
    *("q_value", "change_q_value", "baseline_p_value"),
)


def effects_section(view: EffectsView, heading: str) -> Section:
    names, files = view.names, file_names(view)
    places = {key: place for place, key in enumerate(names.labels)}
    covariates = [curves.covariate for curves in view.curves.families[0].covariates]
    ranks = list(dict.fromkeys(rank for rank, _ in places))
    comparisons = []
    for by_rank in view.comparisons:
        compared = by_rank[0].compared
        comparisons.append(
            {
                "title": title(view, compared),
                "covariate": compared.covariate,
                "level": compared.level,
                "reference": compared.reference,
                "curves": covariates.index(compared.covariate),
                "clock": names.clock(compared.covariate),
                "change": change_label(compared),
                "isEvent": names.event(compared.covariate) is not None,
                "isTime": view.is_time(compared),
                "isInteraction": compared.is_interaction,
                "files": files[compared.covariate],
                "ranks": [_leaders(view, tested, places) for tested in by_rank],
            }
        )
    data = {
        "key": view.key,
        "isMetric": names.is_metric,
        "isShare": names.is_share,
        "unit": names.unit,
        "coverage": f"{COVERAGE:.0%}",
        "clusters": names.columns.cluster if names.columns.has_clusters else "subject",
        "colours": {"higher": RED, "lower": BLUE, "ink": INK},
        "nouns": [[names.noun(rank, 1), names.noun(rank)] for rank in ranks],
        "labels": list(names.labels.values()),
        "units": [names.unit_of(feature) for _, feature in places] if names.is_metric else None,
        "ranks": [ranks.index(rank) for rank, _ in places],
        "scripts": [start for start, _, _ in _script_contents(view)],
        "comparisons": comparisons,
        "first": next((i for i, each in enumerate(view.comparisons) if each[0].passed), 0),
    }
    return Section(heading, [Widget("effects", data, view.key, lambda: _files(view, places))])


def _leaders(
    view: EffectsView, tested: Tested, places: dict[tuple[str, str], int]
) -> dict[str, Any]:
    """What passed or, if nothing did, what came nearest."""
    rows = tested.passed[:_MOST_DRAWN]
    if view.names.is_metric or not rows:
        most = _MOST_DRAWN if view.names.is_metric else _DRAWN_IF_NONE_PASSED
        ordered = {row.Index: row for row in (*rows, *sorted(tested.rows, key=least_p_value))}
        rows = list(ordered.values())[:most]
    periods = sorted({(each.start, each.end) for row in rows for each in view.periods_of(row)})
    passed, in_folds = {row.Index for row in tested.passed}, not view.names.is_metric

    def drawn(row: Row) -> dict[str, Any]:
        return {
            "response": places[row.rank, row.feature],
            "passed": row.Index in passed,
            "size": _short(size_of(row, in_folds)),
            "change": _short(size_of(row, in_folds, "change_")),
            "periods": [
                [periods.index((each.start, each.end)), *_short(size_of(each, in_folds))]
                for each in view.periods_of(row)
            ],
        }

    return {
        "compared": what_was_compared(view, tested),
        "findings": findings_in_full(view, tested),
        "nTested": tested.n_tested,
        "nPassed": len(passed),
        "periods": [span(*period) for period in periods],
        "rows": list(map(drawn, rows)),
    }


def _short(values: tuple[float, ...]) -> list[float | None]:
    return [float(f"{value:.3g}") if value == value else None for value in values]


def _files(view: EffectsView, places: dict[tuple[str, str], int]) -> Iterator[tuple[str, str]]:
    yield from paper_tables(view)
    yield data_script(f"{view.key}-results", _results(view, places))
    for start, covariates, block in _script_contents(view):
        yield data_script(f"{view.key}-curves-{start}", [_curves(c, block) for c in covariates])


def _script_contents(view: EffectsView) -> Iterator[tuple[int, tuple[LevelCurves, ...], slice]]:
    """Of each script of curves: its first response's place, and which curves it holds."""
    offset = 0
    for family in view.curves.families:
        for start in range(0, len(family.features), _FEATURES_IN_A_SCRIPT):
            yield offset + start, family.covariates, slice(start, start + _FEATURES_IN_A_SCRIPT)
        offset += len(family.features)


def _results(view: EffectsView, places: dict[tuple[str, str], int]) -> dict[str, Any]:
    rows = [
        (number, row)
        for number, by_rank in enumerate(view.comparisons)
        for tested in by_rank
        for row in sorted(tested.rows, key=least_p_value)
    ]
    passed = {row.Index for ranks in view.comparisons for each in ranks for row in each.passed}
    table = view.effects.table.loc[[row.Index for _, row in rows]]
    return {
        "comparison": [number for number, _ in rows],
        "response": [places[row.rank, row.feature] for _, row in rows],
        "passed": [int(row.Index in passed) for _, row in rows],
        "untested": [row.test.partition(NO_TEST)[2] or None for _, row in rows],
        "ids": [feature for _, feature in places],
    } | {name: rounded(table[name].to_numpy(float), 6).tolist() for name in _TABLE_COLUMNS}


def _curves(curves: LevelCurves, block: slice) -> dict[str, Any]:
    arrays = {name: getattr(curves, name)[block] for name in ("mean", "lower", "upper", "dots")}
    return (
        {"levels": curves.levels, "colours": palette(len(curves.levels))}
        | {name: values.tolist() for name, values in curves.cells.items()}
        | {name: rounded(values, digits=3).tolist() for name, values in arrays.items()}
    )
