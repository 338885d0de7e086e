"""What weighup raises and warns with."""

from collections.abc import Iterable


class InputError(ValueError):
    """The caller's input is wrong. The message says where, and what to do about it."""


class WeighupWarning(UserWarning):
    """A result stands, but the caller should know something about it."""


def listing(names: Iterable[object], limit: int = 8) -> str:
    """Quote names for a message, cutting a long list short.

    >>> listing(["a", "b", "c"], limit=2)
    "'a', 'b' and 1 more"
    """
    quoted = [repr(str(name)) for name in names]
    if len(quoted) > limit:
        quoted[limit:] = [f"{len(quoted) - limit:,} more"]
    return " and ".join(filter(None, [", ".join(quoted[:-1]), *quoted[-1:]]))
