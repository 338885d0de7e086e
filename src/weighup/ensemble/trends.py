"""What a model may conclude from the passing of time.

The newest cases have had the least time to go wrong, so a class's odds seem to fall with the date.
They get no trend unless the user asks. A number keeps the kind of trend that forecasts best.

A trend has one of three shapes. "none" ignores time. "level" follows its course, and stays at the
latest level. "line" is straight, and goes on for a while.
"""

from dataclasses import dataclass

import numpy as np

from weighup.data.table import Table
from weighup.features.columns.base import Column

#: The share of the span that it was learned on for which a straight trend goes on.
REACH = 0.25

_SAMPLE = 20_000  # rows on which columns are compared with time
_FEWEST_ROWS = 20  # that are off a column's commonest value, for it to be compared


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
    step = -(-len(times) // _SAMPLE)
    values = column.read(table, column.name).values[::step]
    known = np.isfinite(values)
    counts = np.unique(values[known], return_counts=True)[1]
    if known.sum() - counts.max(initial=0) < _FEWEST_ROWS:
        return False
    return column.follows_time(values[known], times[::step][known])


def shaped(column: Column, table: Table, shape: str) -> Column:
    """The column with a trend of this shape."""
    return column.with_trend(table, {"none": None, "level": 0.0, "line": REACH}[shape])
