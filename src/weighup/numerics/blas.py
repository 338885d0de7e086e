"""BLAS's matrix product for kernels, from the library that SciPy ships.

It is linked by name, so a kernel that calls it can be cached. Numba's own `dot` allocates.
"""

from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

for _name in ("sgemm", "dgemm"):
    binding.add_symbol(
        f"weighup_{_name}", get_cython_function_address("scipy.linalg.cython_blas", _name)
    )


@intrinsic
def gemm(
    typing: Any, a: Any, turn_a: Any, b: Any, turn_b: Any, kept: Any, out: Any, shape: Any
) -> Any:
    """out = A·B + kept · out, for flat row-major arrays and shape = (rows, inner, columns).

    A turned operand is stored as its transpose.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def held(value: Any) -> Any:
            return builder.bitcast(cgutils.alloca_once_value(builder, value), cgutils.voidptr_t)

        left, right, result = (
            builder.bitcast(
                context.make_array(signature.args[k])(context, builder, arguments[k]).data,
                cgutils.voidptr_t,
            )
            for k in (0, 2, 5)
        )
        rows, inner, columns = (
            builder.trunc(size, cgutils.int32_t)
            for size in cgutils.unpack_tuple(builder, arguments[6])
        )
        turns = [
            held(builder.select(arguments[k], cgutils.int8_t(ord("T")), cgutils.int8_t(ord("N"))))
            for k in (3, 1)
        ]
        # Fortran sees each matrix transposed, so it is asked for Bᵀ·Aᵀ.
        operands = [
            *turns,
            *map(held, (columns, rows, inner, arguments[4].type(1))),
            right,
            held(builder.select(arguments[3], inner, columns)),
            left,
            held(builder.select(arguments[1], rows, inner)),
            held(arguments[4]),
            result,
            held(columns),
        ]
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t] * len(operands))
        name = f"weighup_{'s' if out.dtype == types.float32 else 'd'}gemm"
        builder.call(cgutils.get_or_insert_function(builder.module, kind, name), operands)

    return types.void(
        a, types.boolean, b, types.boolean, out.dtype, out, types.UniTuple(types.intp, 3)
    ), generate
