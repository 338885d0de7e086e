"""What a formula can do, to whole columns and to one case's floats.

NaN is "unknown". It spreads through arithmetic, and logic is Kleene's: `false and unknown` is
false, `true or unknown` is true, and a branch that is not taken does not count.
"""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Operation:
    """`of_floats` may raise an `ArithmeticError` or a `ValueError` where NumPy would not."""

    of_arrays: Callable[..., np.ndarray]
    of_floats: Callable[..., float]


def _strict(of_arrays: Callable[..., Any], of_floats: Callable[..., Any]) -> Operation:
    """An operation on two values that would otherwise turn an unknown into a number."""
    return Operation(
        lambda a, b: np.where(np.isnan(a) | np.isnan(b), np.nan, of_arrays(a, b)),
        lambda a, b: float(of_floats(a, b)) if a == a and b == b else math.nan,
    )


def _and_arrays(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    unless_false = np.where(np.isnan(a) | np.isnan(b), np.nan, 1.0)
    return np.where((a == 0) | (b == 0), 0.0, unless_false)


def _and_floats(a: float, b: float) -> float:
    if a == 0 or b == 0:
        return 0.0
    return 1.0 if a == a and b == b else math.nan


def _or_arrays(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    unless_true = np.where(np.isnan(a) | np.isnan(b), np.nan, 0.0)
    return np.where((np.abs(a) > 0) | (np.abs(b) > 0), 1.0, unless_true)


def _or_floats(a: float, b: float) -> float:
    if abs(a) > 0 or abs(b) > 0:
        return 1.0
    return 0.0 if a == a and b == b else math.nan


def _if_arrays(test: np.ndarray, then: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(test) & (then != other), np.nan, np.where(test == 0, other, then))


def _if_floats(test: float, then: float, other: float) -> float:
    if test != test and then != other:
        return math.nan
    return other if test == 0 else then


ADD = Operation(np.add, operator.add)
SUBTRACT = Operation(np.subtract, operator.sub)
MULTIPLY = Operation(np.multiply, operator.mul)
DIVIDE = Operation(np.divide, operator.truediv)
POWER = _strict(np.power, math.pow)
NEGATIVE = Operation(np.negative, operator.neg)
POSITIVE = Operation(np.positive, operator.pos)

LESS = _strict(np.less, operator.lt)
AT_MOST = _strict(np.less_equal, operator.le)
GREATER = _strict(np.greater, operator.gt)
AT_LEAST = _strict(np.greater_equal, operator.ge)
EQUAL = _strict(np.equal, operator.eq)
UNEQUAL = _strict(np.not_equal, operator.ne)

AND = Operation(_and_arrays, _and_floats)
OR = Operation(_or_arrays, _or_floats)
NOT = Operation(
    lambda a: np.where(np.isnan(a), np.nan, a == 0), lambda a: float(a == 0) if a == a else a
)
IF = Operation(_if_arrays, _if_floats)

MIN = _strict(np.minimum, min)
MAX = _strict(np.maximum, max)
ABS = Operation(np.abs, abs)
EXP = Operation(np.exp, math.exp)
LOG = Operation(np.log, math.log)
