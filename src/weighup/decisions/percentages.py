"""Refusing a formula that takes 20% for the number 20, where its column holds 0.2.

Such a rule would never hold, and such a cost would be a hundredth of what was meant.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from weighup.decisions import operations as ops
from weighup.decisions.cost_cells import Known
from weighup.decisions.costs import Costs
from weighup.decisions.formula import Formula, Term
from weighup.errors import InputError

_COMPARISONS = (ops.LESS, ops.AT_MOST, ops.GREATER, ops.AT_LEAST, ops.EQUAL, ops.UNEQUAL)
#: The other operations whose two sides must be in one unit.
_OF_ONE_UNIT = (ops.ADD, ops.SUBTRACT, ops.MIN, ops.MAX)
#: What turns a number of percent into a share: as it is, and from a year to a month or a day.
_PERCENT_DIVISORS = (100.0, 1200.0, 36_000.0, 36_500.0)


def check_percentages(costs: Costs, known: Mapping[str, Known]) -> None:
    """`known` is what training showed of the columns that the costs name."""
    shares = {name: each for name, each in known.items() if each.usual_shares}
    if not shares:
        return
    for formula in (*costs.formulas.values(), *costs.rules.values()):
        for operation, first, second in _binary_terms(formula.term):
            if operation is ops.DIVIDE and second in _PERCENT_DIVISORS:
                _check_division(formula, first, second, shares)
            for column, number in ((first, second), (second, first)):
                if column not in shares or not isinstance(number, float):
                    continue
                # Without a percent sign, a small number may well be added to a large one.
                has_sign = shares[column].unit == "%"
                if operation in _COMPARISONS or (has_sign and operation in _OF_ONE_UNIT):
                    _check_number(formula, column, number, shares[column])


def _check_number(formula: Formula, column: str, number: float, known: Known) -> None:
    assert known.usual_shares is not None
    low, high = known.usual_shares
    if number <= max(1.0, 3 * high):
        return
    if known.unit == "%":
        reading = "is a percentage, so that 20% is read as 0.2"
    elif low <= number / 100 <= 3 * high:
        reading = f"holds shares, nearly all from {low:.2g} to {high:.2g}"
    else:
        return
    raise InputError(
        f"The formula {formula.text[:80]!r} sets {number:g} beside {column!r}, which {reading}. "
        f"For {number:g}%, write {number / 100:g}. If you do mean {100 * number:g}%, write "
        f"100 * {number / 100:g}."
    )


def _check_division(
    formula: Formula, dividend: Term, divisor: float, shares: Mapping[str, Known]
) -> None:
    for factor in _factors(dividend):
        if isinstance(factor, str) and factor in shares and shares[factor].unit == "%":
            remedy = "Leave the division out" if divisor == 100 else f"Divide by {divisor / 100:g}"
            raise InputError(
                f"The formula {formula.text[:80]!r} divides {factor!r} by {divisor:g}, but that "
                f"column is a percentage, so that 20% is already read as 0.2. {remedy}. If you do "
                f"mean it, multiply by (1 / {divisor:g})."
            )


def _binary_terms(term: Term) -> Iterator[tuple[Any, ...]]:
    """Every operation on two values within a term, with those values."""
    if isinstance(term, tuple):
        if len(term) == 3:
            yield term
        for operand in term[1:]:
            yield from _binary_terms(operand)


def _factors(term: Term) -> Iterator[Term]:
    """What is multiplied together in a term."""
    if not isinstance(term, tuple):
        yield term
    elif term[0] in (ops.MULTIPLY, ops.NEGATIVE):
        for operand in term[1:]:
            yield from _factors(operand)
    elif term[0] is ops.DIVIDE:
        yield from _factors(term[1])
