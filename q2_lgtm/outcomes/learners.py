"""The microbiome's score: the sum of a ridge regression and a sparse naive Bayes.

Ridge suits many small, correlated differences, and the naive Bayes a few large ones. Both are
linear, so a model is one weight for each summary, and holds no leaf or neighbour that describes a
subject. Both also fit any number of targets at once, which makes refitting permutations cheap.
"""

import numpy as np
from scipy.special import expit, logit
from sklearn.kernel_ridge import KernelRidge

from q2_lgtm.results.outcomes.model import N_VIEWS, Encoding

# These were chosen on planted studies and on outcomes in HMP2, DIABIMMUNE and a transplant cohort.
_RIDGE_PENALTY = 1.5  # in mean squared lengths of a history's row
_PRIOR_INCLUSION = 0.05  # the share of series that bear on the outcome
_PRIOR_STEADY = 0.3  # the share of those that do so over the whole history
_PRIOR_VARIANCE = 4  # of their expected z-scores

_TINY = 1e-6  # less variation than this is rounding, in single precision


class Learners:
    """The training histories' summaries, ready to be fitted to any targets.

    It takes `summaries` over, and scales them in place.
    """

    def __init__(self, summaries: np.ndarray, encoding: Encoding) -> None:
        self.n_summaries = summaries.shape[2]
        self.inputs = summaries.reshape(len(summaries), -1)
        self.means = self.inputs.mean(axis=0)
        self.inputs -= self.means
        sds = np.sqrt(np.einsum("ij,ij->j", self.inputs, self.inputs) / len(summaries))
        sizes = [len(layer.feature_ids) * self.n_summaries for layer in encoding.layers]
        blocks = np.split(sds, np.repeat(sizes, N_VIEWS).cumsum()[:-1])
        self.scales = np.concatenate([_pareto_scales(block) for block in blocks])
        self.inputs *= self.scales
        self._inverse_sds = _inverse(sds * self.scales)
        self._gram = self.inputs @ self.inputs.T

    def weights(self, targets: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        """(inputs, targets), learnt from some `rows` or all. They are for the scaled inputs."""
        rows = np.arange(len(targets)) if rows is None else rows
        standard = _standardised(targets, rows)
        total = np.zeros((self.inputs.shape[1], targets.shape[1]), np.float32)
        for weights in (self._ridge(standard, rows), self._naive_bayes(standard, len(rows))):
            total += weights * _inverse((self.inputs @ weights)[rows].std(axis=0))
        return total

    def correlations(self, targets: np.ndarray) -> np.ndarray:
        """(inputs, targets)"""
        return self._correlations(_standardised(targets, np.arange(len(targets))), len(targets))

    def _correlations(self, standard: np.ndarray, n_rows: int) -> np.ndarray:
        return (self.inputs.T @ standard) * (self._inverse_sds[:, None] / n_rows)

    def _ridge(self, standard: np.ndarray, rows: np.ndarray) -> np.ndarray:
        gram = self._gram[np.ix_(rows, rows)]
        penalty = _RIDGE_PENALTY * float(gram.diagonal().mean()) + _TINY
        ridge = KernelRidge(alpha=penalty, kernel="precomputed").fit(gram, standard[rows])
        dual = np.zeros_like(standard)
        dual[rows] = ridge.dual_coef_
        return self.inputs.T @ dual

    def _naive_bayes(self, standard: np.ndarray, n_rows: int) -> np.ndarray:
        """Each input's z-score, times the posterior probability that it is its series' signal.

        That is the posterior mean under a spike-and-slab prior, up to a factor.
        """
        correlations = self._correlations(standard, n_rows)
        # Wilks's statistic: unlike n r², it goes on growing as an input nears a clean split.
        squares = -n_rows * np.log1p(-np.minimum(correlations**2, 0.99))
        # Genomic control, since a subject's histories or a cluster's subjects are not independent.
        squares /= np.maximum(squares.mean(axis=0), 1)
        z_scores = np.copysign(np.sqrt(squares), correlations)

        priors = np.full((self.n_summaries, 1), (1 - _PRIOR_STEADY) / (self.n_summaries - 1))
        priors[0] = _PRIOR_STEADY
        slope = 0.5 * _PRIOR_VARIANCE / (1 + _PRIOR_VARIANCE)
        evidence = slope * squares.reshape(-1, self.n_summaries, squares.shape[1])
        peak = evidence.max(axis=1, keepdims=True)
        shares = priors.astype(np.float32) * np.exp(evidence - peak)
        total = shares.sum(axis=1, keepdims=True)
        log_odds = (
            peak + np.log(total) + float(logit(_PRIOR_INCLUSION) - np.log1p(_PRIOR_VARIANCE) / 2)
        )
        return z_scores * (shares * (expit(log_odds) / total)).reshape(z_scores.shape)


def _pareto_scales(sds: np.ndarray) -> np.ndarray:
    """Over the root of each spread, so that rare features count less, to a mean variance of 1."""
    scales = np.sqrt(_inverse(sds))
    return scales * _inverse(np.sqrt(np.mean((sds * scales) ** 2)))


def _standardised(targets: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Mean 0 and variance 1 within the rows, and 0 elsewhere."""
    deviations = targets[rows] - targets[rows].mean(axis=0)
    sds = deviations.std(axis=0)
    standard = np.zeros(targets.shape, np.float32)
    standard[rows] = deviations / np.where(sds > 0, sds, 1)
    return standard


def _inverse(sds: np.ndarray) -> np.ndarray:
    return (sds > _TINY) / np.maximum(sds, _TINY)
