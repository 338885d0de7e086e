"""A table of any size as pieces, each of which can be read by itself, here or on a cluster.

A large text file is cut at line ends and a Parquet file by rows. A folder or a pattern is the
pieces of its files, in the order of their names.
"""

import glob
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import polars as pl

from weighup.data import read
from weighup.data.delimited import Layout
from weighup.data.files import standard_input, unreadable_named
from weighup.data.forks import refuse_after_fork
from weighup.data.frames import to_polars
from weighup.data.inputs import note_input
from weighup.data.names import find_name
from weighup.data.query import Query
from weighup.data.table import Spelling, Table
from weighup.errors import InputError, listing

Result = TypeVar("Result")

#: About how large a piece is: of text, and of a table that is already in columns.
BYTES, CELLS = 8 * 2**20, 2**20
_TABLES = re.compile(r"(?i)^[^._~].*\.(csv|tsv|txt|parquet|pq|jsonl|ndjson|xlsx)(\.(gz|bz2|xz))?$")


@dataclass(frozen=True, eq=False)
class Pieces:
    """Each of `parts` is a function that gives a table, or Dask's promise of a frame."""

    name: str
    parts: list[Any]
    stated: Spelling
    client: Any = None

    def map(self, f: Callable[[Table, int], Result]) -> Iterator[Result]:
        """Yield f(table, number) for each piece in order. They must all have the same columns."""
        task, first = partial(_visit, f, self.stated, self.name), None
        visits: Iterator[Any]
        if self.client is None:
            visits = (
                task(part.compute() if _is_lazy(part) else part, k)
                for k, part in enumerate(self.parts)
            )
        else:
            from weighup.data.cluster import run_on

            visits = run_on(self.client, task, self.parts)
        for name, columns, result in visits:
            first = first or (name, columns)
            _check_alike(name, columns, *first)
            yield result

    @property
    def is_whole(self) -> bool:
        return len(self.parts) == 1 and self.client is None


def _visit(
    f: Callable[[Table, int], Result], stated: Spelling, name: str, part: Any, number: int
) -> tuple[str, list[str], Result]:
    table = (
        part()
        if isinstance(part, partial)
        else Table(to_polars(part), f"{name}, partition {number}")
    )
    return (
        table.name,
        table.columns,
        f(table if stated == table.stated else replace(table, stated=stated), number),
    )


def _check_alike(name: str, columns: list[str], first: str, expected: list[str]) -> None:
    for own, other, verb in ((expected, columns, "lacks"), (columns, expected, "adds")):
        if odd := [
            c for c in own if find_name(c, other) is None and not re.fullmatch(r"column_\d+", c)
        ]:
            raise InputError(
                f"The columns change midway: {name} {verb} {listing(odd)}, unlike the start of "
                f"{first}. Give every part the same columns."
            )


def _is_lazy(data: Any) -> bool:
    return hasattr(type(data), "__dask_graph__")


@contextmanager
def open_pieces(
    data: Any,
    needs: Sequence[str] = (),
    scheduler: Any = None,
    *,
    sheet: str | None = None,
    decimal: str | None = None,
    dates: str | None = None,
) -> Iterator[Pieces]:
    """Whatever `open_table` takes, a folder, a pattern, a `Query` or a Dask frame."""
    refuse_after_fork()
    with ExitStack() as stack:
        client, stated = None, data.stated if isinstance(data, Table) else Spelling(decimal, dates)
        if scheduler is not None or _is_lazy(data):
            from weighup.data.cluster import connected

            client = stack.enter_context(connected(scheduler))

        def spare() -> Path:
            if client is not None:
                raise InputError(
                    "A cluster's workers read the files themselves. Give uncompressed files or "
                    "Parquet, not a query or standard input."
                )
            return Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="weighup-")))

        if isinstance(data, Query):
            name, parts = (
                data.name,
                [
                    partial(_parquet_rows, path, data.name, 0, None, line)
                    for path, line in data.saved(spare(), CELLS)
                ],
            )
        elif _is_lazy(data):
            name, parts = "the table", list(data.to_delayed())
        elif isinstance(data, str | os.PathLike):
            name = "standard input" if data == "-" else os.fspath(data)
            parts = [
                part
                for path in _files(data, spare)
                for part in _of_file(*path, sheet, needs, spare)
            ]
        else:
            table = read.open_table(data)
            name, step = table.name, max(CELLS // max(table.cells.width, 1), 1000)
            parts = [
                partial(_held, table if len(table) <= step else table.take(slice(k, k + step)))
                for k in range(0, max(len(table), 1), step)
            ]
        yield Pieces(name, parts, stated, client)


def _held(table: Table) -> Table:
    return table


def _files(data: Any, spare: Callable[[], Path]) -> list[tuple[Path, str]]:
    """Each file, and its name for messages."""
    if data == "-":
        with (path := spare() / "input").open("wb") as copy:
            shutil.copyfileobj(standard_input("table"), copy)
        return [(path, "standard input")]
    given = Path(data).expanduser()
    if given.is_dir():
        found = [
            path
            for path in given.rglob("*")
            if _TABLES.match(path.name)
            and not re.search(r"(^|/)[._]", path.relative_to(given).as_posix())
        ]
    elif not given.exists() and re.search(r"[*?[]", str(given)):
        found = [Path(path) for path in glob.glob(str(given), recursive=True)]  # noqa: PTH207 (it may be absolute)
    else:
        return [(given, os.fspath(data))]
    if not (found := [path for path in found if path.is_file() and path.stat().st_size]):
        raise InputError(
            f"{os.fspath(data)} has no CSV, Parquet or JSON Lines file. Check the path."
        )
    # Numbers count as such, so part-10 follows part-9.
    found.sort(key=lambda path: re.sub(r"\d+", lambda number: number[0].zfill(20), str(path)))
    return [(path, str(path)) for path in found]


def _of_file(
    path: Path, name: str, sheet: str | None, needs: Sequence[str], spare: Callable[[], Path]
) -> list[Any]:
    folder, path = Path() if name == "standard input" else path.parent.absolute(), path.absolute()
    note_input(path, "table")
    whole = [partial(read.open_file, path, name, folder, sheet, needs)]
    if not path.is_file() or not os.access(
        path, os.R_OK
    ):  # a pipe, or an error for the reader to name
        return whole
    with path.open("rb") as file:
        head = file.read(2**18)
    if head.startswith(b"PAR1"):
        with read.damage_named(name, "Parquet"):
            scan = pl.scan_parquet(path, glob=False)
            rows, step = (
                scan.select(pl.len()).collect().item(),
                max(CELLS // len(scan.collect_schema()), 1000),
            )
        return [
            partial(_parquet_rows, path, name, start, step, start + 1)
            for start in range(0, max(rows, 1), step)
        ]
    if (module := read.unpacker(head)) and path.stat().st_size > BYTES / 8:
        plain = spare() / "plain"
        with (
            read.damage_named(name, "compressed"),
            module.open(path) as packed,
            plain.open("wb") as copy,
        ):
            shutil.copyfileobj(packed, copy)
        return [
            partial(_moved, part, folder) for part in _of_file(plain, name, sheet, needs, spare)
        ]
    # Workbooks, UTF-16 and one long JSON list cannot be cut at line ends.
    if (
        path.stat().st_size <= 1.5 * BYTES
        or b"\0" in head
        or b"\n" not in head
        or re.match(rb"\W*\[\s*\{|PK\x03", head)
    ):
        return whole
    text = read.text_of(head[: head.rindex(b"\n")], name)
    layout = (
        read.read_records(text, name).columns if read.is_json(text, name) else Layout.of(text, name)
    )
    return [
        partial(_text_rows, path, name, folder, layout, *cut)
        for cut in _cuts(path, isinstance(layout, Layout))
    ]


def _moved(part: Any, folder: Path) -> Table:
    return replace(part(), folder=folder)


def _cuts(path: Path, quoted: bool) -> Iterator[tuple[int, int, int]]:
    """Each piece's first byte, its length and the lines before it. None ends inside quotes."""
    start, lines, size = 0, 0, path.stat().st_size
    with path.open("rb") as file:
        while start < size:
            file.seek(start)
            chunk = file.read(BYTES if size - start > 1.5 * BYTES else -1) + file.readline()
            end, odd = len(chunk), quoted and start + len(chunk) < size and chunk.count(b'"') % 2
            while odd and end > len(chunk) // 2:
                before = chunk.rfind(b"\n", 0, end - 1) + 1
                end, odd = before, (odd + chunk.count(b'"', before, end)) % 2
            end = len(chunk) if odd or not end else end  # the odd quote was an inch mark
            yield start, end, lines
            start, lines = start + end, lines + chunk.count(b"\n", 0, end)


def _text_rows(
    path: Path, name: str, folder: Path, layout: Any, start: int, length: int, lines: int
) -> Table:
    with unreadable_named(name), path.open("rb") as file:
        file.seek(start)
        text, last = read.text_of(file.read(length), name), not file.read(1)
    if isinstance(layout, Layout):
        table = layout.read(text, name, lines + 1 if start else None, last)
    else:
        table = read.read_records(text, name, lines)
        table = replace(
            table,
            cells=pl.concat(
                [pl.DataFrame(schema=dict.fromkeys(layout, pl.Null)), table.cells],
                how="diagonal_relaxed",
            ),
        )
    return replace(table, folder=folder)


def _parquet_rows(path: Path, name: str, start: int, count: int | None, line: int) -> Table:
    with unreadable_named(name):
        path.stat()
    with read.damage_named(name, "Parquet"):
        cells = pl.scan_parquet(path, glob=False).slice(start, count).collect()
    return Table(cells, name, line + np.arange(len(cells)), folder=path.parent if count else Path())


def joined(tables: list[Table], name: str) -> Table:
    """One table of the pieces' rows, each of which remembers where it came from."""
    first, frames = tables[0], []
    for table in [table for table in tables if len(table)] or tables[:1]:
        frames.append(table.cells.rename({own: first.find(own) or own for own in table.columns}))
    for column in first.columns:  # numbers in one part and text in another become text
        kinds = {frame[column].dtype for frame in frames if column in frame.columns} - {pl.Null}
        if len(kinds) > 1 and not all(kind.is_numeric() for kind in kinds):
            frames = [
                f.with_columns(Table(f).text(column).rename(column)) if column in f.columns else f
                for f in frames
            ]
    lines = np.concatenate(
        [np.arange(1, len(t) + 1) if t.lines is None else t.lines for t in tables]
    )
    names = np.array([table.name for table in tables], dtype=object).repeat([*map(len, tables)])
    return replace(
        first,
        cells=pl.concat(frames, how="diagonal_relaxed").rechunk(),
        name=name,
        lines=lines,
        files=names if len(set(names)) > 1 else None,
    )
