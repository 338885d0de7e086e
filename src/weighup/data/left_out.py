"""Telling the user which rows or files are left out, from this process or a cluster's worker."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from weighup.errors import WeighupWarning

_gathered: ContextVar[list[str] | None] = ContextVar("gathered", default=None)


def tell(message: str) -> None:
    """Warn of something left out, or keep the warning if it is being gathered."""
    if (gathered := _gathered.get()) is None:
        warnings.warn(message, WeighupWarning, stacklevel=2)
    else:
        gathered.append(message)


@contextmanager
def gathering() -> Iterator[list[str]]:
    """Keep what `tell` is told. On a cluster's worker, nobody would see a warning."""
    messages: list[str] = []
    token = _gathered.set(messages)
    try:
        yield messages
    finally:
        _gathered.reset(token)
