"""Features as responses: allowing for zeros, read depth and compositional shifts."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csc_matrix
from scipy.special import ndtri

from q2_lgtm.evidence.comparison import Comparison
from q2_lgtm.evidence.linear_algebra import residuals
from q2_lgtm.evidence.score_test import ScoreTest

# A feature seems to change past this Bayes factor, which about one null feature in twenty reaches.
_SEEMS_TO_CHANGE = 6.0
# A feature's variance in logs is shrunk towards a typical one, as if from a few more samples.
_PRIOR_VARIANCE, _PRIOR_SAMPLES = 4.0, 3
_PRIOR_ODDS_AGAINST = 20  # a feature's changing, when other features lend it their timing


@dataclass(frozen=True, eq=False)
class Abundances:
    """Each feature has two views: the ranks of all its values, and of its non-zero values alone.

    The first, with zeros lowest, sees changes in presence. It uses exponential scores (Savage
    1956), as the log-rank test does, because a fold change shows most clearly in the largest
    values. The second, in normal scores, is blind to which subjects happen to carry the feature.
    """

    values: csc_matrix  # (samples, features), with no stored zero
    compositional: bool
    depths: np.ndarray | None = None  # (samples,) reads, where `values` are their proportions
    loads: np.ndarray | None = None  # (samples,) what turns proportions into absolute abundances
    in_reference: np.ndarray | None = None  # (features,) a mask; by default all of them

    view_weights = (0.3, 0.7)  # chosen on planted effects, where the second view finds more

    @property
    def n_responses(self) -> int:
        return self.values.shape[1]

    @cached_property
    def scales(self) -> np.ndarray:
        """(samples,) what each sample's values are divided by, to compare them between samples.

        For proportions it is the sample's own scale: how far its present features lie above their
        usual values, on average, in logs and weighted by precision. One taxon's bloom lowers every
        other's proportion and the scale alike, so it doesn't pass for their fall.
        """
        if self.loads is not None:
            return 1 / self.loads
        if not self.compositional:
            return np.ones(self.values.shape[0])
        features, n_samples = self._features_of_cells, self.values.shape[0]
        counts, logs = np.diff(self.values.indptr), np.log(self.values.data)
        usual = np.bincount(features, logs, len(counts)) / np.maximum(counts, 1)
        deviations = logs - usual[features]
        squares = np.bincount(features, deviations**2, len(counts))
        precisions = (counts + _PRIOR_SAMPLES) / (squares + _PRIOR_SAMPLES * _PRIOR_VARIANCE)
        in_reference = True if self.in_reference is None else self.in_reference
        weights = (precisions * in_reference)[features]
        samples = self.values.indices
        # The total counts as one feature more, for samples that have few of the others.
        total_weights = np.bincount(samples, weights, n_samples) + precisions.mean()
        return np.exp(np.bincount(samples, weights * deviations, n_samples) / total_weights)

    def nuisance(self, rows: np.ndarray) -> np.ndarray:
        return np.zeros((len(rows), 0)) if self.depths is None else np.log(self.depths[rows, None])

    def views(self, rows: np.ndarray, columns: slice) -> np.ndarray:
        cells = self.values[:, columns][rows]
        n_samples, n_features = cells.shape
        n_present = np.diff(cells.indptr)
        features = np.arange(n_features).repeat(n_present)
        ranks = _ranks_within(np.log(cells.data / self.scales[rows][cells.indices]), features)
        views = np.empty((n_samples, 2, n_features), np.float32)
        present = n_present.clip(1, n_samples - 1e-6) / n_samples
        # The mean of the scores that the zeros would have had, could they have been ranked.
        views[:, 0] = 1 + present * np.log(present) / (1 - present)
        views[cells.indices, 0, features] = -np.log((n_present[features] - ranks + 0.5) / n_samples)
        views[:, 1] = np.nan
        views[cells.indices, 1, features] = ndtri((ranks - 0.5) / n_present[features])
        return views

    def at_common_depth(self, comparison: Comparison, seed: int) -> "Abundances":
        """With reads thinned at random, just enough that depth doesn't follow the covariate.

        Shallower samples miss rare features and overstate those that they find. No regression on
        depth undoes that once groups hardly overlap in it.
        """
        if self.depths is None:
            return self
        series, exposure = comparison.series, comparison.term.main
        centre = series.within_subjects if comparison.own_controls else _centred
        log_depths = np.log(self.depths[comparison.rows])
        slopes = np.linalg.lstsq(centre(exposure), log_depths, rcond=1e-9)[0]
        expected = exposure @ slopes
        kept = np.ones(len(self.depths))
        kept[comparison.rows] = np.exp(expected.min() - expected)
        samples, depths = self.values.indices, self.depths * kept
        counts = np.rint(self.values.data * self.depths[samples]).astype(np.int64)
        reads = np.random.default_rng(seed).binomial(counts, kept[samples])
        values = self.values.copy()
        values.data = reads / depths[samples]
        values.eliminate_zeros()
        return replace(self, values=values, depths=depths)

    @property
    def _features_of_cells(self) -> np.ndarray:
        return np.arange(self.n_responses).repeat(np.diff(self.values.indptr))


def second_pass(abundances: Abundances, test: ScoreTest) -> tuple[Abundances, np.ndarray]:
    """What a first look at all features does for the test of each.

    Features that seem to change leave the samples' scale: a guild that falls would otherwise make
    all others seem to rise. At least half stay. And each feature's (regressors, features) weights
    lean towards the times at which the other features changed.
    """
    prior = test.comparison.weights[:, None]
    weighted = prior * test.bayes_factors(abundances)
    overall = weighted.sum(axis=0)
    in_reference = overall <= max(_SEEMS_TO_CHANGE, np.median(overall))
    posterior = weighted / (overall + _PRIOR_ODDS_AGAINST)
    weights = posterior.sum(axis=1, keepdims=True) - posterior + prior
    return replace(abundances, in_reference=in_reference), weights / weights.sum(axis=0)


def _centred(values: np.ndarray) -> np.ndarray:
    return residuals(values, np.ones((len(values), 1)))


def _ranks_within(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """From 1, among the values of the same group, with ties averaged. Groups are ascending."""
    if not len(values):
        return values
    # Setting the groups far apart ranks them all in one sort.
    keys = values.round(9) + groups * np.ceil(np.ptp(values) + 1)
    _, places, n_tied = np.unique(keys, return_inverse=True, return_counts=True)
    return (n_tied.cumsum() - (n_tied - 1) / 2)[places] - np.searchsorted(groups, groups)
