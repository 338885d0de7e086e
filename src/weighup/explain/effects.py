"""Each column's effect on the model's predictions, for the report."""

from dataclasses import dataclass, field, replace

import numpy as np

from weighup.assessment.intervals import FEWEST_PEOPLE
from weighup.dataset.batch import owners
from weighup.dataset.cases import Cases
from weighup.ensemble.stack import Stack
from weighup.explain.importance import importances
from weighup.features.columns.base import SHARES, Column
from weighup.outcomes.base import Outcome

_DRAWN = 12  # columns that get a curve
_LEVELS = 8  # of a category's curve
_AVERAGED = 100  # cases behind each point of a curve

_WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
_MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
#: Each cycle of a date is drawn at steps of this length.
_STEPS = {"season": 365.2425 / 12, "month": 1.0, "weekday": 1.0, "hour": 1.0}


@dataclass(frozen=True)
class Effect:
    """`importance` is the column's share of what dropping each column in turn would cost, and
    `influence` its share of all that the columns move the scores. A column whose twin could stand
    in for it has little importance, but a wrong value in it does harm by its influence.

    `predictions` are the average mean, or chance of the outcome in focus, if every case had each of
    the `values`. `shown` are those values in words. Of a date they may be those of one `cycle`.
    """

    column: str
    kind: str
    importance: float
    influence: float
    values: list[float] = field(default_factory=list)
    shown: list[str] = field(default_factory=list)
    predictions: list[float] = field(default_factory=list)
    cycle: str | None = None


def effects(stack: Stack, columns: list[Column], cases: Cases, outcome: Outcome) -> list[Effect]:
    """In the order of the columns. A count is for the median exposure."""
    importance, influence = importances(stack, columns, cases, outcome)
    drawn = np.argsort(-importance, kind="stable")[:_DRAWN]
    firsts = owners(columns).searchsorted(np.arange(len(columns)))
    curves = _Curves(stack, cases, outcome)
    results = []
    for place, column in enumerate(columns):
        effect = Effect(column.name, column.kind, importance.item(place), influence.item(place))
        if place in drawn and not column.content:
            effect = curves.added_to(effect, column, firsts[place])
        results.append(effect)
    return results


class _Curves:
    """Partial dependence: the average prediction if every case had one value of one input."""

    def __init__(self, stack: Stack, cases: Cases, outcome: Outcome) -> None:
        self.stack = stack
        self.cases = cases
        self.outcome = outcome
        self.offset = 0.0 if cases.offset is None else float(np.median(cases.offset))
        passed = cases.weight.cumsum()
        chosen = passed.searchsorted((np.arange(_AVERAGED) + 0.5) / _AVERAGED * passed[-1])
        self.sample = cases.inputs[:, chosen]

    def added_to(self, effect: Effect, column: Column, first: int) -> Effect:
        """Of a date's trend and cycles, it is the curve of the one that moves predictions most."""
        values = self._levels(column, first) if column.levels else self._quantiles(column, first)
        options: list[tuple[int, str | None, np.ndarray, list[str]]]
        options = [(first, None, values, [*map(column.show, values)])]
        for place, cycle in enumerate(column.cycles, first + 1):
            steps = np.floor(self.cases.inputs[place] / _STEPS[cycle])
            steps = self._common(steps, np.unique(steps))
            values = (steps + 0.5 * (cycle == "season")) * _STEPS[cycle]
            options.append((place, cycle, values, [_step_name(cycle, int(k)) for k in steps]))
        curves = [
            replace(
                effect,
                values=values.tolist(),
                shown=shown,
                predictions=self._predictions(place, values),
                cycle=cycle,
            )
            for place, cycle, values, shown in options
            if len(values) > 1
        ]
        return max(curves, key=lambda curve: np.ptp(curve.predictions), default=effect)

    def _is_common(self, rows: np.ndarray) -> bool:
        """Whether these are the rows of enough people that a value of theirs is no one's own."""
        units = self.cases.unit[rows]
        # The first few rows nearly always settle it.
        return any(len(np.unique(some)) >= FEWEST_PEOPLE for some in (units[:100], units))

    def _common(self, codes: np.ndarray, among: np.ndarray) -> np.ndarray:
        return np.array([code for code in among if self._is_common(codes == code)], dtype=float)

    def _levels(self, column: Column, place: int) -> np.ndarray:
        commonest = np.sort(np.argsort(-column.profile, kind="stable")[:_LEVELS])
        return self._common(self.cases.inputs[place], commonest)

    def _quantiles(self, column: Column, place: int) -> np.ndarray:
        """As the model is given them, so a trend that is held level has one value and no curve."""
        inner = column.profile[(SHARES > 0) & (SHARES < 1)]
        grid = np.unique(column.inputs(inner if inner[0] < inner[-1] else column.profile)[0])
        x = self.cases.inputs[place]
        if column.kind == "number" and not column.window and np.isfinite(x).any():
            # A rare outcome is often found only in the far tails.
            tails = [float(f"{at:.2g}") for at in np.nanquantile(x, [0.001, 0.999])]
            grid = np.union1d(grid, [at for at in tails if not grid[0] <= at <= grid[-1]])
        return grid[[self._is_common(x <= at) and self._is_common(x >= at) for at in grid]]

    def _predictions(self, place: int, values: np.ndarray) -> list[float]:
        varied = np.tile(self.sample, len(values))
        varied[place] = values.repeat(_AVERAGED)
        offset = np.full(varied.shape[1], self.offset)
        means = self.stack.distribution(self.stack.fold_scores(varied), varied, offset).mean()
        if self.outcome.labels:
            means = means[:, self.outcome.focus]
        return means.reshape(len(values), -1).mean(axis=1).tolist()


def _step_name(cycle: str, step: int) -> str:
    if cycle == "hour":
        return f"{step}:00"
    return _WEEKDAYS[step] if cycle == "weekday" else _MONTHS[step]
