"""What was learned about one column, and how a new table's cells are read by it.

A number is itself, a category is its position among the levels, and a date is seconds since 1970.
NaN stands for whatever is missing, unreadable or was never seen.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from weighup.data.names import label_key, label_matcher
from weighup.data.table import Reading, Table
from weighup.features.columns.embedded import KINDS, Content, Items
from weighup.features.spellings import spellings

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
    #: How many different values a number had, or 0 if that is not known.
    distinct: int = 0
    #: The unit in which a number was written: "" for none, and None if that is not known.
    unit: str | None = None
    #: Numbers that stand for a missing value, such as −999.
    missing_codes: list[float] = field(default_factory=list)
    #: Whether a date's hours are those of the clock as it is "written", or of "utc".
    clock: str = "written"
    #: A date's two-digit year is one of the hundred that end with this one.
    last_year: int | None = None
    #: Of a column that moves on with time: the least and greatest value that the model is given.
    #: Beyond them its trend stays level, and if they are equal it has no trend.
    window: list[float] = field(default_factory=list)
    #: The share of a category's rows whose levels were too rare to keep. They count as unseen.
    rare_share: float = 0.0
    #: Further spellings of levels, by their `label_key`, each with its level's position.
    aliases: dict[str, int] = field(default_factory=dict)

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
            and len(self.window) in (0, 2)
            and all(0 <= place < size for place in self.aliases.values())
        ):
            raise ValueError(f"the profile of {self.name!r} does not match its kind")

    @classmethod
    def learn(
        cls, table: Table, name: str, weight: np.ndarray, kind: str | None = None
    ) -> "Column":
        """From the rows of these weights. `kind` overrules what the cells look like."""
        if kind is not None and kind in KINDS:
            return cls._of_content(table, name, weight, kind)
        kind = kind or table.kind(name)
        if kind == "number":
            unit = table.unit(name)
            values = table.numbers(name, unit).values
            if (np.abs(values) < _LARGEST).any():
                return replace(cls.of_values(name, kind, values, weight), unit=unit)
        if kind == "date":
            values = table.clock(name).values
            if np.isfinite(values).any():
                column = cls.of_values(name, kind, values, weight)
                return replace(column, last_year=table.last_year(name))
        return cls.of_labels(name, *table.labels(name), weight)

    @classmethod
    def _of_content(cls, table: Table, name: str, weight: np.ndarray, kind: str) -> "Column":
        places, cells = _distinct_cells(table, name)
        content, items = Content.learn(kind, table, cells)
        table.keep(content, name, _placed(places, items))
        missing_share = float(weight[places < 0].sum() / weight.sum())
        return cls(name, "content", np.zeros(1), missing_share, content=content)

    @classmethod
    def of_values(cls, name: str, kind: str, values: np.ndarray, weight: np.ndarray) -> "Column":
        """A number or a date, from values of which some are known."""
        known = np.abs(values) < _LARGEST
        missing_share = float(weight[~known].sum() / weight.sum())
        values, weight = values[known], weight[known]
        profile = weighted_quantiles(values, weight, SHARES)
        if kind == "date":
            return cls(name, kind, profile, missing_share, cycles=_cycles(values))
        sized, sizes = values != 0, None
        if sized.any():
            sizes = weighted_quantiles(np.abs(values[sized]), weight[sized], SHARES)
        distinct = pl.Series(values).n_unique()
        return cls(name, kind, profile, missing_share, sizes=sizes, distinct=distinct)

    @classmethod
    def of_labels(
        cls, name: str, positions: np.ndarray, labels: list[str], weight: np.ndarray
    ) -> "Column":
        """A category, from each row's position among the labels, which is −1 for a blank."""
        labels = ["", *labels]
        weights = np.bincount(positions + 1, weight, len(labels))
        count = min(_MOST_LEVELS, np.count_nonzero(weights))
        kept = np.sort(np.argsort(-weights, kind="stable")[:count])
        missing_share = float(weights[0] / weight.sum())
        return cls(name, "category", weights[kept], missing_share, [labels[k] for k in kept])

    def read(self, table: Table, name: str) -> Reading:
        """Read the table's column `name` as this one. An unseen category counts as unreadable."""
        if content := self.content:
            if (known := table.kept(content, name)) is None:
                places, cells = _distinct_cells(table, name)
                table.keep(content, name, known := _placed(places, content.encode(table, cells)))
            return known
        if self.kind == "date":
            read = table.clock if self.clock == "written" else table.dates
            return read(name, self.last_year)
        if self.kind == "number":
            return self._read_numbers(table, name)
        positions, written = spellings(table, name)
        blank = 0 if self.levels[0] == "" else -1
        places = np.array([*map(self.level_of, written), blank], dtype=float)
        values = np.where(places < 0, np.nan, places)[positions]
        return Reading(values, np.flatnonzero(np.isnan(values) & (positions >= 0)))

    def _read_numbers(self, table: Table, name: str) -> Reading:
        reading = table.numbers(name, self.unit)
        if not self.missing_codes and self.unit != "%":
            return reading
        is_code = np.isin(reading.values, self.missing_codes)
        lacks_sign = self.lacks_percent_sign(reading.values) & ~is_code
        values = np.where(is_code | lacks_sign, np.nan, reading.values)
        return Reading(values, np.union1d(reading.unreadable, np.flatnonzero(lacks_sign)))

    def lacks_percent_sign(self, values: Any) -> Any:
        """Whether numbers are too large to be shares, as 20 is where the fit had 20%."""
        largest = max(1.0, 3 * abs(self.profile[0]), 3 * abs(self.profile[-1]))
        return (self.unit == "%") & (abs(values) > largest)

    def level_of(self, text: str) -> int:
        """The position of the level that a cell which is not blank spells, or −1."""
        place = self._match(text)
        if place < 0:
            return self.aliases.get(label_key(text), -1)
        return place + (self.levels[0] == "")

    @cached_property
    def _match(self) -> Callable[[object], int]:
        return label_matcher(level for level in self.levels if level)

    def __getstate__(self) -> dict[str, object]:
        return {name: part for name, part in vars(self).items() if name != "_match"}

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
        """The values within the window, then a date's cycles.

        Gaps are filled in if the training data had none.
        """
        if self.levels or self.content:
            return [values]
        values = np.where(np.abs(values) < _LARGEST, values, np.nan)
        if not self.missing_share:
            values = np.where(np.isnan(values), self.typical, values)
        trend = values.clip(self.window[0], self.window[1]) if self.window else values
        return [trend, *(_CYCLES[cycle](values) for cycle in self.cycles)]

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


def _month(seconds: np.ndarray) -> np.ndarray:
    """The calendar's month, from 0 for January."""
    known = np.isfinite(seconds)
    moments = np.where(known, seconds, 0).astype(np.int64).astype("datetime64[s]")
    return np.where(known, moments.astype("datetime64[M]").astype(np.int64) % 12, np.nan)


_CYCLES = {
    "season": lambda seconds: seconds / _DAY % 365.2425,
    "month": _month,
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
