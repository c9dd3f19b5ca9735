"""What is tested: any columns of numbers, each seen in one or more views."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import ndtri

from q2_lgtm.evidence.series import mid_ranks

CELLS_AT_ONCE = 2**18  # of samples x responses, so that the work stays in the processor's cache
_FEWEST_AT_ONCE = 16  # responses
NO_VARIATION = "every sample has the same values"


class Responses(Protocol):
    """A response's test pools its views, such as its values and their ranks."""

    @property
    def n_responses(self) -> int: ...

    def view_weights(self, ranked: bool) -> tuple[float, ...]: ...

    def nuisance(self, rows: np.ndarray) -> np.ndarray:
        """(rows, columns) to adjust for, beside the design's own."""

    def views(self, rows: np.ndarray, columns: slice, ranked: bool) -> np.ndarray:
        """(rows, views, columns), with NaN where a view has no value. Unless `ranked`, all views
        are on the scale on which effects add up."""


@dataclass(frozen=True, eq=False)
class Measurements:
    """Plain numbers. Their normal scores find a shift that a few extreme values would hide."""

    values: np.ndarray  # (samples, responses)

    def view_weights(self, ranked: bool) -> tuple[float, ...]:
        return (0.5, 0.5)

    @property
    def n_responses(self) -> int:
        return self.values.shape[1]

    def is_constant(self, rows: np.ndarray) -> bool:
        return not np.ptp(self.values[rows], axis=0).any()

    def nuisance(self, rows: np.ndarray) -> np.ndarray:
        return np.zeros((len(rows), 0))

    def views(self, rows: np.ndarray, columns: slice, ranked: bool) -> np.ndarray:
        values = self.values[rows, columns]
        spread = values.std(axis=0)
        # Rounding errors in a constant are no differences.
        varies = spread > 1e-9 * np.abs(values).max(axis=0)
        standard = (values - values.mean(axis=0)) / np.where(varies, spread, np.inf)
        if not ranked:
            return np.stack([standard, standard], axis=1)
        normal_scores = ndtri(np.column_stack([mid_ranks(column) for column in standard.T]))
        return np.stack([standard, normal_scores], axis=1)


def blocks(n_responses: int, n_rows: int) -> list[slice]:
    """Runs of responses to work on at once."""
    size = max(CELLS_AT_ONCE // n_rows, _FEWEST_AT_ONCE)
    return [slice(start, start + size) for start in range(0, n_responses, size)]
