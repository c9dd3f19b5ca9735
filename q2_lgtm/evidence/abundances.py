"""Features as responses: allowing for zeros, read depth and compositional shifts."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csc_matrix
from scipy.special import ndtri

from q2_lgtm.evidence.comparison import Comparison
from q2_lgtm.evidence.linear_algebra import ROUNDING
from q2_lgtm.evidence.responses import CELLS_AT_ONCE, blocks
from q2_lgtm.evidence.score_test import ScoreTest
from q2_lgtm.evidence.series import average_ranks

FEWEST_FOR_A_SCALE = 5  # among fewer features, no majority can be seen to stay put
# A feature seems to change past this Bayes factor, which about one null feature in twenty reaches.
_SEEMS_TO_CHANGE = 6.0
# A feature's variance in logs is shrunk towards a typical one, as if from a few more samples.
_PRIOR_VARIANCE, _PRIOR_SAMPLES = 4.0, 3
_MOST_MEDIAN_DEVIATIONS = 3  # two standard deviations, for normal values
_FLOOR_QUANTILE = 0.1  # the very least value is set by one deep sample, and would be far too low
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
    depth_residuals: np.ndarray | None = None  # (samples,) log depths, less the covariate's part
    features: "Abundances | None" = (
        None  # for genera or families: the features, which set the scale
    )
    given_scales: np.ndarray | None = None  # (samples,) in place of the samples' own

    def view_weights(self, ranked: bool) -> tuple[float, ...]:
        """Chosen on planted effects."""
        return (0.3, 0.7) if ranked else (0.6, 0.4)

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
        if self.given_scales is not None:
            return self.given_scales
        if not self.compositional or self.n_responses < FEWEST_FOR_A_SCALE:
            return np.ones(self.values.shape[0])
        n_samples, precisions = self.values.shape[0], np.empty(self.n_responses)
        in_reference = np.ones(self.n_responses) if self.in_reference is None else self.in_reference
        sums, total_weights = np.zeros((2, n_samples))
        for block in blocks(self.n_responses, n_samples):
            cells = self.values[:, block]
            deviations, precisions[block] = _log_deviations(cells)
            weights = (precisions[block] * in_reference[block]).repeat(np.diff(cells.indptr))
            sums += np.bincount(cells.indices, weights * deviations, n_samples)
            total_weights += np.bincount(cells.indices, weights, n_samples)
        # The total counts as a quarter of a feature, for samples that have few of the others.
        return np.exp(sums / (total_weights + precisions.mean() / 4))

    def nuisance(self, rows: np.ndarray) -> np.ndarray:
        if self.depth_residuals is None:
            return np.zeros((len(rows), 0))
        return self.depth_residuals[rows, None]

    def views(self, rows: np.ndarray, columns: slice, ranked: bool) -> np.ndarray:
        cells = self.values[:, columns][rows]
        n_samples, n_features = cells.shape
        n_present = np.diff(cells.indptr)
        features = np.arange(n_features).repeat(n_present)
        logs = np.log(cells.data / self.scales[rows][cells.indices])
        views = np.full((n_samples, 2, n_features), np.nan, np.float32)
        ranks = _ranks_within(logs, features)
        if not ranked:  # plain logs, with zeros at half of a low value
            is_high = ranks >= _FLOOR_QUANTILE * n_present[features]
            views[cells.indices, 0, features] = np.where(is_high, logs, np.nan)
            floors = np.nan_to_num(np.fmin.reduce(views[:, 0], axis=0)) - np.log(2)
            views[cells.indices, 1, features] = logs
            views[:, 0] = np.fmax(views[:, 1], floors)
            return views
        present = n_present.clip(1, n_samples - 1e-6) / n_samples
        # The mean of the scores that the zeros would have had, could they have been ranked.
        views[:, 0] = 1 + present * np.log(present) / (1 - present)
        views[cells.indices, 0, features] = -np.log((n_present[features] - ranks + 0.5) / n_samples)
        views[cells.indices, 1, features] = ndtri((ranks - 0.5) / n_present[features])
        return views

    def at_common_depth(
        self, comparison: Comparison, seed: int, scales: np.ndarray | None = None
    ) -> "Abundances":
        """With reads thinned at random, just enough that depth doesn't follow the covariate.

        Shallower samples miss rare features and overstate those that they find. No regression on
        depth undoes that once groups hardly overlap in it. With `scales`, depth is on the samples'
        own scale: a bloom that takes nine reads in ten leaves the rest a tenth of the depth.
        """
        if self.depths is None:
            return self
        rows, kept, depth_residuals = comparison.rows, *np.ones((2, len(self.depths)))
        log_depths = np.log(self.depths[rows])
        depth_residuals[rows] = log_depths - _excess(log_depths, comparison)
        on_scale = log_depths if scales is None else log_depths + np.log(scales[rows])
        kept[rows] = np.exp(-_excess(on_scale, comparison))
        values, depths, rng = self.values.copy(), self.depths * kept, np.random.default_rng(seed)
        for start in range(0, values.nnz, CELLS_AT_ONCE):
            cells = slice(start, start + CELLS_AT_ONCE)
            samples = values.indices[cells]
            counts = np.rint(values.data[cells] * self.depths[samples]).astype(np.int64)
            values.data[cells] = rng.binomial(counts, kept[samples]) / depths[samples]
        values.eliminate_zeros()
        return replace(self, values=values, depths=depths, depth_residuals=depth_residuals)


def second_pass(
    whole: Abundances, thinned: Abundances, test: ScoreTest, seed: int
) -> tuple[Abundances, np.ndarray]:
    """What a first look at all the `thinned` features does for the test of each.

    Features that seem to change leave the samples' scale: a guild that falls would otherwise make
    all others seem to rise. At least half stay. Depths are matched anew on that scale. And each
    feature's (regressors, features) weights lean towards the times at which the others changed.
    """
    comparison, features = test.comparison, whole.features
    finest = thinned if features is None else features.at_common_depth(comparison, seed)
    finest = replace(finest, in_reference=_typical_features(finest, comparison), loads=None)
    prior = comparison.weights[:, None]
    weighted = prior * test.bayes_factors(replace(thinned, given_scales=finest.scales))
    overall = weighted.sum(axis=0)
    in_reference = overall <= max(_SEEMS_TO_CHANGE, np.median(overall))
    if features is None:
        finest = replace(finest, in_reference=in_reference)
    matched = whole.at_common_depth(comparison, seed, finest.scales)
    given_scales = None if features is None else finest.scales
    posterior = weighted / (overall + _PRIOR_ODDS_AGAINST)
    weights = posterior.sum(axis=1, keepdims=True) - posterior + prior
    return replace(
        matched, in_reference=in_reference, given_scales=given_scales
    ), weights / weights.sum(axis=0)


def _typical_features(abundances: Abundances, comparison: Comparison) -> np.ndarray:
    """A mask of the features whose logs move with the covariate about as the median one's do.

    Against the mean of all features, a large guild makes every feature seem to change.
    """
    exposure = np.zeros(abundances.values.shape[0])
    exposure[comparison.rows] = _centred_exposure(comparison)[:, 0]
    slopes = []
    for block in blocks(abundances.n_responses, len(exposure)):
        cells = abundances.values[:, block]
        present = csc_matrix((np.ones(cells.nnz), cells.indices, cells.indptr), cells.shape)
        deviations = csc_matrix(
            (_log_deviations(cells)[0], cells.indices, cells.indptr), cells.shape
        )
        slopes.append(exposure @ deviations / (exposure**2 @ present + ROUNDING))
    distances = np.abs(np.concatenate(slopes) - np.median(np.concatenate(slopes)))
    return distances <= _MOST_MEDIAN_DEVIATIONS * np.median(distances)


def _centred_exposure(comparison: Comparison) -> np.ndarray:
    exposure = comparison.exposure
    if comparison.own_controls:
        return comparison.series.within_subjects(exposure)
    return exposure - exposure.mean(axis=0)


def _excess(log_depths: np.ndarray, comparison: Comparison) -> np.ndarray:
    """The part of each log depth that follows the covariate, above its least."""
    slopes = np.linalg.lstsq(_centred_exposure(comparison), log_depths, rcond=ROUNDING)[0]
    expected = comparison.exposure @ slopes
    return expected - expected.min()


def _log_deviations(values: csc_matrix) -> tuple[np.ndarray, np.ndarray]:
    """Each non-zero cell's log less its feature's mean log, and each feature's precision."""
    counts, logs = np.diff(values.indptr), np.log(values.data)
    features = np.arange(len(counts)).repeat(counts)
    deviations = logs - (np.bincount(features, logs, len(counts)) / counts.clip(min=1))[features]
    squares = np.bincount(features, deviations**2, len(counts))
    return deviations, (counts + _PRIOR_SAMPLES) / (squares + _PRIOR_SAMPLES * _PRIOR_VARIANCE)


def _ranks_within(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """From 1, among the values of the same group, with ties averaged. Groups are ascending."""
    if not len(values):
        return values
    # Setting the groups far apart ranks them all in one sort.
    keys = values.round(9) + groups * np.ceil(np.ptp(values) + 1)
    sizes = np.bincount(groups)
    return average_ranks(keys) - (sizes.cumsum() - sizes)[groups]
