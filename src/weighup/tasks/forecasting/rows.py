"""The rows of a table of any size, read piece by piece into a few bytes each.

Series, times and most other columns repeat a few cells many times. So a column is kept as its
distinct cells and each row's code, and those cells are read together, in one spelling.
"""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from weighup.data import companions
from weighup.data.frames import with_index_as_columns
from weighup.data.joining import joined
from weighup.data.pieces import open_pieces
from weighup.data.table import Spelling, Table
from weighup.errors import InputError, listing
from weighup.tasks.forecasting.item_lists import ItemList, item_lists
from weighup.tasks.forecasting.options import ForecastOptions
from weighup.tasks.forecasting.series_names import series_of

_SLICE = 2**20  # rows that are handled at once


@dataclass(frozen=True, eq=False)
class Coded:
    """Row i holds what row `codes[i]` of the `cells` does."""

    cells: Table
    codes: np.ndarray


@dataclass(frozen=True, eq=False)
class _Places:
    """Where a piece's rows are in their file: at these `lines`, or from line `first` on."""

    file: str
    count: int
    first: int
    lines: np.ndarray | None


@dataclass(frozen=True, eq=False)
class _Piece:
    """`names` has the table's own spelling of each name, and `faults` the unreadable targets."""

    names: dict[str, str]
    places: _Places
    values: np.ndarray
    faults: dict[int, str]
    keys: Coded | None
    columns: dict[str, Coded]


@dataclass(frozen=True, eq=False)
class Rows:
    """`keys` has a row for each series, in order, and `series` each row's place in it.

    `names` maps the names that the user gave to the table's own, by which `columns` are found.
    The time is one of those. `faults` says, by row, why a target could not be read, and
    `respelled` which spellings of a series' name were taken for which. `looked_up` tells what
    was taken from other tables.
    """

    name: str
    names: dict[str, str]
    keys: pl.DataFrame
    series: np.ndarray
    values: np.ndarray
    columns: dict[str, Coded]
    faults: dict[int, str]
    places: list[_Places]
    respelled: dict[str, str]
    looked_up: list[str] = field(default_factory=list)

    @property
    def series_count(self) -> int:
        return max(self.keys.height, 1)

    @property
    def spelling(self) -> dict[str, str]:
        """The fields of `Spelling` that the columns read so far have shown, or else assumed."""
        assumed: dict[str, str] = {}
        shown: dict[str, str] = {}
        for coded in self.columns.values():
            assumed |= {about: own for about, own in vars(coded.cells.assumed).items() if own}
            shown |= coded.cells.found
        return assumed | shown

    def series_name(self, series: int) -> str:
        """Such as "store 7, item tea"."""
        keys = self.keys.row(series, named=True)
        return ", ".join(
            f"{name} {'(blank)' if key is None else key}" for name, key in keys.items()
        )

    def slices(self) -> list[slice]:
        return [slice(start, start + _SLICE) for start in range(0, len(self.values), _SLICE)]

    def line(self, row: int) -> tuple[str, int]:
        """A row's file, and its line there."""
        for piece in self.places:
            if row < piece.count:
                break
            row -= piece.count
        return piece.file, int(piece.first + row if piece.lines is None else piece.lines[row])


def read_rows(
    data: Any,
    options: ForecastOptions,
    scheduler: Any,
    reading: dict[str, Any],
    join: Any = None,
    assumed: Spelling | None = None,
) -> Rows:
    """`assumed` is the spelling to fall back on where the cells leave a doubt."""
    lists = item_lists(join, options, reading)
    listed = {name for each in lists for name in each.columns}
    own = {name: purpose for name, purpose in options.columns.items() if name not in listed}
    data = with_index_as_columns(data, [options.time, *options.by])
    with open_pieces(data, [options.target, options.time], scheduler, **reading) as source:
        pieces = list(source.map(partial(_read_piece, options, own, assumed, source.is_whole)))
    names = pieces[0].names
    starts = np.cumsum([0, *(piece.places.count for piece in pieces)])
    faults = {
        int(start + row): fault
        for start, piece in zip(starts, pieces, strict=False)
        for row, fault in piece.faults.items()
    }
    columns = {
        names[name]: _together([piece.columns.pop(name) for piece in pieces], source.name)
        for name in list(pieces[0].columns)
    }
    keys, series = pl.DataFrame(), np.zeros(starts[-1], np.uint8)
    respelled: dict[str, str] = {}
    if options.by:
        coded = _together([piece.keys for piece in pieces if piece.keys], source.name)
        written = pl.DataFrame(
            {names[name]: coded.cells.column(names[name]) for name in options.by}
        )
        keys, series, respelled = series_of(
            written, coded.codes, columns[names[options.time]].codes
        )
    values = np.concatenate([piece.values for piece in pieces])
    places = [piece.places for piece in pieces]
    rows = Rows(source.name, names, keys, series, values, columns, faults, places, respelled)
    for each in lists:
        rows = _with_listed(rows, each, options)
    return rows


def _with_listed(rows: Rows, items: ItemList, options: ForecastOptions) -> Rows:
    """As if the list's cells for a series had been copied to each of its rows."""
    cells, of_series = items.look_up(Table(rows.keys, rows.name), options.stock)
    coded = Coded(cells, of_series[rows.series])
    sentence = f"Took {listing(cells.columns)} from {cells.name}."
    if unlisted := np.count_nonzero(of_series == len(cells) - 1):
        sentence += f" Series that it does not list: {unlisted:,}."
    if unsold := len(items.table) - (len(cells) - 1):
        sentence += f" Its rows that match no series, and get no order: {unsold:,}."
    return replace(
        rows,
        names=rows.names | items.columns,
        columns=rows.columns | dict.fromkeys(cells.columns, coded),
        looked_up=[*rows.looked_up, sentence],
    )


def _read_piece(
    options: ForecastOptions,
    others: dict[str, str],
    assumed: Spelling | None,
    is_whole: bool,
    table: Table,
    _: int,
) -> _Piece:
    """`others` are the columns to read beside the series themselves, and what asks for each."""
    if assumed is not None:
        table = replace(table, assumed=assumed)
    purposes = others | dict.fromkeys(options.by, "--by names")
    purposes |= {options.time: "--time names", options.target: "is the target"}
    names = {name: table.require([name], purposes[name])[0] for name in reversed(purposes)}
    target, by = names[options.target], [names[name] for name in options.by]
    roles = [target, names[options.time], *by]
    if len(set(roles)) < len(roles) or target in map(names.get, options.regressors):
        raise InputError(
            f"{listing(dict.fromkeys(roles))}: the target, the time, each --by and each "
            "--regressor must be different columns."
        )
    values, faults = _target(table, target, is_lenient=bool(by))
    compact = values.astype(np.float32) if np.abs(values[:1]).sum() < 1e38 else values
    wanted = [name for name in dict.fromkeys([options.time, *others]) if names[name] != target]
    lines = table.row_numbers() + table.header_line
    are_in_turn = not len(lines) or lines[-1] - lines[0] == len(lines) - 1
    return _Piece(
        names,
        _Places(table.name, len(table), int(lines[:1].sum()), None if are_in_turn else lines),
        compact if np.array_equal(compact, values, equal_nan=True) else values,
        faults,
        _coded(table, by, is_whole) if by else None,
        {name: _coded(table, [names[name]], is_whole) for name in wanted},
    )


def _target(table: Table, target: str, is_lenient: bool) -> tuple[np.ndarray, dict[int, str]]:
    """Among many series, a few cells that are no numbers are left out and do not stop the rest."""
    reading = table.numbers(target, table.unit(target))
    bad = np.union1d(reading.unreadable, np.flatnonzero(np.isinf(reading.values)))
    if not len(bad):
        return reading.values, {}
    if not is_lenient or len(bad) > 0.5 * len(table):
        table.strict_numbers(target, "the target", table.unit(target))
    faults = {
        int(row): f"{table.where(row, target)}: {text!r} is not a number, and was left out."
        for row, text in zip(bad, table.text(target, bad), strict=True)
    }
    return np.where(np.isinf(reading.values), np.nan, reading.values), faults


def first_alike(columns: list[pl.Series]) -> np.ndarray:
    """For each row, the first that has the same cells in these columns."""
    frame = pl.DataFrame({str(place): cells for place, cells in enumerate(columns)})
    first = frame.with_row_index().select(pl.col("index").first().over(frame.columns))
    return first.to_series().to_numpy()


def _coded(table: Table, names: list[str], is_whole: bool) -> Coded:
    """A whole table's other columns stay with the cells, as they may settle a spelling."""
    own = []
    for name in names:
        own.append(table.column(name).alias(name))
        for role in ("numbers", "clock"):
            if (companion := companions.find(table.cells, name, role)) is not None:
                own.append(companion)
    if not is_whole:
        table = replace(table, cells=pl.DataFrame(own))
    first_rows = first_alike(own)
    distinct = np.flatnonzero(first_rows == np.arange(len(table), dtype=np.uint32))
    codes = np.empty(len(table), np.min_scalar_type(len(distinct)))
    codes[distinct] = np.arange(len(distinct))
    return Coded(table.take(distinct), codes[first_rows])


def _together(parts: list[Coded], name: str) -> Coded:
    """The pieces' columns as one. Cells that several pieces hold are merged."""
    if len(parts) == 1:
        return parts[0]
    cells = joined([part.cells for part in parts], name)
    merged = _coded(cells, cells.columns, is_whole=True)
    starts = np.cumsum([0, *(len(part.cells) for part in parts)])
    codes = [merged.codes[start:][part.codes] for start, part in zip(starts, parts, strict=False)]
    return Coded(merged.cells, np.concatenate(codes))
