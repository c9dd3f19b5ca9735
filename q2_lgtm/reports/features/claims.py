"""What may be said of one row of FeatureEffects: the size to quote, if any, and its plain means."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

from q2_lgtm.results.conventions import FALSE_DISCOVERY_RATE, Test
from q2_lgtm.results.feature_curves import Compared
from q2_lgtm.results.feature_effects import METRIC, SIZES

Row = Any  # a named tuple of the table's columns, or of the periods'
Size = tuple[float, float, float]  # an estimate and its interval
_PAIRED = (Test.PAIRED_SIGN_FLIP, Test.PAIRED_SHIFT)


class Form(IntEnum):
    """What a claim is about, the most telling first."""

    CHANGE = 0  # the size of the test of change: from baseline, for a fixed covariate
    AVERAGE = 1
    PERIOD = 2
    PRESENCE = 3


class Fit(IntEnum):
    """How well the plain means bear a claim out."""

    FULL = 0
    IN_FOLDS_ONLY = 1  # they do, but the adjusted difference has the other sign
    WEAK = 2  # their difference is nearer zero than the interval
    OPPOSITE = 3


@dataclass(frozen=True, eq=False)
class Claim:
    row: Row
    form: Form
    size: Size  # a log2 fold change, or else a difference in amount or in prevalence
    is_fold: bool
    means: np.ndarray  # plain ones: [reference, level], or the four of `Compared`
    fit: Fit
    period: Row | None = None

    @property
    def clarity(self) -> float:
        """The size, in widths of its interval."""
        value, lower, upper = self.size
        return abs(value) / (upper - lower)


def differs(row: Row) -> bool:
    return row.q_value <= FALSE_DISCOVERY_RATE


def changes(row: Row, compared: Compared) -> bool:
    """An interaction's change from baseline would be a difference of three factors."""
    return row.change_q_value <= FALSE_DISCOVERY_RATE and not compared.is_interaction


def differed_at_baseline(row: Row) -> bool:
    return row.baseline_p_value <= FALSE_DISCOVERY_RATE


def is_only_a_change(row: Row, compared: Compared) -> bool:
    """Whether whatever else happened at those times could be the cause."""
    return row.test in _PAIRED or (compared.is_scheduled and not differs(row))


def only_moved_apart(row: Row, compared: Compared) -> bool:
    """Whether a lasting exposure passed only with its subjects' own trend left in."""
    return not (compared.is_fixed or differs(row) or is_only_a_change(row, compared))


def has_own_trend(row: Row) -> bool:
    """Whether it is of a lasting exposure, whose test allows for its subjects' own course while its
    test of change doesn't. If they are all exposed at once, the two tests are the same."""
    is_within = row.test in (Test.SIGN_FLIP, Test.SHIFT) and np.isnan(row.baseline_p_value)
    return bool(is_within and row.change_p_value >= 0 and row.change_p_value != row.p_value)


def size_of(row: Row, in_folds: bool, prefix: str = "") -> Size:
    value, lower, upper = SIZES[:3] if in_folds else SIZES[3:]
    return getattr(row, prefix + value), getattr(row, prefix + lower), getattr(row, prefix + upper)


def claim_of(row: Row, periods: Sequence[Row], compared: Compared) -> Claim | None:
    """For a row that passed. None if no interval of it excludes zero."""
    four = None if compared.four_means is None else compared.four_means[row.rank, row.feature]
    if compared.is_interaction:
        return _claim(row, row, Form.AVERAGE, four)
    claim = None
    if changes(row, compared) and (compared.is_fixed or not differs(row)):
        claim = _claim(row, row, Form.CHANGE, four)
    if only_moved_apart(row, compared):  # its periods and presence are of the test that it failed
        return claim or _change_in_amount(row)
    if differs(row):
        claim = claim or _claim(row, row, Form.AVERAGE)
    return claim or _clearest_period(row, periods) or _presence(row)


def _claim(
    row: Row, sizes: Row, form: Form, four: np.ndarray | None = None, in_folds: bool = True
) -> Claim | None:
    """`sizes` is the row itself, or one of its periods."""
    means = np.array([sizes.reference_mean, sizes.mean]) if four is None else four
    # Against a mean of zero, a fold change says only how deep the sequencing was.
    is_fold = in_folds and row.rank != METRIC and bool(means.min() > 0)
    prefix = "change_" * (form == Form.CHANGE)
    size = size_of(sizes, is_fold, prefix)
    if not _excludes_zero(size):
        return None
    reference, level = np.log2(means) if is_fold else means
    plain = level - reference if four is None else np.diff(level - reference)[0]
    if not plain * size[0] > 0:
        fit = Fit.OPPOSITE
    elif 2 * abs(plain) < min(abs(size[1]), abs(size[2])):
        fit = Fit.WEAK
    else:
        fit = Fit.FULL if size[0] * getattr(sizes, f"{prefix}difference") > 0 else Fit.IN_FOLDS_ONLY
    return Claim(row, form, size, is_fold, means, fit, None if sizes is row else sizes)


def _change_in_amount(row: Row) -> Claim | None:
    """Against the fold change's sign, it would only be the rise or fall of other features."""
    claim = _claim(row, row, Form.CHANGE, in_folds=False)
    return claim if claim and claim.size[0] * row.change_log2_fold_change > 0 else None


def _clearest_period(row: Row, periods: Sequence[Row]) -> Claim | None:
    """One of five may exclude zero by chance, so it must also fit the plain means."""
    claims = (_claim(row, period, Form.PERIOD) for period in periods)
    fitting = [claim for claim in claims if claim and claim.fit == Fit.FULL]
    return max(fitting, key=lambda claim: claim.clarity, default=None)


def _presence(row: Row) -> Claim | None:
    size = row.prevalence_difference, row.prevalence_lower, row.prevalence_upper
    if not _excludes_zero(size):
        return None
    fit = Fit.FULL if size[0] * (row.mean - row.reference_mean) > 0 else Fit.OPPOSITE
    return Claim(row, Form.PRESENCE, size, False, np.array([row.reference_mean, row.mean]), fit)


def _excludes_zero(size: Size) -> bool:
    """An interval of no width comes of subjects who happen to agree exactly, or of rounding."""
    value, lower, upper = size
    return lower * upper > 0 and upper - lower > 1e-6 * abs(value)
