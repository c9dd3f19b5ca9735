"""How large an edge the study could have found."""

import numpy as np
from scipy import stats

from q2_lgtm.network.edges.clusters import clusters_of
from q2_lgtm.network.edges.hypotheses import HypothesisFamily
from q2_lgtm.network.regression.design import ALL_ROWS
from q2_lgtm.study.grouping import summing

_POWER = 0.8  # the conventional one


def smallest_effect(family: HypothesisFamily) -> float:
    """The minimum detectable effect: the coefficient that gives a typical candidate an 80% chance
    of being credible as its family's only true edge.

    Alone, an edge needs a p-value of `fdr` over the size of its family. The effect is NaN if so few
    subjects carry a variable that none could pass, however large.
    """
    degrees_of_freedom = max(family.n_clusters - 1, 1)
    alpha = family.equations.panel.settings.fdr / family.n_counted
    critical_t = stats.t.isf(alpha / 2, degrees_of_freedom)
    efficiency = 1.0
    if family.source.layer is None:
        # An effect that falls on few clusters adds to the score's variance as well as to its mean.
        imbalance = (degrees_of_freedom + 1) / max(_effective_clusters(family), 1) - 1
        efficiency -= critical_t**2 / degrees_of_freedom * imbalance
    detectable = (critical_t + stats.norm.ppf(_POWER)) * np.median(family.standard_errors)
    return detectable / np.sqrt(efficiency) if efficiency > 0 else np.nan


def _effective_clusters(family: HypothesisFamily) -> float:
    """Kish's effective number of the clusters that hold a typical variable's variance."""
    design, centred = family.equations.design, family.equations.centred(ALL_ROWS)
    columns = centred.columns[:, design.columns_of(family.source.candidates)]
    clusters = clusters_of(design.subjects, design.within)
    squares = summing(clusters, clusters.max() + 1) @ columns**2
    return np.median(squares.sum(axis=0) ** 2 / (np.square(squares).sum(axis=0) + 1e-20))
