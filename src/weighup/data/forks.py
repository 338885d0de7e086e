"""Polars's threads do not survive a fork, and a child that needs them would wait for ever."""

import os
import sys
import threading
from functools import cache
from pathlib import Path

from weighup.errors import InputError

_PATIENCE = 5.0  # seconds for Polars to answer a question that takes it a millisecond
_FORKED_WITHOUT_EXEC = 0x40  # among a process's flags in Linux

#: The process in which Polars's threads are known to run.
_home: int | None = None


def refuse_after_fork() -> None:
    """Call this before Polars is used."""
    global _home
    if _home is None and (not _may_be_forked() or _polars_answers()):
        _home = os.getpid()
    if _home != os.getpid():
        raise InputError(
            "Tables cannot be read in a process that was forked after Polars was used, as it is "
            "for reading one. Start workers with the 'spawn' method, load the model after the "
            "fork, or give decide_one plain numbers and ISO dates."
        )


def _may_be_forked() -> bool:
    """weighup may have been imported only after the fork, so the system is asked."""
    if sys.platform != "linux":
        return hasattr(os, "fork")
    try:
        after_name = Path("/proc/self/stat").read_bytes().rpartition(b")")[2]
    except OSError:
        return True
    return bool(int(after_name.split()[6]) & _FORKED_WITHOUT_EXEC)


def _polars_answers() -> bool:
    """Nothing tells whether the parent had started Polars's threads, short of trying them."""
    return not _trial(os.getpid()).is_alive()


@cache
def _trial(process: int) -> threading.Thread:
    """It is waited for only once. If it was merely slow, a later call finds that it has ended."""
    import polars as pl

    def use_threads() -> None:
        # The columns of one `select` are worked out side by side.
        pl.DataFrame({"x": [1, 2]}).select(a=pl.col("x") + 1, b=pl.col("x") * 2)

    thread = threading.Thread(target=use_threads, daemon=True)
    thread.start()
    thread.join(_PATIENCE)
    return thread
