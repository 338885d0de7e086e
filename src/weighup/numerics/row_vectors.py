"""Vectors of small integers with a lane for each row of a tile, for sending rows down a tree.

A vector holds each row's leaf, as a uint8 or a uint16, in as many registers as that takes.
Nothing here checks bounds, and every array must be one-dimensional and contiguous.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from weighup.numerics.simd import REGISTER_BYTES, Vector, _splat

#: The rows in a tile. With eight registers of bytes, one split's work hides another's latency.
TILE = 8 * REGISTER_BYTES
#: The rows that `differences` compares, one for each bit of its result.
WORD = 64


def aligned(spare: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Tiles of bytes that start on a cache line, from a `spare` array of WORD more than they need.

    A vector that straddles two lines takes twice as long to load.
    """
    skipped = -spare.ctypes.data % WORD
    return spare[skipped : skipped + math.prod(shape)].reshape(shape)


def _tile_of(array: Any) -> Vector:
    return Vector(array.dtype, TILE * array.dtype.bitwidth // 8 // REGISTER_BYTES)


def _pointer(context: Any, builder: Any, kind: Any, array: Any, start: Any, lanes: int) -> Any:
    """Point at `lanes` elements from array[start] on."""
    if kind.ndim != 1 or kind.layout != "C":
        raise TypeError(f"a vector's lanes must be neighbours in memory, unlike in {kind}")
    first = builder.gep(context.make_array(kind)(context, builder, array).data, [start])
    element = context.get_value_type(kind.dtype)
    return builder.bitcast(first, ir.VectorType(element, lanes).as_pointer())


def _in_every_lane(builder: Any, number: Any, like: Any) -> Any:
    return _splat(builder, builder.trunc(number, like.type.element), like.type.count)


@intrinsic
def at_root(typing: Any, leaves: Any) -> Any:
    """A vector of zeros, of the array's type."""
    vector = _tile_of(leaves)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.get_value_type(vector)(None)

    return vector(leaves), generate


@intrinsic
def load_tile(typing: Any, array: Any) -> Any:
    """The array's first TILE entries."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = ir.IntType(64)(0)
        return builder.load(_pointer(context, builder, array, arguments[0], start, TILE), align=1)

    return _tile_of(array)(array), generate


@intrinsic
def store_tile(typing: Any, array: Any, vector: Any) -> Any:
    """Write the array's first TILE entries."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        start = ir.IntType(64)(0)
        pointer = _pointer(context, builder, array, arguments[0], start, TILE)
        builder.store(arguments[1], pointer, align=1)

    return types.void(array, _tile_of(array)), generate


@intrinsic
def move_above(
    typing: Any, leaves: Any, source: Any, target: Any, codes: Any, shift: Any, limit: Any
) -> Any:
    """Move from leaf `source` to `target` the rows whose code − shift, as a byte, is over limit."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        leaves, source, target, codes, shift, limit = arguments
        shifted = builder.sub(codes, _in_every_lane(builder, shift, codes))
        is_above = builder.icmp_unsigned(">", shifted, _in_every_lane(builder, limit, codes))
        is_there = builder.icmp_unsigned("==", leaves, _in_every_lane(builder, source, leaves))
        moves = builder.and_(is_there, is_above)
        return builder.select(moves, _in_every_lane(builder, target, leaves), leaves)

    number = types.int64
    return leaves(leaves, number, number, codes, number, number), generate


@intrinsic
def move_range(typing: Any, leaves: Any, first: Any, last: Any, target: Any) -> Any:
    """Move to the leaf `target` all the rows in the leaves from `first` to `last`, inclusive."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        leaves, first, last, target = arguments
        distance = builder.sub(leaves, _in_every_lane(builder, first, leaves))
        span = _in_every_lane(builder, builder.sub(last, first), leaves)
        moves = builder.icmp_unsigned("<=", distance, span)
        return builder.select(moves, _in_every_lane(builder, target, leaves), leaves)

    number = types.int64
    return leaves(leaves, number, number, number), generate


@intrinsic
def differences(typing: Any, a: Any, b: Any, start: Any) -> Any:
    """An integer with a bit set for each of the WORD entries from `start` on that differ."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = _pointer(context, builder, a, arguments[0], arguments[2], WORD)
        second = _pointer(context, builder, b, arguments[1], arguments[2], WORD)
        differ = builder.icmp_unsigned(
            "!=", builder.load(first, align=1), builder.load(second, align=1)
        )
        return builder.bitcast(differ, ir.IntType(WORD))

    return types.int64(a, b, types.int64), generate


@intrinsic
def count_ones(typing: Any, bits: Any) -> Any:
    """How many of an integer's bits are set."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return bits(bits), generate
