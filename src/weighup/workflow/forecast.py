"""From a table with a time column to forecasts, and with costs to decisions.

The trend, the seasons and whether to work in logarithms are chosen by how well each candidate
forecast every value from those before it.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from weighup.data.read import open_table
from weighup.data.table import Table
from weighup.decisions.case_costs import CaseCosts
from weighup.decisions.costs import Costs
from weighup.decisions.decide import decide_cases
from weighup.distributions.base import Distribution
from weighup.distributions.normal import Normal
from weighup.distributions.quantiles import Quantiles
from weighup.errors import InputError, check_range
from weighup.evaluation.wording import amount, counted, percent
from weighup.sequential.structural import Structure, fit_structure, system_of
from weighup.workflow import results
from weighup.workflow.calendar import Calendar
from weighup.workflow.heads import LEVELS

_RECENT = 3000  # steps, or three of the longest season, from which variances are learned
_MOST_AHEAD = 100_000


@dataclass(frozen=True, eq=False)
class _Candidate:
    """`past` has the forecast of each step from those before it."""

    trend: bool
    seasons: tuple[float, ...]
    in_logs: bool
    structure: Structure
    past: Normal


@dataclass(frozen=True, eq=False, repr=False)
class Forecast:
    """`table` has each period's `mean`, `low` and `high`, and with costs its `action`."""

    name: str
    target: str
    table: pl.DataFrame
    belief: Distribution
    history: pl.DataFrame
    lines: list[str]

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
        recent = self.history.tail(max(6 * len(self.table), 100))
        ordered = "action" in self.table.columns and self.table["action"].dtype.is_numeric()
        return (
            *(column.to_numpy() for column in recent),
            self.table[:, 0].to_numpy(),
            self.belief,
            self.table["action"].to_numpy() if ordered else None,
        )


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

    Dates suggest their own seasons, and `season` gives periods to try in their place. `regressors`,
    and columns that the costs read, need a row for each coming period, with a blank target.

    >>> sales = {"year": range(2001, 2021), "sold": [50 + 3 * k + k % 2 for k in range(20)]}
    >>> forecast(sales, "sold", "year", 1).table.select("year", pl.col("mean").round()).rows()
    [(2021, 111.0)]
    """
    check_range("horizon", horizon, 1, _MOST_AHEAD, whole=True)
    table, costs = (
        open_table(data, [target, time], **reading),
        None if costs is None else Costs.of(costs),
    )
    (target,), (time,) = (
        table.require([target], "is the target"),
        table.require([time], "--time names"),
    )
    regressors = table.require(
        [regressors] if isinstance(regressors, str) else regressors or (), "--regressor names"
    )
    values = table.strict_numbers(target, "the target")
    if np.count_nonzero(known := ~np.isnan(values)) < 4 or time == target:
        raise InputError(
            f"{table.name}, column {target!r} has {counted(int(known.sum()), 'value')}. Give 4 or "
            "more, beside a column of times."
        )
    calendar, steps = Calendar.of(table, time)
    first, end = steps[known].min(), steps[known].max() + 1
    rows = np.full(max(steps.max() + 1, end + horizon), -1)
    rows[steps] = np.arange(len(table))
    rows, count = rows[first : end + horizon], end - first
    y = np.where(rows[:count] < 0, np.nan, values[rows[:count]])
    X = _regressors(table, regressors, rows, np.append(~np.isnan(y), np.ones(horizon, bool)))
    periods = calendar.seasons if season is None else np.atleast_1d(season).tolist()
    best, skipped = _choose(y, X[:count], periods)
    belief = _belief(
        best.structure.forecasts(best.structure.run(np.full(horizon, np.nan), X[count:])),
        best.in_logs,
        np.nanmin(y) >= 0,
    )
    times = calendar.times(np.arange(first, end + horizon)).rename(time)
    result = results.beside(
        times[count:].to_frame(),
        _decided(belief, costs, table, rows[count:], target) | results.beliefs(belief),
    )
    lines = _sentences(
        best,
        y,
        skipped,
        f"{target} from {counted(int(known.sum()), 'value')} of {Path(table.name).name}",
    )
    return Forecast(
        Path(table.name).name,
        target,
        result,
        belief,
        pl.DataFrame({"time": times[:count], "value": y}),
        lines,
    )


def _regressors(table: Table, names: list[str], rows: np.ndarray, needed: np.ndarray) -> np.ndarray:
    X = np.zeros((len(rows), len(names)))
    for place, name in enumerate(names):
        X[:, place] = np.where(rows < 0, np.nan, table.strict_numbers(name, "a regressor")[rows])
        if np.isnan(X[needed, place]).any():
            raise InputError(
                f"{table.name}, column {name!r} has gaps. A regressor needs a number wherever the "
                "target has one, and in a row for each coming period."
            )
    return np.where(np.isnan(X), np.nanmean(X, axis=0), X)


def _choose(y: np.ndarray, X: np.ndarray, periods: list[float]) -> tuple[_Candidate, int]:
    """The best candidate, and how many first steps were left out of the comparison."""
    known = np.flatnonzero(~np.isnan(y))
    periods = [
        period
        for period in periods
        if len(y) >= 2 * period and len(known) >= len(system_of(True, period)[0].z) + 6
    ]
    skipped = int(
        max(
            known[min(len(system_of(True, periods)[0].z) + X.shape[1], len(known) - 2)],
            max(periods, default=0),
        )
    )
    scored, recent = (
        known[known >= skipped],
        slice(-int(max([_RECENT, *(3 * period for period in periods)])), None),
    )

    def fitted(trend: bool, seasons: tuple[float, ...], in_logs: bool) -> _Candidate:
        series = np.log(y) if in_logs else y
        start = fit_structure(series[recent], X[recent], trend, list(seasons))[0]
        forward = start.run(series, X)
        return _Candidate(
            trend, seasons, in_logs, replace(start, belief=forward.belief), start.forecasts(forward)
        )

    def loss(candidate: _Candidate) -> float:
        seen = np.log(y[scored]) if candidate.in_logs else y[scored]
        return float(
            candidate.in_logs * (seen.sum() + 2)
            - candidate.past[scored].log_prob(seen).sum()
            + len(candidate.structure.names)
        )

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


def _belief(normal: Normal, in_logs: bool, never_negative: bool) -> Distribution:
    """A series that was never negative is not forecast to be."""
    if not in_logs and not (never_negative and normal.quantile(1e-4).min() < 0):
        return normal
    values = normal.quantiles(LEVELS.clip(1e-4, 1 - 1e-4)[None])
    return Quantiles(np.exp(values.clip(max=300)) if in_logs else np.maximum(values, 0), LEVELS)


def _decided(
    belief: Distribution, costs: Costs | None, table: Table, rows: np.ndarray, target: str
) -> dict[str, Any]:
    if costs is None:
        return {}
    if (priced := [name for name in costs.columns if table.find(name) != target]) and (
        rows < 0
    ).any():
        raise InputError(
            f"The costs read {priced[0]!r}, so {table.name} needs a row for each coming period, "
            "with that column and a blank target."
        )
    decision = decide_cases(belief, CaseCosts.of(costs, table.take(rows), len(rows), target, None))
    return results.choices(decision)


def _sentences(best: _Candidate, y: np.ndarray, skipped: int, subject: str) -> list[str]:
    parts = [
        "a level that wanders",
        *["a trend"] * best.trend,
        *(f"a season of {period:.4g} periods" for period in best.seasons),
    ]
    told = " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
    known = np.flatnonzero(~np.isnan(y))
    tested, before = known[known >= skipped], known[:-1][known[1:] >= skipped]
    past = _belief(best.past[tested], best.in_logs, False)
    (low, high), misses = (
        past.interval(0.9),
        [np.abs(guess - y[tested]).mean() for guess in (past.quantile(0.5), y[before])],
    )
    return [
        f"Forecast {subject}, with {told}{', in proportion to its size' * best.in_logs}.",
        *[f"Periods without a value were treated as unknown, not as 0: {len(y) - len(known):,}."]
        * (len(known) < len(y)),
        f"One period ahead, it was off by {amount(misses[0])} on average, against "
        f"{amount(misses[1])} for repeating "
        "the last value. Its 90% intervals held "
        f"{percent(float(np.mean((low <= y[tested]) & (y[tested] <= high))))} of those values.",
    ]
