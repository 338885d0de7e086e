"""Which files were opened as input, so that no output replaces one.

Files are compared by device and inode, so a link or another spelling of a path makes no difference.
There are two rules:

- Within one job, such as a command, a file is not both read and written. The exception is a model,
  which `update` replaces by design.
- Within one process, a file is replaced only by its own kind. So a model or a page is never saved
  over the table that an earlier call read, while new results may replace the old ones.
"""

import os
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from stat import S_ISREG
from typing import Literal, get_args

from weighup.errors import InputError

Kind = Literal[
    "table", "model", "costs file", "file of reason codes", "media file", "page", "export"
]

#: Device, inode, size and time of change. The last two tell a file from a later one in its inode.
Identity = tuple[int, int, int, int]

_REMEMBERED = 100_000  # files of each kind, so that a service's memory does not grow

_opened: dict[Kind, deque[Identity]] = {kind: deque(maxlen=_REMEMBERED) for kind in get_args(Kind)}
_outputs: ContextVar[dict[Identity, str] | None] = ContextVar("outputs", default=None)


def identity(file: Path | int) -> Identity | None:
    """Of a path or a file descriptor. None if no ordinary file is there."""
    try:
        status = os.fstat(file) if isinstance(file, int) else file.stat()
    except (OSError, ValueError):
        return None
    if not S_ISREG(status.st_mode):
        return None
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


@contextmanager
def job() -> Iterator[None]:
    """A block in which no file given to `note_output` may be read."""
    token = _outputs.set(dict(_outputs.get() or {}))
    try:
        yield
    finally:
        _outputs.reset(token)


def note_input(file: Path | int, kind: Kind) -> None:
    """Every reader calls this for each file that it opens."""
    found = identity(file)
    if found is None:
        return
    _opened[kind].append(found)
    outputs = _outputs.get() or {}
    if found in outputs and kind != "model":
        raise overwriting(outputs[found], kind)


def note_output(path: Path) -> None:
    """Say that the present job, if there is one, will write this file."""
    found = identity(path)
    outputs = _outputs.get()
    if found is not None and outputs is not None:
        outputs[found] = str(path)


def refuse_other_kinds(path: Path, kind: Kind) -> None:
    """Stop if this process has read the file as something else than it is about to become."""
    found = identity(path)
    for other, identities in _opened.items():
        if other != kind and found is not None and found in identities:
            raise overwriting(str(path), other)


def overwriting(name: str, what: str) -> InputError:
    return InputError(
        f"Writing {name} would overwrite an input: it is a {what} that was read. Choose another "
        "name."
    )
