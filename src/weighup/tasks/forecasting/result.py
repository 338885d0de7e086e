"""What `forecast` returns."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from weighup.data.frames import of_same_kind
from weighup.data.names import find_name
from weighup.dataset.result_tables import beside
from weighup.distributions.base import Distribution
from weighup.distributions.quantiles import Quantiles
from weighup.errors import InputError, listing
from weighup.flags import for_caller
from weighup.tasks.forecasting.actions import figures_of
from weighup.tasks.forecasting.models.rolling import Rolled
from weighup.tasks.forecasting.options import ForecastOptions
from weighup.tasks.forecasting.panel import Panel
from weighup.tasks.forecasting.paths import Paths, sharings
from weighup.tasks.forecasting.rows import first_alike
from weighup.tasks.forecasting.savings import Backtest, Saving


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """`periods` is the table as a Polars frame, and `series` has each of its rows' series.

    `like` is an empty frame of the kind that the user gave.
    """

    options: ForecastOptions
    panel: Panel
    rolled: Rolled
    backtest: Backtest | None
    periods: pl.DataFrame
    series: np.ndarray
    lines: list[str]
    like: Any

    @cached_property
    def table(self) -> Any:
        """The `by` columns, the time, any `action`, `mean`, `median`, `low`, `high` and `notes`."""
        return of_same_kind(self.periods, self.like)

    @property
    def target(self) -> str:
        return self.panel.rows.names[self.options.target]

    @property
    def belief(self) -> Distribution:
        """A distribution for each coming period of each series that has a value."""
        return self.rolled.coming.belief

    @property
    def savings(self) -> dict[str, Saving]:
        """What the actions saved at past origins, beside each rival."""
        return self.backtest.savings if self.backtest else {}

    @cached_property
    def history(self) -> Any:
        """The past as it was understood: the `by` columns, the `time` and the `value`."""
        panel, periods = self.panel, np.arange(self.panel.values.shape[1])
        series, period = np.nonzero(
            (periods >= panel.starts[:, None]) & (periods < panel.ends[:, None])
        )
        columns = {"time": panel.times.gather(period), "value": panel.values[series, period]}
        past = (
            beside(panel.rows.keys[series], columns) if self.options.by else pl.DataFrame(columns)
        )
        return of_same_kind(past, self.like)

    def sentences(self) -> list[str]:
        return self.lines

    def __repr__(self) -> str:
        return for_caller("\n".join(self.lines))

    @cached_property
    def paths(self) -> Paths:
        """Joint paths of all the series."""
        columns = self.panel.rows.keys.columns
        groupings = [self._groups([]), *(self._groups([c]) for c in columns if len(columns) > 1)]
        shared = sharings(self.rolled.tests, groupings) if len(self.panel.values) > 1 else []
        return Paths(self.rolled.coming, shared)

    def _groups(self, columns: list[str]) -> np.ndarray:
        """For each series, the first one that has the same cells in these columns."""
        if not columns:
            return np.zeros(len(self.panel.values), np.intp)
        return first_alike([self.panel.rows.keys[name] for name in columns]).astype(np.intp)

    def totals(self, by: Any = ()) -> Any:
        """The total of all the series, or of those with each value of the columns `by`.

        It has the table's columns. Its intervals come from joint paths, and its `action` is the
        sum of the series' own orders.
        """
        return of_same_kind(self._totals([by] if isinstance(by, str) else list(by)), self.like)

    def all_totals(self) -> pl.DataFrame:
        """The grand total, and the totals by each `by` column. Where it is summed over, a column
        is blank, and `total_by` names the one that is not."""
        columns = self.panel.rows.keys.columns
        parts = [self._totals([]).with_columns(total_by=pl.lit(None, pl.String))]
        for name in columns if len(columns) > 1 else ():
            parts.append(self._totals([name]).with_columns(total_by=pl.lit(name)))
        frame = pl.concat(parts, how="diagonal")
        first = ["total_by", *(name for name in columns if name in frame.columns)]
        return frame[[*first, *(name for name in frame.columns if name not in first)]]

    def _totals(self, by: list[str]) -> pl.DataFrame:
        panel, coming, lead = self.panel, self.rolled.coming, self.options.lead_time
        columns = [find_name(name, panel.rows.keys.columns) or name for name in by]
        if strange := set(columns) - set(panel.rows.keys.columns):
            raise InputError(
                f"Totals go by the --by columns, and {listing(strange)} is not one of those. "
                "Add it to --by."
            )
        if np.ptp(panel.ends[coming.series]):
            raise InputError("The series end at different times, so their forecasts have no total.")
        groups = self._groups(columns)
        firsts = np.unique(groups[coming.series])
        parts = [
            figures_of(
                Quantiles.of_draws(sums.reshape(-1, sums.shape[2]).T), bool(panel.is_whole.all())
            )
            for sums in self.paths.totals(groups[coming.series], over_steps=lead is not None)
        ]
        figures = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        periods = panel.ends[coming.series[0]] + (
            np.arange(self.options.steps) if lead is None else np.array([lead])
        )
        times = panel.times.gather(periods)

        # The means and orders are the table's own, added up, so that the two agree.
        time = self.periods[:, len(self.options.by)]
        known = self.periods["mean"].is_not_null().to_numpy()
        step = time.replace_strict(times, range(len(times)), default=0).to_numpy()
        cells = (np.searchsorted(firsts, groups[self.series]) * len(times) + step)[known]
        sums = {
            name: np.bincount(
                cells, self.periods[name].fill_null(0).filter(known), len(figures["mean"])
            )
            for name in ("action", "mean")
            if name in self.periods.columns and self.periods[name].dtype.is_numeric()
        }
        keys = [panel.rows.keys[name].gather(firsts.repeat(len(times))) for name in columns]
        names = pl.DataFrame(
            [*keys, times.gather(np.tile(np.arange(len(times)), len(firsts))).rename(time.name)]
        )
        return beside(names, sums | {name: figures[name] for name in ("median", "low", "high")})

    def plot(self, ax: Any = None, series: int | None = None) -> Any:
        """The fan chart of the series with this number, or by default of their total."""
        from weighup.plots.figures import axes_for, fan, plain

        ax = axes_for(ax)
        fan(ax, *self.drawing(series))
        ax.legend(frameon=False, fontsize="small", ncols=2)
        ax.set_ylabel(plain(self.target))
        return ax.figure

    @property
    def has_total(self) -> bool:
        return len(self.rolled.coming.series) > 1 and not np.ptp(self.panel.ends)

    def drawing(self, series: int | None = None) -> tuple[Any, ...]:
        """The recent times and values, the coming times, their belief, and any quantities."""
        panel, coming, steps = self.panel, self.rolled.coming, self.options.steps
        quantities = None
        if series is None and self.has_total:
            end, start = panel.ends[0], max(panel.ends[0] - max(6 * steps, 50), 0)
            recent = panel.values[:, start:]
            values = np.where(np.isnan(recent).all(axis=0), np.nan, np.nansum(recent, axis=0))
            (sums,) = self.paths.totals(np.zeros(len(coming.series), int), over_steps=False)
            belief: Distribution = Quantiles.of_draws(sums[0].T)
        else:
            series = int(coming.series[0]) if series is None else series
            if series not in coming.series:
                raise InputError(f"There is no forecast of series number {series}.")
            end = panel.ends[series]
            start = max(panel.stops[series] - max(6 * steps, 50), panel.starts[series])
            values = panel.values[series, start : panel.stops[series]]
            first = int(np.searchsorted(coming.series, series)) * steps
            belief = coming.belief[first : first + steps]
            own = self.periods.filter(self.series == series).get_column("action", default=None)
            if own is not None and own.dtype.is_numeric() and self.options.lead_time is None:
                quantities = own.to_numpy() if len(own) == steps else None
        times = _as_written(panel.times)
        return times[start:][: len(values)], values, times[end : end + steps], belief, quantities


def _as_written(times: pl.Series) -> np.ndarray:
    """NumPy has no time zones, so a chart is given the wall clock."""
    return (times.dt.replace_time_zone(None) if times.dtype == pl.Datetime else times).to_numpy()
