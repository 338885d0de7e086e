"""From forecasts to actions: one for each period, or one order for a lead time and horizon."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from weighup.decisions.case_costs import CaseCosts
from weighup.decisions.decide import quantity_cost
from weighup.distributions.base import Numeric
from weighup.distributions.quantiles import Quantiles
from weighup.tasks.forecasting.columns import codes_at, numbers_of, table_of
from weighup.tasks.forecasting.options import ForecastOptions
from weighup.tasks.forecasting.panel import Panel
from weighup.tasks.forecasting.paths import Paths


@dataclass(frozen=True, eq=False)
class Terms:
    """The costs and pack sizes of some series in some periods. A `pack` of 0 means any amount.

    An amount `may_be_negative` where the series may, unless it is added to stock.
    """

    costs: CaseCosts
    pack: np.ndarray
    may_be_negative: np.ndarray

    def rounded(self, belief: Numeric, quantity: np.ndarray, stock: np.ndarray) -> np.ndarray:
        """The cheaper of the whole packs on either side of the best `quantity`."""
        quantity = np.where(self.may_be_negative, quantity, np.maximum(quantity, 0))
        with np.errstate(all="ignore"):
            packs = (quantity / self.pack).round(9)
            quantity = np.where(self.pack == 0, quantity, packs * self.pack)
        between = np.flatnonzero((self.pack > 0) & (np.floor(packs) < packs))
        if len(between):
            own, costs = belief[between], self.costs.take(between)
            fewer = np.floor(packs[between]) * self.pack[between]
            more = fewer + self.pack[between]
            prices = [quantity_cost(own, costs, each + stock[between]) for each in (fewer, more)]
            quantity[between] = np.where(prices[1] < prices[0], more, fewer)
        return quantity

    def best(self, belief: Numeric, stock: np.ndarray) -> np.ndarray:
        """What to add to the `stock`. NaN where that, a cost or the pack is not known."""
        under, over = self.costs.rates()
        level = belief.quantile(np.nan_to_num(under / (under + over), nan=0.5))
        is_usable = np.isfinite(level) & np.isfinite(under)
        return self.rounded(belief, np.where(is_usable, level - stock, np.nan), stock)


@dataclass(frozen=True, eq=False)
class Shop:
    """What the table says of costs and packs. A blank cell has the series' latest value."""

    panel: Panel
    options: ForecastOptions

    @cached_property
    def _codes(self) -> dict[str, np.ndarray]:
        names, costs = self.panel.rows.names, self.options.costs
        wanted = [*(costs.columns if costs else ()), self.options.pack]
        own = {names[name] for name in wanted if isinstance(name, str)}
        own -= {names[self.options.target], names[self.options.time]}
        return {name: codes_at(self.panel, name) for name in sorted(own)}

    def terms(self, series: np.ndarray, periods: np.ndarray) -> Terms:
        """For each of these series, in the period beside it."""
        panel, options, names = self.panel, self.options, self.panel.rows.names
        assert options.costs is not None
        codes = {name: grid[series, periods] for name, grid in self._codes.items()}
        time = names[options.time]
        table = table_of(panel, codes, panel.times.gather(periods).rename(time))
        costs = CaseCosts.of(
            options.costs, table, len(series), names[options.target], None, time=time
        )
        if isinstance(options.pack, str):
            pack = numbers_of(panel, names[options.pack], "a pack size", codes[names[options.pack]])
            pack[pack <= 0] = np.nan
        else:
            pack = np.full(len(series), options.pack) if options.pack else panel.is_whole[series]
        may_be_negative = panel.is_signed[series] & (options.lead_time is None)
        return Terms(costs, pack.astype(float), may_be_negative)


@dataclass(frozen=True, eq=False)
class Cover:
    """Draws of some series' demand, of shape (series, draws): while an order is on its way, and in
    `total`, to the end of the horizon."""

    waiting: np.ndarray
    total: np.ndarray

    @classmethod
    def of(cls, paths: Paths, lead_time: int) -> "Cover":
        def sums(block: np.ndarray, _: np.ndarray) -> np.ndarray:
            return np.stack([block[:, :lead_time].sum(axis=1), block.sum(axis=1)])

        parts = list(paths.map(sums, np.arange(len(paths.origin.series))))
        return cls(*np.concatenate(parts, axis=1))

    def to_meet(self, stock: np.ndarray, lost_sales: bool) -> np.ndarray:
        """The demand that the stock and the order must meet. Sales that are lost before the order
        comes are no part of it."""
        if not lost_sales:
            return self.total
        return self.total - np.maximum(self.waiting - np.nan_to_num(stock)[:, None], 0)

    def belief(self, stock: np.ndarray, lost_sales: bool) -> Quantiles:
        return Quantiles.of_draws(self.to_meet(stock, lost_sales).T)
