"""The predictive distribution of returns, kept up row by row from the past alone."""

from dataclasses import dataclass

import numpy as np

from weighup.tasks.trading.market import Market
from weighup.tasks.trading.means import MeanModel, neutral_weights
from weighup.tasks.trading.options import TradeOptions
from weighup.tasks.trading.risk import Variances, factor_loadings, mean_decay
from weighup.tasks.trading.schedule import FEWEST_ROWS
from weighup.tasks.trading.signals import SignalModel, Signals


@dataclass(frozen=True, eq=False)
class Outlook:
    """Returns above cash's, for one period, on average over the next `horizon` periods.

    Their covariance is loadingsᵀ·loadings, with the `specific` variances added to its diagonal.
    """

    means: np.ndarray
    loadings: np.ndarray
    specific: np.ndarray
    horizon: int

    def variances(self) -> np.ndarray:
        return self.specific + (self.loadings**2).sum(axis=0)

    def covariance(self) -> np.ndarray:
        return self.loadings.T @ self.loadings + np.diag(self.specific)


def rows_needed(per_year: float) -> int:
    """How many returns an asset must have before it is bought."""
    return int(np.clip(per_year / 4, FEWEST_ROWS, 63))


class ReturnModel:
    """Variances and signals are those of the row. The rest is estimated about once a month.

    `interval` is the number of rows between chances to trade, and `cash` one row's return on cash.
    """

    def __init__(
        self,
        market: Market,
        signals: Signals,
        per_year: float,
        cash: float,
        options: TradeOptions,
        interval: int,
    ) -> None:
        self._is_listed = market.is_listed()
        # The neutral portfolio has no share for an asset that is too new to be bought.
        self._is_member = market.is_seasoned(rows_needed(per_year))
        # One rise, however great, should not pass for an asset's nature.
        self._excess = np.minimum(market.returns, 1.0)
        self._excess -= cash
        self._excess *= self._is_listed
        self._scores = signals.scores
        self._fee = options.fee
        self._allows_cash = options.cash_rate is not None
        self._interval = interval
        self._quarter = max(round(per_year / 4), interval, 1)
        self._refit_rows = max(round(per_year / 12), 1)
        self._window = int(np.clip(2 * per_year, 60, 504))
        self._variances = Variances(market.returns.shape, per_year)
        self._mean_model = MeanModel(len(market.returns.T), per_year)
        self._signal_model = SignalModel(len(signals.names))
        self._fitted_row = 0
        self.slopes = np.zeros(len(signals.names))

    def advance(self, row: int) -> None:
        """Learn from the rows up to and with this one."""
        self._variances.advance(self._excess, self._is_listed, row)
        self._row = row
        if not self._fitted_row or row - self._fitted_row >= self._refit_rows:
            self._refit(row)

    def _refit(self, row: int) -> None:
        new = slice(self._fitted_row + 1, row + 1)
        recent = slice(max(row + 1 - self._window, 0), row + 1)
        standardised = self._variances.standardised
        self._mean_model.add(self._excess[new], self._is_listed[new])
        self._means = self._mean_model.posterior()
        self._loadings = factor_loadings(standardised[recent], self._is_listed[recent].sum(axis=0))
        self._uniqueness = 1 - (self._loadings**2).sum(axis=0)
        self._market_weights = self._is_listed[row] / max(self._is_listed[row].sum(), 1)
        self._horizon = self._quarter
        if len(self.slopes):
            before = self._scores[:, self._fitted_row : row]
            self._signal_model.add(before, self._scores[:, new], standardised[new])
            self.slopes, self._slope_variances = self._signal_model.slopes()
            self._persistences = self._signal_model.persistences()
            self._horizon = self._life_of_gain()
        self._fitted_row = row

    def _life_of_gain(self) -> int:
        """A quarter, or the life of the strongest signal that earns its fee in less."""
        lives = np.clip(1 / (1 - self._persistences + 1e-9), self._interval, self._quarter).round()
        gains = np.abs(self.slopes) * (self._market_weights @ np.sqrt(self._variances.over(1)))
        decays = [mean_decay(*each) for each in zip(self._persistences, lives, strict=True)]
        pays = 2 * gains * lives * decays > self._fee  # at a score of 2
        return int(lives[np.argmax(gains * pays)]) if pays.any() else self._quarter

    def outlook(self, horizon: int | None = None) -> Outlook:
        """For the periods after the last row, by default as many as a trade's gain should last."""
        horizon = horizon or self._horizon
        variances = self._variances.over(horizon)
        deviations = np.sqrt(variances)
        specific = self._uniqueness * variances
        loadings = np.empty((len(self._loadings) + 1, len(variances)))
        common = np.multiply(self._loadings, deviations, out=loadings[:-1])

        neutral = neutral_weights(variances, self._is_member[self._row])
        covariances = (common @ neutral) @ common + specific * neutral
        risk = max(covariances @ neutral, 1e-300) ** 0.5
        market_risks = covariances / risk  # beta × the risk
        means = self._means.expected(market_risks, deviations, risk, self._allows_cash)
        # An error in a mean is the same in every period, so it weighs more over a long horizon.
        loadings[-1] = market_risks * (horizon * self._means.sharpe_variance) ** 0.5
        specific += horizon * self._means.alpha_variances

        for signal in np.flatnonzero(self.slopes):
            decay = mean_decay(self._persistences[signal], horizon)
            effects = decay * deviations * self._scores[signal, self._row]
            means += self.slopes[signal] * effects
            specific += horizon * self._slope_variances[signal] * effects**2
        return Outlook(means, loadings, specific, horizon)
