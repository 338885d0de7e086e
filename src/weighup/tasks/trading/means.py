"""Expected returns, shrunk towards those at which a neutral portfolio is the one to hold.

As in Black and Litterman's model, the prior comes from that portfolio's covariances. To it is added
each asset's alpha, against the mean of the listed assets. Alphas are normal around 0, with a spread
that all the assets together tell.
"""

from dataclasses import dataclass

import numpy as np

#: The risk aversion at which the neutral portfolio is the best, when nothing else is known.
USUAL_RISK_AVERSION = 3.0

#: The prior for the market's yearly Sharpe ratio.
_SHARPE_MEAN, _SHARPE_DEVIATION = 0.3, 0.3
#: The spreads that alphas may have, as yearly ratios to an asset's own risk, and their chances.
_SPREADS = np.array([0.0, 0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2])
_SPREAD_CHANCES = np.array([0.5, 0.2, 0.15, 0.09, 0.04, 0.012, 0.005, 0.003])
#: The odds that alphas differ at all, from which they begin to count.
_LEAST_ODDS = 3.0
#: The least variance of its own that an asset is taken to have, as a share of the assets' mean.
_LEAST_RISK_SHARE = 0.25
_HALF_LIFE_YEARS = 10


@dataclass(frozen=True, eq=False)
class Means:
    """A period's posterior means and variances, of the alphas and the market's Sharpe ratio."""

    sharpe: float
    sharpe_variance: float
    alphas: np.ndarray
    alpha_variances: np.ndarray

    def expected(
        self, market_risks: np.ndarray, deviations: np.ndarray, risk: float, allows_cash: bool
    ) -> np.ndarray:
        """Excess returns, given the neutral portfolio's deviation, and each asset's beta × that.

        Were they beta × the market's premium, every change in its estimate or in volatility would
        move money between assets of high and low beta, with no evidence that this pays. So the
        reward for beta is the one at which the neutral portfolio is best, and any more that the
        market earns goes to all assets alike, unless their `deviations` show little risk.
        """
        neutral_sharpe = USUAL_RISK_AVERSION * risk
        sharpe = self.sharpe
        if not allows_cash:
            # To stay fully invested is to believe that the market pays for its risk. That belief
            # is kept as far as the past allows.
            highest = sharpe + 2 * self.sharpe_variance**0.5
            sharpe = min(max(sharpe, neutral_sharpe), highest)
        for_beta = min(sharpe, neutral_sharpe)
        shared = (sharpe - for_beta) * np.minimum(risk, deviations / _LEAST_RISK_SHARE**0.5)
        return for_beta * market_risks + shared + self.alphas


def neutral_weights(variances: np.ndarray, is_listed: np.ndarray) -> np.ndarray:
    """Equal weights, but less of an asset that is riskier than the rest.

    They are by inverse volatility, once the median variance is added to each. Without that, a
    nearly riskless fund would take everything.

    >>> neutral_weights(np.array([1.0, 1.0, 7.0, 1.0]), np.array([True, True, True, False]))
    array([0.4, 0.4, 0.2, 0. ])
    """
    ordered = np.sort(variances[is_listed])  # several times as quick as np.median
    if not len(ordered):
        return np.zeros(len(variances))
    weights = is_listed / np.sqrt(variances + ordered[len(ordered) // 2])
    return weights / weights.sum()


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
        # A fund of bills earns a steady 3% at almost no risk, which says nothing of how far stocks'
        # alphas differ. So to the others, no asset's record is surer than the least risk allows.
        least_risk = _LEAST_RISK_SHARE * np.average(residuals, weights=counts)
        quietness = np.maximum(least_risk / residuals, 1)
        surprises = np.log1p(relative) + counts * ratios**2 / quietness / (1 + relative)
        log_chances = np.log(_SPREAD_CHANCES) - surprises.sum(axis=1) / 2
        chances = np.exp(log_chances - log_chances.max())
        chances /= chances.sum()
        shares = relative / (1 + relative)
        share = chances @ shares
        variances = share / counts + (chances @ shares**2 - share**2) * ratios**2
        # Alphas that may well be noise would cost fees and add risk, so they wait for evidence:
        # that the assets differ at all, or that one's record stands out among so many.
        odds = (1 - chances[0]) / max(chances[0], 1e-12)
        squared_scores = counts * ratios**2
        by_chance = 2 + 2 * np.log(np.maximum((counts > 1).sum(), 1))
        evidence = np.maximum(odds / _LEAST_ODDS, squared_scores / by_chance)
        trust = 1 - 1 / np.maximum(evidence, 1)
        # Such a fund's own record, once it stands out, is believed whatever the others' show.
        stands_out = 1 - 1 / np.maximum(squared_scores / by_chance, 1)
        share = np.maximum(share, stands_out * (1 - 1 / quietness))
        return trust * share * ratios * np.sqrt(residuals), variances * residuals
