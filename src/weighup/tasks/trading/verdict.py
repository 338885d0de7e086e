"""How the backtest's portfolios did, and whether one did better than another beyond chance."""

from dataclasses import dataclass

import numpy as np

from weighup.assessment.intervals import Interval, Sample
from weighup.tasks.trading.ledger import Record

FEWEST_PERIODS = 24
#: A yearly gain or loss that may be below this is not claimed.
NEGLIGIBLE = 0.001

_MOST_BLOCKS, _SHORTEST_BLOCK = 24, 4


@dataclass(frozen=True)
class Performance:
    """Figures for a year, after fees. `mean` is the arithmetic one, and `growth` the compound.

    `gain` is how much more weighup's portfolio returned than this one, at this one's volatility.
    `fees` is the share of its worth that it paid to trade, after its first purchase.
    """

    mean: Interval
    growth: float
    volatility: float
    sharpe: float
    drawdown: float
    turnover: float
    fees: float
    gain: Interval | None


def performance(
    record: Record, ours: Record, per_year: float, cash: float, fee: float
) -> Performance:
    returns = record.returns
    wealth = np.cumprod(np.append(1.0, 1 + returns))
    gain = None if record is ours else gain_at_equal_risk(ours.returns - cash, returns - cash)
    turnover = float(record.turnover[1:].mean() * per_year)  # without the first purchase
    return Performance(
        _yearly(_blocks(len(returns)).interval(returns), per_year),
        float(np.expm1(np.log1p(returns).mean() * per_year)),
        float(returns.std() * np.sqrt(per_year)),
        float(_sharpe(returns - cash)[0] * np.sqrt(per_year)),
        float((1 - wealth / np.maximum.accumulate(wealth)).max()),
        turnover,
        fee * turnover,
        gain and _yearly(gain, per_year),
    )


def verdict_of(rival: Performance) -> str:
    """To be better is to gain more than the rival's fees, which anyone saves by not trading."""
    gain = rival.gain
    assert gain is not None
    if gain.low > rival.fees + NEGLIGIBLE:
        return "better"
    return "worse" if gain.high < -NEGLIGIBLE else "no better"


def gain_at_equal_risk(ours: np.ndarray, theirs: np.ndarray) -> Interval:
    """The difference in Sharpe ratios times the rival's volatility, from paired excess returns.

    So holding more or less of the same thing gains nothing. The interval is by the delta method.
    """
    blocks = _blocks(len(ours))
    if theirs.mean() < 0 and ours.std() > theirs.std():
        # More risk would flatter a negative Sharpe ratio, so the losses are compared as they are.
        return blocks.interval(ours - theirs)
    own_ratio, own_influence = _sharpe(ours)
    ratio, influence = _sharpe(theirs)
    return blocks.interval(theirs.std() * (own_ratio - ratio + own_influence - influence))


def _sharpe(excess: np.ndarray) -> tuple[float, np.ndarray]:
    """A period's Sharpe ratio, and each period's influence on it. All cash has a ratio of 0."""
    if excess.std() < 1e-12:
        return 0.0, np.zeros(len(excess))
    ratio = excess.mean() / excess.std()
    scores = (excess - excess.mean()) / excess.std()
    return ratio, scores - ratio * (scores**2 - 1) / 2


def _blocks(periods: int) -> Sample:
    """Long runs of periods are the units, since neighbouring periods depend on each other."""
    count = min(_MOST_BLOCKS, periods // _SHORTEST_BLOCK)
    return Sample(np.ones(periods), np.arange(periods) * count // periods)


def _yearly(interval: Interval, per_year: float) -> Interval:
    return Interval(interval.value * per_year, interval.low * per_year, interval.high * per_year)
