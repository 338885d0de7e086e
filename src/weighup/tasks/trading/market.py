"""From quoted prices to returns, and to what could be traded on each row.

Every row is judged by itself and the rows before it. So a jump is not believed at once: the asset
is neither traded nor revalued until its next price shows a bad tick, a split or a real move.
"""

from dataclasses import dataclass

import numpy as np

from weighup.errors import InputError
from weighup.numerics.jit import jit, jit_inner
from weighup.tasks.trading.quotes import Quotes

#: An asset's state on a row. A halted one has no price to trust, and is held as it is.
UNLISTED, TRADING, HALTED, DELISTED = 0, 1, 2, 3
#: What may be remarked of an asset on a row.
GAP, NOT_POSITIVE, STALE, JUMP, BAD_TICK, SPLIT, REAL_MOVE, SOLD_OFF, WRITTEN_OFF = range(1, 10)

_LEAST_JUMP, _JUMP_DEVIATIONS = 0.223, 6.0  # in logarithms: a fall of a fifth, a rise of a quarter
_LEAST_AFTERSHOCK = 0.05
_MOST_REAL_FALL, _MOST_REAL_RISE = 2.0, 3.0  # the splits that a real move may well resemble
_STALE_ROWS = 5
_PENNY_STOCK, _DEAR_STOCK = 5.0, 30.0
_COMMON_SPLITS = (2.0, 3.0, 4.0, 5.0, 10.0, 20.0, 100.0)
_RARE_SPLITS = (6.0, 7.0, 8.0, 15.0, 25.0, 30.0, 40.0, 50.0, 1000.0)


@dataclass(frozen=True, eq=False)
class Market:
    """Matrices of rows by assets. A row's return is from the row before, and 0 without a price.

    `ratios` is, for a jump, the new price over the old; and for a split, the new shares for one.
    """

    returns: np.ndarray
    states: np.ndarray
    events: np.ndarray
    ratios: np.ndarray

    def is_listed(self) -> np.ndarray:
        return (self.states == TRADING) | (self.states == HALTED)

    def is_seasoned(self, rows_needed: int) -> np.ndarray:
        """Whether each asset is listed, and has been for more than so many rows."""
        is_listed = self.is_listed()
        return is_listed & (is_listed.cumsum(axis=0, dtype=np.int32) > rows_needed)


def market_of(quotes: Quotes, per_year: float, are_returns: bool, adjusted: bool) -> Market:
    if are_returns:
        prices = _compounded(quotes)
    else:
        prices = quotes.values
        _refuse_returns(quotes)
    shape = prices.shape
    market = Market(
        np.zeros(shape),
        np.zeros(shape, np.int8),
        np.zeros(shape, np.int8),
        np.zeros(shape, np.float32),
    )
    _follow(
        prices,
        _common_moves(prices),
        ~(quotes.are_adjusted | adjusted | are_returns),
        0.3**2 / per_year,
        max(2, round(per_year / 12)),
        market.returns,
        market.states,
        market.events,
        market.ratios,
    )
    return market


def _compounded(quotes: Quotes) -> np.ndarray:
    returns = quotes.values
    known = returns[~np.isnan(returns)]
    if known.min() < -1 or np.median(np.abs(known)) > 0.25:
        raise InputError(
            "These returns are too large to be fractions. Write a gain of 1.5% as 0.015 or '1.5%', "
            "not as 1.5 or 1.015. If they are prices, leave out --returns."
        )
    return np.where(np.isnan(returns), np.nan, np.nancumprod(1 + returns, axis=0))


def _refuse_returns(quotes: Quotes) -> None:
    """Prices are positive, and each is near the last. Returns, and volumes, are not."""
    values = quotes.values
    counts = (~np.isnan(values)).sum(axis=0)
    are_signed = (values < 0).sum(axis=0) > 0.15 * np.maximum(counts, 20)
    # Of independent values, two steps out of three turn back. Of prices, one in two does.
    rises, falls = values[1:] > values[:-1], values[1:] < values[:-1]
    turns = ((rises[1:] & falls[:-1]) | (falls[1:] & rises[:-1])).sum()
    runs = ((rises[1:] & rises[:-1]) | (falls[1:] & falls[:-1])).sum()
    turns_back = turns - runs > max(0.25 * (turns + runs), 4 * np.sqrt(turns + runs))
    if are_signed.mean() > 0.5 or (turns_back and abs(np.nanmedian(values) - 1) < 0.05):
        raise InputError(
            "These look like returns, not prices. Give prices, or add --returns "
            "and write a gain of 1.5% as 0.015 or '1.5%'."
        )
    for asset in np.flatnonzero(are_signed)[:1]:
        raise InputError(
            f"{quotes.assets[asset]!r} is often negative, so it is no price. Leave it out with "
            "--drop, or leave its cells empty where it has no price."
        )


def _common_moves(prices: np.ndarray) -> np.ndarray:
    """Each row's median logarithmic return, if there are enough assets or all of them crashed."""
    with np.errstate(invalid="ignore", divide="ignore"):
        ratios = prices[1:] / prices[:-1]
    ratios[~(ratios > 0) | np.isinf(ratios)] = np.nan
    ratios.sort(axis=1)
    counts = (~np.isnan(ratios)).sum(axis=1)
    medians = ratios[np.arange(len(ratios)), counts // 2]
    highest = ratios[np.arange(len(ratios)), counts - 1]
    is_crash = (counts >= 2) & (highest < np.exp(-_LEAST_JUMP))
    return np.append(0.0, np.log(np.where((counts >= 5) | is_crash, medians, 1.0)))


@jit_inner
def _split_factor(before: float, after: float, common_move: float, deviation: float) -> float:
    """The new shares for one old, or 1 if no split would leave an ordinary day's move."""
    move = np.log(after / before) - common_move
    direction = 1.0 if move < 0 else -1.0
    narrow = min(max(2 * deviation, 0.005), 0.02)
    wide = min(max(3 * deviation, 0.02), 0.15)
    if move < 0 and before < _PENNY_STOCK and abs(move) < 4:  # it would hardly be split
        wide = narrow
    close = min(wide, 0.06)
    for factor in _COMMON_SPLITS:
        # A price that doubles or trebles has more often done so than been merged.
        tolerance = close if move > 0 and factor <= _MOST_REAL_RISE else wide
        if abs(abs(move) - np.log(factor)) < tolerance:
            return factor**direction
    for factor in _RARE_SPLITS:
        if abs(abs(move) - np.log(factor)) < close:
            return factor**direction
    # A fall by a third is more often real than three for two, so it must fit closely.
    if before > _DEAR_STOCK and abs(move + np.log(1.5)) < narrow:
        return 1.5
    return 1.0


@jit
def _follow(
    prices: np.ndarray,
    common_moves: np.ndarray,
    may_split: np.ndarray,
    usual_variance: float,
    longest_gap: int,
    returns: np.ndarray,
    states: np.ndarray,
    events: np.ndarray,
    ratios: np.ndarray,
) -> None:
    """Fill the last four matrices. An asset is listed from its second price."""
    for asset in range(prices.shape[1]):
        state, variance, seen = UNLISTED, usual_variance, 2
        last, last_row = np.nan, 0  # the last price that was believed
        doubted, doubted_row = np.nan, -1  # a jump that waits for the next price
        repeats, has_moved, is_worthless = 0, False, False
        for row in range(len(prices)):
            price = prices[row, asset]
            is_repeat = price == last and doubted_row < 0
            if not np.isnan(price):
                is_worthless = price == 0
            if price > 0:
                repeats = repeats + 1 if is_repeat else 0
            if state == UNLISTED:
                if price > 0 and repeats < _STALE_ROWS:
                    state = TRADING if last > 0 else UNLISTED
                    has_moved = last > 0 and not is_repeat
                    last, last_row = price, row
            elif repeats >= _STALE_ROWS and not has_moved:  # its first price was filled backwards
                state = UNLISTED
            elif not price > 0 or repeats >= _STALE_ROWS:
                if state != DELISTED:
                    state = HALTED
                    reason = STALE if price > 0 else NOT_POSITIVE if price <= 0 else GAP
                    events[row, asset] = reason
                if state == HALTED and row - last_row > longest_gap:
                    state = DELISTED
                    events[row, asset] = SOLD_OFF
                    if is_worthless:
                        returns[row, asset] = -1.0
                        events[row, asset] = WRITTEN_OFF
                        last = np.nan
                    elif doubted_row >= 0:  # nothing will now gainsay its last price
                        returns[row, asset] = doubted / last - 1
                        events[doubted_row, asset] = REAL_MOVE
                        last = doubted
                    doubted_row = -1
            elif not last > 0:  # it was written off, and starts afresh
                state, last, last_row = TRADING, price, row
            else:
                move = np.log(price / last)
                deviation = np.sqrt(variance * (row - last_row))
                is_jump = abs(move) > max(_LEAST_JUMP, _JUMP_DEVIATIONS * deviation)
                if is_jump and doubted_row < 0:
                    state, doubted, doubted_row = HALTED, price, row
                    events[row, asset] = JUMP
                    ratios[row, asset] = price / last
                else:
                    factor = 1.0
                    if doubted_row >= 0 and abs(move) < 0.3 * abs(np.log(doubted / last)):
                        events[doubted_row, asset] = BAD_TICK
                    elif doubted_row >= 0:
                        if may_split[asset]:
                            then = np.sqrt(variance * (doubted_row - last_row))
                            factor = _split_factor(last, doubted, common_moves[doubted_row], then)
                            # A shock has aftershocks. A split is followed by an ordinary day.
                            aftershock = abs(np.log(price / doubted) - common_moves[row])
                            usual = np.sqrt(variance * (row - doubted_row))
                            may_be_real = 1 / _MOST_REAL_RISE <= factor <= _MOST_REAL_FALL
                            if may_be_real and aftershock > max(4 * usual, _LEAST_AFTERSHOCK):
                                factor = 1.0
                        events[doubted_row, asset] = REAL_MOVE if factor == 1 else SPLIT
                        if factor != 1:
                            ratios[doubted_row, asset] = factor
                    returns[row, asset] = factor * price / last - 1
                    square = min((move + np.log(factor)) ** 2 / (row - last_row), 16 * variance)
                    seen = min(seen + 1, 40)
                    variance = max(variance + (square - variance) / seen, 1e-12)
                    has_moved = has_moved or not is_repeat
                    state, last, last_row, doubted_row = TRADING, price, row, -1
            states[row, asset] = state
