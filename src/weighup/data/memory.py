"""How much memory this process may use."""

from contextlib import suppress
from pathlib import Path


def memory_limit() -> int:
    """The machine's memory, or a container's or the process's own limit if that is less."""
    import psutil  # which a small table never needs

    limits = [psutil.virtual_memory().total]
    for path in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    for kind in ("RLIMIT_AS", "RLIMIT_DATA") if hasattr(psutil, "RLIMIT_AS") else ():
        limits.append(psutil.Process().rlimit(getattr(psutil, kind))[0])
    return min(limit for limit in limits if limit > 0)
