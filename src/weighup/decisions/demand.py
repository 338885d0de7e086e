"""How much past cases would have gained from a limited action: its demand curve.

A case that is decided alone cannot be compared with the rest of its batch. It is compared with the
past, by a price: the gain that just the allowed share of the past cases exceeded.
"""

from bisect import bisect_left
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from weighup.decisions.allocation import closed
from weighup.decisions.case_costs import CaseCosts
from weighup.decisions.periods import Groups

#: Gains that differ by less than this share of their size are tied.
_TIED = 1e-6
_POINTS = 100  # of a curve
_ROUNDS = 8  # in which the prices of several limited actions settle
_EVEN = (np.arange(16) + 0.5) / 16


@dataclass(frozen=True, eq=False)
class Demand:
    """`shares` of the cases, rising, gain at least `gains`. Where the curve is flat, they are tied.

    `share` is the part of all cases for which the capacity had room. If the limit is per period or
    per column, `sizes` are quantiles of the groups' numbers of cases, and `arrivals` of how far
    into its period a case came. Either is empty if the past did not show it.
    """

    share: float
    shares: np.ndarray
    gains: np.ndarray
    sizes: np.ndarray
    arrivals: np.ndarray

    def __post_init__(self) -> None:
        arrays = (self.shares, self.gains, self.sizes, self.arrivals)
        sound = all(each.ndim == 1 and np.isfinite(each).all() for each in arrays)
        if not (sound and len(self.shares) == len(self.gains) > 0):
            raise ValueError("a demand curve's parts do not match")

    @cached_property
    def _curve(self) -> tuple[list[float], list[float]]:
        return self.shares.tolist(), self.gains.tolist()

    @property
    def is_coarse(self) -> bool:
        """Whether a good part of the cases near the usual price are tied with many others."""
        near = (self.shares[1:] > self.share / 2) & (self.shares[:-1] < 1.5 * self.share)
        widths = np.diff(self.shares)[near & (np.diff(self.gains) == 0)]
        return bool(widths.max(initial=0) > self.share / 5)

    def usual_price(self) -> float:
        return self.price(self.share)

    def price(self, share: float, luck: float = 0.5) -> float:
        """The price at which this share of the cases would take the action.

        If the share ends among tied cases, the price is just below their gain as often as there is
        room for them, and else just above. `luck`, from 0 to 1, settles which.
        """
        shares, gains = self._curve
        after = bisect_left(shares, share)
        if after in (0, len(shares)):
            return max(gains[min(after, len(gains) - 1)], 0.0)
        part = (share - shares[after - 1]) / (shares[after] - shares[after - 1])
        high, low = gains[after - 1], gains[after]
        if high == low:
            return max(high * (1 - 10 * _TIED if luck < part else 1 + 10 * _TIED), 0.0)
        return max(high + part * (low - high), 0.0)


def learn_demand(
    offers: np.ndarray, cases: CaseCosts, weight: np.ndarray, old: dict[str, Demand] | None = None
) -> dict[str, Demand]:
    """The curve of each action whose limit is a share, or a count per period or column.

    If there is an `old` demand, only its curves are drawn again.
    """
    blank, demand = np.zeros(1), {}
    for action, limit in cases.costs.limit_of.items():
        if old and action in old:
            demand[action] = old[action]
        elif limit.share:
            demand[action] = Demand(float(limit.share), blank, blank, np.empty(0), np.empty(0))
        elif limit.is_grouped and limit.count:
            demand[action] = _of_groups(cases.groups[action].weighted(weight), limit.count)
    names = list(cases.costs.actions)
    for _ in range(_ROUNDS if len(demand) > 1 else 1):
        for action, own in demand.items():
            gains = _gains(offers, cases, demand, names.index(action))
            demand[action] = _with_curve(own, gains, weight)
    return demand


def move_demand(
    demand: dict[str, Demand], before: np.ndarray, after: np.ndarray, cases: CaseCosts
) -> dict[str, Demand]:
    """The curves of a changed model, from its offers to the same few rows before and after.

    Each gain moves to the one that has the same rank among those rows. That is far steadier than
    a new curve from them would be.
    """
    moved = {}
    for action, own in demand.items():
        place = list(cases.costs.actions).index(action)
        old, new = (_gains(offers, cases, demand, place) for offers in (before, after))
        known = np.isfinite(old) & np.isfinite(new)
        if not known.any():
            return demand
        old, new = np.sort(old[known]), np.sort(new[known])
        shifts = np.interp(own.gains, old, new - old)
        moved[action] = replace(own, gains=np.minimum.accumulate(own.gains + shifts))
    return moved


def standing_prices(demand: dict[str, Demand], actions: list[str]) -> np.ndarray:
    """Each action's price when its capacity is used at the usual pace."""
    return np.array([demand[a].usual_price() if a in demand else 0.0 for a in actions])


def _of_groups(groups: Groups, count: int) -> Demand:
    sizes = groups.sizes[groups.counts() > 0]
    share = float(np.minimum(sizes, count).sum() / sizes.sum())
    arrivals = np.empty(0)
    if groups.passed is not None and np.ptp(groups.passed) > 0:
        arrivals = np.quantile(groups.passed, _EVEN)
    sizes = np.empty(0) if groups.keys == [None] else np.quantile(sizes, _EVEN)
    return Demand(share, np.zeros(1), np.zeros(1), sizes, arrivals)


def _gains(
    offers: np.ndarray, cases: CaseCosts, demand: dict[str, Demand], place: int
) -> np.ndarray:
    """What the action at this place saves each row, over its next best at the others' prices."""
    others = offers + standing_prices(demand, list(cases.costs.actions))
    others[:, closed(cases.costs)] = np.inf
    others[:, place] = np.inf
    allowed = np.isfinite(offers[:, place])
    return np.where(allowed, others.min(axis=1) - np.where(allowed, offers[:, place], 0), -np.inf)


def _with_curve(demand: Demand, gains: np.ndarray, weight: np.ndarray) -> Demand:
    gains, weight = gains[weight > 0], weight[weight > 0]  # a censored case has none
    finite = gains[np.isfinite(gains)]
    if not len(finite):
        return demand
    gains = gains.clip(min(finite.min(), 0), 2 * np.abs(finite).max())
    order = np.argsort(-gains, kind="stable")
    gains, through = gains[order], weight[order].cumsum() / weight.sum()

    # Runs of tied gains, by their last rows, and of those the ones that the curve will keep.
    ends = np.flatnonzero(np.append(gains[:-1] - gains[1:] > _TIED * np.abs(gains[1:]), True))
    starts = np.append(0, ends[:-1] + 1)
    wanted = np.append(np.geomspace(through[0], 1, _POINTS), demand.share)
    runs = through[ends].searchsorted(wanted)
    runs = np.unique(np.r_[runs - 1, runs, runs + 1].clip(0, len(ends) - 1))

    shares, levels = [], []
    for start, end in zip(starts[runs], ends[runs], strict=True):
        above = through[start - 1] if start else 0.0
        own = [above, through[end]] if end > start else [(above + through[end]) / 2]
        shares += own
        levels += [gains[start]] * len(own)
    return replace(demand, shares=np.array(shares), gains=np.array(levels))
