"""Compiling a helper that only kernels call, once and as a part of its caller.

Numba optimises every function and turns it into machine code, and then does both again inside each
caller, and each caller's caller. Most of a first run went on code that nothing ever ran. Here a
helper stays as LLVM's intermediate code until a kernel takes it in.

This uses Numba's private classes. With a Numba in which they differ, a helper is compiled as usual.
"""

import inspect
from typing import Any

from numba import _dynfunc
from numba.core import codegen, compiler

#: The methods of Numba's that are replaced or called here, with their numbers of parameters.
_EXPECTED_METHODS = [
    (codegen.JITCodeLibrary, "__init__", 3),
    (codegen.JITCodeLibrary, "_optimize_functions", 2),
    (codegen.JITCodeLibrary, "_optimize_final_module", 1),
    (codegen.JITCodeLibrary, "_finalize_final_module", 1),
    (compiler.Compiler, "compile_extra", 2),
]


def inner_pipeline() -> type | None:
    """The compiler for such a helper, or None if Numba's methods are not as expected."""
    for owner, name, parameters in _EXPECTED_METHODS:
        method = getattr(owner, name, None)
        if method is None or len(inspect.signature(method).parameters) != parameters:
            return None
    return _InnerCompiler


class _IntermediateCode(codegen.JITCodeLibrary):
    """A function and its own helpers, linked but neither optimised nor made ready to run."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._final_module.data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _InnerCompiler(compiler.Compiler):
    def compile_extra(self, function: Any) -> Any:
        context = self.state.targetctx
        self.state.library = _IntermediateCode(context.codegen(), function.__qualname__)
        self.state.flags.no_compile = True
        compiled = super().compile_extra(function)
        # Callers find a function's code by its entry point. As for any function without a wrapper
        # for Python, that has no address.
        module = compiled.fndesc.lookup_module()
        name = function.__name__
        entry_point = _dynfunc.make_function(module, name, "", 0, compiled.environment, None)
        context.insert_user_function(entry_point, compiled.fndesc, [compiled.library])
        return compiled._replace(entry_point=entry_point)
