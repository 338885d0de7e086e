"""Parquet files. Polars reads them, and PyArrow reads those with types that Polars lacks."""

import base64
import io
import re
from pathlib import Path
from typing import Any

import polars as pl

from weighup.data.arrow import from_arrow, from_polars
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
        return from_polars(scan.slice(start, count).collect())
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
        return from_arrow(file.read_row_groups(groups).slice(start - skipped, count))


def _scan(source: Path | bytes) -> pl.LazyFrame | None:
    """None if Polars cannot read every column."""
    # A zone such as +05:30 makes Polars panic, and print that, so it is looked for beforehand.
    stream = io.BytesIO(source) if isinstance(source, bytes) else source.open("rb")
    with stream:
        schema = base64.b64decode(pl.read_parquet_metadata(stream).get("ARROW:schema", ""))
    # In Arrow's schema, a string stands between its length and a zero.
    if re.search(rb"\x06\0\0\0[+-]\d\d:(?!00)\d\d\0", schema):
        return None
    scan = pl.scan_parquet(source, glob=False)
    digits = re.findall(r"Decimal\(precision=(\d+)", str(scan.collect_schema().dtypes()))
    return None if any(int(each) > _MOST_DIGITS for each in digits) else scan


def _open_with_arrow(source: Path | bytes) -> Any:
    parquet = require_extra("pyarrow.parquet", "arrow")
    return parquet.ParquetFile(io.BytesIO(source) if isinstance(source, bytes) else source)
