"""What a test found of a budget: how much is used, what more would save, and other budgets."""

from dataclasses import dataclass, replace

import numpy as np

from weighup.assessment.rules import Ledger
from weighup.decisions.allocation import allocate
from weighup.decisions.budget import total_used
from weighup.decisions.decide import Decision

_OTHER_BUDGETS = 8


@dataclass(frozen=True)
class BudgetFigures:
    """The `limit` and what is `used` are per case. `value` is what one more unit would save.

    `savings` has the saving per case at each of some `budgets` per case, the limit among them.
    """

    limit: float
    used: float
    value: float
    budgets: list[float]
    savings: list[float]


def budget_figures(ledger: Ledger, decision: Decision, baseline: float) -> BudgetFigures | None:
    """`baseline` is the cost per case of the best constant action."""
    cases, uses, allowance = ledger.cases, ledger.uses, ledger.cases.costs.allowance
    if uses is None or allowance is None:
        return None

    def saving(choice: np.ndarray) -> float:
        return baseline - ledger.sample.mean(ledger.paid(choice))

    def used_per_case(choice: np.ndarray) -> float:
        return total_used(uses, choice) / cases.rows

    least = used_per_case(allocate(np.where(np.isnan(decision.costs), np.nan, uses), cases).choice)
    most = used_per_case(allocate(decision.costs, cases).choice)
    limit = allowance.for_cases(cases.rows) / cases.rows
    savings = {limit: saving(decision.choice)}
    for budget in np.linspace(least, 1.1 * max(most, limit), _OTHER_BUDGETS + 1)[1:].tolist():
        budget_section = cases.costs.budget | {"total": max(budget, 0) * cases.rows}
        other = replace(cases, costs=replace(cases.costs, budget=budget_section))
        savings.setdefault(budget, saving(replace(ledger, cases=other).allocate(decision.costs)))
    budgets = sorted(savings)
    return BudgetFigures(
        limit,
        used=used_per_case(decision.choice),
        value=decision.budget_value or 0.0,
        budgets=budgets,
        savings=[savings[budget] for budget in budgets],
    )
