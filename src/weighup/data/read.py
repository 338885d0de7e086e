"""Opening a table, whatever it comes as. A file's format is told by its content."""

import io
import json
import os
import re
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from lzma import LZMAError
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from weighup.data.delimited import read_delimited
from weighup.data.files import FilePath, decode, display_name, read_bytes
from weighup.data.frames import to_polars
from weighup.data.table import Spelling, Table
from weighup.errors import InputError

_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"BZh91AY": "bz2", b"\xfd7zXZ": "lzma"}
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"


def read_table(
    source: Any, *, sheet: str | None = None, decimal: str | None = None, dates: str | None = None
) -> pl.DataFrame:
    """Read CSV, TSV, Parquet, Excel or JSON Lines, as the command line does.

    A column becomes numbers or dates if all its cells are such. Otherwise it stays as written.
    `sheet`, `decimal` ("." or ",") and `dates` ("dmy" or "mdy") are needed only where a file is
    ambiguous, and an error then says so.

    >>> read_table({"price": ["$1,200", "$950"], "region": ["NA", "EU"]}).rows()
    [(1200, 'NA'), (950, 'EU')]
    """
    table = open_table(source, sheet=sheet, decimal=decimal, dates=dates)
    return pl.DataFrame([_typed(table, column).rename(column) for column in table.columns])


def _typed(table: Table, column: str) -> pl.Series:
    cells = table.column(column)
    if cells.dtype != pl.String:
        return cells
    kind = table.kind(column)
    if kind == "number" and not len(table.numbers(column).unreadable):
        values = pl.Series(column, table.numbers(column).values, nan_to_null=True)
        whole = ((values % 1 == 0) & (values.abs() < 2**53)).all() and not cells.str.contains(
            r"[.,]0{1,2}$"
        ).any()
        return values.cast(pl.Int64) if whole else values
    if kind == "date" and not len(table.dates(column).unreadable):
        seconds = pl.Series(column, table.dates(column).values, nan_to_null=True)
        moments = (seconds * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))
        return moments.dt.date() if (seconds % 86_400 == 0).all() else moments
    if (
        kind == "text"
        and (words := cells.str.strip_chars().str.to_lowercase()).is_in(["true", "false"]).all()
    ):
        return words == "true"
    return cells


def open_table(
    source: Any,
    needs: Sequence[str] = (),
    *,
    sheet: str | None = None,
    decimal: str | None = None,
    dates: str | None = None,
) -> Table:
    """A path, "-" for standard input, or a frame. `needs` helps to find a workbook's sheet."""
    if isinstance(source, Table):
        return source
    is_path = isinstance(source, str | os.PathLike)
    table = _open_file(source, sheet, needs) if is_path else Table(to_polars(source))
    folder = Path(source).expanduser().parent if is_path else Path()
    return replace(table, stated=Spelling(decimal, dates), folder=folder)


def _open_file(path: FilePath, sheet: str | None, needs: Sequence[str]) -> Table:
    name = display_name(path)
    content = _unpacked(read_bytes(path), name)
    if content.startswith((b"PK\x03\x04", _OLD_EXCEL)):
        from weighup.data.workbook import read_workbook

        return read_workbook(content, name, sheet, needs)
    if content.startswith(b"PAR1\x15") or name.lower().endswith(".parquet"):
        try:
            return Table(pl.read_parquet(content), name)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            raise _damaged(name, "Parquet") from error
    text = decode(content, name)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if text.startswith("```"):  # copied from a web page with its code fence
        text = re.sub(r"(?m)^```.*", "", text)
    if text[:4096].count("\x00") > 8:
        raise InputError(
            f"{name} is not a table. Give CSV or JSON Lines in UTF-8, Parquet or Excel."
        )
    if re.match(r'\s*\[?\s*\{\s*"', text) or name.lower().endswith((".jsonl", ".ndjson", ".json")):
        return _read_records(text, name)
    return read_delimited(text, name)


def _unpacked(content: bytes, name: str) -> bytes:
    """The content of a compressed file, or of a ZIP with one file in it."""
    try:
        for magic, module in _COMPRESSIONS.items():
            if content.startswith(magic):
                return import_module(module).decompress(content)
        if content.startswith(b"PK\x03\x04"):
            archive = zipfile.ZipFile(io.BytesIO(content))
            files = [f for f in archive.namelist() if not f.startswith("__MACOSX") and f[-1] != "/"]
            if len(files) == 1:
                return archive.read(files[0])
    except (
        OSError,
        EOFError,
        ValueError,
        RuntimeError,
        zlib.error,
        zipfile.BadZipFile,
        LZMAError,
    ) as error:
        raise _damaged(name, "compressed") from error
    return content


def _damaged(name: str, kind: str) -> InputError:
    return InputError(
        f"{name} is not a whole {kind} file: it is cut off or damaged. Copy or export it again."
    )


def _read_records(text: str, name: str) -> Table:
    """JSON Lines, or one JSON list of records."""
    is_list = text.lstrip().startswith("[")
    parts = [
        (line, part)
        for line, part in enumerate([text] if is_list else text.split("\n"), 1)
        if part.strip()
    ]
    records: list[Any] = []
    for line, part in parts:
        try:
            parsed = json.loads(part)
        except (ValueError, RecursionError) as error:
            parsed, line = None, line + getattr(error, "lineno", 1) - 1
        found = parsed if is_list and parsed else [parsed]
        if not all(isinstance(record, dict) for record in found):
            raise InputError(
                f"{name}, row {line} is not a JSON object. Write one whole object on each line."
            )
        records += found
    return Table(
        to_polars(records), name, None if is_list else np.array([line for line, _ in parts])
    )
