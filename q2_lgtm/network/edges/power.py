"""How large an edge the study could have found."""

import numpy as np
from scipy import stats

from q2_lgtm.network.edges.clusters import clusters_of
from q2_lgtm.network.edges.hypotheses import HypothesisFamily
from q2_lgtm.network.regression.design import ALL_ROWS
from q2_lgtm.study.grouping import summing

_POWER = 0.8  # the conventional one
# In standard deviations of the target. A feature with a coefficient of 1 would explain all of it,
# and groups that are 5 apart hardly overlap. A study that needs more has no test to speak of.
_LARGEST_OF_A_FEATURE, _LARGEST_OF_A_VARIABLE = 1.0, 5.0


def smallest_effect(family: HypothesisFamily) -> float:
    """The minimum detectable effect: the coefficient that gives a typical candidate an 80% chance
    of being credible as its family's only true edge.

    Alone, an edge needs a p-value of `fdr` over the size of its family. The effect is NaN if these
    edges can't be tested: if none of a size that occurs could pass.
    """
    if (family.p_values == 1).all():
        return np.nan
    degrees_of_freedom = max(family.n_clusters - 1, 1)
    alpha = family.equations.panel.settings.fdr / family.n_counted
    critical_t = stats.t.isf(alpha / 2, degrees_of_freedom)
    efficiency, largest = 1.0, _LARGEST_OF_A_FEATURE
    if family.source.layer is None:
        largest = _LARGEST_OF_A_VARIABLE
        # An effect that falls on few clusters adds to the score's variance as well as to its mean.
        imbalance = (degrees_of_freedom + 1) / max(_effective_clusters(family), 1) - 1
        efficiency -= critical_t**2 / degrees_of_freedom * imbalance
    detectable = (critical_t + stats.norm.ppf(_POWER)) * np.median(family.standard_errors)
    detectable /= np.sqrt(max(efficiency, 1e-12))
    return detectable if 0 < detectable <= largest else np.nan


def smallest_difference(by_group: list[HypothesisFamily], alpha: float) -> float:
    """The difference in a typical edge's coefficient, between the two least precise groups, that
    has an 80% chance of a p-value under `alpha`. It is NaN if no difference could be that large.

    `by_group` has one kind of edge between features, as each group's own network tested it.
    """
    n_groups, n_clusters = len(by_group), 0
    for family in by_group:
        equations = family.equations
        n_clusters += len(np.unique(equations.panel.visits.clusters[equations.design.visits]))
    if (spare := n_clusters - 2 * n_groups + 1) < 1:
        return np.nan
    # Hotelling's T² for the groups' contrasts, with the degrees of freedom of `DifferenceTest`.
    n_contrasts = n_groups - 1
    critical = (
        stats.f.isf(alpha, n_contrasts, spare) * n_contrasts * (spare + n_contrasts - 1) / spare
    )
    errors = np.sort([np.median(family.standard_errors) for family in by_group])[-2:]
    detectable = (np.sqrt(critical) + stats.norm.ppf(_POWER)) * np.hypot(*errors)
    return detectable if 0 < detectable <= 2 * _LARGEST_OF_A_FEATURE else np.nan


def _effective_clusters(family: HypothesisFamily) -> float:
    """Kish's effective number of the clusters that hold a typical variable's variance."""
    design, centred = family.equations.design, family.equations.centred(ALL_ROWS)
    columns = centred.columns[:, design.columns_of(family.source.candidates)]
    clusters = clusters_of(family.equations.panel.visits, design.visits, design.within)
    squares = summing(clusters, clusters.max() + 1) @ columns**2
    return np.median(squares.sum(axis=0) ** 2 / (np.square(squares).sum(axis=0) + 1e-20))
