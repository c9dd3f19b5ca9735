"""Which levels a contrast compares, and their curves."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from q2_lgtm.evidence.levels import quartiles
from q2_lgtm.study import InputError, Visits
from q2_lgtm.study.errors import examples
from q2_lgtm.topics.effects.bootstrap import welch_degrees_of_freedom
from q2_lgtm.topics.effects.standardised import StandardisedShares
from q2_lgtm.topics.effects.unexposed import settled_samples


@dataclass(frozen=True)
class Comparison:
    """The standardised curves of one level and of its reference."""

    covariate: str
    level: str
    reference: str
    times: np.ndarray  # since the event, for an event
    segments: np.ndarray  # for each time, a number that changes at each gap in the level's data
    level_shares: np.ndarray  # (1 + replicates, topics, times)
    reference_shares: np.ndarray
    degrees_of_freedom: float
    is_extrapolated: bool = False  # the two were never sampled at the same times
    is_change: bool = False  # at some times, the reference is the subjects' own at other times

    @property
    def difference(self) -> np.ndarray:
        return self.level_shares - self.reference_shares

    @property
    def labels(self) -> dict[str, str]:
        return {"covariate": self.covariate, "level": self.level, "reference": self.reference}


def chosen_covariates(visits: Visits, names: Sequence[str] | None) -> list[str]:
    """The named covariates and events, once each, or else all of the model's."""
    available = [*visits.columns.covariates, *visits.columns.events]
    if not available:
        raise InputError("The model has no covariates to contrast. Fit it with some.")
    if unknown := [name for name in names or () if name not in available]:
        raise InputError(
            f"The model has no covariate {examples(unknown)}. It has {examples(available, 20)}."
        )
    return list(dict.fromkeys(names or available))


def comparisons(shares: StandardisedShares, column: str, reference: int) -> Iterator[Comparison]:
    """Each level against the one coded `reference`, a number's upper quartile against its lower,
    or the time after an event against no event."""
    visits, values = shares.visits, shares.inputs[column]
    kind = shares.replicates.gp.kinds[column]
    is_subject_constant = kind != "event" and visits.is_subject_constant(column)

    def over_time(names: tuple[str, str], curves: list, groups: list[np.ndarray]) -> Comparison:
        level, base = curves
        is_shown, has_reference = (shares.supported_times(group) for group in groups)
        is_settled = settled_samples(visits, column, groups[1])
        is_change = column in shares.replicates.gp.schedules or (is_settled != groups[1]).any()
        is_extrapolated = not is_change and not (is_shown & has_reference).any()
        if is_change:
            base = shares.carried_over(base, visits.times[is_settled], shares.times)
        elif not is_extrapolated:
            is_shown &= has_reference
        return Comparison(
            column,
            *names,
            shares.times[is_shown],
            np.cumsum(~is_shown)[is_shown],
            level[..., is_shown],
            base[..., is_shown],
            welch_degrees_of_freedom(visits, groups, is_subject_constant),
            is_extrapolated,
            bool(is_change),
        )

    if kind == "event":
        at = shares.positions(column)
        after, without = shares.along(column, at), shares.without_event(column, at)
        degrees_of_freedom = welch_degrees_of_freedom(
            visits, [values <= visits.times], is_subject_constant
        )
        names = ("after the event", "no event")
        yield Comparison(
            column,
            *names,
            at,
            np.zeros(len(at)),
            after,
            without,
            degrees_of_freedom,
            is_change=column in shares.replicates.gp.schedules,
        )
    elif kind == "numeric":
        low, high, names = quartiles(values)
        yield over_time(names, shares.over_time(column, [high, low]), [values > low, values < high])
    else:
        levels = visits.frame[column].cat.categories
        curves = shares.over_time(column, list(range(len(levels))))
        for code in np.delete(np.arange(len(levels)), reference):
            yield over_time(
                (levels[code], levels[reference]),
                [curves[code], curves[reference]],
                [values == code, values == reference],
            )
