"""Parquet files. Polars reads them, and PyArrow reads those with types that Polars lacks."""

import base64
import io
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from weighup.data.arrow import arrow_column, from_arrow, from_polars, polars_column
from weighup.data.companions import Columns, frame_of
from weighup.errors import require_extra

_MOST_DIGITS = 38  # of a decimal in Polars


def shape(source: Path | bytes) -> tuple[int, int]:
    """The numbers of rows and of columns."""
    if (scan := _scan(source)) is not None:
        return scan.select(pl.len()).collect().item(), len(scan.collect_schema())
    with _open_with_arrow(source) as file:
        return file.metadata.num_rows, len(file.schema_arrow)


def read_parquet(source: Path | bytes, start: int = 0, count: int | None = None) -> pl.DataFrame:
    """So many rows from `start`, or all the rest."""
    if (scan := _scan(source)) is not None:
        return _by_polars(scan.slice(start, count), partial(_by_arrow, source, start, count))
    return from_arrow(_by_arrow(source, start, count))


def _by_polars(scan: pl.LazyFrame, by_arrow: Callable[[list[str]], Any]) -> pl.DataFrame:
    """PyArrow reads just the decimals that are too wide. Without it, only their use is an error."""
    schema = scan.collect_schema()
    wide = [name for name, dtype in schema.items() if _is_too_wide(dtype)]
    if not wide:
        return from_polars(scan.collect())
    rows = scan.select(pl.len()).collect().item()
    others = scan.drop(pl.selectors.by_name(wide)).collect()

    def column(name: str) -> Columns:
        if name in wide:
            return arrow_column(name, by_arrow([name]).column(0))
        return polars_column(others.get_column(name))

    return frame_of([(name, partial(column, name)) for name in schema], rows)


def _is_too_wide(dtype: pl.DataType) -> bool:
    if not (dtype.is_decimal() or dtype.is_nested()):
        return False
    digits = re.findall(r"Decimal\(precision=(\d+)", str(dtype))
    return any(int(each) > _MOST_DIGITS for each in digits)


def _by_arrow(
    source: Path | bytes, start: int, count: int | None, columns: list[str] | None = None
) -> Any:
    with _open_with_arrow(source) as file:
        end = file.metadata.num_rows if count is None else start + count
        groups, skipped, first = [], 0, 0
        for group in range(file.num_row_groups):
            rows = file.metadata.row_group(group).num_rows
            if first + rows <= start:
                skipped += rows
            elif first < end:
                groups.append(group)
            first += rows
        return file.read_row_groups(groups, columns).slice(start - skipped, count)


def _scan(source: Path | bytes) -> pl.LazyFrame | None:
    """None if Polars cannot open the file at all."""
    # A zone such as +05:30 makes Polars panic, and print that, so it is looked for beforehand.
    stream = io.BytesIO(source) if isinstance(source, bytes) else source.open("rb")
    with stream:
        schema = base64.b64decode(pl.read_parquet_metadata(stream).get("ARROW:schema", ""))
    # In Arrow's schema, a string stands between its length and a zero.
    if re.search(rb"\x06\0\0\0[+-]\d\d:(?!00)\d\d\0", schema):
        return None
    return pl.scan_parquet(source, glob=False)


def _open_with_arrow(source: Path | bytes) -> Any:
    parquet = require_extra("pyarrow.parquet", "arrow")
    return parquet.ParquetFile(io.BytesIO(source) if isinstance(source, bytes) else source)
