"""Deciding the requests that are waiting, and making them last before any is answered.

Requests that arrive together share one turn: one lock, one commit of the counts and one write to
the log. The counts are saved first. So a worker that is killed in between may have used up places
for decisions that no client got, but none has a place that was not counted. The answers that a
retry may ask for are saved last, so that none is given again unless it is in the log.
"""

import asyncio
import sqlite3
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from datetime import datetime

from weighup.service.bodies import Record, RefusalError
from weighup.service.log import Log
from weighup.service.retries import Keyed, Replies
from weighup.service.served_model import ServedModel
from weighup.service.state import State

_CASES_IN_TURN = 256  # after which the next request waits, and other workers get the lock
_PAUSE_SECONDS = 2.0


class _PausedError(OSError):
    """A write has only just failed, and is not tried again yet."""


@dataclass(slots=True)
class _Request:
    """Cases, with how many `reasons` each gets. Late outcomes have None for that."""

    records: list[Record]
    reasons: int | None
    keyed: Keyed | None
    answers: "asyncio.Future[list[Record]]"


class Dispatcher:
    """One worker's. Its `model` may be replaced between turns."""

    def __init__(self, model: ServedModel, state: State, log: Log | None) -> None:
        self.model = model
        self.state = state
        self.log = log
        #: When the disk last failed, by `time.monotonic`, and why.
        self.failure: tuple[float, str] | None = None
        self._waiting: list[_Request] = []

    def decide(
        self, cases: list[Record], reasons: int, keyed: Keyed | None = None
    ) -> "asyncio.Future[list[Record]]":
        """Answers for all the cases, or a `RefusalError` and no trace of any."""
        return self._submit(cases, reasons, keyed)

    def add_outcomes(self, outcomes: list[Record]) -> "asyncio.Future[list[Record]]":
        return self._submit(outcomes, None, None)

    def _submit(
        self, records: list[Record], reasons: int | None, keyed: Keyed | None
    ) -> "asyncio.Future[list[Record]]":
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._turn)
        request = _Request(records, reasons, keyed, loop.create_future())
        self._waiting.append(request)
        return request.answers

    def _next_requests(self) -> list[_Request]:
        count = cases = 0
        while count < len(self._waiting) and cases < _CASES_IN_TURN:
            cases += len(self._waiting[count].records)
            count += 1
        taken, self._waiting = self._waiting[:count], self._waiting[count:]
        if self._waiting:
            asyncio.get_running_loop().call_soon(self._turn)
        return [request for request in taken if not request.answers.cancelled()]

    def _turn(self) -> None:
        requests = self._next_requests()
        results: list[list[Record] | Exception]
        needs_state = self.model.needs_state or any(request.keyed for request in requests)
        try:
            with (
                self.log.writing() if self.log else nullcontext() as append,
                self.state.locked() if needs_state else nullcontext(),
            ):
                self._catch_up()
                lines: list[bytes] = []
                now = datetime.now().astimezone()
                replies = Replies(self.state)
                results = [self._answers_once(each, now, lines, replies) for each in requests]
                self._save(lines, append)
                self._keep(replies)
        except (OSError, sqlite3.Error) as error:
            reason = str(getattr(error, "strerror", None) or error)
            if not isinstance(error, _PausedError):
                self.failure = time.monotonic(), reason
            message = f"Nothing was decided or recorded, as the server cannot write: {reason}."
            results = [RefusalError(message, status=503) for _ in requests]
        except Exception as error:  # no client may be left waiting
            results = [error] * len(requests)
        for request, result in zip(requests, results, strict=True):
            if isinstance(result, Exception):
                request.answers.set_exception(result)
            else:
                request.answers.set_result(result)

    def _catch_up(self) -> None:
        past = self.model.past
        if past is None or not past.remembers:
            return
        # After a failed write the past is loaded anew, which is too slow to do for every request.
        if past.is_ahead and self.failure and time.monotonic() - self.failure[0] < _PAUSE_SECONDS:
            raise _PausedError(self.failure[1])
        past.catch_up()

    def _answers_once(
        self, request: _Request, now: datetime, lines: list[bytes], replies: Replies
    ) -> list[Record] | Exception:
        """A request that has been answered under its key gets those answers again."""
        if request.keyed is None:
            return self._answers(request, now, lines)
        try:
            earlier = replies.earlier(request.keyed)
        except RefusalError as error:
            return error
        if earlier is not None:
            return earlier
        answers = self._answers(request, now, lines)
        if not isinstance(answers, Exception):
            replies.add(request.keyed, answers)
        return answers

    def _keep(self, replies: Replies) -> None:
        """The decisions are counted and logged by now, so they are answered even if this fails."""
        try:
            replies.save()
        except sqlite3.Error as error:
            self.failure = time.monotonic(), str(error)

    def _answers(
        self, request: _Request, now: datetime, lines: list[bytes]
    ) -> list[Record] | Exception:
        """Its `lines` are added. A request that fails leaves the others of its turn as they are."""
        checkpoint, events = self.state.checkpoint(), len(self.state.new_events)
        answers: list[Record] = []
        try:
            if request.reasons is None:
                own_lines = self.model.take_outcomes(request.records)
            else:
                own_lines = []
                for case, answer in self.model.decide(request.records, request.reasons, now):
                    if self.log:
                        own_lines.append(self.model.decision_line(case, answer, now))
                    answers.append(answer)
        except (OSError, sqlite3.Error):
            raise
        except Exception as error:
            self.state.back_to(checkpoint)
            if self.model.past and len(self.state.new_events) > events:
                del self.state.new_events[events:]
                self.model.past.must_reload = True
            return error
        lines += own_lines
        return answers

    def _save(self, lines: list[bytes], append: Callable[[bytes], None] | None) -> None:
        if self.model.needs_state:
            self.state.save()
        try:
            if append and lines:
                append(b"".join(lines))
        except OSError:
            if self.model.needs_state:
                with suppress(sqlite3.Error):  # then the places stay used, which is safe
                    self.state.take_back()
            raise
        if (past := self.model.past) and past.remembers:
            past.saved()
