"""One operation of an expression, in SQL. SQLGlot quotes every name and text that is the user's."""

import math
from collections.abc import Callable
from functools import reduce

from sqlglot import exp, parse_one

from weighup.exporting import sql_functions
from weighup.expressions.form import Expression, Spellings

#: The alias of the user's table. SQLite would take a bare name that is no column for a text.
CASES = "given"

_TERMS = 40  # of one sum or list of conditions
_BINARY = {
    "subtract": exp.Sub,
    "multiply": exp.Mul,
    "less": exp.LT,
    "at_most": exp.LTE,
    "equal": exp.EQ,
    "and": exp.And,
}
_OF_MANY = {"add": exp.Add, "or": exp.Or}
_FUNCTIONS = {"exp": "EXP", "floor": "FLOOR", "abs": "ABS", "power": "POWER", "filled": "COALESCE"}

#: SQLite's columns hold anything, and its CAST makes 0 of what it cannot read. Text with a digit in
#: it must stop the query, as in the other databases. A faulty JSON path is the one way to do that.
_SQLITE_NUMBER = """CASE WHEN CAST(cell AS REAL) = cell THEN CAST(cell AS REAL)
    WHEN cell GLOB '*[0-9]*' THEN JSON_EXTRACT('{}', complaint || cell) END"""
_SQLITE_MOMENT = """CASE WHEN cell GLOB '[0-9][0-9][0-9][0-9]-*' AND JULIANDAY(clock) IS NOT NULL
    THEN ROUND((JULIANDAY(clock) - 2440587.5) * 86400, 3)
    WHEN cell GLOB '*[0-9]*' THEN JSON_EXTRACT('{}', complaint || cell) END"""


def cell_of(column: str) -> exp.Column:
    return exp.column(exp.to_identifier(column, quoted=True), table=CASES)


class Terms:
    """Renders an operation, given its operands as SQL that needs no brackets."""

    def __init__(self, dialect: str) -> None:
        self.dialect = dialect

    def typed(self, value: float) -> str:
        """A literal that is a double. To PostgreSQL every plain one is a decimal."""
        text = sql_functions.literal(value)
        is_plain = self.dialect != "postgres" and not math.isnan(value)
        return text if is_plain else f"CAST({text} AS DOUBLE PRECISION)"

    def of(self, node: Expression, operands: list[exp.Expr]) -> exp.Expr:
        operation = node.operation
        if operation in _BINARY:
            return exp.Paren(this=_BINARY[operation](this=operands[0], expression=operands[1]))
        if operation in _OF_MANY:
            return _joined(_OF_MANY[operation], operands)
        if operation in _FUNCTIONS:
            return exp.Anonymous(this=_FUNCTIONS[operation], expressions=operands)
        rendered: exp.Expr = getattr(self, f"_{operation}")(node, *operands)
        return rendered

    def _constant(self, node: Expression) -> exp.Expr:
        if isinstance(node.data, bool):
            return exp.Boolean(this=node.data)
        return exp.Var(this=self.typed(node.data))

    def _number(self, node: Expression) -> exp.Expr:
        if self.dialect == "sqlite":
            return _filled_in(_SQLITE_NUMBER, node.data, "plain number", cell_of(node.data))
        return exp.cast(cell_of(node.data), "double")

    def _moment(self, node: Expression) -> exp.Expr:
        column, as_utc = node.data
        cell: exp.Expr = cell_of(column)
        if self.dialect == "sqlite":
            clock = cell if as_utc else exp.func("SUBSTR", cell, 1, 19)  # without any zone
            return _filled_in(_SQLITE_MOMENT, column, "date such as 2024-01-31", clock)
        moment = cell if as_utc else exp.cast(cell, "timestamp")
        return exp.cast(exp.Extract(this=exp.Var(this="EPOCH"), expression=moment), "double")

    def _spelled(self, node: Expression) -> exp.Expr:
        given: Spellings = node.data
        text = exp.func("COALESCE", exp.cast(cell_of(given.column), "text"), exp.Literal.string(""))
        bare = exp.Anonymous(this="TRIM", expressions=[text])
        found: exp.Expr = exp.Var(this=self.typed(given.others))
        # The slow search comes last, so that only a cell which matched nothing else pays for it.
        phrases = {
            " ".join(text.split()): value for text, value in given.loose.items() if " " in text
        }
        searches = (
            (exp.Lower(this=_with_single_spaces(text.copy())), phrases),
            (exp.Lower(this=bare.copy()), given.loose),
            (bare, given.exact),
        )
        for key, values in searches:
            branches = [
                exp.If(
                    this=exp.Literal.string(text), true=exp.Var(this=sql_functions.literal(value))
                )
                for text, value in values.items()
            ]
            found = exp.Case(this=key, ifs=branches, default=found) if branches else found
        return found

    def _divide(self, node: Expression, above: exp.Expr, below: exp.Expr) -> exp.Expr:
        divisor = node.operands[1]
        if not (divisor.is_constant and divisor.data):
            below = exp.Nullif(this=below, expression=exp.Literal.number(0))
        # Both are doubles, so no dialect needs a cast.
        return exp.Paren(this=exp.Div(this=above, expression=below, typed=self.dialect != "duckdb"))

    def _log(self, node: Expression, value: exp.Expr) -> exp.Expr:
        is_positive = exp.GT(this=value.copy(), expression=exp.Literal.number(0))
        return exp.Ln(this=exp.Case(ifs=[exp.If(this=is_positive, true=value)]))

    def _is_missing(self, node: Expression, value: exp.Expr) -> exp.Expr:
        return exp.Paren(this=exp.Is(this=value, expression=exp.Null()))

    def _is_among(self, node: Expression, value: exp.Expr) -> exp.Expr:
        listed = [exp.Var(this=sql_functions.literal(each)) for each in node.data]
        return exp.Paren(this=exp.In(this=value, expressions=listed))

    def _not(self, node: Expression, condition: exp.Expr) -> exp.Expr:
        """A condition that is NULL counts as false."""
        known = exp.Anonymous(this="COALESCE", expressions=[condition, exp.false()])
        return exp.Paren(this=exp.Not(this=known))

    def _where(self, node: Expression, test: exp.Expr, then: exp.Expr, other: exp.Expr) -> exp.Expr:
        return exp.Case(ifs=[exp.If(this=test, true=then)], default=other)

    def _choose(self, node: Expression, place: exp.Expr, *values: exp.Expr) -> exp.Expr:
        branches = [exp.If(this=exp.Literal.number(k), true=each) for k, each in enumerate(values)]
        return exp.Case(this=place, ifs=branches)

    def _label(self, node: Expression, place: exp.Expr) -> exp.Expr:
        return self._choose(node, place, *map(exp.Literal.string, node.data))

    def _table(self, node: Expression, place: exp.Expr) -> exp.Expr:
        return exp.Var(this=sql_functions.table(place.sql(), node.data, self.typed))

    def _curve(self, node: Expression, x: exp.Expr) -> exp.Expr:
        return exp.Var(this=sql_functions.curve(x.sql(), node.data, self.typed))

    def _trees(self, node: Expression, *features: exp.Expr) -> exp.Expr:
        names = [feature.sql() for feature in features]
        of_split = [names[place] for place in node.data.feature.tolist()]
        return exp.Var(this=f"({sql_functions.trees(of_split, node.data, self.typed)})")


def _joined(kind: Callable[..., exp.Expr], terms: list[exp.Expr]) -> exp.Expr:
    if len(terms) > _TERMS:
        starts = range(0, len(terms), _TERMS)
        return _joined(kind, [_joined(kind, terms[start : start + _TERMS]) for start in starts])
    return exp.Paren(this=reduce(lambda left, right: kind(this=left, expression=right), terms))


def _filled_in(template: str, column: str, wanted: str, clock: exp.Expr) -> exp.Expr:
    parts = {
        "cell": cell_of(column),
        "clock": clock,
        "complaint": exp.Literal.string(f"Column {column} has a cell that is no {wanted}: "),
    }
    return parse_one(template, read="sqlite").transform(
        lambda node: parts[node.name].copy() if _is_placeholder(node) else node
    )


def _is_placeholder(node: exp.Expr) -> bool:
    return node.key == "column" and not node.text("table")


def _with_single_spaces(text: exp.Expr) -> exp.Expr:
    """The text trimmed, with one space for each run of spaces, tabs and no-break spaces.

    SQLite has no patterns. So each space becomes a pair of marks, and those that meet are dropped.
    """

    def character(code: int) -> exp.Expr:
        return exp.Chr(expressions=[exp.Literal.number(code)])

    def replaced(text: exp.Expr, old: exp.Expr, new: exp.Expr) -> exp.Expr:
        return exp.Anonymous(this="REPLACE", expressions=[text, old, new])

    literal = exp.Literal.string
    for code in map(ord, "\t\N{NO-BREAK SPACE}"):
        text = replaced(text, character(code), literal(" "))
    text = exp.Anonymous(this="TRIM", expressions=[text])
    for old, new in ((" ", "<~"), ("~<", ""), ("<~", " ")):
        text = replaced(text, literal(old), literal(new))
    return text
