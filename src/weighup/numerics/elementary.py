"""exp and log without branches or library calls, so that loops over them vectorise.

Both are accurate to a few units in the last place.
"""

import math

from weighup.numerics.jit import jit_exact
from weighup.numerics.simd import fma, reinterpret

# ln 2 in two parts. The first has so few bits that its product with an exponent is exact.
_LN2_HIGH = math.floor(math.log(2) * 2**32) / 2**32
_LN2_LOW = 1.9082149292705877e-10
# Adding this rounds a float to a whole number, which then stands in the sum's lowest bits.
_ROUNDER = 1.5 * 2.0**52
_ROUNDER_BITS = 0x4338000000000000
_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD

_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(12, -1, -1))
_ATANH_SERIES = tuple(2 / power for power in range(19, 0, -2))


@jit_exact
def exp(x: float) -> float:
    """e**x as 2**k · e**r with |r| ≤ ln(2)/2. It levels off at e**±708, and NaN stays NaN."""
    x = -708.0 if x < -708.0 else x
    x = 708.0 if x > 708.0 else x
    rounded = fma(x, 1 / _LN2_HIGH, _ROUNDER)
    k = rounded - _ROUNDER
    r = fma(k, -_LN2_LOW, fma(k, -_LN2_HIGH, x))
    series = 0.0
    for coefficient in _EXP_SERIES:
        series = fma(series, r, coefficient)
    return series * reinterpret((reinterpret(rounded) + 1023) << 52)


@jit_exact
def log(x: float) -> float:
    """ln x for a positive normal x = 2**k · m, as k ln 2 + 2 atanh((m − 1)/(m + 1))."""
    exponent = (reinterpret(x) - _SQRT_HALF_BITS) >> 52
    m = reinterpret(reinterpret(x) - (exponent << 52))
    k = reinterpret(_ROUNDER_BITS + exponent) - _ROUNDER
    s = (m - 1.0) / (m + 1.0)
    series = 0.0
    for coefficient in _ATANH_SERIES:
        series = fma(series, s * s, coefficient)
    return fma(k, _LN2_HIGH, fma(series, s, k * _LN2_LOW)) + (x - x)  # x − x hands on a NaN
