"""Probabilities of the phenotype that hold for new subjects.

The Kalman filter's own are far too sure: the phenotype chose the features and their edges, and it
counts features that move together as separate witnesses. These come from the same evidence, the
phenotype's differences in subjects' intercepts, with two corrections:

- Each difference is shrunk by its q-value among all the features that were screened. One that is
  only the best of many is dropped, so held-out subjects aren't flattered by the choice of features.
- Each layer's log likelihood is scaled down by a factor that is fitted to held-out subjects
  (temperature scaling, Guo et al. 2017).
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from scipy.stats import false_discovery_control

from q2_lgtm.network.inference.state_space import StateSpaceModel
from q2_lgtm.network.preparation.group_differences import anova_p_values
from q2_lgtm.study.grouping import means, places_within
from q2_lgtm.study.subject_groups import subject_values
from q2_lgtm.validation.folds import subject_folds

_N_FOLDS = 10
# A difference counts in full at a q-value of 0, and not at all from here on.
_LARGEST_Q = 0.2
# A factor for each layer needs no more subjects than this, so larger studies cost no more.
_MOST_SUBJECTS = 1000


@dataclass(frozen=True, eq=False)
class _Discriminant:
    """Diagonal linear discriminant analysis of subjects' means, for the features of one layer."""

    centres: np.ndarray  # (features,)
    differences: np.ndarray  # (levels, features) from the centres
    between: np.ndarray  # (features,) the variance of intercepts within a level
    within: np.ndarray  # (features,) and that of deviations
    bounds: np.ndarray  # (2, features) the range of the values that it was fitted to

    def log_likelihoods(self, so_far: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """(visits, levels), from (visits, features) means of `counts` values."""
        precisions = counts / (counts * self.between + self.within)
        deviations = np.nan_to_num(so_far.clip(*self.bounds) - self.centres) * precisions
        return deviations @ self.differences.T - precisions @ self.differences.T**2 / 2


class PhenotypeClassifier:
    """It needs only what every stored network holds."""

    def __init__(self, model: StateSpaceModel, values: np.ndarray, n_screened: np.ndarray) -> None:
        """`values` are the (visits, features) that the `model` was fitted to, and `n_screened` has
        the number of features that each layer's were chosen from."""
        self._model, self._n_screened = model, n_screened
        visits, seed = model.fitted, model.settings.random_seed
        labels = subject_values(visits, str(model.settings.phenotype_column))
        chosen = np.random.default_rng(seed).permutation(np.flatnonzero(labels >= 0))
        rows = np.isin(visits.subjects, chosen[:_MOST_SUBJECTS])
        self._values, self._clusters = values[rows], visits.clusters[rows]
        self._subjects = np.unique(visits.subjects[rows], return_inverse=True)[1]
        self._labels, self._n_levels = labels[visits.subjects[rows]], labels.max() + 1
        self._n_clusters = len(np.unique(self._clusters))
        self._discriminants = self._fitted(np.ones(rows.sum(), dtype=bool))
        columns = np.hstack([variable.columns[rows] for variable in model.variables])
        self._factors = self._calibrated(model.log_prior(columns).T)

    def probabilities(
        self, values: np.ndarray, subjects: np.ndarray, columns: np.ndarray
    ) -> np.ndarray:
        """(visits, levels), each given its subject's values up to then. NaN is no evidence."""
        log_prior = self._model.log_prior(columns).T
        evidence = self._evidence(self._discriminants, values, subjects) @ self._factors
        # So many clusters can't vouch for a smaller risk of error (Laplace's rule of succession).
        doubt = 2 / (self._n_clusters + 2)
        return (1 - doubt) * softmax(log_prior + evidence, axis=1) + doubt * np.exp(log_prior)

    def _evidence(
        self, discriminants: list[_Discriminant], values: np.ndarray, subjects: np.ndarray
    ) -> np.ndarray:
        """(visits, levels, layers) log likelihoods."""
        layers = (values[:, self._model.layer_of == k] for k in range(len(discriminants)))
        return np.dstack(
            [
                discriminant.log_likelihoods(*_running_means(layer, subjects))
                for discriminant, layer in zip(discriminants, layers, strict=True)
            ]
        )

    def _calibrated(self, log_prior: np.ndarray) -> np.ndarray:
        """(layers,) the factors from 0 to 1 with the least log loss at the visits of held-out
        subjects, each of which counts once."""
        n_folds, n_layers = min(_N_FOLDS, self._n_clusters), len(self._n_screened)
        if n_folds < 2:
            return np.zeros(n_layers)
        seed = self._model.settings.random_seed
        folds = subject_folds(self._clusters, n_folds, seed, self._labels)
        evidence = np.empty((*log_prior.shape, n_layers))
        for out in (folds == fold for fold in range(n_folds)):
            discriminants = self._fitted(~out)
            evidence[out] = self._evidence(discriminants, self._values[out], self._subjects[out])
        weights = 1 / np.bincount(self._subjects)[self._subjects]
        truth = np.eye(self._n_levels)[self._labels] * weights[:, None]

        def log_loss(factors: np.ndarray) -> tuple[float, np.ndarray]:
            logs = log_softmax(log_prior + evidence @ factors, axis=1)
            residuals = np.exp(logs) * weights[:, None] - truth
            return -(truth * logs).sum(), np.einsum("vl,vlk->k", residuals, evidence)

        return minimize(log_loss, np.zeros(n_layers), jac=True, bounds=[(0, 1)] * n_layers).x

    def _fitted(self, rows: np.ndarray) -> list[_Discriminant]:
        layers = (self._values[:, self._model.layer_of == k] for k in range(len(self._n_screened)))
        return [
            self._discriminant(values, rows & ~np.isnan(values[:, 0]), n_screened)
            for values, n_screened in zip(layers, self._n_screened, strict=True)
        ]

    def _discriminant(self, values: np.ndarray, rows: np.ndarray, n_screened: int) -> _Discriminant:
        values, p = values[rows], values.shape[1]
        if not rows.any():
            zeros = np.zeros((self._n_levels, p))
            return _Discriminant(zeros[0], zeros, np.ones(p), np.ones(p), zeros[:2])
        _, firsts, subjects, sizes = np.unique(
            self._subjects[rows], return_index=True, return_inverse=True, return_counts=True
        )
        labels, clusters = self._labels[rows][firsts], self._clusters[rows][firsts]
        subject_means = means(values, subjects, len(sizes))
        p_values = np.r_[anova_p_values(subject_means, labels, clusters), np.ones(n_screened - p)]
        shrinkage = np.maximum(1 - false_discovery_control(p_values)[:p] / _LARGEST_Q, 0)
        centres, group_means = (
            subject_means.mean(axis=0),
            means(subject_means, labels, self._n_levels),
        )
        squares = np.square(values - subject_means[subjects]).sum(axis=0)
        within = squares / max(len(values) - len(sizes), 1) + 1e-6
        squares = np.square(subject_means - group_means[labels]).sum(axis=0)
        of_means = squares / max(len(sizes) - self._n_levels, 1)
        return _Discriminant(
            centres,
            np.nan_to_num(group_means - centres) * shrinkage,
            np.maximum(of_means - within * np.mean(1 / sizes), 0),
            within,
            np.array([values.min(axis=0), values.max(axis=0)]),
        )


def _running_means(values: np.ndarray, subjects: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(visits, features) means of each subject's values up to each visit, and their numbers."""
    firsts = np.arange(len(subjects)) - places_within(subjects)

    def so_far(terms: np.ndarray) -> np.ndarray:
        totals = terms.cumsum(axis=0)
        return totals - (totals[firsts] - terms[firsts])

    counts = so_far(1.0 * ~np.isnan(values))
    return so_far(np.nan_to_num(values)) / np.maximum(counts, 1), counts
