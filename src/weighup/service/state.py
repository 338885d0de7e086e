"""What the workers share, and what outlasts them: the places handed out, the cases and
outcomes that a history must remember, and the answers to requests that may come again.

It is one SQLite file. A worker holds its lock from reading a count until the decisions are logged.
"""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from weighup.decisions.budget import Account
from weighup.decisions.costs import Costs
from weighup.decisions.rationing import Counter, Usage
from weighup.errors import InputError
from weighup.service.log import PRIVATE_MODE, lock_beside

#: Marks the file as ours: "wgup".
_APPLICATION_ID = 0x77677570
_TABLES = """
CREATE TABLE IF NOT EXISTS counters (
    capacity TEXT NOT NULL, key TEXT NOT NULL, counter TEXT NOT NULL, UNIQUE (capacity, key)
);
CREATE INDEX IF NOT EXISTS counters_in_order ON counters (capacity);
CREATE TABLE IF NOT EXISTS events (
    number INTEGER PRIMARY KEY AUTOINCREMENT, decision_id TEXT NOT NULL,
    is_outcome INTEGER NOT NULL, time REAL, record TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS events_of_decision ON events (decision_id);
CREATE TABLE IF NOT EXISTS replies (
    key TEXT PRIMARY KEY, time REAL NOT NULL, digest BLOB NOT NULL, answers BLOB NOT NULL
);
CREATE INDEX IF NOT EXISTS replies_by_age ON replies (time);
"""

#: A capacity, and the period or the value of a column that draws on it. Both are JSON.
Address = tuple[str, str]
_BUDGET = ('"budget"', "null")


class Event(NamedTuple):
    """A case that was decided, or the same with its outcome. The `record` is JSON."""

    decision_id: str
    is_outcome: bool
    time: float
    record: str


class State:
    """The file is made when it is first needed. All that follows happens within `locked`."""

    def __init__(self, path: str) -> None:
        self.path = Path(path).expanduser().resolve()
        self.lock = lock_beside(self.path)
        self._link: sqlite3.Connection | None = None
        #: The counters at hand, and what the file held for each when it was read.
        self.counters: dict[Address, Any] = {}
        self._as_read: dict[Address, str | None] = {}
        self.new_events: list[Event] = []

    def check(self) -> None:
        """Refuse a place that cannot be written, or a file that holds something else."""
        try:
            with self.lock:
                self.connected().close()
        except (sqlite3.Error, OSError) as error:
            raise InputError(
                f"Cannot keep the server's state in {self.path}: {error}. Name another file with "
                "--state."
            ) from error

    def connected(self) -> sqlite3.Connection:
        if not self.path.exists():
            self.path.touch(PRIVATE_MODE)  # SQLite gives its own files the same mode
        link = sqlite3.connect(self.path, check_same_thread=False)
        (mark,) = link.execute("PRAGMA application_id").fetchone()
        if mark != _APPLICATION_ID:
            if link.execute("SELECT 1 FROM sqlite_master").fetchone():
                raise sqlite3.DatabaseError("it is another program's database")
            link.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
        link.executescript(f"PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; {_TABLES}")
        return link

    @property
    def link(self) -> sqlite3.Connection:
        if self._link is None:
            self._link = self.connected()
        return self._link

    def usage_for(self, costs: Costs) -> Usage:
        """A `Usage` that counts in the file.

        "200 per day" and "250 per day" are one capacity, so a new limit goes on from today's count.
        """
        usage = _StoredUsage(self)
        for action, limit in costs.limit_of.items():
            unit = [limit.period, limit.column] if limit.is_grouped else limit.written
            stored: Any = _StoredCounters(self, json.dumps([action, unit]))
            usage.counters[action, limit.written] = stored
        return usage

    @contextmanager
    def locked(self) -> Iterator[None]:
        """What is not saved within the block is forgotten."""
        with self.lock:
            try:
                yield
            finally:
                self.counters.clear()
                self._as_read.clear()
                self.new_events.clear()

    def checkpoint(self) -> dict[Address, Any]:
        """For `back_to`, which undoes whatever has been counted since."""
        return {address: copy(counter) for address, counter in self.counters.items()}

    def back_to(self, checkpoint: dict[Address, Any]) -> None:
        self.counters = checkpoint

    def counter_at(self, address: Address, kind: type = Counter) -> Any:
        """The counter, or the budget's account, or None if it has not begun."""
        if address not in self.counters:
            query = "SELECT counter FROM counters WHERE capacity = ? AND key = ?"
            (stored,) = self.link.execute(query, address).fetchone() or (None,)
            self._as_read[address] = stored
            if stored is not None:
                self.counters[address] = kind(**json.loads(stored))
        return self.counters.get(address)

    @staticmethod
    def events(
        link: sqlite3.Connection, after: int, since: float
    ) -> Iterator[tuple[int, bool, Any]]:
        """The number, kind and record of each event after this number that is not too old."""
        query = "SELECT number, is_outcome, record FROM events WHERE number > ? AND time >= ?"
        for number, is_outcome, record in link.execute(f"{query} ORDER BY number", (after, since)):
            yield number, bool(is_outcome), json.loads(record)

    def last_event(self) -> int:
        return self.link.execute("SELECT max(number) FROM events").fetchone()[0] or 0

    def case_of(self, decision_id: str) -> Any:
        query = "SELECT record FROM events WHERE decision_id = ? AND NOT is_outcome"
        found = self.link.execute(query, (decision_id,)).fetchone()
        return found and json.loads(found[0])

    def save(self) -> None:
        """Write the counters at hand and the new events, all or none."""
        with self.link as link:
            self._write({at: json.dumps(asdict(each)) for at, each in self.counters.items()})
            link.executemany("INSERT INTO events VALUES (NULL, ?, ?, ?, ?)", self.new_events)

    def take_back(self) -> None:
        """Undo `save`, for decisions that no client will get."""
        with self.link as link:
            self._write(self._as_read)
            first = self.last_event() - len(self.new_events)
            link.execute("DELETE FROM events WHERE number > ?", (first,))

    def _write(self, counters: dict[Address, Any]) -> None:
        for address, counter in counters.items():
            if counter is None:
                self.link.execute("DELETE FROM counters WHERE capacity = ? AND key = ?", address)
            else:
                self.link.execute(
                    "INSERT INTO counters VALUES (?, ?, ?) "
                    "ON CONFLICT (capacity, key) DO UPDATE SET counter = excluded.counter",
                    (*address, counter),
                )


class _StoredUsage(Usage):
    """The budget's account is read from the file whenever it is asked for."""

    def __init__(self, state: State) -> None:
        self.state = state
        self.counters = {}
        self.luck = None

    @property
    def account(self) -> Account:  # type: ignore[override]
        stored = self.state.counter_at(_BUDGET, Account)
        return self.state.counters.setdefault(_BUDGET, stored or Account())


class _StoredCounters:
    """One capacity's counters by their keys, in the order in which they began, as a dict's are."""

    def __init__(self, state: State, capacity: str) -> None:
        self.state = state
        self.capacity = capacity

    def __contains__(self, key: Any) -> bool:
        return self.state.counter_at(self._address(key)) is not None

    def __getitem__(self, key: Any) -> Counter:
        if (counter := self.state.counter_at(self._address(key))) is None:
            raise KeyError(key)
        return counter

    def __setitem__(self, key: Any, counter: Counter) -> None:
        self.state.counters[self._address(key)] = counter

    def __reversed__(self) -> Iterator[Any]:
        query = "SELECT key FROM counters WHERE capacity = ? ORDER BY rowid DESC LIMIT 100"
        saved = [key for (key,) in self.state.link.execute(query, (self.capacity,))]
        at_hand = [key for capacity, key in self.state.counters if capacity == self.capacity]
        unsaved = [key for key in reversed(at_hand) if key not in saved]
        return map(json.loads, [*unsaved, *saved])

    def _address(self, key: Any) -> Address:
        return self.capacity, json.dumps(key)
