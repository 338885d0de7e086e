"""Held-out cases that each got one action, and the doubly robust estimate of what others cost.

Only one action's outcome is seen. So a case's cost under the action a is estimated by

    the outcome model's expected cost of a  +  weight(a) · (the error of that model, as it was seen)

where the weight is the inverse propensity if the case got a, and else 0. The average is right if
either the outcome model or the propensities are (Robins, Rotnitzky and Zhao, 1994).
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from weighup.assessment.censoring import SurvivalCurves
from weighup.assessment.intervals import Sample
from weighup.assessment.rules import Ledger, Rule, allocate_batch
from weighup.assessment.short_rule import Trait
from weighup.decisions.case_costs import CaseCosts
from weighup.decisions.decide import expected_costs
from weighup.distributions.base import Distribution
from weighup.distributions.by_action import ByAction


@dataclass(frozen=True, eq=False)
class ActionTrial:
    """The policy decides by `belief`. It is judged by `adjusted`, which may know more of the cases,
    and by `as_done`, the same under the action that each really got.

    `weights` and `predicted` have shape (rows, actions).
    """

    target: str
    focus: int
    belief: ByAction
    adjusted: ByAction
    as_done: Distribution
    y: np.ndarray
    sample: Sample
    weights: np.ndarray
    #: How many cases each outcome stands for, if some are censored. Else it is 1.
    known: np.ndarray
    #: The mean outcome, or the chance of the one in focus: under each action, as done, and seen.
    predicted: np.ndarray
    expected: np.ndarray
    observed: np.ndarray
    #: The same as `predicted`, by the policy's own belief.
    foreseen: np.ndarray
    #: The action that each row got, or the nearest on offer.
    taken: np.ndarray
    #: If the actions are numbers, those.
    numbers: np.ndarray | None
    #: The action that does nothing, or else the first.
    passive: int
    traits: list[Trait]
    cases: CaseCosts | None = None
    #: What each row really cost, and the actions of the user's other rule, if there is one.
    paid: np.ndarray | None = None
    current: np.ndarray | None = None
    #: If the beliefs are those of several models, the number of each row's.
    folds: np.ndarray | None = None
    protected: dict[str, tuple[np.ndarray, list[str]]] = field(default_factory=dict)
    #: What the outcome adds to the assessment.
    notes: list[str] = field(default_factory=list)
    curves: SurvivalCurves | None = None

    def take(self, rows: np.ndarray) -> "ActionTrial":
        by_row = "belief adjusted as_done y weights known predicted expected observed foreseen"
        some = {name: getattr(self, name) for name in f"{by_row} taken paid current folds".split()}
        return replace(
            self,
            **{name: part[rows] for name, part in some.items() if part is not None},
            sample=self.sample.take(rows),
            traits=[trait.take(rows) for trait in self.traits],
            cases=self.cases and self.cases.take(rows),
            protected={name: (own[rows], names) for name, (own, names) in self.protected.items()},
        )

    def by_fold(self) -> list[np.ndarray]:
        """The rows of each model.

        Cases of different folds must not compete. A model that rates an action highly has learned
        from the cases that did well with it, and so is tested on those that did badly.
        """
        if self.folds is None:
            return [np.arange(len(self.y))]
        return [np.flatnonzero(self.folds == fold) for fold in np.unique(self.folds)]

    def in_order(self, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The rows by their rank in their own folds, from the least value up. Ties are shuffled."""
        shuffled = np.random.default_rng(0).permutation(len(rows))
        ordered = rows[shuffled[np.argsort(values[shuffled], kind="stable")]]
        if self.folds is None:
            return ordered
        ranks, folds = np.empty(len(ordered)), self.folds[ordered]
        for fold, count in zip(*np.unique(folds, return_counts=True), strict=True):
            ranks[folds == fold] = (np.arange(count) + 0.5) / count
        return ordered[np.argsort(ranks, kind="stable")]

    @cached_property
    def tried(self) -> np.ndarray:
        """Where the policy may choose an action, and this log can also test it."""
        return self.belief.tried & self.adjusted.tried

    @cached_property
    def outcomes(self) -> np.ndarray:
        """The estimates of each row's outcome under each action."""
        errors = np.where(self.known > 0, self.known * (self.observed - self.expected), 0.0)
        return self.predicted + self.weights * errors[:, None]

    @cached_property
    def corrections(self) -> np.ndarray:
        """The second term of each action's estimated cost."""
        assert self.cases is not None
        errors = self.cases.realised(self.y) - expected_costs(self.as_done, self.cases)
        weights = self.weights * self.known[:, None]
        return np.where(weights != 0, weights * errors, 0.0)

    @cached_property
    def costs(self) -> np.ndarray:
        """The estimates of each row's cost under each action."""
        assert self.cases is not None
        return expected_costs(self.adjusted, self.cases) + self.corrections

    def nearest(self, actions: np.ndarray, allowed: np.ndarray, merit: np.ndarray) -> np.ndarray:
        """Each row's action if it is allowed, or else the nearest number, or the most `merit`."""
        if self.numbers is not None:
            distances = np.abs(self.numbers - self.numbers[actions, None])
        else:
            ranks = 1.0 + np.argsort(np.argsort(-merit))
            distances = np.where(np.arange(len(merit)) == actions[:, None], 0.0, ranks)
        return np.where(allowed, distances, np.inf).argmin(axis=1)


@dataclass(frozen=True, eq=False)
class ActionLedger(Ledger):
    """A ledger of a trial's estimated costs. Every row has some action that is allowed.

    `believed` are the policy's expected costs.
    """

    trial: ActionTrial
    believed: np.ndarray

    @cached_property
    def _realised(self) -> np.ndarray:
        return self.trial.costs

    def rule(
        self, kind: str, name: str, actions: np.ndarray, rows: np.ndarray | None = None
    ) -> Rule:
        """Nothing is a false positive, since the outcome follows the action."""
        weight = self.sample.weight * (True if rows is None else rows)
        return Rule(kind, name, float(weight @ self.paid(actions) / weight.sum()))

    def allocate(self, expected: np.ndarray) -> np.ndarray:
        """Each fold has its own share of the limits."""
        choice = np.empty(len(expected), np.intp)
        for rows in self.trial.by_fold():
            cases = self.cases.take(rows).for_share(len(rows) / len(expected))
            uses = None if self.uses is None else self.uses[rows]
            choice[rows] = allocate_batch(expected[rows], cases, uses)
        return choice

    def where_allowed(self, actions: np.ndarray) -> np.ndarray:
        """Those that are not allowed give way to another, if possible one without a limit."""
        allowed = self.cases.forbidden == 0
        rows = np.flatnonzero(~allowed[np.arange(len(actions)), actions])
        actions = actions.copy()
        actions[rows] = self.trial.nearest(actions[rows], allowed[rows], self._merits)
        return actions

    @cached_property
    def _merits(self) -> np.ndarray:
        costs = np.nanmean(self.believed, axis=0)
        is_limited = np.array([limit is not None for limit in self.cases.limits()], dtype=float)
        if self.uses is not None:
            is_limited += self.uses.mean(axis=0) > self.uses.mean(axis=0).min()
        return -costs - is_limited * (1 + 2 * np.ptp(costs))

    def constants(self) -> dict[str, np.ndarray]:
        return self._constants

    @cached_property
    def _constants(self) -> dict[str, np.ndarray]:
        names = enumerate(self.cases.costs.actions)
        return {name: self.where_allowed(np.full(len(self.y), place)) for place, name in names}

    def _room_for(self) -> dict[str, float]:
        """A constant that no case may get has no room."""
        room = super()._room_for()
        for place, (name, actions) in enumerate(self._constants.items()):
            if not (actions == place).any():
                room[name] = 0.0
        return room

    def constant_rules(self) -> list[Rule]:
        room, rules = self._room_for(), []
        for place, (name, actions) in enumerate(self._constants.items()):
            words = f"always {name}" if (actions == place).all() else f"always {name} where allowed"
            if room[name] >= 1:
                rules.append(self.rule("constant", words, actions))
            elif (actions == place).any():
                rules.append(self.rule("infeasible", f"{words} ({self._over_limit})", actions))
            else:
                rules.append(self.rule("infeasible", f"always {name} (never allowed)", actions))
        return rules
