"""Writing a table of results."""

import io
import json
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

import polars as pl

from weighup.data.files import FilePath, replacing
from weighup.errors import InputError, MachineError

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
    write_parts([frame], path)


def write_parts(frames: Iterable[pl.DataFrame], path: FilePath) -> None:
    """One table from parts that need not fit in memory together."""
    form = output_format(path)
    with replacing(path, "table") as stream:
        if form == "parquet":
            _write_parquet(frames, stream)
        else:
            write_text(frames, stream, form)


def write_text(frames: Iterable[pl.DataFrame], stream: IO[bytes], form: str = ",") -> None:
    # Through a buffer, so that a failed write raises the system's own error.
    for number, frame in enumerate(frames):
        buffer = io.BytesIO()
        if form == "json":
            frame.with_columns(pl.col(pl.Binary).bin.encode("hex")).write_ndjson(buffer)
        else:
            _write_delimited(frame, buffer, form, header=not number)
        stream.write(buffer.getbuffer())


def _write_parquet(frames: Iterable[pl.DataFrame], stream: IO[bytes]) -> None:
    with tempfile.TemporaryDirectory(prefix="weighup-") as folder:
        paths: list[Path] = []
        for frame in frames:
            frame.write_ipc(buffer := io.BytesIO(), compression="lz4")
            paths.append(Path(folder, str(len(paths))))
            paths[-1].write_bytes(buffer.getbuffer())
        try:
            stacked([pl.scan_ipc(path, glob=False) for path in paths]).sink_parquet(stream)
        except pl.exceptions.PolarsError as error:
            raise MachineError(str(error).split("\n")[0]) from error


def stacked(frames: list[Any]) -> Any:
    """A column that is empty in one part takes its type from the others."""
    return frames[0] if len(frames) == 1 else pl.concat(frames, how="vertical_relaxed")


def _write_delimited(frame: pl.DataFrame, stream: IO[bytes], separator: str, header: bool) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    frame = pl.DataFrame([_flat(column) for column in frame])
    frame = frame.with_columns(
        _as_text(pl.col(name)) for name, kind in frame.schema.items() if kind == pl.String
    )
    frame.columns = pl.select(_as_text(pl.lit(pl.Series(frame.columns)))).to_series().to_list()
    frame.write_csv(stream, separator=separator, include_header=header)


def _flat(column: pl.Series) -> pl.Series:
    """As text, an ID of a type that CSV cannot hold."""
    if column.dtype in (pl.Categorical, pl.Enum):
        return column.cast(pl.String)
    if column.dtype == pl.Binary:
        return column.bin.encode("hex")
    if column.dtype == pl.Duration:
        return column.dt.to_string()
    if column.dtype.is_nested() or column.dtype == pl.Object:
        cells = [
            cell if cell is None else json.dumps(cell, default=str) for cell in column.to_list()
        ]
        return pl.Series(column.name, cells, pl.String)
    return column


def _as_text(cells: pl.Expr) -> pl.Expr:
    runs = cells.str.contains(r"^(?:\s*[=+@-]|[\t\r])") & ~cells.str.contains(r"^[+-]?[\d.,]*$")
    return pl.when(runs).then(cells.str.replace("^", "'")).otherwise(cells)
