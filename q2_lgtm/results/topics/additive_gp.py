"""The fitted covariate module: a sum of basis-function Gaussian processes, one output a topic."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from q2_lgtm.results.result import require
from q2_lgtm.study import Visits

Mixing = Literal["additive", "average"]
Kernel = Literal["squared-exponential", "matern32", "matern52"]
Kind = Literal["time", "categorical", "numeric", "slope", "event", "subject"]


@dataclass(frozen=True, eq=False)
class Basis:
    """`size` sines (Eq. 1) on an axis that joins up the `positions` of the input's `knots`."""

    knots: np.ndarray
    positions: np.ndarray
    size: int


@dataclass(frozen=True, eq=False)
class Component:
    """For each column of `coding`: an offset (a slope if numeric) and a curve on `basis`.

    A `slope` lets a numeric covariate's effect change: it is the number times a curve over time.
    Where a column follows a shared `schedule`, `time` is only a slow trend, and the rest of time's
    curve is a `numeric` component, which is multiplied by zero while every subject is exposed.
    """

    column: str
    kind: Kind
    basis: Basis
    coding: np.ndarray  # (levels, contrasts); (1, 1) unless categorical
    centre: np.ndarray  # (1 + basis.size,), taken off so that a blank number is an average one
    offset_sd: float
    amplitude: float = 1.0  # σ
    length_scale: float = 1.0  # ℓ
    value_axis: Basis | None = None  # of the number that the curve is multiplied by
    schedule: Basis | None = None  # the column's usual value at each time, if subjects share it

    @property
    def width(self) -> int:
        return self.coding.shape[1] * (1 + self.basis.size)


@dataclass(frozen=True, eq=False)
class AdditiveGP:
    mixing: Mixing
    kernel: Kernel
    components: tuple[Component, ...]  # time first, the subject last
    # (topics, weights): each component's in turn, the last repeated for every subject.
    weights: np.ndarray
    weight_sd: np.ndarray | None = None  # of the variational posterior, under `average` mixing
    dispersion: float = 1.0  # the variance of a sample's share p, over p(1 - p)

    @property
    def kinds(self) -> dict[str, Kind]:
        """Of each column, in the order of the components."""
        return {part.column: part.kind for part in self.components if not part.value_axis}

    @property
    def schedules(self) -> dict[str, Basis]:
        """Of the columns that go before time."""
        return {part.column: part.schedule for part in self.components if part.schedule}

    @property
    def n_shared(self) -> int:
        """How many of a topic's weights all subjects share."""
        return sum(component.width for component in self.components[:-1])

    def validate(self, visits: Visits, n_topics: int) -> None:
        names = visits.columns
        expected = [names.state, *names.covariates, *names.events, names.individual_id]
        require(list(self.kinds) == expected, "Its columns disagree.")
        for part in self.components:
            n_levels, axes = 1, [x for x in (part.basis, part.value_axis, part.schedule) if x]
            if part.kind == "categorical":
                require(visits.is_categorical(part.column), f"{part.column!r} has no levels.")
                n_levels = len(visits.frame[part.column].cat.categories)
            require(
                part.coding.ndim == 2
                and len(part.coding) == n_levels
                and part.centre.shape == (1 + part.basis.size,)
                and all(axis.knots.shape == axis.positions.shape for axis in axes)
                and (part.kind != "slope" or part.value_axis is not None)
                and part.column in expected,
                f"The component of {part.column!r} doesn't fit its column.",
            )
            arrays = [part.coding, part.centre, *(axis.knots + axis.positions for axis in axes)]
            require(
                all(np.isfinite(array).all() for array in arrays)
                and min(part.offset_sd, part.amplitude, part.length_scale) > 0,
                f"The component of {part.column!r} has impossible values.",
            )
        shape = (n_topics, self.n_shared + len(visits.subject_ids) * self.components[-1].width)
        for weights in (
            self.weights,
            self.weights if self.mixing == "additive" else self.weight_sd,
        ):
            require(
                weights is not None and weights.shape == shape and np.isfinite(weights).all(),
                f"Its weights are not {shape[0]} x {shape[1]} finite numbers.",
            )
        require(self.dispersion > 0, "Its dispersion is not positive.")
