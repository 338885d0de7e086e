"""The few calls of LightGBM's C API that growing trees needs.

LightGBM's Python package imports scikit-learn and pandas wherever they are installed, which takes
longer than a usual fit. So the library that it ships is called directly, as the package does.
"""

import ctypes
import runpy
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from ctypes import byref, c_char_p, c_double, c_int, c_int64, c_void_p
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from weighup.data.source import Block

_TYPE_CODES = {np.dtype(np.float32): 0, np.dtype(np.float64): 1}
_HELD_OUT = 1  # the number of the first dataset after the training one


@cache
def _library() -> ctypes.CDLL:
    package = find_spec("lightgbm")
    if package is None or package.origin is None:
        raise ModuleNotFoundError("No module named 'lightgbm'", name="lightgbm")
    # This file of the package knows where each kind of installation puts the library.
    library = runpy.run_path(str(Path(package.origin).with_name("libpath.py")))["_LIB"]
    library.LGBM_GetLastError.restype = c_char_p
    return library


def _call(name: str, *arguments: Any) -> None:
    library = _library()
    if getattr(library, f"LGBM_{name}")(*arguments) != 0:
        message = library.LGBM_GetLastError().decode(errors="replace")
        if "bad_alloc" in message or "bad allocation" in message:
            raise MemoryError(message)
        raise RuntimeError(f"LightGBM failed: {message}")


@dataclass(frozen=True)
class Training:
    """A model that gains one tree for each output at every round."""

    handle: c_void_p

    def add_round(self) -> None:
        finished = c_int()
        _call("BoosterUpdateOneIter", self.handle, byref(finished))

    def held_out_loss(self) -> float:
        """The objective's own metric, which is the only one unless the parameters name others."""
        count = c_int()
        _call("BoosterGetEvalCounts", self.handle, byref(count))
        losses = (c_double * count.value)()
        _call("BoosterGetEval", self.handle, _HELD_OUT, byref(count), losses)
        return losses[0]

    def as_text(self, rounds: int) -> str:
        """The first rounds' trees, in LightGBM's text format."""
        first_round, importance_type = 0, 0
        room, needed = 0, c_int64(2**20)
        while room < needed.value:  # a buffer that is too small is left empty
            room = needed.value
            text = ctypes.create_string_buffer(room)
            wanted = (first_round, int(rounds), importance_type)
            _call(
                "BoosterSaveModelToString", self.handle, *wanted, c_int64(room), byref(needed), text
            )
        return text.value.decode()


@contextmanager
def training(
    parameters: dict[str, Any], rows: Block, held_out: Block | None = None
) -> Iterator[Training]:
    """Start a model on these rows. Their offsets, shaped (rows, outputs), are its first scores."""
    settings = " ".join(f"{name}={value}" for name, value in parameters.items()).encode()
    with ExitStack() as stack:
        dataset = stack.enter_context(_dataset(rows, settings, None))
        held_out_dataset = None
        if held_out is not None:
            held_out_dataset = stack.enter_context(_dataset(held_out, settings, dataset))
        booster = c_void_p()
        _call("BoosterCreate", dataset, settings, byref(booster))
        stack.callback(_call, "BoosterFree", booster)
        if held_out_dataset is not None:
            _call("BoosterAddValidData", booster, held_out_dataset)
        yield Training(booster)


@contextmanager
def _dataset(rows: Block, settings: bytes, binned_like: c_void_p | None) -> Iterator[c_void_p]:
    """The rows, binned. LightGBM copies what it is given."""
    row_major = not rows.X.flags.f_contiguous
    X = np.ascontiguousarray(rows.X) if row_major else rows.X
    dataset = c_void_p()
    _call(
        "DatasetCreateFromMat",
        X.ctypes.data_as(c_void_p),
        _TYPE_CODES[X.dtype],
        *X.shape,
        row_major,
        settings,
        binned_like,
        byref(dataset),
    )
    try:
        _set_field(dataset, b"label", rows.y, np.float32)
        if (rows.weight != 1).any():
            _set_field(dataset, b"weight", rows.weight, np.float32)
        if rows.offset is not None:
            _set_field(dataset, b"init_score", rows.offset.T, np.float64)  # output by output
        yield dataset
    finally:
        _call("DatasetFree", dataset)


def _set_field(dataset: c_void_p, name: bytes, values: np.ndarray, dtype: type) -> None:
    values = np.ascontiguousarray(values, dtype)
    pointer = values.ctypes.data_as(c_void_p)
    _call("DatasetSetField", dataset, name, pointer, values.size, _TYPE_CODES[values.dtype])
