"""Columns that put each subject in one group, such as a phenotype."""

from dataclasses import replace

import numpy as np
import pandas as pd

from q2_lgtm.study.columns import Columns
from q2_lgtm.study.errors import InputError, counted, examples
from q2_lgtm.study.visits import Visits


def with_group(columns: Columns, name: str | None) -> Columns:
    """The columns with a phenotype or group as their last, categorical, covariate."""
    if name is None:
        return columns
    covariates = (*(other for other in columns.covariates if other != name), name)
    categorical = tuple(dict.fromkeys((*columns.categorical, name)))
    return replace(columns, covariates=covariates, categorical=categorical)


def subject_values(visits: Visits, column: str) -> np.ndarray:
    """Each subject's level of a categorical column as a code, or -1 where it is blank."""
    return visits.frame[column].groupby(visits.subjects).first().array.codes.astype(np.intp)


def check_groups(cells: pd.Series, subjects: pd.Series, role: str) -> None:
    """A phenotype or group is fixed for each subject, and has subjects to compare."""
    by_subject = cells.groupby(subjects, observed=True)
    if len(changing := (counts := by_subject.nunique()).index[counts > 1]):
        raise InputError(
            f"The {role} {cells.name!r} changes over time for {counted(len(changing), 'subject')}: "
            f"{examples(changing)}. It must be fixed for each subject. A column that changes can "
            "be a covariate of a network."
        )
    sizes = by_subject.first().value_counts(sort=False)
    if len(sizes) < 2 or sizes.min() < 2:
        shown = examples(f"{name}: {size}" for name, size in sizes.sort_values().items())
        raise InputError(
            f"The {role} {cells.name!r} needs two or more groups, each of at least two subjects "
            f"with enough samples, and has {shown or 'none'}. Merge or remove the small groups. A "
            "quantity can be a covariate of a network."
        )
