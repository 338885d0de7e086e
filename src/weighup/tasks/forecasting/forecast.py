"""From a table with a time column to forecasts, and with costs to decisions."""

import io
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from weighup.data.frames import empty_like, with_index_as_columns
from weighup.data.table import Spelling
from weighup.dataset.result_tables import beside
from weighup.decisions.costs import Costs
from weighup.tasks.forecasting import wording
from weighup.tasks.forecasting.actions import actions_of
from weighup.tasks.forecasting.clock import zone_of
from weighup.tasks.forecasting.doubts import note_doubts, settle_silent_series
from weighup.tasks.forecasting.history import history_of, seasons_for
from weighup.tasks.forecasting.models.rolling import roll
from weighup.tasks.forecasting.options import ForecastOptions
from weighup.tasks.forecasting.orders import Shop
from weighup.tasks.forecasting.panel import panel_of
from weighup.tasks.forecasting.paths import Paths
from weighup.tasks.forecasting.regressors import read_regressors
from weighup.tasks.forecasting.result import Result
from weighup.tasks.forecasting.rows import Rows, read_rows
from weighup.tasks.forecasting.saved_rows import frame_of, merged
from weighup.tasks.forecasting.savings import backtest
from weighup.tasks.forecasting.stock import leave_out_stock_outs


class Forecast(Result):
    """The result of `forecast`: its `table`, `totals`, `savings`, `history` and `forecaster`.

    Tables are frames of the kind that was given.
    """

    @cached_property
    def forecaster(self) -> "Forecaster":
        """What `save` writes, to be updated with later rows."""
        rows, options = self.panel.rows, self.options
        if self.panel.absent_is_zero:
            options = replace(options, missing="zero")
        options = replace(options, zone=options.zone or self.panel.calendar.clock.zone)
        return Forecaster.of(options, frame_of(rows, options), rows.spelling)


@dataclass(frozen=True, eq=False)
class Forecaster:
    """A forecast's options and the rows that it read, in Parquet.

    It learns afresh from all its rows, so after any updates its forecast is just what one table of
    them would give. The Parquet's metadata has the spelling of the tables that were read, since
    one day's export does not show whether the day or the month comes first.
    """

    options: ForecastOptions
    rows: np.ndarray

    @classmethod
    def of(
        cls, options: ForecastOptions, frame: pl.DataFrame, spelling: dict[str, str]
    ) -> "Forecaster":
        stream = io.BytesIO()
        frame.write_parquet(stream, metadata=spelling)
        return cls(options, np.frombuffer(stream.getvalue(), np.uint8))

    def _frame(self) -> pl.DataFrame:
        return pl.read_parquet(io.BytesIO(self.rows.tobytes()))

    def _spelling(self) -> Spelling:
        metadata = pl.read_parquet_metadata(io.BytesIO(self.rows.tobytes()))
        return Spelling(metadata.get("decimal"), metadata.get("dates"))

    def update(
        self, data: Any, *, join: Any = None, scheduler: Any = None, **reading: Any
    ) -> "Forecaster":
        """A new forecaster that also has these rows. This one stays as it is.

        Parameters
        ----------
        data : A path or a data frame, with the same columns. Its rows replace any that the
            forecaster has of the same series and time, so a table may be given twice.
        join : As for `forecast`. Its figures replace the earlier ones, in every series.
        scheduler : A Dask cluster's address or client, whose workers then read the table.
        reading : The options of `read_table`.
        """
        options = self.options
        new = read_rows(data, options, scheduler, reading, join, self._spelling())
        frame = merged(self._frame(), frame_of(new, options), options)
        if join is not None:  # a series may have had a delivery, though it has no new row
            decimal = {"decimal": reading.get("decimal")}
            frame = frame_of(read_rows(frame, options, None, decimal, join), options)
        return self.of(options, frame, new.spelling)

    def forecast(self, horizon: int | None = None, costs: Any = None) -> Forecast:
        """The forecast from all the rows so far, with another `horizon` or `costs` if given."""
        options = self.options
        if horizon is not None:
            options = replace(options, horizon=horizon)
        if costs is not None:
            options = replace(options, costs=Costs.of(costs))
        rows = read_rows(self._frame(), options, None, {}, assumed=self._spelling())
        return _forecast(rows, options, like=None)


def forecast(
    data: Any,
    target: str,
    time: str,
    horizon: int,
    costs: Any = None,
    *,
    by: Any = (),
    every: str | None = None,
    week_starts: str | None = None,
    missing: str | None = None,
    season: Any = None,
    regressors: Any = (),
    holidays: str | None = None,
    zone: str | None = None,
    lead_time: int | None = None,
    stock: str | None = None,
    pack: str | float | None = None,
    lost_sales: bool = False,
    current: str | None = None,
    join: Any = None,
    scheduler: Any = None,
    **reading: Any,
) -> Forecast:
    """Forecast a table's `target` for `horizon` periods after its last value.

    Periods that never had a value, such as a shop's Sundays, are skipped.

    Parameters
    ----------
    data : A path or a data frame, with a row for each series and period, or for each transaction.
    target : The column to forecast.
    time : The column of dates, or of the periods' numbers.
    horizon : How many periods to forecast.
    costs : A path, a dict or a `Costs`, by which each row of the result also gets an action.
    by : One column or several. Each combination of their values is a series.
    every : "hour", "day", "week", "month", "quarter" or "year": add up the rows of each.
    week_starts : The first day of the weeks that are added up, such as "sunday". By default it is
        Monday, or the day on which all the rows fall.
    missing : "zero" or "unknown": what a period without a row means, if the default is wrong.
    season : Periods to try, in place of those that the dates suggest.
    regressors : Columns of numbers or words that bear on the target. They need a row for each
        coming period, with a blank target.
    holidays : A country's ISO code, such as "US", or a region's, such as "DE-BY".
    zone : The time zone, such as "Europe/Berlin", of times that do not name theirs.
    lead_time : How many periods an order takes to arrive. Each series then gets one order, to last
        through those and the `horizon` after.
    stock : The column of the stock in hand and on order, to which that order is added.
    pack : A number, or a column of them. Orders are whole multiples of it.
    lost_sales : Whether demand that cannot be met before the order arrives is lost.
    current : The column of your own plan for each past period, to measure the saving against.
    join : A table, or a list of them, with a row for each value of one or more `by` columns, such
        as a stock list. The `stock`, the `pack` and the columns that the costs read are taken from
        it if it has them. A `Join` says how to match it, if it names those columns otherwise.
    scheduler : A Dask cluster's address or client, whose workers then read the table.
    reading : The options of `read_table`.

    >>> sales = {"year": range(2001, 2021), "sold": [50 + 3 * k + k % 2 for k in range(20)]}
    >>> forecast(sales, "sold", "year", 1).table.select("year", pl.col("mean").round()).rows()
    [(2021, 111.0)]
    """
    data = with_index_as_columns(data, [time])
    options = ForecastOptions.of(
        costs,
        by,
        regressors,
        season,
        target=target,
        time=time,
        horizon=horizon,
        every=every,
        week_starts=week_starts and week_starts.lower(),
        missing=missing,
        holidays=holidays,
        zone=zone or zone_of(data, time),
        lead_time=lead_time,
        stock=stock,
        pack=pack,
        lost_sales=lost_sales,
        current=current,
    )
    return _forecast(read_rows(data, options, scheduler, reading, join), options, empty_like(data))


def _forecast(rows: Rows, options: ForecastOptions, like: Any) -> Forecast:
    """`like` is from `empty_like`, and says what kind of frame the tables are to be."""
    panel = panel_of(rows, options)
    seasons = seasons_for(panel, options)
    drifting = [season for season in seasons if season.drifts]
    cycle = drifting[-1].codes if drifting else np.zeros_like(panel.steps)
    is_out = leave_out_stock_outs(panel, cycle, options)
    closed = panel.closed_for(cycle, options.steps)
    history = history_of(panel, seasons, read_regressors(panel, options, closed))
    rolled = roll(history, options.steps, options.horizon, joint=options.lead_time is not None)
    settle_silent_series(panel, rolled.coming, closed, is_out, options)

    shop = Shop(panel, options)
    actions = actions_of(shop, Paths(rolled.coming, []), closed)
    tested = backtest(shop, rolled.tests, int(history.series.cycle_lengths[1]))
    note_doubts(panel, rolled.coming, tested)
    notes = [" ".join(panel.notes.get(series, ())) or None for series in range(len(panel.values))]
    notes_by_row = pl.Series(notes, dtype=pl.String).gather(actions.series)
    table = beside(actions.table, {"notes": notes_by_row})
    lines = [
        wording.subject(panel, seasons, options),
        *wording.cover(options),
        *panel.sentences,
        *wording.notes(panel, options),
        *wording.record(tested, options),
    ]
    return Forecast(options, panel, rolled, tested, table, actions.series, lines, like)
