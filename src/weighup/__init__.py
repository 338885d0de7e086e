"""Decisions under uncertainty: a table and its costs in, the least-cost action for each case out.

Names load on first use, so that a program pays only for the libraries it needs.
"""

from typing import Any

from weighup import catalog

__all__ = sorted(catalog.PUBLIC)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        from importlib.metadata import version

        return version("weighup")
    if name not in catalog.PUBLIC:
        raise AttributeError(f"module 'weighup' has no attribute {name!r}")
    globals()[name] = value = catalog.resolve(name)
    return value


def __dir__() -> list[str]:
    return __all__
