"""What a study's design can't tell apart, found from its metadata before any training."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd

from q2_lgtm.evidence.association import Variable
from q2_lgtm.evidence.design import NEARLY_SHARED, Design
from q2_lgtm.evidence.terms import since_event
from q2_lgtm.study import InputError, Visits
from q2_lgtm.study.errors import counted, examples

_FIXED, _NEARLY_FIXED = 0.999, 0.7  # shares of one covariate's variation that another explains
_FEWEST_CARRIERS = 3


def check_design(visits: Visits) -> tuple[str, ...]:
    """Refuses columns that can't inform a model, and states what the rest can't separate."""
    covariates = [Variable.of(visits, name) for name in visits.columns.covariates]
    subjects = visits.subjects
    statements: list[str] = []
    for covariate in covariates:
        _refuse_uninformative(covariate, subjects)
        statements += _sparseness(covariate, subjects)
    for name in visits.columns.events:
        statements += _event(visits, name)
    statements += _schedules(visits)
    for first, second in combinations(covariates, 2):
        statements += _confounding(first, second)
    return tuple(statements)


def fixed_by_time(visits: Visits) -> list[str]:
    """The covariates and events that all subjects have on one schedule."""
    design = Design(visits)
    return [name for name in design.terms if design.is_scheduled(name)]


def _refuse_uninformative(covariate: Variable, subjects: np.ndarray) -> None:
    name, levels, recorded = covariate.name, covariate.levels, covariate.codes >= 0
    if len(levels) < 2:
        state = f"is {examples(levels)} wherever it is filled in" if len(levels) else "is all blank"
        blanks = " If blanks mean `no`, write that." if len(levels) and not recorded.all() else ""
        raise InputError(
            f"Covariate {name!r} {state}, so there is nothing to compare. "
            f"Leave it out of the covariates.{blanks}"
        )
    if covariate.is_quantity or len(levels) == 2:
        return
    if len(levels) > recorded.sum() / 2:
        raise InputError(
            f"Covariate {name!r} has {len(levels):,} levels in {counted(recorded.sum(), 'sample')} "
            f"({examples(levels, 3)}), so it names samples rather than groups. Merge its levels, "
            "write it as numbers if it is a quantity, or leave it out."
        )
    carriers = _carriers(covariate, subjects)
    if carriers.sum() == len(levels) == len(np.unique(subjects[recorded])):
        raise InputError(
            f"Covariate {name!r} has a level for each subject ({examples(levels, 3)}), and the "
            "subject is always modelled. Leave it out of the covariates."
        )


def _carriers(covariate: Variable, subjects: np.ndarray) -> np.ndarray:
    """(levels,) how many subjects ever have each."""
    n_subjects = subjects[-1] + 1
    pairs = pd.unique((covariate.codes * n_subjects + subjects)[covariate.codes >= 0])
    return np.bincount(pairs // n_subjects)


def _sparseness(covariate: Variable, subjects: np.ndarray) -> Iterator[str]:
    name, blank = covariate.name, covariate.codes < 0
    if blank.mean() > 0.5:
        yield (
            f"Covariate {name!r} is blank in {blank.sum():,} of {len(blank):,} samples. Its effect "
            "rests on the rest, and other effects are adjusted for it only there."
        )
    if covariate.is_quantity:
        return
    carriers = _carriers(covariate, subjects)
    rare = (carriers < _FEWEST_CARRIERS) & (carriers <= subjects[-1])
    if rare.any():
        yield (
            f"In {name!r}, only one or two subjects have {examples(covariate.levels[rare])}. The "
            "effect of such a level can't be separated from what is peculiar to those subjects."
        )


def _schedules(visits: Visits) -> Iterator[str]:
    design, time = Design(visits), visits.columns.state
    for name in design.terms:
        share = design.explained_by_time(name)
        if design.is_scheduled(name):
            yield (
                f"{name!r} is fixed by {time!r}: nobody is a control at the same time. The study "
                "can show a change at those times, but can't separate it from whatever else "
                "happened then."
            )
        elif share > NEARLY_SHARED:
            yield (
                f"{name!r} is nearly fixed by {time!r} ({share:.0%} of its variation). It is "
                "tested only where subjects differ at the same time, so an effect may be missed."
            )


def _event(visits: Visits, name: str) -> Iterator[str]:
    times = visits.frame[name].groupby(visits.subjects)
    if (differs := times.nunique(dropna=False).to_numpy() > 1).any():
        raise InputError(
            f"Event column {name!r} changes within {counted(differs.sum(), 'subject')}"
            f": {examples(visits.subject_ids[differs])}. Give the time of one event, such as the "
            "first, in every row of a subject, or leave all of its rows blank."
        )
    if not times.count().any():
        raise InputError(f"Event column {name!r} is all blank. Leave it out.")
    since = since_event(visits, name)
    after = since >= 0
    if not after.any():
        raise InputError(
            f"No sample was taken at or after its subject's time in the event column {name!r}. "
            f"Give event times in the unit and from the origin of {visits.columns.state!r}."
        )
    n_seen = len(np.intersect1d(visits.subjects[after], visits.subjects[since < 0]))
    if n_seen < min(_FEWEST_CARRIERS, len(visits.subject_ids)):
        yield (
            f"The event {name!r} has samples both before and after it in "
            f"{counted(n_seen, 'subject')}, so its effect can't be separated from differences "
            "between subjects."
        )


def _confounding(first: Variable, second: Variable) -> Iterator[str]:
    forward, backward = first.explained_by(second), second.explained_by(first)
    if min(forward, backward) > _FIXED and np.array_equal(first.codes < 0, second.codes < 0):
        raise InputError(
            f"Covariates {first.name!r} and {second.name!r} carry the same information, so "
            "neither's effect can be told from the other's. Keep one of them."
        )
    fixed, fixing = (first, second) if forward >= backward else (second, first)
    if max(forward, backward) > _FIXED:
        yield (
            f"{fixed.name!r} is fixed by {fixing.name!r} wherever both are filled in, so its "
            f"effect can't be separated from that of {fixing.name!r}."
        )
    elif max(forward, backward) > _NEARLY_FIXED:
        yield (
            f"{fixing.name!r} accounts for {max(forward, backward):.0%} of the variation in "
            f"{fixed.name!r}. Each is tested given the other, so both may look weak even if one "
            "matters."
        )
