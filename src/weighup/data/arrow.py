"""Columns of Arrow and Polars whose types need converting before they can be read."""

import json
import re
from functools import partial
from typing import Any

import polars as pl

from weighup.data import companions
from weighup.data.companions import Columns
from weighup.data.objects import column_of, from_bytes
from weighup.errors import require_extra

#: In the name of an Arrow type, what Polars cannot hold: very wide decimals, zones like +05:30.
_FOREIGN = re.compile(r"decimal256|tz=[+-]")


def from_arrow(table: Any) -> pl.DataFrame:
    """A PyArrow table or batch."""
    named = zip(table.column_names, table.columns, strict=True)
    conversions = [(name, partial(arrow_column, name, cells)) for name, cells in named]
    return companions.frame_of(conversions, table.num_rows)


def arrow_column(name: str, cells: Any) -> Columns:
    if not _FOREIGN.search(str(cells.type)):
        return polars_column(pl.Series(cells).rename(name))
    if getattr(cells.type, "tz", None) is None:
        return column_of(name, cells.to_pylist())
    import pyarrow as pa
    import pyarrow.compute

    instants = pl.Series(cells.cast(pa.timestamp(cells.type.unit, "UTC"))).rename(name)
    return companions.attach(instants, "clock", pl.Series(pyarrow.compute.local_timestamp(cells)))


def from_polars(frame: pl.DataFrame) -> pl.DataFrame:
    if not any(map(_needs_converting, frame.dtypes)):
        return frame
    conversions = [(cells.name, partial(polars_column, cells)) for cells in frame]
    return companions.frame_of(conversions, frame.height)


def _needs_converting(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.Object | pl.Binary | pl.BaseExtension)


def polars_column(cells: pl.Series) -> Columns:
    if cells.dtype == pl.Object:
        return column_of(cells.name, cells.to_list())
    if isinstance(cells.dtype, pl.BaseExtension):
        return _from_extension(cells.ext.storage(), cells.dtype)
    if cells.dtype == pl.Binary:
        return [from_bytes(cells)]
    return [cells]


def _from_extension(stored: pl.Series, dtype: pl.BaseExtension) -> Columns:
    """pandas saves its periods and intervals as plain numbers, under a type of its own."""
    if dtype.ext_name() == "arrow.bool8":
        return [stored.cast(pl.Boolean)]
    if dtype.ext_name() not in ("pandas.period", "pandas.interval"):
        return polars_column(stored)
    pandas = require_extra("pandas", "pandas")
    details = json.loads(dtype.ext_metadata() or "{}")

    def restored(cell: Any) -> Any:
        if isinstance(cell, dict):
            return pandas.Interval(cell["left"], cell["right"], details["closed"])
        return None if cell is None else pandas.Period(ordinal=cell, freq=details["freq"])

    return column_of(stored.name, map(restored, stored.to_list()))
