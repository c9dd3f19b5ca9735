"""How well each feature tells the levels of a phenotype apart."""

import numpy as np
from scipy.special import digamma

_N_TREES, _N_NEIGHBOURS = 200, 3
_MOST_IN_TREE = (
    2000  # subjects. A tree's cost grows faster than its sample, and the forest sees all.
)


def feature_importances(
    method: str, subject_means: np.ndarray, labels: np.ndarray, seed: int
) -> np.ndarray:
    """Each feature's score, from (subjects, features) non-negative means.

    A subject is one row. With a row per sample, a forest learns to recognise subjects.
    """
    from sklearn import feature_selection

    subject_means = subject_means.round(6)
    varied = np.ptp(subject_means, axis=0) > 0
    data, scores = subject_means[:, varied], np.zeros(len(varied))
    if method == "chi-squared":
        scores[varied] = feature_selection.chi2(data, labels)[0]
    elif method == "anova":
        with np.errstate(divide="ignore"):  # a feature that separates the groups exactly
            scores[varied] = np.nan_to_num(feature_selection.f_classif(data, labels)[0])
    elif method == "mutual-information":
        scores[varied] = _mutual_information(data, labels, seed)
    else:
        scores[varied] = _forest_importances(data, labels, seed)
    return scores


def _forest_importances(data: np.ndarray, labels: np.ndarray, seed: int) -> np.ndarray:
    """Those of scikit-learn's `RandomForestClassifier`, which on a hundred subjects spends most of
    its time copying and checking each tree's parameters."""
    from sklearn import config_context
    from sklearn.tree import DecisionTreeClassifier

    data, n, total = np.asfortranarray(data, np.float32), len(data), np.zeros(data.shape[1])
    rng = np.random.RandomState(seed)
    tree = DecisionTreeClassifier(max_features="sqrt", random_state=rng)
    with config_context(skip_parameter_validation=True, assume_finite=True):
        for tree_seed in rng.randint(np.iinfo(np.int32).max, size=_N_TREES):
            rng.seed(tree_seed)
            counts = np.bincount(
                rng.randint(n, size=min(n, _MOST_IN_TREE), dtype=np.int32), minlength=n
            )
            rng.seed(tree_seed)
            tree.fit(data, labels, counts.astype(float), check_input=False)
            total += tree.tree_.compute_feature_importances()
    return total / (total.sum() or 1)


def _mutual_information(data: np.ndarray, labels: np.ndarray, seed: int) -> np.ndarray:
    """Ross's estimate. On a line, sorting finds the neighbours, where scikit-learn builds a search
    tree for each feature and level, and loses tied values' distances in groups of under eight."""
    data = data / data.std(axis=0)
    jitter = np.random.RandomState(seed).standard_normal(data.shape)  # breaks ties
    data = data + 1e-10 * np.maximum(np.abs(data).mean(axis=0), 1) * jitter
    groups = [np.sort(data[labels == label].T) for label in np.unique(labels)]
    if not (groups := [group for group in groups if group.shape[1] > 1]):
        return np.zeros(data.shape[1])
    sizes = np.array([group.shape[1] for group in groups])
    ks = np.minimum(sizes - 1, _N_NEIGHBOURS)
    values, neighbours = np.hstack(groups), np.hstack(list(map(_kth_neighbours, groups, ks)))
    # One end of the interval is the neighbour itself, so that rounding can't take it in.
    ends = np.sort([neighbours, values + (values - neighbours)], axis=0)
    nearer = [
        np.searchsorted(ordered, high) - np.searchsorted(ordered, low, side="right")
        for ordered, low, high in zip(np.sort(values), *ends, strict=True)
    ]
    constant = digamma(sizes.sum()) + np.average(digamma(ks) - digamma(sizes), weights=sizes)
    return np.maximum(constant - digamma(np.maximum(nearer, 1)).mean(axis=1), 0)


def _kth_neighbours(values: np.ndarray, k: int) -> np.ndarray:
    """For each of the (features, subjects) sorted values, the k-th nearest in its row."""
    padded, n = np.pad(values, [(0, 0), (k, k)], constant_values=np.inf), values.shape[1]
    near = np.stack([padded[:, shift : shift + n] for shift in range(2 * k + 1)], axis=2)
    kth = np.abs(near - values[:, :, None]).argsort(axis=2)[:, :, [k]]
    return np.take_along_axis(near, kth, axis=2)[:, :, 0]
