"""Telling the user that long work is getting on."""

import sys
import threading
import time

_PATIENCE = 3.0  # seconds before anything is said
_INTERVAL = 2.0  # seconds between lines, except on a terminal


class Progress:
    """Writes to standard error: one line that updates on a terminal, or a line for each step."""

    def __init__(self, task: str, shown: bool = True) -> None:
        self._task, self._shown = task, shown
        self._start = time.monotonic()
        self._done = 0.0
        self._lock = threading.Lock()
        self._open = False
        self._next = _PATIENCE

    def advance(self, share: float) -> None:
        with self._lock:
            self._done += share
            if self._shown and (seconds := time.monotonic() - self._start) > self._next:
                self._open = sys.stderr.isatty()
                self._next = seconds if self._open else seconds + _INTERVAL
                text = f"{self._task}: {self._done:.0%} after {seconds:.0f} s"
                print(text, end="\r" if self._open else "\n", file=sys.stderr, flush=True)

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *error: object) -> None:
        if self._open:
            print("\033[K", end="", file=sys.stderr, flush=True)
