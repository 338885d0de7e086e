"""Working on a long table's columns side by side."""

from collections.abc import Callable
from typing import TypeVar

from weighup.data.table import Table
from weighup.numerics.threads import in_parallel

Result = TypeVar("Result")

_LONG = 20_000  # rows, from which the work on a column outlasts the Python around it


def for_columns(f: Callable[[str], Result], table: Table, names: list[str]) -> list[Result]:
    """f(name) for each name.

    Only typed numbers go to the thread pool. Text is read in order, since one column's spelling
    can settle another's, and text that names files has threads of its own.
    """
    schema = table.cells.schema if len(table) >= _LONG else {}
    typed = [name for name in names if name in schema and schema[name].is_numeric()]
    early = dict(zip(typed, in_parallel(f, typed), strict=True))
    return [early[name] if name in early else f(name) for name in names]
