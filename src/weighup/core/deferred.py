"""Fitted state that takes further fits, and so waits until it is needed.

Until then the estimator holds the evidence for it, which may be training rows. Saving or pickling
completes it, so no file holds them.
"""

import threading
from collections.abc import Callable
from functools import cached_property, wraps
from typing import Any, TypeVar

from weighup.core.estimator import Estimator

Result = TypeVar("Result")


class Deferring(Estimator):
    def _defer(self, name: str, evidence: Any) -> None:
        self.__dict__.pop(name, None)
        self._waiting: tuple[str, Any, threading.Lock] | None = name, evidence, threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        if waiting := vars(self).get("_waiting"):
            getattr(self, waiting[0])
        return super().__getstate__()


def deferred(finish: Callable[[Any, Any], Result]) -> "cached_property[Result]":
    """A property that is `finish(self, evidence)`, worked out once."""

    @wraps(finish)
    def get(self: Deferring) -> Result:
        if waiting := self._waiting:
            with waiting[2]:
                if self._waiting:
                    self.__dict__[waiting[0]], self._waiting = finish(self, waiting[1]), None
        return vars(self)[finish.__name__]

    return cached_property(get)
