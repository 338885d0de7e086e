"""Which clock a series of zoned times keeps: the one on the wall, or UTC."""

from dataclasses import dataclass
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import polars as pl

from weighup.data import companions
from weighup.data.table import Table
from weighup.errors import InputError

_HOUR = 3600
_OFFSET = r":\d\d[.,\d]*\s*(Z|UTC|GMT|[+-]\d\d)"


@dataclass(frozen=True, eq=False)
class Clock:
    """How seconds are turned back into the user's times.

    They are the wall clock's if it is `local`, and else those of UTC. Times that came as text have
    offsets and no `zone`. From each of the `changes` on, in UTC, the wall clock was then ahead by
    one of the `offsets`.
    """

    zone: str | None = None
    local: bool = True
    changes: np.ndarray | None = None
    offsets: np.ndarray | None = None

    @classmethod
    def of(
        cls, table: Table, column: str, zone: str | None, by_wall: bool
    ) -> tuple["Clock", np.ndarray]:
        """The clock, and each row's seconds by it. `zone` is the user's, if the cells have none.

        Days follow the wall clock, as all periods do `by_wall`. But a series that runs through the
        night on which the clocks change is even only in UTC.
        """
        wall, instants = table.clock(column).values, table.dates(column).values
        own_zone = getattr(table.column(column).dtype, "time_zone", None)
        if not np.isfinite(instants).all():
            return cls(), wall
        if zone is not None:
            _check_zone(zone)
            if not says_zone(table, column):
                return cls(zone), wall
            wall = cls(zone, local=False).wall(instants)
        zone = zone or own_zone
        order = np.argsort(instants)
        offsets = (wall - instants)[order].round()
        if not offsets.any() and zone in (None, "UTC"):
            return cls(), wall
        gaps = np.diff(instants[order])
        has_changed = np.diff(offsets) != 0
        is_hourly = len(gaps) > 0 and np.median(gaps) <= _HOUR
        is_even_in_utc = (has_changed & (gaps <= 6 * _HOUR) & (gaps % _HOUR == 0)).any()
        if is_even_in_utc and not is_hourly:
            is_even_in_utc = (gaps[has_changed] == np.median(gaps)).all()
        local = by_wall or not (is_hourly or is_even_in_utc)
        seconds = wall if local else instants
        if zone not in (None, "UTC"):
            return cls(zone, local), seconds
        firsts = np.flatnonzero(np.append(True, has_changed))
        return cls(None, local, instants[order][firsts], offsets[firsts]), seconds

    def wall(self, seconds: np.ndarray) -> np.ndarray:
        """The wall clock, in seconds."""
        if self.local:
            return seconds
        if self.changes is not None and self.offsets is not None:
            return seconds + self.offsets[np.searchsorted(self.changes[1:], seconds, "right")]
        written = self.zoned(moments_of(seconds)).dt.replace_time_zone(None)
        return written.dt.epoch("us").to_numpy() / 1e6

    def zoned(self, moments: pl.Series) -> pl.Series:
        """An hour that the clocks skip is null. Without a zone, the last offset is kept."""
        zone = self.zone
        if self.offsets is not None:
            hours, minutes = divmod(int(self.offsets[-1]), _HOUR)
            is_named = not minutes and -12 <= hours <= 14
            zone = f"Etc/GMT{-hours:+d}" if is_named else None if self.local else "UTC"
        if zone is None:
            return moments
        if not self.local:
            return moments.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
        return moments.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")


def moments_of(seconds: np.ndarray) -> pl.Series:
    return pl.Series((seconds * 1e6).round().astype("datetime64[us]"))


def zone_of(data: Any, column: str) -> str | None:
    """The name of a pandas column's zone, which the table keeps only as offsets."""
    zone = getattr(data.dtypes.get(column), "tz", None) if hasattr(data, "iloc") else None
    return getattr(zone, "key", None) or getattr(zone, "zone", None)


def says_zone(table: Table, column: str) -> bool:
    """Whether the times are instants, with a zone or an offset, and not just a wall clock's."""
    cells = table.column(column)
    if (
        getattr(cells.dtype, "time_zone", None)
        or companions.find(table.cells, column, "clock") is not None
    ):
        return True
    return cells.dtype == pl.String and bool(cells.str.contains(_OFFSET).any())


def _check_zone(zone: str) -> None:
    try:
        ZoneInfo(zone)
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise InputError(f"{zone!r} is no time zone. Name one like Europe/Berlin.") from error
