"""What the policy does with the new cases, and what it loses if their scores have moved wrongly."""

from dataclasses import dataclass

import numpy as np
from scipy.special import bdtrc

from weighup.advisor.deciding.decider import Decider
from weighup.dataset.batch import Batch
from weighup.decisions.case_costs import CaseCosts
from weighup.decisions.decide import Decision, decide_cases, quantity_cost
from weighup.distributions.base import Distribution
from weighup.tasks.monitoring.result import Finding
from weighup.tasks.monitoring.windows import FALSE_ALARMS, Windows
from weighup.wording import percent

_MORE_UNDECIDED = 0.02
_MOST_CALIBRATED = 2000  # rows


@dataclass(frozen=True, eq=False)
class Decided:
    """The cases, decided as one batch."""

    decider: Decider
    batch: Batch
    scores: np.ndarray
    cases: CaseCosts
    decision: Decision

    @classmethod
    def of(cls, decider: Decider, batch: Batch, weight: np.ndarray) -> "Decided":
        """Each row stands for `weight` cases."""
        plan = decider.model.plan
        scores = plan.scores(batch.inputs, batch.embeddings)
        belief = plan.distribution(scores, batch.inputs, batch.offset)
        cases = decider.case_costs(batch, belief)
        if (weight != 1).any():
            cases = cases.weighted(weight).for_share(len(weight) / weight.sum())
        return cls(decider, batch, scores, cases, decide_cases(belief, cases, explain=False))

    def actions(self, windows: Windows) -> list[dict[str, float]]:
        """For each window, each action's share, or the mean of a quantity that is chosen."""
        decision = self.decision
        if decision.action.dtype.kind == "f":
            is_set = np.isfinite(decision.action)
            means = windows.totals(np.nan_to_num(decision.action)) / windows.totals(is_set).clip(
                1e-9
            )
            return [{"quantity": mean} for mean in means.tolist()]
        totals = windows.totals(1.0)
        shares = {
            name: windows.totals(decision.choice == place) / totals
            for place, name in enumerate(decision.actions)
        }
        return [{name: own.item(at) for name, own in shares.items()} for at in range(len(windows))]

    def undecided(self, windows: Windows) -> np.ndarray:
        return windows.totals(self.decision.withheld) / windows.totals(1.0)

    def undecided_finding(self, windows: Windows, usual: float) -> Finding | None:
        shares, cases = windows.shares(self.decision.withheld.astype(np.intp), 2)
        counts = np.floor(shares[:, 1] * cases)
        tolerated = min(1.5 * usual + _MORE_UNDECIDED, 1.0)
        chances = bdtrc(counts - 1, np.ceil(cases).astype(np.intp), tolerated)
        is_flagged = (counts > 0) & (chances < FALSE_ALARMS / 4 / len(windows))
        if not is_flagged.any():
            return None
        flagged = windows.narrowest(is_flagged)
        worst = flagged[int(shares[flagged, 1].argmax())]
        gaps = self.batch.gaps(self.decider.model.usual_cells)
        rows = windows.rows(worst)
        place = max(gaps, key=lambda place: np.isin(gaps[place], rows).sum(), default=None)
        column = None if place is None else self.batch.columns[place].name
        cause = f"most of all for gaps in {column!r}" if column else "as their costs are unknown"
        return Finding(
            "undecided",
            f"{windows.in_words(flagged)}, {'up to ' if len(flagged) > 1 else ''}"
            f"{percent(shares[worst, 1])} of the cases could not be decided, {cause}.",
            [windows.name(window) for window in flagged],
            windows.is_current(is_flagged),
            column,
        )

    def calibrating_shift(self, rows: np.ndarray, gap: float) -> np.ndarray:
        """What to add to these rows' scores for their mean prediction to rise by the `gap`."""
        model, rows = self.decider.model, rows[:: 1 + len(rows) // _MOST_CALIBRATED]
        inputs, offset = np.array(self.batch.input_lines(rows)), self.batch.offset[rows]

        def mean_at(shift: np.ndarray) -> float:
            belief = model.plan.distribution(
                self.scores[:, :, rows] + shift[:, None], inputs, offset
            )
            return float(model.outcome.prediction(belief).mean())

        steps = 0.01 * np.eye(self.scores.shape[1])
        shift = np.zeros(len(steps))
        wanted = mean_at(shift) + gap
        for _ in range(5):  # Newton's method, along the gradient
            now = mean_at(shift)
            slopes = np.array([mean_at(shift + step) - now for step in steps]) / 0.01
            shift += (slopes * (wanted - now) / max(slopes @ slopes, 1e-100)).clip(-1, 1)
        return shift

    def restoring_shifts(self, rows: np.ndarray, names: set[str | None]) -> np.ndarray | None:
        """How these rows' scores change if the named columns are put back as they were spread in
        training. None if any of them cannot be."""
        inputs = []
        for column, cells in self.batch.by_column():
            values: np.ndarray | None = cells.values[rows]
            if column.name in names:
                values = column.as_in_training(cells.values[rows])
            if values is None:
                return None
            inputs += column.inputs(values)
        restored = self.decider.model.plan.scores(np.array(inputs), self.batch.embeddings)
        return (restored - self.scores[:, :, rows]).mean(axis=0)

    def regrets(self, shifts: np.ndarray) -> np.ndarray:
        """What each row's action loses, if its scores are truly higher by `shifts`."""
        batch = self.batch
        true = self.decider.model.plan.distribution(
            self.scores + shifts, batch.inputs, batch.offset
        )
        best = decide_cases(true, self.cases, explain=False)
        return np.nan_to_num(self._cost_under(true, best) - best.expected_cost)

    def _cost_under(self, true: Distribution, best: Decision) -> np.ndarray:
        taken = self.decision
        if self.cases.costs.quantity:
            return quantity_cost(true, self.cases, taken.action)
        costs = best.costs[np.arange(len(taken.choice)), taken.choice]
        return np.where(taken.choice >= 0, costs, np.nan)
