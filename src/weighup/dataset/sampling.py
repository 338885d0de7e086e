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
from weighup.outcomes.base import MOST_CLASSES

_ROW_BYTES, _CELL_BYTES = 6000, 120  # of a fit at its peak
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

    def even(self) -> Table:
        """Some of the rows, with every outcome in its true share."""
        return self.table.take(
            np.flatnonzero(uniforms(1, 0, len(self.weight)) * self.weight.max() < self.weight)
        )

    @property
    def is_whole(self) -> bool:
        return len(self.table) == self.rows


def draw(pieces: Pieces, target: str | None, most: int | None, seed: int = 0) -> TableSample:
    """About `most` rows, by default as many as memory allows a fit."""
    if pieces.is_whole:
        (table,) = pieces.map(lambda table, _: table)
        if len(table) <= (most or 20_000) or len(table) <= (
            most := most or _affordable(len(table.columns))
        ):
            return TableSample(
                table, np.ones(len(table)), np.arange(len(table)), np.array([0, len(table)])
            )
    sizes, widths, counts = zip(*pieces.map(lambda table, _: _census(table, target)), strict=True)
    starts, total = np.cumsum([0, *sizes]), sum(filter(None, counts), Counter[str]())
    classes = (
        total
        if None not in counts and len(total) <= MOST_CLASSES
        else Counter({"": int(starts[-1])})
    )
    chances = _chances(classes, most or _affordable(widths[0]))

    def choose(table: Table, number: int) -> tuple[Table, np.ndarray, np.ndarray]:
        if len(table) != sizes[number]:
            raise InputError(f"{table.name} changed while it was being read. Run this again.")
        places, keys = (
            _outcomes(table, target)
            if len(chances) > 1
            else (np.zeros(len(table), np.intp), list(chances))
        )
        chance = np.array([chances.get(key, 1.0) for key in keys])[places]
        rows = np.flatnonzero(uniforms(seed, int(starts[number]), len(table)) < chance)
        return table.take(rows), 1 / chance[rows], starts[number] + rows

    tables, weights, positions = zip(*pieces.map(choose), strict=True)
    return TableSample(
        joined(list(tables), pieces.name),
        np.concatenate(weights),
        np.concatenate(positions),
        starts,
    )


def _affordable(columns: int) -> int:
    return max(
        int(0.7 * memory_limit() - _RESERVED) // (_ROW_BYTES + _CELL_BYTES * columns), 10_000
    )


def _outcomes(table: Table, target: Any) -> tuple[np.ndarray, list[str]]:
    places, labels = table.labels(*table.require([target], "holds the outcome"))
    return places, [*map(label_key, labels), ""]


def _census(table: Table, target: str | None) -> tuple[int, int, Counter[str] | None]:
    """The rows, the columns, and the rows of each outcome if those are few."""
    if (
        target is None
        or table.column(*table.require([target], "holds the outcome")).n_unique()
        > 10 * MOST_CLASSES
    ):
        return len(table), len(table.columns), None
    places, keys = _outcomes(table, target)
    counts = np.bincount(places % len(keys), minlength=len(keys))
    return len(table), len(table.columns), +Counter(dict(zip(keys, counts.tolist(), strict=True)))


def _chances(counts: Counter[str], most: int) -> dict[str, float]:
    """Every outcome gets the same room, and passes on what it does not need."""
    chances, room = {}, float(most)
    for left, (key, count) in zip(
        range(len(counts), 0, -1), sorted(counts.items(), key=lambda item: item[::-1]), strict=True
    ):
        chances[key] = min(room / left / max(count, 1), 1.0)
        room -= chances[key] * count
    return chances or {"": 1.0}
