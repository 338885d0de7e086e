"""Bytes in from a file or standard input, and out to a file that appears whole or not at all."""

import os
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from weighup.errors import InputError

FilePath = str | os.PathLike[str]

# In order of preference. One-byte code pages read each other's text without complaint, so only
# the commonest is offered.
_ENCODINGS = ["utf_8", "utf_32", "utf_16", "cp1252"]


def display_name(path: FilePath) -> str:
    return "standard input" if path == "-" else os.fspath(path)


def read_bytes(path: FilePath) -> bytes:
    with unreadable_named(os.fspath(path)):
        return sys.stdin.buffer.read() if path == "-" else Path(path).expanduser().read_bytes()


@contextmanager
def unreadable_named(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}. Check the path.") from error


def decode(content: bytes, name: str) -> str:
    from charset_normalizer import from_bytes

    matches = from_bytes(content, cp_isolation=_ENCODINGS, preemptive_behaviour=False, threshold=9)
    if not matches:
        raise InputError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return str(min(matches, key=lambda match: _ENCODINGS.index(match.encoding)))


def check_destination(path: FilePath, *inputs: object) -> None:
    """Refuse, before any work, a path that cannot be written or that would replace an input."""
    target = Path(path).expanduser()
    if target.is_dir() or not target.parent.is_dir():
        problem = "it is a folder" if target.is_dir() else f"there is no folder {target.parent}"
        raise InputError(f"Cannot write {target}: {problem}. Name a file in a folder that exists.")
    for source in (
        Path(given).expanduser() for given in inputs if isinstance(given, str | os.PathLike)
    ):
        if target.resolve() == source.resolve():
            raise InputError(
                f"{target} would be written twice or overwrite an input. Choose another name."
            )


@contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """A file that takes the path's place, with its permissions, only once it is complete."""
    check_destination(path)
    given = Path(path).expanduser()
    target = given.resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        if given.exists() and not given.is_file():  # a device or a pipe must stay what it is
            with given.open("wb") as stream:
                yield stream
            return
        with draft.open("xb") as stream:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    except OSError as error:
        raise InputError(
            f"Cannot write {given}: {error.strerror or error}. Free it, or choose another place."
        ) from error
    finally:
        if draft.exists():
            draft.unlink()
