"""The other tables that a user gives: joined ones, and the earlier rows of the cases' own log."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from weighup.errors import InputError

_WRITTEN = re.compile(r"(?P<table>.+)\s+on\s+(?P<on>.+?)(?:\s+at\s+(?P<at>.+))?")


@dataclass(frozen=True, eq=False)
class Join:
    """Another table, whose matching rows describe each case. It never multiplies the cases.

    Parameters
    ----------
    table : A table, in any form that `fit` takes.
    on : The key column, or a list of them. If the tables name it differently, a dict from the
        cases' name to this table's. After the fit it may be left out.
    at : This table's time column. Only rows strictly before a case then count. False or "none"
        says that every row was known before every case, though the table has dates.
    name : What reasons call the table. By default its file's name.

    >>> Join.of("data/repayments.csv on customer=client_id at paid_on").pairs
    {'customer': 'client_id'}
    """

    table: Any
    on: str | Iterable[str] | Mapping[str, str] | None = None
    at: str | bool | None = None
    name: str | None = None

    @classmethod
    def of(cls, given: Any) -> "Join":
        """From a `Join`, the text "TABLE on KEY [at TIME]", or a bare table."""
        if isinstance(given, Join):
            return given
        written = _WRITTEN.fullmatch(given.strip()) if isinstance(given, str) else None
        if written is None or os.path.exists(given):  # noqa: PTH110 (it never raises)
            return cls(given)
        pairs = {}
        for key in written["on"].split(","):
            own, _, other = key.partition("=")
            pairs[_unquoted(own)] = _unquoted(other or own)
        return cls(_unquoted(written["table"]), pairs, written["at"] and _unquoted(written["at"]))

    @property
    def pairs(self) -> dict[str, str]:
        """From the cases' name for each key column to this table's."""
        if isinstance(self.on, Mapping):
            return {str(own): str(other) for own, other in self.on.items()}
        names = [self.on] if isinstance(self.on, str) else self.on or ()
        return {str(name): str(name) for name in names}

    @property
    def is_declared_undated(self) -> bool:
        return self.at is False or str(self.at or "").lower() == "none"

    @property
    def time(self) -> str | None:
        """The name of its time column, if it has one."""
        return None if self.at is None or self.is_declared_undated else str(self.at)

    def label(self, place: int) -> str:
        """A word for the table, which is at this place among the joins."""
        if self.name:
            return self.name
        if isinstance(self.table, str | os.PathLike):
            stem = Path(self.table).name.split(".")[0].strip("*?-_")
            return stem or Path(self.table).parent.name or f"table {place + 1}"
        return f"table {place + 1}"


@dataclass(frozen=True, eq=False)
class OtherTables:
    """What a command was given beside its cases. Each is the parameter that has its name."""

    past: Any = None
    join: Any = None
    as_of: Any = None

    @property
    def joins(self) -> list[Join]:
        if self.join is None:
            return []
        is_several = isinstance(self.join, list | tuple)
        return [Join.of(each) for each in (self.join if is_several else [self.join])]

    @property
    def tables(self) -> list[Any]:
        """All of them, as they were given."""
        return [*([] if self.past is None else [self.past]), *(join.table for join in self.joins)]


def require_key(join: Join, label: str) -> None:
    if not join.pairs:
        raise InputError(
            f'--join does not say how to match {label}. Write "TABLE on KEY", or "TABLE on KEY at '
            'TIME" if its rows are dated.'
        )


def _unquoted(text: str) -> str:
    text = text.strip()
    is_quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
    return text[1:-1] if is_quoted else text
