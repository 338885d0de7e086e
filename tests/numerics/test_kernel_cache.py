"""The cache of compiled code may save time, and must never change an answer or stop a program."""

import errno
import importlib
import os
import subprocess
import sys
from collections import namedtuple
from pathlib import Path

import numba
import numpy as np
import pytest

from weighup.numerics import kernel_cache
from weighup.numerics.jit import jit
from weighup.numerics.simd import trailing_zeros

SOURCES = {
    "toy_rates": "RATE = 3\n",
    "toy_inner": "@jit\ndef inner(x):\n    return x + 1\n",
    "toy_middle": "from toy_inner import inner\n@jit\ndef middle(x):\n    return inner(x)\n",
    "toy_outer": (
        "from toy_middle import middle\nfrom toy_rates import RATE\n"
        "@jit\ndef outer(x):\n    return RATE * middle(x) - 0\n"
        "@jit\ndef lowest(pair):\n    return pair.low\n"
    ),
}
#: An edit to each file, and what outer(4) gives after it instead of 15.
EDITS = [
    ("toy_outer", "- 0", "- 2", 13),
    ("toy_inner", "+ 1", "+ 2", 18),
    ("toy_rates", "3", "7", 35),
]


class Program:
    """A few modules of kernels, which can be edited and started afresh."""

    def __init__(self, folder):
        self.folder = folder
        for name, source in SOURCES.items():
            (folder / f"{name}.py").write_text("from weighup.numerics.jit import jit\n" + source)

    def edit(self, name, old, new):
        path = self.folder / f"{name}.py"
        path.write_text(path.read_text().replace(old, new))

    def start(self):
        for name in SOURCES:
            sys.modules.pop(name, None)
        return importlib.import_module("toy_outer")

    def run(self):
        """The answer, and whether it had to be compiled."""
        outer = self.start().outer
        return outer(4), bool(outer.stats.cache_misses)

    def cached_files(self):
        return sorted(path for path in (self.folder / "cache").rglob("*") if path.is_file())


@pytest.fixture
def program(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    numba.config.reload_config()
    yield Program(tmp_path)
    monkeypatch.undo()
    numba.config.reload_config()


@pytest.fixture
def other_numba(monkeypatch):
    """A Numba in which a private method has gained a parameter."""
    serializer = numba.core.caching.CompileResultCacheImpl
    rebuild = serializer.rebuild
    monkeypatch.setattr(serializer, "rebuild", lambda a, b, c, new=None: rebuild(a, b, c))
    kernel_cache._numba_is_as_expected.cache_clear()
    yield
    kernel_cache._numba_is_as_expected.cache_clear()


@pytest.mark.parametrize(("name", "old", "new", "right"), EDITS)
def test_an_edit_to_a_kernel_a_helper_or_a_constant_is_a_miss(program, name, old, new, right):
    assert program.run() == (15, True)
    assert program.run() == (15, False)
    files = program.cached_files()
    program.edit(name, old, new)
    assert program.run() == (right, True)
    assert program.run() == (right, False)
    assert program.cached_files() == files


def test_a_program_that_runs_through_an_upgrade_leaves_no_old_code_for_the_new(program):
    running = program.start()
    program.edit("toy_inner", "+ 1", "+ 2")
    assert running.outer(4) == 15
    assert program.run() == (18, True)


def flipped(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


@pytest.mark.parametrize(
    "damage",
    [lambda old: b"", lambda old: old[:-100], lambda old: bytes(len(old)), flipped],
    ids=["empty", "cut off", "zeros", "one bit"],
)
def test_a_damaged_entry_is_compiled_again_and_mended(program, damage):
    program.run()
    for path in program.cached_files():
        path.write_bytes(damage(path.read_bytes()))
    assert program.run() == (15, True)
    assert program.run() == (15, False)


def test_a_sound_entry_under_another_name_is_not_run(program):
    program.run()
    inner, _, outer = program.cached_files()
    outer.write_bytes(inner.read_bytes())
    assert program.run() == (15, True)


def test_an_upgrade_on_a_full_disk_never_runs_the_old_code(program, monkeypatch, caplog):
    def no_room(path, content):
        path.touch()
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    program.run()
    files = program.cached_files()
    program.edit("toy_outer", "- 0", "- 2")
    kernel_cache._say_once.cache_clear()
    with monkeypatch.context() as disk:
        disk.setattr(Path, "write_bytes", no_room)
        assert program.run() == (13, True)
    assert "could not be kept" in caplog.text
    assert program.cached_files() == files
    assert program.run() == (13, True)


def test_kernels_run_where_no_folder_is_writable(program, monkeypatch):
    def refuse(path, **_):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))

    monkeypatch.setattr(os, "makedirs", refuse)
    assert program.run() == (15, True)
    assert program.cached_files() == []


def test_named_tuples_with_their_fields_in_another_order_do_not_share_code(program):
    assert program.start().lowest(namedtuple("Pair", "low high")(1, 9)) == 1
    assert program.start().lowest(namedtuple("Pair", "high low")(9, 1)) == 1


def test_another_process_loads_the_code(program):
    program.run()
    script = "from toy_outer import outer; print(outer(4), len(outer.stats.cache_misses))"
    path = os.pathsep.join(sys.path)
    done = subprocess.run(
        [sys.executable, "-c", script],
        env=os.environ | {"PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    assert (done.stdout, done.stderr) == ("15 0\n", "")


@pytest.mark.parametrize(("name", "old", "new", "right"), EDITS)
def test_a_numba_that_differs_gets_its_plain_cache(program, other_numba, name, old, new, right):
    assert program.run() == (15, True)
    assert program.run() == (15, False)
    assert {path.suffix for path in program.cached_files()} == {".nbi", ".nbc"}
    program.edit(name, old, new)
    assert program.run() == (right, True)


@pytest.mark.parametrize("ending", [".nbi", ".nbc"])
def test_a_broken_file_in_the_plain_cache_is_a_miss(program, other_numba, ending):
    program.run()
    for path in program.cached_files():
        if path.suffix == ending:
            path.write_bytes(b"")
    assert program.run() == (15, True)
    assert program.run() == (15, False)


def test_a_full_disk_does_not_stop_the_plain_cache(program, other_numba, monkeypatch):
    def no_room(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as disk:
        disk.setattr(numba.core.caching.IndexDataCacheFile, "_save_data", no_room)
        assert program.run() == (15, True)
    assert program.cached_files() == []


def test_a_closure_is_no_kernel():
    factor = 2
    with pytest.raises(TypeError, match="closure"):
        jit(lambda x: factor * x)


def test_trailing_zeros():
    count = numba.njit(lambda bits: trailing_zeros(bits))
    values = [1, 12, 2**40, 2**63, 0]
    assert [count(np.uint64(value)) for value in values] == [0, 2, 40, 63, 64]
