"""As many of a table's rows as may be held, with every row of a rare outcome among them.

A row is chosen by its outcome and its position alone, so the sample is the same however the table
is cut up. Each chosen row weighs as many as it stands for.
"""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from weighup.data.joining import joined
from weighup.data.memory import memory_limit
from weighup.data.names import label_key
from weighup.data.pieces import Pieces
from weighup.data.source import uniforms
from weighup.data.table import Table
from weighup.errors import InputError
from weighup.outcomes.labelled import MOST_CLASSES

_ROW_BYTES, _CELL_BYTES = 6000, 120  # of a fit at its peak
_ALWAYS_AFFORDABLE = 20_000  # rows
_RESERVED = 500 * 2**20  # for the libraries, and for one piece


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


def draw(pieces: Pieces, target: str | None, most: int | None, seed: int = 0) -> TableSample:
    """About `most` rows, by default as many as memory allows a fit."""
    if pieces.is_whole:
        (table,) = pieces.map(lambda table, _: table)
        rows = len(table)
        if most is None and rows > _ALWAYS_AFFORDABLE:
            most = _affordable(len(table.columns))
        if most is None or rows <= most:
            return TableSample(table, np.ones(rows), np.arange(rows), np.array([0, rows]))

    sizes, widths, counts = zip(*pieces.map(lambda table, _: _census(table, target)), strict=True)
    starts = np.cumsum([0, *sizes])
    strata = sum(filter(None, counts), Counter[str]())
    if None in counts or len(strata) > MOST_CLASSES:
        strata = Counter({"": int(starts[-1])})
    chances = _chances(strata, most or _affordable(widths[0]))

    def choose(table: Table, number: int) -> tuple[Table, np.ndarray, np.ndarray]:
        if len(table) != sizes[number]:
            raise InputError(f"{table.name} changed while it was being read. Run this again.")
        if len(chances) > 1:
            places, keys = _outcomes(table, target)
            chance = np.array([chances.get(key, 1.0) for key in keys])[places]
        else:
            chance = np.full(len(table), next(iter(chances.values())))
        rows = np.flatnonzero(uniforms(seed, int(starts[number]), len(table)) < chance)
        return table.take(rows), 1 / chance[rows], starts[number] + rows

    tables, weights, positions = zip(*pieces.map(choose), strict=True)
    table = joined(list(tables), pieces.name)
    return TableSample(table, np.concatenate(weights), np.concatenate(positions), starts)


def _affordable(columns: int) -> int:
    return max(
        int(0.7 * memory_limit() - _RESERVED) // (_ROW_BYTES + _CELL_BYTES * columns), 10_000
    )


def _outcomes(table: Table, target: Any) -> tuple[np.ndarray, list[str]]:
    places, labels = table.labels(*table.require([target], "holds the outcome"))
    return places, [*map(label_key, labels), ""]


def _census(table: Table, target: str | None) -> tuple[int, int, Counter[str] | None]:
    """The rows, the columns, and the rows of each outcome if those are few."""
    counts = None
    if target is not None:
        (column,) = table.require([target], "holds the outcome")
        if table.column(column).n_unique() <= 10 * MOST_CLASSES:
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
