"""One shared thread pool, for kernels that release the GIL."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from queue import SimpleQueue
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

#: A light pass over fewer numbers takes under a third of a millisecond. Waking a thread and
#: waiting for it costs about what it would save.
SHORT_PASS = 2**21

_thread = threading.local()


def thread_count() -> int:
    """The CPUs that this process may use, capped by WEIGHUP_NUM_THREADS or OMP_NUM_THREADS."""
    if getattr(_thread, "in_pool", False):
        return 1
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limit = os.environ.get("WEIGHUP_NUM_THREADS") or os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(cpus, int(limit))) if limit.isdecimal() else cpus


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads - 1)


@cache
def _blas_libraries(scipy_loaded: bool) -> list[Any]:
    """The BLAS libraries in this process. SciPy brings its own, which prompts a new look."""
    return ThreadpoolController().select(user_api="blas").lib_controllers


@contextmanager
def serial_blas(wanted: bool = True) -> Iterator[None]:
    """Hold BLAS to one thread. Its idle threads spin, and would take cores from the pool.

    threadpoolctl's own `limit` describes each library first, which outlasts a small prediction.
    """
    libraries = _blas_libraries("scipy.linalg" in sys.modules) if wanted else []
    held = [(library, count) for library in libraries if (count := library.num_threads) != 1]
    try:
        for library, _ in held:
            library.set_num_threads(1)
        yield
    finally:
        for library, count in held:
            library.set_num_threads(count)


if hasattr(os, "register_at_fork"):  # a forked child has none of its parent's threads
    os.register_at_fork(after_in_child=_pool.cache_clear)


def row_blocks(rows: int, width: int, largest: int = 2**20, shares: int = 8) -> list[slice]:
    """Cut rows of `width` numbers into even blocks of about `largest` numbers at most.

    The bounds depend on the shape alone, so sums come out the same on any number of threads.
    A small table stays in one block, since handing it to a thread would cost more than its work.
    A larger one is cut into up to `shares` for the threads' sake.
    """
    size = int(rows) * max(int(width), 1)
    if size <= largest and size < 2**18:
        return [slice(0, rows)]
    to_share = min(shares, 1 << (max(size >> 17, 1).bit_length() - 1))
    count = max(1, min(rows, max(to_share, -(-size // largest))))
    return [slice(rows * block // count, rows * (block + 1) // count) for block in range(count)]


def shares_of_pass(size: int) -> int:
    """The `shares` for one light pass over this many numbers.

    The Python around a block outlasts a pass over an eighth of a middling table.
    """
    return 2 if size < SHORT_PASS else 8


def in_parallel(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Yield function(item) in order. A lone or nested call runs inline.

    The caller works beside the pool, so a short job does not wait for a thread to wake.
    """
    if len(items) < 2 or (threads := thread_count()) == 1:
        return map(function, items)
    return _beside_pool(function, items, threads)


def on_this_thread(function: Callable[[Item], Result], item: Item) -> Result:
    """function(item), within which `in_parallel` uses no other thread."""
    before = getattr(_thread, "in_pool", False)
    _thread.in_pool = True
    try:
        return function(item)
    finally:
        _thread.in_pool = before


def _beside_pool(
    function: Callable[[Item], Result], items: Sequence[Item], threads: int
) -> Iterator[Result]:
    waiting, finished = deque(enumerate(items)), SimpleQueue[tuple[int, Any, Any]]()

    def work_on_one() -> bool:
        try:
            turn, item = waiting.popleft()
        except IndexError:
            return False
        try:
            finished.put((turn, on_this_thread(function, item), None))
        except BaseException as error:
            finished.put((turn, None, error))
        return True

    def work() -> None:
        while work_on_one():
            pass

    with serial_blas():
        try:
            for _ in range(min(threads, len(items)) - 1):
                _pool(threads).submit(work)
            early: dict[int, Any] = {}
            for wanted in range(len(items)):
                while wanted not in early:
                    if finished.empty():
                        work_on_one()
                    turn, result, error = finished.get()
                    early[turn] = result, error
                    if error is not None:
                        waiting.clear()  # the earlier items have begun, and their errors come first
                result, error = early.pop(wanted)
                if error is not None:
                    raise error
                yield result
        finally:
            waiting.clear()
