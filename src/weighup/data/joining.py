"""One table from several pieces. If they come from several files, each keeps its own spelling."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from itertools import groupby
from typing import Any

import numpy as np
import polars as pl

from weighup.data import companions
from weighup.data.numbers import EXACT
from weighup.data.objects import as_text
from weighup.data.table import Kind, Reading, Spelling, Table
from weighup.errors import InputError

_ANY_SPELLING = Spelling(".", "dmy")  # what kind a column is does not depend on which


class RowCounter:
    """Numbers the rows of pieces that come in order. Each file goes on from the one before."""

    def __init__(self) -> None:
        self._file: str | None = None
        self._before = self._last = 0

    def numbers(self, file: str, own_numbers: Any) -> Any:
        """For a piece of a file, from its `Table.row_numbers`."""
        if file != self._file:
            self._file, self._before = file, self._last
        if len(own_numbers):
            self._last = self._before + int(own_numbers[-1])
        return own_numbers + self._before


def joined(tables: list[Table], name: str) -> Table:
    """One table of the pieces' rows, each of which remembers where it came from."""
    if len(tables) == 1:
        return tables[0]
    tables = [table for table in tables if len(table)] or tables[:1]
    first = tables[0]
    frames = _of_one_type([_like(table, first) for table in tables])
    sizes = [len(table) for table in tables]
    whole = replace(
        first,
        cells=pl.concat(frames, how="diagonal_relaxed").rechunk(),
        name=name,
        lines=np.concatenate([table.row_numbers() + table.header_line for table in tables]),
    )
    if all(table.name == name for table in tables):
        return whole
    files = [list(pieces) for _, pieces in groupby(tables, lambda table: table.name)]
    names = np.array([table.name for table in tables], dtype=object).repeat(sizes)
    counter = RowCounter()
    return Joined(
        **_fields(whole, files=names),
        separators=[pieces[0].separator for pieces in files],
        origins=np.arange(len(files)).repeat([sum(map(len, pieces)) for pieces in files]),
        places=np.concatenate([counter.numbers(t.name, t.row_numbers()) for t in tables]),
    )


def _fields(table: Table, **changes: Any) -> dict[str, Any]:
    return {each.name: getattr(table, each.name) for each in fields(Table) if each.init} | changes


def _like(table: Table, first: Table) -> pl.DataFrame:
    """A table's cells under the first's names, and with paths that hold from the first's folder."""
    cells = table.cells
    if table.folder != first.folder:
        folder = f"{table.folder.absolute()}{os.sep}"
        for column in cells:
            if column.dtype == pl.String and _names_files(column, folder):
                is_absolute = column.str.contains(r"^([/\\]|[A-Za-z]:)|^\s*$")
                paths = column.zip_with(is_absolute, folder + column)
                cells = cells.with_columns(paths.alias(column.name))
    if table.columns == first.columns:
        return cells
    return companions.renamed(cells, {own: first.find(own) or own for own in table.columns})


def _names_files(column: pl.Series, folder: str) -> bool:
    some = column.drop_nulls().head(5)
    return any(os.path.isfile(folder + cell) for cell in some)  # noqa: PTH113 (it never raises)


def _of_one_type(frames: list[pl.DataFrame]) -> list[pl.DataFrame]:
    """A column of numbers or dates in one piece and of text in another becomes text."""
    types: dict[str, set[pl.DataType]] = {}
    for frame in frames:
        for column, kind in frame.schema.items():
            if kind != pl.Null:
                types.setdefault(column, set()).add(kind)
    common: dict[str, pl.DataType] = {}
    mixed = []
    for column, kinds in types.items():
        if len(kinds) == 1:
            continue
        if (shared := _shared_time_type(kinds)) is not None:
            common[column] = shared
        elif not _concat_keeps(kinds, [frame[column] for frame in frames if column in frame]):
            mixed.append(column)
    for column, shared in common.items():
        frames = [frame.cast({column: shared}) if column in frame else frame for frame in frames]
    return [_with_text(frame, mixed) for frame in frames] if mixed else frames


def _shared_time_type(kinds: set[pl.DataType]) -> pl.DataType | None:
    """One type for durations, or for times of one zone, that programs saved in different units."""
    if all(kind == pl.Duration for kind in kinds):
        return pl.Duration("us")
    zones = {getattr(kind, "time_zone", None) for kind in kinds}
    if len(zones) == 1 and all(kind in (pl.Date, pl.Datetime) for kind in kinds):
        return pl.Datetime("us", zones.pop())
    return None


def _concat_keeps(kinds: set[pl.DataType], columns: list[pl.Series]) -> bool:
    """Whether Polars can join these types without changing a value, such as a long ID."""
    if not all(kind.is_numeric() for kind in kinds):
        return False
    if not any(kind.is_float() for kind in kinds):
        return True
    whole = [cells.cast(pl.Float64) for cells in columns if cells.dtype.is_integer()]
    return not any((cells.abs() >= EXACT).any() for cells in whole)


def _with_text(frame: pl.DataFrame, columns: list[str]) -> pl.DataFrame:
    table, converted = Table(frame), list[pl.Series]()
    for column in set(columns) & set(table.columns):
        cells = frame.get_column(column)
        if cells.dtype.is_numeric():
            converted += as_text(cells)
        elif cells.dtype not in (pl.String, pl.Null):
            try:
                converted.append(table.text(column).alias(column))
            except InputError:
                complaint = "holds nested values in some rows. Flatten it, or drop it."
                converted += companions.faulty(column, len(frame), complaint)
    return frame.with_columns(converted)


@dataclass(frozen=True, eq=False)
class Joined(Table):
    """Rows of several files, which may spell their numbers and dates in different ways.

    `origins` has each row's file, as a place in `separators`, and `places` each row's number.
    """

    separators: list[str | None] = field(default_factory=list)
    origins: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    places: np.ndarray = field(default_factory=lambda: np.zeros(0, int))

    def row_numbers(self) -> np.ndarray:
        return self.places

    def take(self, rows: np.ndarray | slice) -> Table:
        taken: Any = super().take(rows)
        return replace(taken, origins=self.origins[rows], places=self.places[rows])

    def kind(self, column: str) -> Kind:
        return self._once(self._kind_in_files, column)

    def numbers(self, column: str, unit: str | None = None) -> Reading:
        return self._once(self._read, Table.numbers, "decimal", column, unit)

    def dates(self, column: str, last_year: int | None = None) -> Reading:
        return self._once(self._read, Table.dates, "dates", column, last_year)

    def clock(self, column: str, last_year: int | None = None) -> Reading:
        return self._once(self._read, Table.clock, "dates", column, last_year)

    def _plain_table(self, **changes: Any) -> Table:
        return Table(**_fields(self, found={}, **changes))

    def _files(self, assumed: Spelling) -> Iterator[tuple[np.ndarray, Table]]:
        """Each file's rows, and those as a table of their own."""
        order = np.argsort(self.origins, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(self.origins[order])) + 1):
            separator = self.separators[self.origins[rows[0]]] if len(rows) else None
            yield rows, self._plain_table(separator=separator, assumed=assumed).take(rows)

    def _kind_in_files(self, column: str) -> Kind:
        """Numbers or dates in two spellings look like text, until each file is read alone."""
        kind = super().kind(column)
        if kind != "text" or self.column(column).dtype != pl.String:
            return kind
        kinds, spellings = set[Kind](), set[tuple[str, str]]()
        for _, file in self._files(_ANY_SPELLING):
            kinds |= {file.kind(column)} - {"empty"}
            spellings |= file.found.items()
            if "text" in kinds or len(kinds) > 1:
                return "text"
        return kinds.pop() if len(spellings) > 1 else "text"

    def _read(self, read: Callable[..., Reading], about: str, column: str, how: Any) -> Reading:
        """All rows at once where one spelling suits them all, and else file by file."""
        whole = self._plain_table()
        # A separator hints at the decimal mark, so files with different ones are read apart.
        are_alike = about != "decimal" or len(set(self.separators)) == 1
        if self.column(column).dtype != pl.String:
            return read(whole, column, how)
        with suppress(InputError):  # the doubt may be settled within each file
            if are_alike and _suits_all(reading := read(whole, column, how), whole, read, column):
                self.found.update(whole.found)
                return reading

        shown = set()
        for _, file in self._files(Spelling()):
            with suppress(InputError):
                read(file, column, how)
                shown.add(file.found.get(about))
        shown.discard(None)
        # A file that leaves a doubt follows the others, if they agree.
        assumed = self.assumed
        if shown and are_alike:
            agreed = shown.pop() if len(shown) == 1 else None
            assumed = replace(assumed, **{about: agreed})
            self.found.update({about: agreed} if agreed else {})
        values, unreadable = np.empty(len(self)), []
        for rows, file in self._files(assumed):
            reading = read(file, column, how)
            values[rows] = reading.values
            unreadable.append(rows[reading.unreadable])
        return Reading(values, np.sort(np.concatenate(unreadable)))


def _suits_all(reading: Reading, table: Table, read: Callable[..., Reading], column: str) -> bool:
    """Whether the cells that could not be read are none that another spelling would read."""
    if not len(reading.unreadable):
        return True
    rest = replace(table.take(reading.unreadable), found={})
    return bool(np.isnan(read(rest, column).values).all())
