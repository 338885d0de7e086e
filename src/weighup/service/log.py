"""Adding lines to the log, from any number of processes. `data.decision_log` has its format."""

import mmap
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from io import FileIO
from pathlib import Path

import filelock

from weighup.data.decision_log import is_log
from weighup.errors import InputError

#: A new log or state holds people's details, so only its owner and group may read it.
PRIVATE_MODE = 0o640

_POLL_SECONDS = 0.0005


def lock_beside(path: Path) -> filelock.BaseFileLock:
    """A lock that the system lets go of if its holder is killed."""
    return filelock.FileLock(path.with_name(f".{path.name}.lock"), poll_interval=_POLL_SECONDS)


class Log:
    """The file is opened anew for each write, so it is rotated by renaming it."""

    def __init__(self, path: str) -> None:
        self.path = Path(path).expanduser().resolve()
        self.lock = lock_beside(self.path)

    def check(self) -> None:
        """Refuse a place that cannot be written, or a file that holds something else."""
        path = self.path
        if path.exists() and not path.is_file():
            raise InputError(f"The log {path} is not an ordinary file. Name one.")
        if not path.parent.is_dir():
            raise InputError(f"There is no folder {path.parent} for the log. Make it.")
        if path.exists() and path.stat().st_size and not is_log(path):
            raise InputError(f"{path} exists, and is not a log of decisions. Choose another name.")
        try:
            with self.writing() as append:
                append(b"")
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}. Choose another.") from error

    @contextmanager
    def writing(self) -> Iterator[Callable[[bytes], None]]:
        """Gives a function that adds lines, all or none. After the block they are on the disk.

        That wait comes last, so that the caller need not hold any lock through it.
        """
        with open(self.path, "a+b", buffering=0, opener=_privately) as file:
            yield partial(self._append, file)
            os.fsync(file.fileno())

    def _append(self, file: FileIO, lines: bytes) -> None:
        with self.lock:
            end = _end_of_whole_lines(file.fileno())
            try:
                file.truncate(end)
                written = 0
                while written < len(lines):
                    written += file.write(lines[written:])
            except OSError:
                file.truncate(end)
                raise


def _privately(path: str, flags: int) -> int:
    return os.open(path, flags, PRIVATE_MODE)


def _end_of_whole_lines(descriptor: int) -> int:
    """A writer that was killed may have left half a line, which it never acknowledged."""
    size = os.fstat(descriptor).st_size
    if size == 0:
        return 0
    os.lseek(descriptor, size - 1, os.SEEK_SET)
    if os.read(descriptor, 1) == b"\n":
        return size
    with mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ) as content:
        return content.rfind(b"\n") + 1
