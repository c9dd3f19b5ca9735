"""Removing what would pass for a difference between groups' dynamics: unlike gaps and trends."""

from dataclasses import replace

import numpy as np
import pandas as pd

from q2_lgtm.network.preparation.panel import Panel
from q2_lgtm.network.preparation.transitions import MIN_ROWS
from q2_lgtm.network.preparation.trend import fit_trend, trend_basis
from q2_lgtm.study import InputError
from q2_lgtm.study.errors import counted

# Between groups' geometric means. A gap longer by a fifth turns a self coefficient of 0.5 into
# 0.44, which a large study would detect.
_UNLIKE_GAPS = np.log2(1.2)
# Gaps are matched in bins of half a doubling, from 1/16 of the typical gap to 16 times it. The
# offset keeps rounding error from moving a gap across the edge of a bin.
_BINS_PER_DOUBLING, _MIDDLE_BIN, _BIN_OFFSET = 2, 8, 0.01


def group_sizes(panel: Panel, members: np.ndarray, name: str) -> pd.DataFrame:
    """A row per layer for the group whose visits are `members`. Refuses one that is too small."""
    rows = []
    for layer, previous in zip(panel.layers, panel.previous.T, strict=True):
        ends = members & (previous >= 0)
        subjects, times = panel.visits.subjects[ends], panel.visits.times
        n_subjects = len(np.unique(subjects))
        if len(subjects) - n_subjects * panel.within < MIN_ROWS:
            raise InputError(
                f"Too few transitions in group {name!r}: {len(subjects)} in the {layer.name}, from "
                f"{counted(n_subjects, 'subject')}, and it takes {MIN_ROWS} beyond one a subject. "
                "Only gaps between visits that all groups have are compared. Merge or remove the "
                "group, leave out the layer, raise `max_gap`, or thin the denser group."
            )
        gap = np.median(times[ends] - times[previous[ends]])
        rows.append((name, layer.name, n_subjects, len(subjects), gap))
    return pd.DataFrame(
        rows, columns=["group", "layer", "n_subjects", "n_transitions", "typical_gap"]
    )


def with_matched_gaps(panel: Panel, members: list[np.ndarray]) -> Panel:
    """Coefficients fade with the gap, so groups on different schedules are thinned to one."""
    previous, times, notes = panel.previous.copy(), panel.visits.times, list(panel.notes)
    draws = np.random.default_rng(panel.settings.random_seed).random(len(times))
    for layer, starts in zip(panel.layers, previous.T, strict=True):
        groups = [np.flatnonzero(group & (starts >= 0)) for group in members]
        gaps = [np.log2((times[ends] - times[starts[ends]]) / layer.typical_gap) for ends in groups]
        if not all(map(len, gaps)) or np.ptp([found.mean() for found in gaps]) < _UNLIKE_GAPS:
            continue
        bins = [_gap_bins(found) for found in gaps]
        n_bins = 2 * _MIDDLE_BIN + 1
        shares = np.array([np.bincount(found, minlength=n_bins) / len(found) for found in bins])
        # Rejection sampling, towards the least share that any group has of each bin.
        acceptance = shares.min(axis=0) / (shares + 1e-12)
        for ends, found, kept in zip(groups, bins, acceptance, strict=True):
            starts[ends[draws[ends] * kept.max() >= kept[found]]] = -1
        notes.append(
            f"The groups' {layer.name} were sampled at different intervals, so transitions were "
            "left out at random until their gaps matched."
        )
    return replace(panel, previous=previous, notes=tuple(notes))


def about_own_trends(panel: Panel, members: list[np.ndarray]) -> Panel:
    """A trend that one group has and another lacks would pass for a difference in dynamics."""
    values, visits = panel.values.copy(), panel.visits
    for layer, fitted in enumerate(panel.layers):
        for rows in (group & panel.assayed(layer) for group in members):
            cells = np.ix_(rows, panel.features(layer))
            basis = trend_basis(visits.times[rows], fitted.knots)
            subjects = visits.subjects[rows] * panel.within  # pooled, all count as one
            values[cells] -= basis @ fit_trend(values[cells], basis, subjects)
    return replace(panel, values=values)


def _gap_bins(log_gaps: np.ndarray) -> np.ndarray:
    bins = _BINS_PER_DOUBLING * log_gaps + (_MIDDLE_BIN + _BIN_OFFSET)
    return bins.round().clip(0, 2 * _MIDDLE_BIN).astype(int)
