"""One file as parts, each a function that gives a table. Its format is told by its content."""

import io
import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl

from weighup.data.files import SQLITE, damage_named, decode, unreadable_named
from weighup.data.folders import File
from weighup.data.formats import parquet
from weighup.data.formats.delimited import LONGEST_ROW, delimited_parts, too_long
from weighup.data.formats.headers import refuse_too_wide
from weighup.data.formats.records import is_json, json_parts
from weighup.data.formats.text import Text
from weighup.data.joining import joined
from weighup.data.table import Table
from weighup.errors import InputError, listing

Part = partial[Table]

_COMPRESSIONS = {rb"\x1f\x8b": "gzip", rb"BZh[1-9](1AY&SY|\x17rE8P)": "bz2", rb"\xfd7zXZ": "lzma"}
_ZIP, _OLD_EXCEL, _PARQUET = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1\x15"
_WIDE_MARKS = (b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe\xff")  # of UTF-16 and UTF-32
_FENCE = b"```"  # around text that was copied from a web page
_HEAD = 4096  # bytes


@dataclass(frozen=True)
class Options:
    """`sheet`, or else `needs`, picks a workbook's sheet. A piece has about so many bytes of text,
    or cells of a table that is already in columns."""

    sheet: str | None
    needs: Sequence[str]
    piece_bytes: int
    piece_cells: int
    most_columns: int | None = None

    def piece_rows(self, columns: int) -> int:
        return max(self.piece_cells // max(columns, 1), 1000)


class Scratch(ExitStack):
    """Temporary folders, which last as long as the `with` block."""

    def folder(self) -> Path:
        return Path(self.enter_context(tempfile.TemporaryDirectory(prefix="weighup-")))

    def copy(self, stream: IO[bytes], start: bytes = b"") -> Path:
        """A file with the `start` that was already read from a stream, and the rest of it."""
        path = self.folder() / "copy"
        with path.open("wb") as file:
            file.write(start)
            shutil.copyfileobj(stream, file)
        return path


def held(table: Table) -> Part:
    """A table that is already in memory, as a part."""
    return partial(_itself, table)


def _itself(table: Table) -> Table:
    return table


def parts_of(file: File, options: Options, scratch: Scratch | None) -> list[Part]:
    """Without `scratch`, as on a cluster, the parts need nothing but the file itself."""
    head, size = _head(file.path, file.name)
    is_packed = head.startswith(_ZIP) or _compression(head) is not None
    is_small = size <= (options.piece_bytes / 8 if is_packed else 1.5 * options.piece_bytes)
    if head.startswith(_PARQUET):
        parts = parquet_parts(file.path, file.name, options)
    elif is_small or (is_packed and scratch is None):
        # Not opened until its turn, so a folder of many small files is never in memory at once.
        parts = [partial(_read_whole, file, options)]
    else:
        content = _unpacked(file.path, file.name, options, scratch) if scratch else file.path
        parts = _cut(content, file.name, options)
    return [partial(_in_its_place, part, file) for part in parts]


def _in_its_place(part: Part, file: File) -> Table:
    """A part's table, with the columns and the folder that its file's path gives."""
    table = part()
    partitions = [
        pl.Series(key, [value], pl.String).new_from_index(0, len(table))
        for key, value in file.partitions.items()
        if table.find(key) is None
    ]
    return replace(table, cells=table.cells.hstack(partitions), folder=file.folder)


def _read_whole(file: File, options: Options) -> Table:
    with Scratch() as scratch:
        content = _unpacked(file.path, file.name, options, scratch)
        return _whole(content, file.name, options)


def _whole(content: Path | bytes, name: str, options: Options) -> Table:
    return joined([part() for part in _cut(content, name, options)], name)


def _head(content: Path | bytes, name: str) -> tuple[bytes, int]:
    """The first bytes, and the number of all."""
    if isinstance(content, bytes):
        return content[:_HEAD], len(content)
    with unreadable_named(name), content.open("rb") as file:
        return file.read(_HEAD), file.seek(0, io.SEEK_END)


def _compression(head: bytes) -> str | None:
    return next((module for magic, module in _COMPRESSIONS.items() if re.match(magic, head)), None)


def _unpacked(path: Path, name: str, options: Options, scratch: Scratch) -> Path | bytes:
    """A file's content: in memory if it is small, and else in a file that is not compressed."""
    head, size = _head(path, name)
    small = int(1.5 * options.piece_bytes)
    with damage_named(name, "compressed"), _unpacking(path, head, name) as stream:
        if stream is not None:
            start = stream.read(small + 1)
            if len(start) <= small:
                return start
            if not start.startswith((_ZIP, _OLD_EXCEL, _PARQUET, *_WIDE_MARKS)):
                start = _start_of_text(start, stream, name)
            return scratch.copy(stream, start)
    with unreadable_named(name):
        return path.read_bytes() if size <= small else path


def unpacked_bytes(path: Path, name: str) -> bytes:
    """All of a file's content, whether or not it is compressed."""
    with damage_named(name, "compressed"), _unpacking(path, _head(path, name)[0], name) as stream:
        if stream is not None:
            return stream.read()
    with unreadable_named(name):
        return path.read_bytes()


def _start_of_text(start: bytes, stream: IO[bytes], name: str) -> bytes:
    """Refuse what is no table before unpacking it fills the disk. This may read a little more."""
    _refuse_binary(start, name)
    if b"\n" in start or b"\r" in start or is_json(start[:_HEAD], name):
        return start
    start += stream.read(LONGEST_ROW)
    if len(start) > LONGEST_ROW and b"\n" not in start and b"\r" not in start:
        raise too_long(name, 1)
    return start


@contextmanager
def _unpacking(path: Path, head: bytes, name: str) -> Iterator[IO[bytes] | None]:
    """The content of a compressed file, or of a ZIP with one file in it. Else None."""
    if module := _compression(head):
        with import_module(module).open(path) as stream:
            yield stream
    elif head.startswith(_ZIP):
        with zipfile.ZipFile(path) as archive:
            member = _only_member(archive.namelist(), name)
            if member is None:
                yield None
            else:
                with archive.open(member) as stream:
                    yield stream
    else:
        yield None


def _only_member(members: list[str], name: str) -> str | None:
    """None for a workbook, which is a ZIP too."""
    if any(member.startswith(("xl/", "xl\\", "content.xml")) for member in members):
        return None
    files = [member for member in members if not re.search(r"^__MACOSX|\.DS_Store$|/$", member)]
    if len(files) != 1:
        raise InputError(
            f"{name} is a ZIP of {len(files):,} files ({listing(files, 3)}), and no workbook. "
            "Unpack it, and give the table or its folder."
        )
    return files[0]


def _cut(content: Path | bytes, name: str, options: Options) -> list[Part]:
    head, size = _head(content, name)
    text = Text(content, name, size)
    if head.startswith((_ZIP, _OLD_EXCEL)):
        return [partial(_read_workbook, text, options)]
    if head.startswith(_PARQUET) or name.lower().endswith(".parquet"):
        return parquet_parts(content, name, options)
    if head.startswith((*_WIDE_MARKS, _FENCE)) or head.startswith(_FENCE, text.start):
        return [partial(_read_rewritten, text, options)]
    _refuse_binary(head, name)
    if size and is_json(head, name):
        return json_parts(text, options.piece_bytes)
    return delimited_parts(text, options.piece_bytes, options.most_columns)


def _refuse_binary(head: bytes, name: str) -> None:
    if head.startswith(SQLITE):
        raise InputError(f"{name} is a database. Choose its rows with --query.")
    if head.count(b"\0", 0, _HEAD) > 8:
        raise InputError(
            f"{name} is not a table. Give CSV or JSON Lines in UTF-8, Parquet or Excel."
        )


def _read_workbook(file: Text, options: Options) -> Table:
    from weighup.data.formats.workbook import read_workbook  # its library is slow to import

    return read_workbook(file.read(0, file.size), file.name, options.sheet, options.needs)


def _read_rewritten(text: Text, options: Options) -> Table:
    """Text that must first become UTF-8, or lose its code fence."""
    content = decode(text.read(0, text.size), text.name).lstrip("\ufeff").encode()
    if content.startswith(_FENCE):
        content = re.sub(rb"(?m)^```[^\r\n]*", b"", content)
    return _whole(content, text.name, options)


def parquet_parts(content: Path | bytes, name: str, options: Options) -> list[Part]:
    with damage_named(name, "Parquet"):
        rows, columns = parquet.shape(content)
    refuse_too_wide(columns, name, options.most_columns)
    step = options.piece_rows(columns)
    return [
        partial(parquet_rows, content, name, start, step, start + 1)
        for start in range(0, max(rows, 1), step)
    ]


def parquet_rows(
    content: Path | bytes, name: str, start: int, count: int | None, line: int
) -> Table:
    """So many rows from `start`, of which the first is the table's row `line`."""
    _head(content, name)  # a worker may lack the file, which is no damage
    with damage_named(name, "Parquet"):
        cells = parquet.read_parquet(content, start, count)
    return Table(cells, name, line + np.arange(len(cells)))
