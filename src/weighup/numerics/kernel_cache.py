"""Compiled kernels on disk. Only this file and `inner_kernels` use Numba's private classes.

Numba's own cache writes an index and then the code that it points to, so a full disk leaves a new
key pointing at old code. It raises an error on a file that is cut off, and it starts the whole
compiler before it loads anything. Here an entry is one file, sealed with a hash of its key and its
code, and whatever goes wrong only costs the time to compile again.

With a Numba whose classes differ from those used here, kernels get its plain cache instead.
"""

import hashlib
import inspect
import logging
import pickle
import sys
import uuid
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import llvmlite
import numba

log = logging.getLogger(__name__)

_SEAL_BYTES = hashlib.sha256().digest_size

#: The methods of Numba's that are replaced or called here, with their numbers of parameters.
_EXPECTED_METHODS = [
    ("NullCache", "load_overload", 3),
    ("NullCache", "save_overload", 3),
    ("CompileResultCacheImpl", "__init__", 2),
    ("CompileResultCacheImpl", "check_cachable", 2),
    ("CompileResultCacheImpl", "reduce", 2),
    ("CompileResultCacheImpl", "rebuild", 3),
]


def cached_kernel(function: Callable[..., Any], options: dict[str, Any], digest: str) -> Any:
    """The function as a Numba kernel, whose code is kept for as long as `digest` stays the same."""
    kernel = numba.njit(**options)(function)
    if _numba_is_as_expected() and isinstance(
        getattr(kernel, "_cache", None), numba.core.caching.NullCache
    ):
        kernel._cache = _KernelCache(function, digest)
        # Before it asks the cache, Numba would search every installed package for extensions.
        # It does so again if it has to compile.
        kernel._compilation_chain_init_hook = lambda: None
        return kernel
    # The plain cache names its files after the function, so this keeps old code out of reach.
    function.__qualname__ += f"_{digest[:16]}"
    try:
        return _forgiving(numba.njit(cache=True, **options)(function), function.__qualname__)
    except RuntimeError:  # no folder is writable: compile in every process
        return kernel


def _forgiving(kernel: Any, name: str) -> Any:
    """A kernel with the plain cache, whose files are deleted if they cannot be loaded or saved."""
    compile_once = kernel.compile

    def compile_or_retry(signature: Any) -> Any:
        for _ in range(2):  # a load may fail, and then a save
            try:
                return compile_once(signature)
            except numba.core.errors.NumbaError:  # the kernel's own fault
                raise
            except Exception:
                log.debug("The cache of %s is faulty", name, exc_info=True)
                for path in Path(kernel.stats.cache_path).glob(f"*.{name}-*"):
                    path.unlink(missing_ok=True)
        return compile_once(signature)

    kernel.compile = compile_or_retry
    return kernel


@cache
def _numba_is_as_expected() -> bool:
    try:
        caching = numba.core.caching
        for owner, name, parameters in _EXPECTED_METHODS:
            method = getattr(getattr(caching, owner), name)
            if len(inspect.signature(method).parameters) != parameters:
                return False
        return (
            hasattr(caching.CompileResultCacheImpl, "locator")
            and hasattr(numba.core.codegen.JITCPUCodegen, "magic_tuple")
            and hasattr(numba.core.serialize, "dumps")
            and _public_names(caching.NullCache) <= _public_names(_KernelCache)
        )
    except AttributeError:
        return False


def _public_names(owner: type) -> set[str]:
    return {name for name in dir(owner) if not name.startswith("_")}


class _KernelCache:
    """What Numba asks for a kernel's code before it compiles, and gives the code to afterwards."""

    def __init__(self, function: Callable[..., Any], digest: str) -> None:
        self._function = function
        self._digest = digest
        self._enabled = True

    @cached_property
    def _serializer(self) -> Any:
        """It also finds a writable folder, by trying each. So a kernel never called has none."""
        return numba.core.caching.CompileResultCacheImpl(self._function)

    @property
    def cache_path(self) -> str | None:
        try:
            return self._serializer.locator.get_cache_path()
        except RuntimeError:  # no folder is writable
            return None

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        """The compiled code for these types of arguments, or None, which has Numba compile it."""
        if not self._enabled:
            return None
        try:
            path, key = self._entry(signature, target_context.codegen())
            content = path.read_bytes()
            seal, code = content[:_SEAL_BYTES], content[_SEAL_BYTES:]
            if seal == _seal(key, code):
                # Code that allocates nothing can be loaded without starting the compiler.
                return self._serializer.rebuild(target_context, pickle.loads(code))
        except Exception:
            log.debug("%s is not in the cache", self._function.__qualname__, exc_info=True)
        _say_once("Compiling for this machine. This takes a few seconds and happens once.")
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            if self._enabled and self._serializer.check_cachable(compiled):
                path, key = self._entry(signature, compiled.codegen)
                code = numba.core.serialize.dumps(self._serializer.reduce(compiled))
                _write_whole(path, _seal(key, code) + code)
        except Exception:
            log.debug("%s was not cached", self._function.__qualname__, exc_info=True)
            _say_once(
                "The compiled code could not be kept, so the next run will compile it again. "
                "Set NUMBA_CACHE_DIR to a writable folder with some room."
            )

    def _entry(self, signature: Any, codegen: Any) -> tuple[Path, str]:
        """An entry's file, and its key.

        Entries that are wanted side by side, such as for two CPUs, have different files. One for
        changed source takes the place of the old one, so upgrades do not fill the folder.
        """
        variant = (
            [_spelled(kind) for kind in signature],
            codegen.magic_tuple(),
            sys.implementation.cache_tag,
            getattr(sys, "abiflags", ""),
        )
        versions = (numba.__version__, llvmlite.__version__)
        key = repr((variant, versions, self._digest, self._function.__code__.co_firstlineno))
        short = hashlib.sha256(repr(variant).encode()).hexdigest()[:16]
        module = self._function.__module__.rpartition(".")[2]
        name = f"{module}.{self._function.__name__}.{short}.kernel"
        return Path(self._serializer.locator.get_cache_path(), name), key

    def enable(self) -> None:
        self._enabled = True

    def disable(self) -> None:
        self._enabled = False

    def flush(self) -> None:
        """Numba calls this to compile afresh, so nothing more is loaded or saved."""
        self._enabled = False


def _spelled(kind: Any) -> str:
    """A Numba type in full. Its own name leaves out the fields of a named tuple."""
    if isinstance(kind, numba.types.BaseTuple):
        return f"{kind}{getattr(kind, 'fields', '')}{[_spelled(part) for part in kind]}"
    return str(kind)


def _seal(key: str, code: bytes) -> bytes:
    return hashlib.sha256(key.encode() + code).digest()


def _write_whole(path: Path, content: bytes) -> None:
    """Another process that reads the file meanwhile gets the old content or the new."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{uuid.uuid4().hex}.part")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@cache
def _say_once(message: str) -> None:
    log.warning(message)
