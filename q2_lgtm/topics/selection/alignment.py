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
    pairs = list(combinations(models, 2))
    plans = optimal_transports([(shares[a], shares[b], costs[np.ix_(a, b)]) for a, b in pairs])
    for pair, plan in zip(pairs, plans, strict=True):
        mass[np.ix_(*pair)] = plan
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


def optimal_transports(
    problems: list[tuple[np.ndarray, np.ndarray, np.ndarray]],
) -> list[np.ndarray]:
    """For each supply, demand and (sources, targets) costs, the cheapest plan with those row and
    column sums. They are solved as one linear program, since each call has a large fixed cost."""
    if not problems:
        return []
    blocks, totals, costs = [], [], [cost for _, _, cost in problems]
    for supply, demand, cost in problems:
        sources, targets = np.indices(cost.shape).reshape(2, -1)
        sums = np.vstack([np.eye(len(supply))[:, sources], np.eye(len(demand))[:, targets]])
        # The last sum follows from the others, and could contradict them by a rounding error.
        blocks.append(sparse.coo_matrix(sums[:-1]))
        totals.append(np.r_[supply, demand][:-1])
    cells = linprog(
        np.concatenate([cost.ravel() for cost in costs]),
        A_eq=sparse.block_diag(blocks),
        b_eq=np.concatenate(totals),
    ).x.clip(min=0)
    plans = np.split(cells, np.cumsum([cost.size for cost in costs])[:-1])
    return [plan.reshape(cost.shape) for plan, cost in zip(plans, costs, strict=True)]


def _paths(match: np.ndarray, n_finest: int) -> np.ndarray:
    """Each topic of the finest model starts a path. A coarser topic joins its best match's."""
    paths = np.arange(len(match)) - (len(match) - n_finest)
    for topic in reversed(range(len(match) - n_finest)):
        paths[topic] = paths[topic + 1 + match[topic, topic + 1 :].argmax()]
    return paths
