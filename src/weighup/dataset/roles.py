"""The parts that particular columns play, as the user gave them or the fit found them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from weighup.data.table import Table
from weighup.dataset.subject_column import MOST_OF_ONE
from weighup.dataset.time_column import moments
from weighup.errors import InputError

#: The derived column that shifts the log odds of all the rows of a query, if one of them wins.
QUERY_SHIFT = "(shift of its query)"


@dataclass(frozen=True)
class Roles:
    """Column names as the table spells them."""

    weight: str | None = None
    exposure: str | None = None
    group: str | None = None
    time: str | None = None
    drop: list[str] = field(default_factory=list)
    keep: list[str] = field(default_factory=list)
    increasing: list[str] = field(default_factory=list)
    decreasing: list[str] = field(default_factory=list)
    protect: list[str] = field(default_factory=list)
    #: The unit in which the exposure, or the entry, was written, as `Column` has it.
    exposure_unit: str | None = None
    #: Which of "time" and "group" the fit found, and the user did not name.
    found: list[str] = field(default_factory=list)
    #: How long each case has already run, if the outcome takes time.
    entry: str | None = None
    #: What was done to each past case, if that changes the outcome, and its known chance.
    action: str | None = None
    propensity: str | None = None
    #: How long after its time a case's outcome is known. The forward test leaves that gap.
    known_after: float = 0.0
    #: Whose each case is, if that is no `group` because their history is used. It guards privacy.
    subject: str | None = None

    @classmethod
    def of(cls, table: Table, target: str, **given: str | Iterable[str] | None) -> "Roles":
        found: dict[str, list[str]] = {}
        for role, names in given.items():
            names = [names] if isinstance(names, str) else list(names or ())
            found[role] = list(dict.fromkeys(table.require(map(str, names), f"--{role} names")))
            if target in found[role] and role != "keep":
                raise InputError(f"{target!r} is the target, so --{role} cannot name it too.")
        for first, second in _EXCLUSIVE:
            if both := set(found.get(first, ())) & set(found.get(second, ())):
                name = min(both)
                raise InputError(
                    f"--{first} and --{second} both name {name!r}. Leave one of them out."
                )
        single = {f.name for f in fields(cls) if f.default is None}
        roles: dict[str, Any] = found | {
            role: next(iter(found.get(role, ())), None) for role in single
        }
        if column := roles["exposure"] or roles["entry"]:
            roles["exposure_unit"] = table.unit(column)
        return cls(**roles)

    @property
    def unused(self) -> set[str | None]:
        """Columns that the model must not read."""
        unused = {self.weight, self.exposure, self.group, *self.drop, *self.protect}
        return (unused - set(self.keep)) | {self.action, self.propensity, self.entry}

    def direction(self, name: str) -> int:
        return (name in self.increasing) - (name in self.decreasing)

    def weights(self, table: Table) -> np.ndarray:
        """Each row's weight: 1 if the table has no weight column."""
        if self.weight is None or (column := table.find(self.weight)) is None:
            return np.ones(len(table))
        weights = table.strict_numbers(column, "a weight", table.unit(column))
        usable = weights >= 0
        if not usable.all():
            row = int(usable.argmin())
            raise InputError(
                f"{table.where(row, column)}: a weight must be a number of 0 or more. Fill it in."
            )
        return weights

    @property
    def offset_column(self) -> str | None:
        """The column that the head reads beside the scores, if there is one."""
        return self.exposure or self.entry

    def offset_of(self, number: float) -> float:
        """`offsets` for one plain number of that column. It is NaN if that is not usable."""
        if self.entry is not None:
            return number if 0 <= number < math.inf else math.nan
        return math.log(number) if number > 0 else math.nan

    def offsets(self, table: Table, counts: np.ndarray | None = None) -> np.ndarray:
        """The logarithm of each row's exposure, or how long it has run, or its query's shift, or
        else 0."""
        if QUERY_SHIFT in table.columns:
            return table.cells[QUERY_SHIFT].to_numpy().copy()
        if self.entry is not None:
            return self._elapsed(table, self.entry)
        if self.exposure is None:
            return np.zeros(len(table))
        (column,) = table.require([self.exposure], "holds the exposure")
        exposures = table.strict_numbers(column, "an exposure", self.exposure_unit)
        may_be_zero = True if counts is None else counts == 0
        usable = (exposures > 0) | ((exposures == 0) & may_be_zero)
        if not usable.all():
            row = int(usable.argmin())
            raise InputError(
                f"{table.where(row, column)}: an exposure must be a number above 0, or 0 if "
                "nothing was counted. Fill it in."
            )
        return np.log(np.maximum(exposures, 1e-30))

    def _elapsed(self, table: Table, name: str) -> np.ndarray:
        (column,) = table.require([name], "says how long each case has run, 0 if it is new")
        elapsed = table.strict_numbers(column, "the time that a case has run", self.exposure_unit)
        for row in np.flatnonzero(~(elapsed >= 0))[:1]:
            raise InputError(
                f"{table.where(row, column)}: the time that a case has run must be a number of 0 "
                "or more. Fill it in."
            )
        return elapsed

    def groups(self, table: Table) -> np.ndarray | None:
        """Each row's group. A row without one is a group of its own."""
        if self.group is None or (column := table.find(self.group)) is None:
            return None
        positions, labels = table.labels(column)
        if "group" in self.found and len(labels) > 1 / MOST_OF_ONE:
            sizes = np.bincount(positions + 1)[positions + 1]
            positions = np.where(sizes > MOST_OF_ONE * len(table), -1, positions)
        return np.where(positions < 0, len(labels) + np.arange(len(table)), positions)

    def times(self, table: Table) -> np.ndarray | None:
        """Each row's time, if the table has the column. A row without one comes first."""
        if self.time is None or (column := table.find(self.time)) is None:
            return None
        times = moments(table, column)
        known = np.isfinite(times)
        return np.where(known, times, times[known].min() - 1) if known.any() else None

    def require_times(self, table: Table) -> None:
        """A column that the user named for the time must have one in every row."""
        if self.time is None:
            return
        dated = np.isfinite(moments(table, self.time))
        if not dated.all():
            row = int(dated.argmin())
            raise InputError(
                f"{table.where(row, self.time)}: --time needs a date or a number in every row. "
                "Correct it."
            )


_EXCLUSIVE = [
    ("group", "time"),
    *(
        ("action", role)
        for role in ("propensity", "weight", "exposure", "group", "time", "protect")
    ),
    ("increasing", "decreasing"),
    ("keep", "drop"),
    ("keep", "protect"),
    *((bound, out) for bound in ("increasing", "decreasing") for out in ("drop", "protect")),
]
