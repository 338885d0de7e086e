"""Expected returns, shrunk towards what each asset's share in the market's risk would earn.

The market is the mean of the listed assets. An asset's excess return is beta × the market's, plus
an alpha. Alphas are normal around 0, with a spread that all the assets together tell.
"""

from dataclasses import dataclass

import numpy as np

#: The prior for the market's yearly Sharpe ratio.
_SHARPE_MEAN, _SHARPE_DEVIATION = 0.3, 0.3
#: The spreads that alphas may have, as yearly ratios to an asset's own risk, and their chances.
_SPREADS = np.array([0.0, 0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2])
_SPREAD_CHANCES = np.array([0.5, 0.2, 0.15, 0.09, 0.04, 0.012, 0.005, 0.003])
_HALF_LIFE_YEARS = 10


@dataclass(frozen=True, eq=False)
class Means:
    """A period's posterior means and variances, of the alphas and the market's Sharpe ratio.

    It is the ratio that is taken to last, so a stormy market is expected to pay more.
    """

    sharpe: float
    sharpe_variance: float
    alphas: np.ndarray
    alpha_variances: np.ndarray


class MeanModel:
    """Discounted sums for the regression of each asset on the market."""

    def __init__(self, assets: int, per_year: float) -> None:
        self._per_year = per_year
        self._decay = 0.5 ** (1 / max(_HALF_LIFE_YEARS * per_year, 60))
        self._sums = np.zeros((6, assets))
        self._market_sums = np.zeros(3)

    def add(self, excess: np.ndarray, is_listed: np.ndarray) -> None:
        """Take in more rows of excess returns, which are 0 where an asset is not listed."""
        counts = is_listed.sum(axis=1)
        market = excess.sum(axis=1) / np.maximum(counts, 1)
        weights = self._decay ** np.arange(len(excess))[::-1] * (counts > 0)
        powers = np.array([weights, weights * market, weights * market**2])
        self._sums *= self._decay ** len(excess)
        self._sums[:3] += powers @ is_listed
        self._sums[3:5] += powers[:2] @ excess
        self._sums[5] += weights @ excess**2
        self._market_sums = self._market_sums * self._decay ** len(excess) + powers.sum(axis=1)

    def posterior(self) -> Means:
        return Means(*self._sharpe(), *self._alphas())

    def _sharpe(self) -> tuple[float, float]:
        count, total, squares = self._market_sums
        variance = max(squares / count - (total / count) ** 2, 1e-14)
        prior_mean = _SHARPE_MEAN / np.sqrt(self._per_year)
        prior_count = self._per_year / _SHARPE_DEVIATION**2
        mean = (total / np.sqrt(variance) + prior_count * prior_mean) / (count + prior_count)
        return float(mean), float(1 / (count + prior_count))

    def _alphas(self) -> tuple[np.ndarray, np.ndarray]:
        counts = np.maximum(self._sums[0], 1e-9)
        market, market_square, own, product, own_square = self._sums[1:] / counts
        covariances = product - own * market
        betas = covariances / np.maximum(market_square - market**2, 1e-14)
        residuals = np.maximum(own_square - own**2 - betas * covariances, 1e-14)
        counts = np.where(counts >= 10, counts - 2, 1e-9)  # a few rows say nothing
        ratios = (own - betas * market) / np.sqrt(residuals)

        # For each spread: the variance of the true ratios, over that of their estimates' errors.
        relative = _SPREADS[:, None] ** 2 / self._per_year * counts
        surprises = np.log1p(relative) + counts * ratios**2 / (1 + relative)
        log_chances = np.log(_SPREAD_CHANCES) - surprises.sum(axis=1) / 2
        chances = np.exp(log_chances - log_chances.max())
        chances /= chances.sum()
        shares = relative / (1 + relative)
        share = chances @ shares
        variances = share / counts + (chances @ shares**2 - share**2) * ratios**2
        return share * ratios * np.sqrt(residuals), variances * residuals
