"""Hidden columns that keep what one Polars column cannot.

| role | the column itself | its companion |
|---|---|---|
| numbers | text, since numbers and words are mixed | the cells that came as numbers |
| clock | instants, from zones that Polars cannot hold | the wall clock of each |
| fault | empty, since it could not be converted | why not, for whoever asks for it |

As columns of the same frame, companions follow their rows through every slice, sample and join.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Literal, get_args

import polars as pl

Role = Literal["numbers", "clock", "fault"]

#: A column, and then any companion.
Columns = list[pl.Series]

_MARK = "\x1f\x1e"  # control characters, which no column's own name starts with


def attach(column: pl.Series, role: Role, companion: pl.Series) -> Columns:
    return [column, companion.rename(_name(column.name, role))]


def find(frame: pl.DataFrame, column: str, role: Role) -> pl.Series | None:
    return frame.get_column(_name(column, role), default=None)


def own_columns(frame: pl.DataFrame) -> list[str]:
    """The names of the columns that the user gave."""
    return [name for name in frame.columns if not name.startswith(_MARK)]


def renamed(frame: pl.DataFrame, names: dict[str, str]) -> pl.DataFrame:
    """A frame with some columns renamed, and their companions too."""
    names = names | {
        _name(old, role): _name(new, role) for old, new in names.items() for role in get_args(Role)
    }
    frame = frame.clone()
    frame.columns = [names.get(name, name) for name in frame.columns]
    return frame


def called(name: str, columns: Columns) -> Columns:
    """A column and its companions under another name."""
    column, *others = columns
    if others:
        others = renamed(pl.DataFrame(others), {column.name: name}).get_columns()
    return [column.alias(name), *others]


def frame_of(conversions: Sequence[tuple[str, Callable[[], Columns]]], rows: int) -> pl.DataFrame:
    """A frame of the named columns. One that cannot be had raises an error only when it is used."""
    columns: dict[str, Columns] = {}
    counts = Counter(name for name, _ in conversions)
    for name, convert in conversions:
        try:
            converted = convert()
        except (MemoryError, OSError):
            raise
        except (Exception, pl.exceptions.PanicException) as error:  # a frame may hold anything
            reason = str(error).split("\n")[0].rstrip(".") or type(error).__name__
            advice = "Convert it to numbers, dates or text, or drop it."
            converted = faulty(name, rows, f"cannot be read ({reason}). {advice}")
        # A join repeats its key, and then either copy will do.
        if name in columns and not pl.DataFrame(columns[name]).equals(pl.DataFrame(converted)):
            count = counts[name]
            complaint = f"is one of {count} columns called {name!r}. Rename or delete all but one."
            converted = faulty(name, rows, complaint)
        columns[name] = converted
    return pl.DataFrame([series for converted in columns.values() for series in converted])


def faulty(name: str, rows: int, complaint: str) -> Columns:
    """A column that cannot be used. The `complaint` follows "column 'name'" in the error."""
    column = pl.Series(dtype=pl.Null).extend_constant(None, rows).alias(name)
    return attach(column, "fault", pl.repeat(complaint, rows, dtype=pl.String, eager=True))


def _name(column: str, role: Role) -> str:
    return f"{_MARK}{role} {column}"
