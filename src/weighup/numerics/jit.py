"""The one way in which weighup compiles a kernel."""

import hashlib
import logging
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.dispatcher import Dispatcher

Kernel = Callable[..., Any]

log = logging.getLogger(__name__)


def _reached(module: str) -> set[str]:
    """The modules that this one's kernels are made of."""
    names, waiting = set[str](), [module]
    while waiting:
        names.add(name := waiting.pop())
        parts = vars(sys.modules[name]).values() if name in sys.modules else ()
        found = {part.py_func.__module__ for part in parts if isinstance(part, Dispatcher)}
        waiting += found - names
    intrinsics = {__name__, "weighup.numerics.simd", "weighup.numerics.blas"}
    return {name for name in names | intrinsics if name.startswith("weighup.")}


@cache
def _source_digest(module: str) -> str:
    root, names = Path(__file__).parents[2], sorted(_reached(module))
    sources = (root.joinpath(*name.split(".")).with_suffix(".py").read_bytes() for name in names)
    return hashlib.sha256(b"".join(sources)).hexdigest()


@cache
def _announce_compilation() -> None:
    log.warning("Compiling for this machine. This takes a few seconds and happens once.")


class _KernelCache(FunctionCache):
    """Numba's disk cache, made quicker to load and aware of helpers in other files."""

    def _index_key(self, sig: Any, codegen: Any) -> tuple[Any, ...]:
        # Numba watches a kernel's own file only, and would miss an edit to a helper that it calls.
        return (*super()._index_key(sig, codegen), _source_digest(self._py_func.__module__))

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba first loads its whole compiler, which code that allocates nothing can do without.
        compiled = None
        with self._guard_against_spurious_io_errors():
            compiled = self._load_overload(sig, target_context)
        if compiled is None:
            _announce_compilation()
        return compiled


def _compile(function: Kernel, **options: Any) -> Kernel:
    # Without Numba's runtime (_nrt), slices carry no reference counts for threads to fight over.
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
    kernel = numba.njit(**options)(function)
    with suppress(RuntimeError):  # no folder is writable: compile in every process
        kernel._cache = _KernelCache(function)
    return kernel


def jit(function: Kernel) -> Kernel:
    """Compile on first call: cached on disk, without the GIL, with NumPy's arithmetic errors.

    Sums may be reordered and fused, so that loops vectorise. NaN and infinity keep their meaning.
    A kernel allocates nothing and returns no array: its caller passes outputs and scratch space.
    It may call any kernel that its module imports by name; the cache watches those too.
    """
    return _compile(function, fastmath={"reassoc", "contract"})


def jit_exact(function: Kernel) -> Kernel:
    """Like `jit`, for a small helper that depends on the order of its roundings. It is inlined."""
    return _compile(function, fastmath=False, forceinline=True)
