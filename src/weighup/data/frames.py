"""The user's own data frames and arrays, to Polars and back."""

from datetime import UTC, datetime
from typing import Any

import numpy as np
import polars as pl

from weighup.data import companions
from weighup.data.forks import refuse_after_fork
from weighup.data.grid import refuse_repeats
from weighup.errors import InputError


def to_polars(data: Any) -> pl.DataFrame:
    """Any frame that Narwhals knows, a dict of columns, a list of records or a 2-D array."""
    refuse_after_fork()
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        return data.lazy().collect()
    if isinstance(data, list) and data and isinstance(data[0], dict):
        data = {
            name: [record.get(name) for record in data] for name in {k: 0 for r in data for k in r}
        }
    if isinstance(data, np.ndarray) and data.ndim == 2:
        data = {f"x{place}": column for place, column in enumerate(data.T)}
    if isinstance(data, dict):
        if not all(map(np.iterable, data.values())) or len(set(map(len, data.values()))) > 1:
            raise InputError("A dict must map each column's name to a list, all of one length.")
        return pl.DataFrame([s for name, cells in data.items() for s in _series(str(name), cells)])
    import narwhals as nw

    if not nw.dependencies.is_into_dataframe(data) and not nw.dependencies.is_pandas_like_dataframe(
        data
    ):
        raise InputError(
            f"A {type(data).__name__} is not a table. Give a file's path or a data frame."
        )
    if nw.dependencies.is_pandas_like_dataframe(data):
        refuse_repeats([str(name) for name in data.columns], "the table")
        # Column by column, since converting a whole pandas frame needs PyArrow and uniform types.
        return pl.DataFrame(
            [s for name, column in data.items() for s in _from_pandas(str(name), column)]
        )
    return nw.from_native(data, eager_only=True).to_polars()


def _from_pandas(name: str, column: Any) -> list[pl.Series]:
    if column.dtype.kind == "M":
        series = [pl.Series(name, column.to_numpy(dtype="datetime64[us]"))]
        if getattr(column.dt, "tz", None) is not None:
            clock = column.dt.tz_localize(None).to_numpy(dtype="datetime64[us]")
            series.append(pl.Series(companions.name_for(name, "clock"), clock))
        return series
    if isinstance(column.dtype, np.dtype) and column.dtype.kind != "O":
        return _series(name, column.to_numpy())
    return _series(name, column.astype(object).where(column.notna(), None).tolist())


def _series(name: str, values: Any) -> list[pl.Series]:
    """A column, and its companion if it needs one."""
    if isinstance(values, np.ndarray) and values.dtype.kind != "O":
        return [pl.Series(name, values)]
    if hasattr(values, "iloc"):
        return _from_pandas(name, values)
    cells = [None if isinstance(cell, float) and cell != cell else cell for cell in values]
    kinds = set(map(type, cells)) - {type(None)}
    are_times = kinds and all(issubclass(kind, datetime) for kind in kinds)
    if are_times and any(cell and cell.tzinfo for cell in cells):
        clock = [cell and cell.replace(tzinfo=None) for cell in cells]
        instants = [cell.astimezone(UTC) if cell and cell.tzinfo else cell for cell in cells]
        return [
            pl.Series(name, [cell and cell.replace(tzinfo=UTC) for cell in instants]),
            pl.Series(companions.name_for(name, "clock"), clock),
        ]
    if len(kinds) > 1 and not all(issubclass(kind, int | float | np.number) for kind in kinds):
        cells = [None if cell is None else str(cell) for cell in cells]
    return [pl.Series(name, cells, strict=False)]


def like(result: pl.DataFrame, given: Any) -> Any:
    """A result with one row for each given row, as a pandas frame if that is what was given."""
    if not hasattr(given, "iloc") or hasattr(given, "dask"):
        return result
    columns = {c.name: c.to_list() if c.dtype == pl.String else c.to_numpy() for c in result}
    return type(given)(columns, index=given.index)
