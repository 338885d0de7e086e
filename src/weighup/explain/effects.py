"""Each column's effect on the model's predictions, for the report."""

from dataclasses import dataclass, field, replace

import numpy as np

from weighup.assessment.intervals import FEWEST_PEOPLE
from weighup.dataset.batch import first_inputs
from weighup.dataset.cases import Cases
from weighup.ensemble.scoring_plan import ScoringPlan
from weighup.explain.importance import importances
from weighup.features.columns.base import Column
from weighup.outcomes.base import Outcome

_DRAWN = 12  # columns that get a curve
_AVERAGED = 100  # cases behind each point of a curve
_PLACING = 100_000  # cases that place the points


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


def effects(
    plan: ScoringPlan, columns: list[Column], cases: Cases, outcome: Outcome
) -> list[Effect]:
    """In the order of the columns. A count is for the median exposure."""
    importance, influence = importances(plan, columns, cases, outcome)
    drawn = np.argsort(-importance, kind="stable")[:_DRAWN]
    dependence = _PartialDependence(plan, cases, outcome)
    results = []
    for place, (column, first) in enumerate(zip(columns, first_inputs(columns), strict=True)):
        effect = Effect(
            column.name, column.value_kind, importance.item(place), influence.item(place)
        )
        if place in drawn:
            effect = dependence.added_to(effect, column, first)
        results.append(effect)
    return results


class _PartialDependence:
    """The average prediction if every case had one value of one input."""

    def __init__(self, plan: ScoringPlan, cases: Cases, outcome: Outcome) -> None:
        self.plan = plan
        self.cases = cases
        self.outcome = outcome
        self.offset = 0.0 if cases.offset is None else float(np.median(cases.offset))
        passed = cases.weight.cumsum()
        chosen = passed.searchsorted((np.arange(_AVERAGED) + 0.5) / _AVERAGED * passed[-1])
        self.sample = cases.inputs[:, chosen]
        self.some = slice(_PLACING)  # which is a random sample, as cases come in no order

    def added_to(self, effect: Effect, column: Column, first: int) -> Effect:
        """Of a column's several inputs, it is the curve of the one that moves predictions most."""
        grids = column.grids(
            self.cases.inputs[first : first + column.width, self.some], self._is_shared
        )
        curves = [
            replace(
                effect,
                values=grid.values.tolist(),
                shown=grid.shown,
                predictions=self._predictions(first + grid.input, grid.values),
                cycle=grid.cycle,
            )
            for grid in grids
            if len(grid.values) > 1
        ]
        return max(curves, key=lambda curve: np.ptp(curve.predictions), default=effect)

    def _is_shared(self, rows: np.ndarray) -> bool:
        """Whether these are the rows of enough people that a value of theirs is no one's own."""
        units = self.cases.unit[self.some][rows]
        # The first few rows nearly always settle it.
        return any(len(np.unique(some)) >= FEWEST_PEOPLE for some in (units[:100], units))

    def _predictions(self, place: int, values: np.ndarray) -> list[float]:
        varied = np.tile(self.sample, len(values))
        varied[place] = values.repeat(_AVERAGED)
        scores = self.plan.fold_scores(varied, self.cases.embeddings)
        belief = self.plan.distribution(scores, varied, np.full(varied.shape[1], self.offset))
        return self.outcome.prediction(belief).reshape(len(values), -1).mean(axis=1).tolist()
