"""Bytes in from a file or standard input, and out to a file that appears whole or not at all."""

import io
import os
import re
import shutil
import sys
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from weighup.data import inputs
from weighup.errors import InputError, MachineError, is_machine_fault

FilePath = str | os.PathLike[str]

# In order of preference. One-byte code pages read each other's text without complaint, so only
# the commonest is offered.
_ENCODINGS = ["utf_8", "utf_32", "utf_16", "cp1252"]

SQLITE = b"SQLite format 3\0"
_MOST_LINKS = 40  # as the system follows


def display_name(path: FilePath) -> str:
    return "standard input" if path == "-" else os.fspath(path)


def read_bytes(path: FilePath, kind: inputs.Kind) -> bytes:
    with unreadable_named(os.fspath(path)):
        if path == "-":
            return standard_input(kind).read()
        file = Path(path).expanduser()
        inputs.note_input(file, kind)
        return file.read_bytes()


def standard_input(kind: inputs.Kind) -> IO[bytes]:
    """The stream, noted as an input, since the shell may have opened a file for it."""
    with suppress(io.UnsupportedOperation, AttributeError):  # a stream in memory has no descriptor
        inputs.note_input(sys.stdin.buffer.fileno(), kind)
    return sys.stdin.buffer


@contextmanager
def unreadable_named(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if is_machine_fault(error):
            raise
        raise InputError(f"Cannot read {name}: {error.strerror}. Check the path.") from error


@contextmanager
def damage_named(name: str, kind: str) -> Iterator[None]:
    """Damage can show as almost any exception of a decoder, or as a panic in Polars."""
    try:
        yield
    except BaseException as error:
        is_damage = isinstance(error, Exception) or type(error).__name__ == "PanicException"
        if not is_damage or isinstance(error, InputError) or is_machine_fault(error):
            raise
        raise InputError(
            f"{name} is not a whole {kind} file: it is cut off or damaged. Copy or export it again."
        ) from error


def decode(content: bytes, name: str) -> str:
    return str(_best_match(content, name))


def as_utf8(content: bytes, name: str) -> bytes:
    if content.isascii():
        return content
    match = _best_match(content, name)
    return content if match.encoding == "utf_8" else str(match).encode()


def _best_match(content: bytes, name: str) -> Any:
    from charset_normalizer import from_bytes

    matches = from_bytes(content, cp_isolation=_ENCODINGS, preemptive_behaviour=False, threshold=9)
    if not matches:
        raise InputError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return min(matches, key=lambda match: _ENCODINGS.index(match.encoding))


def check_destination(path: FilePath, *others: object) -> None:
    """Refuse, before any work, a path that cannot be written or that is one of the `others`.

    The rest of the present job is stopped if it opens that file, as part of a folder for instance.
    """
    target = Path(path).expanduser()
    if target.is_dir() or not target.parent.is_dir():
        problem = "it is a folder" if target.is_dir() else f"there is no folder {target.parent}"
        raise InputError(f"Cannot write {target}: {problem}. Name a file in a folder that exists.")
    for other in others:
        if isinstance(other, str | os.PathLike) and _same_file(target, Path(other).expanduser()):
            raise InputError(
                f"{target} would be written twice or overwrite an input. Choose another name."
            )
    if _is_database(target):
        raise InputError(
            f"{target} is an SQLite database, and writing it would overwrite every table in it. "
            "Choose another name."
        )
    inputs.note_output(target)


def _same_file(first: Path, second: Path) -> bool:
    if (found := inputs.identity(first)) is not None:
        return found == inputs.identity(second)
    return os.path.realpath(first) == os.path.realpath(second)


def _is_database(path: Path) -> bool:
    """Whether a file is a database, or the journal of one. SQLite opens these out of our sight."""
    database = Path(re.sub(r"-(wal|shm|journal)$", "", os.path.realpath(path)))
    if not database.is_file() or not os.access(database, os.R_OK):
        return False
    with database.open("rb") as file:
        return file.read(len(SQLITE)) == SQLITE


@contextmanager
def replacing(path: FilePath, kind: inputs.Kind) -> Iterator[IO[bytes]]:
    """A stream whose bytes reach the path only once they are complete, and never an input."""
    given = Path(path).expanduser()
    with inputs.job():
        check_destination(given)
        inputs.refuse_other_kinds(given, kind)
        descriptor = _descriptor(given)
        is_ordinary = descriptor is None and (given.is_file() or not given.exists())
        try:
            with _drafted(given) if is_ordinary else _sent(given, descriptor) as stream:
                yield stream
                inputs.refuse_other_kinds(given, kind)  # inputs may be read as the output is made
        except OSError as error:
            if isinstance(error, MachineError):  # from the work, and already explained
                raise
            problem = f"Cannot write {given}: {error.strerror or error}."
            if is_machine_fault(error):
                raise MachineError(f"{problem} Free some room, or choose another place.") from error
            raise InputError(f"{problem} Free it, or choose another place.") from error


@contextmanager
def _drafted(path: Path) -> Iterator[IO[bytes]]:
    """A new file that takes the path's place, with its permissions."""
    target = path.resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("xb") as stream:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    finally:
        if draft.exists():
            draft.unlink()


@contextmanager
def _sent(path: Path, descriptor: int | None) -> Iterator[IO[bytes]]:
    """Bytes for a device, a pipe or an open descriptor, which must all stay what they are."""
    with tempfile.SpooledTemporaryFile(2**24) as whole:
        yield whole
        whole.seek(0)
        sys.stdout.flush()
        # Opening the path anew would empty the file that the shell opened with >>.
        with path.open("wb") if descriptor is None else os.fdopen(os.dup(descriptor), "wb") as out:
            shutil.copyfileobj(whole, out)


def _descriptor(path: Path) -> int | None:
    """The number of the open file that a path such as /dev/stdout or /dev/fd/3 stands for."""
    descriptors = os.path.realpath("/dev/fd")
    for _ in range(_MOST_LINKS):
        if path.name.isdigit() and os.path.realpath(path.parent) == descriptors:
            return int(path.name)
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None


@contextmanager
def locked(path: FilePath, on_wait: Callable[[], None]) -> Iterator[None]:
    """Hold a file against other processes that ask for it, calling `on_wait` if one has it now.

    The lock is a hidden, empty file beside it. That stays, as a waiting process may have it open.
    """
    import filelock

    given = Path(path).expanduser()
    if given.exists() and not given.is_file():  # a pipe or a device holds nothing to lose
        yield
        return
    target = given.resolve()
    lock = filelock.FileLock(target.with_name(f".{target.name}.lock"))
    with ExitStack() as held:
        try:
            held.enter_context(lock.acquire(blocking=False))
        except filelock.Timeout:
            on_wait()
            held.enter_context(lock.acquire())
        except OSError as error:
            if is_machine_fault(error):
                raise
            raise InputError(
                f"Cannot write beside {given}: {error.strerror}. Choose another place."
            ) from error
        yield
