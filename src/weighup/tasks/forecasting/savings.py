"""What the actions would have cost at the test origins, beside simple rules and the user's own."""

from dataclasses import dataclass, replace

import numpy as np

from weighup.assessment.intervals import Interval
from weighup.decisions.costs import Costs
from weighup.decisions.decide import decide_cases
from weighup.distributions.base import Numeric
from weighup.distributions.normal import Normal
from weighup.tasks.forecasting.models import local
from weighup.tasks.forecasting.models.rolling import Origin
from weighup.tasks.forecasting.orders import Cover, Shop, Terms
from weighup.tasks.forecasting.own_plans import own_plans
from weighup.tasks.forecasting.paths import Paths

OURS, NAIVE, CAREFUL, CURRENT = (
    "weighup",
    "seasonal naive",
    "seasonal naive with a margin",
    "current",
)
_ABSOLUTE_ERROR = Costs(quantity={"under": 1, "over": 1})


@dataclass(frozen=True)
class Saving:
    """Beside one `rival`, over the `count` past actions that both had: the two mean costs, and the
    saving for each action, with its 90% interval. Its ends are NaN if too little was tested."""

    rival: str
    count: int
    cost: float
    rival_cost: float
    per_action: Interval

    @property
    def share(self) -> Interval:
        """As a share of the rival's cost."""
        size, own = abs(self.rival_cost) or np.nan, self.per_action
        return Interval(own.value / size, own.low / size, own.high / size)


@dataclass(frozen=True, eq=False)
class Backtest:
    """Without costs, the cost is the absolute error of the median.

    `held` is the share of outcomes within the 90% intervals. `by_series` has each series' total
    cost and seasonal naive's, and `lately_outside` the share of its last test that fell outside.
    """

    origins: int
    savings: dict[str, Saving]
    held: float
    by_series: np.ndarray
    lately_outside: np.ndarray


def backtest(shop: Shop, tests: list[Origin], cycle: int) -> Backtest | None:
    """`cycle` is the length of the season that seasonal naive repeats."""
    if not any(np.isfinite(test.actual).any() for test in tests):
        return None
    has_costs = shop.options.costs is not None
    if not has_costs:
        shop = Shop(shop.panel, replace(shop.options, costs=_ABSOLUTE_ERROR))
    count = len(shop.panel.values)
    rivals = [NAIVE, *[CAREFUL] * has_costs, *[CURRENT] * (shop.options.current is not None)]
    plans = own_plans(shop.panel, shop.options)
    trial = _Trial(shop, cycle, {name: np.zeros(count) for name in (OURS, *rivals)}, plans)
    # For each rival, origin and series: the actions that count, our cost and the rival's.
    sums = np.zeros((len(rivals), 3, len(tests), count))
    held = known = 0
    lately_outside = np.zeros(count)
    for place, test in enumerate(tests):
        costs = trial.costs_at(test)
        for rival, own in zip(rivals, sums, strict=True):
            both = np.isfinite(costs[OURS]) & np.isfinite(costs[rival])
            for total, part in zip(own, (both, costs[OURS], costs[rival]), strict=True):
                total[place, test.series] = np.sum(part, axis=1, where=both)
        low, high = (end.reshape(test.actual.shape) for end in test.belief.interval(0.9))
        slack = 1e-9 * np.abs(test.actual)
        is_outside = (test.actual < low - slack) | (test.actual > high + slack)
        known += np.isfinite(test.actual).sum()
        held += np.isfinite(test.actual).sum() - is_outside.sum()
        lately_outside[test.series] = is_outside.sum(axis=1) / max(is_outside.shape[1], 6)
    savings = {
        rival: _saving(rival, *own) for rival, own in zip(rivals, sums, strict=True) if own[0].any()
    }
    return Backtest(len(tests), savings, held / known, sums[0, 1:].sum(axis=1), lately_outside)


@dataclass(frozen=True, eq=False)
class _Trial:
    """With a lead time, each policy has `stocks` of its own, which start empty and carry on."""

    shop: Shop
    cycle: int
    stocks: dict[str, np.ndarray]
    plans: np.ndarray | None

    def costs_at(self, test: Origin) -> dict[str, np.ndarray]:
        """Each policy's costs, with a row for each series and a column for each of its actions."""
        options, steps = self.shop.options, test.actual.shape[1]
        periods = (self.shop.panel.ends[test.series] - test.back)[:, None] + np.arange(steps)
        cycles = 1 + np.arange(steps) // self.cycle  # the errors of so many repeats add up
        noise = test.facts[local.NAIVE_NOISE, :, None]
        plans = None if self.plans is None else self.plans[test.series[:, None], periods]
        lead = options.lead_time
        if lead is None:
            terms = self.shop.terms(test.series.repeat(steps), periods.ravel())
            naive, spread = test.naive.ravel(), (noise * np.sqrt(cycles)).ravel()
            actual = Cover(np.zeros((len(naive), 1)), test.actual.reshape(-1, 1))
        else:
            terms = self.shop.terms(test.series, periods[:, 0])
            naive = test.naive.sum(axis=1)
            spread = noise[:, 0] * np.sqrt(np.square(cycles).sum())
            waiting = test.actual[:, :lead].sum(axis=1, keepdims=True)
            actual = Cover(waiting, test.actual.sum(axis=1, keepdims=True))
            if plans is not None:
                plans = plans.sum(axis=1) if terms.costs.costs.quantity else plans[:, 0]

        found = {}
        for policy, stocks in self.stocks.items():
            stock = np.zeros(len(naive)) if lead is None else stocks[test.series]
            belief: Numeric = Normal(naive, 1e-100 + spread * (policy == CAREFUL))
            if policy == OURS:
                belief = test.belief
                if lead is not None:
                    belief = Cover.of(Paths(test, []), lead).belief(stock, options.lost_sales)
            plan = plans.ravel() if policy == CURRENT and plans is not None else None
            demand = actual.to_meet(stock, options.lost_sales)[:, 0]
            if not terms.costs.costs.quantity:
                cost = _action_costs(terms, belief, plan, demand)
            else:
                order = _order(terms, belief, plan, stock, lead is not None)
                under, over = terms.costs.rates()
                cost = np.maximum(under * (demand - stock - order), over * (stock + order - demand))
                if lead is not None:
                    sold = np.nansum(test.actual[:, : options.horizon], axis=1)
                    stocks[test.series] = np.maximum(stock + np.nan_to_num(order) - sold, 0)
            found[policy] = cost.reshape(len(test.series), -1)
        return found


def _order(
    terms: Terms, belief: Numeric, plan: np.ndarray | None, stock: np.ndarray, tops_up: bool
) -> np.ndarray:
    if plan is None:
        return terms.best(belief, stock)
    return np.maximum(plan - stock, 0) if tops_up else plan


def _action_costs(
    terms: Terms, belief: Numeric, plan: np.ndarray | None, demand: np.ndarray
) -> np.ndarray:
    choice = decide_cases(belief, terms.costs, explain=False).choice if plan is None else plan
    choice = np.nan_to_num(choice, nan=-1).astype(np.intp)
    cost = terms.costs.realised(demand)[np.arange(len(demand)), choice]
    return np.where((choice >= 0) & np.isfinite(demand), cost, np.nan)


def _saving(rival: str, counts: np.ndarray, ours: np.ndarray, theirs: np.ndarray) -> Saving:
    """The arrays have shape (origins, series).

    Errors are shared within a series and within an origin, so both are taken as clusters, and the
    interval is the two Student intervals' half-widths added in squares.
    """
    from scipy.special import stdtrit

    count = counts.sum()
    mean = (theirs - ours).sum() / count
    residuals = theirs - ours - mean * counts
    squares = []
    for axis in (0, 1):
        clusters = residuals.sum(axis=axis)[counts.sum(axis=axis) > 0]
        if (n := len(clusters)) >= (5 if axis == 0 else 2):
            squares.append(stdtrit(n - 1, 0.95) ** 2 * n / (n - 1) * (clusters @ clusters))
    margin = np.sqrt(sum(squares)) / count if squares else np.nan
    interval = Interval(float(mean), float(mean - margin), float(mean + margin))
    return Saving(
        rival, int(count), float(ours.sum() / count), float(theirs.sum() / count), interval
    )
