"""The best that limited places or a budget could do if they were dealt out without a model.

A mailing that pays on average earns something whoever gets it. Only the saving over this lottery
is due to the model's choice of cases.
"""

import numpy as np

from weighup.assessment.rules import Ledger
from weighup.decisions.budget import total_used

AT_RANDOM = "choosing at random within the limits"


def lottery_costs(ledger: Ledger) -> np.ndarray | None:
    """Each case's expected cost, under the cheapest lottery among the constant actions that keeps
    to every limit on average. None if that is no cheaper than the best constant action."""
    if not ledger.cases.costs.is_limited:
        return None
    from scipy.optimize import linprog

    constants = list(ledger.constants().values())
    paid = np.array([ledger.paid(actions) for actions in constants])
    means = np.array([ledger.sample.mean(own) for own in paid])
    size = np.abs(means).max() or 1.0
    uses, totals = _limits(ledger, constants)
    chances = linprog(means / size, uses, totals, np.ones((1, len(means))), [1]).x
    if chances is None:
        return None
    is_cheaper = chances @ means < ledger.sample.mean(ledger.best_constant()[1]) - 1e-9 * size
    return chances @ paid if is_cheaper else None


def exceeds_limits(ledger: Ledger, actions: np.ndarray) -> bool:
    """Whether these actions take more places, or more of the budget, than there is."""
    uses, totals = _limits(ledger, [actions])
    return bool((uses[:, 0] > totals * (1 + 1e-9)).any())


def _limits(ledger: Ledger, policies: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """What each policy uses of each limit, with shape (limits, policies), and the limits."""
    uses: list[list[float]] = []
    totals: list[float] = []
    for place, limit in enumerate(ledger.cases.limits()):
        if limit is not None:
            uses.append([int(np.count_nonzero(actions == place)) for actions in policies])
            totals.append(limit)
    if ledger.uses is not None and (allowance := ledger.cases.costs.allowance):
        uses.append([total_used(ledger.uses, actions) for actions in policies])
        totals.append(allowance.for_cases(len(ledger.y)))
    return np.reshape(uses, (len(totals), len(policies))), np.array(totals)
