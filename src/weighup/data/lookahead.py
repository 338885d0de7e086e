"""Working on a table's next pieces while the present one is used."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

from weighup.numerics.threads import serial_blas, thread_count

Result = TypeVar("Result")

_MOST_AT_ONCE = 4  # pieces. Each also uses the shared pool and Polars' own.


def ahead(tasks: Iterable[Callable[[], Result]]) -> Iterator[Result]:
    """Yield each task's result in order. Only a few are begun early, so memory stays level."""
    threads = min(thread_count(), _MOST_AT_ONCE)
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
