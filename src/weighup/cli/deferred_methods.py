"""Compiling a dataclass's methods when they are first used, and not when the class is defined.

Python writes the source of up to six methods for each dataclass and compiles them one by one, which
is a tenth of a short command. Most are never called. The methods that are used stay Python's own.

This replaces a private function of Python 3.11 and 3.12, so only a command's own process does it.
Later versions compile a class's methods together, have no such function, and are left as they are.
"""

import dataclasses
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

#: The packages whose many dataclasses every command imports.
_PACKAGES = ("weighup", "polars")


def defer_dataclass_methods() -> None:
    """From now on, those packages' dataclasses get their methods on first use."""
    compile_method = getattr(dataclasses, "_create_fn", None)
    if compile_method is None:
        return

    def compile_later(name: str, *source: Any, **options: Any) -> Any:
        make = partial(compile_method, name, *source, **options)
        module = (options.get("globals") or {}).get("__name__", "")
        if module.partition(".")[0] in _PACKAGES:
            return _DeferredMethod(name, make)
        return make()

    dataclasses._create_fn = compile_later  # type: ignore[attr-defined]


class _DeferredMethod:
    """Stands in a class until it is first looked up, and then puts the real method in its place."""

    def __init__(self, name: str, make: Callable[[], Any]) -> None:
        self.__name__ = name  # as a function has, since Python files the method under it
        self._make = make

    @cached_property
    def _method(self) -> Any:
        return self._make()

    def __get__(self, instance: Any, owner: type) -> Any:
        for base in owner.__mro__:
            if vars(base).get(self.__name__) is self:
                self._method.__qualname__ = f"{base.__qualname__}.{self.__name__}"
                setattr(base, self.__name__, self._method)
        return self._method.__get__(instance, owner)

    def __call__(self, *arguments: Any) -> Any:
        """For `__repr__`, which Python wraps in another function."""
        return self._method(*arguments)
