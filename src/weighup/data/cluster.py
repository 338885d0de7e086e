"""Running work on a Dask cluster.

Dask runs a lost worker's tasks again, and results are combined in a fixed order, so a lost worker
changes no answer.
"""

import asyncio
import operator
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from weighup.errors import InputError, MachineError, require_extra

Result = TypeVar("Result")

_PATIENCE = 10  # seconds to wait for a scheduler. A worker gets three times as long.


@contextmanager
def connected(scheduler: Any) -> Iterator[Any]:
    """A client for an address, a given client, or else the present one, if there is any."""
    distributed = require_extra("distributed", "dask")
    if not isinstance(scheduler, str):
        yield scheduler or present_client()
        return
    try:
        client = distributed.Client(scheduler, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {scheduler}. Start one, or check the address."
        ) from error
    try:
        yield client
    finally:
        client.close(timeout=2)


def present_client() -> Any:
    try:
        return require_extra("distributed", "dask").default_client()
    except ValueError:
        return None


def run_on(
    client: Any,
    task: Callable[..., Result],
    parts: Iterable[Any],
    *extras: Callable[[int], Any],
) -> Iterator[Result]:
    """Yield task(part, number) in order. Only a few results wait at any time.

    Each of the `extras` gives, from the number, one more argument. It is called in this process.
    """
    from dask import delayed

    with _failures_named():
        client.wait_for_workers(1, timeout=3 * _PATIENCE)
        shared = client.submit(_held, partial(task), pure=False)
        ahead = 2 * sum(client.nthreads().values())
    waiting = deque[Any]()
    for number, part in enumerate(parts):
        given = part if hasattr(part, "dask") else delayed(_held, pure=False)(part)
        more = [extra(number) for extra in extras]
        with _failures_named(), warnings.catch_warnings():
            # What is sent is a piece's worth. Scattered instead, it would be lost with a worker.
            warnings.filterwarnings("ignore", "Sending large graph")
            call = delayed(operator.call, pure=False)(shared, given, number, *more)
            future = client.compute(call)
        waiting.append(future)
        if len(waiting) > ahead:
            yield from gathered(client, [waiting.popleft()])
    while waiting:
        yield from gathered(client, [waiting.popleft()])


def gathered(client: Any, futures: list[Any], starting: bool = False) -> list[Any]:
    """The futures' results. Dask itself would wait for ever once the last worker has died.

    A cluster that may still be `starting`, as from a queue of jobs, gets any time for its first.
    """
    with _failures_named(futures):
        return client.sync(_watched, client, futures, starting)


async def _watched(client: Any, futures: list[Any], starting: bool) -> list[Any]:
    """This runs in the client's event loop, where its methods can be awaited."""
    gathering = asyncio.ensure_future(client.gather(futures, asynchronous=True))
    try:
        while not gathering.done():
            if starting:
                starting = not await client.nthreads()
            await asyncio.wait([gathering], timeout=_PATIENCE / 5)
            if not (starting or gathering.done()):
                await client.wait_for_workers(1, timeout=3 * _PATIENCE)
        return gathering.result()
    finally:
        gathering.cancel()


@contextmanager
def _failures_named(futures: Sequence[Any] = ()) -> Iterator[None]:
    from distributed import KilledWorker, TimeoutError
    from distributed.client import ClosedClientError

    try:
        yield
    except KilledWorker as error:
        raise MachineError(
            "Workers keep dying on one piece of the table. Give them more memory."
        ) from error
    except (CancelledError, ClosedClientError, OSError, TimeoutError) as error:
        if any(future.status == "error" for future in futures):
            raise  # a task's own, such as from a worker's full disk
        raise MachineError(
            "The Dask scheduler has stopped, or has no workers. Start it, and run this again."
        ) from error


def _held(value: Any) -> Any:
    return value
