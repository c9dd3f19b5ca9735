"""Lineages as taxonomies write them, and the genera and families that they name."""

import re

import pandas as pd

_RANK = re.compile(r"(?:([a-z]{1,3}\d*|D_\d+)__)?(.*)", re.S)
_RANK_SEPARATOR = re.compile(r";|[|.](?=[a-z]\d*__)")
_UNNAMED = re.compile(
    r"""
    | NA | unassigned | unspecified | ambiguous\ taxa
    | (unclassified | uncultured | unidentified | unknown)\b.*
    | .*incertae\ sedis.*
    | .*metagenome | \w+\ gut  # SILVA gives a sample's origin as its species
    | containing\ \w+\ \ .*  # q2-annotate fills a missing rank from the one below
    """,
    re.I | re.X,
)
_SILVA_PREFIXES = {"f": "D_4", "g": "D_5"}  # up to release 132


def ranks_of(lineage: str) -> list[tuple[str, str]]:
    """Each rank's prefix, such as `g`, and its name. Either is empty if the lineage has none."""
    parts = (_RANK.findall(part.strip())[0] for part in _RANK_SEPARATOR.split(lineage))
    labelled = ((prefix, label.replace("_", " ").strip()) for prefix, label in parts)
    return [(prefix, "" if _UNNAMED.fullmatch(label) else label) for prefix, label in labelled]


def taxa_at(lineages: pd.Series, prefix: str) -> pd.Series:
    """Each lineage's genus (`g`) or family (`f`) as `g__Name`, or NaN if it names none.

    Taxa of one name in different lineages stay apart, with the rank above in brackets.
    """
    found = {lineage: _down_to(lineage, prefix) for lineage in lineages.dropna().unique()}
    taxa = pd.DataFrame(
        [(lineage, *names) for lineage, names in found.items() if names],
        columns=["lineage", "name", "above"],
    ).set_index("lineage")
    is_shared = taxa.groupby("name")["above"].transform("nunique") > 1
    names = taxa["name"].mask(is_shared, taxa["name"] + " (" + taxa["above"] + ")")
    return lineages.map(f"{prefix}__" + names)


def _down_to(lineage: str, prefix: str) -> tuple[str, str] | None:
    """The name at this rank, and the nearest name above it."""
    ranks = ranks_of(lineage)
    prefixes = [each for each, _ in ranks]
    families = [place for place, (_, label) in enumerate(ranks) if "aceae" in label]
    if found := {prefix, _SILVA_PREFIXES[prefix]}.intersection(prefixes):
        place = prefixes.index(found.pop())
    elif families and not any(prefixes):  # such lineages may skip ranks, so the name must tell
        place = families[0] + (prefix == "g")
    else:
        return None
    if place == len(ranks):
        return None
    name, above = ranks[place][1], [label for _, label in ranks[:place] if label]
    # MetaPhlAn 2 fills a missing rank with `Family_noname` or `Family_unclassified`.
    is_named = name and not name.endswith((" noname", " unclassified"))
    return (name, above[-1] if above else "") if is_named else None
