"""Cost formulas and rules: arithmetic and logic over a row's columns.

Python's parser builds the tree, and nothing in it is ever run: this module walks it, and refuses
whatever is not a number, a column, a category's name or one of the `operations`.
"""

import ast
import keyword
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from weighup.data.names import find_name
from weighup.decisions import operations as ops
from weighup.decisions.operations import Operation
from weighup.errors import InputError

LONGEST = 2000
DEEPEST = 100

_OPERATORS = {
    ast.Add: ops.ADD,
    ast.Sub: ops.SUBTRACT,
    ast.Mult: ops.MULTIPLY,
    ast.Div: ops.DIVIDE,
    ast.Pow: ops.POWER,
}
_PREFIXES = {ast.USub: ops.NEGATIVE, ast.UAdd: ops.POSITIVE, ast.Not: ops.NOT}
_CONNECTIVES = {ast.And: ops.AND, ast.Or: ops.OR}
_COMPARISONS = {
    ast.Lt: ops.LESS,
    ast.LtE: ops.AT_MOST,
    ast.Gt: ops.GREATER,
    ast.GtE: ops.AT_LEAST,
    ast.Eq: ops.EQUAL,
    ast.NotEq: ops.UNEQUAL,
}
_OF_ONE = {"abs": ops.ABS, "exp": ops.EXP, "log": ops.LOG}
_OF_SEVERAL = {"min": ops.MIN, "max": ops.MAX}

_TOKEN = re.compile(
    r"(?P<number>(?:[0-9]+(?:_[0-9]+)*\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)"
    r"""|(?P<label>'[^']*'|"[^"]*"|‘[^’]*’|“[^”]*”)"""
    r"|`(?P<quoted>[^`]+)`|(?P<name>[^\W\d]\w*)"
    r"|(?P<symbol>\*\*|[<>=!]=|//|<<|>>|\S)"
)
_SYMBOLS = {"+", "-", "*", "/", "**", "<", "<=", ">", ">=", "==", "!=", "(", ")", ","}
_INFIX_WORDS = {"and", "or", "if", "else", "in", "not"}
_HINTS = {
    "^": "Write a power as **.",
    "%": "Write 10% as 0.1.",
    "=": "Compare with ==.",
    "×": "Multiply with *.",
    "&": "Write and.",
    "|": "Write or.",
    "!": "Write not.",
    "'": "Close the quotes around a category's name.",
}
_GRAMMAR = (
    "A formula has numbers, columns (in `backticks` if the name has spaces or signs), "
    "+ - * / **, comparisons, and, or, not, A if TEST else B, min, max, abs, exp and log."
)


@dataclass(frozen=True)
class Match:
    """Whether a column holds the category of this name: 1, 0, or NaN if that is unknown."""

    column: str
    label: str


#: A number, a column's name, a match, or an operation followed by its operands.
Term = float | str | Match | tuple[Any, ...]


class Formula:
    """A parsed formula. `columns` are all the names that it reads.

    It is called with a value for each of its `numbers`, which are the columns read as numbers, and
    for each of its `matches`.

    >>> Formula("0.8 * max(`loan amount` - deposit, 0)")({"loan amount": 1000, "deposit": 250})
    array(600.)
    >>> Formula("0.4 if secured == 'yes' else 0.9")({Match("secured", "yes"): [1, 0]})
    array([0.4, 0.9])
    """

    def __init__(self, text: str) -> None:
        if len(text) > LONGEST:
            raise InputError(
                f"A formula may have {LONGEST:,} characters. Compute part of it as a column."
            )
        self.text = text
        self.columns: list[str] = []
        self.numbers: list[str] = []
        self.matches: list[Match] = []
        self._constants: list[float] = []
        self._labels: list[str] = []
        source = self._source()
        try:
            tree = ast.parse(source, mode="eval").body
        except (SyntaxError, RecursionError, MemoryError) as error:
            word = next((name for name in self.columns if keyword.iskeyword(name)), None)
            raise self._refusal(
                f"uses {word!r}" if word else "is not complete arithmetic"
            ) from error
        #: The parsed tree.
        self.term = self._build(tree, 0)

    def _source(self) -> str:
        """The text with placeholders for its numbers (n0), labels (l0) and columns (c0), so that
        Python's own rules for them play no part."""
        tokens = list(_TOKEN.finditer(self.text))
        words: list[str] = []
        for token, following in zip(tokens, [*tokens[1:], None], strict=False):
            previous = words[-1] if words else "("
            after_operand = previous == ")" or previous[-1].isdigit()
            word = (token["name"] or "").lower()
            is_call = following is not None and following["symbol"] == "("
            before_operand = is_call or (following is not None and not following["symbol"])
            # A word such as "or" is an operator only where no column could stand.
            if (
                (after_operand and word in _INFIX_WORDS)
                or (word == "not" and before_operand)
                or (word == "in" and previous == "not" and is_call)
            ):
                words.append(word)
            elif word and is_call:
                if word not in _OF_ONE | _OF_SEVERAL:
                    raise self._refusal(f"calls {token['name']!r}")
                words.append(word)
            else:
                words.append(self._placeholder(token))
        return " ".join(words)

    def _placeholder(self, token: re.Match[str]) -> str:
        if token["number"]:
            self._constants.append(float(token["number"]))
            if math.isinf(self._constants[-1]):
                raise self._refusal(f"has the number {token['number']}, which is too large")
            return f"n{len(self._constants) - 1}"
        if token["label"]:
            self._labels.append(token["label"][1:-1].strip())
            return f"l{len(self._labels) - 1}"
        if name := token["quoted"] or token["name"]:
            return f"c{self.columns.index(_noted(name, self.columns))}"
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
            case ast.Name(name) if name[0] == "n":
                return self._constants[int(name[1:])]
            case ast.Name(name) if name[0] == "c":
                return _noted(self.columns[int(name[1:])], self.numbers)
            case ast.Name(name) if _is_placeholder(node, "l"):
                raise self._refusal(
                    f"uses the name {self._labels[int(name[1:])]!r} as a number",
                    "Compare a column with it, by == or !=. A column's name takes `backticks`.",
                )
            case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
                return (_OPERATORS[type(operator)], *built(left, right))
            case ast.UnaryOp(operator, operand) if type(operator) in _PREFIXES:
                return (_PREFIXES[type(operator)], *built(operand))
            case ast.BoolOp(operator, operands):
                self._check_conditions(operands)
                return _joined(_CONNECTIVES[type(operator)], built(*operands))
            case ast.IfExp(test, then, other):
                return (ops.IF, *built(test, then, other))
            case ast.Compare(left, operators, others):
                links = zip([left, *others], operators, others, strict=False)
                return _joined(ops.AND, [self._compare(*link, depth + 1) for link in links])
            case ast.Call(ast.Name(name), operands, []) if name in _OF_ONE | _OF_SEVERAL:
                return self._call(name, built(*operands))
            case ast.Tuple() if "," in self.text:
                raise self._refusal("has a comma outside min and max", "Write numbers like 1200.5.")
        raise self._refusal("is not complete arithmetic")

    def _check_conditions(self, operands: list[ast.expr]) -> None:
        """`grade == 4 or 5` would hold for every case."""
        if any(_is_placeholder(each, "n") or _is_placeholder(each, "l") for each in operands):
            raise self._refusal(
                "has a bare value beside 'and' or 'or'",
                "Write each comparison out, or list the values: country in ('XX', 'YY').",
            )

    def _compare(self, left: ast.expr, operator: ast.cmpop, right: ast.expr, depth: int) -> Term:
        if isinstance(operator, ast.In | ast.NotIn):
            listed = right.elts if isinstance(right, ast.Tuple) and right.elts else [right]
            found = _joined(ops.OR, [self._compare(left, ast.Eq(), each, depth) for each in listed])
            return found if isinstance(operator, ast.In) else (ops.NOT, found)
        if isinstance(operator, ast.Eq | ast.NotEq):
            for column, label in ((left, right), (right, left)):
                if _is_placeholder(column, "c") and _is_placeholder(label, "l"):
                    match = Match(self.columns[_number_in(column)], self._labels[_number_in(label)])
                    _noted(match, self.matches)
                    return match if isinstance(operator, ast.Eq) else (ops.NOT, match)
        return (_COMPARISONS[type(operator)], self._build(left, depth), self._build(right, depth))

    def _call(self, name: str, operands: list[Term]) -> Term:
        if len(operands) > 2 and re.search(r"(?<![\w`])\d+,\d", self.text):
            raise self._refusal(
                "has a comma between digits", "Write 1200.5, and a space after each comma."
            )
        if name in _OF_ONE and len(operands) == 1:
            return (_OF_ONE[name], *operands)
        if name in _OF_SEVERAL and len(operands) > 1:
            return _joined(_OF_SEVERAL[name], operands)
        raise self._refusal(
            f"gives {name} {len(operands)} values",
            "abs, exp and log take one, min and max two or more.",
        )

    def _refusal(self, problem: str, remedy: str = _GRAMMAR) -> InputError:
        return InputError(f"The formula {self.text[:80]!r} {problem}. {remedy}")

    def __call__(self, values: Mapping[Any, Any]) -> np.ndarray:
        """The formula's value. It is NaN where that is unknown, or not finite."""
        with np.errstate(all="ignore"):
            result = _of_arrays(self.term, values)
        return np.where(np.isfinite(result), result, np.nan)

    def of_floats(self, values: Mapping[Any, float]) -> float:
        """The same for one case, and far quicker."""
        try:
            result = _of_floats(self.term, values)
        except (ArithmeticError, ValueError):
            return float(self(values))
        return result if math.isfinite(result) else math.nan

    def is_linear_in(self, column: str) -> bool:
        """Whether the formula's mean is the formula of this column's mean."""
        return _degree(self.term, column) <= 1


def substituted(text: str, column: str, value: float) -> str:
    """A formula's text with a number in place of a column.

    >>> substituted("(unit_cost - Price) * units", "price", 2.5)
    '(unit_cost - (2.5)) * units'
    """

    def replacement(token: re.Match[str]) -> str:
        name = token["quoted"] or token["name"]
        return f"({float(value)!r})" if name and find_name(name, [column]) else token[0]

    return _TOKEN.sub(replacement, text)


def _noted(item: Any, items: list[Any]) -> Any:
    if item not in items:
        items.append(item)
    return item


def _is_placeholder(node: ast.expr, letter: str) -> bool:
    return isinstance(node, ast.Name) and node.id[0] == letter and node.id[1:].isdigit()


def _number_in(placeholder: Any) -> int:
    return int(placeholder.id[1:])


def _joined(operation: Operation, terms: list[Term]) -> Term:
    """An associative operation on many terms, as a balanced tree, so that it stays shallow."""
    if len(terms) == 1:
        return terms[0]
    half = len(terms) // 2
    return (operation, _joined(operation, terms[:half]), _joined(operation, terms[half:]))


def _of_arrays(term: Term, values: Mapping[Any, Any]) -> np.ndarray:
    if isinstance(term, tuple):
        return term[0].of_arrays(*[_of_arrays(operand, values) for operand in term[1:]])
    return np.asarray(term if isinstance(term, float) else values[term], dtype=float)


def _of_floats(term: Any, values: Mapping[Any, float]) -> float:
    if type(term) is float:
        return term
    if type(term) is not tuple:
        return values[term]
    if len(term) == 3:  # the usual case, without the cost of a list
        return term[0].of_floats(_of_floats(term[1], values), _of_floats(term[2], values))
    return term[0].of_floats(*[_of_floats(operand, values) for operand in term[1:]])


def _degree(term: Term, column: str) -> float:
    """The degree as a polynomial in the column, or infinity."""
    if not isinstance(term, tuple):
        return float(term == column)
    operation, degrees = term[0], [_degree(operand, column) for operand in term[1:]]
    if operation is ops.MULTIPLY:
        return sum(degrees)
    if (
        operation in (ops.ADD, ops.SUBTRACT, ops.NEGATIVE, ops.POSITIVE)
        or (operation is ops.DIVIDE and not degrees[1])
        or (operation is ops.IF and not degrees[0])
    ):
        return max(degrees)
    return math.inf if any(degrees) else 0.0
