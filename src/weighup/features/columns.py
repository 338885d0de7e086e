"""What was learned about one column, and how a new table's cells are read by it.

A number is itself, a category is its position among the levels, and a date is seconds since 1970.
NaN stands for whatever is missing, unreadable or was never seen.
"""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cached_property

import numpy as np
import polars as pl

from weighup.data.names import match_labels
from weighup.data.table import Reading, Table
from weighup.features.contents import KINDS, Content, Items

#: The shares at which a number's or a date's quantiles are kept.
SHARES = np.array([0, 0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99, 1])

_MOST_LEVELS = 100_000
_LARGEST = 1e100  # a larger number is a stand-in for a missing one, and its square would overflow
_DAY = 86_400


@dataclass(frozen=True, eq=False)
class Column:
    """`profile` is a category's weight in each level, or the quantiles of a number or a date.

    A blank category is the level "". `cycles` are the parts of a date that repeat in the data.
    `sizes` are the quantiles of a number's distances from zero, where it is not zero. A column of
    text or media has a `content`, and its value is a cell's place among the table's distinct cells.
    """

    name: str
    kind: str
    profile: np.ndarray
    missing_share: float = 0.0
    levels: list[str] = field(default_factory=list)
    cycles: list[str] = field(default_factory=list)
    sizes: np.ndarray | None = None
    content: Content | None = None

    def __post_init__(self) -> None:
        size = {
            "category": len(self.levels),
            "number": len(SHARES),
            "date": len(SHARES),
            "content": 1,
        }[self.kind]
        arrays = [self.profile] if self.sizes is None else [self.profile, self.sizes]
        sound = all(
            a.shape == (size,) and a.dtype == float and np.isfinite(a).all() for a in arrays
        )
        if not (
            sound
            and size
            and bool(self.levels) == (self.kind == "category")
            and (self.content is None) != (self.kind == "content")
            and set(self.cycles) <= _CYCLES.keys()
        ):
            raise ValueError(f"the profile of {self.name!r} does not match its kind")

    @classmethod
    def learn(
        cls, table: Table, name: str, weight: np.ndarray, kind: str | None = None
    ) -> "Column":
        if kind is not None and kind in KINDS:
            places, cells = _distinct_cells(table, name)
            content, items = Content.learn(kind, table, cells)
            table.keep(content, name, _placed(places, items))
            return cls(
                name,
                "content",
                np.zeros(1),
                float(weight[places < 0].sum() / weight.sum()),
                content=content,
            )
        kind = kind or table.kind(name)
        if kind in ("number", "date"):
            values = (table.numbers(name) if kind == "number" else table.dates(name)).values
            if (known := np.abs(values) < _LARGEST).any():
                quantiles = weighted_quantiles(values[known], weight[known], SHARES)
                cycles = _cycles(values[known]) if kind == "date" else []
                sized = known & (values != 0) & (kind == "number")
                sizes = (
                    weighted_quantiles(np.abs(values[sized]), weight[sized], SHARES)
                    if sized.any()
                    else None
                )
                return cls(
                    name,
                    kind,
                    quantiles,
                    float(weight[~known].sum() / weight.sum()),
                    [],
                    cycles,
                    sizes,
                )
        positions, labels = table.labels(name)
        weights, labels = np.bincount(positions + 1, weight, len(labels) + 1), ["", *labels]
        kept = np.sort(
            np.argsort(-weights, kind="stable")[: min(_MOST_LEVELS, np.count_nonzero(weights))]
        )
        return cls(
            name,
            "category",
            weights[kept],
            float(weights[0] / weight.sum()),
            [labels[k] for k in kept],
        )

    def read(self, table: Table, name: str) -> Reading:
        """Read the table's column `name` as this one. An unseen category counts as unreadable."""
        if content := self.content:
            if (known := table.kept(content, name)) is None:
                places, cells = _distinct_cells(table, name)
                table.keep(content, name, known := _placed(places, content.encode(table, cells)))
            return known
        if self.kind != "category":
            return table.numbers(name) if self.kind == "number" else table.dates(name)
        positions, labels = table.labels(name)
        has_blank = self.levels[0] == ""
        places = np.array([*match_labels(labels, self.levels[has_blank:]), -1], dtype=float)
        places = np.where(places < 0, np.nan, places + has_blank)
        places[-1] = 0 if has_blank else np.nan
        values = places[positions]
        return Reading(values, np.flatnonzero(np.isnan(values) & (positions >= 0)))

    @cached_property
    def typical(self) -> float:
        """The commonest level, or the median. Of text or media it is a blank."""
        if self.content:
            return np.nan
        return float(self.profile.argmax() if self.levels else self.profile[len(SHARES) // 2])

    @property
    def width(self) -> int:
        """How many inputs the column gives a model."""
        return 1 + len(self.cycles)

    def inputs(self, values: np.ndarray) -> list[np.ndarray]:
        """The values, then a date's cycles. Gaps are filled in if the training data had none."""
        if self.levels or self.content:
            return [values]
        values = np.where(np.abs(values) < _LARGEST, values, np.nan)
        if not self.missing_share:
            values = np.where(np.isnan(values), self.typical, values)
        return [values, *(_CYCLES[cycle](values) for cycle in self.cycles)]

    def show(self, value: float) -> str:
        """A value in the user's terms."""
        if self.levels:
            return self.levels[int(value)] or "blank"
        if self.kind == "date":
            return (datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=value)).date().isoformat()
        return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"


def _distinct_cells(table: Table, name: str) -> tuple[np.ndarray, pl.Series]:
    cells = table.text(name).str.strip_chars().replace("", None)
    return cells.rank("dense").cast(pl.Int64).fill_null(
        0
    ).to_numpy() - 1, cells.drop_nulls().unique().sort()


def _placed(places: np.ndarray, items: Items) -> Reading:
    unusable = np.isin(places, list(items.problems))
    return Reading(
        np.where(unusable | (places < 0), np.nan, places), np.flatnonzero(unusable), (items, places)
    )


_CYCLES = {
    "season": lambda seconds: seconds / _DAY % 365.2425,
    "weekday": lambda seconds: (seconds // _DAY + 3) % 7,  # Monday is 0
    "hour": lambda seconds: seconds % _DAY / 3600,
}


def _cycles(seconds: np.ndarray) -> list[str]:
    """A cycle tells something new only if the data goes round it, and stops at different points."""
    days = np.ptp(seconds) / _DAY
    enough = {"season": days > 400, "weekday": days > 10, "hour": days > 1.5}
    daily = len(np.unique(seconds // _DAY)) > days / 20
    return [
        c
        for c, go in enough.items()
        if go and np.ptp(_CYCLES[c](seconds)) > 2 and (daily or c != "weekday")
    ]


def weighted_quantiles(values: np.ndarray, weight: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Values that occur, at these shares of the total weight.

    >>> weighted_quantiles(np.array([1.0, 2.0, 3.0]), np.array([1, 1, 8]), np.array([0, 0.5]))
    array([1., 3.])
    """
    order = np.argsort(values)
    passed = weight[order].cumsum()
    return values[
        order[
            np.searchsorted(passed, np.clip(shares, 1e-15, 1 - 1e-15) * passed[-1]).clip(
                max=len(values) - 1
            )
        ]
    ]
