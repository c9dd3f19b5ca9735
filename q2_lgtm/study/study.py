"""A study: one or more layers of measurements, row by row with who was sampled and when."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix, diags

from q2_lgtm.study.visits import Visits

COMPOSITIONAL = ("taxa", "pathways")  # the named layers whose totals say nothing of the biology
ONLY_LAYER = "features"  # the name of the layer in a study of one table, whatever that measures


@dataclass(frozen=True, eq=False)
class Layer:
    """One kind of measurement, such as taxa or metabolites.

    A compositional layer holds proportions, and any other its table's own values. `depths` are
    known only where a compositional table held whole counts, which `values * depths[:, None]` then
    gives back. Where repeats were averaged, the depth is that of all their reads.
    """

    name: str
    values: csr_matrix  # (rows, features); a visit without this assay has an empty row
    feature_ids: pd.Index
    compositional: bool = True
    depths: np.ndarray | None = None  # (rows,) reads; 0 without this assay

    @property
    def assayed(self) -> np.ndarray:
        """A mask of the rows that have this assay."""
        return self.values.getnnz(axis=1) > 0

    def subset(self, rows: np.ndarray) -> "Layer":
        depths = None if self.depths is None else self.depths[rows]
        return replace(self, values=self.values[rows], depths=depths)

    def only_at(self, is_kept: np.ndarray) -> "Layer":
        """The same rows, as if only those of the mask had been assayed."""
        values = csr_matrix(diags(is_kept.astype(float)) @ self.values)
        values.eliminate_zeros()
        depths = None if self.depths is None else self.depths * is_kept
        return replace(self, values=values, depths=depths)


@dataclass(frozen=True, eq=False)
class Study:
    """`profiles`, `feature_ids` and `depths` are the first layer's, for analyses of one table."""

    layers: tuple[Layer, ...]  # each in the order of `visits`
    visits: Visits
    notes: tuple[str, ...] = ()  # what was left out or reinterpreted, and why

    @property
    def profiles(self) -> csr_matrix:
        return self.layers[0].values

    @property
    def feature_ids(self) -> pd.Index:
        return self.layers[0].feature_ids

    @property
    def depths(self) -> np.ndarray | None:
        return self.layers[0].depths

    def subset(self, rows: np.ndarray) -> "Study":
        """The rows of a mask or of ascending positions. Every feature stays, even if now empty."""
        layers = tuple(layer.subset(rows) for layer in self.layers)
        return replace(self, layers=layers, visits=self.visits.subset(rows))

    def with_profiles(self, profiles: csr_matrix) -> "Study":
        """Other values of the first layer's features. They were not counted, so have no depths."""
        first = replace(self.layers[0], values=profiles, depths=None)
        return replace(self, layers=(first, *self.layers[1:]))
