"""From p-values to q-values. An edge that the search took is credible if its q-value is at most
`fdr`. Edges into the phenotype are apart: `edge_table.py` gives them chi-squared tests."""

import numpy as np
from scipy import stats

from q2_lgtm.network.edges.hypotheses import HypothesisFamily
from q2_lgtm.results.network.model import SELF


def edge_q_values(families: list[HypothesisFamily]) -> list[np.ndarray]:
    """For each family, the q-value of each of its hypotheses.

    - An edge from a covariate or the phenotype is adjusted within its family.
    - An edge between two features is adjusted within its family, and again among all edges between
      two features, and takes the larger. The first stops a family with many true edges from
      letting through another's false ones. The second stops many families from each having a try.
    - A self-edge is adjusted among the self-edges of all layers. Nearly all of them are true, so
      they would loosen the threshold of any edges that they were pooled with.
    """
    self_edges = [family for family in families if family.kind == SELF]
    between_features = [
        family for family in families if family.source.layer is not None and family.kind != SELF
    ]
    among_all = _pooled(between_features)
    q_values = _pooled(self_edges)
    for family in families:
        if family.kind != SELF:
            within_family = benjamini_hochberg(family.p_values, family.n_counted)
            q_values[family] = np.maximum(within_family, among_all.get(family, 0.0))
    return [q_values[family] for family in families]


def benjamini_hochberg(p_values: np.ndarray, n_counted: int = 0) -> np.ndarray:
    """Adjusted p-values that control the false discovery rate (Benjamini and Hochberg 1995).

    Of m p-values, the i-th smallest becomes the least p(j) m / j for j >= i. Up to `n_counted`,
    hypotheses that weren't tested count with a p-value of 1.
    """
    padded = np.r_[p_values, np.ones(max(n_counted - len(p_values), 0))]
    return stats.false_discovery_control(padded)[: len(p_values)]


def _pooled(families: list[HypothesisFamily]) -> dict[HypothesisFamily, np.ndarray]:
    """Each family's q-values when all of these families are adjusted as one."""
    q_values = benjamini_hochberg(np.concatenate([[], *(family.p_values for family in families)]))
    ends = np.cumsum([len(family.p_values) for family in families], dtype=int)
    return dict(zip(families, np.split(q_values, ends), strict=False))
