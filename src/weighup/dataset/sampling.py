"""As many of a table's rows as may be held, with every row of a rare outcome among them.

A row is chosen by its outcome and its position alone, so the sample is the same however the table
is cut up. Each chosen row weighs as many as it stands for.
"""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from weighup.data.joining import joined
from weighup.data.memory import memory_limit
from weighup.data.names import label_key
from weighup.data.pieces import Pieces
from weighup.data.source import uniforms
from weighup.data.table import Table
from weighup.dataset.compaction import Compaction
from weighup.errors import InputError

_ROW_BYTES, _CELL_BYTES = 2000, 80  # of a fit at its peak
#: However much memory there is. More rows would say no more about the columns or the savings.
_MOST_ROWS = 2_000_000
_ALWAYS_AFFORDABLE = 20_000  # rows
_RESERVED = 500 * 2**20  # for the libraries, and for one piece
#: With more classes, they take more memory than the columns do: each as much as so many columns.
MANY_CLASSES, _COLUMNS_PER_CLASS = 100, 3
_MOST_STRATA = 100  # outcomes, beyond which all rows are sampled alike


@dataclass(frozen=True, eq=False)
class TableSample:
    """The `table` holds some of `rows` rows, from these `positions`. `starts` has each piece's."""

    table: Table
    weight: np.ndarray
    positions: np.ndarray
    starts: np.ndarray

    @property
    def rows(self) -> int:
        return int(self.starts[-1])

    @property
    def is_whole(self) -> bool:
        return len(self.table) == self.rows


def draw(
    pieces: Pieces,
    target: str | None,
    most: int | None,
    seed: int = 0,
    as_written: Collection[str] | None = None,
) -> TableSample:
    """About `most` rows, by default as many as memory allows a fit.

    If the columns that must stay `as_written` are given, others of plain numbers become floats.
    """
    compaction = Compaction()
    may_all_fit = False
    if pieces.client is None:
        first = pieces.first() if len(pieces.parts) > 1 else pieces.whole()
        rows = len(first) * len(pieces.parts)
        room = most or (affordable_rows(len(first.columns)) if rows > _ALWAYS_AFFORDABLE else rows)
        if pieces.is_whole and rows <= room:
            return TableSample(first, np.ones(rows), np.arange(rows), np.array([0, rows]))
        may_all_fit = rows <= 1.2 * room
        if as_written is not None and rows > _ALWAYS_AFFORDABLE:
            compaction = Compaction.of(first, [*as_written, target or ""])

    while may_all_fit:
        tables, failed = _all_pieces(pieces, compaction, most)
        if not failed and tables:
            starts = np.cumsum([0, *map(len, tables)])
            rows = int(starts[-1])
            return TableSample(joined(tables, pieces.name), np.ones(rows), np.arange(rows), starts)
        compaction, may_all_fit = compaction.without(failed), bool(tables)
    return _stratified(pieces, target, most, seed, compaction)


def _all_pieces(
    pieces: Pieces, compaction: Compaction, most: int | None
) -> tuple[list[Table], set[str]]:
    """The pieces, or none if they have too many rows; and the columns that were not plain."""
    tables, failed, rows = [], set[str](), 0
    for table, own in pieces.map(lambda table, _: compaction.apply(table)):
        tables.append(table)
        failed |= own
        rows += len(table)
        most = most or affordable_rows(len(table.columns))
        if rows > most:
            return [], failed
    return tables, failed


def _stratified(
    pieces: Pieces, target: str | None, most: int | None, seed: int, compaction: Compaction
) -> TableSample:
    sizes, widths, counts = zip(*pieces.map(lambda table, _: _census(table, target)), strict=True)
    starts = np.cumsum([0, *sizes])
    strata = sum(filter(None, counts), Counter[str]())
    if None in counts or len(strata) > _MOST_STRATA:
        strata = Counter({"": int(starts[-1])})
    chances = _chances(strata, most or affordable_rows(widths[0]))

    def choose(table: Table, number: int) -> tuple[Table, set[str], np.ndarray, np.ndarray]:
        if len(table) != sizes[number]:
            raise InputError(f"{table.name} changed while it was being read. Run this again.")
        if len(chances) > 1:
            places, keys = _outcomes(table, target)
            chance = np.array([chances.get(key, 1.0) for key in keys])[places]
        else:
            chance = np.full(len(table), next(iter(chances.values())))
        rows = np.flatnonzero(uniforms(seed, int(starts[number]), len(table)) < chance)
        return *compaction.apply(table.take(rows)), chance[rows], starts[number] + rows

    tables, failed, own_chances, positions = zip(*pieces.map(choose), strict=True)
    if any(failed):
        compaction = compaction.without(set().union(*failed))
        tables, _, own_chances, positions = zip(*pieces.map(choose), strict=True)
    table = joined(list(tables), pieces.name)
    weight = _weights(np.concatenate(own_chances), strata, chances)
    return TableSample(table, weight, np.concatenate(positions), starts)


def _weights(own: np.ndarray, counts: Counter[str], chances: dict[str, float]) -> np.ndarray:
    """The rows that were drawn with one chance stand for exactly the rows that had it."""
    weight = np.ones(len(own))
    for chance in set(chances.values()) - {1.0}:
        drawn = own == chance
        rows = sum(count for key, count in counts.items() if chances[key] == chance)
        weight[drawn] = rows / max(drawn.sum(), 1)
    return weight


def affordable_rows(columns: int) -> int:
    """How many rows of so many columns a fit may hold."""
    rows = int(0.7 * memory_limit() - _RESERVED) // (_ROW_BYTES + _CELL_BYTES * columns)
    return min(max(rows, _ALWAYS_AFFORDABLE // 2), _MOST_ROWS)


def rows_for_classes(columns: int, classes: int) -> int | None:
    """`affordable_rows` if the classes are so many as to lower it, and otherwise None."""
    if classes <= MANY_CLASSES:
        return None
    return affordable_rows(columns + _COLUMNS_PER_CLASS * classes)


def _outcomes(table: Table, target: Any) -> tuple[np.ndarray, list[str]]:
    places, labels = table.labels(*table.require([target], "holds the outcome"))
    return places, [*map(label_key, labels), ""]


def _census(table: Table, target: str | None) -> tuple[int, int, Counter[str] | None]:
    """The rows, the columns, and the rows of each outcome if those are few."""
    counts = None
    if target is not None:
        (column,) = table.require([target], "holds the outcome")
        if table.column(column).n_unique() <= 10 * _MOST_STRATA:
            places, keys = _outcomes(table, target)
            sizes = np.bincount(places % len(keys), minlength=len(keys))  # a blank is the last
            counts = +Counter(dict(zip(keys, sizes.tolist(), strict=True)))
    return len(table), len(table.columns), counts


def _chances(counts: Counter[str], most: int) -> dict[str, float]:
    """Every outcome gets the same room, and from the rarest on passes on what it does not need."""
    chances: dict[str, float] = {}
    room = float(most)
    for key in sorted(counts, key=lambda key: (counts[key], key)):
        outcomes_left = len(counts) - len(chances)
        chances[key] = min(room / outcomes_left / max(counts[key], 1), 1.0)
        room -= chances[key] * counts[key]
    return chances or {"": 1.0}
