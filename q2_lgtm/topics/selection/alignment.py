"""Topics aligned across counts by optimal transport (appendix C.2; Fukuyama et al. 2023).

Between two models, w(a, b) is the share that moves from topic a to topic b when one model's mean
shares are turned into the other's at the least Jensen-Shannon divergence. As fractions of each end
it is `leaving` = w / share(a) and `arriving` = w / share(b).
"""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import linprog

from q2_lgtm.validation.metrics import js_distances

_NO_MASS = 1e-9  # less is the solver's rounding error


def align(topics: pd.DataFrame, loadings: np.ndarray) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The `topics` with their `path`, `coherence` and `refinement`, and the flows between
    consecutive models.

    `topics` has `n_topics` (rising), `topic` and `share`, and `loadings` has a row for each.
    """
    counts, shares = topics["n_topics"].to_numpy(), topics["share"].to_numpy()
    costs = js_distances(loadings, loadings) ** 2
    mass = np.zeros_like(costs)  # from coarser models in rows to finer ones in columns
    models = [np.flatnonzero(counts == count) for count in np.unique(counts)]
    for coarse, fine in combinations(models, 2):
        pairs = np.ix_(coarse, fine)
        mass[pairs] = optimal_transport(shares[coarse], shares[fine], costs[pairs])
    sizes = np.maximum(shares, _NO_MASS)
    leaving, arriving = mass / sizes[:, None], mass / sizes

    paths = _paths(leaving + arriving, len(models[-1]))
    kept = np.minimum(leaving, arriving) * (paths[:, None] == paths)
    n_finer = counts.max() - counts
    scored = topics.assign(
        path=paths + 1,
        coherence=(kept + kept.T).sum(axis=1) / (len(models) - 1 or np.nan),
        refinement=(leaving * arriving).sum(axis=1) / np.where(n_finer, n_finer, np.nan),
    )
    sources, targets = np.nonzero((mass > _NO_MASS) & (counts[:, None] + 1 == counts))
    names = topics["topic"].to_numpy()
    flows = pd.DataFrame(
        {
            "n_topics": counts[sources],
            "source": names[sources],
            "target": names[targets],
            "mass": mass[sources, targets],
        }
    )
    return scored, flows


def optimal_transport(supply: np.ndarray, demand: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """The cheapest (sources, targets) plan with these row and column sums: a linear program."""
    sources, targets = np.indices(costs.shape).reshape(2, -1)
    cells = np.tile(np.arange(costs.size), 2)
    sums = sparse.csr_matrix((np.ones(len(cells)), (np.r_[sources, len(supply) + targets], cells)))
    # The last sum follows from the others, and could contradict them by a rounding error.
    plan = linprog(costs.ravel(), A_eq=sums[:-1], b_eq=np.r_[supply, demand][:-1])
    return plan.x.reshape(costs.shape).clip(min=0)


def _paths(match: np.ndarray, n_finest: int) -> np.ndarray:
    """Each topic of the finest model starts a path. A coarser topic joins its best match's."""
    paths = np.arange(len(match)) - (len(match) - n_finest)
    for topic in reversed(range(len(match) - n_finest)):
        paths[topic] = paths[topic + 1 + match[topic, topic + 1 :].argmax()]
    return paths
