"""The files that a lazy Polars or Dask frame reads, so that no output replaces one of them.

Neither library lists them in public. If a plan cannot be searched, its files stay unknown, as those
of a frame in memory are.
"""

import io
import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from weighup.data.inputs import note_input

log = logging.getLogger(__name__)


def note_files_behind(frame: Any) -> None:
    paths: list[str] = []
    try:
        if isinstance(frame, pl.LazyFrame):
            paths += _scanned(frame._ldf.visit())
        else:
            paths += _texts_in(dict(frame.__dask_graph__()))
    except Exception:  # a faulty plan is reported when it runs
        log.debug("The files behind a lazy frame are unknown", exc_info=True)
    for path in paths:
        note_input(Path(path.removeprefix("file://")), "table")


def _scanned(plan: Any) -> Iterator[str]:
    """The files under a plan's present step, by the view that Polars gives to other engines."""
    steps = plan.get_inputs()
    if not steps:
        yield from map(str, getattr(plan.view_current_node(), "paths", ()))
    for step in steps:
        plan.set_node(step)
        yield from _scanned(plan)


def _texts_in(graph: dict[Any, Any]) -> set[str]:
    """Every text in Dask's tasks, of which some are paths. Each reader holds them in its own way.

    A pickler is shown each object that the tasks refer to, however deep.
    """
    import cloudpickle

    texts = set()

    class Collector(cloudpickle.Pickler):
        def persistent_id(self, value: Any) -> int | None:
            """Anything but None keeps the pickler from looking inside."""
            if isinstance(value, str | Path):
                texts.add(os.fspath(value))
                return 0
            is_data = hasattr(type(value), "__array__") and not hasattr(type(value), "dask")
            return 0 if is_data or isinstance(value, bytes) else None

    Collector(io.BytesIO()).dump(list(graph.values()))
    return texts
