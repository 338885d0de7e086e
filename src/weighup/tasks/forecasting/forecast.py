"""From a table with a time column to forecasts, and with costs to decisions.

The trend, the seasons and whether to work in logarithms are chosen by how well each candidate
forecast every value from those before it. One whose forecasts stray far beyond all that the past
shows is passed over, however well it did one step ahead.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from weighup.data import companions
from weighup.data.frames import of_same_kind
from weighup.data.read import open_table
from weighup.data.table import Table
from weighup.dataset.result_tables import beside, choices
from weighup.decisions.case_costs import CaseCosts
from weighup.decisions.costs import Costs
from weighup.decisions.decide import decide_cases
from weighup.distributions.base import Distribution
from weighup.distributions.normal import Normal
from weighup.distributions.quantiles import Quantiles
from weighup.errors import InputError, check_range
from weighup.outcomes.number_head import LEVELS
from weighup.outcomes.numeric import mean_and_interval
from weighup.sequential.structural import Structure, fit_structure, system_of
from weighup.tasks.forecasting.bounds import Bounds
from weighup.tasks.forecasting.calendar import Calendar
from weighup.tasks.forecasting.regressors import read_regressors
from weighup.wording import amount, counted, percent

_RECENT = 3000  # steps, or three of the longest season, from which variances are learned
_MOST_AHEAD = 100_000
#: In widths of the past's range beyond it: where a candidate's 90% interval must stay, and where
#: even the far tails of a forecast end.
_REASONABLE, _UTMOST = 2, 5


@dataclass(frozen=True, eq=False)
class _Candidate:
    """`past` has the forecast of each step from those before it, and `ahead` those to come."""

    trend: bool
    seasons: tuple[float, ...]
    in_logs: bool
    structure: Structure
    past: Normal
    ahead: Normal


@dataclass(frozen=True, eq=False, repr=False)
class Forecast:
    """`table` has each period's `mean`, `low` and `high`, and with costs its `action`.

    It and the `history` are frames of the kind that was given. `periods` and `past` are the same
    two as Polars frames, from which the charts are drawn.
    """

    name: str
    target: str
    table: Any
    belief: Distribution
    history: Any
    lines: list[str]
    periods: pl.DataFrame
    past: pl.DataFrame

    def sentences(self) -> list[str]:
        return self.lines

    def __repr__(self) -> str:
        return "\n".join(self.lines)

    def plot(self, ax: Any = None) -> Any:
        """The fan chart."""
        from weighup.plots.figures import axes_for, fan, plain

        ax = axes_for(ax)
        fan(ax, *self.drawing())
        ax.set_ylabel(plain(self.target))
        return ax.figure

    def drawing(self) -> tuple[Any, ...]:
        """The recent times and values, the coming times, their belief, and any quantities."""
        recent = self.past.tail(max(6 * len(self.periods), 100))
        ordered = "action" in self.periods.columns and self.periods["action"].dtype.is_numeric()
        return (
            _as_written(recent["time"]),
            recent["value"].to_numpy(),
            _as_written(self.periods[:, 0]),
            self.belief,
            self.periods["action"].to_numpy() if ordered else None,
        )


def _as_written(times: pl.Series) -> np.ndarray:
    """NumPy has no time zones, so a chart is given the wall clock."""
    return (times.dt.replace_time_zone(None) if times.dtype == pl.Datetime else times).to_numpy()


def forecast(
    data: Any,
    target: str,
    time: str,
    horizon: int,
    costs: Any = None,
    *,
    season: Any = None,
    regressors: Any = (),
    **reading: Any,
) -> Forecast:
    """Forecast a table's `target` for `horizon` periods after its last value.

    Periods that never had a value, such as a shop's Sundays, are skipped.

    Parameters
    ----------
    data : A path or a data frame, with a row for each period.
    target : The column to forecast.
    time : The column of dates, or of the periods' numbers.
    horizon : How many periods to forecast.
    costs : A path, a dict or a `Costs`, by which each period also gets an action.
    season : Periods to try, in place of those that the dates suggest.
    regressors : Columns that bear on the target. They, and any that the costs read, need a row for
        each coming period, with a blank target.
    reading : The options of `read_table`.

    >>> sales = {"year": range(2001, 2021), "sold": [50 + 3 * k + k % 2 for k in range(20)]}
    >>> forecast(sales, "sold", "year", 1).table.select("year", pl.col("mean").round()).rows()
    [(2021, 111.0)]
    """
    check_range("horizon", horizon, 1, _MOST_AHEAD, whole=True)
    table = open_table(data, [target, time], **reading)
    costs = None if costs is None else Costs.of(costs)
    (target,) = table.require([target], "is the target")
    (time,) = table.require([time], "--time names")
    regressors = table.require(
        [regressors] if isinstance(regressors, str) else regressors or (), "--regressor names"
    )
    values = table.strict_numbers(target, "the target", table.unit(target))
    if np.count_nonzero(known := ~np.isnan(values)) < 4 or time == target:
        raise InputError(
            f"{table.name}, column {target!r} has {counted(int(known.sum()), 'value')}. Give 4 or "
            "more, beside a column of times."
        )
    given = None if season is None else np.atleast_1d(season).tolist()
    for period in given or ():
        check_range("a season's period", period, 2)
    calendar, positions = Calendar.of(table, time, known, given or ())
    # From here on, positions count from the first value.
    first = positions[known].min()
    count = positions[known].max() + 1 - first
    coming = calendar.coming(first + count, horizon) - first
    rows = np.full(coming[-1] + 1, -1)
    placed = np.flatnonzero((positions >= first) & (positions <= first + coming[-1]))
    rows[positions[placed] - first] = placed
    y = np.where(rows[:count] < 0, np.nan, values[rows[:count]])

    X, notes = read_regressors(table, regressors, rows, np.flatnonzero(~np.isnan(y)), coming)
    reach = Bounds.of(y, coming - count + 1)
    periods = [period for period in calendar.seasons(given) if period >= 2]
    best, skipped = _choose(y, X, periods, coming, reach)
    belief = _belief(best.ahead, best.in_logs, reach)
    times = calendar.times(first + coming).rename(time)
    decided = _decided(belief, costs, table, rows[coming], times, target)
    result = beside(times.to_frame(), decided | mean_and_interval(belief))

    name, past = Path(table.name).name, np.arange(first, first + count)
    subject = f"{target} from {counted(int(known.sum()), 'value')} of {name}"
    lines = [_model_in_words(best, subject), *notes]
    if closed := calendar.closed():
        lines.append(f"Periods that never have a value were skipped: {closed}.")
    history = pl.DataFrame({"time": calendar.times(past), "value": y})
    history = history.filter(calendar.is_open(past)).drop_nulls("time")
    if gaps := history["value"].is_nan().sum():
        lines.append(f"Periods without a value were treated as unknown, not as 0: {gaps:,}.")
    lines.append(_record_in_words(best, y, skipped))
    return Forecast(
        name=name,
        target=target,
        table=of_same_kind(result, data),
        belief=belief,
        history=of_same_kind(history, data),
        lines=lines,
        periods=result,
        past=history,
    )


def _choose(
    y: np.ndarray, X: np.ndarray, periods: list[float], coming: np.ndarray, reach: Bounds
) -> tuple[_Candidate, int]:
    """The best candidate, and how many first steps were left out of the comparison.

    X goes on beyond y, up to the last of the `coming` positions.
    """
    X, X_ahead = X[: len(y)], X[len(y) :]
    known = np.flatnonzero(~np.isnan(y))
    periods = [
        period
        for period in periods
        if len(y) >= 2 * period and len(known) >= len(system_of(True, period)[0].z) + 6
    ]
    # The first values only settle the state of the largest candidate, so none is judged on them.
    states = len(system_of(True, periods)[0].z) + X.shape[1]
    skipped = int(max([known[min(states, len(known) - 2)], *periods]))
    scored = known[known >= skipped]
    recent = slice(-int(max([_RECENT, *(3 * period for period in periods)])), None)

    def fitted(trend: bool, seasons: tuple[float, ...], in_logs: bool) -> _Candidate:
        series = np.log(y) if in_logs else y
        start = fit_structure(series[recent], X[recent], trend, list(seasons))[0]
        forward = start.run(series, X)
        structure = replace(start, belief=forward.belief)
        ahead = structure.ahead(len(X_ahead), X_ahead)[coming - len(y)]
        return _Candidate(trend, seasons, in_logs, structure, start.forecasts(forward), ahead)

    def loss(candidate: _Candidate) -> tuple[bool, float]:
        seen = np.log(y[scored]) if candidate.in_logs else y[scored]
        # Logarithms pay their Jacobian, and a little more. Each variance costs 1, as in the AIC.
        jacobian = seen.sum() + 2 if candidate.in_logs else 0.0
        log_likelihood = candidate.past[scored].log_prob(seen).sum()
        misfit = jacobian - log_likelihood + len(candidate.structure.names)
        return _strays(candidate, reach), float(misfit)

    best = fitted(False, (), False)
    for period in periods:
        best = min(best, fitted(False, (*best.seasons, period), False), key=loss)
    if len(known) >= len(best.structure.system.z) + X.shape[1] + 5:
        best = min(best, fitted(True, best.seasons, False), key=loss)
    if np.nanmin(y) > 0:
        best = min(
            best,
            *(fitted(trend, best.seasons, True) for trend in {best.trend, len(known) > 30}),
            key=loss,
        )
    return best, skipped


def _strays(candidate: _Candidate, reach: Bounds) -> bool:
    ends = np.array(candidate.ahead.interval(0.9))
    low, high = _from_logs(ends) if candidate.in_logs else ends
    lowest, highest = reach.bounds(_REASONABLE)
    return not ((low >= lowest) & (high <= highest)).all()


def _from_logs(values: np.ndarray) -> np.ndarray:
    return np.exp(values.clip(max=300))


def _belief(normal: Normal, in_logs: bool, reach: Bounds) -> Distribution:
    """Within the utmost reach. A series that was never negative is not forecast to be."""
    lowest, highest = (bound[:, None] for bound in reach.bounds(_UTMOST))
    if reach.least >= 0:
        lowest = np.maximum(lowest, 0)
    values = normal.quantiles(LEVELS.clip(1e-4, 1 - 1e-4)[None])
    held = np.clip(_from_logs(values) if in_logs else values, lowest, highest)
    return Quantiles(held, LEVELS) if in_logs or (held != values).any() else normal


def _decided(
    belief: Distribution,
    costs: Costs | None,
    table: Table,
    rows: np.ndarray,
    times: pl.Series,
    target: str,
) -> dict[str, Any]:
    """`rows` has each coming period's row in the table, or −1."""
    if costs is None:
        return {}
    priced = [name for name in costs.columns if table.find(name) not in (target, times.name)]
    if priced and (rows < 0).any():
        raise InputError(
            f"The costs read {priced[0]!r}, so {table.name} needs a row for each coming period, "
            "with that column and a blank target."
        )
    # A period without a row has a time too, which a capacity per week or month needs.
    coming = table.take(rows)
    cells = companions.renamed(coming.cells, {times.name: f"{times.name} as it was read"})
    coming = replace(coming, cells=cells.with_columns(times))
    cases = CaseCosts.of(costs, coming, len(rows), target, None, time=times.name)
    return choices(decide_cases(belief, cases))


def _model_in_words(best: _Candidate, subject: str) -> str:
    parts = ["a level that wanders"]
    if best.trend:
        parts.append("a trend")
    parts += [f"a season of {period:.4g} periods" for period in best.seasons]
    told = " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
    scale = ", in proportion to its size" if best.in_logs else ""
    return f"Forecast {subject}, with {told}{scale}."


def _record_in_words(best: _Candidate, y: np.ndarray, skipped: int) -> str:
    known = np.flatnonzero(~np.isnan(y))
    tested, before = known[known >= skipped], known[:-1][known[1:] >= skipped]
    past = _belief(best.past[tested], best.in_logs, Bounds.of(y, np.zeros(len(tested))))
    low, high = past.interval(0.9)
    miss = np.abs(past.quantile(0.5) - y[tested]).mean()
    naive_miss = np.abs(y[before] - y[tested]).mean()
    held = float(np.mean((low <= y[tested]) & (y[tested] <= high)))
    return (
        f"One period ahead, it was off by {amount(miss)} on average, against {amount(naive_miss)} "
        f"for repeating the last value. Its 90% intervals held {percent(held)} of those values."
    )
