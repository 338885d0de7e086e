"""Writing a table of results."""

from pathlib import Path
from typing import BinaryIO

import polars as pl

from weighup.data.files import FilePath, replacing
from weighup.errors import InputError

_FORMATS = {
    ".csv": ",",
    ".txt": ",",
    "": ",",
    ".tsv": "\t",
    ".parquet": "parquet",
    ".jsonl": "json",
    ".ndjson": "json",
}


def output_format(path: FilePath) -> str:
    """The separator, "parquet" or "json", by the path's ending."""
    if (ending := Path(path).suffix.lower()) not in _FORMATS:
        raise InputError(
            f"Cannot write {ending} files. End the name in .csv, .tsv, .parquet or .jsonl."
        )
    return _FORMATS[ending]


def write_table(frame: pl.DataFrame, path: FilePath) -> None:
    form = output_format(path)
    with replacing(path) as stream:
        if form == "parquet":
            frame.write_parquet(stream)
        elif form == "json":
            frame.write_ndjson(stream)
        else:
            write_delimited(frame, stream, form)


def write_delimited(frame: pl.DataFrame, stream: BinaryIO, separator: str = ",") -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    frame = frame.with_columns(pl.col(pl.Categorical, pl.Enum).cast(pl.String))
    frame = frame.with_columns(
        _as_text(pl.col(name)) for name, kind in frame.schema.items() if kind == pl.String
    )
    frame.columns = pl.select(_as_text(pl.lit(pl.Series(frame.columns)))).to_series().to_list()
    frame.write_csv(stream, separator=separator)


def _as_text(cells: pl.Expr) -> pl.Expr:
    runs = cells.str.contains(r"^(?:\s*[=+@-]|[\t\r])") & ~cells.str.contains(r"^[+-]?[\d.,]*$")
    return pl.when(runs).then(cells.str.replace("^", "'")).otherwise(cells)
