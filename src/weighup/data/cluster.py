"""Dask: pieces of a table run on a cluster, and arrays and frames as a `Source`.

Dask runs a lost worker's tasks again, and results are combined in a fixed order, so a lost worker
changes no answer.
"""

import operator
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial, reduce
from typing import Any, TypeVar

import numpy as np

from weighup.data.source import Block, Source, raw_block
from weighup.errors import InputError, require_extra

Result = TypeVar("Result")

_PATIENCE = 10  # seconds to wait for a scheduler
_FAN = 16  # summaries that one task adds up


@contextmanager
def connected(scheduler: Any) -> Iterator[Any]:
    """A client for an address, a given client, or else the present one, if there is any."""
    distributed = require_extra("distributed", "dask")
    if not isinstance(scheduler, str):
        yield scheduler or _present_client()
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


def _present_client() -> Any:
    try:
        return require_extra("distributed", "dask").default_client()
    except ValueError:
        return None


def run_on(client: Any, task: Callable[[Any, int], Result], parts: list[Any]) -> Iterator[Result]:
    """Yield task(part, number) in order. Only a few results wait at any time."""
    from dask import delayed
    from distributed import KilledWorker, TimeoutError
    from distributed.client import ClosedClientError

    try:
        client.wait_for_workers(1, timeout=3 * _PATIENCE)
        shared, waiting = client.submit(_held, partial(task), pure=False), deque[Any]()
        ahead = 2 * sum(client.nthreads().values())
        for number, part in enumerate(parts):
            given = part if hasattr(part, "dask") else delayed(_held, pure=False)(part)
            waiting.append(
                client.compute(delayed(operator.call, pure=False)(shared, given, number))
            )
            if len(waiting) > ahead:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    except KilledWorker as error:
        raise InputError(
            "Workers keep dying on one piece of the table. Give them more memory."
        ) from error
    except (CancelledError, ClosedClientError, OSError, TimeoutError) as error:
        raise InputError(
            "The Dask scheduler has stopped, or has no workers. Start it, and run this again."
        ) from error


def _held(value: Any) -> Any:
    return value


class Partitions(Source):
    """The rows of a Dask array or frame, with outcomes and weights that are cut up alike."""

    def __init__(self, X: Any, y: Any = None, weight: Any = None) -> None:
        import dask
        import dask.array as da

        X = X.to_dask_array(lengths=True) if hasattr(X, "to_dask_array") else X
        if X.ndim != 2:
            raise InputError("X must have two dimensions: a row for each case.")
        X, others = X.compute_chunk_sizes() if np.isnan(X.shape[0]) else X, []
        for name, part in (("y", y), ("sample_weight", weight)):
            part = part.to_dask_array(lengths=True) if hasattr(part, "to_dask_array") else part
            if part is not None:
                part = da.asarray(
                    part if isinstance(part, da.Array) else np.asarray(part), chunks=-1
                )
                if len(
                    part := part.compute_chunk_sizes() if np.isnan(part.shape[0]) else part
                ) != len(X):
                    raise InputError(
                        f"X has {len(X):,} rows but {name} has {len(part):,}. Give one for each "
                        "row."
                    )
            others.append([None] * X.numblocks[0] if part is None else _cut_like(part, X.chunks[0]))
        starts = np.cumsum([0, *X.chunks[0]]).tolist()
        parts = zip(
            X.rechunk({1: -1}).to_delayed().ravel()
            if X.numblocks[1] > 1
            else X.to_delayed().ravel(),
            *others,
            starts,
            strict=False,
        )
        blocks = [
            dask.delayed(raw_block)(*part)
            for part, size in zip(parts, X.chunks[0], strict=True)
            if size
        ]
        if not blocks:
            raise InputError("X has no rows. Give at least one.")
        (self.rows, self.columns), self.width = X.shape, X.shape[1]
        self._client = _present_client()
        self._blocks = blocks if self._client is None else self._client.compute(blocks)

    def _run(self, f: Callable[[Block], Result], added: bool) -> list[Result]:
        import dask

        submit = (
            partial(self._client.submit, pure=False)
            if self._client
            else lambda g, *a: dask.delayed(g)(*a)
        )
        parts = (
            self._client.map(f, self._blocks, pure=False)
            if self._client
            else [submit(f, block) for block in self._blocks]
        )
        while added and len(parts) > _FAN:
            parts = [submit(_added, *parts[k : k + _FAN]) for k in range(0, len(parts), _FAN)]
        return self._client.gather(parts) if self._client else list(dask.compute(*parts))

    def map(self, f: Callable[[Block], Result]) -> Iterator[Result]:
        return iter(self._run(f, added=False))

    def sum(self, f: Callable[[Block], Result]) -> Result:
        return _added(*self._run(f, added=True))


def _cut_like(part: Any, sizes: tuple[int, ...]) -> list[Any]:
    if part.chunks[0] == sizes:
        return list(part.to_delayed().ravel())
    cuts = iter(part.rechunk({0: tuple(filter(None, sizes)) or -1}).to_delayed().ravel())
    return [next(cuts) if size else None for size in sizes]


def _added(*summaries: Any) -> Any:
    return reduce(operator.add, summaries)
