"""Opening a table, whatever it comes as. A file's format is told by its content."""

import errno
import io
import json
import os
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from lzma import LZMAError
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from weighup.data.delimited import Layout
from weighup.data.files import decode, unreadable_named
from weighup.data.frames import to_polars
from weighup.data.query import Query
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
    """A file, a folder, a pattern, "-" for standard input, a `Query` or a frame, all in memory.

    `needs` helps to find a workbook's sheet.
    """
    if isinstance(source, Table):
        return source
    stated = Spelling(decimal, dates)
    if not isinstance(source, str | os.PathLike | Query) and not hasattr(
        type(source), "__dask_graph__"
    ):
        return Table(to_polars(source), stated=stated)
    from weighup.data.pieces import joined, open_pieces

    with open_pieces(source, needs, sheet=sheet, decimal=decimal, dates=dates) as pieces:
        tables = list(pieces.map(lambda table, _: table))
        return tables[0] if len(tables) == 1 else joined(tables, pieces.name)


def open_file(
    path: Path, name: str, folder: Path, sheet: str | None, needs: Sequence[str]
) -> Table:
    """A whole file. Paths in its cells start from `folder`."""
    with unreadable_named(name):
        content = _unpacked(path.read_bytes(), name)
    if content.startswith((b"PK\x03\x04", _OLD_EXCEL)):
        from weighup.data.workbook import read_workbook

        table = read_workbook(content, name, sheet, needs)
    elif content.startswith(b"PAR1\x15") or name.lower().endswith(".parquet"):
        with damage_named(name, "Parquet"):
            table = Table(pl.read_parquet(content), name)
    else:
        text = text_of(content, name)
        if text.startswith("```"):  # copied from a web page with its code fence
            text = re.sub(r"(?m)^```.*", "", text)
        if text[:4096].count("\x00") > 8:
            raise InputError(
                f"{name} is not a table. Give CSV or JSON Lines in UTF-8, Parquet or Excel."
            )
        table = (
            read_records(text, name)
            if is_json(text, name)
            else Layout.of(text, name).read(text, name)
        )
    return replace(table, folder=folder)


def text_of(content: bytes, name: str) -> str:
    text = decode(content, name)
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def is_json(text: str, name: str) -> bool:
    return bool(re.match(r'\s*\[?\s*\{\s*"', text)) or name.lower().endswith(
        (".jsonl", ".ndjson", ".json")
    )


def _unpacked(content: bytes, name: str) -> bytes:
    """The content of a compressed file, or of a ZIP with one file in it."""
    with damage_named(name, "compressed"):
        if module := unpacker(content):
            return module.decompress(content)
        if content.startswith(b"PK\x03\x04"):
            archive = zipfile.ZipFile(io.BytesIO(content))
            files = [f for f in archive.namelist() if not f.startswith("__MACOSX") and f[-1] != "/"]
            if len(files) == 1:
                return archive.read(files[0])
    return content


def unpacker(start: bytes) -> Any:
    """The module that decompresses a file that starts so, if any."""
    return next(
        (import_module(m) for magic, m in _COMPRESSIONS.items() if start.startswith(magic)), None
    )


@contextmanager
def damage_named(name: str, kind: str) -> Iterator[None]:
    try:
        yield
    except (
        OSError,
        EOFError,
        ValueError,
        RuntimeError,
        zlib.error,
        zipfile.BadZipFile,
        LZMAError,
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
    ) as error:
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EFBIG):
            raise
        raise InputError(
            f"{name} is not a whole {kind} file: it is cut off or damaged. Copy or export it again."
        ) from error


def read_records(text: str, name: str, skipped: int = 0) -> Table:
    """JSON Lines, or one JSON list of records."""
    is_list = text.lstrip().startswith("[")
    parts = [
        (line, part)
        for line, part in enumerate([text] if is_list else text.split("\n"), 1 + skipped)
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
