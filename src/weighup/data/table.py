"""A table's cells as they were given, and their reading as numbers, dates or labels.

A column is converted only when someone asks, and as what they ask for. So a new file is read by
the types learned from the old one, and an ID comes back exactly as it was written.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import polars as pl

from weighup.data import companions, dates, kinds, numbers, units
from weighup.data.kinds import Kind
from weighup.data.names import find_name, label_key, suggest
from weighup.data.spelled import Spelled, moments
from weighup.errors import InputError, listing

Answer = TypeVar("Answer")

_FEW = 20  # distinct values, which may as well be categories


@dataclass(frozen=True)
class Spelling:
    """What settles 1,200 and 01/02/2024: `decimal` is "." or ",", and `dates` "dmy" or "mdy"."""

    decimal: str | None = None
    dates: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"The decimal mark is '.' or ',', not {self.decimal!r}.")
        if self.dates not in (None, "dmy", "mdy"):
            raise InputError(f"The order of dates is 'dmy' or 'mdy', not {self.dates!r}.")


@dataclass(frozen=True)
class Reading:
    """A column as floats, NaN where there is none, and the rows that held something unreadable."""

    values: np.ndarray
    unreadable: np.ndarray
    #: Of a column of text or media, its distinct cells encoded, and each row's place.
    items: Any = None


@dataclass(frozen=True, eq=False)
class Table:
    """`name` and `lines`, each row's number in its file, are for messages.

    `stated` is the spelling that the user gave, and `assumed` one to fall back on where the cells
    leave a doubt. `found` gathers what the columns read so far have shown. `separator` is that of a
    delimited file. Paths in its cells start from `folder`. If its rows come from several
    files, `files` has each one's. `header_line` is the line above the first row.
    """

    cells: pl.DataFrame
    name: str = "the table"
    lines: np.ndarray | None = None
    stated: Spelling = field(default_factory=Spelling)
    assumed: Spelling = field(default_factory=Spelling)
    separator: str | None = None
    folder: Path = Path()
    files: np.ndarray | None = None
    header_line: int = 0
    found: dict[str, str] = field(default_factory=dict, repr=False)
    _answers: dict[tuple[Any, ...], Any] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return self.cells.height

    @cached_property
    def columns(self) -> list[str]:
        return companions.own_columns(self.cells)

    def column(self, name: str) -> pl.Series:
        """A column's cells, without its name, which Polars might take for a pattern."""
        if (faults := self._companion(name, "fault")) is not None and faults.count():
            raise InputError(f"{self.name}, column {name!r} {faults.drop_nulls()[0]}")
        return self.cells.get_column(name).rename("cell")

    def _companion(self, column: str, role: companions.Role) -> pl.Series | None:
        if self.cells.width == len(self.columns):
            return None
        return companions.find(self.cells, column, role)

    def find(self, name: str) -> str | None:
        return find_name(name, self.columns)

    def require(self, names: Iterable[str], purpose: str) -> list[str]:
        """The table's own names for these columns. `purpose` ends the sentence "..., which"."""
        found = {name: self.find(name) for name in names}
        if missing := [name for name, own in found.items() if own is None]:
            noun, pronoun = ("column", "it") if len(missing) == 1 else ("columns", "them")
            hint = suggest(missing[0], self.columns, taken=found.values())
            raise InputError(
                f"{self.name} has no {noun} {listing(missing)}, which {purpose}. "
                f"Add or rename {pronoun}. {hint}"
            )
        return [own for own in found.values() if own is not None]

    def line(self, row: int) -> int:
        return int(row + 1 if self.lines is None else self.lines[row])

    def row_numbers(self) -> np.ndarray:
        """Each row's place under the header, from 1. Empty rows and those left out keep theirs."""
        return np.arange(1, len(self) + 1) if self.lines is None else self.lines - self.header_line

    def where(self, row: int, column: str) -> str:
        file = self.name if self.files is None else self.files[row]
        return f"{file}, row {self.line(row)}, column {column!r}"

    def _once(self, question: Callable[..., Answer], *about: Any) -> Answer:
        key = (question.__name__, *about)
        if key not in self._answers:
            self._answers[key] = question(*about)
        return self._answers[key]

    def keep(self, reader: Any, column: str, reading: Reading) -> None:
        """Remember what a reader made of a column, so that no file is decoded twice."""
        self._answers[reader, column] = reading

    def kept(self, reader: Any, column: str) -> Reading | None:
        return self._answers.get((reader, column))

    def kind(self, column: str) -> Kind:
        """What a column holds. A few stray words do not turn many numbers into categories."""
        return self._once(self._kind, column)

    def _kind(self, column: str) -> Kind:
        cells = self.column(column)
        if cells.null_count() == len(cells):
            return "empty"
        if cells.dtype in (pl.Date, pl.Datetime):
            return "date"
        if cells.dtype in (pl.Duration, pl.Time):
            return "number"
        if cells.dtype.is_numeric():
            return "date" if self._has_date_keys(column) else "number"
        if cells.dtype != pl.String or (kind := self._apparent_kind(column)) == "text":
            return "text"
        if kind == "date":
            reading = self.dates(column)
        else:
            reading = self.numbers(column, unit := self.unit(column))
            if unit == units.TIME_OF_DAY and cells.n_unique() <= min(_FEW, len(cells) / 3):
                return "text"  # a few slots
        if len(reading.unreadable) and len(np.unique(reading.values)) <= _FEW:
            return "text"  # such as 1, 2, 3 and "4 or more"
        return kind if len(reading.unreadable) <= 0.1 * cells.count() else "text"

    def _apparent_kind(self, column: str) -> Kind:
        cells = self.column(column)
        sample = kinds.sample_of(cells)
        kind = kinds.of_sample(sample)
        if (typed := self._companion(column, "numbers")) is not None and kind == "text":
            are_numbers = typed.count() >= kinds.MOST * int((~numbers.is_blank(cells)).sum())
            return "number" if are_numbers and not kinds.are_codes(sample) else "text"
        # A rare 12E3 among codes of one length is not in the sample.
        if kind == "number" and len(sample) < len(cells) and sample[0].isalnum():
            has_one_length = sample.str.len_bytes().n_unique() == 1
            return "text" if has_one_length and kinds.have_false_exponents(cells) else kind
        return kind

    def _has_date_keys(self, column: str) -> bool:
        """Whether numbers are dates such as 20240131, as warehouses and pandas have them."""
        cells = self.column(column)
        middle: Any = (cells.drop_nulls() if cells.has_nulls() else cells)[: kinds.SAMPLE].median()
        if not (1.9e7 < middle < 2.1e7 or 1.9e13 < middle < 2.1e13):
            return False
        return kinds.are_compact_dates(kinds.sample_of(self.text(column)))

    def unit(self, column: str) -> str:
        """The commonest unit that a column's numbers show, such as "month" or "$"; else ""."""
        dtype = self.column(column).dtype
        if dtype in (pl.String, pl.Categorical, pl.Enum):
            return self._once(self._spelled, column).unit
        if dtype == pl.Time:
            return units.TIME_OF_DAY
        return "second" if dtype == pl.Duration else ""

    def numbers(self, column: str, unit: str | None = None) -> Reading:
        """The cells in a `unit`. A cell that cannot be brought into it for certain is unreadable.

        A bare number is taken as it is, and 40k is 40,000. With no unit, a suffix that nearly all
        the cells share is the unit, even if it is k.
        """
        return self._once(self._read_numbers, column, unit)

    def dates(self, column: str, last_year: int | None = None) -> Reading:
        """Instants, in seconds since 1970 in UTC. A time without a zone is taken to be in UTC.

        A two-digit year is one of the hundred up to `last_year`, by default the column's own.
        """
        return self._once(self._read_dates, column, last_year)[0]

    def clock(self, column: str, last_year: int | None = None) -> Reading:
        """`dates` by the wall clock, as each time is written, whatever its zone."""
        return self._once(self._read_dates, column, last_year)[1]

    def last_year(self, column: str) -> int:
        """The `last_year` by which to read later cells of this column of dates."""
        seconds = self.clock(column).values
        seconds = seconds[np.isfinite(seconds)]
        if not len(seconds):
            return dates.LAST_YEAR
        ends = np.array([seconds.min(), seconds.max()]).astype("datetime64[s]")
        earliest, latest = 1970 + ends.astype("datetime64[Y]").astype(int)
        return dates.last_year_around(column, int(earliest), int(latest))

    def _spelled(self, column: str) -> Spelled:
        """The cells that came as text. Only they are subject to the spelling rules."""
        text = self.text(column)
        if (typed := self._companion(column, "numbers")) is None:
            return Spelled(text, 0, self.stated.decimal)
        return Spelled(text.set(typed.is_not_null(), None), typed.count(), self.stated.decimal)

    def _read_numbers(self, column: str, unit: str | None) -> Reading:
        cells = self.column(column)
        if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null):
            return _reading(cells.cast(pl.Float64), None)
        if cells.dtype == pl.Duration:
            scale = units.scale(units.Marks("", "second"), unit or "second")
            if scale is not None:
                return _reading(cells.dt.total_microseconds() / 1e6 * float(scale.ratio), None)
        if cells.dtype == pl.Time and unit in (None, units.TIME_OF_DAY):
            return _reading(cells.to_physical() // 1000 / 3.6e9, None)
        values = self._once(self._spelled, column).numbers(unit, partial(self._settle_mark, column))
        if (typed := self._companion(column, "numbers")) is not None:
            values = typed.fill_null(values)
        return _reading(values, self.text(column) if values.has_nulls() else None)

    def _settle_mark(self, column: str, cells: pl.Series, read: pl.DataFrame) -> str:
        """A column's decimal mark, even if its own cells, such as 1,200, could go either way."""
        if mark := self.stated.decimal or numbers.decimal_mark(read):
            self.found["decimal"] = mark
            return mark
        unclear = cells.filter(read["."] != read[","])
        if unclear.is_empty() or unclear.str.contains(r"[$£].*,").any():
            return "."
        if mark := self._evidence("decimal"):
            return mark
        if self.assumed.decimal and self.separator != ",":
            return self.assumed.decimal
        has_commas = self.separator in ("\t", "|") and unclear.str.contains(",").any()
        if self.separator != ";" and not has_commas:
            return "."
        doubt = "could have a decimal mark or a thousands mark"
        raise self._unclear(column, unclear[0], doubt, "--decimal . or --decimal ,")

    def _read_dates(self, column: str, last_year: int | None) -> tuple[Reading, Reading]:
        """The instants and the wall clocks."""
        cells = self.column(column)
        if cells.dtype == pl.Time:  # a spreadsheet puts a time of day on its day 0
            seconds = dates.SPREADSHEET_DAY_ZERO + cells.to_physical() / 1e9
            instants = clock = _reading(seconds, None)
        elif cells.dtype in (pl.Date, pl.Datetime):
            instants = clock = _reading(dates.seconds(cells), None)
            if getattr(cells.dtype, "time_zone", None):
                clock = _reading(dates.seconds(cells.dt.replace_time_zone(None)), None)
        else:
            text = self.text(column)
            utc, local = moments(text, column, last_year, partial(self._settle_order, column))
            instants = _reading(utc, text)
            clock = instants if local is utc else replace(instants, values=local.to_numpy())
        if (written := self._companion(column, "clock")) is not None:
            values = np.where(written.is_null(), clock.values, dates.seconds(written))
            clock = replace(clock, values=values)
        return instants, clock

    def _settle_order(self, column: str, cells: pl.Series, read: pl.DataFrame) -> str:
        """Whether a column's days come before its months."""
        order = self.stated.dates or dates.date_order(read)
        if order is None and len(unclear := cells.filter(read["dmy"] != read["mdy"])):
            order = self._evidence("dates") or self.assumed.dates
            if order is None:
                doubt = "could have the day or the month first"
                options = "--dates dmy or --dates mdy"
                raise self._unclear(column, unclear[0], doubt, options)
        if order:
            self.found["dates"] = order
        return order or "dmy"

    def _evidence(self, about: str) -> str | None:
        """The spelling that the other columns show, if those that show one agree."""
        if about == "decimal":
            readings, spelling_of = numbers.readings, numbers.decimal_mark
        else:
            readings, spelling_of = dates.readings, dates.date_order
        schema, found = self.cells.schema, set()
        for column in self.columns:
            if schema[column] != pl.String or self._companion(column, "fault") is not None:
                continue
            read = readings(kinds.sample_of(self._once(self._spelled, column).cells))
            if kinds.mostly_read(read):
                found.add(spelling_of(read))
        found.discard(None)
        return found.pop() if len(found) == 1 else None

    def _unclear(self, column: str, cell: str, doubt: str, options: str) -> InputError:
        row = int(self.text(column).index_of(cell) or 0)
        return InputError(f"{self.where(row, column)}: {cell!r} {doubt}. Say which with {options}.")

    def text(self, column: str, rows: np.ndarray | None = None) -> pl.Series:
        """A column's cells as text, in all the rows or in some."""
        cells = self.column(column) if rows is None else self.column(column).gather(rows)
        if cells.dtype == pl.String:
            return cells
        if cells.dtype == pl.List and not cells.dtype.inner.is_nested():  # type: ignore[attr-defined]
            return cells.cast(pl.List(pl.String)).list.join("|")
        if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object):
            raise InputError(
                f"{self.name}, column {column!r} holds {cells.dtype} values. Flatten it, or drop "
                "it."
            )
        if cells.dtype.is_float():
            return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
        return cells.dt.to_string() if cells.dtype == pl.Duration else cells.cast(pl.String)

    def labels(self, column: str) -> tuple[np.ndarray, list[str]]:
        """Each row's position among the column's labels, −1 if blank, and those labels in order.

        Spellings that differ in case or padding are one label, written as it most often is.
        """
        return self._once(self._read_labels, column)

    def _read_labels(self, column: str) -> tuple[np.ndarray, list[str]]:
        text = self.text(column).rename("label")
        counts = text.drop_nulls().value_counts().sort("count", "label", descending=[True, False])
        keys = [label_key(label) for label in counts["label"]]
        shown = dict(zip(reversed(keys), counts["label"].str.strip_chars().reverse(), strict=True))
        places = {key: place for place, key in enumerate(sorted(shown.keys() - {""}))}
        codes = pl.Series([places.get(key, -1) for key in keys], dtype=pl.Int64)
        positions = text.replace_strict(counts["label"], codes, default=-1, return_dtype=pl.Int64)
        return positions.to_numpy(), [shown[key] for key in places]

    def strict_numbers(self, column: str, role: str, unit: str | None = None) -> np.ndarray:
        """Numbers that may be missing, but not unreadable or infinite."""
        reading = self.numbers(column, unit)
        for row in np.union1d(reading.unreadable, np.flatnonzero(np.isinf(reading.values)))[:1]:
            raise InputError(
                f"{self.where(row, column)}: {self.text(column)[int(row)]!r} is not a finite "
                f"number, and {role} must be one. Correct it, or leave the cell empty."
            )
        return reading.values

    def take(self, rows: np.ndarray | slice) -> "Table":
        """Some rows, which remember their places in the file."""
        numbers = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else rows
        lines = numbers + 1 if self.lines is None else self.lines[rows]
        return replace(
            self,
            cells=self.cells[rows],
            lines=lines,
            files=None if self.files is None else self.files[rows],
        )


def _reading(values: pl.Series, text: pl.Series | None) -> Reading:
    unreadable = np.empty(0, dtype=np.intp)
    if text is not None and values.null_count() > text.null_count():
        failed = values.is_null().arg_true()
        unreadable = failed.filter(~numbers.is_blank(text[failed])).to_numpy().astype(np.intp)
    return Reading(values.to_numpy(), unreadable)
