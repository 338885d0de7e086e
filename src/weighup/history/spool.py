"""Arrays that wait for a later pass: in memory while there is room, then in a temporary file."""

import os
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from typing import IO

import numpy as np

from weighup.data.memory import memory_limit

_MOST_HELD = 2**28  # bytes


@dataclass(frozen=True, eq=False)
class Spilled:
    """An array in a file, whose rows can be read by a slice, from any thread."""

    file: IO[bytes]
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype

    def __getitem__(self, rows: slice) -> np.ndarray:
        start, stop, _ = rows.indices(self.shape[0])
        array = np.empty((stop - start, *self.shape[1:]), self.dtype)
        if array.size:
            position = self.offset + start * array[:1].nbytes
            os.preadv(self.file.fileno(), [array.reshape(-1).view(np.uint8).data], position)
        return array


class Spool(ExitStack):
    """The file has no name, is the user's alone, and goes at the end of the `with` block."""

    def __init__(self) -> None:
        super().__init__()
        self.room = min(memory_limit() // 8, _MOST_HELD)
        self._file: IO[bytes] | None = None

    def keep(self, array: np.ndarray) -> np.ndarray | Spilled:
        if array.nbytes <= self.room:
            self.room -= array.nbytes
            return array
        if self._file is None:
            self._file = self.enter_context(tempfile.TemporaryFile(prefix="weighup-"))  # noqa: SIM115
        spilled = Spilled(self._file, self._file.tell(), array.shape, array.dtype)
        self._file.write(np.ascontiguousarray(array).data)
        self._file.flush()
        return spilled
