"""An explicit vector type for kernels: one CPU register of floats.

It is LLVM's generic vector, so the same kernel compiles to NEON, SSE, AVX2 or AVX-512. Nothing
here checks bounds, and an array's last axis must be contiguous.
"""

import operator
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model


def _register_bytes() -> int:
    """The width of the registers that Numba compiles for: the CPU's, unless it is set otherwise."""
    features = config.CPU_FEATURES
    if features is None and config.ENABLE_AVX:
        with suppress(RuntimeError):  # LLVM cannot tell on every platform
            features = binding.get_host_cpu_features().flatten()
    enabled = (features or "").split(",")
    if "+avx512f" in enabled:
        return 64
    return 32 if "+avx" in enabled else 16


REGISTER_BYTES = _register_bytes()
#: How many float64 a vector holds.
LANES = REGISTER_BYTES // 8
#: The registers in a wide vector. Six wide sums and their operands fit the CPU's registers.
WIDE = 4 if REGISTER_BYTES == 64 else 2
#: A count that covers every lane of any vector.
ALL_LANES = 64


class Vector(types.Type):
    """The Numba type of a register, or of a few side by side, of float32 or float64."""

    def __init__(self, dtype: Any, registers: int = 1) -> None:
        self.dtype, self.lanes = dtype, registers * REGISTER_BYTES * 8 // dtype.bitwidth
        super().__init__(name=f"Vector({self.lanes} x {dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def _address(context: Any, builder: Any, signature: Any, arguments: Any, lanes: int) -> Any:
    """Point at `lanes` elements, for arguments that start with an array and a tuple of indices."""
    array_type, index_type = signature.args[:2]
    if lanes > 1 and array_type.layout == ("A" if array_type.ndim == 1 else "F"):
        raise TypeError(f"a vector's lanes must be neighbours in memory, unlike in {array_type}")
    array = context.make_array(array_type)(context, builder, arguments[0])
    indices = [
        context.cast(builder, index, kind, types.intp)
        for index, kind in zip(cgutils.unpack_tuple(builder, arguments[1]), index_type, strict=True)
    ]
    start = cgutils.get_item_pointer(
        context, builder, array_type, array, [*indices[:-1], indices[-1].type(0)]
    )
    element = context.get_value_type(array_type.dtype)
    pointer = builder.gep(builder.bitcast(start, element.as_pointer()), indices[-1:])
    return builder.bitcast(pointer, ir.VectorType(element, lanes).as_pointer())


def _first_lanes(builder: Any, count: Any, lanes: int) -> Any:
    """A mask of the lanes before `count`."""
    positions = ir.Constant(ir.VectorType(count.type, lanes), list(range(lanes)))
    return builder.icmp_signed("<", positions, _splat(builder, count, lanes))


def _splat(builder: Any, value: Any, lanes: int) -> Any:
    blank = ir.Constant(ir.VectorType(value.type, lanes), None)
    first = builder.insert_element(blank, value, cgutils.int32_t(0))
    return builder.shuffle_vector(
        first, blank, ir.Constant(ir.VectorType(cgutils.int32_t, lanes), None)
    )


def _loader(registers: int) -> Any:
    @intrinsic
    def load(typing: Any, array: Any, index: Any) -> Any:
        vector = Vector(array.dtype, registers)

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            pointer = _address(context, builder, signature, arguments, vector.lanes)
            return builder.load(pointer, align=1)

        return vector(array, index), generate

    return load


#: The vector that starts at array[index].
load, load_wide = _loader(1), _loader(WIDE)


@intrinsic
def load_double(typing: Any, array: Any, index: Any, count: Any) -> Any:
    """Up to `count` numbers from array[index] on, as float64. Lanes past them are zero.

    With the constant LANES for a count, this compiles to a plain load.
    """
    vector = Vector(types.float64)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = _address(context, builder, signature, arguments, LANES)
        stored = ir.VectorType(context.get_value_type(array.dtype), LANES)
        operands = [
            pointer,
            cgutils.int32_t(1),
            _first_lanes(builder, arguments[2], LANES),
            stored(None),
        ]
        values = _call(
            builder, f"llvm.masked.load.v{LANES}f{array.dtype.bitwidth}.p0", stored, operands
        )
        return (
            values
            if array.dtype == vector.dtype
            else builder.fpext(values, context.get_value_type(vector))
        )

    return vector(array, index, types.intp), generate


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any, count: Any) -> Any:
    """Write up to `count` lanes from array[index] on, rounded if the array is narrower."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = _address(context, builder, signature, arguments, vector.lanes)
        values = arguments[2]
        if array.dtype != vector.dtype:
            values = builder.fptrunc(values, ir.VectorType(ir.FloatType(), vector.lanes))
        operands = [
            values,
            pointer,
            cgutils.int32_t(1),
            _first_lanes(builder, arguments[3], vector.lanes),
        ]
        _call(
            builder,
            f"llvm.masked.store.v{vector.lanes}f{array.dtype.bitwidth}.p0",
            ir.VoidType(),
            operands,
        )

    return types.void(array, index, vector, types.intp), generate


@intrinsic
def transpose(typing: Any, square: Any) -> Any:
    """Transpose a contiguous LANES × LANES array of float64, in registers."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(square)(context, builder, arguments[0]).data
        first = builder.bitcast(data, ir.VectorType(ir.DoubleType(), LANES).as_pointer())
        places = [builder.gep(first, [cgutils.int32_t(row)]) for row in range(LANES)]
        rows = [builder.load(place, align=1) for place in places]
        for bit in (1 << power for power in range(LANES.bit_length() - 1)):
            # Each round swaps one bit of the row's number with that bit of the lane's.
            rows = [
                builder.shuffle_vector(
                    rows[row & ~bit],
                    rows[row | bit],
                    ir.VectorType(cgutils.int32_t, LANES)(
                        [
                            bool(lane & bit) * LANES + (lane & ~bit | row & bit)
                            for lane in range(LANES)
                        ]
                    ),
                )
                for row in range(LANES)
            ]
        for row, place in zip(rows, places, strict=True):
            builder.store(row, place, align=1)

    return types.void(square), generate


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Ask for array[index] to be brought into the cache. An index past the end is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = builder.bitcast(
            _address(context, builder, signature, arguments, 1), cgutils.voidptr_t
        )
        read, keep_close, data = (cgutils.int32_t(flag) for flag in (0, 3, 1))
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), [pointer, read, keep_close, data])

    return types.void(array, index), generate


def _broadcaster(registers: int) -> Any:
    @intrinsic
    def broadcast(typing: Any, value: Any) -> Any:
        vector = Vector(value, registers)

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return _splat(builder, arguments[0], vector.lanes)

        return vector(value), generate

    return broadcast


#: A vector with this float in every lane.
broadcast, broadcast_wide = _broadcaster(1), _broadcaster(WIDE)


@intrinsic
def below(typing: Any, a: Any, b: Any) -> Any:
    """An integer with a bit set for each lane in which a < b, or either is NaN."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_unordered("<", *arguments), ir.IntType(a.lanes))
        return bits if a.lanes == 64 else builder.zext(bits, ir.IntType(64))

    return types.int64(a, a), generate


@intrinsic
def trailing_zeros(typing: Any, bits: Any) -> Any:
    """The position of an integer's lowest set bit, or its width if it is 0."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        zero_is_undefined = ir.IntType(1)(0)
        return builder.cttz(arguments[0], zero_is_undefined)

    return bits(bits), generate


@intrinsic
def choose_below(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """In each lane, `then` if a < b, and else `otherwise`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *arguments[:2]), *arguments[2:])

    return a(a, a, a, a), generate


def _call(builder: Any, name: str, result: Any, arguments: Any, **flags: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(
        cgutils.get_or_insert_function(builder.module, kind, name), arguments, **flags
    )


def _suffix(kind: Any) -> str:
    """How LLVM spells a type in an intrinsic's name."""
    return (
        f"v{kind.lanes}f{kind.dtype.bitwidth}" if isinstance(kind, Vector) else f"f{kind.bitwidth}"
    )


def _multiply_add(name: str) -> Any:
    @intrinsic
    def multiply_add(typing: Any, a: Any, b: Any, c: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return _call(builder, f"llvm.{name}.{_suffix(a)}", arguments[0].type, arguments)

        return a(a, a, a), generate

    return multiply_add


#: a·b + c for vectors or floats, in one instruction where the CPU has it.
fma = _multiply_add("fmuladd")
#: a·b + c with a single rounding on every CPU.
exact_fma = _multiply_add("fma")


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    """The sum of a vector's lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        element, name = arguments[0].type.element, f"llvm.vector.reduce.fadd.{_suffix(vector)}"
        return _call(builder, name, element, [element(-0.0), *arguments], fastmath=("reassoc",))

    return vector.dtype(vector), generate


@intrinsic
def reinterpret(typing: Any, value: Any) -> Any:
    """The bits of a float64 as an int64, or the other way round."""
    result = types.int64 if value == types.float64 else types.float64

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(result))

    return result(value), generate


def _define_operator(operation: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def apply(typing: Any, a: Any, b: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(*arguments)

        return a(a, a), generate

    @overload(operation, inline="always")
    def for_vectors(a, b):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202 (Numba compares signatures)
        return (lambda a, b: apply(a, b)) if isinstance(a, Vector) and a == b else None


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
