"""The user's own data frames and arrays, to Polars and back.

Columns are taken over one by one, so that one which cannot be stops only whoever uses it.
"""

import sys
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from weighup.data import companions
from weighup.data.arrow import arrow_column, from_arrow, from_polars, polars_column
from weighup.data.companions import Columns
from weighup.data.forks import refuse_after_fork
from weighup.data.lazy_files import note_files_behind
from weighup.data.objects import column_of, in_known_unit
from weighup.errors import InputError


def to_polars(data: Any) -> pl.DataFrame:
    """Any frame that Narwhals knows, a dict of columns, a list of records or a 2-D array.

    The result may have `companions`, which a `Table` hides.
    """
    refuse_after_fork()
    if isinstance(data, pl.LazyFrame):
        note_files_behind(data)
        data = data.collect()
    if isinstance(data, pl.DataFrame):
        return from_polars(data)
    if isinstance(data, list) and data and isinstance(data[0], dict):
        names = dict.fromkeys(name for record in data for name in record)
        data = {name: [record.get(name) for record in data] for name in names}
    if isinstance(data, np.ndarray) and data.ndim == 2:
        data = {f"x{place}": column for place, column in enumerate(data.T)}
    if isinstance(data, dict):
        if not all(map(np.iterable, data.values())) or len(set(map(len, data.values()))) > 1:
            raise InputError("A dict must map each column's name to a list, all of one length.")
        return from_columns(data.items())
    import narwhals as nw

    if nw.dependencies.is_pandas_like_dataframe(data):
        return from_columns(data.items())
    if nw.dependencies.is_pyarrow_table(data):
        return from_arrow(data)
    if not nw.dependencies.is_into_dataframe(data):
        raise InputError(
            f"A {type(data).__name__} is not a table. Give a file's path or a data frame."
        )
    return from_polars(nw.from_native(data, eager_only=True).to_polars())


def from_columns(named: Iterable[tuple[Any, Any]]) -> pl.DataFrame:
    """Each column's name and its cells, all of one length."""
    conversions, rows = [], 0
    for name, cells in named:
        conversions.append((str(name), partial(_column, str(name), cells)))
        rows = len(cells)
    return companions.frame_of(conversions, rows)


def _column(name: str, cells: Any) -> Columns:
    if isinstance(cells, list | tuple):
        return column_of(name, cells)
    if isinstance(cells, np.ndarray):
        return _from_numpy(name, cells)
    if isinstance(cells, pl.Series):
        if cells.dtype in (pl.Categorical, pl.Enum):
            cells = cells.cast(pl.String)
        return polars_column(cells.rename(name))
    if hasattr(cells, "iloc"):
        return _from_pandas(name, cells)
    if hasattr(cells, "to_pylist"):
        return arrow_column(name, cells)
    return column_of(name, cells)


def _from_numpy(name: str, cells: np.ndarray) -> Columns:
    if cells.dtype.kind in "mM":
        cells = in_known_unit(cells)
    is_native = cells.dtype.kind in "biufmMU" and cells.dtype.isnative
    if not is_native or cells.dtype == np.longdouble or hasattr(cells, "mask"):
        return column_of(name, cells.tolist())
    return [pl.Series(name, cells)]


def _from_pandas(name: str, cells: Any) -> Columns:
    dtype = cells.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "M":
        return _from_numpy(name, cells.to_numpy())
    if hasattr(dtype, "categories"):
        codes = pl.Series(cells.cat.codes.to_numpy()).replace(-1, None)
        levels = _from_pandas(name, dtype.categories.to_series())
        return [series.gather(codes) for series in levels]
    if getattr(dtype, "storage", None) == "pyarrow":
        return arrow_column(name, cells.array.__arrow_array__())
    if hasattr(dtype, "freq"):  # a period stands for its start
        return _from_pandas(name, cells.dt.start_time)
    if dtype.kind != "M":
        return column_of(name, cells.astype(object).tolist())
    instants = pl.Series(name, cells.to_numpy(dtype="datetime64[us]"))
    if cells.dt.tz is None:
        return [instants]
    clock = cells.dt.tz_localize(None).to_numpy(dtype="datetime64[us]")
    return companions.attach(instants, "clock", pl.Series(clock))


def like(result: pl.DataFrame, given: Any) -> Any:
    """A result with one row for each given row, as a pandas frame if that is what was given."""
    if not _is_pandas(given):
        return result
    return type(given)({cells.name: _for_pandas(cells) for cells in result}, index=given.index)


def of_same_kind(result: pl.DataFrame, given: Any) -> Any:
    """A result that has rows of its own, as a pandas frame if that is what was given."""
    if not _is_pandas(given):
        return result
    return type(given)({cells.name: _for_pandas(cells) for cells in result})


def with_index_as_columns(given: Any, names: list[str]) -> Any:
    """A pandas frame or series as a frame, with any of these names moved out of its index."""
    if not _is_pandas(given):
        return given
    if given.ndim == 1:
        given = given.to_frame()
    levels = [name for name in given.index.names if name in names and name not in given.columns]
    return given.reset_index(levels) if levels else given


def empty_like(given: Any) -> Any:
    """What stands for `given` in `of_same_kind`, without keeping its cells alive."""
    return type(given)() if _is_pandas(given) else None


def _is_pandas(given: Any) -> bool:
    return hasattr(given, "iloc") and not hasattr(given, "dask")


def _for_pandas(cells: pl.Series) -> Any:
    if zone := getattr(cells.dtype, "time_zone", None):  # which NumPy would drop
        return sys.modules["pandas"].DatetimeIndex(cells.to_numpy(), tz="UTC").tz_convert(zone)
    if cells.dtype == pl.String or cells.dtype == pl.Int128:
        return cells.to_list()
    if cells.dtype.is_integer() and cells.has_nulls():  # as floats, long IDs would lose digits
        return sys.modules["pandas"].array(cells.to_list(), dtype=str(cells.dtype))
    return cells.to_numpy()
