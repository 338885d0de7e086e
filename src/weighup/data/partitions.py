"""Dask arrays and frames, with each row of X kept beside its own outcome and weight.

After a merge, a shuffle or a `set_index`, Dask puts a partition's rows in another order each time
that it works them out. It also optimises X and y apart, so that each gets a shuffle of its own.
Where order is at stake, both are therefore cut from one graph, which is run as it was written.
"""

import operator
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from weighup.data.cluster import gathered, present_client
from weighup.data.source import Block, Source, is_lazy, raw_block
from weighup.errors import InputError

Result = TypeVar("Result")

_FAN = 16  # summaries that one task adds up
_NAMES = ("X", "y", "sample_weight")
#: Dask's names for the tasks that collect shuffled rows in whatever order they arrived.
_SHUFFLE = re.compile("diskshuffle|p2pshuffle|hashjoinp2p")


def shuffles(table: Any) -> set[str]:
    """The steps still to be run that leave this table's rows in no fixed order."""
    if not is_lazy(table):
        return set()
    names = {str(key[0] if isinstance(key, tuple) else key) for key in table.__dask_graph__()}
    if not any("barrier" in name for name in names):  # a persisted table keeps its last name
        return set()
    return set(filter(_SHUFFLE.search, names))


def _must_share_a_graph(tables: list[Any]) -> bool:
    """Whether to run the tables' graphs unoptimised. Tables that cannot be paired are refused."""
    given = [
        (name, table) for name, table in zip(_NAMES, tables, strict=False) if np.ndim(table) > 0
    ]
    if len(given) < 2:
        return False
    of_X = shuffles(tables[0])
    for name, table in given[1:]:
        if shuffles(table) != of_X:
            raise InputError(
                f"The rows of X and {name} cannot be paired: after a merge or a shuffle, Dask "
                "gives rows in a new order each time. Give columns of one Dask frame, not arrays "
                "made from it, or persist() the frame before you take them."
            )
    return bool(of_X) or _calls_a_function(tables[0])


def _calls_a_function(table: Any) -> bool:
    """A function of the user's may reorder a partition at random, so it must run only once."""
    steps = table.expr.walk() if hasattr(table, "map_partitions") else ()
    return any("MapPartitions" in type(step).__name__ for step in steps)


def _row_partitions(table: Any, optimized: bool) -> list[Any]:
    """A delayed value for each run of whole rows."""
    if hasattr(table, "map_partitions"):
        return list(table.to_delayed(optimize_graph=optimized))
    if table.ndim == 2 and table.numblocks[1] > 1:
        table = table.rechunk({1: -1})
    return list(table.to_delayed(optimize_graph=optimized).ravel())


def _computed(client: Any, values: list[Any]) -> list[Any]:
    import dask

    if client is None:
        return list(dask.compute(*values))
    starting = not client.nthreads()
    return gathered(client, client.compute(values), starting)


def settled_partitions(frame: Any, client: Any, new_folder: Callable[[], Path]) -> list[Any]:
    """A frame's partitions, delayed, with the same rows in the same order whenever they are read.

    So a shuffle is run only once. Its result stays on the cluster, or else in a temporary folder.
    """
    import dask

    if not shuffles(frame):
        return list(frame.to_delayed())
    parts = frame.to_delayed()
    if client is not None:
        # `client.persist` asks the frame for its divisions while a scheduler in this process is
        # doing the same, which can deadlock on Python 3.11. Delayed parts are plain tasks.
        return [dask.delayed(future) for future in client.compute(parts)]
    import pandas

    folder = new_folder()
    paths = [folder / str(number) for number in range(len(parts))]
    dask.compute(*map(dask.delayed(pandas.to_pickle), parts, paths))
    return [dask.delayed(pandas.read_pickle)(path) for path in paths]


def in_memory(*tables: Any) -> list[Any]:
    """X, y and the weights, with any Dask collections among them worked out together."""
    import dask

    optimized = not _must_share_a_graph(list(tables))
    whole = list(tables)
    places = [place for place, table in enumerate(tables) if is_lazy(table)]
    lazy = [dask.delayed(_joined)(_row_partitions(tables[k], optimized)) for k in places]
    for place, table in zip(places, _computed(present_client(), lazy), strict=True):
        whole[place] = table
    return whole


def _joined(parts: list[Any]) -> Any:
    if hasattr(parts[0], "iloc"):
        import pandas

        return pandas.concat(parts)
    if hasattr(parts[0], "tocsr"):
        from scipy.sparse import vstack

        return vstack(parts, format="csr")
    return np.concatenate(parts)


@dataclass(frozen=True, eq=False)
class _Cut:
    """A table's partitions. Partition k has the rows from `bounds[k]` to `bounds[k + 1]`."""

    parts: list[Any]
    bounds: np.ndarray

    @classmethod
    def of(cls, table: Any, optimized: bool, client: Any) -> "_Cut":
        import dask

        if not is_lazy(table):
            values = np.asarray(table)
            return cls([values], np.array([0, len(values)]))
        parts = _row_partitions(table, optimized)
        sizes = table.chunks[0] if hasattr(table, "numblocks") else [np.nan]
        if np.isnan(sizes).any():
            sizes = _computed(client, [dask.delayed(_length)(part) for part in parts])
        return cls(parts, np.cumsum([0, *sizes]))

    def rows(self, start: int, stop: int) -> Any:
        """These rows, delayed, from as many partitions as hold them."""
        import dask

        first = np.searchsorted(self.bounds, start, "right") - 1
        pieces = []
        for k in range(first, np.searchsorted(self.bounds, stop)):
            own = slice(max(start - self.bounds[k], 0), stop - self.bounds[k])
            part = self.parts[k]
            pieces.append(dask.delayed(_sliced)(part, own) if is_lazy(part) else part[own])
        return pieces[0] if len(pieces) == 1 else dask.delayed(_joined)(pieces)


def _length(part: Any) -> int:
    return part.shape[0]


def _sliced(part: Any, rows: slice) -> np.ndarray:
    return np.asarray(part)[rows]


class Partitions(Source):
    """The rows of a Dask array or frame, with outcomes and weights that are cut up alike."""

    def __init__(self, X: Any, y: Any = None, weight: Any = None) -> None:
        import dask

        if X.ndim != 2:
            raise InputError("X must have two dimensions: a row for each case.")
        self._client = present_client()
        optimized = not _must_share_a_graph([X, y, weight])
        features = _Cut.of(X, optimized, self._client)
        self.rows = int(features.bounds[-1])
        self.columns = self.width = X.shape[1]
        others = []
        for name, table in zip(_NAMES[1:], (y, weight), strict=True):
            cut = None if table is None else _Cut.of(table, optimized, self._client)
            if cut is not None and cut.bounds[-1] != self.rows:
                raise InputError(
                    f"X has {self.rows:,} rows but {name} has {cut.bounds[-1]:,}. Give one for "
                    "each row."
                )
            others.append(cut)
        if not self.rows:
            raise InputError("X has no rows. Give at least one.")
        blocks = []
        for k, part in enumerate(features.parts):
            start, stop = features.bounds[k : k + 2].tolist()
            if start < stop:
                beside = [None if cut is None else cut.rows(start, stop) for cut in others]
                blocks.append(dask.delayed(raw_block)(part, *beside, start))
        self._starting = self._client is not None and not self._client.nthreads()
        self._blocks = blocks if self._client is None else self._client.compute(blocks)

    def _run(self, f: Callable[[Block], Result], added: bool) -> list[Result]:
        import dask

        client = self._client
        if client is None:
            parts = [dask.delayed(f)(block) for block in self._blocks]
            add = dask.delayed(_added)
        else:
            parts = client.map(f, self._blocks, pure=False)
            add = partial(client.submit, _added, pure=False)
        while added and len(parts) > _FAN:
            parts = [add(*parts[k : k + _FAN]) for k in range(0, len(parts), _FAN)]
        if client is None:
            return list(dask.compute(*parts))
        results = gathered(client, parts, self._starting)
        self._starting = False
        return results

    def map(self, f: Callable[[Block], Result]) -> Iterator[Result]:
        return iter(self._run(f, added=False))

    def sum(self, f: Callable[[Block], Result]) -> Result:
        return _added(*self._run(f, added=True))


def _added(*summaries: Any) -> Any:
    return reduce(operator.add, summaries)
