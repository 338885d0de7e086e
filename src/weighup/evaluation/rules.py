"""What ways of deciding would have cost, on cases whose outcomes are known."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from weighup.decisions.case_costs import CaseCosts
from weighup.decisions.decide import Decision, choose, decide_cases
from weighup.distributions.base import Distribution
from weighup.evaluation.intervals import Foreseen, Sample
from weighup.features.columns import weighted_quantiles


@dataclass(frozen=True)
class Rule:
    """`kind` is "model", "constant", "infeasible", "usual", "current" or "simple".

    With two outcomes, a positive is the one in focus. A false positive is a negative case that did
    not get the action best for negatives, and a false negative is a positive case that did.
    """

    kind: str
    name: str
    cost_per_case: float
    false_positive_rate: float | None = None
    false_negative_rate: float | None = None


@dataclass(frozen=True, eq=False)
class Ledger:
    """Cases whose costs and outcomes are all known. An action is its position, or a quantity."""

    cases: CaseCosts
    y: np.ndarray
    sample: Sample
    focus: int

    @cached_property
    def _realised(self) -> np.ndarray:
        return self.cases.realised(self.y)

    def paid(self, actions: np.ndarray) -> np.ndarray:
        """What each case cost."""
        if self.cases.costs.quantity:
            under, over = self.cases.rates()
            return np.maximum(under * (self.y - actions), over * (actions - self.y))
        return self._realised[np.arange(len(self.y)), actions.astype(np.intp)]

    def actions(self, decision: Decision) -> np.ndarray:
        return decision.action if self.cases.costs.quantity else decision.choice

    def decide(self, belief: Distribution) -> np.ndarray:
        return self.actions(decide_cases(belief, self.cases, explain=False))

    def rule(
        self, kind: str, name: str, actions: np.ndarray, rows: np.ndarray | None = None
    ) -> Rule:
        """A rule's record on all the cases, or on those marked in `rows`."""
        weight = self.sample.weight * (True if rows is None else rows)
        rates: list[float | None] = [None, None]
        if self.cases.labels is not None and len(self.cases.labels) == 2:
            flagged, positive = actions != self._for_negatives, self.y == self.focus
            sides = ((~positive, flagged), (positive, ~flagged))
            rates = [
                float(weight @ (side & wrong) / total) if (total := weight @ side) else None
                for side, wrong in sides
            ]
        return Rule(kind, name, float(weight @ self.paid(actions) / weight.sum()), *rates)

    @cached_property
    def _for_negatives(self) -> int:
        return int((self.cases.by_class()[:, :, 1 - self.focus] @ self.sample.weight).argmin())

    def constants(self) -> dict[str, np.ndarray]:
        """Each action taken for every case, or the best single quantity."""
        if self.cases.costs.quantity:
            under, over = (self.sample.weight * rate for rate in self.cases.rates())
            best = weighted_quantiles(
                self.y, under + over, np.array([under.sum() / (under + over).sum()])
            )[0]
            return {f"{best:,.6g}": np.full(len(self.y), best)}
        return {
            name: np.full(len(self.y), place) for place, name in enumerate(self.cases.costs.actions)
        }

    def constant_rules(self) -> list[Rule]:
        limits = dict(
            zip(self.cases.costs.actions, self.cases.costs.limits(len(self.y)), strict=True)
        )
        over = {name for name, limit in limits.items() if limit is not None and limit < len(self.y)}
        return [
            self.rule("infeasible", f"always {name} (over capacity)", actions)
            if name in over
            else self.rule("constant", f"always {name}", actions)
            for name, actions in self.constants().items()
        ]

    def best_constant(self) -> tuple[str, np.ndarray]:
        """The cheapest action that every case could get, and what each would then have cost.

        If the capacities leave none, it is the cheapest mix of actions, dealt out at random.
        """
        paid = {name: self.paid(actions) for name, actions in self.constants().items()}
        rows = len(self.y)
        ranked = sorted(paid, key=lambda name: self.sample.mean(paid[name]))
        room = dict(zip(self.cases.costs.actions, self.cases.costs.limits(rows), strict=True))
        shares = {
            name: 1.0 if (limit := room.get(name)) is None else limit / rows for name in ranked
        }
        for name in ranked:
            if shares[name] >= 1:
                return name, paid[name]
        filled = np.diff(np.minimum(np.cumsum([0, *shares.values()]), 1))
        return "a random mix", filled @ np.array([paid[name] for name in ranked])

    def foreseen(
        self, belief: Distribution, actions: np.ndarray, rival: np.ndarray | None
    ) -> Foreseen | None:
        """The saving over a rival's actions, had each class happened. None for a number."""
        if self.cases.labels is None or rival is None:
            return None
        costs, rows = self.cases.by_class(), np.arange(len(self.y))
        theirs = costs[rival.astype(np.intp), rows]
        return Foreseen(theirs - costs[actions, rows], theirs, belief.mean())

    def usual(self, belief: Distribution) -> tuple[str, np.ndarray]:
        """Acting as if the likeliest outcome, or the mean, were certain."""
        mean, costs = belief.mean(), self.cases.costs
        if self.cases.labels is None:
            return "trust the mean", mean if costs.quantity else choose(
                self.cases.realised(mean), costs
            )[0]
        name = "the 50% rule" if mean.shape[1] == 2 else "trust the likeliest outcome"
        return name, choose(self.cases.realised(mean.argmax(axis=1)), costs)[0]
