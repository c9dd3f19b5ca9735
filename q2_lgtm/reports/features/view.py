"""FeatureEffects as a report reads them: by comparison and rank, with what may be said of each."""

from collections import defaultdict, namedtuple
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from q2_lgtm.reports.features.claims import Claim, Row, changes, claim_of, differs, only_moved_apart
from q2_lgtm.reports.features.names import Names
from q2_lgtm.results.conventions import NO_TEST
from q2_lgtm.results.feature_curves import Compared, FeatureCurves
from q2_lgtm.results.feature_effects import PERIOD_COLUMNS, SIZES, FeatureEffects

_IDENTITY = ["covariate", "level", "rank", "feature"]  # of a row, and of its periods
_Period = namedtuple("_Period", PERIOD_COLUMNS)  # type: ignore[misc]  # the fields aren't literal


@dataclass(frozen=True, eq=False)
class Tested:
    """One comparison's rows at one rank."""

    compared: Compared
    rank: str
    rows: list[Row]
    passed: list[Row]  # those of the claims first, and the rest by p-value
    claims: list[Claim]  # in the order in which to name them

    @property
    def n_tested(self) -> int:
        return sum(not row.test.startswith(NO_TEST) for row in self.rows)


class EffectsView:
    """`curves` are `evidence.curves.observed_curves` of the same design, families and levels."""

    def __init__(
        self, effects: FeatureEffects, curves: FeatureCurves, taxonomy: pd.Series | None = None
    ) -> None:
        effects = replace(
            effects, table=_denoised(effects.table), periods=_denoised(effects.periods)
        )
        self.effects, self.curves = effects, curves
        self.names = Names(curves, effects.unit, taxonomy)
        self.key = "metrics" if self.names.is_metric else "features"  # starts its files' names
        # Most periods are never shown, so each becomes a Row only when it is asked for.
        self._period_columns = [effects.periods[name].to_numpy() for name in PERIOD_COLUMNS]
        self._period_places = effects.periods.groupby(_IDENTITY, sort=False).indices
        rows: dict[tuple[str, str], dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
        for row in effects.table.itertuples():
            rows[row.covariate, row.level][row.rank].append(row)
        # Each comparison's ranks, the finest first. Time nearly always matters, so it goes last.
        self.comparisons = [
            [self._tested(compared, *each) for each in by_rank.items()]
            for compared in sorted(curves.compared, key=self.is_time)
            if (by_rank := rows.get((compared.covariate, compared.level)))
        ]

    @property
    def notes(self) -> list[str]:
        return [*self.effects.notes, *self.names.notes]

    def is_time(self, compared: Compared) -> bool:
        return compared.covariate == self.names.columns.state

    def periods_of(self, row: Row) -> list[Row]:
        places = self._period_places.get(tuple(getattr(row, name) for name in _IDENTITY), [])
        columns = (values[places].tolist() for values in self._period_columns)
        return list(map(_Period._make, zip(*columns, strict=True)))

    def _tested(self, compared: Compared, rank: str, rows: list[Row]) -> Tested:
        passed = sorted((r for r in rows if differs(r) or changes(r, compared)), key=least_p_value)
        found = (claim_of(row, self.periods_of(row), compared) for row in passed)
        claims = self._in_order([claim for claim in found if claim], compared)
        ordered = {row.Index: row for row in (*(claim.row for claim in claims), *passed)}
        return Tested(compared, rank, rows, list(ordered.values()), claims)

    def _in_order(self, claims: list[Claim], compared: Compared) -> list[Claim]:
        """Those that passed the stricter test and fit the plain means lead. Then the largest and
        the clearest in turn, where features' amounts can be compared: intensities can't."""
        places = _places([-claim.clarity for claim in claims])
        if self.effects.unit.endswith("abundance"):
            places = np.minimum(places + 0.5, _places([-np.ptp(claim.means) for claim in claims]))
        place_of = dict(zip(claims, places, strict=True))

        def priority(claim: Claim) -> tuple:
            is_unnamed = self.names.is_unnamed(claim.row.rank, claim.row.feature)
            is_weaker = only_moved_apart(claim.row, compared)
            return is_unnamed, is_weaker, claim.fit, claim.form, place_of[claim]

        return _both_ways(sorted(claims, key=priority))


def _both_ways(claims: list[Claim]) -> list[Claim]:
    """Second place goes to the other direction, if as sound a claim goes that way."""
    for claim in claims[1:]:
        is_as_sound = (claim.fit, claim.form) == (claims[1].fit, claims[1].form)
        if is_as_sound and claim.size[0] * claims[0].size[0] < 0:
            return list(dict.fromkeys([claims[0], claim, *claims]))
    return claims


def _denoised(rows: pd.DataFrame) -> pd.DataFrame:
    """Sizes without a unit, such as 2e-15, that are rounding errors of zero become zero."""
    unitless = [name for name in rows if name in SIZES[:3] or name.startswith("prevalence")]
    return rows.assign(**{name: rows[name].to_numpy(float).round(9) + 0 for name in unitless})


def _places(values: list[float]) -> np.ndarray:
    return np.argsort(np.argsort(values))


def least_p_value(row: Row) -> float:
    return min((p for p in (row.p_value, row.change_p_value) if p >= 0), default=np.inf)
