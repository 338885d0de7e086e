"""Cost formulas: arithmetic over a row's columns.

Python's parser builds the tree, and nothing in it is ever run: this module walks it, and refuses
whatever is not a number, a column, + - * / **, a comparison, min, max or abs.
"""

import ast
import keyword
import math
import re
from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np

from weighup.errors import InputError

LONGEST = 2000
DEEPEST = 100

_OPERATORS = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
}
_SIGNS = {ast.USub: np.negative, ast.UAdd: np.positive}
_COMPARISONS = {
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}
_FUNCTIONS = {"min": np.minimum, "max": np.maximum, "abs": np.abs}

_TOKEN = re.compile(
    r"(?P<number>(?:[0-9]+(?:_[0-9]+)*\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)"
    r"|`(?P<quoted>[^`]+)`|(?P<name>[^\W\d]\w*)(?P<call>\s*\()?"
    r"|(?P<symbol>\*\*|[<>=!]=|//|<<|>>|\S)"
)
_SYMBOLS = {"+", "-", "*", "/", "**", "<", "<=", ">", ">=", "==", "!=", "(", ")", ","}
_HINTS = {
    "^": "Write a power as **.",
    "%": "Write 10% as 0.1.",
    "=": "Compare with ==.",
    "×": "Multiply with *.",
}
_GRAMMAR = (
    "A formula has numbers, columns (in `backticks` if the name has spaces or signs), "
    "+ - * / **, comparisons, min, max and abs."
)

#: A number, a column's name, or a function followed by its operands.
Term = float | str | tuple[Any, ...]


class Formula:
    """A parsed formula. `columns` are the names that it reads.

    >>> Formula("0.8 * max(`loan amount` - deposit, 0)")({"loan amount": 1000, "deposit": 250})
    array(600.)
    """

    def __init__(self, text: str) -> None:
        if len(text) > LONGEST:
            raise InputError(
                f"A formula may have {LONGEST:,} characters. Compute part of it as a column."
            )
        self.text, self.columns = text, list[str]()
        self._numbers: list[float] = []
        source = " ".join(self._token(token) for token in _TOKEN.finditer(text))
        try:
            tree = ast.parse(source, mode="eval").body
        except (SyntaxError, RecursionError, MemoryError) as error:
            word = next((name for name in self.columns if keyword.iskeyword(name)), None)
            raise self._refusal(
                f"uses {word!r}" if word else "is not complete arithmetic"
            ) from error
        self._term = self._build(tree, 0)

    def _token(self, token: re.Match[str]) -> str:
        """Numbers and names become placeholders, so that Python's own rules for them play no
        part."""
        if token["number"]:
            self._numbers.append(float(token["number"]))
            if math.isinf(self._numbers[-1]):
                raise self._refusal(f"has the number {token['number']}, which is too large")
            return f"n{len(self._numbers) - 1}"
        if token["call"]:
            if token["name"].lower() not in _FUNCTIONS:
                raise self._refusal(f"calls {token['name']!r}")
            return f"{token['name'].lower()}("
        if name := token["quoted"] or token["name"]:
            if name not in self.columns:
                self.columns.append(name)
            return f"c{self.columns.index(name)}"
        if token["symbol"] not in _SYMBOLS:
            raise self._refusal(f"uses {token['symbol']!r}", _HINTS.get(token["symbol"], _GRAMMAR))
        return token["symbol"]

    def _build(self, node: ast.expr, depth: int) -> Term:
        if depth > DEEPEST:
            raise InputError(
                f"A formula may nest {DEEPEST} operations. Compute part of it as a column."
            )

        def built(*nodes: ast.expr) -> list[Term]:
            return [self._build(each, depth + 1) for each in nodes]

        match node:
            case ast.Name(name):
                return (self._numbers if name[0] == "n" else self.columns)[int(name[1:])]
            case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
                return (_OPERATORS[type(operator)], *built(left, right))
            case ast.UnaryOp(operator, operand) if type(operator) in _SIGNS:
                return (_SIGNS[type(operator)], *built(operand))
            case ast.Compare(left, operators, others):
                sides = built(left, *others)
                return (
                    np.multiply,
                    1.0,
                    *(
                        (_COMPARISONS[type(o)], a, b)
                        for o, a, b in zip(operators, sides, sides[1:], strict=False)
                    ),
                )
            case ast.Call(ast.Name(name), operands, []) if name in _FUNCTIONS:
                if len(operands) > 2 and re.search(r"(?<![\w`])\d+,\d", self.text):
                    raise self._refusal(
                        "has a comma between digits", "Write 1200.5, and a space after each comma."
                    )
                if not operands or (name == "abs") != (len(operands) == 1):
                    raise self._refusal(
                        f"gives {name} {len(operands)} values",
                        "abs takes one, min and max two or more.",
                    )
                return (_FUNCTIONS[name], *built(*operands))
            case ast.Tuple() if "," in self.text:
                raise self._refusal("has a comma outside min and max", "Write numbers like 1200.5.")
        raise self._refusal("is not complete arithmetic")

    def _refusal(self, problem: str, remedy: str = _GRAMMAR) -> InputError:
        return InputError(f"The formula {self.text[:80]!r} {problem}. {remedy}")

    def __call__(self, values: Mapping[str, Any]) -> np.ndarray:
        """The formula's value. It is NaN where a value is missing, or the result is not finite."""
        with np.errstate(all="ignore"):
            result = _evaluate(self._term, values)
        return np.where(np.isfinite(result), result, np.nan)

    def of_floats(self, values: Mapping[str, float]) -> float:
        """The same for one case, and far quicker if the formula only adds and multiplies."""
        try:
            return _of_floats(self._term, values)
        except KeyError:
            return float(self(values))

    def is_linear_in(self, column: str) -> bool:
        """Whether the formula's mean is the formula of this column's mean."""
        return _degree(self._term, column) <= 1


def _evaluate(term: Term, values: Mapping[str, Any]) -> np.ndarray:
    if not isinstance(term, tuple):
        return np.asarray(values[term] if isinstance(term, str) else term, dtype=float)
    function, operands = term[0], [_evaluate(operand, values) for operand in term[1:]]
    result = function(*operands) if len(operands) == 1 else reduce(function, operands)
    # These would turn a missing value into a number.
    if function is np.power or result.dtype == bool:
        return np.where(np.isnan(operands[0]) | np.isnan(operands[1]), np.nan, result)
    return result


_ON_FLOATS: dict[Any, Any] = {
    np.add: float.__add__,
    np.subtract: float.__sub__,
    np.multiply: float.__mul__,
    np.negative: float.__neg__,
}


def _of_floats(term: Term, values: Mapping[str, float]) -> float:
    if not isinstance(term, tuple):
        return values[term] if isinstance(term, str) else term
    return _ON_FLOATS[term[0] if len(term) < 4 else None](
        *[_of_floats(part, values) for part in term[1:]]
    )


def _degree(term: Term, column: str) -> float:
    """The degree as a polynomial in the column, or infinity."""
    if not isinstance(term, tuple):
        return float(term == column)
    function, degrees = term[0], [_degree(operand, column) for operand in term[1:]]
    if function is np.multiply:
        return sum(degrees)
    if function in (np.add, np.subtract, *_SIGNS.values()) or (
        function is np.divide and not degrees[1]
    ):
        return max(degrees)
    return math.inf if any(degrees) else 0.0
