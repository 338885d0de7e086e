"""Working on a table's next pieces while the present one is used."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

from weighup.data.memory import memory_limit
from weighup.numerics.threads import serial_blas, thread_count

Result = TypeVar("Result")

_MOST_AT_ONCE = 4  # pieces. Each also uses the shared pool and Polars' own.
_MEMORY_EACH = 2**29  # bytes that the process must be allowed, for each of them


def ahead(tasks: Iterable[Callable[[], Result]]) -> Iterator[Result]:
    """Yield each task's result in order. Only a few are begun early, so memory stays level."""
    threads = max(min(thread_count(), _MOST_AT_ONCE, memory_limit() // _MEMORY_EACH), 1)
    if threads == 1:
        yield from (task() for task in tasks)
        return
    begun: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        with serial_blas():
            for task in tasks:
                begun.append(pool.submit(copy_context().run, task))
                if len(begun) > threads:
                    yield begun.popleft().result()
            while begun:
                yield begun.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
