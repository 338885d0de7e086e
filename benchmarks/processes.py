"""Timing a whole process, and watching its memory."""

import contextlib
import math
import subprocess
import sys
import time

import psutil


def measured(folder, *words, patience=math.inf, cap=math.inf):
    """A Python command's seconds and peak memory, or None if it outlasts the `patience`.

    It fails if its memory passes the `cap`.
    """
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(
        [sys.executable, *map(str, words)],
        cwd=folder,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            peak = max(peak, process.memory_info().rss)
        if peak > cap:
            process.kill()
        if time.perf_counter() - start > patience:
            process.kill()
            process.wait()
            return None
        time.sleep(0.01)
    assert process.returncode == 0, f"{words} failed at {peak >> 20} MiB"
    return time.perf_counter() - start, peak
