"""What a model may conclude from the passing of time.

The newest cases have had the least time to go wrong, so a class's odds seem to fall with the date.
They get no trend unless the user asks. A number keeps the kind of trend that forecasts best.
"""

from dataclasses import dataclass, replace

import numpy as np

from weighup.data.table import Table
from weighup.features import column_names
from weighup.features.columns.base import Column
from weighup.features.extremes import shared_edge
from weighup.outcomes.leaks import rank_correlation

#: "none" ignores time. "level" follows its course, and stays at the latest level. "line" is
#: straight, and goes on for `REACH` of the span that it was learned on.
SHAPES = ("none", "level", "line")
REACH = 0.25

_SAMPLE = 20_000  # rows on which columns are compared with time
_FEWEST_ROWS = 20  # that are off a column's commonest value, for it to be compared
_TWO_YEARS = 730 * 86_400


@dataclass(frozen=True)
class Trend:
    """The input that is time itself, if any, with its `shape`; and those that only follow it."""

    place: int | None = None
    shape: str = "level"
    followers: tuple[int, ...] = ()

    @property
    def inputs(self) -> list[int]:
        return list(self.followers) if self.place is None else [self.place, *self.followers]

    @property
    def held(self) -> tuple[int, ...]:
        """The inputs that count no higher, or lower, than they were in training."""
        return tuple(self.inputs) if self.shape == "level" else self.followers


def best_shape(losses: dict[str, np.ndarray]) -> str:
    """The shape with the least loss over the forward periods, unless it is luck that beat "none".

    A trend must cut the loss by a tenth, or cut it steadily from period to period.
    """
    best = min(losses, key=lambda shape: losses[shape].sum())
    if "none" not in losses:
        return best
    gains = losses["none"] - losses[best]
    is_steady = len(gains) > 2 and gains.mean() > 2 * gains.std(ddof=1) / np.sqrt(len(gains))
    return best if is_steady or gains.sum() > 0.1 * losses["none"].sum() else "none"


def follows_time(column: Column, table: Table, times: np.ndarray) -> bool:
    """Whether a column would bring the trend back: a due date, a running number or a vintage."""
    if column.content:
        return False
    step = -(-len(times) // _SAMPLE)
    values, times = column.read(table, column.name).values[::step], times[::step]
    known = np.isfinite(values)
    values, times = values[known], times[known]
    counts = np.unique(values, return_counts=True)[1]
    if len(values) - counts.max(initial=0) < _FEWEST_ROWS:
        return False

    # Of rows at one moment, those of the earlier value come first.
    in_order = values[np.lexsort((values, times))]
    if column.levels:  # such as "FY23" and "FY24": each has one stretch of time to itself
        return bool(np.count_nonzero(np.diff(in_order)) < len(counts))
    correlation = rank_correlation(values, times)
    if column.kind == "date":
        return correlation >= 0.5 and not column_names.names_a_birth(column.name)
    # A coarse count of time, such as the year, has many ties but never goes back.
    return bool(abs(correlation) >= 0.98 or (np.diff(in_order) >= 0).all())


def is_clock(column: Column) -> bool:
    """Whether a column that follows time is just another count of it, as the year is of a date."""
    is_period = not column.levels and column_names.period_named(column.name) is not None
    return column.kind == "date" or is_period


def shaped(column: Column, table: Table, shape: str) -> Column:
    """The column with the window that gives its trend this shape."""
    if column.levels:
        return column
    if shape == "none":
        return replace(column, window=[column.typical] * 2)
    values = column.read(table, column.name).values
    values = values[np.isfinite(values)]
    first, last = sorted((-shared_edge(-values), shared_edge(values)))
    reach = REACH * (last - first) if shape == "line" else 0.0
    return replace(column, window=[first - reach, last + reach])


def without_trend(column: Column, table: Table) -> Column | None:
    """What is left for a class's odds: a date's cycles, if any.

    Until the seasons have come round twice, they would stand in for the trend. So would the exact
    day of the year, if the dates are those of weeks or months, as it then tells the years apart.
    """
    cycles = column.cycles
    if cycles and np.ptp(column.profile) < _TWO_YEARS:
        cycles = [cycle for cycle in cycles if cycle != "season"]
    elif "season" in cycles and _are_sparse(column.read(table, column.name).values):
        cycles = ["month" if cycle == "season" else cycle for cycle in cycles]
    return replace(shaped(column, table, "none"), cycles=cycles) if cycles else None


def _are_sparse(seconds: np.ndarray) -> bool:
    """Whether under a third of the days in their span have a case."""
    days = np.unique(seconds[np.isfinite(seconds)] // 86_400)
    return bool(3 * len(days) < np.ptp(days))
