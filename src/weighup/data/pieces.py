"""A table of any size as pieces, each of which can be read by itself, here or on a cluster.

A large text file is cut between rows, and a Parquet file by rows. A folder or a pattern is the
pieces of its files, in the order of their names.
"""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from weighup.data import decision_log
from weighup.data.files import FilePath, standard_input, unreadable_named
from weighup.data.folders import File, files_of
from weighup.data.forks import refuse_after_fork
from weighup.data.formats.headers import refuse_too_wide
from weighup.data.formats.parts import Options, Part, Scratch, held, parquet_rows
from weighup.data.frames import to_polars
from weighup.data.inputs import note_input
from weighup.data.joining import joined
from weighup.data.lazy_files import note_files_behind
from weighup.data.left_out import gathering, tell
from weighup.data.lookahead import ahead
from weighup.data.names import find_name
from weighup.data.query import Query
from weighup.data.several import parts_of_all
from weighup.data.source import is_lazy
from weighup.data.table import Spelling, Table
from weighup.errors import InputError, listing

Result = TypeVar("Result")
#: From a piece's number, the step that turns its table into another. A worker may get that step.
Stage = Callable[[int], Callable[[Table], Table]]

#: About how large a piece is: of text, and of a table that is already in columns.
BYTES, CELLS = 8 * 2**20, 2**20


@dataclass(frozen=True, eq=False)
class Pieces:
    """Each of `parts` is a function that gives a table, or Dask's promise of a frame."""

    name: str
    parts: list[Any]
    stated: Spelling
    client: Any = None
    most_columns: int | None = None
    #: Whether the next few pieces are worked on at once, which is quicker and takes more memory.
    looks_ahead: bool = True
    stages: tuple[Stage, ...] = ()

    def through(self, stage: Stage) -> "Pieces":
        """The same pieces, each of which goes through this stage too whenever it is read."""
        return replace(self, stages=(*self.stages, stage))

    def _step(self, number: int) -> Callable[[Table], Table]:
        return partial(_in_turn, [stage(number) for stage in self.stages])

    def map(self, f: Callable[[Table, int], Result]) -> Iterator[Result]:
        """Yield f(table, number) for each piece in order. They must all have the same columns."""
        task = partial(_visit, f, self.stated, self.name)
        visits: Iterator[_Visit]
        if self.client is None:
            tasks = (
                partial(task, part.compute() if is_lazy(part) else part, number, self._step(number))
                for number, part in enumerate(self.parts)
            )
            at_once = self.looks_ahead and len(self.parts) > 1
            visits = ahead(tasks) if at_once else (each() for each in tasks)
        else:
            from weighup.data.cluster import run_on

            visits = run_on(self.client, task, self.parts, self._step)
        first = None
        for visit in visits:
            first = first or replace(visit, result=None)
            refuse_too_wide(len(visit.columns), self.name, self.most_columns)
            _check_alike(visit, first)
            for message in visit.messages:
                tell(message)
            yield visit.result

    def first(self) -> Table:
        """The first piece. What is left out of it is told when the table is read in earnest."""
        with gathering():
            (table,) = replace(self, parts=self.parts[:1]).map(lambda table, _: table)
        return table

    def whole(self) -> Table:
        """All the rows, in memory."""
        return joined(list(self.map(lambda table, _: table)), self.name)

    @property
    def is_whole(self) -> bool:
        return len(self.parts) == 1 and self.client is None


@dataclass(frozen=True)
class _Visit:
    """What comes back from a piece. `messages` name the rows that were left out."""

    name: str
    columns: list[str]
    messages: list[str]
    result: Any


def _visit(
    f: Callable[[Table, int], Result],
    stated: Spelling,
    name: str,
    part: Any,
    number: int,
    step: Callable[[Table], Table],
) -> _Visit:
    with gathering() as messages:
        if isinstance(part, partial):
            table = part()
        else:
            table = Table(to_polars(part), f"{name}, partition {number}")
    if stated != table.stated:
        table = replace(table, stated=stated)
    return _Visit(table.name, table.columns, messages, f(step(table), number))


def _in_turn(steps: list[Callable[[Table], Table]], table: Table) -> Table:
    for step in steps:
        table = step(table)
    return table


def _check_alike(visit: _Visit, first: _Visit) -> None:
    for own, other, verb in ((first, visit, "lacks"), (visit, first, "adds")):
        names = set(other.columns)
        odd = [
            column
            for column in own.columns
            if column not in names
            and find_name(column, other.columns) is None
            and not re.fullmatch(r"column_\d+", column)  # unnamed, and empty in the other
        ]
        if odd:
            raise InputError(
                f"The columns change midway: {visit.name} {verb} {listing(odd)}, unlike the start "
                f"of {first.name}. Give every part the same columns, or choose the files with a "
                "pattern such as 'folder/*.csv'."
            )


def is_in_memory(data: Any) -> bool:
    return not isinstance(data, str | os.PathLike | Query) and not is_lazy(data)


@contextmanager
def open_pieces(
    data: Any,
    needs: Sequence[str] = (),
    scheduler: Any = None,
    *,
    sheet: str | None = None,
    decimal: str | None = None,
    dates: str | None = None,
    most_columns: int | None = None,
    shrink: int | None = None,
) -> Iterator[Pieces]:
    """A file, a folder, a pattern, "-" for standard input, a `Query`, a frame or a Dask frame.

    `needs` helps to find a workbook's sheet. More than `most_columns` are refused at the header.
    Pieces are smaller by the factor `shrink`, for work that takes much memory for each row.
    """
    refuse_after_fork()
    stated = data.stated if isinstance(data, Table) else Spelling(decimal, dates)
    shrink = shrink or 1
    options = Options(sheet, needs, BYTES // shrink, CELLS // shrink, most_columns)
    with Scratch() as stack:
        client = None
        if scheduler is not None or is_lazy(data):
            from weighup.data.cluster import connected

            client = stack.enter_context(connected(scheduler))
        scratch = stack if client is None else None  # workers cannot see our temporary files

        parts: list[Any]
        if is_in_memory(data):
            table = data if isinstance(data, Table) else Table(to_polars(data))
            name, parts = table.name, _slices(table, options)
        elif is_lazy(data):
            from weighup.data.partitions import settled_partitions

            note_files_behind(data)
            name, parts = "the table", settled_partitions(data, client, stack.folder)
        elif isinstance(data, Query):
            saved = data.saved(_local(scratch).folder(), options.piece_cells)
            name = data.name
            parts = [partial(parquet_rows, path, name, 0, None, line) for path, line in saved]
        else:
            name = "standard input" if data == "-" else os.fspath(data)
            parts = parts_of_all(_opened(data, scratch), options, scratch)
        yield Pieces(name, parts, stated, client, most_columns)


def _local(scratch: Scratch | None) -> Scratch:
    if scratch is None:
        raise InputError(
            "A cluster's workers read the files themselves. Give files, not a query, a pipe, "
            "standard input or a server's log."
        )
    return scratch


def _opened(source: FilePath, scratch: Scratch | None) -> list[File]:
    """The files of a source. A stream is copied, since a job takes several passes over it."""
    if source == "-":
        files = [File(_local(scratch).copy(standard_input("table")), "standard input", Path())]
    else:
        files = files_of(source)
    for place, file in enumerate(files):
        note_input(file.path, "table")
        if not file.path.is_file():
            with unreadable_named(file.name), file.path.open("rb") as pipe:
                files[place] = replace(file, path=_local(scratch).copy(pipe))
    logs = [file for file in files if decision_log.is_log(file.path)]
    if not logs:
        return files
    name = logs[0].name if len(logs) == 1 else os.fspath(source)
    table = decision_log.as_table(logs, name, _local(scratch).folder() / "log.jsonl")
    return [table, *(file for file in files if file not in logs and file.path.stat().st_size)]


def _slices(table: Table, options: Options) -> list[Part]:
    step = options.piece_rows(table.cells.width)
    if len(table) <= step:
        return [held(table)]
    return [held(table.take(slice(start, start + step))) for start in range(0, len(table), step)]
