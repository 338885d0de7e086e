"""What a case's reasons have to explain: why this action, and not the next best allowed one."""

from dataclasses import dataclass

import numpy as np

from weighup.decisions.case_costs import CaseCosts
from weighup.decisions.decide import Decision
from weighup.distributions.base import Distribution
from weighup.distributions.counts import Counts
from weighup.numerics.threads import row_blocks

#: A numeric outcome is tried at these distances from its mean, in standard deviations. The far
#: ones find a step in the costs that the case is all but sure not to reach.
_DISTANCES = np.array([-1000, -10, -2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 10, 1000])
_NEAR = _DISTANCES * np.exp(-(_DISTANCES**2) / 2) * (np.abs(_DISTANCES) < 3)
_FAR = 1 / _DISTANCES**3


@dataclass(frozen=True, eq=False)
class Contrast:
    """`gains` is what each row's action gains on its rival if each class happens: (rows, classes).

    For a numeric outcome it has one column, which is 1 where a higher outcome favours the action
    and −1 where a lower one does. A row of zeros has nothing to explain.

    A quantity has no one rival, as a unit more is as close as a unit less. It is the outcome's
    quantile at the row's entry in `levels`, and its reasons are what moved it either way.
    """

    gains: np.ndarray
    levels: np.ndarray | None = None

    @classmethod
    def of(
        cls, belief: Distribution, cases: CaseCosts, decision: Decision, charges: np.ndarray
    ) -> "Contrast":
        """`charges` were added to the expected costs when choosing, and broadcast to (rows,
        actions): a capacity's price, or infinity where an action is not allowed. A row whose choice
        is negative gets no reasons."""
        if cases.costs.quantity:
            under, over = cases.rates()
            levels = np.nan_to_num(under / (under + over), nan=0.5)
            return cls((decision.choice >= 0)[:, None].astype(float), levels)
        charges = np.broadcast_to(charges, decision.costs.shape)
        outcomes = len(_DISTANCES) if cases.labels is None else len(cases.labels)
        parts = []
        for rows in row_blocks(len(belief), 4 * outcomes * len(cases.formulas)):
            chosen = decision.costs[rows], decision.choice[rows], charges[rows]
            if cases.labels is None:
                parts.append(_directions(belief[rows], cases.take(rows), *chosen))
            else:
                parts.append(gains_on_rival(cases.take(rows).by_class(belief[rows]), *chosen))
        return cls(np.concatenate(parts))

    def take(self, rows: slice) -> "Contrast":
        return Contrast(self.gains[rows], None if self.levels is None else self.levels[rows])


def gains_on_rival(
    costs: np.ndarray, expected: np.ndarray, choice: np.ndarray, charges: np.ndarray
) -> np.ndarray:
    """The rival's cost less the chosen action's, under each outcome: (rows, outcomes).

    `costs` has shape (actions, rows, outcomes), and `expected` and `charges` (rows, actions).
    The rival is the cheapest other action that some outcome would make better than the chosen one.
    An action that is dearer whatever happens was never in the running, and is the rival only for
    want of another.

    >>> costs = np.array([[[0.0, 5.0]], [[1.0, 0.0]], [[1.1, 0.0]]])  # approve, decline, write
    >>> gains_on_rival(costs, costs.mean(axis=2).T, np.array([1]), np.zeros((1, 3)))
    array([[-1.,  5.]])
    """
    rows = np.arange(len(choice))
    with np.errstate(invalid="ignore"):
        # With outcomes first, each reduction runs over whole rows of memory.
        gains = np.ascontiguousarray((costs - costs[choice, rows]).transpose(2, 0, 1))
        least, most = np.fmin.reduce(gains), np.fmax.reduce(gains)
        charged = (expected + charges).T
        differs = np.isfinite(charged) & (most - least > 1e-9 * np.abs(most)) & (choice >= 0)
        could_win = differs & (least + charges.T < charges[rows, choice])
    candidates = np.where(could_win.any(axis=0), could_win, differs)
    rival = np.where(candidates, charged, np.inf).argmin(axis=0)
    found = gains[:, rival, rows].T
    return np.where(candidates.any(axis=0)[:, None], found, 0.0)


def _directions(
    belief: Distribution,
    cases: CaseCosts,
    expected: np.ndarray,
    choice: np.ndarray,
    charges: np.ndarray,
) -> np.ndarray:
    """The sign of the gain's slope in a numeric outcome, around each row's mean: (rows, 1)."""
    mean = belief.mean()[:, None]
    spread = belief.std()[:, None] + 0.01 * np.abs(mean) + 1e-9
    outcomes = mean + spread * _DISTANCES
    never_negative = True if isinstance(belief, Counts) else belief.quantile(0)[:, None] >= 0
    outcomes = np.where(never_negative, np.maximum(outcomes, 0), outcomes)
    gains = gains_on_rival(cases.by_outcome(outcomes), expected, choice, charges)
    # Measured from the middle, an outcome at which a formula is undefined counts for nothing.
    middle = gains[:, len(_DISTANCES) // 2, None]
    rises = np.nan_to_num(gains - middle, posinf=0, neginf=0)
    rises[np.abs(rises) < 1e-9 * np.abs(middle)] = 0
    near = rises @ _NEAR
    return np.sign(np.where(near == 0, rises @ _FAR, near))[:, None]
