"""A wide or a long table as one matrix, of times by assets."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from weighup.data.table import Table
from weighup.errors import InputError, listing
from weighup.tasks.trading import columns as choose

MOST_ASSETS, MOST_CELLS = 10_000, 50_000_000
DAY = 86_400

_ROLE = "a price, a return or a signal"


@dataclass(frozen=True)
class Layout:
    """The columns that the user named. With `are_returns`, the values are no prices."""

    time: str | None
    asset: str | None = None
    value: str | None = None
    drop: Sequence[str] = ()
    are_returns: bool = False


@dataclass(frozen=True, eq=False)
class Quotes:
    """`values` has a row for each of the `moments`, oldest first, and NaN where there is none.

    Moments are seconds by the wall clock if the table `is_dated`. `times` has them as the user did.
    """

    moments: np.ndarray
    times: pl.Series
    is_dated: bool
    assets: list[str]
    values: np.ndarray
    asset_column: str | None
    #: Whether each asset's column is named as an adjusted price.
    are_adjusted: np.ndarray
    notes: list[str] = field(default_factory=list)


def with_times_as_column(given: Any) -> Any:
    """A pandas frame or series, with an index that says something moved to its columns."""
    if not hasattr(given, "iloc") or hasattr(given, "dask"):
        return given
    frame = given.to_frame() if given.ndim == 1 else given
    if frame.columns.nlevels > 1:
        frame = frame.set_axis([" ".join(map(str, name)).strip() for name in frame.columns], axis=1)
    if any(name is not None for name in frame.index.names):
        return frame.reset_index(drop=set(frame.index.names) <= set(frame.columns))
    return frame if frame.index.dtype.kind in "iu" else frame.reset_index()


def read_quotes(table: Table, layout: Layout) -> Quotes:
    time = choose.time_column(table, layout.time)
    dropped = table.require(layout.drop, "is to be dropped")
    columns = [name for name in table.columns if name != time and name not in dropped]
    is_dated = table.kind(time) != "number"
    moments = _moments(table, time, is_dated)
    if layout.asset is not None:
        asset: str | None = table.require([layout.asset], "names the assets")[0]
    else:
        asset = choose.asset_column(table, columns, moments)
    named = table.require([layout.value], "has the values")[0] if layout.value else None
    distinct, first_rows, periods = np.unique(moments, return_index=True, return_inverse=True)

    notes = []
    if asset is None:
        sources = {named: named} if named else choose.wide_columns(table, columns)
        assets, used = list(sources), list(sources.values())
        _check_size(table, len(distinct), len(assets))
        values = _wide_values(table, sources, periods, first_rows)
        if ignored := sorted(set(columns) - set(used), key=columns.index):
            notes.append(f"Not taken for assets: {listing(ignored)}.")
    else:
        others = [name for name in columns if name != asset]
        column = named or choose.value_column(table, others, layout.are_returns)
        codes, assets = table.labels(asset)
        used = [column] * len(assets)
        _check_size(table, len(distinct), len(assets))
        values = np.full((len(distinct), len(assets)), np.nan)
        _fill_long(values, table, asset, periods, codes, table.strict_numbers(column, _ROLE))
        notes.append(f"The assets are named in {asset!r}, and their values are {column!r}.")

    is_open = ~np.isnan(values).all(axis=1)  # a holiday's row is no period
    return Quotes(
        distinct[is_open],
        _times(table, time, first_rows[is_open], distinct[is_open], is_dated),
        is_dated,
        assets,
        values if is_open.all() else values[is_open],
        asset,
        np.array([choose.is_adjusted(name) for name in used]),
        notes,
    )


def _moments(table: Table, time: str, is_dated: bool) -> np.ndarray:
    moments = (table.clock(time) if is_dated else table.numbers(time)).values
    for row in np.flatnonzero(~np.isfinite(moments))[:1]:
        cell = table.text(time)[int(row)] or ""
        raise InputError(
            f"{table.where(row, time)}: {cell!r} is no date or period's number. Correct it, or "
            "delete the row."
        )
    return moments


def _times(
    table: Table, time: str, rows: np.ndarray, moments: np.ndarray, is_dated: bool
) -> pl.Series:
    cells = table.column(time)
    if cells.dtype.is_temporal() or (cells.dtype.is_numeric() and not is_dated):
        return cells.gather(rows).rename(time)
    if not is_dated:
        return pl.Series(time, moments if (moments % 1).any() else moments.astype(np.int64))
    times = pl.Series(time, (moments * 1e6).round().astype("datetime64[us]"))
    return times if (moments % DAY).any() else times.cast(pl.Date)


def _check_size(table: Table, periods: int, assets: int) -> None:
    if not assets or not periods:
        raise InputError(f"{table.name} has no prices. Give a column of them for each asset.")
    if assets > MOST_ASSETS or assets * periods > MOST_CELLS:
        raise InputError(
            f"{table.name} has {assets:,} assets and {periods:,} periods. The limits are "
            f"{MOST_ASSETS:,} assets, and {MOST_CELLS:,} assets × periods. Give fewer assets, or "
            "weekly prices."
        )


def _wide_values(
    table: Table, sources: dict[str, str], periods: np.ndarray, first_rows: np.ndarray
) -> np.ndarray:
    by_asset = np.empty((len(sources), len(first_rows)))
    for place, column in enumerate(sources.values()):
        cells = table.strict_numbers(column, _ROLE)
        by_asset[place] = cells[first_rows]
        if len(first_rows) < len(periods):
            rows = np.flatnonzero(~np.isnan(cells))
            by_asset[place, periods[rows]] = cells[rows]
            _refuse_clashes(table, column, rows[by_asset[place, periods[rows]] != cells[rows]])
    return np.ascontiguousarray(by_asset.T)


def _fill_long(
    values: np.ndarray,
    table: Table,
    asset: str,
    periods: np.ndarray,
    codes: np.ndarray,
    cells: np.ndarray,
) -> None:
    rows = np.flatnonzero(~np.isnan(cells))
    for row in rows[codes[rows] < 0][:1]:
        raise InputError(f"{table.where(row, asset)} names no asset. Fill it, or delete the row.")
    values[periods[rows], codes[rows]] = cells[rows]
    _refuse_clashes(table, asset, rows[values[periods[rows], codes[rows]] != cells[rows]])


def _refuse_clashes(table: Table, column: str, rows: np.ndarray) -> None:
    if len(rows):
        raise InputError(
            f"{table.where(rows[0], column)}: a later row has another value for the same asset "
            "and time. Keep one of them."
        )
