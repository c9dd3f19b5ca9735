"""The metadata columns that a study uses, and whether the metadata has them."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches

import pandas as pd

from q2_lgtm.study.errors import InputError, examples
from q2_lgtm.study.limits import MAX_COVARIATES, check_limit


@dataclass(frozen=True)
class Columns:
    state: str
    individual_id: str
    covariates: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    events: tuple[str, ...] = ()
    allow_mixed_samples: bool = False
    cluster: str | None = None  # what subjects share, such as a cage
    baseline_until: float | None = None  # the last time before treatment
    interactions: tuple[str, ...] = ()  # each as `a::b`
    state_order: tuple[str, ...] = ()  # visit labels, each as `label` or `label::time`
    time_origin: str | None = None  # `study` or `subject`; unsaid, dates must make both alike

    @property
    def names(self) -> list[str]:
        return [self.state, self.individual_id, *self.covariates, *self.events]

    @property
    def has_clusters(self) -> bool:
        """Naming the subject column as the cluster says that subjects are independent."""
        return self.cluster not in (None, self.individual_id)

    @property
    def interacting(self) -> dict[str, tuple[str, str]]:
        """The two columns of each interaction. A name may itself hold `::`."""
        modelled = (*self.covariates, *self.events)
        pairs = {f"{a}::{b}": (a, b) for a in modelled for b in modelled if a != b}
        return {name: pairs[name] for name in self.interactions if name in pairs}


def check_columns(metadata: pd.DataFrame, columns: Columns) -> None:
    names = columns.names
    check_limit(len(names) - 2, MAX_COVARIATES, "The study", "covariates", "Name fewer.")
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise InputError(
            f"Columns named more than once: {examples(repeated)}. Give each column one role. "
            "Time and subject are always modelled, so leave them out of the covariates."
        )
    check_present(metadata, [*names, *columns.categorical])
    if unknown := [name for name in columns.interactions if name not in columns.interacting]:
        raise InputError(
            f"Can't use the interactions {examples(unknown)}. Write each as `a::b`, with two of "
            f"the covariates: {examples(columns.covariates, 20)}. Every covariate's effect may "
            "already change over time."
        )
    groups = {columns.individual_id, *columns.covariates}
    if stray := [name for name in columns.categorical if name not in groups]:
        raise InputError(
            f"The categorical columns {examples(stray)} are not among the covariates. "
            "Name them as covariates too, or leave them out."
        )


def check_present(metadata: pd.DataFrame, names: Sequence[str]) -> None:
    for name in names:
        if name not in metadata:
            raise InputError(_absence(metadata, name))


def _absence(metadata: pd.DataFrame, name: str) -> str:
    known = f"Its columns are {examples(metadata.columns, 30)}."
    if name.casefold() == str(metadata.index.name).casefold():
        return (
            f"{name!r} is the metadata's ID column, which names samples. Name a column that has "
            f"the subject, time or covariate of each sample. {known}"
        )
    by_folded = {column.casefold(): column for column in metadata}
    if all(part.strip() in metadata for part in name.split(",")) and "," in name:
        known = "Give each name on its own: on the command line, with spaces and no commas."
    elif close := get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.8):
        known = f"Did you mean {by_folded[close[0]]!r}? Names must match exactly, in case too."
    return f"The metadata has no column {name!r}. {known}"
