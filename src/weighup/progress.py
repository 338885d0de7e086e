"""Telling the user that long work is getting on."""

import sys
import threading
import time

_PATIENCE = 3.0  # seconds before anything is said on a terminal
_REDRAW = 0.1  # and between its updates
_LOG_PATIENCE = 30.0  # seconds before the first line in a log
_LONGEST_SILENCE = 600.0  # there, each line doubles the wait, up to this


class Progress:
    """Writes to standard error: one line that updates on a terminal, or a rare line in a log."""

    def __init__(self, task: str, shown: bool = True) -> None:
        self._task, self._shown = task, shown
        self._start = time.monotonic()
        self._done = 0.0
        self._lock = threading.Lock()
        self._open = False
        self._on_terminal = shown and sys.stderr is not None and sys.stderr.isatty()
        self._next = _PATIENCE if self._on_terminal else _LOG_PATIENCE

    def advance(self, share: float) -> None:
        with self._lock:
            self._done += share
            if self._shown and (seconds := time.monotonic() - self._start) > self._next:
                self._open = self._on_terminal
                wait = _REDRAW if self._on_terminal else min(seconds, _LONGEST_SILENCE)
                self._next = seconds + wait
                text = f"{self._task}: {self._done:.0%} after {seconds:.0f} s"
                print(text, end="\r" if self._open else "\n", file=sys.stderr, flush=True)

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *error: object) -> None:
        if self._open:
            print("\033[K", end="", file=sys.stderr, flush=True)
