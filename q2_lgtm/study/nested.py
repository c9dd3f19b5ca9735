"""Rows of MetaPhlAn, Kraken and HUMAnN tables that repeat other rows, or are no features at all."""

import re

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from q2_lgtm.study.errors import counted, examples
from q2_lgtm.study.grouping import summing

_REMAINDERS = ("UNKNOWN", "UNCLASSIFIED", "UNMAPPED", "READS_UNMAPPED", "UNINTEGRATED", "UNGROUPED")
_STRATUM = re.compile(r"([^|]+)\|([kpcofgst]__[^|]*|unclassified)")
_SEPARATOR = re.compile(r"[|;]")
_ROUNDING = 0.01  # rounded percentages add up loosely
# Among stacked ranks, some rank names at least this much of what the rank above it does. Totals
# that fall steeply at every rank are of reads that were each named once.
_LEAST_RESOLVED = 0.8
_RANKS = {
    "d": "domain",
    "k": "kingdom",
    "p": "phylum",
    "c": "class",
    "o": "order",
    "f": "family",
    "g": "genus",
    "s": "species",
    "t": "strain",
}


def redundant_rows(feature_ids: pd.Index, by_feature: csr_matrix) -> dict[str, np.ndarray]:
    """Masks of the features to leave out, each under its reason. (features, samples) values."""
    ids = list(feature_ids)
    strata = _strata(ids)
    ranks = np.where(strata, "", [_rank(name) for name in ids])
    remainders = np.array([name.partition("|")[0] in _REMAINDERS for name in ids])
    # As MetaPhlAn 2 spells it. Beside anything but its lineages, the word is a user's own feature.
    if any(rank and "|" in name for rank, name in zip(ranks, ids, strict=True)):
        remainders |= feature_ids.isin(["unclassified", "Unclassified"])
    reasons = {
        "for reads that the profiler could not assign": remainders,
        "stratified by taxon, whose totals are in the table too": strata & ~remainders,
    }
    present = [rank for rank in _RANKS if (ranks == rank).any()]
    if len(present) < 2:
        return reasons
    parents = _parents(ids)
    if _is_stacked(parents, ranks, present, by_feature):
        kept = _rank_to_keep(ranks, present)
        in_lineage = (ranks != "") | (parents >= 0) | np.isin(np.arange(len(ids)), parents)
        is_kept = (ranks == kept) & ((parents < 0) | (ranks[parents] != kept))
        reason = f"at ranks other than {_RANKS[kept]}, which count the same reads again"
        reasons[reason] = in_lineage & ~is_kept & ~strata & ~remainders
    return reasons


def left_out_note(feature_ids: pd.Index, reason: str, name: str) -> str:
    shown = examples(feature_ids.sort_values(), 2)
    return f"Left out {counted(len(feature_ids), 'row')} of the {name} {reason}: {shown}."


def notes_on_taxon_zero(feature_ids: pd.Index, proportions: csr_matrix, name: str) -> list[str]:
    """q2-annotate names Bracken's features by NCBI's sparse taxon IDs, and unclassified reads `0`.
    OTUs may be numbered from 0 too, so the feature is named and not left out."""
    if "0" not in feature_ids or not feature_ids.str.isdecimal().all():
        return []
    if max(map(int, feature_ids)) < 10 * len(feature_ids):
        return []
    share = proportions[:, feature_ids.get_loc("0")].mean()
    return [
        f"If the {name} is from Kraken or Bracken, its feature '0' is the unclassified reads: "
        f"{share:.0%} of the abundance, modelled like a taxon. To leave it out, write a file with "
        "the two lines `id` and `0`, and run `qiime feature-table filter-features "
        "--m-metadata-file FILE --p-exclude-ids`."
    ]


def _strata(ids: list[str]) -> np.ndarray:
    totals = set(ids)
    matches = (_STRATUM.fullmatch(name) if "|" in name else None for name in ids)
    return np.array([m is not None and m[1] in totals and not _rank(m[1]) for m in matches])


def _rank(feature_id: str) -> str:
    """The rank letter of a lineage's last name, or "" if it has none."""
    last = feature_id.rpartition("|")[2].rpartition(";")[2].lstrip()
    is_stratum = ".s__" in last or ".t__" in last
    return last[0] if last[1:3] == "__" and last[0] in _RANKS and not is_stratum else ""


def _parents(ids: list[str]) -> np.ndarray:
    """The row of each lineage's nearest ancestor in the table, or -1."""
    rows = {name: row for row, name in enumerate(ids)}

    def parent(name: str) -> int:
        ancestors = [name[: separator.start()] for separator in _SEPARATOR.finditer(name)]
        return next((rows[ancestor] for ancestor in ancestors[::-1] if ancestor in rows), -1)

    return np.array([parent(name) for name in ids])


def _is_stacked(
    parents: np.ndarray, ranks: np.ndarray, present: list[str], by_feature: csr_matrix
) -> bool:
    """Whether higher rows contain the reads of those below them.

    A table can also name each read once, at the lowest rank that could be told. The values tell
    the two apart: only with stacked ranks is no row less than its children, nor much more.
    """
    if (parents >= 0).any():
        children = np.flatnonzero(parents >= 0)
        rows, parent_of = np.unique(parents[children], return_inverse=True)
        higher, lower = by_feature[rows], summing(parent_of, len(rows)) @ by_feature[children]
        steps = pd.factorize(ranks[rows])[0]
    else:  # bare names have no lineages, so each rank's total stands for its rows
        totals = csr_matrix(np.array([ranks == rank for rank in present], float)) @ by_feature
        higher, lower, steps = totals[:-1], totals[1:], np.arange(len(present) - 1)
    is_nested = (lower - higher).maximum(0).sum() <= _ROUNDING * higher.sum()
    above, below = (np.bincount(steps, np.ravel(rows.sum(axis=1))) for rows in (higher, lower))
    return bool(is_nested and (below > _LEAST_RESOLVED * above).any())


def _rank_to_keep(ranks: np.ndarray, present: list[str]) -> str:
    """Species, or the lowest rank above it. A rank that only a few lineages reach doesn't count."""
    sizes = {rank: (ranks == rank).sum() for rank in present if rank != "t"}
    return [rank for rank, size in sizes.items() if size >= max(sizes.values()) / 2][-1]
