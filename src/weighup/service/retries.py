"""Answering a request that is sent again as it was answered first, and counting it once.

A client that got no answer cannot tell whether its case was decided. If it gave the request an
`Idempotency-Key`, it may simply send it again.
"""

import hashlib
import json
import time
from typing import NamedTuple

import orjson

from weighup.service.bodies import Record, RefusalError
from weighup.service.state import State

HEADER = "Idempotency-Key"
MOST_KEY_CHARACTERS = 255
KEPT_SECONDS = 24 * 3600


class Keyed(NamedTuple):
    """A request's key, and the hash of what it asked."""

    key: str
    digest: bytes

    @classmethod
    def of(cls, key: str, cases: list[Record], reasons: int) -> "Keyed":
        if not 0 < len(key) <= MOST_KEY_CHARACTERS:
            raise RefusalError(
                f"An {HEADER} has 1 to {MOST_KEY_CHARACTERS} characters. Use a random UUID."
            )
        asked = json.dumps([cases, reasons], sort_keys=True)
        return cls(key, hashlib.sha256(asked.encode()).digest())


class Replies:
    """The answers to keyed requests, for one turn within the state's lock."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._now = time.time()
        self._new: dict[str, tuple[bytes, bytes]] = {}

    def earlier(self, request: Keyed) -> list[Record] | None:
        found = self._new.get(request.key)
        if found is None:
            query = "SELECT digest, answers FROM replies WHERE key = ? AND time > ?"
            values = request.key, self._now - KEPT_SECONDS
            found = self._state.link.execute(query, values).fetchone()
        if found is None:
            return None
        digest, answers = found
        if digest != request.digest:
            raise RefusalError(
                f"This {HEADER} came with another request before. Give each request its own."
            )
        return orjson.loads(answers)

    def add(self, request: Keyed, answers: list[Record]) -> None:
        self._new[request.key] = request.digest, orjson.dumps(answers)

    def save(self) -> None:
        if not self._new:
            return
        rows = [(key, self._now, *reply) for key, reply in self._new.items()]
        with self._state.link as link:
            link.execute("DELETE FROM replies WHERE time <= ?", (self._now - KEPT_SECONDS,))
            link.executemany("INSERT INTO replies VALUES (?, ?, ?, ?)", rows)
