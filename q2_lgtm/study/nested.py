"""Rows of MetaPhlAn and HUMAnN tables that repeat other rows, or are not features at all."""

import re

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from q2_lgtm.study.errors import counted, examples

_REMAINDERS = ("UNKNOWN", "UNCLASSIFIED", "UNMAPPED", "UNINTEGRATED", "UNGROUPED")
_STRATUM = re.compile(r"([^|]+)\|(g__[^|]*\.s__[^|]*|unclassified)")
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
    remainders = np.array([name.partition("|")[0] in _REMAINDERS for name in ids])
    strata = _strata(ids) & ~remainders
    reasons = {
        "for reads that the profiler could not assign": remainders,
        "stratified by taxon, whose totals are in the table too": strata,
    }
    ranks = np.array([_rank(name) for name in ids])
    if kept := _rank_to_keep(ranks, by_feature):
        reason = f"at ranks other than {_RANKS[kept]}, which count the same reads again"
        reasons[reason] = (ranks != kept) & (ranks != "")
    return reasons


def left_out_note(feature_ids: pd.Index, reason: str, name: str) -> str:
    shown = examples(feature_ids.sort_values(), 2)
    return f"Left out {counted(len(feature_ids), 'row')} of the {name} {reason}: {shown}."


def _strata(ids: list[str]) -> np.ndarray:
    totals = set(ids)
    matches = (_STRATUM.fullmatch(name) if "|" in name else None for name in ids)
    return np.array([match is not None and match[1] in totals for match in matches])


def _rank(feature_id: str) -> str:
    """The rank letter of a lineage's last name, or "" if it has none."""
    last = feature_id.rpartition("|")[2].rpartition(";")[2].lstrip()
    return last[0] if last[1:3] == "__" and last[0] in _RANKS and ".s__" not in last else ""


def _rank_to_keep(ranks: np.ndarray, by_feature: csr_matrix) -> str | None:
    """Species, or the lowest rank above it, if each rank's rows contain those of the next.

    A table can also name each read once, at the lowest rank that could be told. The values tell
    the two apart: only stacked ranks have totals that fall, gently, in every sample.
    """
    present = [rank for rank in _RANKS if (ranks == rank).any()]
    if len(present) < 2:
        return None
    totals = np.array([by_feature.T @ (ranks == rank) for rank in present])  # (ranks, samples)
    higher, lower = totals[:-1], totals[1:]
    is_nested = (lower <= (1 + _ROUNDING) * higher).all()
    if not is_nested or (lower.sum(axis=1) < _LEAST_RESOLVED * higher.sum(axis=1)).all():
        return None
    return [rank for rank in present if rank != "t"][-1]
