"""Polars's threads do not survive a fork, and a child that needs them would wait for ever."""

import os

from weighup.errors import InputError

_first_user: list[int] = []


def refuse_after_fork() -> None:
    """Call this before Polars is used."""
    _first_user[:] = _first_user or [os.getpid()]
    if _first_user[0] != os.getpid():
        raise InputError(
            "Tables cannot be read in a process that was forked after one was read. Start workers "
            "with the 'spawn' method, load the model after the fork, or give decide_one plain "
            "numbers and ISO dates."
        )
