"""Expressions over one case's cells, which every target of an export can render.

An expression is a number, a condition or a text. A number may be missing, which is NaN in NumPy and
NULL in SQL. That spreads through arithmetic, and makes a comparison false. No operation can fail:
where a result is undefined, it is missing. Operations on constants are worked out at once.

>>> (constant(2.0) * 3 + 1).data, (number("age") + 1).operation
(7.0, 'add')
"""

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from weighup.errors import InputError

#: So that no product of two powers overflows or underflows, which is an error to PostgreSQL.
_LARGEST_EXPONENT = 340.0

_OF_CONSTANTS: dict[str, Callable[..., Any]] = {
    "add": lambda *terms: math.fsum(terms),
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": lambda a, b: a / b if b else math.nan,
    "exp": math.exp,
    "log": lambda a: math.log(a) if a > 0 else math.nan,
    "floor": lambda a: float(np.floor(a)),
    "abs": abs,
    "less": operator.lt,
    "at_most": operator.le,
    "equal": operator.eq,
    "is_missing": math.isnan,
    "not": operator.not_,
}


class NotExportableError(InputError):
    """Some part of a model has no expression. The message names it."""


@dataclass(frozen=True, eq=False, repr=False)
class Expression:
    """`data` is what the operation needs beside its operands, such as a column's name."""

    operation: str
    operands: tuple["Expression", ...] = ()
    data: Any = None

    __array_ufunc__ = None  # so that a NumPy number on the left gives way

    @property
    def is_constant(self) -> bool:
        return self.operation == "constant"

    def __bool__(self) -> bool:
        raise TypeError("an expression has no truth until it is run")

    def __add__(self, other: "Value") -> "Expression":
        return total([self, other])

    __radd__ = __add__

    def __sub__(self, other: "Value") -> "Expression":
        return self if _is(other, 0) else _apply("subtract", self, other)

    def __rsub__(self, other: "Value") -> "Expression":
        return _apply("subtract", other, self)

    def __mul__(self, other: "Value") -> "Expression":
        return self if _is(other, 1) else _apply("multiply", self, other)

    __rmul__ = __mul__

    def __truediv__(self, other: "Value") -> "Expression":
        return self if _is(other, 1) else _apply("divide", self, other)

    def __rtruediv__(self, other: "Value") -> "Expression":
        return _apply("divide", other, self)

    def __neg__(self) -> "Expression":
        return self * -1.0

    def __abs__(self) -> "Expression":
        return _apply("abs", self)

    def __mod__(self, other: float) -> "Expression":
        """In two halves, whose multiples are exact. A tree may split on the very last digit."""
        times, coarse = floor(self / other), float(np.float32(other))
        rest = self - times * coarse
        return rest if coarse == other else rest - times * (other - coarse)

    def __lt__(self, other: "Value") -> "Expression":
        return _apply("less", self, other)

    def __le__(self, other: "Value") -> "Expression":
        return _apply("at_most", self, other)

    def __gt__(self, other: "Value") -> "Expression":
        return _apply("less", other, self)

    def __ge__(self, other: "Value") -> "Expression":
        return _apply("at_most", other, self)

    def equals(self, other: "Value") -> "Expression":
        return _apply("equal", self, other)

    def is_among(self, values: Sequence[float]) -> "Expression":
        return Expression("is_among", (self,), list(values)) if len(values) else FALSE

    def is_missing(self) -> "Expression":
        return _apply("is_missing", self)

    def __and__(self, other: "Expression") -> "Expression":
        for known, rest in ((self, other), (other, self)):
            if known.is_constant:
                return rest if known.data else FALSE
        return Expression("and", (self, other))

    def __or__(self, other: "Expression") -> "Expression":
        return any_of([self, other])

    def __invert__(self) -> "Expression":
        return self.operands[0] if self.operation == "not" else _apply("not", self)


Value = Expression | float


def constant(value: Any) -> Expression:
    if isinstance(value, Expression):
        return value
    return Expression("constant", (), value if isinstance(value, bool) else float(value))


TRUE, FALSE, MISSING = constant(True), constant(False), constant(math.nan)


def _is(value: Value, number: float) -> bool:
    value = constant(value)
    return value.is_constant and value.data == number


def _apply(operation: str, *values: Value) -> Expression:
    operands = tuple(map(constant, values))
    if operation in _OF_CONSTANTS and all(each.is_constant for each in operands):
        return constant(_OF_CONSTANTS[operation](*(each.data for each in operands)))
    return Expression(operation, operands)


# A case's cells.


def number(column: str) -> Expression:
    """The cell of a column of numbers. It may be infinite."""
    return Expression("number", (), column)


def moment(column: str, as_utc: bool) -> Expression:
    """The seconds since 1970 of a column of dates, by the clock as it is written or by UTC."""
    return Expression("moment", (), (column, as_utc))


class Spellings(NamedTuple):
    """A value for each of some `exact` texts, for the `loose` ones in any letter case and with any
    spaces around them, and for all `others`. A blank is the empty text."""

    column: str
    exact: dict[str, float]
    loose: dict[str, float]
    others: float


def spelled(column: str, texts: Iterable[str], value_of: Callable[[str], float]) -> Expression:
    """What `value_of` makes of the cell of a column of texts, if it is much like one of these."""
    others = value_of("\x01 unlike any text")
    exact: dict[str, float] = {}
    loose: dict[str, float] = {}
    for text in texts:
        forms = [text, text.lower(), text.upper(), text.title()]
        values = [value_of(form) for form in forms]
        if all(_are_same(value, values[0]) for value in values):
            loose[text.lower()] = values[0]
        if text.lower() not in loose or not text.isascii():  # not all can fold other alphabets
            exact |= dict(zip(forms, values, strict=True))
    tables = [
        {
            text: value
            for text, value in table.items()
            if "\0" not in text and not _are_same(value, others)
        }
        for table in (exact, loose)
    ]
    return Expression("spelled", (), Spellings(column, tables[0], tables[1], others))


def _are_same(first: float, second: float) -> bool:
    return first == second or (math.isnan(first) and math.isnan(second))


# Arithmetic and logic.


def total(values: Iterable[Value]) -> Expression:
    """A sum. Curves of one operand become one curve, as do its tables."""
    terms, merged = [], dict[tuple[str, int], list[Expression]]()
    level = 0.0
    for term in map(constant, values):
        if term.is_constant:
            level += term.data
        elif term.operation in ("curve", "table"):
            merged.setdefault((term.operation, id(term.operands[0])), []).append(term)
        else:
            terms.append(term)
    for (operation, _), alike in merged.items():
        terms += [_summed_curves(alike)] if operation == "curve" else _summed_tables(alike)
    if level != 0 or not terms:
        terms.append(constant(level))
    return terms[0] if len(terms) == 1 else _apply("add", *terms)


def any_of(conditions: Iterable[Expression]) -> Expression:
    kept = []
    for condition in conditions:
        if condition.is_constant and condition.data:
            return TRUE
        if not condition.is_constant:
            kept.append(condition)
    if len(kept) < 2:
        return kept[0] if kept else FALSE
    return Expression("or", tuple(kept))


def where(condition: Expression, then: Value, other: Value) -> Expression:
    if condition.is_constant:
        return constant(then if condition.data else other)
    return _apply("where", condition, then, other)


def filled(value: Expression, instead: Value) -> Expression:
    """The value or, where it is missing, another."""
    if value.is_constant:
        return constant(instead) if math.isnan(value.data) else value
    return _apply("filled", value, instead)


def clip(value: Expression, low: float, high: float) -> Expression:
    capped = where(value > high, high, value) if high < math.inf else value
    return where(value < low, low, capped) if low > -math.inf else capped


def minimum(first: Expression, second: Expression) -> Expression:
    return where(first < second, first, where(second <= first, second, MISSING))


def maximum(first: Expression, second: Expression) -> Expression:
    return where(first > second, first, where(second >= first, second, MISSING))


def reduced(pair: Callable[..., Expression], values: Sequence[Expression]) -> Expression:
    """An associative operation on many values, as a balanced tree, so that it stays shallow."""
    if len(values) == 1:
        return values[0]
    half = len(values) // 2
    return pair(reduced(pair, values[:half]), reduced(pair, values[half:]))


def exp(value: Expression) -> Expression:
    return _apply("exp", clip(value, -_LARGEST_EXPONENT, _LARGEST_EXPONENT))


def log(value: Expression) -> Expression:
    """Missing unless the value is above 0."""
    return _apply("log", value)


def floor(value: Expression) -> Expression:
    return _apply("floor", value)


def power(base: Expression, exponent: Value) -> Expression:
    exponent = constant(exponent)
    is_whole = floor(exponent).equals(exponent)
    is_defined = (base > 0) | ((base < 0) & is_whole) | (base.equals(0) & (exponent >= 0))
    return _apply("power", where(is_defined, base, MISSING), exponent)


def sigmoid(value: Expression) -> Expression:
    return 1 / (1 + exp(-value))


def choose(place: Expression, values: Sequence[Expression]) -> Expression:
    """The value at a position, which is counted from 0."""
    if len(values) == 1:
        return values[0]
    return Expression("choose", (place, *values))


def label(place: Expression, names: Sequence[str]) -> Expression:
    """The name at a position. Without one it is NULL, or the empty text."""
    return Expression("label", (place,), list(names))


# Functions that are given by their values.


class Curve(NamedTuple):
    """Straight between the knots, and level beyond them."""

    knots: np.ndarray
    values: np.ndarray
    of_missing: float

    def at(self, x: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(x), self.of_missing, np.interp(x, self.knots, self.values))


def table(place: Expression, values: np.ndarray) -> Expression:
    """The entry at a position. The last is for a missing one, and any may be NaN."""
    return Expression("table", (place,), np.asarray(values, dtype=float))


def curve(x: Expression, knots: np.ndarray, values: np.ndarray, of_missing: float) -> Expression:
    line = Curve(np.asarray(knots, dtype=float), np.asarray(values, dtype=float), float(of_missing))
    if x.operation == "table":
        return table(x.operands[0], line.at(x.data))
    if x.is_constant or (line.values == line.of_missing).all():
        return constant(line.at(np.array([x.data if x.is_constant else np.nan]))[0])
    return Expression("curve", (x,), line)


def _summed_curves(curves: list[Expression]) -> Expression:
    knots = np.unique(np.concatenate([each.data.knots for each in curves]))
    values = np.sum([each.data.at(knots) for each in curves], axis=0)
    return curve(curves[0].operands[0], knots, values, sum(each.data.of_missing for each in curves))


def _summed_tables(tables: list[Expression]) -> list[Expression]:
    sums: dict[int, Any] = {}
    for each in tables:
        sums[len(each.data)] = sums.get(len(each.data), 0.0) + each.data
    return [table(tables[0].operands[0], values) for values in sums.values()]


class Trees(NamedTuple):
    """A sum of trees, with one output. A child or a root below 0 is the leaf `values[~child]`.

    A case goes to the second of a split's `children` if its `feature`, which is an operand's
    position, is above the `threshold`, or is missing and `missing_right` is set.
    """

    roots: np.ndarray
    children: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    missing_right: np.ndarray
    values: np.ndarray


def trees(features: Sequence[Expression], given: Trees) -> Expression:
    """Only the features that some split reads become operands."""
    stumps = float(given.values[~given.roots[given.roots < 0]].sum())
    roots = given.roots[given.roots >= 0]
    if not len(roots):
        return constant(stumps)
    given = _without_others(given._replace(roots=roots))
    used, feature = np.unique(given.feature, return_inverse=True)
    threshold = given.threshold.clip(-1e300, 1e300)
    own = given._replace(feature=feature, threshold=threshold)
    return Expression("trees", tuple(features[place] for place in used), own) + stumps


def _without_others(given: Trees) -> Trees:
    """With only the splits and the leaves that the roots lead to."""
    reached, level = [], given.roots
    while len(level):
        reached.append(level)
        level = given.children[level].ravel()
        level = level[level >= 0]
    splits = np.sort(np.concatenate(reached))
    children = given.children[splits]
    leaves = np.sort(~children[children < 0])
    return Trees(
        splits.searchsorted(given.roots),
        np.where(children < 0, ~leaves.searchsorted(~children), splits.searchsorted(children)),
        given.feature[splits],
        given.threshold[splits],
        given.missing_right[splits],
        given.values[leaves],
    )


# A case in several variants.


def variant(groups: Sequence[tuple[Expression, int]]) -> Expression:
    """Repeats each case, and is the number of the repetition.

    Each group is a condition and a count of variants, which a case has if it meets the condition.
    They are numbered on from group to group. What depends on this has a value for each variant, and
    must end in `greatest` before it meets the variants of another.
    """
    return Expression("variant", tuple(each for each, _ in groups), [size for _, size in groups])


def greatest(value: Expression, over: Expression) -> Expression:
    """For each case, the greatest value that is not missing among its variants, if there is one."""
    return Expression("greatest", (value, over))


def in_order(outputs: Iterable[Expression]) -> list[Expression]:
    """Every expression that these are made of, each after its operands."""
    ordered: dict[Expression, None] = {}
    stack = [(output, False) for output in outputs][::-1]
    while stack:
        node, is_ready = stack.pop()
        if is_ready:
            ordered[node] = None
        elif node not in ordered:
            stack.append((node, True))
            stack += [(operand, False) for operand in reversed(node.operands)]
    return list(ordered)
