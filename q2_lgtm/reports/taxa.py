"""Short names for features."""

import re
from collections.abc import Iterable

import pandas as pd

from q2_lgtm.study.taxonomy import ranks_of

_LINEAGE = re.compile(r"(?:[a-z]|D_\d+)__")  # how a feature ID starts that is one


def taxon_names(feature_ids: Iterable[str], taxonomy: pd.Series | None) -> pd.Series:
    """Each feature's lowest named rank, or failing that its ID."""
    ids = pd.Index(list(feature_ids), dtype=object).unique()
    names = pd.Series(ids, index=ids)
    lineages = names if taxonomy is None else taxonomy.reindex(ids)
    for feature, lineage in lineages.fillna(names).items():
        is_lineage = lineage != feature or _LINEAGE.match(feature)
        names[feature] = (is_lineage and _lowest_rank(lineage)) or feature
    return names


def feature_names(feature_ids: Iterable[str], taxonomy: pd.Series | None) -> pd.Series:
    """A different name for each feature: those of one taxon have their IDs added."""
    names = taxon_names(feature_ids, taxonomy)
    ids = names.index.to_series()
    for length in (8, None):
        labels = names.mask(names.duplicated(keep=False), names + " (" + ids.str[:length] + ")")
        if labels.is_unique:
            return labels
    return ids


def taxonomy_notes(feature_ids: Iterable[str], taxonomy: pd.Series | None) -> list[str]:
    """A caution if a taxonomy was given, and has none of a report's features."""
    ids = list(feature_ids)
    if taxonomy is None or taxonomy.index.isin(ids).any():
        return []
    note = "The taxonomy was not used: it matches no feature of this report."
    if ids and len(taxonomy):
        note += (
            f" Its IDs are like “{taxonomy.index[0]}”, and the features' like “{ids[0]}”. Give the "
            "taxonomy that belongs to this table, or none if the IDs are names already."
        )
    return [note]


def _lowest_rank(lineage: str) -> str:
    name = ""
    for rank, label in ranks_of(lineage):
        if rank == "sh" or not label:  # UNITE's species hypothesis is a code
            continue
        # Greengenes gives a species without its genus, and MetaPhlAn an SGB without its species.
        if rank == "t" or (rank == "s" and label[0].islower()):
            label = " ".join(dict.fromkeys([*name.split(), *label.split()]))
        name = label
    # Kraken, Bracken and Kaiju keep the reads that they could not classify as a feature.
    is_leftover = re.match(r"(\w__)?unclassified\b", lineage, re.I)
    return name or ("Unclassified reads" if is_leftover else "")
