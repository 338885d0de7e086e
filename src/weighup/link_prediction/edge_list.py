"""Pairs of names, from whatever form people keep them in."""

import os
import re
from dataclasses import dataclass, replace
from typing import Any
from unicodedata import normalize

import numpy as np
import polars as pl
from scipy import sparse

from weighup.data.formats.headers import NoHeaderError, number_columns, words_among
from weighup.data.formats.plain_list import read_plain_list
from weighup.data.names import match_labels, name_key
from weighup.data.read import open_table
from weighup.data.table import Table
from weighup.errors import InputError, listing

#: Names for the two ends that say nothing of the nodes' kinds.
PLAIN_ENDS = [
    ("source", "target"),
    ("from", "to"),
    ("src", "dst"),
    ("source", "destination"),
    ("origin", "destination"),
    ("origin", "dest"),
    ("sender", "receiver"),
    ("sender", "recipient"),
    ("a", "b"),
    ("u", "v"),
]

_TIMES = re.compile(r"year|quarter|month|week|(week)?day|hour|minute|date|(date)?time|timestamp")
#: As pandas writes a column of whole numbers that has a blank, such as each employee's manager.
_WHOLE_FLOAT = re.compile(r"^(-?\d+)\.0$")
_ROW_NUMBERS = re.compile(
    r"(edge|row|tie|link|pair|interaction)?(id|index)?|rownames|(unnamed|column)\d+"
)
_TELLS_IF_TIED = re.compile(
    r"(is|has)?(weight|count|label|y|tied?|link(ed)?|edge|interact(s|ion)?|connected|exists)"
)


@dataclass(frozen=True, eq=False)
class EdgeList:
    """`first` and `second` have each row's two names, and `ends` the columns that they came from.

    `is_tie` is False for a row that says that its pair is not tied. `notes` say how it was read.
    """

    name: str
    ends: list[str]
    first: pl.Series
    second: pl.Series
    is_tie: np.ndarray
    notes: list[str]


def as_columns(pairs: Any) -> tuple[Any, Any] | None:
    """The two ends of pairs that come as a list, an array, a matrix or a NetworkX graph."""
    if hasattr(pairs, "adj") and hasattr(pairs, "edges"):
        pairs = pairs.edges()
    is_square = isinstance(pairs, np.ndarray) and pairs.ndim == 2 and len(pairs) == len(pairs.T) > 3
    if sparse.issparse(pairs) or is_square:
        return pairs.nonzero()
    is_table = isinstance(pairs, str | os.PathLike) or type(pairs) is dict
    if is_table or hasattr(type(pairs), "columns") or not np.iterable(pairs):
        return None
    if isinstance(pairs, np.ndarray) and pairs.ndim == 2 and pairs.shape[1] > 1:
        return pairs[:, 0], pairs[:, 1]
    rows = list(pairs)
    if rows and isinstance(rows[0], dict):
        return None
    if len(rows) == 2 and all(map(np.isscalar, rows)):  # a single pair
        rows = [rows]
    if not all(isinstance(row, tuple | list | np.ndarray) and len(row) > 1 for row in rows):
        raise InputError("Each pair needs two names, as in [('ann', 'bo'), ('bo', 'cy')].")
    return [row[0] for row in rows], [row[1] for row in rows]


def read_edges(pairs: Any, ends: Any = None, **reading: Any) -> EdgeList:
    """`ends` names the two columns of a table. `reading` has the options of `read_table`."""
    if (columns := as_columns(pairs)) is not None:
        pairs = dict(zip(PLAIN_ENDS[0], columns, strict=True))
        ends = None
    table, notes = _opened(pairs, reading)
    if len(table.columns) < 2 or not len(table):
        raise InputError(
            f"{table.name} has no ties. Give a row for each, with its two nodes first."
        )
    if not ends and _is_a_matrix(table):
        raise InputError(
            f"{table.name} looks like a matrix of 0 and 1, with a column for each node. Give a row "
            "for each tie, with its two nodes first."
        )
    ends = end_columns(table, ends)
    first, second = (_names(table, name) for name in ends)
    is_tie = np.ones(len(table), bool)
    unused = []
    for name in table.columns:
        if name in ends:
            continue
        if (is_denied := _denials(table, name)).any():
            notes.append(f"Rows in which {name!r} is 0 or no were taken for pairs without a tie.")
        else:
            unused.append(name)
        is_tie &= ~is_denied
    if unused:
        notes.append(f"A tie is there or not, so these columns were not used: {listing(unused)}.")
    if all(map(str.isdigit, ends)):  # the file had no header
        ends = list(PLAIN_ENDS[0])
    return EdgeList(table.name, ends, first, second, is_tie, notes)


def end_columns(table: Table, named: Any = None) -> list[str]:
    """Those `named`, or called so, or else the first two that neither number the rows, nor date
    them, nor are the same in all."""
    if named:
        if isinstance(named, str) or len(set(named)) != 2:
            raise InputError("--end names a column with one end of each tie. Give it twice.")
        return table.require(named, "--end names")
    if len(table.columns) < 2:
        raise InputError(f"{table.name} has one column. Give each pair's two nodes in two.")
    for usual in PLAIN_ENDS:
        found = [name for name in map(table.find, usual) if name is not None]
        if len(found) == 2:
            return found
    columns = list(table.columns)
    while len(columns) > 2 and _describes_the_row(table, *columns[:2]):
        del columns[0]
    if len(columns) > 2 and table.column(columns[1]).n_unique() == 1 < len(table):
        del columns[1]  # the kind of tie, as in Cytoscape's files
    return columns[:2]


def _is_a_matrix(table: Table) -> bool:
    cells = [table.column(name) for name in table.columns[1:9]]
    return len(cells) > 3 and all(
        each.cast(pl.Float64, strict=False).is_in([0.0, 1.0]).all(ignore_nulls=False)
        for each in cells
    )


def _describes_the_row(table: Table, name: str, following: str) -> bool:
    """Whether a leading column has each tie's time or its own ID, and so no node."""
    key = name_key(name)
    if _TIMES.fullmatch(key) or table.kind(name) == "date":
        return True
    if table.column(name).n_unique() < len(table):
        return False
    if _ROW_NUMBERS.fullmatch(key):
        return True
    # Each employee_id has one row too, but those are also among the next column's manager_id.
    own, others = (_names(table, each).cast(pl.String) for each in (name, following))
    return key.endswith("id") and not own.is_in(others.implode()).any()


def _opened(pairs: Any, reading: dict[str, Any]) -> tuple[Table, list[str]]:
    """Edge lists often have no header, and spaces for separators."""
    if not isinstance(pairs, str | os.PathLike):
        return open_table(pairs, **reading), []
    try:
        table = open_table(pairs, **reading)
    except NoHeaderError as error:
        if (plain := read_plain_list(pairs)) is None:
            raise error from None
        return _below_header(plain)
    has_typed_header = not table.header_line  # as Parquet has
    is_split_rightly = len(table.columns) > 1 and " {" not in table.columns[0]
    if has_typed_header or (is_split_rightly and not _is_a_tie(table.columns, table)):
        return table, []
    if (plain := read_plain_list(pairs)) is not None:
        return _below_header(plain)
    if len(table.columns) > 1:
        raise InputError(f"{table.name} seems to have no header. Put the columns' names above.")
    return table, []


def _below_header(table: Table) -> tuple[Table, list[str]]:
    """A plain list without its first row, if that is a header after all."""
    if len(table.columns) < 2 or len(table) < 2:
        return table, []
    top = [cell or "" for cell in table.cells.row(0)]
    below = table.take(slice(1, None))
    if _is_a_tie(top, below) or len(set(top)) < len(top):
        return table, [f"Took the first row ({listing(top[:2])}) for a tie, not for a header."]
    return replace(below, cells=below.cells.rename(dict(zip(table.columns, top, strict=True)))), []


def _is_a_tie(top: list[str], below: Table) -> bool:
    """Whether the top row's first cells are names of nodes, or are spelt just like such names."""
    rows = [[cell and str(cell) for cell in row] for row in below.cells.head(20).rows()]
    if words_among(top, [place for place in number_columns(rows) if 1 < place < len(top)]):
        return False  # such as "weight" above numbers
    columns = [_names(below, name).cast(pl.String) for name in below.columns[:3]]
    nodes = pl.concat(columns).drop_nulls()
    cells = top[:2]
    recurring = sum((nodes == cell).any() for cell in cells)
    if tuple(map(name_key, cells)) in PLAIN_ENDS:
        return recurring == 2
    forms = set(nodes.head(1000).str.replace_all(r"\d+", "0"))
    return bool(recurring) or all(re.sub(r"\d+", "0", cell) in forms for cell in cells)


def _names(table: Table, column: str) -> pl.Series:
    """A blank is null. "NA" is a name like any other."""
    if (cells := table.column(column)).dtype.is_integer():
        return cells
    return spelt_alike(table.text(column).str.strip_chars().replace("", None))


def spelt_alike(names: pl.Series) -> pl.Series:
    """A letter with a separate accent is the composed letter, and 7.0 is 7."""
    if names.dtype.is_integer():
        return names
    return names.str.normalize("NFC").str.replace(_WHOLE_FLOAT.pattern, "$1")


def one_spelt_alike(name: Any) -> Any:
    """`spelt_alike` for one name, without Polars."""
    return _WHOLE_FLOAT.sub(r"\1", normalize("NFC", name)) if isinstance(name, str) else name


def _denials(table: Table, column: str) -> np.ndarray:
    """The rows in which a column such as `weight` or `label` says that there is no tie."""
    if not _TELLS_IF_TIED.fullmatch(name_key(column)):
        return np.zeros(len(table), bool)
    if table.kind(column) == "number":
        values = table.numbers(column).values
        # A negative weight is a hostile tie, but labels of 1 and -1 are yes and no.
        return values == 0 if "weight" in name_key(column) else values <= 0
    positions, labels = table.labels(column)
    return np.array([*match_labels(labels, ["no", "yes"]), -1])[positions] == 0
