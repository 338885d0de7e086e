"""Whether a case's action depends on what its gaps hide.

Each gap is filled in turn with values from across its column's training range. If a case has
several, the values that came nearest to changing the action are then tried together.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from weighup.dataset.batch import Embeddings, first_inputs, inputs_of
from weighup.decisions.allocation import possible_costs
from weighup.decisions.case_costs import CaseCosts
from weighup.decisions.decide import best_quantity, expected_costs, quantity_cost
from weighup.distributions.base import Distribution
from weighup.ensemble.scoring_plan import ScoringPlan
from weighup.features.columns.base import Column

#: A quantity stands if, whatever a gap hides, it costs at most this share more than the best.
HARMLESS = 0.02

_MOST_VALUES = 16  # that are tried in one gap
_BLOCK = 4096  # rows

#: From the beliefs of some rows, and which rows they are, to an array (rows, rivals): how much
#: better each rival has become than the action taken.
Margins = Callable[[Distribution, np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Rows:
    """Cases as the model has them. `inputs` has shape (inputs, rows)."""

    inputs: np.ndarray
    embeddings: Embeddings
    offset: np.ndarray

    def take(self, rows: np.ndarray) -> "Rows":
        return Rows(self.inputs.take(rows, axis=1), self.embeddings, self.offset[rows])


class Prober:
    """`prices` are what the limited actions' places are usually worth, if that is known."""

    def __init__(self, plan: ScoringPlan, columns: list[Column], prices: np.ndarray | None) -> None:
        self.plan = plan
        self.columns = columns
        self.prices = prices
        starts = zip(first_inputs(columns), columns, strict=True)
        self.spans = [slice(first, first + column.width) for first, column in starts]
        self._fillings: dict[int, np.ndarray | None] = {}

    def doubtful(
        self, given: Rows, gaps: dict[int, np.ndarray], belief: Distribution, cases: CaseCosts
    ) -> np.ndarray:
        """`gaps` has, for a column's position, the rows with a gap in it."""
        doubtful = np.zeros(cases.rows, bool)
        with_gaps = np.unique(np.concatenate(list(gaps.values())))
        for start in range(0, len(with_gaps), _BLOCK):
            rows = with_gaps[start : start + _BLOCK]
            block = given.take(rows)
            marks = {column: np.isin(rows, own) for column, own in gaps.items()}
            if cases.costs.quantity:
                margins = _of_quantity(belief[rows], cases.take(rows))
            else:
                margins = _of_actions(belief[rows], cases.take(rows), self.prices)
            doubtful[rows] = self._changes(block, marks, margins)
        return doubtful

    def _changes(self, block: Rows, gaps: dict[int, np.ndarray], margins: Margins) -> np.ndarray:
        """Which rows have a filling of their gaps that would change their action."""
        changed = np.zeros(len(block.offset), bool)
        nearest_misses = []
        for column, marked in gaps.items():
            rows = np.flatnonzero(marked & ~changed)
            fillings = self.fillings(column)
            if not len(rows) or fillings is None:
                continue
            repeated = rows.repeat(fillings.shape[1])
            tried = block.take(repeated)
            tried.inputs[self.spans[column]] = np.tile(fillings, len(rows))
            found = margins(self._believe(tried), repeated).reshape(
                len(rows), fillings.shape[1], -1
            )
            changed[rows] = (found > 0).any(axis=(1, 2))
            # For each row and rival, the filling that came nearest: (its inputs, rows, rivals).
            nearest_misses.append((column, rows, fillings[:, found.argmax(axis=1)]))

        several = np.flatnonzero((sum(gaps.values()) > 1) & ~changed)
        if not len(several):
            return changed
        for rival in range(nearest_misses[0][2].shape[2]):
            filled = replace(block, inputs=block.inputs.copy())
            for column, rows, fillings in nearest_misses:
                filled.inputs[self.spans[column], rows] = fillings[:, :, rival]
            found = margins(self._believe(filled.take(several)), several)
            changed[several] |= (found > 0).any(axis=1)
        return changed

    def _believe(self, rows: Rows) -> Distribution:
        return self.plan.believe(rows.inputs, rows.embeddings, rows.offset)

    def fillings(self, place: int) -> np.ndarray | None:
        """The inputs to try in a gap of the column at this place, if any: (its inputs, values)."""
        if place not in self._fillings:
            column = self.columns[place]
            values = column.possible_values()
            inputs = None if values is None else np.array(column.inputs(values))
            if inputs is not None and inputs.shape[1] > _MOST_VALUES:
                inputs = inputs[:, self._spread_by_score(place, inputs)]
            self._fillings[place] = inputs
        return self._fillings[place]

    def _spread_by_score(self, place: int, own: np.ndarray) -> np.ndarray:
        """The values that move a typical case furthest each way, and some between."""
        typical = inputs_of(self.columns, [column.typical for column in self.columns])
        inputs = np.tile(typical[:, None], own.shape[1])
        inputs[self.spans[place]] = own
        scores = self.plan.scores(inputs, {}).mean(axis=0)
        if len(scores) > 1:
            scores = scores - scores.mean(axis=0)
        ranks = np.linspace(0, own.shape[1] - 1, max(_MOST_VALUES // len(scores), 2)).round()
        return np.unique(np.argsort(scores, axis=1, kind="stable")[:, ranks.astype(np.intp)])


def _of_actions(belief: Distribution, cases: CaseCosts, prices: np.ndarray | None) -> Margins:
    expected = possible_costs(expected_costs(belief, cases), cases)
    charges = _price_scenarios(expected, cases, prices)
    taken = (expected + charges).argmin(axis=2)
    rounding = 1e-9 * np.where(np.isfinite(expected), np.abs(expected), 0).max(axis=1)

    def margins(other: Distribution, rows: np.ndarray) -> np.ndarray:
        own = cases.take(rows)
        charged = possible_costs(expected_costs(other, own), own) + charges[:, rows]
        with np.errstate(invalid="ignore"):
            leads = np.take_along_axis(charged, taken[:, rows, None], axis=2) - charged
        leads = np.where(np.isnan(leads), -np.inf, leads - rounding[rows, None])
        return np.concatenate(list(leads), axis=1)

    return margins


def _price_scenarios(
    expected: np.ndarray, cases: CaseCosts, prices: np.ndarray | None
) -> np.ndarray:
    """Prices at which the action must stand, of shape (scenarios, rows, actions).

    They do not depend on the batch, so a case is withheld alike wherever it turns up.
    """
    limited = np.array([action in cases.costs.capacity for action in cases.costs.actions])
    if not limited.any():
        return np.zeros((1, *expected.shape))
    if prices is not None:  # as usual, and when no place is left
        scenarios = np.array([prices, np.where(limited, np.inf, 0.0)])
        return np.broadcast_to(scenarios[:, None], (2, *expected.shape))
    # Any price is possible, so the case's claim to a place must itself be nearly certain.
    with np.errstate(invalid="ignore"):
        gains = np.where(limited, np.inf, expected).min(axis=1, keepdims=True) - expected
    gains = np.where(limited & np.isfinite(gains), gains, 0).clip(0)
    return np.array([gains * 3 / 4, gains * 4 / 3])


def _of_quantity(belief: Distribution, cases: CaseCosts) -> Margins:
    """The rivals are a larger quantity and a smaller one."""
    taken, mean = best_quantity(belief, cases), belief.mean()

    def margins(other: Distribution, rows: np.ndarray) -> np.ndarray:
        own = cases.take(rows)
        best = best_quantity(other, own)
        least = quantity_cost(other, own, best)
        regret = (quantity_cost(other, own, taken[rows]) - least) / least.clip(1e-300)
        # Whole units move in steps. Between them the mean shows which way a value pushes.
        push = 1e-6 * np.tanh((other.mean() - mean[rows]) / (np.abs(mean[rows]) + 1e-300))
        upwards = np.nan_to_num(np.sign(best - taken[rows]) * regret + push)
        return np.c_[upwards, -upwards] - HARMLESS

    return margins
