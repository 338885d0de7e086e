"""Whether a case's action depends on what its gaps hide.

Each gap is filled in turn with values from across its column's training range. If a case has
several, the values that came nearest to changing the action are then tried together.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from weighup.decisions.allocation import possible_costs
from weighup.decisions.case_costs import CaseCosts
from weighup.decisions.decide import best_quantity, expected_costs, quantity_cost
from weighup.distributions.base import Distribution
from weighup.ensemble.stack import Stack
from weighup.features.columns.base import Column

#: A quantity stands if, whatever a gap hides, it costs at most this share more than the best.
HARMLESS = 0.02

_MOST_VALUES = 16  # that are tried in one gap
_MOST_LEVELS = 20_000  # from which those are picked
_BLOCK = 4096  # rows

#: From the beliefs of some rows, and which rows they are, to an array (rows, rivals): how much
#: better each rival has become than the action taken.
Margins = Callable[[Distribution, np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Rows:
    """Cases as the model has them. `inputs` has shape (inputs, rows)."""

    stack: Stack
    inputs: np.ndarray
    offset: np.ndarray

    def believe(self, inputs: np.ndarray, rows: np.ndarray) -> Distribution:
        """Of these rows, if they had those inputs."""
        scores = self.stack.scores(inputs)
        return self.stack.distribution(scores, inputs, self.offset[rows])


class Prober:
    """`prices` are what the limited actions' places are usually worth, if that is known."""

    def __init__(self, stack: Stack, columns: list[Column], prices: np.ndarray | None) -> None:
        self.stack, self.columns, self.prices = stack, columns, prices
        ends = np.cumsum([column.width for column in columns]).tolist()
        self.spans = [slice(end - c.width, end) for c, end in zip(columns, ends, strict=True)]
        self._fillings: dict[int, np.ndarray] = {}

    def doubtful(
        self, given: Rows, gaps: dict[int, np.ndarray], belief: Distribution, cases: CaseCosts
    ) -> np.ndarray:
        """`gaps` has, for a column's position, the rows with a gap in it."""
        doubtful = np.zeros(cases.rows, bool)
        with_gaps = np.unique(np.concatenate(list(gaps.values())))
        for start in range(0, len(with_gaps), _BLOCK):
            rows = with_gaps[start : start + _BLOCK]
            block = Rows(given.stack, given.inputs[:, rows], given.offset[rows])
            marks = {column: np.isin(rows, own) for column, own in gaps.items()}
            if cases.costs.quantity:
                margins = _of_quantity(belief[rows], cases.take(rows))
            else:
                margins = _of_actions(belief[rows], cases.take(rows), self.prices)
            doubtful[rows] = self._changes(block, marks, margins)
        return doubtful

    def _changes(self, block: Rows, gaps: dict[int, np.ndarray], margins: Margins) -> np.ndarray:
        changed, worst = np.zeros(len(block.offset), bool), []
        for column, marked in gaps.items():
            if not len(rows := np.flatnonzero(marked & ~changed)):
                continue
            fillings = self.fillings(column)
            repeated = rows.repeat(fillings.shape[1])
            inputs = block.inputs.take(repeated, axis=1)
            inputs[self.spans[column]] = np.tile(fillings, len(rows))
            found = margins(block.believe(inputs, repeated), repeated)
            found = found.reshape(len(rows), fillings.shape[1], -1)
            changed[rows] = (found > 0).any(axis=(1, 2))
            worst.append((column, rows, found.argmax(axis=1)))

        several = np.flatnonzero((sum(gaps.values()) > 1) & ~changed)
        for rival in range(worst[0][2].shape[1] if len(several) else 0):
            inputs = block.inputs.copy()
            for column, rows, picks in worst:
                inputs[self.spans[column], rows] = self.fillings(column)[:, picks[:, rival]]
            found = margins(block.believe(inputs.take(several, axis=1), several), several)
            changed[several] |= (found > 0).any(axis=1)
        return changed

    def fillings(self, place: int) -> np.ndarray:
        """The inputs to try in a gap of the column at this place: (its inputs, values)."""
        if place not in self._fillings:
            column = self.columns[place]
            inputs = np.array(column.inputs(_possible_values(column)))
            if inputs.shape[1] > _MOST_VALUES:
                inputs = inputs[:, self._spread_by_score(place, inputs)]
            self._fillings[place] = inputs
        return self._fillings[place]

    def _spread_by_score(self, place: int, own: np.ndarray) -> np.ndarray:
        """The values that move a typical case furthest each way, and some between."""
        typical = [x for column in self.columns for x in column.inputs(np.array([column.typical]))]
        inputs = np.tile(np.array(typical), own.shape[1])
        inputs[self.spans[place]] = own
        scores = self.stack.scores(inputs).mean(axis=0)
        if len(scores) > 1:
            scores = scores - scores.mean(axis=0)
        ranks = np.linspace(0, own.shape[1] - 1, max(_MOST_VALUES // len(scores), 2)).round()
        return np.unique(np.argsort(scores, axis=1, kind="stable")[:, ranks.astype(np.intp)])


def _possible_values(column: Column) -> np.ndarray:
    if column.levels:
        commonest = np.argsort(-column.profile, kind="stable")[:_MOST_LEVELS]
        named = [place for place in commonest.tolist() if column.levels[place]]
        return np.array(named or [0], dtype=float)
    if column.cycles:  # enough moments to fall at every hour, weekday and season
        moments = np.random.default_rng(0).uniform(column.profile[0], column.profile[-1], 1000)
        return np.append(column.profile, moments)
    return np.unique(column.profile)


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
