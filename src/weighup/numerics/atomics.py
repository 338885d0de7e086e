"""Counters that threads share inside a kernel. A counter is an entry of a contiguous int64 array.

What a thread wrote before it changed a counter is seen by any thread that then reads the change.
"""

from typing import Any

from numba import types
from numba.extending import intrinsic


def _entry(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [arguments[1]])


@intrinsic
def read_counter(typing: Any, counters: Any, index: Any) -> Any:
    """counters[index], read from memory anew."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(_entry(context, builder, signature, arguments), "acquire", 8)

    return types.int64(counters, types.intp), generate


@intrinsic
def increment(typing: Any, counters: Any, index: Any) -> Any:
    """Add 1 to counters[index]."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        one = context.get_constant(types.int64, 1)
        builder.atomic_rmw("add", _entry(context, builder, signature, arguments), one, "acq_rel")

    return types.void(counters, types.intp), generate


@intrinsic
def increment_from(typing: Any, counters: Any, index: Any, expected: Any) -> Any:
    """Add 1 to counters[index] if it still holds `expected`, and say whether it did."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        entry = _entry(context, builder, signature, arguments)
        following = builder.add(arguments[2], context.get_constant(types.int64, 1))
        outcome = builder.cmpxchg(entry, arguments[2], following, "acq_rel", "acquire")
        return builder.extract_value(outcome, 1)

    return types.boolean(counters, types.intp, types.int64), generate
