"""A helper that only kernels call gives the same answers, however Numba has changed."""

import sys

import numba
import numpy as np
import pytest

from weighup.numerics import inner_kernels
from weighup.numerics.jit import _inner_options

inner_options = _inner_options.__wrapped__  # which looks at Numba afresh


def sum_of_squares(options):
    """By a kernel that calls a helper, which calls another."""
    square = numba.njit(**options)(lambda x: x * x)
    added = numba.njit(**options)(lambda total, x: total + square(x))

    @numba.njit
    def kernel(values):
        total = 0.0
        for value in values:
            total = added(total, value)
        return total

    return kernel(np.arange(4.0))


def test_this_numba_keeps_helpers_as_intermediate_code():
    options = inner_options()
    assert "pipeline_class" in options
    assert sum_of_squares(options) == 14


@pytest.mark.parametrize("place", range(5))
@pytest.mark.parametrize("change", ["removed", "another parameter"])
def test_a_numba_that_differs_is_noticed(monkeypatch, place, change):
    owner, name, count = inner_kernels._EXPECTED_METHODS[place]
    longer = {1: lambda a, b: None, 2: lambda a, b, c: None, 3: lambda a, b, c, d: None}
    monkeypatch.setattr(owner, name, None if change == "removed" else longer[count])
    assert "pipeline_class" not in inner_options()


def test_a_numba_that_differs_compiles_helpers_as_usual(monkeypatch):
    library = numba.core.codegen.JITCodeLibrary
    optimize = library._optimize_final_module
    monkeypatch.setattr(library, "_optimize_final_module", lambda self, new=None: optimize(self))
    options = inner_options()
    assert "pipeline_class" not in options
    assert sum_of_squares(options) == 14


def test_a_numba_without_one_of_the_classes_compiles_helpers_as_usual(monkeypatch):
    with monkeypatch.context() as other:
        other.delitem(sys.modules, inner_kernels.__name__)
        other.delattr(numba.core.codegen, "JITCodeLibrary")
        options = inner_options()
    assert "pipeline_class" not in options
    assert sum_of_squares(options) == 14
