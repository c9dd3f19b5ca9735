"""One subject ID on several samples at the same times: one individual, or IDs used twice?

Animals numbered from 1 within each group look just like one animal sampled at two body sites, so
the study is read as it stands, and the user is told what to do if they are different animals.
"""

import numpy as np
import pandas as pd

from q2_lgtm.study.errors import InputError, counted, examples
from q2_lgtm.study.visits import Visits


def notes_on_repeats(visits: Visits, metadata: pd.DataFrame) -> list[str]:
    """Names the column that tells repeats apart: a covariate if one does, or else the unused column
    with the fewest values."""
    groups = [name for name in visits.columns.covariates if visits.is_categorical(name)]
    for name in groups:
        if len(shared := _split_subjects(visits, visits.frame[name])):
            return [_statement(visits, shared, name)]
    if not len(shared := _split_subjects(visits, visits.sample_ids.to_series())):
        return []
    unused = metadata.loc[visits.sample_ids].drop(columns=visits.columns.names)
    for name, n_values in unused.nunique().sort_index().sort_values(kind="stable").items():
        is_groups = 1 < n_values <= len(visits) / 2
        if is_groups and _split_subjects(visits, unused[name]).equals(shared):
            return [_statement(visits, shared, name)]
    return [_statement(visits, shared, None)]


def check_averaging(visits: Visits) -> None:
    """A network averages repeats, which would wipe out a column that tells most of them apart."""
    if visits.columns.allow_mixed_samples:
        return
    for name in filter(visits.is_categorical, visits.columns.covariates):
        shared = _split_subjects(visits, visits.frame[name])
        if len(shared) > len(visits.subject_ids) / 2:
            raise InputError(
                f"{_statement(visits, shared, name)} A network takes one sample of a subject at "
                "each time, so do the same for body sites. To average them all the same, set "
                "`allow_mixed_samples`."
            )


def _split_subjects(visits: Visits, column: pd.Series) -> pd.Index:
    """The subjects that have two values of the column at once, at most of their visits."""
    is_new = (np.diff(visits.subjects, prepend=-1) != 0) | (np.diff(visits.times, prepend=0) != 0)
    if is_new.all():
        return visits.subject_ids[:0]
    is_split = column.groupby(is_new.cumsum()).nunique().to_numpy() > 1
    owners = visits.subjects[is_new]
    n_split = np.bincount(owners, is_split)
    return visits.subject_ids[(n_split > 1) & (n_split > np.bincount(owners) / 2)]


def _statement(visits: Visits, shared: pd.Index, name: str | None) -> str:
    subject = visits.columns.individual_id
    differing = "" if name is None else f" that differ in {name!r}"
    joined = "" if name is None else f", such as by joining {name!r} and {subject!r}"
    return (
        f"At most of their visits, {counted(len(shared), 'ID')} in {subject!r} "
        f"({examples(shared, 3)}) had several samples{differing}. Each ID is taken as one "
        "individual. If they are different animals or people, give each an ID of its "
        f"own{joined}."
    )
