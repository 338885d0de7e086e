"""Which clock a series of zoned times keeps: the one on the wall, or UTC."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from weighup.data.table import Table

_HOUR = 3600


@dataclass(frozen=True)
class Clock:
    """How seconds are turned back into the user's times.

    They are the wall clock's in the `zone`, or if it is not `local` those of UTC.
    """

    zone: str | None = None
    local: bool = True

    @classmethod
    def of(cls, table: Table, column: str) -> tuple["Clock", np.ndarray]:
        """The clock, and each row's seconds by it.

        Days and opening hours follow the wall clock. But a series that runs through the night on
        which the clocks change is even only in UTC.
        """
        wall, instants = table.clock(column).values, table.dates(column).values
        order = np.argsort(instants)
        offsets = (wall - instants)[order].round()
        if not np.isfinite(offsets).all():
            return cls(), wall
        zone = getattr(table.column(column).dtype, "time_zone", None)
        if not offsets.any() and zone in (None, "UTC"):
            return cls(), wall
        is_soon = np.diff(instants[order]) <= 6 * _HOUR
        local = not (is_soon & (np.diff(offsets) != 0)).any()
        if zone in (None, "UTC"):  # text gives offsets and no zone, so the last one is kept
            hours, minutes = divmod(int(offsets[-1]), _HOUR)
            if minutes or not -12 <= hours <= 14:
                return cls(None if local else "UTC", local), wall if local else instants
            zone = f"Etc/GMT{-hours:+d}"
        return cls(zone, local), wall if local else instants

    def zoned(self, moments: pl.Series) -> pl.Series:
        """An hour that the clocks skip is null."""
        if self.zone is None:
            return moments
        if not self.local:
            return moments.dt.replace_time_zone("UTC").dt.convert_time_zone(self.zone)
        return moments.dt.replace_time_zone(self.zone, ambiguous="earliest", non_existent="null")
