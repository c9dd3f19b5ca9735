"""The score of one linear Gaussian or discrete family: Bayesian, BIC or AIC."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, xlogy


@dataclass(frozen=True)
class GaussianScore:
    """The score of one regression with k coefficients on n rows.

    With R = ridge I + XᵀX and b = R⁻¹Xᵀy, `residual` is yᵀy − bᵀRb and `log_det` is log|R|. The
    Bayesian score is the density of y under a multivariate t with ν degrees of freedom and scale
    σ²(I + XXᵀ). BIC and AIC use the unbiased residual variance, as bnlearn does.
    """

    name: str = "bayesian"
    prior_sample_size: float = 10.0
    prior_variance: float = 1.0

    @property
    def ridge(self) -> float:
        """The prior precision of a coefficient. Values are standardised, so 1 is worth one row.
        BIC and AIC have no prior, and take only enough to keep XᵀX invertible."""
        return 1.0 if self.name == "bayesian" else 1e-9

    def __call__(
        self,
        n: np.ndarray | float,
        k: int,
        residual: np.ndarray,
        log_det: np.ndarray,
        n_configurations: int = 1,
    ) -> np.ndarray:
        """The log marginal likelihood, or for BIC and AIC the log likelihood before `penalty`.

        A family with discrete parents has `n_configurations` regressions, which share the prior
        sample size equally. The arrays broadcast.
        """
        residual = np.maximum(residual, 1e-9)  # an exact fit must have a finite log
        if self.name == "bayesian":
            nu = self.prior_sample_size / n_configurations
            prior = nu * self.prior_variance
            constant = gammaln((nu + n) / 2) - gammaln(nu / 2) + nu / 2 * np.log(prior)
            constant -= n / 2 * np.log(np.pi)
            return constant - (log_det + (nu + n) * np.log(prior + residual)) / 2
        fit = -(n * np.log(2 * np.pi * residual / np.maximum(n - k, 1)) + n - k) / 2
        return np.where(n > k + 1, fit, np.where(n, -np.inf, 0))

    def penalty(self, n: np.ndarray, n_parameters: int) -> np.ndarray | float:
        """What BIC (Schwarz 1978) or AIC (Akaike 1974) takes off a log likelihood on `n` rows."""
        if self.name == "bic":
            return n_parameters * np.log(np.maximum(n, 1)) / 2
        return n_parameters * (self.name == "aic")

    def discrete(self, counts: np.ndarray) -> float:
        """The score of a discrete child, from (parents' configurations, child's levels) counts.
        The Bayesian score is BDeu (Heckerman, Geiger and Chickering 1995)."""
        totals = counts.sum(axis=1)
        if self.name != "bayesian":
            likelihood = xlogy(counts, counts).sum() - xlogy(totals, totals).sum()
            return likelihood - self.penalty(counts.sum(), counts.size - len(counts))
        cell, row = self.prior_sample_size / counts.size, self.prior_sample_size / len(counts)
        cells = gammaln(cell + counts) - gammaln(cell)
        return cells.sum() + (gammaln(row) - gammaln(row + totals)).sum()
