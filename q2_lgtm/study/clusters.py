"""What subjects share, such as a cage: the unit that is independent."""

import pandas as pd

from q2_lgtm.study.columns import Columns, check_present
from q2_lgtm.study.covariates import as_ids
from q2_lgtm.study.errors import InputError, counted, examples
from q2_lgtm.study.labels import distinct_labels


def read_clusters(metadata: pd.DataFrame, columns: Columns, subjects: pd.Series) -> pd.Categorical:
    """Each sample's cluster. `subjects` has each sample's subject, by sample ID."""
    name = str(columns.cluster)
    if name in columns.names:
        raise InputError(
            f"Column {name!r} is the `cluster_column`, and has another role too. Give each column "
            "one role: clusters are the units that are compared, so their effect can't be tested."
        )
    check_present(metadata, [name])
    clusters = pd.Series(
        distinct_labels(as_ids(metadata.loc[subjects.index, name])), subjects.index
    )
    if len(blank := subjects[clusters.isna()].unique()):
        raise InputError(
            f"The `cluster_column` {name!r} is blank in rows of {counted(len(blank), 'subject')}: "
            f"{examples(blank)}. Fill it in. Give a subject that shares nothing a label of its own."
        )
    n_clusters = clusters.groupby(subjects, observed=True).nunique()
    if len(moved := n_clusters.index[n_clusters > 1]):
        raise InputError(
            f"The `cluster_column` {name!r} changes over time for "
            f"{counted(len(moved), 'subject')}: {examples(moved)}. Each subject needs one cluster. "
            "If subjects were moved, give one label to all the clusters that exchanged subjects. "
            "If they are numbered anew in each cluster, give every subject an ID of its own."
        )
    if clusters.nunique() < 2:
        raise InputError(
            f"The `cluster_column` {name!r} is the same for every subject, which leaves nothing "
            "to compare. Name a column that has several clusters, or leave it out."
        )
    return clusters.array
