"""The HTTP interface of one worker."""

import asyncio
import os
import signal
import sys
import time
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

import orjson
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from weighup.service import access, bodies, retries, schema
from weighup.service.bodies import Record, RefusalError
from weighup.service.dispatcher import Dispatcher
from weighup.service.log import Log
from weighup.service.metrics import Metrics
from weighup.service.model_watch import ModelWatch
from weighup.service.served_model import MODEL_ID
from weighup.service.settings import Settings
from weighup.service.state import State

Endpoint = Callable[[Request], Awaitable[Response]]

_WATCH_SECONDS = 0.25  # between looks at the model file
_SHIFT_SECONDS = 5.0  # between looks at the recent cases
_FAILING_SECONDS = 5.0  # for which a failed write makes the worker unhealthy
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "5"}}


def create_app(settings: Settings | None = None) -> Starlette:
    """The ASGI application. Its settings are by default those that `serve` left for its workers."""
    worker = _Worker(settings or Settings.from_environment())
    routes = [
        Route("/decide", worker.guarded("/decide", worker.decide), methods=["POST"]),
        Route("/outcomes", worker.guarded("/outcomes", worker.outcomes), methods=["POST"]),
        Route("/health", worker.health),
        Route("/metrics", worker.guarded("/metrics", worker.counts)),
        Route("/openapi.json", worker.guarded("/openapi.json", worker.description)),
    ]
    return Starlette(routes=routes, lifespan=worker.lifespan)


class _Worker:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.token = settings.token
        self.parent = os.getppid()
        state = State(settings.state)
        self.watch = ModelWatch(settings, state)
        log = Log(settings.log) if settings.log else None
        self.dispatcher = Dispatcher(self.watch.first(), state, log)
        self.metrics = Metrics(settings.workers)
        self.shifted: list[str] = []

    def guarded(self, path: str, endpoint: Endpoint) -> Endpoint:
        """The endpoint behind the access check, with refusals worded and answers counted."""

        async def answer(request: Request) -> Response:
            start = time.perf_counter()
            try:
                if refusal := access.refusal_of(dict(request.scope["headers"]), self.token):
                    raise refusal
                response = await endpoint(request)
            except RefusalError as error:
                response = _json(error.as_json(), error.status)
            except Exception as error:
                _tell_fault(error)
                response = _json({"error": "The server has a fault.", "column": None}, 500)
            self.metrics.count_request(path, response.status_code, time.perf_counter() - start)
            return response

        return answer

    async def decide(self, request: Request) -> Response:
        reasons = _reasons(request) if request.scope["query_string"] else 0
        cases, is_list = bodies.records_in(await _body(request))
        if not is_list and (queries := self.dispatcher.model.queries):
            message = f"Send all the rows of a {queries.among!r} as one list, as they compete."
            raise RefusalError(message, queries.among)
        key = request.headers.get(retries.HEADER)
        keyed = None if key is None else retries.Keyed.of(key, cases, reasons)
        answers = await _in_kind(self.dispatcher.decide(cases, reasons, keyed), is_list)
        self.metrics.count_decisions(answers)
        return _json(answers if is_list else answers[0])

    async def outcomes(self, request: Request) -> Response:
        if not self.dispatcher.model.has_ids:
            message = "Outcomes have no place on this server. Start it with --log."
            raise RefusalError(message, status=404)
        outcomes, is_list = bodies.records_in(await _body(request))
        await _in_kind(self.dispatcher.add_outcomes(outcomes), is_list)
        self.metrics.outcomes.inc(len(outcomes))
        return _json({"recorded": len(outcomes)})

    async def health(self, request: Request) -> Response:
        """Anyone may learn the status, as a load balancer has no token."""
        failure = self.dispatcher.failure
        is_failing = failure is not None and time.monotonic() - failure[0] < _FAILING_SECONDS
        health: Record = {"status": "failing" if is_failing else "ok"}
        if not access.refusal_of(dict(request.scope["headers"]), self.token):
            health[MODEL_ID] = self.dispatcher.model.id
            health["worker"] = os.getpid()
            health["cannot_write"] = failure[1] if failure and is_failing else None
            health["model_file_refused"] = self.watch.problem
            health["shifted_columns"] = self.shifted
        return _json(health, 503 if is_failing else 200)

    async def counts(self, request: Request) -> Response:
        return Response(self.metrics.text(), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    async def description(self, request: Request) -> Response:
        return _json(schema.openapi(self.dispatcher.model, self.token is not None))

    @asynccontextmanager
    async def lifespan(self, app: Starlette) -> AsyncIterator[None]:
        tasks = [asyncio.create_task(watch()) for watch in (self._watch_model, self._watch_cases)]
        yield
        for task in tasks:
            task.cancel()

    async def _watch_model(self) -> None:
        """A new model is loaded on another thread, while the old one goes on answering."""
        while True:
            self.metrics.model_refused.set(self.watch.problem is not None)
            await asyncio.sleep(_WATCH_SECONDS)
            if self.settings.workers > 1 and os.getppid() != self.parent:
                signal.raise_signal(signal.SIGTERM)  # an orphan would keep the port for ever
            if self.watch.has_changed() and (model := await asyncio.to_thread(self.watch.next)):
                self.dispatcher.model = model
                print(f"Serving model {model.id}.", file=sys.stderr, flush=True)

    async def _watch_cases(self) -> None:
        newest = None
        while True:
            await asyncio.sleep(_SHIFT_SECONDS)
            model = self.dispatcher.model
            if not model.recent or model.recent[-1] is newest:
                continue
            newest = model.recent[-1]
            try:
                self.shifted = await asyncio.to_thread(model.shifted_columns, list(model.recent))
            except Exception as error:
                _tell_fault(error)
            self.metrics.shifted_columns.set(len(self.shifted))


async def _body(request: Request) -> bytes:
    chunks, size = [], 0
    try:
        async for chunk in request.stream():
            size += len(chunk)
            if size > bodies.MOST_BYTES:
                message = f"A body may have {bodies.MOST_BYTES >> 20} MiB. Send fewer cases."
                raise RefusalError(message, status=413)
            chunks.append(chunk)
    except ClientDisconnect:
        raise RefusalError("The body was cut off.", status=400) from None
    return b"".join(chunks)


def _reasons(request: Request) -> int:
    text = request.query_params.get("reasons", "0")
    if text.isascii() and text.isdigit() and len(text) < 9 and int(text) <= schema.MOST_REASONS:
        return int(text)
    raise RefusalError(f"'reasons' must be a whole number from 0 to {schema.MOST_REASONS}.")


async def _in_kind(answers: Awaitable[list[Record]], is_list: bool) -> list[Record]:
    """A refusal has an index only if the records came as a list."""
    try:
        return await answers
    except RefusalError as error:
        error.index = error.index if is_list else None
        raise


def _json(content: Any, status: int = 200) -> Response:
    return Response(orjson.dumps(content), status, _HEADERS.get(status), "application/json")


def _tell_fault(error: Exception) -> None:
    """Where it happened, but not its message, which may quote a case."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    print(f"Error: {type(error).__name__} at\n{frames}", file=sys.stderr, flush=True)
