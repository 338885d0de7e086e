"""What weighup raises and warns with, and the checks of a single option."""

import errno
import math
from collections.abc import Iterable
from importlib import import_module
from numbers import Integral, Real
from traceback import walk_tb
from typing import Any

from weighup.flags import as_given, for_caller

_PLAIN = ("str", "str_", "bool")  # NumPy's too

#: A full disk, a quota, a cap on file size, failing hardware, and no memory or handles to spare.
_MACHINE_FAULTS = {
    errno.ENOSPC,
    errno.EDQUOT,
    errno.EFBIG,
    errno.EIO,
    errno.ENOMEM,
    errno.EMFILE,
    errno.ENFILE,
}


class InputError(ValueError):
    """The caller's input is wrong. The message says where, and what to do about it."""

    def __str__(self) -> str:
        return for_caller(super().__str__())


class MachineError(OSError):
    """The input may be sound, but a disk, a worker or another part of the machine has failed."""


def is_machine_fault(error: BaseException) -> bool:
    """Whether this would have happened to sound input too.

    Code that takes any exception for a sign of a damaged file must raise these as they are.
    """
    if isinstance(error, MachineError | MemoryError | ImportError):
        return True
    if isinstance(error, OSError) and error.errno in _MACHINE_FAULTS:
        return True
    # Numba's plain cache, which kernels may fall back to, raises any error on a broken file.
    modules = (frame.f_globals.get("__name__") for frame, _ in walk_tb(error.__traceback__))
    return "numba.core.caching" in modules


class WeighupWarning(UserWarning):
    """A result stands, but the caller should know something about it."""

    def __str__(self) -> str:
        return for_caller(super().__str__())


def listing(names: Iterable[object], limit: int = 8) -> str:
    """Quote names for a message, cutting a long list short.

    >>> listing(["a", "b", "c"], limit=2)
    "'a', 'b' and 1 more"
    """
    quoted = [repr(str(name)) for name in names]
    if len(quoted) > limit:
        quoted[limit:] = [f"{len(quoted) - limit:,} more"]
    return " and ".join(filter(None, [", ".join(quoted[:-1]), *quoted[-1:]]))


def check_choice(name: str, value: Any, choices: tuple[Any, ...]) -> None:
    if not any(
        value is choice or (type(value).__name__ in _PLAIN and value == choice)
        for choice in choices
    ):
        named = [choice for choice in choices if choice is not None]
        default = ", or leave it out" if len(named) < len(choices) else ""
        raise InputError(
            f"{as_given(name, value)} is not known. Choose one of {listing(named, 20)}{default}."
        )


def check_range(
    name: str, value: Any, least: float, most: float = math.inf, whole: bool = False
) -> Any:
    """The value, if it is a finite number from `least` to `most`."""
    number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if not (number and least <= value <= most and math.isfinite(value)):
        span = (
            f"from {least:g} to {most:g}"
            if most < math.inf
            else "above 0"
            if 0 < least < 1e-20
            else f"of {least:g} or more"
        )
        noun = "whole number" if whole else "number"
        raise InputError(f"{as_given(name, value)} must be a {noun} {span}.")
    return value


def require_extra(module: str, extra: str) -> Any:
    """Import a module that an extra brings, or say how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"This needs {module.split('.')[0]}, which is not installed. Run: pip install "
            f"'weighup[{extra}]'"
        ) from error
    except (ImportError, OSError) as error:  # a system library is missing, say
        raise MachineError(
            f"This needs {module.split('.')[0]}, which is installed but does not load: {error}. "
            "Install it again."
        ) from error
