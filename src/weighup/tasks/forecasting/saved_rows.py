"""The rows that a forecaster keeps, as one frame of plain types, and newer rows joined to them."""

import numpy as np
import polars as pl

from weighup.data.table import Table
from weighup.errors import InputError
from weighup.tasks.forecasting.clock import moments_of, says_zone
from weighup.tasks.forecasting.options import ForecastOptions
from weighup.tasks.forecasting.rows import Rows


def frame_of(rows: Rows, options: ForecastOptions) -> pl.DataFrame:
    """The columns that the forecast read, in a spelling that leaves no doubt."""
    columns = {
        name: _plain(own.cells, name).gather(own.codes) for name, own in rows.columns.items()
    }
    columns |= {cells.name: cells.gather(rows.series) for cells in rows.keys}
    columns[rows.names[options.target]] = pl.Series(rows.values, dtype=pl.Float64, nan_to_null=True)
    given = {own: name for name, own in rows.names.items()}
    return pl.DataFrame({given[own]: cells for own, cells in columns.items()})


def _plain(cells: Table, name: str) -> pl.Series:
    kind = cells.kind(name)
    if kind in ("number", "empty"):
        return pl.Series(cells.numbers(name, cells.unit(name)).values, nan_to_null=True)
    if kind != "date":
        return cells.text(name)
    wall, instants = cells.clock(name).values, cells.dates(name).values
    written = moments_of(wall).dt.to_string("%Y-%m-%dT%H:%M:%S%.f")
    if not says_zone(cells, name):
        return written
    minutes = np.nan_to_num((wall - instants) / 60).round().astype(int)
    return written + pl.Series(
        [f"{'-+'[int(m >= 0)]}{abs(m) // 60:02}:{abs(m) % 60:02}" for m in minutes]
    )


def merged(old: pl.DataFrame, new: pl.DataFrame, options: ForecastOptions) -> pl.DataFrame:
    """New rows replace the old ones of the same series and time.

    Old rows that stood for coming periods go too, once the new ones have reached them.
    """
    time, has_value = options.time, pl.col(options.target).is_not_null()
    if old[time].dtype != new[time].dtype:
        raise InputError(
            f"Column {time!r} has dates in one of the forecaster and the new table, and numbers in "
            "the other. Write the new times as the old ones were."
        )
    for name in old.columns:
        if old[name].dtype != new[name].dtype:
            old, new = (_as_text(frame, name) for frame in (old, new))
    was, now = (frame.filter(has_value)[time].max() for frame in (old, new))
    if now is not None:
        old = old.filter(~pl.col(time).is_between(pl.lit(was), pl.lit(now), closed="right"))
    kept = old.join(new, on=[*options.by, time], how="anti", nulls_equal=True)
    return pl.concat([kept, new.select(old.columns)])


def _as_text(frame: pl.DataFrame, name: str) -> pl.DataFrame:
    return frame.with_columns(Table(frame).text(name).alias(name))
