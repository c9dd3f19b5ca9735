"""The test of a covariate on each response: a score test, calibrated by rearranging the covariate.

1. Each view of a response is regressed on the nuisance, under its own working covariance V.
2. A regressor x scores xᵀV⁻¹e on the residuals e. Standardised, that is z.
3. The statistic is the log of the weighted mean of exp(0.45 z²) over the regressors (a steady
   effect, and bumps in time) and the views. It is near their largest, without its noise.
4. The p-value compares the statistic with its values under the rearrangements.

The network's test of edges is another one: lagged responses are its regressors, and those can't
be rearranged.
"""

from dataclasses import replace

import numpy as np

from q2_lgtm.evidence.comparison import Comparison
from q2_lgtm.evidence.design import with_test
from q2_lgtm.evidence.linear_algebra import orthonormal
from q2_lgtm.evidence.p_values import randomisation_p_values
from q2_lgtm.evidence.randomisation import randomisation
from q2_lgtm.evidence.responses import CELLS_AT_ONCE, Responses, blocks
from q2_lgtm.evidence.working_covariance import Precision, WorkingCovariance, weighted_residuals
from q2_lgtm.results.conventions import Test

# exp(0.45 z²) is the Bayes factor for effects of about three standard errors.
_SHARPNESS = 0.45
_LARGEST_SHARE = 0.999  # of the scores' variation that an effect may explain, to keep z finite


class ScoreTest:
    """Raises UntestableError if the design allows no test."""

    def __init__(self, comparison: Comparison, extra_nuisance: np.ndarray, seed: int) -> None:
        self.comparison = with_test(comparison)
        self._randomisation = randomisation(self.comparison, extra_nuisance, seed)
        self._trend = orthonormal(comparison.series.trend(3)).astype(np.float32)

    @property
    def name(self) -> str:
        return self.comparison.test.value

    @property
    def n_arrangements(self) -> int:
        return self._randomisation.multipliers.shape[1]

    def p_values(self, responses: Responses, weights: np.ndarray | None = None) -> np.ndarray:
        """(responses,). `weights` (regressors, responses) take the place of the design's."""
        return self.results(responses, weights)[0]

    def results(
        self, responses: Responses, weights: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each response's p-value, and (arrangements,) a statistic of all responses together.

        That lies between their sum and their largest, so it finds an effect on one response as
        well as an effect on many.
        """
        if weights is None:
            weights = self.comparison.weights[:, None].repeat(responses.n_responses, axis=1)
        p_values, together = [], np.full(self.n_arrangements, -np.inf)
        for block in blocks(responses.n_responses, len(self.comparison.rows)):
            scores = self._part_scores(responses.views(self.comparison.rows, block))
            log_weights = np.log(weights[:, None, block] * np.c_[list(responses.view_weights)])
            statistics = self._statistics(scores, log_weights.astype(np.float32))
            p_values.append(randomisation_p_values(statistics))
            together = np.logaddexp(together, _log_sum_exp(statistics.T / 2))
        return np.concatenate(p_values), together

    def bayes_factors(self, responses: Responses) -> np.ndarray:
        """(regressors, responses): exp(0.45 z²) for the real arrangement, averaged over views."""
        exponents = [
            self._exponents(
                self._part_scores(responses.views(self.comparison.rows, block)), slice(1)
            )
            for block in blocks(responses.n_responses, len(self.comparison.rows))
        ]
        observed = np.concatenate(exponents, axis=2)[..., 0].astype(float)
        return np.einsum("kvr,v->kr", np.exp(observed.clip(max=100)), responses.view_weights)

    def _part_scores(self, views: np.ndarray) -> np.ndarray:
        """(forms, views, responses, parts), from (samples, views, responses)."""
        values = views.reshape(len(views), -1).astype(np.float32)
        recorded = (~np.isnan(values)).astype(np.float32)
        values = np.nan_to_num(values, copy=False)
        values -= recorded * (values.sum(axis=0) / np.maximum(recorded.sum(axis=0), 1))
        precision = Precision(self._covariance(values, recorded), recorded, self._subjects)
        weighted = weighted_residuals(values, self._randomisation.basis, precision)
        # What rounding leaves of a response that the nuisance explains in full is no evidence.
        weighted *= np.square(weighted).sum(axis=0) > 1e-7 * np.square(values).sum(axis=0)
        n_parts, n_forms = self._randomisation.part_variances.shape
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

    def _statistics(self, scores: np.ndarray, log_weights: np.ndarray) -> np.ndarray:
        """(arrangements, responses), from (regressors, views, responses) `log_weights`."""
        n_responses = scores.shape[2]
        step = max(CELLS_AT_ONCE // (self.n_arrangements * log_weights[..., 0].size), 1)
        statistics = np.empty((n_responses, self.n_arrangements), np.float32)
        for start in range(0, n_responses, step):
            some = slice(start, start + step)
            exponents = self._exponents(scores[:, :, some], slice(None))
            exponents += log_weights[:, :, some, None]
            statistics[some] = _log_sum_exp(exponents.reshape(-1, *exponents.shape[2:]))
        return statistics.T

    def _exponents(self, scores: np.ndarray, arrangements: slice) -> np.ndarray:
        """0.45 z², as (regressors, views, responses, arrangements)."""
        design, n_units = self._randomisation, self._randomisation.n_units
        shape = (*scores.shape[:3], -1)
        scores = scores.reshape(len(scores), -1, scores.shape[-1])  # (forms, columns, parts)
        squares = np.square(scores)
        part_variances = design.part_variances.T  # (forms, parts)
        pooled = squares.sum(2, keepdims=True) / (part_variances.sum(1)[:, None, None] + 1e-30)
        by_column = []
        for multipliers, variances, own in zip(
            design.multipliers[:, arrangements],
            design.variances[:, arrangements],
            design.own_variance.astype(np.float32),
            strict=True,
        ):
            noise = (1 - own) * pooled + np.float32(1e-30)
            if own:
                weights = np.square(multipliers).T
                noise = (
                    noise + (own * squares @ weights) / (part_variances @ weights + 1e-30)[:, None]
                )
            share = np.square(scores @ multipliers.T)
            share /= noise
            share /= n_units * variances.T[:, None]
            # As Student's t does, z leaves the effect itself out of the noise.
            np.minimum(share, _LARGEST_SHARE, out=share)
            exponents = np.log(np.subtract(1, share, out=share), out=share)
            exponents *= -_SHARPNESS * (n_units - 1)
            by_column.append(exponents.reshape(shape))
        return np.concatenate(by_column)


def _log_sum_exp(values: np.ndarray) -> np.ndarray:
    """Along the first axis. SciPy's takes several times as long, and this is the inner loop."""
    largest = values.max(axis=0)
    return largest + np.log(np.exp(values - largest).sum(axis=0))
