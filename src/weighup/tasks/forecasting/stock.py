"""The stock in hand, and the past periods in which an empty shelf hid the demand."""

import numpy as np

from weighup.errors import InputError
from weighup.tasks.forecasting.calendar import DAY
from weighup.tasks.forecasting.columns import codes_at, numbers_of, period_sums
from weighup.tasks.forecasting.options import ForecastOptions
from weighup.tasks.forecasting.panel import Panel
from weighup.wording import counted

#: An item that is out for longer than both of these was not on sale, and its zeros stand.
_LONGEST_OUT_PERIODS, _LONGEST_OUT_SECONDS = 3, 42 * DAY


def _stock_column(panel: Panel, options: ForecastOptions) -> str:
    assert options.stock is not None
    name = panel.rows.names[options.stock]
    if name not in panel.rows.columns or options.stock == options.time:
        raise InputError(f"--stock names {name!r}. Name a column of the stock in hand.")
    return name


def latest_stock(panel: Panel, options: ForecastOptions) -> tuple[np.ndarray, np.ndarray]:
    """Each series' latest figure, up to the first coming period, and what it has sold already.

    The second is 0 unless the figure was taken during a period that is still under way. The
    forecast is of all that period, so those sales are in it, and have been met.
    """
    count, now = panel.values.shape
    if options.stock is None:
        return np.zeros(count), np.zeros(count)
    name = _stock_column(panel, options)
    codes = codes_at(panel, name, carried=False)
    is_given = ~np.isnan(codes)
    latest = now - is_given[:, now::-1].argmax(axis=1)
    latest = np.where(is_given[:, : now + 1].any(axis=1), latest, is_given.argmax(axis=1))
    stock = numbers_of(panel, name, "the stock", codes[np.arange(count), latest])
    for series in np.flatnonzero((latest < panel.stops - 1) & ~np.isnan(stock)):
        if np.nansum(panel.values[series, latest[series] + 1 :]) > 0:
            panel.notes[int(series)].append(
                f"Its {name!r} is that of {panel.times[int(latest[series])]}, and it has sold "
                "since."
            )
    sold = np.zeros(count)
    if panel.placement.added:
        under_way = period_sums(panel, lambda rows: panel.rows.values[rows])[0][:, now]
        sold[latest == now] = np.maximum(under_way, 0)[latest == now]
    if sold.any():
        panel.sentences.append(
            f"What has sold so far in the period of {panel.times[now]} is not ordered again."
        )
    return stock, sold


def leave_out_stock_outs(panel: Panel, cycle: np.ndarray, options: ForecastOptions) -> np.ndarray:
    """Make unknown the periods with no stock and no sale. Returns the series that end in such.

    `cycle` has each period's place in a season. Where a series never sells, as on a shop's
    Sundays, its zeros stand.
    """
    count, now = panel.values.shape
    is_out_now = np.zeros(count, bool)
    if options.stock is None:
        return is_out_now
    name = _stock_column(panel, options)
    codes = codes_at(panel, name, carried=False)[:, : now + 1]
    cells = np.arange(len(panel.rows.columns[name].cells))
    stock_of = np.append(numbers_of(panel, name, "the stock", cells), np.nan)
    longest = np.fmax(_LONGEST_OUT_PERIODS, _LONGEST_OUT_SECONDS / panel.calendar.length)

    cycle = cycle[:now]
    is_regular = np.bincount(cycle) >= 4
    left_out = 0
    has_both = (panel.values == 0).any(axis=1) & (panel.values > 0).any(axis=1)
    for series in np.flatnonzero(has_both & ~panel.is_signed):
        sales = panel.values[series]
        stock = stock_of[np.nan_to_num(codes[series], nan=-1).astype(np.intp)]
        is_out = _short_runs(_empty_shelves(stock, sales), longest) & (sales == 0)
        never_sells = is_regular & (np.bincount(cycle, sales > 0) == 0)
        is_out &= ~never_sells[cycle]
        is_out_now[series] = is_out[np.flatnonzero(sales > 0)[-1] :].any()
        sales[is_out] = np.nan
        left_out += int(is_out.sum())
    for series in np.flatnonzero(is_out_now):
        panel.notes[int(series)].append("It ran out of stock, so its latest zeros were left out.")
    if left_out:
        del panel.facts
        panel.sentences.append(
            f"Demand was taken as unknown in {counted(left_out, 'period')} with no stock "
            "and no sale."
        )
    return is_out_now


def _empty_shelves(stock: np.ndarray, sales: np.ndarray) -> np.ndarray:
    """The past periods with no stock and no sale. `stock` has the first coming period too."""
    given = np.flatnonzero(~np.isnan(stock))
    if not (stock[given] <= 0).any():
        return np.zeros(len(sales), bool)
    # A figure that never changes is today's, copied to every row, and says nothing of the past.
    is_empty = (stock[:-1] <= 0) & ~(sales > 0) & (np.ptp(stock[given]) > 0)
    # Stock falls by sales, so a shelf that is empty now has been so since the last one.
    last_sale = np.flatnonzero(sales > 0)[-1]
    if stock[given[-1]] <= 0 and given[-1] >= last_sale:
        is_empty[last_sale + 1 :] = True
    return is_empty


def _short_runs(marks: np.ndarray, longest: float) -> np.ndarray:
    """The marks that lie in runs of at most this length."""
    run = np.cumsum(~marks)
    return marks & (np.bincount(run, marks)[run] <= longest)
