"""The test of a covariate on each response: a score test, calibrated by rearranging the covariate.

1. Each view of a response is regressed on the nuisance, under its own working covariance V.
2. A regressor x scores xᵀV⁻¹e on the residuals e. Standardised, that is z.
3. The statistic is the log of the weighted mean of exp(0.45 z²) over the regressors (a steady
   effect, and bumps in time) and the views. It is near their largest, without its noise.
4. The p-value compares the statistic with its values under the rearrangements.

The network's test of edges is another one: lagged responses are its regressors, and those can't
be rearranged.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from q2_lgtm.evidence.comparison import Comparison
from q2_lgtm.evidence.design import with_test
from q2_lgtm.evidence.linear_algebra import orthonormal
from q2_lgtm.evidence.p_values import randomisation_p_values
from q2_lgtm.evidence.randomisation import Randomisation, randomisation
from q2_lgtm.evidence.responses import CELLS_AT_ONCE, Responses, blocks
from q2_lgtm.evidence.working_covariance import Precision, WorkingCovariance, weighted_residuals
from q2_lgtm.results.conventions import Test

# exp(0.45 z²) is the Bayes factor for effects of about three standard errors.
_SHARPNESS = 0.45
_FIRST_LOOK, _LARGE_P_VALUE = 250, 0.2  # that many arrangements tell 0.2 from 0.1 almost surely
_LARGEST_SHARE = 0.999  # of the scores' variation that an effect may explain, to keep z finite


class ScoreTest:
    """Raises UntestableError if the design allows no test.

    `extra_nuisance` is (samples, columns) that the responses bring, such as read depth.
    """

    def __init__(self, comparison: Comparison, extra_nuisance: np.ndarray, seed: int) -> None:
        self.comparison = with_test(comparison)
        basis = comparison.nuisance_basis(extra_nuisance)
        self._randomisation = randomisation(self.comparison, basis, seed)
        self._ranked = not comparison.compares_differences
        self._trend = orthonormal(comparison.series.trend(3)).astype(np.float32)

    @property
    def name(self) -> str:
        return self.comparison.test.value

    @property
    def n_arrangements(self) -> int:
        return self._randomisation.multipliers.shape[1]

    def p_values(self, responses: Responses, weights: np.ndarray | None = None) -> np.ndarray:
        """(responses,). `weights` (regressors, responses) take the place of the design's.

        A large p-value needs few rearrangements, so only small ones get them all (Besag and
        Clifford 1991).
        """
        found, first_look = [], self._randomisation.first(_FIRST_LOOK)
        for scores, log_weights in self._blocks(responses, weights):
            p_values = randomisation_p_values(_statistics(first_look, scores, log_weights))
            if (is_small := p_values < _LARGE_P_VALUE).any():
                small = scores[:, :, is_small], log_weights[..., is_small]
                p_values[is_small] = randomisation_p_values(
                    _statistics(self._randomisation, *small)
                )
            found.append(p_values)
        return np.concatenate(found)

    def together(self, responses: Responses) -> np.ndarray:
        """(arrangements,) a statistic of all the responses.

        It lies between their sum and their largest, so it finds an effect on one response as well
        as an effect on many.
        """
        each = (_statistics(self._randomisation, *block).T / 2 for block in self._blocks(responses))
        return np.logaddexp.reduce([_log_sum_exp(statistics) for statistics in each])

    def bayes_factors(self, responses: Responses) -> np.ndarray:
        """(regressors, responses): exp(0.45 z²) for the real arrangement, averaged over views."""
        real = self._randomisation.first(1)
        exponents = [_exponents(real, scores) for scores, _ in self._blocks(responses)]
        observed = np.concatenate(exponents, axis=2)[..., 0].astype(float)
        return np.einsum(
            "kvr,v->kr", np.exp(observed.clip(max=100)), responses.view_weights(self._ranked)
        )

    def _blocks(
        self, responses: Responses, weights: np.ndarray | None = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For some responses at a time: the parts' scores, and the log weights of their z."""
        rows, by_view = (
            self.comparison.rows,
            np.array(responses.view_weights(self._ranked))[:, None],
        )
        if weights is None:
            weights = self.comparison.weights[:, None].repeat(responses.n_responses, axis=1)
        for block in blocks(responses.n_responses, len(rows)):
            log_weights = np.log(weights[:, None, block] * by_view).astype(np.float32)
            yield self._part_scores(responses.views(rows, block, self._ranked)), log_weights

    def _part_scores(self, views: np.ndarray) -> np.ndarray:
        """(forms, views, responses, parts), from (samples, views, responses)."""
        values = views.reshape(len(views), -1).astype(np.float32)
        is_blank = np.isnan(values)
        values[is_blank], recorded = 0, (~is_blank).astype(np.float32)
        values -= recorded * (values.sum(axis=0) / np.maximum(recorded.sum(axis=0), 1))
        precision = Precision(self._covariance(values, recorded), recorded, self._subjects)
        weighted = weighted_residuals(values, self._randomisation.basis, precision)
        # What rounding leaves of a response that the nuisance explains in full is no evidence.
        weighted *= np.square(weighted).sum(axis=0) > 1e-7 * np.square(values).sum(axis=0)
        n_parts, n_forms = self._randomisation.norms.shape
        scores = (self._randomisation.parts @ weighted).reshape(n_parts, n_forms, *views.shape[1:])
        if self.comparison.test == Test.PERMUTATION:
            scores -= scores.mean(axis=0)
        return np.moveaxis(scores, 0, -1)

    @property
    def _subjects(self) -> np.ndarray:
        return self.comparison.series.subjects

    def _covariance(self, values: np.ndarray, recorded: np.ndarray) -> WorkingCovariance:
        # The weights must not depend on the covariate, or its rearrangements would not be exact.
        detrended = values - recorded * (self._trend @ (self._trend.T @ values))
        found = WorkingCovariance.of(detrended, recorded, self._subjects)
        if not self.comparison.own_controls:
            return found
        return replace(found, intercept_variance=np.full_like(found.intercept_variance, np.inf))


def _statistics(scheme: Randomisation, scores: np.ndarray, log_weights: np.ndarray) -> np.ndarray:
    """(arrangements, responses), from (regressors, views, responses) `log_weights`."""
    n_responses, n_arrangements = scores.shape[2], scheme.multipliers.shape[1]
    step = max(CELLS_AT_ONCE // (n_arrangements * log_weights[..., 0].size), 1)
    statistics = np.empty((n_responses, n_arrangements), np.float32)
    for start in range(0, n_responses, step):
        some = slice(start, start + step)
        exponents = _exponents(scheme, scores[:, :, some])
        exponents += log_weights[:, :, some, None]
        statistics[some] = _log_sum_exp(exponents.reshape(-1, *exponents.shape[2:]))
    return statistics.T


def _exponents(scheme: Randomisation, scores: np.ndarray) -> np.ndarray:
    """0.45 z², as (regressors, views, responses, arrangements).

    If the effect explains a share r² of the scores' variation, z² is −(n − 1) log(1 − r²).
    """
    n_forms, n_views, n_responses, n_parts = scores.shape
    scores = scores.reshape(-1, n_parts)  # one large product is far quicker than one for each form
    squares = np.square(scores)
    by_form = (n_forms, n_views * n_responses, -1)
    pooled = squares.sum(1).reshape(by_form) / (scheme.part_variances.sum(1)[:, None, None] + 1e-30)
    shares = np.empty(
        (len(scheme.multipliers), len(scores), scheme.multipliers.shape[1]), np.float32
    )
    for column, own in enumerate(scheme.own_variance.astype(np.float32)):
        noise = (1 - own) * pooled + np.float32(1e-30)
        if own:
            scatter = (own * squares @ scheme.squared_multipliers[column].T).reshape(by_form)
            scatter /= scheme.summed_variances[column, :, None] + 1e-30
            noise = np.add(noise, scatter, out=scatter)
        share = np.matmul(scores, scheme.multipliers[column].T, out=shares[column]).reshape(by_form)
        share *= share
        share /= noise
        share /= scheme.n_units * scheme.variances[column, :, None]
    # As Student's t does, z leaves the effect itself out of the noise.
    shares.clip(0, _LARGEST_SHARE, out=shares)
    exponents = np.log(np.subtract(1, shares, out=shares), out=shares)
    exponents *= -_SHARPNESS * (scheme.n_units - 1)
    return exponents.reshape(len(shares) * n_forms, n_views, n_responses, -1)


def _log_sum_exp(values: np.ndarray) -> np.ndarray:
    """Along the first axis, overwriting the values. SciPy's takes several times as long."""
    largest = values.max(axis=0)
    values -= largest
    return largest + np.log(np.exp(values, out=values).sum(axis=0))
