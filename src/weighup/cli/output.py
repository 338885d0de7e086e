"""What commands share on their way in and out: the model and its tables."""

import shutil
import sys
import tempfile
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import polars as pl

from weighup.cli.printing import printable, say
from weighup.data.database_table import DatabaseTable
from weighup.data.files import check_destination
from weighup.data.query import Query
from weighup.data.write import output_format, write_parts, write_text
from weighup.errors import InputError
from weighup.storage.model_file import load, load_without_card
from weighup.storage.tree import Record
from weighup.wording import amount

if TYPE_CHECKING:
    from weighup.advisor.advisor import Advisor
    from weighup.advisor.model import Model
    from weighup.advisor.policy import Policy

_SHOWN_ROWS = 30


def load_advisor(path: str) -> "Advisor":
    from weighup.advisor.advisor import Advisor

    if not isinstance(model := load(path), Advisor):
        raise InputError(
            f"{path} holds a {type(model).__name__}, which is for Python. Give a model from "
            "'weighup fit'."
        )
    return model


def load_model_and_policy(path: str) -> tuple["Model", "Policy"]:
    """The parts of an advisor that deciding needs. Its card would only add to the start-up."""
    from weighup.advisor.model import Model
    from weighup.advisor.policy import Policy

    match load_without_card(path):
        case Record("Advisor", {"model": Model() as model, "policy": Policy() as policy}):
            return model, policy
    advisor = load_advisor(path)  # which says what is wrong with the file
    return advisor.model, advisor.policy


def check_destinations(out: str | None, report: str | None, *inputs: str | None) -> None:
    """Refuse, before any work, a table or a page that could not be written."""
    if out and "://" in out:
        raise InputError(
            "An address is for a database. 'decide' and 'predict' take it with --table."
        )
    if out not in (None, "-"):
        output_format(out)
        check_destination(out, *inputs)
    if report:
        check_destination(report, *inputs, out)


def destination(
    out: str | None, table: str | None, if_exists: str, cases: Any, *inputs: str | None
) -> str | DatabaseTable | None:
    """Where the results of the `cases` go, once it is known that they can."""
    if table is None:
        if if_exists != "fail":
            raise InputError("--if-exists is for a database's table. Name one with --table.")
        if out and ("://" in out or out.lower().endswith((".db", ".sqlite", ".sqlite3"))):
            raise InputError("--out names a database. Name the results' table with --table.")
        check_destinations(out, None, *inputs)
        return out
    if out in (None, "-"):
        raise InputError("--table needs its database. Give --out a URL or an SQLite file.")
    found = DatabaseTable(out, table, if_exists)
    found.check(cases)
    return found


def source(data: str, query: str | None) -> Any:
    if query is None and "://" in data:
        raise InputError(
            "An address is for a database, and needs --query. Give a local file otherwise."
        )
    return data if query is None else Query(data, query)


def say_aside(lines: list[str]) -> None:
    """On standard error, as standard output may carry a table."""
    say(lines, sys.stderr)


def input_is_json() -> bool:
    """Whether standard input starts like JSON Lines. It waits for the first bytes only."""
    stream: Any = sys.stdin.buffer
    if not hasattr(stream, "peek"):
        return False
    while (start := stream.peek(1)) and not start.strip():
        stream.read(len(start))
    return start.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"{")


def deliver(table: pl.DataFrame | Iterable[pl.DataFrame], out: str | DatabaseTable | None) -> None:
    """To the file or the database, or else as a table on a terminal and as CSV in a pipe."""
    parts = iter([table] if isinstance(table, pl.DataFrame) else table)
    if isinstance(out, DatabaseTable):
        out.write(parts)
    elif out not in (None, "-"):
        write_parts(parts, out)
    elif sys.stdout.isatty():
        first = next(parts)
        show(first, total=len(first) + sum(map(len, parts)))
    else:  # nothing goes down the pipe unless all of it can
        with tempfile.SpooledTemporaryFile(2**24) as whole:
            write_text(parts, whole)
            whole.seek(0)
            shutil.copyfileobj(whole, sys.stdout.buffer)


def show(table: pl.DataFrame, rows: int = _SHOWN_ROWS, total: int = 0) -> None:
    """Draw a table, leaving out empty columns, and on a narrow screen the less telling ones."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    console, top = Console(), table.head(rows)
    cells = {
        c.name: [_cell(value, c.name) for value in c]
        for c in top
        if c.null_count() < len(c) or not len(c)
    }
    widths = {name: 2 + min(max(map(len, [name, *texts])), 34) for name, texts in cells.items()}
    spare = [name for name in cells if name.startswith("cost_") and "action" in cells] + [
        "information_value",
        "expected_cost",
    ]
    hidden = []
    while sum(widths.values()) > console.width and spare:
        hidden += [name] if widths.pop(name := spare.pop(0), None) else []
    drawn = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name in widths:
        is_number = top[name].dtype.is_numeric()
        drawn.add_column(
            Text(printable(name)),
            justify="right" if is_number else "left",
            no_wrap=widths[name] < 24,
            overflow="fold",
        )
    for row in zip(*(cells[name] for name in widths), strict=True):
        drawn.add_row(*map(Text, row))
    console.print(drawn)
    if (total := total or len(table)) > len(top) or hidden:
        print(
            f"Showing {len(top):,} of {total:,} rows and {len(widths)} of {table.width} "
            "columns. --out writes them all."
        )


def _cell(value: Any, column: str) -> str:
    if isinstance(value, float):
        return f"{value:.3f}" if column.startswith("p_") or abs(value) < 0.01 else amount(value)
    return "" if value is None else printable(str(value))
