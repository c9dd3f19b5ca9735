"""How well each feature tells the levels of a phenotype apart."""

import numpy as np

_N_TREES = 200
# A tree's cost grows faster than its sample, and the forest as a whole still sees every subject.
_MOST_SUBJECTS_IN_TREE = 2000


def feature_importances(
    method: str, subject_means: np.ndarray, labels: np.ndarray, seed: int
) -> np.ndarray:
    """A score for each column of the non-negative (subjects, features) means. Higher is better.

    The methods are scikit-learn's: the chi-squared statistic, the F statistic of a one-way ANOVA,
    mutual information by nearest neighbours (Ross 2014), and a random forest's mean decrease in
    impurity (Breiman 2001). A subject is one row: with a row per sample, a forest learns to
    recognise subjects.
    """
    from sklearn import config_context

    # Rounding keeps the last digits, which the order of samples can change, from breaking ties.
    subject_means = subject_means.round(6)
    varied = np.ptp(subject_means, axis=0) > 0
    scores = np.zeros(len(varied))
    # On a hundred subjects, checking the arguments of each tree or feature costs more than its fit.
    with config_context(skip_parameter_validation=True, assume_finite=True):
        scores[varied] = _scores(method, subject_means[:, varied], labels, seed)
    return scores


def _scores(method: str, data: np.ndarray, labels: np.ndarray, seed: int) -> np.ndarray:
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.feature_selection import chi2, f_classif, mutual_info_classif

    if method == "chi-squared":
        return chi2(data, labels)[0]
    if method == "anova":
        with np.errstate(divide="ignore"):  # a feature that separates the groups exactly
            return np.nan_to_num(f_classif(data, labels)[0])
    if method == "mutual-information":
        if np.bincount(labels).max() < 2:  # no subject has a neighbour in its own group
            return np.zeros(data.shape[1])
        return mutual_info_classif(data, labels, random_state=seed)
    n_drawn = min(len(data), _MOST_SUBJECTS_IN_TREE)
    forest = RandomForestClassifier(_N_TREES, max_samples=n_drawn, random_state=seed)
    return forest.fit(data, labels).feature_importances_
