"""The results as tables for a paper: names and units, in files named after their covariate."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from q2_lgtm.reports.features.methods import change_label
from q2_lgtm.reports.features.view import EffectsView
from q2_lgtm.results.conventions import COVERAGE
from q2_lgtm.results.feature_effects import SIZES
from q2_lgtm.results.spreadsheet import to_tsv

_CI = f"{COVERAGE:.0%} CI"
_CHANGE = "\0"  # in a heading, what each covariate's test of change is of
_TESTS = {
    "p_value": "p-value",
    "q_value": "q-value",
    "change_p_value": f"{_CHANGE}: p-value",
    "change_q_value": f"{_CHANGE}: q-value",
    "baseline_p_value": "p-value at baseline",
}
_COUNTS = {
    "n_samples": "samples",
    "n_subjects": "subjects",
    "n_level_samples": "samples at the level",
    "n_level_subjects": "subjects at the level",
}


def file_names(view: EffectsView) -> dict[str, tuple[str, str]]:
    """Each covariate's files: of the whole study, and by period."""
    names: dict[str, tuple[str, str]] = {}
    taken: set[str] = set()
    for covariate in dict.fromkeys(ranks[0].compared.covariate for ranks in view.comparisons):
        stem = re.sub(r"\W+", "_", covariate).strip("_")[:50]
        while stem.casefold() in taken:  # some file systems ignore case
            stem += "_"
        taken.add(stem.casefold())
        names[covariate] = f"{view.key}-{stem}.tsv", f"{view.key}-{stem}-by-period.tsv"
    return names


def paper_tables(view: EffectsView) -> Iterator[tuple[str, str]]:
    """Each file's name and text. A column that is blank for a covariate is left out."""
    table = view.effects.table.sort_values("p_value", kind="stable")
    changes = {each.covariate: change_label(each) for each in reversed(view.curves.compared)}
    for place, rows in enumerate((table, view.effects.periods)):
        columns = _columns(view, rows)
        for covariate, names in file_names(view).items():
            is_mine = columns["covariate"] == covariate
            mine = {
                name.replace(_CHANGE, changes[covariate]): each[is_mine]
                for name, each in columns.items()
            }
            kept = {n: v for n, v in mine.items() if v.dtype != float or not np.isnan(v).all()}
            yield names[place], to_tsv(pd.DataFrame(kept))


def _columns(view: EffectsView, rows: pd.DataFrame) -> dict[str, np.ndarray]:
    names, given = view.names, {name: values.to_numpy() for name, values in rows.items()}
    # An interaction's plain means would pool the very levels that it compares.
    pooled = [each.level for each in view.curves.compared if each.is_interaction]
    for name in ("mean", "reference_mean"):
        given[name] = np.where(rows["level"].isin(pooled), np.nan, given[name])
    keys = list(zip(given["rank"], given["feature"], strict=True))
    columns = {"name": np.array([names.labels[key] for key in keys], object)}
    if names.is_metric:
        columns["unit"] = np.array([names.unit_of(feature) for _, feature in keys], object)
    else:
        columns |= {"feature ID": given["feature"], "rank": given["rank"]}
    columns |= {name: given[name] for name in ("covariate", "level", "reference")}
    if "start" in given:
        columns |= {f"period's {end} ({names.time_point})": given[end] for end in ("start", "end")}

    scale = 100 if names.is_share else 1
    unit = "percentage points" if names.is_share else names.unit
    in_unit = "" if names.is_metric else f" ({unit})"
    of_means = " (%)" if names.is_share else in_unit

    def add(label: str, fields: tuple[str, ...], factor: float = 1) -> None:
        for end, field in zip(("", f", {_CI} lower", f", {_CI} upper"), fields, strict=False):
            if field in given:
                columns[label + end] = _four_digits(given[field].astype(float) * factor)

    for prefix, what in (("", ""), ("change_", f"{_CHANGE}: ")):
        fields = tuple(prefix + size for size in SIZES)
        add(f"{what}log2 fold change", fields[:3])
        add(f"{what}difference{in_unit}", fields[3:], scale)
    prevalence = ("prevalence_difference", "prevalence_lower", "prevalence_upper")
    add("difference in prevalence (percentage points)", prevalence, 100)
    add(f"plain mean at the level{of_means}", ("mean",), scale)
    add(f"plain mean at the reference{of_means}", ("reference_mean",), scale)
    for field, label in _TESTS.items():
        add(label, (field,))
    for field, label in _COUNTS.items():
        if field in given:
            columns[label] = rows[field].astype("Int64").to_numpy(object)
    return columns | ({"test": given["test"]} if "test" in given else {})


def _four_digits(values: np.ndarray) -> np.ndarray:
    return np.array([f"{value:.4g}" for value in values.tolist()], float)
