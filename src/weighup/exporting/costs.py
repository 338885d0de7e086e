"""A policy's formulas and rules as expressions. NaN is "unknown", as in `decisions.operations`."""

import math
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from weighup.advisor.deciding.cell_readers import CostReader
from weighup.advisor.deciding.decider import Decider
from weighup.data.names import find_name, match_labels, usual_spellings
from weighup.data.plain_values import NotPlainError
from weighup.decisions import operations as ops
from weighup.decisions.case_costs import CaseCosts, column_of, label_number
from weighup.decisions.cost_cells import NULL_WORDS, Known
from weighup.decisions.formula import Formula, Match
from weighup.distributions.base import QUADRATURE_NODES
from weighup.expressions import form
from weighup.expressions.beliefs import Belief
from weighup.expressions.form import MISSING, Expression, NotExportableError, where

#: What stands for infinity within a formula. A result from `_HUGE` on is unknown, as infinity is.
_INFINITY, _HUGE = 1e150, 1e100


def _unless_unknown(a: Expression, b: Expression, condition: Expression) -> Expression:
    return where(a.is_missing() | b.is_missing(), MISSING, where(condition, 1, 0))


def _divide(a: Expression, b: Expression) -> Expression:
    return where(b.equals(0), a / abs(a) * _INFINITY, a / b)


def _if(test: Expression, then: Expression, other: Expression) -> Expression:
    is_unknown = test.is_missing() & ~then.equals(other)
    return where(is_unknown, MISSING, where(test.equals(0), other, then))


_OPERATIONS: dict[ops.Operation, Callable[..., Expression]] = {
    ops.ADD: lambda a, b: a + b,
    ops.SUBTRACT: lambda a, b: a - b,
    ops.MULTIPLY: lambda a, b: a * b,
    ops.DIVIDE: _divide,
    ops.POWER: form.power,
    ops.NEGATIVE: lambda a: -a,
    ops.POSITIVE: lambda a: a,
    ops.LESS: lambda a, b: _unless_unknown(a, b, a < b),
    ops.AT_MOST: lambda a, b: _unless_unknown(a, b, a <= b),
    ops.GREATER: lambda a, b: _unless_unknown(a, b, a > b),
    ops.AT_LEAST: lambda a, b: _unless_unknown(a, b, a >= b),
    ops.EQUAL: lambda a, b: _unless_unknown(a, b, a.equals(b)),
    ops.UNEQUAL: lambda a, b: _unless_unknown(a, b, ~a.equals(b)),
    ops.AND: lambda a, b: where(a.equals(0) | b.equals(0), 0, _unless_unknown(a, b, form.TRUE)),
    ops.OR: lambda a, b: where((abs(a) > 0) | (abs(b) > 0), 1, _unless_unknown(a, b, form.FALSE)),
    ops.NOT: lambda a: where(a.is_missing(), MISSING, where(a.equals(0), 1, 0)),
    ops.IF: _if,
    ops.MIN: form.minimum,
    ops.MAX: form.maximum,
    ops.ABS: abs,
    ops.EXP: form.exp,
    ops.LOG: lambda a: where(a.equals(0), -_INFINITY, form.log(a)),
}


def expressed(formula: Formula, values: Mapping[Any, Expression]) -> Expression:
    """The formula's value, given one for each of its numbers and matches."""

    def of_term(term: Any) -> Expression:
        if isinstance(term, tuple):
            return _OPERATIONS[term[0]](*map(of_term, term[1:]))
        return form.constant(term) if isinstance(term, float) else values[term]

    return _finite(of_term(formula.term))


def _finite(value: Expression) -> Expression:
    return where(abs(value) < _HUGE, value, MISSING)


class Pricing:
    """One case's costs and rules. Each part is made once, however many beliefs it is used with."""

    def __init__(self, decider: Decider) -> None:
        outcome = decider.model.outcome
        self.decider = decider
        self.costs = decider.costs
        self.labels = outcome.labels
        self.template = CaseCosts.without_values(self.costs, outcome.name, outcome.labels or None)
        self._cell = cache(self._read)
        self._of_class = cache(self._under_class)
        #: For each action, whether a rule forbids it: not 0 if so, and missing if that is unknown.
        self.forbidden = [
            self._value(self.costs.rules[name], {}, in_rule=True)
            if name in self.costs.rules
            else form.constant(0)
            for name in self.costs.actions
        ]

    def expected_costs(self, belief: Belief) -> list[Expression]:
        nodes = belief.nodes(self.template.is_linear, QUADRATURE_NODES)
        expected = []
        for formulas in self.template.formulas:
            if self.labels:
                costs = [self._of_class(formula, k) for k, formula in enumerate(formulas)]
            else:
                names = self.template.outcome_names
                costs = [self._value(formulas[0], dict.fromkeys(names, y)) for y, _ in nodes]
            pairs = zip(costs, nodes, strict=True)
            expected.append(form.total(chance * cost for cost, (_, chance) in pairs))
        return expected

    def rates(self) -> tuple[Expression, Expression]:
        """A quantity's costs for a unit too low and too high, where they make sense."""
        sides = (self.costs.quantity[side] for side in ("under", "over"))
        under, over = (self._value(self.costs.formulas[entry], {}) for entry in sides)
        is_usable = (under >= 0) & (over >= 0) & (under + over > 0)
        return where(is_usable, under, MISSING), where(is_usable, over, MISSING)

    def rests_on_a_code(self) -> Expression:
        """Whether a cost was computed from a code for a missing value, as an old model's is."""
        return form.any_of(
            self._cell(name, False).is_among(known.rule_codes)
            for name, known in self.decider.known.items()
            if known.rule_codes != known.codes and name in self.costs.priced
        )

    def _under_class(self, formula: Formula, place: int) -> Expression:
        names = self.template.outcome_names
        given: dict[Any, Any] = dict.fromkeys(names, label_number(self.labels[place]))
        for match in formula.matches:
            if match.column in names:
                given[match] = float(match_labels([match.label], self.labels)[0] == place)
        return self._value(formula, {key: form.constant(value) for key, value in given.items()})

    def _value(self, formula: Formula, given: dict[Any, Any], in_rule: bool = False) -> Expression:
        keys = [key for key in (*formula.numbers, *formula.matches) if key not in given]
        return expressed(formula, given | {key: self._cell(key, in_rule) for key in keys})

    def _read(self, key: str | Match, in_rule: bool) -> Expression:
        """As `CostReader` reads it, from the column in the type that the model takes it in."""
        model = self.decider.model
        learned = {column.name: column for column in (*model.columns, *model.cost_columns)}
        name = find_name(column_of(key), list(learned)) or column_of(key)
        known = self.decider.known.get(column_of(key), Known())
        reader = CostReader(key, known, model.spelling, in_rule)
        if name in learned and learned[name].holds_moments:
            raise NotExportableError(f"The costs read the date {name!r}, which cannot be exported.")

        def of_text(text: str) -> float:
            try:
                return reader.read(text)
            except NotPlainError:
                return math.nan

        is_match = isinstance(key, Match)
        holds_text = bool(known.levels) or (is_match and name not in learned)
        if holds_text:
            texts = [*known.levels, "0", "1", *([key.label] if isinstance(key, Match) else [])]
            return form.spelled(name, [*usual_spellings(texts), *NULL_WORDS], of_text)
        cell = _finite(form.number(name))
        if not isinstance(key, Match):
            if math.isfinite(known.largest):
                cell = where(abs(cell) > known.largest, MISSING, cell)
            return where(cell.is_among(sorted(reader.codes)), MISSING, cell)
        is_label = where(cell.equals(label_number(key.label)), 1, 0)
        return where(cell.is_missing(), of_text(""), is_label)
