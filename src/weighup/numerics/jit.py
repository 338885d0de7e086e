"""The one way in which weighup compiles a kernel."""

import hashlib
from collections.abc import Callable
from functools import cache, partial
from numbers import Number
from pathlib import Path
from typing import Any

import numba
from numba.extending import is_jitted

from weighup.numerics.kernel_cache import cached_kernel

Kernel = Callable[..., Any]

#: The files that any kernel may be made of: the compiler's options, and the intrinsics.
_SHARED_FILES = ("jit.py", "inner_kernels.py", "simd.py", "blas.py", "row_vectors.py", "atomics.py")

_digests: dict[Kernel, str] = {}


@cache
def _inner_options() -> dict[str, Any]:
    """The options of `numba.njit` for a helper that only kernels call."""
    options: dict[str, Any] = {"no_cpython_wrapper": True}
    try:
        from weighup.numerics.inner_kernels import inner_pipeline
    except (ImportError, AttributeError):  # a Numba without one of its classes
        return options
    if pipeline := inner_pipeline():
        options["pipeline_class"] = pipeline
    return options


@cache
def _shared_source() -> bytes:
    return b"".join(Path(__file__).with_name(name).read_bytes() for name in _SHARED_FILES)


def _source_digest(function: Kernel) -> str:
    """A hash of all that is compiled into a kernel: its file, and what that file imports by name.

    Numba watches a kernel's own file only, and would miss an edit to a helper or a constant in
    another. The hash is taken on import, as an upgrade may replace the files of a running program.
    """
    digest = hashlib.sha256(_shared_source())
    digest.update(Path(function.__code__.co_filename).read_bytes())
    for name, value in function.__globals__.items():
        if is_jitted(value):
            digest.update(_digests.get(value.py_func, "").encode())
        elif name.isupper() and isinstance(value, Number):
            digest.update(f"{name}={value!r}".encode())
    return digest.hexdigest()


def _compile(function: Kernel, **options: Any) -> Kernel:
    if function.__closure__:
        raise TypeError(f"{function.__name__} is a closure, whose values the cache cannot see")
    # Without Numba's runtime (_nrt), slices carry no reference counts for threads to fight over.
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
    try:
        _digests[function] = _source_digest(function)
    except OSError:  # without its source, nothing would show that cached code is out of date
        return numba.njit(**options)(function)
    if options.get("no_cpython_wrapper"):
        return numba.njit(**options)(function)
    return cached_kernel(function, options, _digests[function])


def jit(function: Kernel) -> Kernel:
    """Compile on first call: cached on disk, without the GIL, with NumPy's arithmetic errors.

    Sums may be reordered and fused, so that loops vectorise. NaN and infinity keep their meaning.
    A kernel allocates nothing and returns no array: its caller passes outputs and scratch space.
    It may use any kernel or number that its module imports by name; the cache watches those too.
    """
    return _compile(function, fastmath={"reassoc", "contract"})


def jit_inner(function: Kernel) -> Kernel:
    """Like `jit`, for a helper that only kernels call. With no way in from Python, it is
    compiled and cached only as a part of its callers, which takes far less time."""
    return _compile(function, fastmath={"reassoc", "contract"}, **_inner_options())


def jit_exact(function: Kernel) -> Kernel:
    """Like `jit`, for a small helper that depends on the order of its roundings. It is inlined."""
    return _compile(function, fastmath=False, forceinline=True)


def bound_kernel(kernel: Any, *arguments: Any) -> Callable[[], Any]:
    """A call of a kernel on these very arrays, which is spared looking up their types each time.

    The kernel is loaded or compiled now, so that no later caller waits for it.
    """
    return partial(kernel.compile(tuple(map(numba.typeof, arguments))), *arguments)
