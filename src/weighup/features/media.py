"""Turning many files, or molecules, into rows of numbers on every core."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from weighup.data.inputs import note_input
from weighup.errors import InputError, is_machine_fault
from weighup.numerics.threads import in_parallel


class UnreadableError(Exception):
    """One item cannot be used. The message ends the sentence "The item ..."."""


def is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # such as a name that is too long
        return False


def path_in(folder: Path, cell: str) -> Path:
    """The file that a table in the `folder` names, also if Windows wrote its path."""
    path = folder / cell
    if "\\" in cell and not is_file(path):
        return folder / cell.replace("\\", "/")
    return path


def local_file(item: Any) -> Path:
    """Only an ordinary local file is ever opened, so nothing is fetched and nothing blocks."""
    if not isinstance(item, str | os.PathLike) or not (path := Path(item)).is_file():
        raise UnreadableError("is not a local file")
    note_input(path, "media file")
    return path


def encode_each(
    items: Sequence[Any], encode: Callable[[Any], Any], what: str, threads: bool = True
) -> tuple[list[Any], dict[int, str]]:
    """Each item's encoding, or None; and for those with none, why.

    `threads` help only a decoder that releases the GIL.
    """
    problems: dict[int, str] = {}

    def attempt(place: int) -> Any:
        try:
            return encode(items[place])
        except InputError:
            raise
        except UnreadableError as error:
            problems[place] = str(error)
        except Exception as error:  # damage can show as almost any exception, from any decoder
            if is_machine_fault(error):
                raise
            problems[place] = f"cannot be read as {what}"
        return None

    shares = np.array_split(np.arange(len(items)), min(len(items), 16 * threads) or 1)
    encoded = [
        each
        for share in in_parallel(lambda share: [*map(attempt, share.tolist())], shares)
        for each in share
    ]
    return encoded, dict(sorted(problems.items()))


def encode_all(
    items: Any, encode: Callable[[Any], Any], what: str, threads: bool = True
) -> list[Any]:
    """`encode_each`, where an item that cannot be used is an error that names its row."""
    encoded, problems = encode_each(items, encode, what, threads)
    for row, problem in problems.items():
        shown = f", {str(items[row])[:200]!r}," if isinstance(items[row], str | os.PathLike) else ""
        raise InputError(
            f"Row {row} (counting from 0){shown} {problem}. Correct it, or drop the row."
        )
    return encoded
